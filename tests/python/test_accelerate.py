"""An accelerated transformers tokenizer against a plain one."""

import copy
import json
import pickle
import pickletools

import datasets
import pytest
import tokenizers
from datasets.fingerprint import Hasher
from transformers import AutoTokenizer, PreTrainedTokenizerFast

import corebpe
import models
from specs import character_spec
from support import DATA, sample, tricky_texts

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")

TEXTS = [*(text[:400] for text in sample(8)), *tricky_texts(1, 30, extra=["<mask>", "[MASK]"])]
TEXTS.append("a<|endoftext|> <s>b [CLS]")


def pair(model="roberta"):
    plain = AutoTokenizer.from_pretrained(models.ON_THE_HUB[model])
    plain.pad_token = plain.pad_token or plain.eos_token
    fast = copy.deepcopy(plain)
    assert corebpe.accelerate(fast) is fast
    return plain, fast


def is_fast(output):
    return type(output.encodings[0]).__module__.startswith("corebpe") and (
        output.encodings[0]._batch.real is None
    )


@pytest.mark.parametrize("model", models.ON_THE_HUB)
def test_batches_are_equal_and_come_from_corebpe(model):
    plain, fast = pair(model)
    assert isinstance(fast.backend_tokenizer, tokenizers.Tokenizer)
    masks = {
        "return_special_tokens_mask": True,
        "return_token_type_ids": True,
        "return_length": True,
    }
    for side in ("right", "left"):
        plain.truncation_side = fast.truncation_side = plain.padding_side = fast.padding_side = side
        for options in [
            {},
            {"add_special_tokens": False, "truncation": True, "max_length": 1},
            {"truncation": True, "max_length": 16},
            {"padding": True, "pad_to_multiple_of": 8},
            {"padding": "max_length", "max_length": 24},
            {"padding": "max_length", "truncation": True, "max_length": 24},
            {"split_special_tokens": True},
        ]:
            output = fast(TEXTS, **options, **masks)
            assert output.data == plain(TEXTS, **options, **masks).data, options
            assert is_fast(output)
    assert fast.encode(TEXTS[0]) == plain.encode(TEXTS[0])


@pytest.mark.parametrize("path", [None, *models.at_hand("tokenizer.json")], ids=str)
def test_sentencepiece_style_and_other_models(path):
    text = path.read_text(encoding="utf-8") if path else json.dumps(character_spec())
    plain = PreTrainedTokenizerFast(tokenizer_object=tokenizers.Tokenizer.from_str(text))
    fast = corebpe.accelerate(copy.deepcopy(plain))
    for options in ({}, {"truncation": True, "max_length": 9}):
        output = fast(TEXTS, **options)
        assert output.data == plain(TEXTS, **options).data and is_fast(output)


def test_all_else_is_left_to_the_real_one():
    plain, fast = pair()
    for arguments, options in [
        ([TEXTS], {"return_offsets_mapping": True, "padding": True}),
        ([TEXTS, TEXTS[::-1]], {"truncation": True, "max_length": 30}),
        ([TEXTS], {"return_overflowing_tokens": True, "truncation": True, "max_length": 9}),
        ([TEXTS], {"truncation": True, "max_length": 9, "stride": 2}),
        ([["two", "words"]], {"is_split_into_words": True}),
    ]:
        assert fast(*arguments, **options).data == plain(*arguments, **options).data
    assert fast.tokenize(TEXTS[0]) == plain.tokenize(TEXTS[0])

    ours, theirs = (t(TEXTS, truncation=True, max_length=12) for t in (fast, plain))
    fast("a later call", padding="max_length", max_length=50)
    fast.add_tokens(["e"])
    for output in (ours, pickle.loads(pickle.dumps(ours))):
        assert [output.word_ids(i) for i in range(9)] == [theirs.word_ids(i) for i in range(9)]
        assert output.char_to_token(0, 3) == theirs.char_to_token(0, 3)


