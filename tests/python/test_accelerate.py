"""An accelerated transformers tokenizer gives the results of a plain one."""

import copy
import json
import pickle
import random

import numpy as np
import pytest
import tokenizers
from transformers import BatchEncoding, CodeLlamaTokenizer

import models
from chat_models import TEMPLATES
from chats import needs_current_transformers
from specs import (
    added,
    byte_level,
    character_spec,
    metaspace,
    replace,
    sequence,
    spec,
    split,
    steps,
)
from support import sample, tricky_texts
from transformers_pairs import (
    TEXTS,
    only_corebpe,
    outcome,
    pair,
    pair_from,
    shared_pair,
    with_copy,
)

OFFSETS = {"return_offsets_mapping": True}
MASKS = {"return_special_tokens_mask": True, "return_token_type_ids": True, "return_length": True}
CHAT = [{"role": "user", "content": "Hi 🦀"}, {"role": "assistant", "content": "Hello there"}]


@pytest.mark.parametrize("model", models.ON_THE_HUB)
def test_batches_are_equal_and_come_from_corebpe(model):
    plain, fast = pair(model)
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
            for texts in (TEXTS, TEXTS[0]):
                with only_corebpe():
                    output = fast(texts, **options, **MASKS)
                assert repr(output.data) == repr(plain(texts, **options, **MASKS).data), options
                assert fast(texts, **options, **OFFSETS) == plain(texts, **options, **OFFSETS)


def check_tokens_and_offsets(plain, fast, extra=()):
    texts = [*tricky_texts(3, 700, extra=extra), *(text[:600] for text in sample(20))]
    for options in ({}, {"truncation": True, "max_length": 9}):
        rows = (t(texts, **options, **OFFSETS)["offset_mapping"] for t in (fast, plain))
        for text, ours, theirs in zip(texts, *rows, strict=True):
            assert ours == theirs, text
    for text, adds in zip(texts, [False, True] * len(texts), strict=False):
        for method in ("tokenize", "encode"):
            ours, theirs = (
                getattr(t, method)(text, add_special_tokens=adds) for t in (fast, plain)
            )
            assert ours == theirs, text
    with only_corebpe():
        text = "Naïve  café, 中 words\n"
        assert fast.tokenize("Some café") and fast.encode(text)
        assert fast(text.replace("  ", " ").strip().lower(), **OFFSETS)["offset_mapping"]


@pytest.mark.parametrize("model", [*models.ON_THE_HUB, "bert", "mpnet", "xlm-r", "flan-t5"])
def test_tokens_and_offsets_of_real_models(model):
    check_tokens_and_offsets(*shared_pair(model), extra=["<mask>", "[MASK]", "<|endoftext|>"])


@pytest.mark.parametrize("path", models.at_hand("tokenizer.json"), ids=models.label)
def test_tokens_and_offsets_of_models_at_hand(path):
    extra = ["<s>", "<|end|>", "<|endoftext|>", "▁"]
    check_tokens_and_offsets(*pair_from(path.read_text(encoding="utf-8")), extra=extra)


def trimming(prefix):
    return byte_level(prefix, regex=True)


ROBERTA = {"type": "RobertaProcessing", "cls": ["a", 1], "sep": ["b", 2], "trim_offsets": True}
STRIPPING = [added("<l>", lstrip=True), added("<r>", rstrip=True), added(" Ġx ", normalized=True)]
WORDS = split(r"\w+|\S", "Removed", invert=True)


@pytest.mark.parametrize(
    "parts",
    [
        {"pre_tokenizer": byte_level(True, True), "post_processor": trimming(True)},
        {"pre_tokenizer": byte_level(True, True), "post_processor": trimming(False)},
        {"pre_tokenizer": steps(WORDS, byte_level(True)), "post_processor": trimming(False)},
        {"post_processor": ROBERTA | {"add_prefix_space": True}},
        {"post_processor": sequence("processors", [trimming(True), trimming(False)])},
        {"normalizer": {"type": "NFC"}, "post_processor": trimming(False)},
        {"normalizer": {"type": "NFKC"}, "pre_tokenizer": steps(WORDS, byte_level(True))},
        {"normalizer": sequence("normalizers", [{"type": "Lowercase"}, replace("-", "")])},
        {"normalizer": replace(r"\s+", " ", "Regex"), "post_processor": trimming(True)},
    ],
)
def test_tokens_and_offsets_of_byte_level_components(parts):
    plain, fast = pair_from(spec(**parts, added_tokens=STRIPPING))
    plain.truncation_side = fast.truncation_side = "left"
    check_tokens_and_offsets(plain, fast, extra=["<l>", "<r>", " Ġx ", "İ"])


