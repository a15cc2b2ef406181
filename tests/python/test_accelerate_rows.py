"""Pairs, split words, overflowing windows and word ids from an accelerated tokenizer."""

import copy
import pickle
import random

import pytest
import tokenizers

import models
from specs import byte_level, character_spec, metaspace, sequence, spec, split, steps
from support import sample, tricky_texts
from transformers_pairs import only_corebpe, outcome, pair, pair_from, shared_pair

ALL = dict.fromkeys(["return_special_tokens_mask", "return_token_type_ids", "return_length"], True)
MODELS = ["bert", "mpnet", "xlm-r", "flan-t5", "roberta", "gpt2", "modernbert"]


def facts(tokenizer, arguments, options):
    encoded = tokenizer(*arguments, **options)
    rows = range(len(encoded.encodings))
    by_row = [(encoded.word_ids(row), encoded.sequence_ids(row)) for row in rows]
    return list(encoded.data.items()), by_row, encoded.n_sequences


def random_call(rng, texts):
    """Some of these are errors, such as a stride that is longer than a window."""
    are_words, count = rng.random() < 0.3, rng.choice([None, 1, 4])

    def one():
        return [next(texts)[:9] for _ in range(rng.randrange(7))] if are_words else next(texts)

    arguments = [
        one() if count is None else [one() for _ in range(count)] for _ in range(rng.randint(1, 2))
    ]
    if count and len(arguments) == 2 and rng.random() < 0.3:
        arguments = [list(map(rng.choice([tuple, list]), zip(*arguments, strict=True)))]
    options = ALL | {
        "is_split_into_words": are_words,
        "add_special_tokens": rng.random() < 0.8,
        "return_offsets_mapping": True,
        "padding": rng.choice([False, True, "max_length"]),
        "max_length": rng.randint(6, 40),
        "truncation": rng.choice([False, True, True, True, "only_first", "only_second"]),
    }
    if options["truncation"]:
        options |= {
            "stride": rng.choice([0, 0, 1, 3]),
            "return_overflowing_tokens": rng.random() < 0.6,
        }
    return arguments, options


def compare(plain, fast, calls):
    rng, texts = random.Random(0), tricky_texts(1, 10**6, atoms=20, extra=["<mask>", "[MASK]", "▁"])
    for _ in range(calls):
        plain.truncation_side = fast.truncation_side = rng.choice(["right", "left"])
        plain.padding_side = fast.padding_side = rng.choice(["right", "left"])
        call = random_call(rng, texts)
        assert outcome(facts, fast, *call) == outcome(facts, plain, *call), call


@pytest.mark.filterwarnings("ignore:.*max_length.*is ignored")
@pytest.mark.parametrize("model", MODELS)
def test_random_calls(model):
    compare(*pair(model), 600)


BERT = {"type": "BertProcessing", "cls": ["a", 1], "sep": ["b", 2]}
ROBERTA = BERT | {"type": "RobertaProcessing", "trim_offsets": True, "add_prefix_space": True}


def template(*pair):
    def slot(name, type_id):
        return {"Sequence" if name in "AB" else "SpecialToken": {"id": name, "type_id": type_id}}

    tokens = {"x": {"id": "x", "ids": [1, 2], "tokens": ["x", "y"]}}
    slots = {"single": [slot("A", 0)], "pair": [slot(*each) for each in pair]}
    return {"type": "TemplateProcessing", "special_tokens": tokens, **slots}


@pytest.mark.filterwarnings("ignore:.*max_length.*is ignored")
@pytest.mark.parametrize(
    "make",
    [
        lambda: spec(post_processor=BERT, pre_tokenizer=steps(split(r"\w+"), byte_level(True))),
        lambda: spec(post_processor=ROBERTA, pre_tokenizer=byte_level(True, True)),
        lambda: spec(post_processor=template(("A", 3), ("x", 1), ("B", 2))),
        lambda: spec(post_processor=template(("B", 0), ("x", 1), ("A", 1))),
        lambda: spec(post_processor=sequence("processors", [byte_level(), BERT])),
        lambda: spec(post_processor=sequence("processors", [BERT, byte_level()])),
        lambda: character_spec(),
        lambda: character_spec(normalizer=None, pre_tokenizer=metaspace("first", True)),
    ],
)
def test_random_calls_with_other_components(make):
    plain, fast = pair_from(make())
    plain.pad_token = fast.pad_token = "a"
    compare(plain, fast, 300)
    plain.backend_tokenizer.post_processor = fast.backend_tokenizer.post_processor = None
    compare(plain, fast, 50)


@pytest.mark.parametrize("model", MODELS)
def test_real_text_needs_no_help(model):
    plain, fast = shared_pair(model)
    texts = [
        text[:900]
        for text in sample(200)
        if text.isascii() and text.replace("\n", "").isprintable()
    ][:12]
    questions, words = [text[:30] for text in texts], [text.split() for text in texts]
    windows = {"truncation": "only_second", "max_length": 64, "stride": 16, "padding": True}
    assert len(texts) > 3
    for call in [
        ([questions, texts], {"truncation": True, "max_length": 40}),
        ([words], {"is_split_into_words": True, "return_offsets_mapping": True}),
        (
            [questions, texts],
            windows | {"return_overflowing_tokens": True, "return_offsets_mapping": True},
        ),
    ]:
        with only_corebpe():
            found = facts(fast, *call)
        assert found == facts(plain, *call)


def test_word_ids_belong_to_their_call():
    plain, fast = shared_pair("bert")
    words = [["unaffable", "words"], ["x"]]
    ours, theirs = (t(words, is_split_into_words=True) for t in (fast, plain))
    words[0].clear()
    for encoded in (ours, pickle.loads(pickle.dumps(ours)), copy.deepcopy(ours)):
        for row in (0, -1, 2):
            assert outcome(encoded.word_ids, batch_index=row) == outcome(theirs.word_ids, row)
    for encoded in (ours, theirs):
        encoded[0].truncate(3)
    assert ours.word_ids() == theirs.word_ids()


@pytest.mark.parametrize("model", ["bert", "t5"])
def test_changes_to_the_parts_are_followed(model):
    plain, fast = pair(model)
    text = "Ｕnaffable  ﬁsh </s> " + "_" * 7
    other = tokenizers.Tokenizer.from_file(str(models.file("xlm-r"))).normalizer
    changes = [
        lambda back_end: None,
        lambda back_end: setattr(back_end, "normalizer", None),
        lambda back_end: setattr(back_end, "normalizer", other),
        lambda back_end: model == "bert" and setattr(back_end.model, "max_input_chars_per_word", 4),
    ]
    for change in changes:
        change(plain.backend_tokenizer), change(fast.backend_tokenizer)
        with only_corebpe():
            found = fast(text).data
        assert found == plain(text).data
        assert (
            fast(text, split_special_tokens=True).data
            == plain(text, split_special_tokens=True).data
        )
    copies = [pickle.loads(pickle.dumps(tokenizer)) for tokenizer in (fast, plain)]
    assert copies[0](text).data == copies[1](text).data
