"""`corebpe tokenize --chat` and `corebpe show --chat`."""

import functools
import gzip
import json
import os
import random

import datasets
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from chats import CALLING, TEMPLATES, TOOLS, call, chat, expected_row, folder, ours
from command import contents, failure, id_lines, manifest_of, run
from support import DATA, sample

TWO_TURNS = chat("One?", "First.", "Two?", "Second.")


def as_jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


@functools.cache
def conversations():
    rng, text = random.Random(0), " ".join(sample(50))
    starts = [rng.randrange(len(text) - 400) for _ in range(1500)]
    chats = [chat(text[at : at + 40], text[at : at + rng.randrange(400)]) for at in starts]
    return [{"id": at, "messages": messages} for at, messages in enumerate(chats)]


@pytest.fixture
def job(tmp_path):
    """The start of a command that ends with its output folder. Its template has masks."""
    (tmp_path / "chats.jsonl").write_bytes(as_jsonl(conversations()))
    source = TEMPLATES["qwen2_5_training"].replace("\n", "\r\n")
    (tmp_path / "template.jinja").write_bytes(source.encode("utf-8-sig"))
    template = ["--chat-template", tmp_path / "template.jinja"]
    return ["tokenize", tmp_path / "chats.jsonl", "-e", folder(), "--chat", *template, "-o"]


def rows_in(out):
    manifest, rows = manifest_of(out), []
    for shard in manifest["shards"]:
        path = out / shard["path"]
        is_parquet = manifest["format"] == "parquet"
        lines = [] if is_parquet else path.read_bytes().splitlines()
        rows += pq.read_table(path).to_pylist() if is_parquet else map(json.loads, lines)
    ids = [values for row in rows for name, values in row.items() if name.endswith("input_ids")]
    assert (manifest["documents"], manifest["tokens"]) == (len(rows), sum(map(len, ids)))
    return rows


@pytest.mark.parametrize("layout", ["parquet", "jsonl"])
@pytest.mark.parametrize("name", ["in.jsonl", "in.json.gz", "in.parquet"])
def test_the_columns_are_those_of_transformers(tmp_path, job, name, layout):
    rows = [{"id": 0, "messages": CALLING, "tools": json.dumps(TOOLS)}, *conversations()[1:300]]
    job[1] = path = tmp_path / name
    if name.endswith("parquet"):
        pq.write_table(pa.Table.from_pylist(rows), path, row_group_size=280)
    elif name.endswith("gz"):
        path.write_bytes(gzip.compress(json.dumps(rows, indent=1).encode()))
    else:
        path.write_bytes(b"\xef\xbb\xbf" + as_jsonl(rows).replace(b"\n", b"\r\n\r\n"))
    run(*job, tmp_path / "out", "-f", layout, "--keep=id")
    assert rows_in(tmp_path / "out") == [
        {"id": row["id"]} | expected_row(row["messages"], tools=TOOLS if "tools" in row else None)
        for row in rows
    ]


def test_parquet_from_datasets_with_values_as_json(tmp_path, job):
    mixed = [CALLING, [CALLING[0], CALLING[1] | {"tool_calls": [call({"city": [1]})]}]]
    job[1].write_bytes(as_jsonl({"messages": each} for each in mixed))
    data = datasets.Dataset.from_json(str(job[1]), cache_dir=tmp_path)
    job[1] = tmp_path / "in.parquet"
    data.to_parquet(job[1])
    run(*job, tmp_path / "out")
    assert rows_in(tmp_path / "out") == list(map(expected_row, mixed))


def test_a_row_of_over_a_million_tokens(tmp_path, job):
    messages = chat("a " * 600_000, "b " * 600_000)
    job[1].write_bytes(as_jsonl([conversations()[0], {"id": 1, "messages": messages}]))
    for layout in ("parquet", "jsonl"):
        run(*job, tmp_path / layout, "-f", layout, "--keep=id")
    assert rows_in(tmp_path / "parquet") == rows_in(tmp_path / "jsonl")


