"""Chunks for retrieval, against semantic-text-splitter and chonkie, with Qwen's vocabulary."""

import itertools
import re
from functools import partial
from statistics import mean, median

import harness
import reference
from harness import fresh, megabytes, report, seconds

MEGABYTES = 3
"""The slowest peer takes seconds for each."""

ENDS = {
    "paragraph": re.compile(r"\n\s*\n"),
    "line": re.compile(r"\n"),
    "sentence": re.compile(r"[.!?][\"'”’)]*\s|[。！？]"),
    "word": re.compile(r"\s|[、，；：]"),
}
"""A cut is of the first kind that matches the punctuation and white space around it."""


def chunker(entrant, limit):
    """A function from texts to the chunks of each."""
    file = str(reference.tokenizer_json("qwen"))
    library, _, way = entrant.partition(" ")
    if library == "corebpe":
        import corebpe

        return partial(corebpe.from_file(file).chunks_batch, max_tokens=limit, boundary=way)
    if library == "semantic-text-splitter":
        from semantic_text_splitter import TextSplitter

        return TextSplitter.from_huggingface_tokenizer_file(file, limit, trim=False).chunk_all
    import chonkie
    import tokie

    # tokie is chonkie's default back end, and several times as fast as its others.
    kind = {"recursive": chonkie.RecursiveChunker, "token": chonkie.TokenChunker}[way]
    chunk = kind(tokie.Tokenizer.from_json(file), limit).chunk
    return lambda texts: [[part.text for part in chunk(text)] for text in texts]


def kind_of_cut(before, after):
    around = re.search(r"\W*$", before[-20:])[0] + re.match(r"\s*", after)[0]
    return next((kind for kind, end in ENDS.items() if end.search(around)), "other")


def measure(entrant, path, limit):
    documents, split, made = reference.documents(path), chunker(entrant, limit), []
    documents = documents[: int(len(documents) * MEGABYTES / megabytes(documents))]
    texts = ["\n\n".join(documents[at : at + 10]) for at in range(0, len(documents), 10)]
    split(["Hello world."])
    try:
        speed = megabytes(texts) / seconds(lambda: made.extend(split(texts)))
    except KeyboardInterrupt:
        raise
    except BaseException:  # A Rust panic is not an `Exception`.
        return {"MB/s": 0}

    encode = reference.encoding("qwen").encode_ordinary
    counts = [len(encode(chunk)) for chunks in made for chunk in chunks]
    cuts = [kind_of_cut(*pair) for chunks in made for pair in itertools.pairwise(chunks)]
    return {
        "MB/s": speed,
        "% full": 100 * mean(counts) / limit,
        "% over": 100 * mean(count > limit for count in counts),
        "% whole": 100 * mean("".join(c) == text for c, text in zip(made, texts, strict=True)),
    } | {f"% at {kind}": 100 * cuts.count(kind) / len(cuts) for kind in [*ENDS, "other"]}


def peers(paths, rounds):
    """MB/s, and where the cuts fall. The ratio is to the fastest peer. One that fails gets 0."""
    ours = ["corebpe paragraph", "corebpe word"]
    theirs = ["semantic-text-splitter", "chonkie recursive", "chonkie token"]
    for path, limit, cores in itertools.product(paths, (128, 512), (1, 2)):
        print(f"{harness.label(path)}, {limit} tokens, {cores} core(s)")
        run = partial(fresh, measure, cores=cores)
        runs = [{name: run(name, path, limit) for name in ours + theirs} for _ in range(rounds)]
        speeds = {name: median(run[name]["MB/s"] for run in runs) for name in runs[0]}
        best = max(speeds[name] for name in theirs)
        for name, figures in runs[0].items():
            report(f"  {name}", figures | {"MB/s": speeds[name]}, speeds[name] / best)


if __name__ == "__main__":
    harness.main(__doc__, [peers])
