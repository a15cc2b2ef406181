"""`Encoding.chat_mapper`: the data that it takes, its limits, and packing."""

import functools
import json
import pickle
import random

import datasets
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import corebpe
from chats import (
    CALLING,
    IGNORED,
    SYSTEM,
    TEMPLATES,
    TOOLS,
    as_lists,
    call,
    chat,
    expected_row,
    folder,
    message,
    ours,
    theirs,
    trained,
)
from support import polars_frame, run_script, sample

CHATS = [chat("Hi", "Hello"), chat("Long " * 50, "Yes"), [SYSTEM, *chat("Grüße", "中文", "a", "b")]]
FORMATS = [None, "numpy", "arrow", "pandas", "polars"]


def mapper(*column, **options):
    """With this template, transformers gives the right labels."""
    return ours().chat_mapper(*column, chat_template=TEMPLATES["qwen2_5_training"], **options)


def plain(rows):
    """Rows of lists. Messages are left out."""
    return [{k: np.asarray(v).tolist() for k, v in row.items() if k != "messages"} for row in rows]


def table(kind, is_stream):
    data = datasets.Dataset.from_dict({"messages": CHATS, "number": range(3)})
    return (data.to_iterable_dataset() if is_stream else data).with_format(kind)


@functools.cache
def right_rows():
    return [expected_row(messages) | {"number": at} for at, messages in enumerate(CHATS)]


@pytest.mark.parametrize("is_stream", [False, True])
@pytest.mark.parametrize("batched", [False, True])
@pytest.mark.parametrize("kind", FORMATS)
def test_every_format_of_datasets(kind, batched, is_stream):
    mapped = table(kind, is_stream).map(mapper(), batched=batched).with_format(None)
    assert plain(mapped) == right_rows()
    mapped = table(kind, is_stream).map(mapper(), batched=batched, input_columns="messages")
    assert [row["labels"] for row in plain(mapped.with_format(None))] == [
        row["labels"] for row in right_rows()
    ]


def test_dropping_from_pandas_adds_no_column_and_keeps_an_index_of_names():
    data = datasets.Dataset.from_dict({"messages": [CHATS[at] for at in (0, 0, 1, 0)]})
    dropping = mapper(max_length=70, overflow="drop")
    mapped = data.with_format("pandas").map(dropping, batched=True)
    assert mapped.column_names == ["messages", "input_ids", "labels"]
    assert list(dropping(data.to_pandas().set_axis(list("abcd"))).index) == list("abd")


@pytest.mark.parametrize("is_stream", [False, True])
@pytest.mark.parametrize("kind", FORMATS)
def test_dropping_and_packing_in_every_format(kind, is_stream):
    data, options = table(kind, is_stream), {"max_length": 70, "overflow": "drop"}
    short = right_rows()[::2]
    for remove in ([], ["messages"]):
        dropped = data.map(mapper(**options), batched=True, batch_size=2, remove_columns=remove)
        assert plain(dropped.with_format(None)) == short
        assert len({tuple(row) for row in dropped.with_format(None)}) == 1
    for remove in ([], ["messages", "number"])[is_stream or kind == "numpy" :]:
        packed = data.map(mapper(**options, pack=True), batched=True, remove_columns=remove)
        [row] = plain(packed.with_format(None))
        assert list(row) == ["input_ids", "labels", "position_ids", "seq_lengths"]
        assert sorted(row["seq_lengths"]) == sorted(len(each["labels"]) for each in short)


def test_a_batch_may_be_empty_or_wholly_dropped():
    assert list(mapper()(pd.DataFrame({"messages": []}))) == ["messages", "input_ids", "labels"]
    for kind in (None, "arrow"):
        for pack in (False, True):
            dropping = mapper(max_length=40, overflow="drop", pack=pack)
            data = table(kind, False).select([1, 0, 1]).map(dropping, batched=True, batch_size=1)
            assert data.data["input_ids"].to_pylist() == [right_rows()[0]["input_ids"]]


def test_workers_and_the_cache_of_datasets(tmp_path):
    datasets.Dataset.from_dict({"messages": CHATS * 40}).save_to_disk(tmp_path / "data")
    source = """
        import sys, corebpe, datasets

        mapper = corebpe.from_file(sys.argv[2]).chat_mapper(
            max_length=int(sys.argv[3]), allowed_special={"<|im_end|>", "<|im_start|>"}
        )
        mapped = datasets.load_from_disk(sys.argv[1]).map(mapper, batched=True, num_proc=2)
        print(mapped.cache_files[0]["filename"], list(mapped[119]["input_ids"]))
    """
    first, again, other = (
        run_script(tmp_path, source, tmp_path / "data", folder(), limit) for limit in (99, 99, 98)
    )
    assert first == again != other
    assert first.endswith(f" {right_rows()[2]['input_ids']}\n")


