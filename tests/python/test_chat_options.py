"""Skipping rows, masks, other names of columns, plain text and KTO, in the mapper and command."""

import json
import pickle
import warnings

import datasets
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from transformers import AutoTokenizer

import corebpe
import models
from chats import IGNORED, SYSTEM, as_lists, chat, folder, ours, shown, theirs, trained
from command import failure, manifest_of, run


def mapped(rows, form=None, encoding=None, **options):
    data = datasets.Dataset.from_list(rows).with_format(form)
    made = data.map((encoding or ours()).chat_mapper(**options), batched=True, batch_size=2)
    return made.with_format(None).to_list()


def from_command(tmp_path, rows, *flags, format="jsonl", encoding=None):
    (tmp_path / "in.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    out = tmp_path / format
    run(
        "tokenize",
        tmp_path / "in.jsonl",
        "--chat",
        "-e",
        encoding or folder(),
        *flags,
        "-o",
        out,
        "-f",
        format,
        "--overwrite",
    )
    [path] = [out / shard["path"] for shard in manifest_of(out)["shards"]]
    if format == "parquet":
        return pq.read_table(path).to_pylist()
    return list(map(json.loads, path.read_text().splitlines()))


def row_of(*texts):
    return as_lists(ours().chat_mapper()({"messages": chat(*texts)}))


@pytest.mark.parametrize("form", [None, "arrow", "numpy"])
def test_bad_rows_are_skipped_and_each_is_reported(form):
    chats = [chat("A"), chat("B"), chat("C", "D"), chat("E", "F"), chat("G"), chat("H")]
    rows = [{"messages": each, "id": at} for at, each in enumerate(chats)]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default")
        made = mapped(rows, form, on_error="skip")
    assert made == [rows[2] | row_of("C", "D"), rows[3] | row_of("E", "F")]
    reports = [str(each.message) for each in caught if "Skipped" in str(each.message)]
    assert "".join(reports).count("no turn of the assistant") == 4


def test_a_skipped_row_has_its_index_even_if_it_cannot_be_converted():
    mapper = pickle.loads(pickle.dumps(ours().chat_mapper(on_error="skip")))
    with pytest.warns(UserWarning, match="index 8: a dict has a key of type int"):
        made = mapper({"messages": [chat("A", "B"), [{1: 2}]]}, [7, 8])
    assert [len(column) for column in made.values()] == [1, 1, 1]
    with pytest.raises(ValueError, match="'stop' or 'skip'"):
        ours().chat_mapper(on_error="ignore")


PAIR = {"prompt": "Hi", "chosen": "Hello there", "rejected": "No"}


@pytest.mark.parametrize("format", ["jsonl", "parquet"])
def test_each_side_gets_a_mask_of_ones(tmp_path, format):
    plain, pair = row_of("Hi", "Hello there"), {}
    for side in ("chosen", "rejected"):
        row = row_of("Hi", PAIR[side])
        row["attention_mask"] = [1] * len(row["input_ids"])
        pair |= {f"{side}_{name}": values for name, values in row.items()}
    plain["attention_mask"] = pair["chosen_attention_mask"]
    one = {"prompt": "Hi", "completion": "Hello there"}
    assert mapped([one], attention_mask=True) == [one | plain]
    assert mapped([PAIR], attention_mask=True) == [PAIR | pair]
    assert from_command(tmp_path, [one], "--attention-mask", format=format) == [plain]
    assert from_command(
        tmp_path, [PAIR], "--attention-mask", "--layout=preference", format=format
    ) == [pair]


def test_packed_rows_get_no_mask_that_would_join_them():
    with pytest.raises(ValueError, match="attend to each other"):
        ours().chat_mapper(attention_mask=True, pack=True, max_length=99)


@pytest.mark.parametrize(
    ("row", "columns", "texts"),
    [
        ({"ask": "Q", "output": "A"}, {"instruction": "ask"}, ["Q", "A"]),
        (
            {"ask": "Q", "doc": "D", "say": "A"},
            {"instruction": "ask", "input": "doc", "output": "say"},
            ["Q\nD", "A"],
        ),
        (
            {"ask": "Q", "say": "A", "instruction": "x", "completion": "y"},
            {"prompt": "ask", "output": "say"},
            ["Q", "A"],
        ),
        (
            {"ask": "Q", "say": "A", "messages": chat("x", "y")},
            {"prompt": "ask", "completion": "say"},
            ["Q", "A"],
        ),
        ({"input": "Q", "prompt": "A"}, {"prompt": "input", "completion": "prompt"}, ["Q", "A"]),
        ({"talk": chat("Q", "A"), "messages": chat("x", "y")}, {"messages": "talk"}, ["Q", "A"]),
        (PAIR | {"best": "A"}, {"completion": "best"}, ["Hi", "A"]),
    ],
)
def test_columns_may_have_other_names(tmp_path, row, columns, texts):
    assert mapped([row], columns=columns) == [row | row_of(*texts)]
    flag = ",".join(f"{usual}={name}" for usual, name in columns.items())
    assert from_command(tmp_path, [row], "--columns", flag) == [row_of(*texts)]


def test_a_renamed_column_may_be_in_csv_or_nested(tmp_path):
    (tmp_path / "in.csv").write_bytes(b"\xef\xbb\xbfAsk;Say\r\nQ;A\r\n")
    pq.write_table(pa.Table.from_pylist([{"x": {"ask": "Q", "say": "A"}}]), tmp_path / "in.parquet")
    for name, prefix in [("in.csv", ""), ("in.parquet", "x.")]:
        flags = ["--columns", f"instruction={prefix}ask", "--columns", f"output={prefix}say"]
        printed = run("tokenize", tmp_path / name, "--chat", "-e", folder(), *flags).stdout
        assert list(map(int, printed.split())) == row_of("Q", "A")["input_ids"]


def test_a_wrong_name_is_an_error(tmp_path):
    rows = [
        {"prompt": "Q", "completion": "A"},
        {"prompt": "Q", "completion": "A", "rule": "Be brief."},
    ]
    expected = as_lists(ours().chat_mapper()({"messages": [SYSTEM, *chat("Q", "A")]}))
    assert from_command(tmp_path, rows, "--columns=system=rule")[1] == expected
    job = ["tokenize", tmp_path / "in.jsonl", "--chat", "-e", "qwen", "--columns=system=rul"]
    for more in ([], ["-o", tmp_path / "out"]):
        assert 'no record has the field "rul"; check --columns' in failure(*job, *more)
    with pytest.raises(KeyError, match="`rul` is missing"):
        mapped(rows[1:], columns={"system": "rul"})
    with pytest.raises(ValueError, match='"ask" in place of a usual name'):
        ours().chat_mapper(columns={"ask": "instruction"})
    with pytest.raises(ValueError, match="twice"):
        ours().chat_mapper(columns={"prompt": "ask", "completion": "ask"})


TEXTS = [
    ("The sky is", " blue."),
    ("The sky is ", "blue"),
    ("Un", "believable"),
    ("Q: é\n", "\nA"),
    ("Stop", ""),
]


@pytest.mark.parametrize("model", ["gpt2", "smollm2", "deepseek"])
def test_without_a_template_the_rows_are_those_of_trl(tmp_path, model):
    """This is what `SFTTrainer` does. `test_trainers.py` compares with the trainer itself."""
    name = models.NAMES.get(model) or models.file(model).parent
    encoding, tokenizer = corebpe.from_pretrained(name), AutoTokenizer.from_pretrained(name)
    rows, expected = [{"prompt": prompt, "completion": rest} for prompt, rest in TEXTS], []
    for prompt, completion in TEXTS:
        alone, ids = tokenizer([prompt, prompt + completion + tokenizer.eos_token])["input_ids"]
        shared = next((at for at, id in enumerate(alone) if id != ids[at]), len(alone))
        expected.append({"input_ids": ids, "labels": [IGNORED] * shared + ids[shared:]})
    made = mapped(rows, encoding=encoding, chat_template=False, no_labels="drop")
    kept = [
        row | more for row, more in zip(rows, expected, strict=True) if len(more["input_ids"]) > 1
    ]
    assert made == kept
    assert from_command(tmp_path, rows, "--no-chat-template", encoding=name) == expected


def test_plain_text_gets_one_end_token_and_takes_only_two_texts():
    mapper = ours().chat_mapper(chat_template=False)
    row = mapper({"instruction": "Add", "input": "1 <|im_end|>", "output": " 2<|im_end|>"})
    assert ours().decode(row["input_ids"]) == "Add\n1 <|im_end|> 2<|im_end|>"
    assert row["input_ids"].tolist().count(theirs().eos_token_id) == 1
    for more in (
        {"system": "Be brief."},
        {"reasoning": "Hm"},
        {"history": [["a", "b"]]},
        {"tools": [{"name": "f"}]},
    ):
        with pytest.raises(ValueError, match="one prompt and one completion"):
            mapper({"prompt": "Q", "completion": "A"} | more)


JUDGED = [
    {"prompt": "Hi", "completion": "Hello", "kto_tag": 1},
    {"prompt": "Hi", "completion": "Go away", "kto_tag": 0},
    {"prompt": "Bye", "completion": "Stay", "kto_tag": 0},
]


@pytest.mark.parametrize("way", ["jsonl", "parquet", None, "arrow", "numpy", "pandas", "polars"])
def test_kto_rows_keep_their_label(tmp_path, way):
    expected = [
        row_of(row["prompt"], row["completion"]) | {"label": row["kto_tag"] == 1} for row in JUDGED
    ]
    if way in ("jsonl", "parquet"):
        rows = from_command(tmp_path, JUDGED, "--layout=kto", format=way)
    else:
        rows = [{key: row[key] for key in expected[0]} for row in mapped(JUDGED, way, layout="kto")]
    assert rows == expected and {type(row["label"]) for row in rows} == {bool}


def test_a_kto_label_is_true_or_false_outside_a_data_set_too():
    mapper = ours().chat_mapper(layout="kto")
    assert mapper(JUDGED[1])["label"] is False
    assert mapper(pd.DataFrame(JUDGED))["label"].tolist() == [True, False, False]


def test_a_very_long_kto_row_keeps_its_label_in_parquet(tmp_path):
    rows = [JUDGED[0], JUDGED[1] | {"completion": "a " * 1_100_000}, JUDGED[0]]
    made = from_command(tmp_path, rows, "--layout=kto", format="parquet")
    assert [(row["label"], len(row["labels"]) > 10**6) for row in made] == [
        (True, False),
        (False, True),
        (True, False),
    ]


def classes(good, bad):
    data = datasets.Dataset.from_dict({"messages": [chat("A", "B")] * 2, "label": [good, bad]})
    return data.class_encode_column("label")


@pytest.mark.parametrize("form", [None, "arrow"])
def test_a_class_that_is_numbered_0_is_not_taken_for_bad_unless_it_says_so(form):
    def labels(data, **options):
        mapper = ours().chat_mapper(layout="kto", **options)
        return data.with_format(form).map(mapper, batched=True).with_format(None)[:]["label"]

    assert labels(classes("good", "bad")) == [True, False]
    swapped = classes("desirable", "undesirable")
    with pytest.raises(ValueError, match='`label` has the class "desirable" as 0'):
        labels(swapped)
    with pytest.raises(ValueError, match='`vote` has the class "desirable" as 0'):
        labels(swapped.rename_column("label", "vote"), columns={"label": "vote"})
    mended = swapped.data.table.set_column(1, "label", pa.array([True, False]))
    assert ours().chat_mapper(layout="kto")(mended)["label"].to_pylist() == [True, False]


@pytest.mark.parametrize("form", [None, "numpy", "pandas", "polars"])
@pytest.mark.parametrize("is_stream", [False, True])
@pytest.mark.parametrize("is_wrapped", [False, True])
def test_classes_are_checked_where_a_batch_has_only_their_numbers(is_wrapped, is_stream, form):
    def labels(data, mend=None, batched=True):
        data = data.to_iterable_dataset() if is_stream else data
        data = data.map(mend, remove_columns="label") if mend else data
        mapper = ours().chat_mapper(layout="kto")
        function = (lambda batch: mapper(batch)) if is_wrapped else mapper
        made = data.with_format(form).map(function, batched=batched)
        return [row["label"] for row in made.with_format(None)]

    assert labels(classes("good", "bad")) == [True, False]
    swapped = classes("desirable", "undesirable")
    for batched in True, False:
        with pytest.raises(ValueError, match='`label` has the class "desirable" as 0'):
            labels(swapped, batched=batched)
    assert labels(swapped, lambda row: {"kto_tag": row["label"] == 0}) == [True, False]


@pytest.mark.parametrize("is_stream", [False, True])
def test_the_function_around_a_mapper_may_replace_the_classes(is_stream):
    mapper, data = ours().chat_mapper(layout="kto"), classes("desirable", "undesirable")

    def mend(batch):
        return mapper({**batch, "label": [number == 0 for number in batch["label"]]})

    made = (data.to_iterable_dataset() if is_stream else data).map(mend, batched=True)
    assert [row["label"] for row in made] == [True, False]


def test_an_audit_and_the_command_check_the_classes_too(tmp_path):
    def saved(data, name):
        data.to_parquet(tmp_path / f"{name}.parquet")
        data.save_to_disk(tmp_path / name)
        return [tmp_path / f"{name}.parquet", tmp_path / name]

    flags = "--chat", "--layout=kto", "-e", folder()
    right, swapped = classes("good", "bad"), classes("desirable", "undesirable")
    assert ours().audit(right, layout="kto").conversations == 2
    for path in saved(right, "right"):
        run("tokenize", path, *flags, "-o", tmp_path / "rows", "--overwrite")
        [shard] = (tmp_path / "rows").glob("*.parquet")
        assert pq.read_table(shard)["label"].to_pylist() == [True, False]
    for data in (swapped, swapped.to_iterable_dataset()):
        with pytest.raises(ValueError, match="would read as bad"):
            ours().audit(data, layout="kto")
    for path in saved(swapped, "swapped"):
        assert "would read as bad" in failure("tokenize", path, *flags, "-o", tmp_path / "out")


def test_a_label_judges_only_the_last_answer():
    row = {"messages": chat("A", "B", "C", "D"), "label": False}
    assert trained(ours(), ours().chat_mapper(layout="kto")(row)["labels"]) == ["D<|im_end|>"]
    assert len(shown(row, "qwen3", layout="kto")) == 1


@pytest.mark.parametrize(
    ("row", "options", "message"),
    [
        (JUDGED[1] | {"kto_tag": False}, {}, "to keep them for KTO, use `layout` set to kto"),
        (JUDGED[0] | {"kto_tag": None}, {"layout": "kto"}, "`label` is missing"),
        (JUDGED[0] | {"kto_tag": 0.5}, {"layout": "kto"}, "make it true or false"),
        (JUDGED[0] | {"label": False}, {"layout": "kto"}, "disagree"),
        (PAIR | {"label": True}, {"layout": "kto"}, "make it two rows"),
        (JUDGED[0], {"layout": "kto", "pack": True, "max_length": 99}, "cannot be packed"),
    ],
)
def test_a_doubtful_kto_row_is_an_error(row, options, message):
    with pytest.raises(ValueError, match=message):
        ours().chat_mapper(**options)(row)
