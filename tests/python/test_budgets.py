"""Truncating, chunking, offsets, streaming and padding, held to their stated properties."""

import random
import unicodedata

import numpy as np
import pytest

import corebpe
from support import right_ids, sample, tricky_texts

EOT = "<|endoftext|>"
names = pytest.mark.parametrize("name", ["r50k_base", "cl100k_base", "o200k_base", "qwen"])


@names
def test_a_limit_gives_the_first_ids(name):
    encoding, rng = corebpe.get_encoding(name), random.Random(1)
    for text in [*tricky_texts(1, 800, extra=[EOT]), *sample(30)]:
        ids = right_ids(name, text)
        limit = rng.randint(0, len(ids) + 2)
        assert encoding.encode(text, max_tokens=limit) == ids[:limit]
        assert encoding.count(text, limit=limit) == min(len(ids), limit + 1)


def test_a_limit_and_special_tokens(enc):
    assert enc.encode(f"a{EOT}b", max_tokens=2, allowed_special="all") == [64, 100257]
    with pytest.raises(ValueError, match="disallowed"):
        enc.encode(f"a b c{EOT}", max_tokens=1, disallowed_special="all")
    assert enc.truncate(f"a{EOT}b", 2, allowed_special={EOT}) == f"a{EOT}"
    assert enc.chunks(f"a{EOT}b", 1, allowed_special="all") == ["a", EOT, "b"]


def test_a_limit_stops_before_the_rest_is_read(enc):
    """The vocabulary lacks a byte that comes late, so reading that far would be an error."""
    ranks = {bytes([byte]): byte for byte in range(128)}
    ascii = corebpe.Encoding("a", pat_str=enc._pat_str, mergeable_ranks=ranks, special_tokens={})
    text = "a b " * 1000 + "é"
    with pytest.raises(ValueError, match="no token"):
        ascii.count(text)
    assert ascii.encode(text, max_tokens=3) == [97, 32, 98]
    assert ascii.mapper(max_length=3)({"text": text})["input_ids"].tolist() == [97, 32, 98]
    assert (ascii.count(text, limit=3), ascii.truncate(text, 3)) == (4, "a b")
    assert ascii.truncate(text[::-1], 3, side="left") == "b a"


@names
@pytest.mark.parametrize("side", ["left", "right"])
def test_truncating_keeps_the_longest_part_that_fits(name, side):
    encoding, rng = corebpe.get_encoding(name), random.Random(2)
    for text in [*tricky_texts(2, 400, atoms=20), *(text[:150] for text in sample(60))]:
        text, limit = text[:120], rng.randint(0, 12)
        parts = (text[at:] if side == "left" else text[: len(text) - at] for at in range(121))
        longest = next(p for p in parts if len(right_ids(name, p)) <= limit)
        assert encoding.truncate(text, limit, side=side) == longest, (text, limit)


@pytest.mark.parametrize("run", ["a", " ", "🦀", "中", "\u0301", "12"])
def test_long_runs(enc, run):
    text = run * 60_000
    for side in ("left", "right"):
        kept = len(enc.truncate(text, 300, side=side))
        parts = [text[-n:] if side == "left" else text[:n] for n in (kept, kept + 1)]
        assert [len(right_ids("cl100k_base", part)) <= 300 for part in parts] == [True, False]
    chunks = enc.chunks(text, 50)
    assert "".join(chunks) == text
    assert all(45 <= len(right_ids("cl100k_base", chunk)) <= 50 for chunk in chunks[:-1])


@pytest.mark.parametrize("marks", ["\u0301", "\u0301\u0323", "\u0344\u0323\u05b0"])
def test_a_long_run_of_marks_that_nfc_reorders(marks):
    qwen, text = corebpe.get_encoding("qwen"), "word e" + marks * 30_000 + " end"
    chunks = qwen.chunks(text, 200)
    assert "".join(chunks) == text
    assert all(190 <= len(right_ids("qwen", chunk)) <= 200 for chunk in chunks[1:-2])
    for side in ("left", "right"):
        assert 1990 <= len(right_ids("qwen", qwen.truncate(text, 2000, side=side))) <= 2000


@names
def test_chunks_fit_and_join_to_the_text(name):
    encoding, rng = corebpe.get_encoding(name), random.Random(3)
    for text in [*tricky_texts(3, 500, atoms=80), *sample(30)]:
        limit = rng.randint(4, 40)
        chunks = encoding.chunks(text, limit)
        assert "".join(chunks) == text
        assert all(chunk and len(right_ids(name, chunk)) <= limit for chunk in chunks)


@pytest.mark.parametrize("overlap", [0, 5, 15])
def test_chunks_are_cut_between_words_and_overlap_as_asked(enc, overlap):
    rng = random.Random(4)
    words = [f"{rng.choice(['naïveté', 'of', 'antidisestablishment'])}{n}" for n in range(400)]
    chunks = [chunk.split() for chunk in enc.chunks(" ".join(words), 16, overlap)]
    starts = [words.index(chunk[0]) for chunk in chunks]
    ends = [start + len(chunk) for start, chunk in zip(starts, chunks, strict=True)]
    assert chunks == [words[start:end] for start, end in zip(starts, ends, strict=True)]
    assert (starts[0], ends[-1]) == (0, len(words))
    assert (starts, ends) == (sorted(set(starts)), sorted(set(ends)))
    shared = [words[start:end] for start, end in zip(starts[1:], ends, strict=False)]
    assert all(start <= end for start, end in zip(starts[1:], ends, strict=False))
    assert all(enc.count("".join(f" {word}" for word in some)) <= overlap for some in shared)
    assert any(shared) == bool(overlap)


