"""corebpe within datasets and transformers, on open models, and in a new worker."""

import importlib
import itertools
import pickle
import tempfile
from functools import partial
from pathlib import Path

import harness
import models
import reference
from harness import fresh, megabytes, report, seconds, take_turns

PLACES = ("on disk", "in memory")


def time_map(path, place, function, form=None):
    """MB/s of a whole map. The result of a data set on disk is written to disk."""
    import datasets

    datasets.disable_progress_bars()
    docs = reference.documents(path)
    data = datasets.Dataset.from_dict({"text": docs})
    with tempfile.TemporaryDirectory() as folder:
        if place == "on disk":
            data.save_to_disk(folder)
            data = datasets.load_from_disk(folder)
        data = data.with_format(form)
        return megabytes(docs) / seconds(lambda: data.map(function, batched=True))


def map_with_encoding(path, place, how):
    if how == "tiktoken":
        encode = partial(reference.encoding("o200k_base").encode_ordinary_batch, num_threads=2)
        return time_map(path, place, lambda batch: {"input_ids": encode(batch["text"])})
    import corebpe

    function = corebpe.get_encoding("o200k_base").mapper()
    return time_map(path, place, function, "arrow" if how == "arrow" else None)


def mapper(paths, rounds):
    """MB/s of a batched datasets.map on 2 cores, against tiktoken."""
    ways = ["mapper", "arrow", "tiktoken"]
    for place in PLACES:
        run = partial(fresh, map_with_encoding, paths[0], place, cores=2)
        found = take_turns(rounds, {how: partial(run, how) for how in ways})
        for how in ways[:2]:
            report(f"{how}, {place}", found, found[how] / found["tiktoken"])


def map_with_transformers(path, place, model, is_accelerated):
    from transformers import AutoTokenizer

    import corebpe

    tokenizer = AutoTokenizer.from_pretrained(models.ON_THE_HUB[model], model_max_length=10**9)
    if is_accelerated:
        corebpe.accelerate(tokenizer)
    return time_map(path, place, lambda batch: tokenizer(batch["text"]))


def accelerate(paths, rounds):
    """MB/s of a batched datasets.map on 2 cores over a transformers tokenizer."""
    for path, model in itertools.product(paths, ("gpt2", "smollm2")):
        run = partial(fresh, map_with_transformers, path, "on disk", model, cores=2)
        found = take_turns(
            rounds, {"accelerated": partial(run, True), "plain": partial(run, False)}
        )
        report(f"{model} {harness.label(path)}", found, found["accelerated"] / found["plain"])


def load(entrant, file):
    """A function that encodes a batch."""
    module = importlib.import_module(entrant)
    if entrant == "corebpe":
        return partial(module.from_file(file).encode_batch_flat, allowed_special="all")
    if entrant == "gigatoken":
        return partial(module.Tokenizer(file).encode_batch, parallel=False)
    tokenizer = module.Tokenizer.from_file(file)
    return tokenizer.encode_batch_flat if entrant == "fastokens" else tokenizer.encode_batch_fast


def time_model(entrant, file, path):
    """Milliseconds to load, or with a text, MB/s; 0 if it cannot load the file."""
    importlib.import_module(entrant)
    if path is None:
        return 1e3 * seconds(lambda: load(entrant, file))
    try:
        batch = load(entrant, file)
    except (RuntimeError, ValueError):
        return 0
    docs = reference.documents(path)
    batch(["hello world"] * 4)
    return megabytes(docs) / seconds(lambda: batch(docs))


def open_models(paths, rounds):
    """Milliseconds to load a tokenizer.json, and MB/s on one core; a peer that cannot has 0."""
    files = {model: models.file(model) for model in models.WITH_JSON}
    for model, file in (files | {"qwen": reference.tokenizer_json("qwen")}).items():
        for path, peers in [
            (None, ["tokenizers"]),
            *((p, ["gigatoken", "fastokens"]) for p in paths),
        ]:
            runs = {
                name: partial(fresh, time_model, name, file, path) for name in ["corebpe", *peers]
            }
            found = take_turns(rounds, runs)
            ratio = found["corebpe"] / (max(found[peer] for peer in peers) or float("nan"))
            report(f"{model} {harness.label(path or 'load')}", found, ratio if path else 1 / ratio)


def time_building(entrant, vocab):
    module, arguments = importlib.import_module(entrant), reference.definition(vocab)
    # One token fewer than a bundled vocabulary, whose tables corebpe would otherwise reuse.
    arguments["mergeable_ranks"].popitem()
    return 1e3 * seconds(lambda: module.Encoding(**arguments))


def building(paths, rounds):
    """Milliseconds to build an Encoding from a dict of ranks."""
    for vocab in ("cl100k_base", "qwen", "o200k_base"):
        runs = {
            name: partial(fresh, time_building, name, vocab, cores=2)
            for name in ("corebpe", "tiktoken")
        }
        found = take_turns(rounds, runs)
        report(vocab, found, found["tiktoken"] / found["corebpe"])


def private_mib():
    lines = Path("/proc/self/smaps_rollup").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith("Private_Dirty")) / 1024


def cost_of_a_worker(file, path, what):
    import numpy  # noqa: F401

    docs, stored = reference.documents(path), Path(file).read_bytes()
    docs, before, made = docs[: int(len(docs) * 10 / megabytes(docs))], private_mib(), []
    start = seconds(lambda: made.append(pickle.loads(stored)) or made[0].encode("hello"))
    for at in range(0, len(docs), 100):
        made[0].encode_batch_flat(docs[at : at + 100], 1)
    return {"ms": 1e3 * start, "MiB": private_mib() - before, "pickle bytes": len(stored)}[what]


def worker(paths, rounds):
    """A new worker's time from pickle to first ids, and private memory after 10 MB (Linux)."""
    import corebpe

    bundled, custom = corebpe.get_encoding("o200k_base"), corebpe.from_file(models.file("deepseek"))
    for name, encoding in [("o200k_base", bundled), ("deepseek", custom)]:
        with tempfile.NamedTemporaryFile() as file:
            Path(file.name).write_bytes(pickle.dumps(encoding))
            run = partial(fresh, cost_of_a_worker, file.name, paths[0])
            report(
                name,
                take_turns(rounds, {w: partial(run, w) for w in ("ms", "MiB", "pickle bytes")}),
            )


if __name__ == "__main__":
    harness.main(__doc__, [mapper, accelerate, open_models, building, worker])