def test_a_pickle_keeps_every_option():
    tools = json.loads(json.dumps(TOOLS))
    made = ours().chat_mapper(
        "turns", train_on="last", tools=tools, chat_template=TEMPLATES["qwen3"], enable_thinking=1
    )
    tools.clear()
    row = pickle.loads(pickle.dumps(made))({"turns": CHATS[2]})
    expected = expected_row(CHATS[2], "qwen3", tools=TOOLS)["input_ids"]
    assert row["input_ids"].tolist() == expected
    assert trained(ours(), row["labels"]) == ["<think>\n\n</think>\n\nb<|im_end|>"]


def share(*turns):
    return [{"from": speaker, "value": text} for speaker, text in turns]


ASKED, ANSWER = chat("Q"), [message("assistant", "A")]
SHARED_CALL = json.dumps({"name": "get_weather", "arguments": {"city": "Paris"}})
LAYOUTS = {
    "sharegpt": (
        {"conversations": share(("human", "Q"), ("gpt", "A")), "system": "Be brief."},
        [SYSTEM, *chat("Q", "A")],
    ),
    "sharegpt with tools": (
        {
            "conversations": share(
                ("human", "Is it warm?"),
                ("function_call", SHARED_CALL),
                ("observation", "21 degrees"),
                ("gpt", "It is warm."),
            ),
            "tools": json.dumps(TOOLS),
        },
        CALLING,
    ),
    "alpaca": ({"instruction": "Q", "input": "", "output": "A"}, chat("Q", "A")),
    "full alpaca": (
        {
            "instruction": "Q",
            "input": "I",
            "output": "A",
            "system": "Be brief.",
            "history": [["a", "b"]],
        },
        [SYSTEM, *chat("a", "b", "Q\nI", "A")],
    ),
    "texts": ({"prompt": "Q", "completion": "A"}, chat("Q", "A")),
    "lists": ({"prompt": ASKED, "completion": ANSWER}, chat("Q", "A")),
    "lists as json": (
        {"prompt": json.dumps(ASKED), "completion": json.dumps(ANSWER)},
        chat("Q", "A"),
    ),
    "other json": ({"prompt": "[1]", "completion": '[{"role": 1}]'}, chat("[1]", '[{"role": 1}]')),
    "system beside json": (
        {"conversations": json.dumps(share(("human", "Q"), ("gpt", "A"))), "system": "Be brief."},
        [SYSTEM, *chat("Q", "A")],
    ),
    "system beside lists": (
        {"prompt": ASKED, "completion": ANSWER, "system": "Be brief."},
        [SYSTEM, *chat("Q", "A")],
    ),
    "repeated prompt": (
        {"prompt": "Q\n", "completion": chat("Q", "A"), "system": "Be brief."},
        [SYSTEM, *chat("Q", "A")],
    ),
    "repeated without its system": (
        {"prompt": [SYSTEM, *ASKED], "completion": chat("Q", "A")},
        [SYSTEM, *chat("Q", "A")],
    ),
    "calls as json": (
        {
            "messages": [
                CALLING[0] | {"tool_calls": ""},
                CALLING[1] | {"tool_calls": json.dumps(CALLING[1]["tool_calls"])},
            ]
        },
        CALLING[:2],
    ),
    "json": ({"messages": json.dumps(CALLING), "tools": list(map(json.dumps, TOOLS))}, CALLING),
    "nulls": ({"messages": CALLING, "tools": TOOLS}, CALLING),
}


def in_each_form(rows):
    """Each form of a batch, and a function that gives a result's rows."""
    arrow = pa.Table.from_pylist(rows)
    yield arrow, lambda made: made.to_pylist()
    yield arrow.to_pandas(), lambda made: made.to_dict("records")
    yield (
        arrow.to_pydict(),
        lambda made: [
            dict(zip(made, row, strict=True)) for row in zip(*made.values(), strict=True)
        ],
    )


def mapped_rows(rows, mapper):
    results = []
    for batch, rows_of in in_each_form(rows):
        new = [{k: v for k, v in row.items() if k not in rows[0]} for row in rows_of(mapper(batch))]
        results.append(plain(new))
    assert results[0] == results[1] == results[2]
    return results[0]