@pytest.mark.parametrize("cluster", ["🇩🇪", "👩‍👩‍👧", "👍🏽", "\u1112\u1161\u11ab", "क्षि"])
def test_chunks_keep_whole_what_is_seen_as_one_character(enc, cluster):
    for max_tokens in range(enc.count(cluster), 3 * enc.count(cluster)):
        chunks = enc.chunks(cluster * 40, max_tokens)
        assert not any(chunk.replace(cluster, "") for chunk in chunks), max_tokens


def test_impossible_budgets_are_clear_errors(enc):
    with pytest.raises(ValueError, match=r"🦀.* at index 3 .* needs 3 tokens"):
        enc.chunks("é b🦀", 2)
    with pytest.raises(ValueError, match="overlap"):
        enc.chunks("text", 4, 4)
    with pytest.raises(ValueError, match="max_tokens is -1"):
        enc.truncate("text", -1)
    with pytest.raises(ValueError, match="side"):
        enc.truncate("text", 1, side="middle")
    assert enc.truncate("text", 10**30) == "text"
    assert enc.chunks("", 1) == []


@names
def test_offsets_hold_the_characters_that_each_token_has_a_byte_of(name):
    encoding = corebpe.get_encoding(name)
    for text in tricky_texts(5, 500, extra=[EOT]):
        text = unicodedata.normalize("NFC", text)
        ids, spans = encoding.encode_with_offsets(text, allowed_special="all")
        assert ids == right_ids(name, text, allowed_special="all")
        owners = iter([at for at, character in enumerate(text) for _ in character.encode()])
        touched = [[next(owners) for _ in token] for token in encoding.decode_tokens_bytes(ids)]
        assert spans == [(some[0], some[-1] + 1) for some in touched]


def test_offsets_under_nfc():
    qwen = corebpe.get_encoding("qwen")
    assert qwen.encode_with_offsets("cafe\u0301 \u1112\u1161\u11ab!")[1] == [
        (0, 2),
        (2, 5),
        (5, 9),
        (9, 10),
    ]
    for text in tricky_texts(6, 1500):
        ids, spans = qwen.encode_with_offsets(text)
        assert ids == right_ids("qwen", text)
        assert {at for start, end in spans for at in range(start, end)} == set(range(len(text)))
        for token, (start, end) in zip(qwen.decode_tokens_bytes(ids), spans, strict=True):
            assert token in unicodedata.normalize("NFC", text[start:end]).encode(), text


def test_offsets_count_a_surrogate_pair_as_two(enc):
    assert enc.encode_with_offsets("\ud83e\udd80 a")[1][-2:] == [(0, 2), (2, 4)]


@pytest.mark.parametrize("skip", [False, True])
def test_a_stream_equals_decoding_at_once(enc, skip):
    rng, options = random.Random(7), {"skip_special": skip, "skip_padding": skip}
    for text in tricky_texts(7, 1000):
        ids = right_ids("cl100k_base", text)
        stream = enc.decode_stream(**options)
        steps = [stream.step(id) for id in ids]
        assert ("".join(steps), stream.flush()) == (text, "")

        ids += [100257, *rng.choices(range(94, 256), k=4), *[-100] * skip]
        rng.shuffle(ids)
        kept = [id for id in ids if not (skip and id in (-100, 100257))]
        expected = b"".join(enc.decode_tokens_bytes(kept)).decode(errors="replace")
        assert "".join(map(stream.step, ids)) + stream.flush() == expected
        assert enc.decode(ids, **options) == expected
    with pytest.raises(KeyError, match="100256"):
        stream.step(100256)


def test_padding(enc):
    texts = ["one two three four", "one", ""]
    ids, mask = enc.encode_batch_padded(texts, max_length=3, pad_id=0)
    assert ids.tolist() == [[606, 1403, 2380], [606, 0, 0], [0, 0, 0]]
    assert mask.tolist() == [[1, 1, 1], [1, 0, 0], [0, 0, 0]]
    assert (ids.dtype, mask.dtype, ids.flags.writeable) == (np.int64, np.int64, True)
    ids, mask = enc.encode_batch_padded(texts[1:], padding_side="left", eos=True)
    assert (ids.tolist(), mask.tolist()) == ([[606, 100257], [100257] * 2], [[1, 1], [0, 1]])
    assert enc.encode_batch_padded(texts, 9)[0].shape == (3, 9)
    assert enc.encode_batch_padded(texts, 9, pad_to_longest=True)[0].shape == (3, 4)
    assert enc.encode_batch_padded([], 9)[0].shape == (0, 9)
    with pytest.raises(MemoryError, match="memory"):
        enc.encode_batch_padded(texts, 10**17)
