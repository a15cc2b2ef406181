"""Giving a tokenizer more tokens, by training and by hand. tokenizers checks the results."""

import json
import os
import pickle
import random
from pathlib import Path

import pytest
from tokenizers import AddedToken, Tokenizer

import chats
import corebpe
import models
import reference
from command import as_jsonl, failure, run
from specs import character_spec, exported, load, spec
from support import DATA, elsewhere, first_difference, ids_of, sample, tricky_texts


def chinese():
    """Real text if there is some. Otherwise, made-up words with Zipf's frequencies."""
    path = Path(os.environ.get("COREBPE_CORPUS", ""), "chinese.jsonl.gz")
    if path.exists():
        return reference.documents(path)[:2000]
    rng, weights = random.Random(0), [1 / rank for rank in range(1, 3001)]
    characters = [chr(code) for code in rng.sample(range(0x4E00, 0x9FA5), 3000)]
    words = ["".join(rng.choices(characters, weights, k=2)) for _ in range(3000)]
    return ["".join(rng.choices([*words[:-1], "。"], weights, k=200)) for _ in range(2000)]


def model(name):
    return (
        corebpe.from_file(models.file(name))
        if name in models.WITH_JSON
        else corebpe.get_encoding(name)
    )


def test_smollm2_needs_about_half_as_many_tokens_for_unseen_chinese():
    old, texts = model("smollm2"), chinese()
    new = old.extend(texts[::2], 4000)
    assert new.n_vocab == old.n_vocab + 4000
    assert sum(new.count_batch(texts[1::2])) < 0.56 * sum(old.count_batch(texts[1::2]))


@pytest.mark.long
@pytest.mark.parametrize(
    "name", ["smollm2", "roberta", "modernbert", "deepseek", "cl100k_base", "qwen"]
)
def test_old_ids_keep_their_meaning_and_merging_reaches_each_new_one(tmp_path, name):
    old, texts = model(name), [*chinese()[:100], *tricky_texts(0, 1000)]
    new = old.extend(texts, 1500)
    old_ids = new.old_ids(old)
    assert list(old_ids) == list(range(old.n_vocab, old.n_vocab + 1500))
    assert set(new.vocabulary()) > set(old.vocabulary())
    assert (new.bos_token_id, new.eos_token_id) == (old.bos_token_id, old.eos_token_id)

    before, after = exported(old, tmp_path / "old"), exported(new, tmp_path / "new")
    for id, parts in old_ids.items():
        letters = after.id_to_token(id)
        assert [token.id for token in after.model.tokenize(letters)] == [id]
        assert [token.id for token in before.model.tokenize(letters)] == parts
    texts = [*chinese()[100:130], *tricky_texts(1, 500), *sample(50)]
    found = new.encode_batch(texts, allowed_special="all")
    right = [row.ids for row in after.encode_batch(texts, add_special_tokens=False)]
    assert first_difference(texts, found, right) is None
    spelled_out = [[part for id in ids for part in old_ids.get(id, [id])] for ids in found]
    assert (
        first_difference(texts, spelled_out, old.encode_batch(texts, allowed_special="all")) is None
    )


def test_extending_in_two_steps_is_training_in_one():
    texts = sample(100)
    twice = corebpe.train(texts, 700).extend(texts, 800)
    assert twice.fingerprint() == corebpe.train(texts, 1500).fingerprint()


def test_only_a_byte_level_model_can_be_extended(tmp_path):
    with pytest.raises(ValueError, match=r"merges characters.*add whole tokens"):
        load(tmp_path, character_spec()).extend(["a"], 1)


def test_old_ids_are_only_for_the_tokenizer_that_was_extended(enc):
    with pytest.raises(ValueError, match="means different things"):
        enc.old_ids(enc.with_tokens(["<new>"]))
    assert enc.with_tokens(["<new>"]).old_ids(enc) == {100277: enc.encode("<new>")}


