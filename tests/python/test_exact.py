"""Every bundled encoding against tiktoken."""

import sys
import unicodedata

import pytest

import awkward_texts
import corebpe
import reference
from support import CASES, corpus, first_difference, right_ids, rows, run_script, tricky_texts

DISTINCT = ["r50k_base", "p50k_base", "cl100k_base", "o200k_base", "qwen"]


def check(name, texts):
    found = rows(corebpe.get_encoding(name).encode_batch_flat(texts))
    normalized = [unicodedata.normalize("NFC", text) if name == "qwen" else text for text in texts]
    expected = reference.encoding(name).encode_ordinary_batch(normalized, num_threads=2)
    assert first_difference(texts, found, expected) is None


@pytest.mark.parametrize("name", reference.NAMES)
def test_the_definition_is_tiktokens(name):
    ours, theirs = corebpe.get_encoding(name), reference.encoding(name)
    assert ours._pat_str == theirs._pat_str
    assert ours._special_tokens == theirs._special_tokens
    assert ours._mergeable_ranks == theirs._mergeable_ranks
    assert ours.n_vocab == theirs.n_vocab
    assert ours.is_vectorized


def test_gpt2_is_r50k_base():
    gpt2, r50k = map(corebpe.get_encoding, ["gpt2", "r50k_base"])
    assert gpt2.fingerprint() == r50k.fingerprint()


@pytest.mark.parametrize("case", CASES, ids=[case["why"] for case in CASES])
def test_known_traps(case):
    for name, ids in case["encode_ordinary"].items():
        assert corebpe.get_encoding(name).encode_ordinary(case["text"]) == ids


@pytest.mark.parametrize("name", DISTINCT)
def test_real_text(name):
    for start in range(0, len(corpus()), 2000):
        check(name, corpus()[start : start + 2000])


@pytest.mark.parametrize("name", ["r50k_base", "cl100k_base", "o200k_base", "qwen"])
@pytest.mark.long
def test_every_code_point_in_several_contexts(name):
    characters = [chr(c) for c in range(sys.maxunicode + 1) if not 0xD800 <= c < 0xE000]
    if name == "qwen" and unicodedata.unidata_version != "14.0.0":
        # The reference normalizes by this Python's Unicode, and qwen by version 14.
        old = unicodedata.ucd_3_2_0
        characters = [c for c in characters if old.category(c) != "Cn"]
    contexts = [f"a{c}A {c}{c}1{c}'s\n{c} " for c in characters]
    check(name, ["".join(contexts[at : at + 512]) for at in range(0, len(contexts), 512)])


@pytest.mark.parametrize("name", reference.NAMES)
def test_random_text_with_special_tokens(name):
    encoding = corebpe.get_encoding(name)
    specials = sorted(encoding.special_tokens_set)[:6]
    for text in tricky_texts(1, 1500, extra=specials):
        assert encoding.encode_ordinary(text) == right_ids(name, text)
        if name != "qwen" or unicodedata.is_normalized("NFC", text):
            for allowed in ("all", {specials[0]}):
                found = encoding.encode(text, allowed_special=allowed, disallowed_special=())
                assert found == right_ids(name, text, allowed_special=allowed)


@pytest.mark.parametrize("name", DISTINCT)
def test_awkward_texts(name):
    check(name, list(awkward_texts.texts(30_000).values()))


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_one_huge_document_on_any_number_of_threads(threads):
    text = "".join(corpus()[:600]) + "x;\n//y" * 30_000
    flat = corebpe.get_encoding("o200k_base").encode_batch_flat([text], threads)
    assert first_difference([""], rows(flat), [right_ids("o200k_base", text)]) is None


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("kind", awkward_texts.texts(1))
def test_ten_awkward_megabytes_round_trip_in_bounded_memory(tmp_path, kind):
    (tmp_path / "text").write_text(awkward_texts.texts(10_000_000, [kind])[kind], encoding="utf-8")
    source = """
        import sys, corebpe, support
        text = open(sys.argv[1], encoding="utf-8").read()
        encoding = corebpe.get_encoding("o200k_base")
        ids = encoding.encode_to_numpy(text)
        print(support.peak_mib())
        parts = (ids[at : at + 100_000] for at in range(0, len(ids), 100_000))
        assert b"".join(map(encoding.decode_bytes, parts)) == text.encode()
    """
    assert float(run_script(tmp_path, source, tmp_path / "text")) < 250