def test_changes_to_the_tokenizer_are_followed():
    plain, fast = pair("gpt2")
    for change in [
        lambda t: t.add_tokens(["ord", "中文"]),
        lambda t: t.add_special_tokens({"mask_token": "<mask>"}),
        lambda t: setattr(t.backend_tokenizer, "normalizer", tokenizers.normalizers.NFKC()),
        lambda t: setattr(t.backend_tokenizer.pre_tokenizer, "add_prefix_space", True),
    ]:
        before = plain(TEXTS).data
        change(plain), change(fast)
        assert before != plain(TEXTS).data == fast(TEXTS).data
        assert is_fast(fast(TEXTS))
    for tokenizer in (plain, fast):
        tokenizer.backend_tokenizer.normalizer = tokenizers.normalizers.NFD()
    with pytest.warns(UserWarning, match="NFD") as caught:
        assert fast(TEXTS).data == fast(TEXTS).data == plain(TEXTS).data
    assert len(caught) == 1


def test_chat_templates_and_assistant_masks():
    plain, fast = pair("smollm2")
    chat = [{"role": "user", "content": "Hi 🦀"}, {"role": "assistant", "content": "Hello there"}]
    marked = (
        "{% for m in messages %}<|im_start|>{% if m.role == 'assistant' %}{% generation %}"
        "{{ m.content }}{% endgeneration %}{% else %}{{ m.content }}{% endif %}{% endfor %}"
    )
    for options in ({}, {"chat_template": marked, "return_assistant_tokens_mask": True}):
        ours, theirs = (
            t.apply_chat_template(chat, return_dict=True, **options) for t in (fast, plain)
        )
        assert ours.data == theirs.data
    assert any(ours["assistant_masks"])


def test_saving_pickling_and_the_datasets_cache(tmp_path):
    plain, fast = pair()
    for name, tokenizer in [("plain", plain), ("fast", fast)]:
        tokenizer.save_pretrained(tmp_path / name)
    for file in (tmp_path / "plain").iterdir():
        assert (tmp_path / "fast" / file.name).read_bytes() == file.read_bytes()
    assert is_fast(pickle.loads(pickle.dumps(fast))(TEXTS))
    assert is_fast(copy.deepcopy(corebpe.accelerate(fast))(TEXTS))

    before = Hasher.hash(fast)
    data = datasets.Dataset.from_dict({"text": TEXTS})
    mapped = data.map(lambda batch: fast(batch["text"]), batched=True, num_proc=2)
    assert list(mapped["input_ids"]) == plain(TEXTS)["input_ids"]
    fast(TEXTS, truncation=True, max_length=5)
    assert Hasher.hash(fast) == before


def test_the_vocabulary_and_merges_pickle_whole_and_in_one_piece():
    plain, fast = pair()
    stored = pickle.dumps(fast)
    copied = pickle.loads(stored)
    assert (copied._vocab, copied._merges) == (plain._vocab, plain._merges)
    assert sum(1 for _ in pickletools.genops(stored)) < len(plain._vocab) / 10
    before = Hasher.hash(fast)
    fast._vocab["!"] = fast._vocab.pop("!")
    assert Hasher.hash(fast) == before


def test_a_pickle_of_the_first_release_opens():
    kept = pickle.loads((DATA / "v1" / "packed.pickle").read_bytes())
    assert kept == {"_vocab": {"a": 0, "b": 1, "ab": 2}, "_merges": [("a", "b")]}
    backend = pickle.loads((DATA / "v1" / "accelerated.pickle").read_bytes())
    assert [row.ids for row in backend.encode_batch(["abb"])] == [[2, 1]]


def test_an_unsupported_tokenizer_comes_back_unchanged():
    backend = tokenizers.Tokenizer(tokenizers.models.WordPiece({"[UNK]": 0, "a": 1}))
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend)
    real = tokenizer._tokenizer
    with pytest.warns(UserWarning, match="WordPiece") as caught:
        assert corebpe.accelerate(tokenizer) is tokenizer
    assert (len(caught), caught[0].filename) == (1, __file__)
    assert tokenizer._tokenizer is real