def test_the_command_extends_a_model_and_lists_the_old_ids(tmp_path):
    texts, old = chinese()[:50], chats.ours()
    job = [
        "train",
        "--from",
        chats.folder(),
        "--field",
        "text",
        "--special-token",
        "<|tool|>",
        "-o",
    ]
    run(*job, tmp_path / "a", "--new-tokens", 200, stdin=as_jsonl(texts))
    run(*job, tmp_path / "b", "--vocab-size", old.n_vocab + 201, stdin=as_jsonl(texts))
    right = old.with_tokens(["<|tool|>"]).extend(texts, 200)
    for folder in (tmp_path / "a", tmp_path / "b"):
        assert ids_of(folder, [*texts, "<|tool|>"]) == ids_of(right, [*texts, "<|tool|>"])
        listed = json.loads((folder / "old_ids.json").read_text())
        assert {int(id): parts for id, parts in listed.items()} == right.old_ids(old)
    assert "ids are taken" in failure(*job, tmp_path / "c", "--vocab-size", 4000, code=2)


@pytest.mark.parametrize("special", [False, True])
@pytest.mark.parametrize("make", [spec, character_spec])
def test_added_tokens_are_found_and_numbered_as_in_tokenizers(tmp_path, make, special):
    tokens = ["<|tool|>", "word", "<a b>", "<s>", "<|tool|>", "文文文文文!", "<|tool"]
    ours = load(tmp_path, make()).with_tokens(tokens, special=special)
    theirs = Tokenizer.from_str(json.dumps(make()))
    theirs.add_tokens([AddedToken(text, special=special, normalized=False) for text in tokens])
    texts = list(tricky_texts(0, 500, extra=tokens))
    right = [row.ids for row in theirs.encode_batch(texts)]
    assert first_difference(texts, ours.encode_batch(texts, allowed_special="all"), right) is None
    assert [row.ids for row in exported(ours, tmp_path / "out").encode_batch(texts)] == right
    assert (ours.encode_ordinary("<|tool|>") == theirs.encode("<|tool|>").ids) != special


@pytest.mark.parametrize("load", [chats.ours, lambda: corebpe.get_encoding("qwen")])
def test_the_normalizer_the_roles_and_the_chat_template_are_kept(load):
    old, messages = load(), chats.chat("e\u0301", "Yes")
    for new in (old.with_tokens(["<|tool|>", "<pad>", "</s>"]), old.extend(["qzx qzx"], 1)):
        assert new.encode("e\u0301") == old.encode("\u00e9")
        assert new.encode_chat(messages) == old.encode_chat(messages)
        assert new.eos_token_id == old.eos_token_id
        padded = [each.encode_batch_padded(["a b", ""])[0].tolist() for each in (new, old)]
        assert padded[0] == padded[1]
        assert new.name != old.name and old.n_vocab == load().n_vocab
    assert old.with_tokens(["<|tool|>"]).encode_single_token("<|tool|>") == old.n_vocab


def test_a_token_that_looks_like_byte_level_letters_decodes_to_itself(tmp_path):
    old = load(tmp_path, spec())
    new = old.with_tokens(["café", "é"], special=False)
    right = ([[old.n_vocab, old.n_vocab + 1]], ["caféé"])
    assert elsewhere(ids_of, pickle.loads(pickle.dumps(new)), ["caféé"]) == right
    with pytest.raises(ValueError, match='would both be written "é"'):
        new.export(tmp_path / "out")


def test_version_4_still_opens():
    stored = corebpe.from_file(DATA / "v4" / "verbatim.corebpe")
    assert stored.encode("acafé") == [stored.encode_single_token("a"), 256]
    assert stored.decode([256]) == "café"


@pytest.mark.parametrize(
    ("tokens", "message"),
    [("<a>", r"pass \['<a>'\]"), (["<a>", ""], "index 1 is empty"), ([b"a"], r"tokens\[0\]")],
)
def test_wrong_tokens_are_named(enc, tokens, message):
    with pytest.raises((TypeError, ValueError), match=message):
        enc.with_tokens(tokens)