@pytest.mark.parametrize(
    ("model", "parts"),
    [
        ({}, {}),
        ({"byte_fallback": False}, {}),
        ({"byte_fallback": False, "fuse_unk": False}, {}),
        ({}, {"normalizer": None, "pre_tokenizer": metaspace("first")}),
        ({}, {"normalizer": {"type": "NFKC"}, "pre_tokenizer": metaspace("always", True)}),
    ],
)
def test_tokens_and_offsets_of_sentencepiece_style_components(model, parts):
    changed = character_spec(model, **parts)
    changed["added_tokens"] += [added("<n>", normalized=True), added("<r>", rstrip=True)]
    check_tokens_and_offsets(*pair_from(changed), extra=["<s>", "<n>", "<r>", "▁"])


@pytest.mark.parametrize(
    "changed",
    [
        lambda: character_spec({"byte_fallback": False, "unk_token": None}),
        lambda: character_spec(post_processor=trimming(False)),
        lambda: spec(normalizer=replace("re", "re")),
        lambda: spec(
            post_processor=sequence(
                "processors", [ROBERTA | {"add_prefix_space": True}, trimming(True)]
            )
        ),
    ],
)
def test_offsets_that_only_tokenizers_can_tell(changed):
    plain, fast = pair_from(changed())
    texts = list(tricky_texts(4, 300))
    assert fast(texts, **OFFSETS).data == plain(texts, **OFFSETS).data


def test_all_else_and_every_error_is_that_of_transformers():
    plain, fast = shared_pair("roberta")
    cut = {"truncation": True, "max_length": 9}
    for arguments, options in [
        ([TEXTS, TEXTS[::-1]], {"truncation": True, "max_length": 30, **OFFSETS}),
        ([[("a", "b"), ("c", "d")]], {}),
        ([TEXTS], {"return_overflowing_tokens": True, **cut}),
        ([TEXTS], {"stride": 2, **cut}),
        ([TEXTS], {"stride": 20, **cut}),
        ([["two", "words"]], {"is_split_into_words": True}),
        ([], {"text": "a", "text_target": "b c"}),
        ([tuple(TEXTS)], {"return_tensors": "np", "padding": True, **OFFSETS, **MASKS}),
        (["one"], {"return_tensors": "np", **MASKS}),
        ([TEXTS], {"return_tensors": "np"}),
        (["a b c"], {"truncation": "only_second", "max_length": 3}),
        (["a b c"], {"truncation": True, "max_length": -1}),
        (["a b c"], {"truncation": True, "max_length": 3.0}),
        (["a b c"], {"truncation": True, "max_length": np.int64(3)}),
        (["a b c"], {"padding": True, "padding_side": "middle"}),
        (["a b c"], {"add_special_tokens": 1}),
        (["a b c"], {"split_special_tokens": 1}),
        *(
            ([text], {})
            for text in ["", [], [""], None, 5, b"a", ["a", None], "\ud800", ["🦀\udc00"]]
        ),
    ]:
        for method in ("__call__", "encode", "tokenize"):
            ours, theirs = (
                outcome(getattr(t, method), *arguments, **options) for t in (fast, plain)
            )
            assert ours == theirs, (method, arguments, options)


def test_encodings_are_the_real_class_and_belong_to_their_call():
    plain, fast = pair()
    ours, theirs = (t(TEXTS, truncation=True, max_length=12) for t in (fast, plain))
    fast("a later call", padding="max_length", max_length=50)
    fast.add_tokens(["e"])
    fast.backend_tokenizer.pre_tokenizer.add_prefix_space = True
    fast.backend_tokenizer.model.dropout = 1.0
    assert (type(ours), ours.is_fast, len(ours.encodings)) == (BatchEncoding, True, len(TEXTS))
    for output in (ours, pickle.loads(pickle.dumps(ours)), ours.copy()):
        assert [output.word_ids(i) for i in range(9)] == [theirs.word_ids(i) for i in range(9)]
        assert output.char_to_token(0, 3) == theirs.char_to_token(0, 3)
        merged = tokenizers.Encoding.merge(output.encodings[:2])
        assert merged.ids == tokenizers.Encoding.merge(theirs.encodings[:2]).ids
        assert [type(each) for each in output[:2]] == [tokenizers.Encoding] * 2
    fast.backend_tokenizer.model.dropout = None
    assert tokenizers.Encoding.merge(copy.copy(fast(["a", "b"]).encodings)).n_sequences == 1
    assert b"corebpe" not in pickle.dumps(ours)


def test_a_text_that_is_too_long_is_reported_as_before():
    for method in ("encode", "tokenize", "__call__"):
        for tokenizer in shared_pair("roberta"):
            tokenizer.deprecation_warnings.clear()
            getattr(tokenizer, method)("word " * 100)
            assert not tokenizer.deprecation_warnings
            getattr(tokenizer, method)("word " * 600)
            assert tokenizer.deprecation_warnings


