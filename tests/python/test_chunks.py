"""Where chunks are cut, and what is said about each."""

import functools
import itertools
import json
import pickle
import random
import re

import pytest
import tokenizers

import corebpe
import models
from command import run
from support import right_ids, sample, tricky_texts

BOUNDARIES = ["paragraph", "line", "sentence", "word"]


def count(text):
    return len(right_ids("cl100k_base", text))


def prose(rng, line_end):
    """Each kind of boundary is easy to see in it."""

    def joined(separator, make):
        return separator.join(make() for _ in range(rng.choice([1, 1, 2, 3, 6])))

    def sentence():
        words = rng.choices(["of", "naïveté", "3.14", "e.g. so", "words"], k=rng.randint(1, 20))
        return f"The {' '.join(words)} end{rng.choice(['.', '?', '!”'])}"

    def paragraph():
        return joined(line_end, lambda: joined(" ", sentence))

    return (line_end * 2).join(paragraph() for _ in range(8))


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("boundary", BOUNDARIES)
def test_the_last_boundary_of_the_largest_kind_that_fits(enc, boundary, line_end):
    ends = {
        "paragraph": rf"\S(?={line_end}{line_end})",
        "line": r"\S(?=[\r\n])",
        "sentence": r"end(\.|\?|!”)",
        "word": r"\S(?=\s)",
    }
    rng, seen = random.Random(1), set()
    for _ in range(12):
        text, limit = prose(rng, line_end), rng.randint(8, 120)
        for chunk in enc.chunks(text, limit, boundary=boundary, with_offsets=True)[:-1]:
            rest = text[chunk.start :]
            for kind in BOUNDARIES[BOUNDARIES.index(boundary) :]:
                starts = (rest[: found.end()] for found in re.finditer(ends[kind], rest))
                if fitting := list(itertools.takewhile(lambda s, n=limit: count(s) <= n, starts)):
                    assert chunk.text.rstrip() == fitting[-1], (kind, limit, rest)
                    seen.add(kind)
                    break
    assert boundary in seen and len(seen) >= min(3, 4 - BOUNDARIES.index(boundary))


@pytest.mark.parametrize(
    ("boundary", "limit", "chunks"),
    [
        ("paragraph", 8, ["Title\n \n", "    code\n    more code\n"]),
        ("paragraph", 3, ["One two three", "\n\nFour five", " six"]),
        ("sentence", 9, ["It ends here.", " This one is\nwrapped at a line."]),
        ("sentence", 5, ["A title\n\n", "Some words follow"]),
        ("sentence", 12, ["今天下雨。", "我们在家里，没有出门。"]),
    ],
)
def test_examples(enc, boundary, limit, chunks):
    assert enc.chunks("".join(chunks), limit, boundary=boundary) == chunks


@functools.cache
def with_reference(model):
    if model == "qwen":
        return corebpe.get_encoding(model), lambda text: right_ids(model, text)
    path = models.file(model) if isinstance(model, str) else model
    theirs = tokenizers.Tokenizer.from_file(str(path))
    theirs.no_truncation(), theirs.no_padding()
    return corebpe.from_file(path), lambda text: theirs.encode(text, add_special_tokens=False)


@pytest.mark.parametrize(
    "model", ["qwen", "roberta", "smollm2", *models.at_hand("tokenizer.json")], ids=models.label
)
def test_offsets_and_counts_are_those_of_each_chunk_alone(model):
    (encoding, right), rng = with_reference(model), random.Random(2)
    extra = [". A", "\n\n", "<s>", "<mask>", "<|end|>"]
    texts = [*tricky_texts(2, 200, atoms=200, extra=extra), "\n\n".join(sample(12))]
    for text in texts:
        limit, overlap = rng.randint(12, 90), rng.choice([0, 0, 5])
        options = {"boundary": rng.choice(BOUNDARIES), "allowed_special": "all"}
        chunks = encoding.chunks(text, limit, overlap, with_offsets=True, **options)
        assert [chunk.text for chunk in chunks] == encoding.chunks(text, limit, overlap, **options)
        covered = 0
        for chunk in chunks:
            assert chunk.text == text[chunk.start : chunk.end]
            assert chunk.tokens == len(right(chunk.text)) <= limit, chunk
            assert chunk.start <= covered < chunk.end and (overlap or chunk.start == covered)
            covered = chunk.end
        assert covered == len(text)


def test_offsets_count_the_characters_of_python(enc):
    text = "é \ud83e\udd80 \ud800 🦀 end"
    chunks = enc.chunks(text, 3, with_offsets=True)
    assert "".join(text[chunk.start : chunk.end] for chunk in chunks) == text
    assert pickle.loads(pickle.dumps(chunks[-1])) == corebpe.Chunk(" end", 8, 12, 1)


def test_room_for_start_and_end_tokens(enc):
    text = "one two three four five"
    assert enc.chunks(text, 4, eos=True) == ["one two three", " four five"]
    assert enc.chunks(text, 4, bos="<|endoftext|>", eos=True) == ["one two", " three four", " five"]
    with pytest.raises(ValueError, match="limit of 1 leaves no room"):
        enc.chunks(text, 1, eos=True)
    with pytest.raises(ValueError, match=r"limit of 4 .* take 1 and the overlap takes 3"):
        enc.chunks(text, 4, 3, eos=True)


@pytest.mark.parametrize("threads", [1, 3])
def test_a_batch_equals_its_texts_one_by_one(enc, threads):
    texts, options = [*sample(60), "", "🦀"], {"boundary": "paragraph", "with_offsets": True}
    batch = enc.chunks_batch(iter(texts), 50, 8, num_threads=threads, **options)
    assert batch == [enc.chunks(text, 50, 8, **options) for text in texts]
    with pytest.raises(ValueError, match=r"item 2 .*🦀"):
        enc.chunks_batch(["a", "b", "🦀", "🦀"], 2, num_threads=threads)


def test_wrong_options_are_refused_even_with_no_text(enc):
    with pytest.raises(ValueError, match=r'boundary is "page"; it must be "markdown"'):
        enc.chunks_batch([], 9, boundary="page")
    with pytest.raises(ValueError, match=r"^chunks of 4 tokens"):
        enc.chunks_batch([], 4, 4)
    with pytest.raises(TypeError, match="not one str"):
        enc.chunks_batch("text", 4)


def test_the_command(tmp_path):
    text = "Grüße\r\n\r\nOne two. Three four five six."
    (tmp_path / "a.txt").write_bytes(text.encode())
    flags = "-n", "6", "--boundary", "paragraph", "-e", "cl100k_base"
    output = run("chunk", "--eos", tmp_path / "a.txt", *flags).stdout
    lines = [json.loads(line) for line in output.splitlines()]
    assert [line["text"] for line in lines] == [
        "Grüße\r\n\r\n",
        "One two.",
        " Three four five six.",
    ]
    assert [(line["start"], line["tokens"]) for line in lines] == [(0, 4), (11, 3), (19, 5)]
    assert (
        len(run("chunk", tmp_path / "a.txt", *flags[2:], "-n", "5", "--eos").stdout.splitlines())
        == 4
    )
