"""Open models' own files, against their own references."""

import json
import os
import shutil

import pytest
import tiktoken
from tiktoken.load import load_tiktoken_bpe
from tokenizers import Tokenizer

import corebpe
import models
import reference
from patterns import PATTERNS
from support import (
    CASES,
    corpus,
    elsewhere,
    first_difference,
    ids_of,
    rows,
    sample,
    tricky_texts,
)

# tokenizers refuses lone surrogates.
TRAPS = [c["text"].encode("utf-16", "surrogatepass").decode("utf-16", "replace") for c in CASES]
[KIMI] = PATTERNS["kimi"]


def real_text():
    """The references are slow, so this is a share of the corpus unless $COREBPE_ALL_TEXT is set."""

    return corpus() if os.environ.get("COREBPE_ALL_TEXT") else sample(1200)


def check(ours, encode_all, texts):
    for at in range(0, len(texts), 1000):
        some = texts[at : at + 1000]
        found = rows(ours.encode_batch_flat(some, allowed_special="all"))
        assert first_difference(some, found, encode_all(some)) is None


def encoder(tokenizer):
    return lambda texts: [
        e.ids for e in tokenizer.encode_batch_fast(texts, add_special_tokens=False)
    ]


@pytest.mark.long
@pytest.mark.parametrize(
    "model", [*models.WITH_JSON, *models.at_hand("tokenizer.json")], ids=models.label
)
def test_tokenizer_json(model):
    path = models.file(model) if isinstance(model, str) else model
    ours, theirs = corebpe.from_file(path), Tokenizer.from_file(str(path))
    assert ours.is_vectorized == (models.label(model) not in ("clip", "falcon"))
    assert ours.n_vocab == theirs.get_vocab_size()
    added = [token.content for token in theirs.get_added_tokens_decoder().values()]
    special = {id for id, token in theirs.get_added_tokens_decoder().items() if token.special}
    random_texts = list(tricky_texts(1, 3000, extra=added[:30] + added[-30:]))
    check(ours, encoder(theirs), [*TRAPS, *random_texts, *real_text()])
    assert elsewhere(ids_of, ours, random_texts) == ids_of(ours, random_texts)
    for text in random_texts[:500]:
        with_template = theirs.encode(text).ids
        assert ours.decode(with_template) == theirs.decode(with_template, False)
        # tokenizers does not skip a special token that is normalized, such as TinyLlama's `<s>`.
        ordinary = [id for id in with_template if id not in special]
        assert ours.decode(with_template, skip_special=True) == theirs.decode(ordinary)
        if not special & {*ours.encode(text, allowed_special="all")}:
            assert ours.encode(text, add_special_tokens=True) == with_template
        assert ours.count(ours.truncate(text, 5)) <= 5
        assert "".join(ours.chunks(text, 8)) == text
    theirs.encode_special_tokens = True
    assert ours.encode_ordinary_batch(random_texts) == encoder(theirs)(random_texts)


@pytest.mark.parametrize("version", [3, 4])
@pytest.mark.long
def test_llama(version):
    module = __import__(f"llama_models.llama{version}.tokenizer", fromlist=["Tokenizer"])
    theirs = module.Tokenizer.get_instance()
    ours = corebpe.from_file(models.in_package("llama_models", f"llama{version}"))
    assert ours.is_vectorized
    assert ours._special_tokens == theirs.special_tokens
    assert (ours.bos_token_id, ours.eos_token_id) == (theirs.bos_id, theirs.eos_id)
    unreachable = [token.decode(errors="ignore") for token in ours._mergeable_ranks][-30_000:]
    texts = [
        *TRAPS,
        *tricky_texts(2, 2000, extra=theirs.special_tokens),
        *unreachable,
        *real_text(),
    ]
    check(ours, lambda some: [theirs.model.encode(t, allowed_special="all") for t in some], texts)


