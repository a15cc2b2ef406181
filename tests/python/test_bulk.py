"""The calls that take many texts, and their bad arguments."""

import numpy as np
import pyarrow as pa
import pytest

import corebpe
from corebpe._encoding import named
from support import right_ids, rows, sample

EOT = "<|endoftext|>"


def test_flat_arrays(enc):
    texts = ["", "ascii", "latin é", "wide я中", "astral 🦀", EOT, *sample()]
    ids, offsets = enc.encode_batch_flat(iter(texts))
    assert (ids.dtype, offsets.dtype, ids.flags.owndata) == (np.uint32, np.int64, False)
    expected = [right_ids("cl100k_base", text) for text in texts]
    assert rows((ids, offsets)) == expected
    assert enc.count_batch(texts) == list(map(enc.count, texts)) == list(map(len, expected))
    assert enc.decode_batch(expected) == texts
    assert rows(enc.encode_batch_flat([])) == []


def test_options(enc):
    def encode(**options):
        return rows(enc.encode_batch_flat([f"one two{EOT}", ""], **options))

    assert encode(allowed_special="all") == [[606, 1403, 100257], []]
    assert encode(bos="<|fim_prefix|>", eos=True, max_length=3) == [
        [100258, 606, 100257],
        [100258, 100257],
    ]
    for wrong in ({"bos": True}, {"eos": "no such token"}, {"eos": True, "max_length": 0}):
        with pytest.raises(ValueError, match=next(reversed(wrong))):
            encode(**wrong)
    with pytest.raises(ValueError, match="num_threads"):
        encode(num_threads=0)


def test_lone_surrogates_become_the_replacement_character(enc):
    for other in ("", "🦀"):
        broken, mended = f"a\ud800b{other}\udc00", f"a\ufffdb{other}\ufffd"
        ids = right_ids("cl100k_base", mended)
        assert enc.encode(broken) == enc.encode_to_numpy(broken).tolist() == ids
        assert enc.encode_batch([broken]) == rows(enc.encode_batch_flat([broken])) == [ids]
        assert enc.count(broken) == len(ids)
        assert enc.truncate(broken, 99) == "".join(enc.chunks(broken, 4)) == mended
        assert enc.encode_with_offsets(broken) == enc.encode_with_offsets(mended)


@pytest.mark.parametrize(
    "method", ["encode_batch", "encode_ordinary_batch", "encode_batch_flat", "count_batch"]
)
def test_bad_batches_are_named(enc, method):
    call = getattr(enc, method)
    for bad, name in [(None, "None"), (float("nan"), "NaN"), (b"x", "bytes")]:
        with pytest.raises(TypeError, match=f"index 2 is .*{name}"):
            call(["a", "b", bad])
    with pytest.raises(TypeError, match="not one str"):
        call("text")
    with pytest.raises(TypeError, match="one of its columns"):
        call({"text": ["a"]})


def test_ids_of_every_size_of_int_are_read(tiny):
    ids = {"<a>": 2**30 - 1, "<b>": 2**30, "<c>": 2**31 - 1}
    encoding = corebpe.Encoding(**tiny | {"special_tokens": ids})
    assert encoding.decode([0, 97, 300, *ids.values()]) == "\0a  <a><b><c>"
    for wrong in (-97, -300, 2**32 + 97, 2**60 + 97):
        with pytest.raises(OverflowError, match=f"id {wrong} at"):
            encoding.decode([wrong])


def test_bad_ids_are_named(enc):
    with pytest.raises(KeyError, match="id 999999 at position 1"):
        enc.decode([1, 999999])
    with pytest.raises(OverflowError, match=r"id -100 at position 2.*skip_padding"):
        enc.decode(np.array([1, 2, -100]))
    with pytest.raises(KeyError, match=r"item 1 .*id 999999 at position 2"):
        enc.decode_batch([[1], [100257, -100, 999999]], skip_special=True, skip_padding=True)
    with pytest.raises(ValueError, match="index 1"):
        enc.encode_batch(["a", EOT])


def test_bad_definitions_are_errors_and_not_panics(tiny):
    ranks = tiny["mergeable_ranks"]
    for change, message in [
        ({"pat_str": "("}, "not valid"),
        ({"mergeable_ranks": {}}, "no tokens"),
        ({"mergeable_ranks": ranks | {b"xy": 256}}, "duplicate rank 256"),
        ({"mergeable_ranks": ranks | {b"xy": -1}}, "rank -1"),
        ({"mergeable_ranks": ranks | {b"": 256}}, "duplicate rank 256"),
        ({"special_tokens": {"": 999}}, "empty"),
    ]:
        with pytest.raises(ValueError, match=message):
            corebpe.Encoding(**tiny | change)
    with pytest.raises(ValueError, match="byte 0x7a"):
        corebpe.Encoding(**tiny | {"mergeable_ranks": {b"a": 0}}).encode("az")
    with pytest.raises(ValueError, match="gave up"):
        corebpe.Encoding(**tiny | {"pat_str": r"(a|aa)+\1(?!a)b"}).encode("a" * 200)


def test_a_result_in_use_never_lends_its_memory_to_the_next(enc):
    batches = [sample(count) for count in (400, 150, 900, 3, 400)]
    views = []
    for texts in batches:
        enc.encode_batch_flat(texts[::-1])  # Freed at once, so the next call has its memory.
        views.append(enc.encode_batch_flat(texts)[0][1:])
    for texts, view in zip(batches, views, strict=True):
        assert view.tolist() == [id for text in texts for id in right_ids(enc.name, text)][1:]


def test_the_binding_itself_refuses_damaged_offsets(enc):
    offsets = np.array([0, 1, 2], np.int32)
    array = pa.Array.from_buffers(
        pa.binary(), 2, [None, pa.py_buffer(offsets), pa.py_buffer(b"ab")]
    )
    offsets[1] = 1 << 30
    with pytest.raises(ValueError, match="Arrow column is damaged"):
        enc._core_bpe._encode_arrow([array], named((), (), None))