@pytest.mark.parametrize("name", LAYOUTS)
def test_data_as_people_have_it(name):
    row, messages = LAYOUTS[name]
    expected = expected_row(messages, tools=TOOLS if "tools" in row else None)
    assert mapped_rows([row], mapper()) == [expected]
    assert as_lists(mapper()(row)) == expected


def test_the_nulls_that_arrow_adds_are_absent():
    def calling(arguments):
        return [CALLING[0], message("assistant", None, tool_calls=[call(arguments)])]

    rows = [{"messages": calling({"a": 1.5}), "tools": None}, {"messages": calling({"b": "x"})}]
    expected = [expected_row(row["messages"]) for row in rows]
    assert mapped_rows(rows, mapper()) == expected
    data = datasets.Dataset.from_list(rows).remove_columns("tools")
    assert plain(data.map(mapper(), batched=True)) == expected


def test_values_that_datasets_stores_as_json(tmp_path):
    mixed = [CHATS[0], CALLING, [CALLING[0], CALLING[1] | {"tool_calls": [call({"city": [1]})]}]]
    path = tmp_path / "mixed.jsonl"
    path.write_text("".join(json.dumps({"messages": each}) + "\n" for each in mixed))
    data = datasets.Dataset.from_json(str(path), cache_dir=tmp_path)
    for kind in (None, "arrow"):
        mapped = data.with_format(kind).map(mapper(), batched=True).with_format(None)
        assert plain(mapped) == list(map(expected_row, mixed))


def test_blank_arguments_are_none():
    blank, empty = ([ASKED[0], CALLING[1] | {"tool_calls": [call(each)]}] for each in ("", {}))
    assert as_lists(mapper()({"messages": blank})) == expected_row(empty)


def test_a_row_may_have_its_own_variables():
    template = TEMPLATES["qwen2_5_training"] + "{{ ending }}"
    made = ours().chat_mapper(chat_template=template, ending="usual")
    endings = [None, *map(str, range(10)), "0", None]
    rows = [{"messages": CHATS[0], "chat_template_kwargs": e and {"ending": e}} for e in endings]
    expected = [
        theirs().apply_chat_template(CHATS[0], chat_template=template, ending=ending or "usual")
        for ending in endings
    ]
    assert [row["input_ids"] for row in mapped_rows(rows, made)] == [
        row["input_ids"] for row in expected
    ]
    with pytest.raises(ValueError, match='sets the token "eos_token"'):
        made({"messages": CHATS[0], "chat_template_kwargs": {"eos_token": "<|im_start|>"}})


def test_a_misspelt_option_gets_a_warning():
    with pytest.warns(UserWarning, match="max_len is neither an option") as caught:
        ours().chat_mapper(chat_template=TEMPLATES["qwen3"], max_len=9, enable_thinking=False)
    assert len(caught) == 1


def test_a_completion_that_does_not_follow_its_prompt():
    with pytest.raises(ValueError, match="does not repeat the prompt"):
        mapper()({"prompt": "Other", "completion": chat("Q", "A")})
    row = {"prompt": chat("Q", "a"), "completion": chat("b", "a", "Q", "A")}
    expected = expected_row(row["prompt"] + row["completion"])["input_ids"]
    assert mapper()(row)["input_ids"].tolist() == expected


def test_the_turns_of_a_prompt_get_no_label():
    [row] = mapped_rows([{"prompt": chat("a", "b", "Q"), "completion": ANSWER}], mapper())
    assert row["input_ids"] == expected_row(chat("a", "b", "Q", "A"))["input_ids"]
    assert trained(ours(), row["labels"]) == ["A<|im_end|>\n"]