def test_kimi():
    """Without the model's file, its pattern is tried on o200k's ranks."""
    ranks = reference.encoding("o200k_base")._mergeable_ranks
    ours = corebpe.Encoding("", pat_str=KIMI, mergeable_ranks=ranks, special_tokens={})
    for path in models.at_hand("tiktoken.model"):
        ranks, ours = load_tiktoken_bpe(str(path)), corebpe.from_file(path.parent)
        assert (ours.n_vocab, ours.bos_token_id, ours.eos_token_id) == (163840, 163584, 163585)
    theirs = tiktoken.Encoding("", pat_str=KIMI, mergeable_ranks=ranks, special_tokens={})
    assert ours.is_vectorized
    texts = [*TRAPS, *tricky_texts(2, 2000, extra="〇々⺀㐀"), *real_text()]
    check(ours, theirs.encode_ordinary_batch, texts)


def test_tekken():
    from mistral_common.tokens.tokenizers.tekken import Tekkenizer

    path = models.in_package("mistral_common", "data/tekken_240911.json")
    ours, theirs = corebpe.from_file(path), Tekkenizer.from_file(path)
    assert ours.is_vectorized
    assert (ours.n_vocab, ours.bos_token_id, ours.eos_token_id) == (theirs.n_words, 1, 2)
    assert [ours.decode([id]) for id in range(1000)] == theirs.vocab()[:1000]
    texts = [*TRAPS, *tricky_texts(3, 2000, extra=["<s>", "[INST]"]), *real_text()]
    expected = [theirs.encode(text, bos=False, eos=False) for text in texts]
    assert first_difference(texts, ours.encode_ordinary_batch(texts), expected) is None


@pytest.mark.long
def test_qwen_as_tokenizer_json_and_as_a_pair_of_files(tmp_path):
    from tokenizers import normalizers

    theirs = Tokenizer.from_file(str(reference.tokenizer_json("qwen")))
    theirs.normalizer = normalizers.NFC()
    theirs.model.save(str(tmp_path))
    from_pair = corebpe.from_file(tmp_path)
    theirs.save(str(tmp_path / "tokenizer.json"))
    ours = corebpe.from_file(tmp_path)
    assert ours.is_vectorized
    assert ours.fingerprint() == from_pair.fingerprint()
    check(ours, encoder(theirs), [*TRAPS, *tricky_texts(4, 2000), *real_text()])


@pytest.mark.parametrize("model", ["gpt2", "roberta"])
def test_vocab_and_merges_as_people_save_them(tmp_path, model):
    shutil.copy(models.file(model, "vocab.json"), tmp_path)
    with pytest.raises(ValueError, match=r"merges\.txt beside it"):
        corebpe.from_file(tmp_path)
    merges = models.file(model, "merges.txt").read_bytes()
    (tmp_path / "merges.txt").write_bytes(b"\xef\xbb\xbf" + merges.replace(b"\n", b"\r\n") + b"\n")
    paths = [tmp_path, tmp_path / "vocab.json", tmp_path / "merges.txt"]
    [ours] = {e.fingerprint(): e for e in map(corebpe.from_file, paths)}.values()
    texts = [*sample(), *tricky_texts(5, 500, extra=["<|endoftext|>", "<s>", "<mask>"])]
    check(ours, encoder(Tokenizer.from_file(str(models.file(model)))), texts)

    (tmp_path / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": "Other"}))
    with pytest.raises(ValueError, match="`tokenizer_class`"):
        corebpe.from_file(tmp_path)
    (tmp_path / "merges.txt").write_text("#version: 0.2\nt h\nt h e\n")
    with pytest.raises(ValueError, match=r"merges\.txt: line 3"):
        corebpe.from_file(tmp_path)


def test_padding_uses_the_models_own_token():
    roberta = corebpe.from_file(models.file("roberta"))
    assert roberta.encode_batch_padded([""], 3)[0].tolist() == [[0, 2, roberta.pad_token_id]]
    assert roberta.pad_token_id == 1
