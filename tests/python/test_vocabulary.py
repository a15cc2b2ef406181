"""What other libraries learn about a vocabulary."""

import base64
import functools
import itertools
import pickle

import llguidance.tiktoken
import pytest
import sentencepiece
import tiktoken
from tokenizers import Tokenizer

import corebpe
import models
from command import id_lines
from folders import small_sentencepiece, write
from specs import added, byte_level, character_spec, load, spec, split, steps
from support import run_script, tricky_texts

GPT2_WITH_MORE = functools.cache(
    lambda: corebpe.from_file(models.file("gpt2")).with_tokens(["<think>"], special=False)
)


def rebuilt(enc):
    parts = {"pat_str": enc._pat_str, "mergeable_ranks": enc._mergeable_ranks}
    return tiktoken.Encoding("rebuilt", **parts, special_tokens=enc._special_tokens)


def test_tiktokens_private_parts_rebuild_the_same_tokenizer():
    enc, texts = GPT2_WITH_MORE(), list(tricky_texts(0, 300, extra=["<think>", "<|endoftext|>"]))
    right = enc.encode_batch(texts, allowed_special="all")
    assert rebuilt(enc).encode_batch(texts, allowed_special="all") == right
    assert enc.special_tokens_set == {"<|endoftext|>"}
    guided = llguidance.tiktoken.lltokenizer_from_encoding(enc)
    assert guided.tokenize_str("<think>", parse_special=True) == [50257]


def shuffled_ids():
    changed = spec(pre_tokenizer=byte_level(regex=True))
    changed["model"]["vocab"] = {text: 3999 - id for text, id in changed["model"]["vocab"].items()}
    return changed


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (shuffled_ids, "order of its ids"),
        (lambda: character_spec(normalizer=None, decoder=None), "byte-level"),
        (lambda: spec(normalizer={"type": "Lowercase"}), "rewrites text"),
        (
            lambda: spec(pre_tokenizer=steps(split("a"), byte_level())),
            "drop what it does not match",
        ),
        (
            lambda: spec(
                pre_tokenizer=byte_level(regex=True), added_tokens=[added("<x>", lstrip=True)]
            ),
            "around it",
        ),
    ],
)
def test_parts_that_would_give_other_ids_raise(tmp_path, make, reason):
    with pytest.raises(AttributeError, match=f"{reason}.*`vocabulary`"):
        rebuilt(load(tmp_path, make()))


def test_every_id_of_a_byte_level_model():
    listed, theirs = GPT2_WITH_MORE().vocabulary(), Tokenizer.from_file(str(models.file("gpt2")))
    assert [token.id for token in listed] == list(range(50258))
    assert listed[-2:] == [(50256, b"<|endoftext|>", "special"), (50257, b"<think>", "added")]
    for id, spelled, kind in listed[:-2:7]:
        assert (spelled.decode(errors="replace"), kind) == (theirs.decode([id]), "ordinary")
    assert pickle.loads(pickle.dumps(listed[0])) == corebpe.Token(0, b"!", "ordinary")
    with_gaps = corebpe.get_encoding("cl100k_base").vocabulary()
    assert [token.id for token in with_gaps[-2:]] == [100260, 100276]


@pytest.mark.parametrize("byte_fallback", [False, True])
def test_every_id_of_a_sentencepiece_model(tmp_path, byte_fallback):
    file = small_sentencepiece(byte_fallback=byte_fallback, user_defined_symbols="<x>")
    listed = corebpe.from_file(write(tmp_path, {"a.model": file}) / "a.model").vocabulary()
    theirs = sentencepiece.SentencePieceProcessor(model_proto=file)
    assert len(listed) == len(theirs)
    assert listed[0].kind == ("unused" if byte_fallback else "unknown")
    for id, spelled, kind in itertools.islice(listed, 1, None):
        piece = theirs.id_to_piece(id)
        if theirs.is_byte(id):
            assert (spelled, kind) == (bytes([int(piece[1:-1], 16)]), "byte")
        else:
            right = "special" if theirs.is_control(id) else "added" if id == 3 else "ordinary"
            assert (spelled, kind) == (piece.replace("▁", " ").encode(), right)


def test_ranks_with_an_empty_token_as_whisper_has(tmp_path, tiny):
    lines = [b"%s %d\n" % (base64.b64encode(t), id) for t, id in tiny["mergeable_ranks"].items()]
    path = str(write(tmp_path, {"a.tiktoken": b"".join(lines) + b"= 301\n"}) / "a.tiktoken")
    ranks = corebpe.load.load_tiktoken_bpe(path)
    assert ranks == tiny["mergeable_ranks"] | {b"": 301}
    arguments = tiny | {"mergeable_ranks": ranks}
    ours, theirs = corebpe.Encoding(**arguments), tiktoken.Encoding(**arguments)
    assert (ours.encode("ab c"), ours.decode([97, 301])) == (
        theirs.encode("ab c"),
        theirs.decode([97, 301]),
    )
    assert ours._mergeable_ranks == ranks
    ours.export(tmp_path, format="tiktoken")
    assert corebpe.from_file(tmp_path).fingerprint() == ours.fingerprint()


def test_chonkie_takes_the_stand_in(tmp_path):
    source = """
        import corebpe
        corebpe.patch_tiktoken()
        import chonkie, tiktoken
        for name in ("gpt2", "qwen"):
            chunker = chonkie.TokenChunker(tiktoken.get_encoding(name), chunk_size=2)
            print([chunk.text for chunk in chunker.chunk("one two three")])
    """
    assert run_script(tmp_path, source).splitlines() == ["['one two', ' three']"] * 2


@pytest.mark.parametrize(
    "base", ["gpt-4.1-mini", "gpt-4.1-2025-04-14", "gpt-4o-mini", "o4-mini", "gpt-4-0613"]
)
def test_a_fine_tuned_model_has_the_encoding_of_its_base(base):
    right = tiktoken.encoding_name_for_model(base)
    assert corebpe.encoding_name_for_model(f"ft:{base}:team::abc") == right
    assert id_lines("-e", f"ft:{base}:team::abc", stdin=b"hello") == id_lines(
        "-e", right, stdin=b"hello"
    )
