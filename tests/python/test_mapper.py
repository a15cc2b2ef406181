"""`Encoding.mapper`: what it takes, and what it gives."""

import copy
import pickle

import datasets
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from support import right_ids

TEXTS = ["hello world", "", "Grüße, 中文", "x"]
IDS = [right_ids("cl100k_base", text) for text in TEXTS]


def plain(rows, name):
    return [np.asarray(row[name]).tolist() for row in rows]


@pytest.mark.parametrize("is_stream", [False, True])
@pytest.mark.parametrize("input_columns", [None, "text"])
@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize("kind", [None, "numpy", "arrow", "pandas", "polars"])
def test_every_format_of_datasets(enc, kind, batched, input_columns, is_stream):
    data = datasets.Dataset.from_dict({"text": TEXTS, "number": range(4)})
    data = (data.to_iterable_dataset() if is_stream else data).with_format(kind)
    mapper = enc.mapper(attention_mask=True, length=True, mask_dtype="int8")
    rows = list(data.map(mapper, batched=batched, input_columns=input_columns).with_format(None))
    assert plain(rows, "input_ids") == IDS
    assert plain(rows, "attention_mask") == [[1] * len(ids) for ids in IDS]
    assert plain(rows, "length") == list(map(len, IDS))
    assert plain(rows, "text") == TEXTS
    assert input_columns or plain(rows, "number") == [0, 1, 2, 3]


def test_a_pandas_series_is_a_row_if_its_index_holds_names(enc):
    made = pd.DataFrame({"text": TEXTS}).apply(enc.mapper(), axis=1)
    assert plain(made, "input_ids") == IDS


@pytest.mark.parametrize("kind", [None, "arrow"])
@pytest.mark.parametrize("dtype", [None, "int8", np.int16, bool])
def test_the_type_of_masks(enc, kind, dtype):
    mapper = enc.mapper(attention_mask=True, **({"mask_dtype": dtype} if dtype else {}))
    data = datasets.Dataset.from_dict({"text": TEXTS}).with_format(kind)
    masks = data.map(pickle.loads(pickle.dumps(mapper)), batched=True).data["attention_mask"]
    assert masks.type.value_type == pa.from_numpy_dtype(dtype or np.int32)
    assert masks.to_pylist() == [[1] * len(ids) for ids in IDS]


def test_masks_of_int8_join_those_that_datasets_stores_for_lists(enc):
    data = datasets.Dataset.from_dict({"text": TEXTS})
    ours = data.map(enc.mapper(attention_mask=True, mask_dtype="int8"), batched=True)
    lists = data.map(lambda _: {"input_ids": [1], "attention_mask": [1]})
    assert len(datasets.concatenate_datasets([ours, lists])) == 8
    with pytest.raises(ValueError, match="integer type"):
        enc.mapper(mask_dtype="U1")


@pytest.fixture(params=[False, True], ids=["row", "batch"])
def streamed(enc, request):
    stream = datasets.Dataset.from_dict({"text": TEXTS}).to_iterable_dataset()
    return next(iter(stream.map(enc.mapper(attention_mask=True), batched=request.param)))


def test_plus_joins_a_streamed_row_as_it_would_a_list(streamed):
    row, ids = streamed["input_ids"], IDS[0]
    assert row + [7] == row + (7,) == [*ids, 7]  # noqa: RUF005
    assert [7, 8] + row == [7, 8, *ids]  # noqa: RUF005
    assert row + row[:1] == [*ids, ids[0]]
    assert streamed["attention_mask"] + [1] == [1, 1, 1]
    for twin in (row.copy(), copy.deepcopy(row), pickle.loads(pickle.dumps(row, protocol=5))):
        twin += [7]
        assert twin == [*ids, 7]
        assert {type(id) for id in twin} == {int}


def test_a_streamed_row_is_still_an_array(streamed):
    row, array = streamed["input_ids"], np.array(IDS[0], np.int32)
    uses = [
        lambda a: a + 1,
        lambda a: 1 + a,
        lambda a: a + array,
        lambda a: a == array,
        lambda a: a.sum(),
        lambda a: a.max(),
        lambda a: np.append(a, 7),
        lambda a: np.stack([a, a]) + [1, 2],  # noqa: RUF005
        lambda a: np.pad(a, 1),
        lambda a: a[None] + [1, 2],
        lambda a: a,
    ]
    assert [repr(use(row)) for use in uses] == [repr(use(array)) for use in uses]
    row += 1
    assert streamed["input_ids"].tolist() == [id + 1 for id in IDS[0]]