def split(row):
    start = 0
    for length in row["seq_lengths"]:
        part = slice(start, start := start + length)
        assert row["position_ids"][part] == list(range(length))
        yield row["input_ids"][part], row["labels"][part]


@pytest.mark.parametrize("layout", ["parquet", "jsonl"])
def test_packed_rows_are_full(tmp_path, job, layout):
    run(*job, tmp_path / "plain", "--max-length=1024")
    run(*job, tmp_path / "packed", "--max-length=1024", "--pack", "-f", layout)
    packed, plain = rows_in(tmp_path / "packed"), rows_in(tmp_path / "plain")
    found = [conversation for row in packed for conversation in split(row)]
    assert sorted(found) == sorted((row["input_ids"], row["labels"]) for row in plain)
    assert max(len(row["labels"]) for row in packed) <= 1024
    assert manifest_of(tmp_path / "packed")["tokens"] >= 0.98 * 1024 * len(packed)


@pytest.mark.parametrize("pack", [[], ["--pack"]])
def test_ranks_threads_and_resuming_give_the_same_bytes(tmp_path, job, pack):
    flags = [*pack, "--max-length=110", "--overflow=drop", "--shard-tokens=4k"]
    run(*job, tmp_path / "whole", *flags, "-j1")
    expected, manifest = contents(tmp_path / "whole"), manifest_of(tmp_path / "whole")
    kept = sum(len(row.get("seq_lengths", [0])) for row in rows_in(tmp_path / "whole"))
    assert kept + len(manifest["skipped"]) == len(conversations()) and 100 < kept < 1400

    for rank in (2, 0, 1):
        run(*job, tmp_path / "ranks", *flags, "--rank", rank, "--world-size=3")
    assert contents(tmp_path / "ranks") == expected

    # A compressed file is never divided, so its unit has many shards.
    compressed = tmp_path / "chats.jsonl.gz"
    compressed.write_bytes(gzip.compress(job[1].read_bytes()))
    job[1:2] = [compressed, job[1]]
    run(*job, tmp_path / "two", *flags)
    out = tmp_path / "resumed"
    run(*job, out, *flags, "--rank=0", "--world-size=2")
    assert len(list(out.glob("shard-000000-*"))) > 5
    (out / "shard-000000-000003.parquet").unlink()
    run(*job, out, *flags, "--resume")
    assert contents(out) == contents(tmp_path / "two")


def test_a_job_resumes_only_with_the_same_options(tmp_path, job):
    out = tmp_path / "out"
    run(*job, out)
    assert "--train-on has changed" in failure(*job, out, "--resume", "--train-on=all")
    (tmp_path / "template.jinja").write_text(TEMPLATES["qwen3"])
    assert "--chat-template has changed" in failure(*job, out, "--resume")
    job[1].write_bytes(as_jsonl([{"text": "a", "messages": chat("a", "b")}]))
    run(*job[:4], "-o", out, "-f", "parquet", "--overwrite")
    assert "--chat has changed from false" in failure(*job, out, "--resume")


def test_preference_pairs_and_other_layouts(tmp_path, job):
    job[1].write_bytes(as_jsonl([{"prompt": "Q", "chosen": "A", "rejected": "B b"}]))
    sides = {"chosen": expected_row(chat("Q", "A")), "rejected": expected_row(chat("Q", "B b"))}
    assert "use --layout preference" in failure(*job, tmp_path / "out")
    for layout in ("parquet", "jsonl"):
        run(*job, tmp_path / layout, "--layout=preference", "-f", layout)
        assert rows_in(tmp_path / layout) == [
            {f"{side}_{name}": v for side in sides for name, v in sides[side].items()}
        ]
    assert id_lines(*job[1:-1], "--field=chosen") == [sides["chosen"]["input_ids"]]
    alpaca = b'{"instruction": "Q", "input": null, "output": "A"}'
    assert id_lines(*job[2:-1], stdin=alpaca) == [sides["chosen"]["input_ids"]]