@pytest.mark.parametrize(
    "row",
    [
        {"prompt": "Q", "chosen": "A", "rejected": "B"},
        {"prompt": ASKED, "chosen": ANSWER, "rejected": [message("assistant", "B")]},
        {"chosen": chat("Q", "A"), "rejected": chat("Q", "B")},
        {"prompt": "Q", "chosen": chat("Q", "A"), "rejected": chat("Q", "B")},
        {"instruction": "Q", "chosen": "A", "rejected": "B"},
    ],
)
def test_preference_pairs(row):
    sides = {"chosen": expected_row(chat("Q", "A")), "rejected": expected_row(chat("Q", "B"))}
    expected = {f"{side}_{name}": v for side in sides for name, v in sides[side].items()}
    assert mapped_rows([row], mapper()) == [expected]
    assert mapped_rows([row], mapper("chosen")) == [sides["chosen"]]
    with pytest.raises(ValueError, match="cannot be packed"):
        mapper(pack=True, max_length=99)(pa.Table.from_pylist([row]))


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (None, "`messages` is missing or null"),
        ([], "empty"),
        ([{"role": None, "content": "a"}], "message 0 of `messages` has no `role`"),
        ([*ASKED, message("assistant", None)], "message 1 of `messages` has no `content`"),
        (ASKED, "no turn of the assistant.*`no_labels` set to drop"),
        (CHATS[1], r"first label is token \d+, and it is cut to 50 tokens; raise `max_length`"),
    ],
)
def test_a_bad_row_is_named(bad, cause):
    rows = [{"messages": CHATS[0]}] * 40 + [{"messages": bad}] * 20
    for batch, _ in in_each_form(rows):
        with pytest.raises(ValueError, match=f"index 40 of the batch: .*{cause}"):
            mapper(max_length=50)(batch)
    with pytest.raises(ValueError, match=f"index 40: .*{cause}"):
        data = datasets.Dataset.from_list(rows)
        data.map(mapper(max_length=50), batched=True, batch_size=7, with_indices=True)


def test_a_row_over_the_limit():
    rows, whole = [{"messages": CHATS[2]}], expected_row(CHATS[2])
    length = len(whole["labels"])
    assert mapped_rows(rows, mapper(max_length=length, overflow="error")) == [whole]
    cut = {name: values[:-3] for name, values in whole.items()}
    assert mapped_rows(rows, mapper(max_length=length - 3)) == [cut]
    assert mapped_rows(rows, mapper(max_length=length - 1, overflow="drop")) == []
    assert mapped_rows(rows, mapper(max_length=5, no_labels="drop")) == []
    with pytest.raises(ValueError, match=f"has {length} tokens, and the limit is 9"):
        mapper(max_length=9, overflow="error")(rows[0])
    with pytest.raises(ValueError, match="batched=True"):
        mapper(max_length=9, overflow="drop")(rows[0])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"max_length": 0}, "max_length"),
        ({"pack": True}, "`pack` needs `max_length`"),
        ({"train_on": "user"}, "train_on is wrong: .*user.*expected one of"),
        ({"messages": []}, "a variable is named `messages`"),
    ],
)
def test_a_bad_option_is_refused_at_once(options, cause):
    with pytest.raises(ValueError, match=cause):
        mapper(**options)


def test_a_missing_column_is_named():
    with pytest.raises(KeyError, match=r'`messages` is missing.*\["text"\]'):
        mapper()({"text": ["a"]})


@pytest.mark.parametrize("train_on", ["assistant", "all"])
def test_packed_rows_are_full_and_hold_every_conversation_whole(train_on):
    rng, text = random.Random(0), " ".join(sample(50))
    starts = [rng.randrange(len(text) - 600) for _ in range(1000)]
    chats = [chat(text[at : at + 50], text[at : at + rng.randrange(600)]) for at in starts]
    batch = pa.table({"messages": chats})
    packed = mapper(max_length=1024, pack=True, train_on=train_on)(batch).to_pylist()
    found = []
    for row in packed:
        assert row["position_ids"] == [at for length in row["seq_lengths"] for at in range(length)]
        assert len(row["position_ids"]) == len(row["input_ids"]) == len(row["labels"]) <= 1024
        ends = np.cumsum(row["seq_lengths"])
        for start, end in zip([0, *ends], ends, strict=False):
            found.append((row["input_ids"][start:end], row["labels"][start:end]))
    alone = mapper(max_length=1024, train_on=train_on)(batch).to_pylist()
    expected = [(row["input_ids"], [IGNORED, *row["labels"][1:]]) for row in alone]
    assert sorted(found) == sorted(expected)
    assert sum(len(ids) for ids, _ in found) >= 0.98 * 1024 * len(packed)


@pytest.mark.parametrize("table", [dict, pa.table, pd.DataFrame, polars_frame])
def test_a_table_without_any_column_of_its_layout_is_refused(table):
    mapper = corebpe.get_encoding("qwen").chat_mapper(layout="alpaca")
    with pytest.raises(KeyError, match=r"no column.*x"):
        mapper(table({"x": [1, 2]}))


def test_a_template_must_be_text():
    with pytest.raises(TypeError, match="bytes"):
        corebpe.get_encoding("qwen").chat_mapper(chat_template=b"{{ messages }}")
