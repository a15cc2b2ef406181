"""Pairs of texts, against tokenizers."""

import pickle

import datasets
import pandas
import pyarrow
import pytest
from tokenizers import Tokenizer

import corebpe
import models
from support import right_ids, sample, tricky_texts

FIRST = [*tricky_texts(1, 150), *(text[:200] for text in sample(50))]
SECOND = [*tricky_texts(2, 150), *(text[:700] for text in sample(50))]


def reference(model):
    theirs = Tokenizer.from_file(str(models.file(model)))
    theirs.no_truncation()
    theirs.no_padding()
    return theirs


@pytest.mark.parametrize("adds", [True, False])
@pytest.mark.parametrize("model", ["reranker", "mpnet", "xlm-r", "t5", "roberta", "gpt2"])
def test_padded_pairs(model, adds):
    ours, theirs = corebpe.from_file(models.file(model)), reference(model)
    options = {"text_pairs": SECOND, "return_token_type_ids": True, "add_special_tokens": adds}
    for length, side in [
        (None, "right"),
        (8, "right"),
        (15, "left"),
        (16, "right"),
        (129, "right"),
    ]:
        if length:
            theirs.enable_truncation(length)
        theirs.enable_padding(direction=side, pad_id=ours.pad_token_id, length=length)
        right = theirs.encode_batch(list(zip(FIRST, SECOND, strict=True)), add_special_tokens=adds)
        ids, mask, types = ours.encode_batch_padded(FIRST, length, padding_side=side, **options)
        assert ids.tolist() == [row.ids for row in right]
        assert mask.tolist() == [row.attention_mask for row in right]
        assert types.tolist() == [row.type_ids for row in right]


@pytest.mark.parametrize("strategy", ["only_first", "only_second"])
def test_cutting_only_one_text(strategy):
    ours, theirs, refused = corebpe.from_file(models.file("bert")), reference("bert"), 0
    theirs.enable_truncation(20, strategy=strategy)
    for first, second in zip(FIRST, SECOND, strict=True):
        options = {"text_pairs": ["", second], "truncation": strategy, "pad_to_longest": True}
        try:
            right = theirs.encode(first, second).ids
        except Exception:
            refused += 1
            with pytest.raises(ValueError, match=r"item 1 .* may not be cut"):
                ours.encode_batch_padded(["", first], 20, **options)
        else:
            assert ours.encode_batch_padded(["", first], 20, **options)[0][1].tolist() == right
    assert 20 < refused < 180


def test_other_markers_go_around_each_text(enc):
    ids, _, types = enc.encode_batch_padded(
        ["a"], text_pairs=["b c"], eos=True, return_token_type_ids=True
    )
    a, b = (right_ids("cl100k_base", text) for text in ("a", "b c"))
    assert (ids.tolist(), types.tolist()) == ([[*a, 100257, *b, 100257]], [[0, 0, 1, 1, 1]])
    assert enc.encode_batch_padded(["a b"], return_token_type_ids=True)[2].tolist() == [[0, 0]]


def test_mistakes_are_named():
    bert = corebpe.from_file(models.file("bert"))
    for error, message, options in [
        (ValueError, "1 first texts and 2 second", {"text_pairs": ["a", "b"]}),
        (TypeError, "a list of texts", {"text_pairs": "a"}),
        (TypeError, "index 0 is None", {"text_pairs": [None]}),
        (ValueError, "no room for the 3", {"text_pairs": ["a"], "max_length": 2}),
        (ValueError, "truncation is .last.", {"text_pairs": ["a"], "truncation": "last"}),
        (ValueError, "truncation is .True.", {"text_pairs": ["a"], "truncation": True}),
        (ValueError, "single texts, pass max_length", {"truncation": True}),
    ]:
        with pytest.raises(error, match=message):
            bert.encode_batch_padded(["a"], **options)
    with pytest.raises(ValueError, match="truncation is"):
        bert.mapper(text_pairs="b", truncation="last")
    with pytest.raises(TypeError, match="pass text_pairs"):
        bert.encode_batch_padded([("a", "b")])
    with pytest.raises(KeyError, match="no column 'b'"):
        bert.mapper("a", text_pairs="b")({"a": ["x"]})


def test_a_mapper_takes_a_second_column():
    ours, theirs = corebpe.from_file(models.file("reranker")), reference("reranker")
    theirs.enable_truncation(33)
    right = theirs.encode_batch(list(zip(FIRST, SECOND, strict=True)))
    expected = {
        "input_ids": [row.ids for row in right],
        "token_type_ids": [row.type_ids for row in right],
    }
    mapper = ours.mapper("query", text_pairs="passage", max_length=33, token_type_ids=True)
    mapper, data = pickle.loads(pickle.dumps(mapper)), {"query": FIRST, "passage": SECOND}
    rows = datasets.Dataset.from_dict(data)
    for mapped in [
        mapper(data),
        mapper(pandas.DataFrame(data)),
        mapper(pyarrow.table(data)).to_pydict(),
        rows.map(mapper)[:],
        rows.map(mapper, batched=True, num_proc=2)[:],
    ]:
        assert {name: list(map(list, mapped[name])) for name in expected} == expected

    with_nulls = mapper(
        pyarrow.table({"query": [None, FIRST[0], "a"], "passage": ["a", SECOND[0], None]})
    )
    for name, column in expected.items():
        assert with_nulls[name].to_pylist() == [None, column[0], None]