def test_variables_reach_the_template(tmp_path):
    (tmp_path / "t.jinja").write_text("{{ [a, b, tools[0].function, messages[1].content] }}")
    flags = ["--variable=a=false", "--variable=b=no", '--variable=tools=[{"name": "c"}]']
    [ids] = id_lines(
        *["--chat", "--train-on=all", "--chat-template", tmp_path / "t.jinja", *flags, "-e=qwen"],
        stdin=as_jsonl([{"messages": chat("", "A")}]),
    )
    assert ours().decode(ids) == "[False, 'no', {'name': 'c'}, 'A']"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (b'{"messages": [', "is not complete"),
        (
            b'{"text": "a"}',
            '`messages` is missing or null; drop such rows, or name one of ["text"]',
        ),
        (b'{"messages": [{"content": "a"}]}', "message 0 of `messages` has no `role`"),
        (b'{"messages": [{"role": "user", "content": "\xff"}]}', "not valid UTF-8"),
        (b'{"messages": [{"role": "user", "content": "a"}]}', "left with no label"),
    ],
)
def test_a_bad_record_is_named_or_skipped(tmp_path, job, line, cause):
    good = as_jsonl(conversations()[:2])
    job[1].write_bytes(good + line + b"\n" + good)
    said = failure(*job, tmp_path / "out")
    assert "chats.jsonl: line 3: " in said and cause in said
    assert ("--no-labels drop" in said) == ("no label" in cause)
    run(*job, tmp_path / "out", "--resume", "--on-error=skip")
    [skipped] = manifest_of(tmp_path / "out")["skipped"]
    assert skipped["line"] == 3 and cause in skipped["cause"]
    assert len(rows_in(tmp_path / "out")) == 4


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("-f npy", "for --chat, use --format parquet or jsonl"),
        ("--eos", "drop --bos and --eos"),
        ("--lines", "--chat cannot read plain text"),
        ("--keep labels", '"labels" twice'),
        ("--keep id --pack --max-length 9", "drop --keep"),
        ("--pack", "--max-length"),
        ("--variable a=False", "JSON spells these"),
        ("-e gpt2", "give a Jinja template as --chat-template"),
    ],
)
def test_options_that_cannot_work_are_refused_before_anything_is_written(tmp_path, flags, cause):
    encoding = [] if "-e " in flags else ["-e", "qwen"]
    job = ["tokenize", "--chat", "-o", tmp_path / "out", *encoding, *flags.split()]
    assert cause in failure(*job, code=2)
    assert not (tmp_path / "out").exists()


def test_stored_shards_of_conversations_decode():
    expected = b"<|im_start|>user\nab<|im_end|>\n<|im_start|>assistant\nabb<|im_end|>\n"
    assert run("decode", DATA / "v3" / "shards").stdout == expected


def test_show_marks_the_trained_lines():
    rows = as_jsonl(
        [{"messages": chat("Hi\ntrain | \x1b[0m", "Grüße\n🦀")}, {"messages": TWO_TURNS}]
    )
    done = run("show", "--chat", "-e", "qwen", "-n1", stdin=rows)
    assert done.stdout.decode().splitlines() == [
        "Conversation 1: 23 tokens, 6 trained",
        r"      | <|im_start|>user\n",
        r"      | Hi\n",
        r"      | train | \u{1b}[0m<|im_end|>\n",
        r"      | <|im_start|>assistant\n",
        r"train | Grüße\n",
        r"train | 🦀<|im_end|>",
        r"      | \n",
    ]
    assert b"--limit" in done.stderr
    coloured = os.environ | {"CLICOLOR_FORCE": "1"}
    done = run("show", "--chat", "-e", "qwen", "--train-on=last", stdin=rows, env=coloured)
    assert b"\x1b[32mtrain | Second." in done.stdout and b"train | First." not in done.stdout