def test_a_subclass_with_its_own_way_of_encoding():
    model = character_spec()["model"]
    merges = [tuple(merge) for merge in model["merges"]]
    plain, fast = with_copy(CodeLlamaTokenizer(vocab=model["vocab"], merges=merges))
    for text in ["a word <FILL_ME> word", "a word"] * 12:
        assert (fast(text).data, fast.tokenize(text)) == (plain(text).data, plain.tokenize(text))
    with only_corebpe():
        assert fast(TEXTS)["input_ids"]


def conversations(seed):
    rng, texts = random.Random(seed), tricky_texts(seed, 10**6, extra=["<|im_end|>", "</think>"])
    for length in [1, 2, 2, 2, 2, 3, 4, 4, 4]:
        roles = ["system"] * (rng.random() < 0.2) + ["user", "assistant"] * 2
        yield [{"role": role, "content": next(texts)} for role in roles[:length]]


@pytest.mark.parametrize("name", [name for name in TEMPLATES if name.endswith("_training")])
def test_chat_templates_and_assistant_masks(name):
    plain, fast = shared_pair("smollm2")
    chats = list(conversations(len(name)))
    for options in [
        {"add_generation_prompt": True, "enable_thinking": False},
        {"return_assistant_tokens_mask": True},
        {"return_assistant_tokens_mask": True, "truncation": True, "max_length": 20},
    ]:
        for given in [*chats, chats[1:5]]:
            ours, theirs = (
                outcome(t.apply_chat_template, given, chat_template=TEMPLATES[name], **options)
                for t in (fast, plain)
            )
            assert ours == theirs, (given, options)


@needs_current_transformers
def test_chats_need_neither_tokenizers_nor_a_second_rendering(monkeypatch):
    plain, fast = shared_pair("smollm2")
    masks = {"chat_template": TEMPLATES["qwen2_5_training"], "return_assistant_tokens_mask": True}
    tools = [{"type": "function", "function": {"name": "f"}}]
    calls = [{}, {"return_dict": False}, {"return_tensors": "np"}, masks, masks | {"tools": tools}]
    right = [outcome(plain.apply_chat_template, CHAT, **options) for options in calls]
    with only_corebpe():
        assert [outcome(fast.apply_chat_template, CHAT, **options) for options in calls] == right
    monkeypatch.setattr("transformers.tokenization_utils_base.render_jinja_template", None)
    assert [outcome(fast.apply_chat_template, CHAT, **o) for o in calls[:4]] == right[:4]
    output = fast.apply_chat_template(CHAT, **masks)
    assert any(output["assistant_masks"]) and type(output[0]) is tokenizers.Encoding


@pytest.mark.parametrize(
    "template",
    [
        # transformers takes a block in a macro to start where the macro's whole output does.
        "{% macro m(x) %}Start: {% generation %}{{ x }}{% endgeneration %}{% endmacro %}"
        "{{ m(messages[1].content) }}",
        "{% autoescape true %}{% generation %}{{ '<' }}{% endgeneration %}{% endautoescape %}",
        "{% generation %}{{ raise_exception('no') }}{% endgeneration %}",
    ],
)
def test_a_template_that_corebpe_would_treat_otherwise(template):
    plain, fast = shared_pair("smollm2")
    options = {"chat_template": template, "return_assistant_tokens_mask": True}
    right = outcome(plain.apply_chat_template, CHAT, **options)
    assert [outcome(fast.apply_chat_template, CHAT, **options) for _ in range(2)] == [right] * 2


def test_unusual_conversations_and_options():
    plain, fast = shared_pair("smollm2")
    fast.apply_chat_template(CHAT)
    for chat, options in [
        ([CHAT[0], {"role": "assistant", "content": "\ud800"}], {}),
        ([CHAT[0], {"role": "assistant", "content": None}], {}),
        ([CHAT[0], {"role": "assistant", "content": ""}], {}),
        ([], {}),
        ([[]], {}),
        (CHAT, {"continue_final_message": True}),
        (CHAT, {"tokenize": False}),
        (CHAT, {"tokenizer_kwargs": OFFSETS}),
        (CHAT, {"messages": "twice"}),
        (CHAT, {"chat_template": "no such name"}),
        (CHAT, {"return_assistant_tokens_mask": True, "return_dict": False}),
        ([{"role": "user", "content": "<|im_end|>"}], {"sanitize_control_tokens": True}),
    ]:
        ours, theirs = (outcome(t.apply_chat_template, chat, **options) for t in (fast, plain))
        assert ours == theirs, (chat, options)


def test_type_ids_of_a_template():
    single = [{"Sequence": {"id": "A", "type_id": 1}}]
    template = {
        "type": "TemplateProcessing",
        "single": single,
        "pair": single,
        "special_tokens": {},
    }
    plain, fast = pair_from(json.dumps(spec(post_processor=template)))
    assert fast("a", **MASKS).data == plain("a", **MASKS).data
