"""What `corebpe tokenize --chat` does with rows that are split, cut or dropped."""

import json

import pytest

from chats import TEMPLATES, TOOLS, call, chat, folder, message, ours, theirs
from command import contents, failure, id_lines, manifest_of, run
from test_cli_chat import as_jsonl, rows_in

CHATS = [chat(f"Q{at}", "A", "And?", "B", "Well?", "C")[: 2 + at % 3 * 2] for at in range(300)]


@pytest.fixture
def job(tmp_path):
    """The start of a command with Qwen 3's template. It ends with its output folder."""
    records = [{"id": at, "messages": messages} for at, messages in enumerate(CHATS)]
    (tmp_path / "chats.jsonl").write_bytes(as_jsonl(records))
    (tmp_path / "qwen3.jinja").write_text(TEMPLATES["qwen3"])
    template = ["--chat-template", tmp_path / "qwen3.jinja"]
    return ["tokenize", tmp_path / "chats.jsonl", "-e", folder(), "--chat", *template, "-o"]


def right_rows():
    ends = [(at, end) for at, each in enumerate(CHATS) for end in range(2, len(each) + 1, 2)]
    parts = [CHATS[at][:end] for at, end in ends]
    ids = theirs().apply_chat_template(parts, chat_template=TEMPLATES["qwen3"])["input_ids"]
    return [(at, row) for (at, _), row in zip(ends, ids, strict=True)]


def found_in(out):
    return [(row["id"], row["input_ids"]) for row in rows_in(out)]


def counts(out):
    return [manifest_of(out)[name] for name in ("cut", "split", "dropped")]


@pytest.mark.parametrize("layout", ["parquet", "jsonl"])
def test_split_rows_repeat_the_fields_that_are_kept(tmp_path, job, layout):
    done = run(*job, tmp_path / "out", "--keep=id", "-f", layout)
    assert found_in(tmp_path / "out") == right_rows()
    assert counts(tmp_path / "out") == [0, 200, 0] and b"200 split" in done.stderr
    assert id_lines(*job[1:-1]) == [ids for _, ids in right_rows()]
    assert len(id_lines(*job[1:-1], "--no-split-turns")) == len(CHATS)


@pytest.mark.parametrize("pack", [[], ["--pack", "--max-length=200"]])
def test_all_rows_of_a_conversation_fall_on_one_side(tmp_path, job, pack):
    out = tmp_path / "out"
    run(*job, out, "--validation=0.3", *pack)
    sides = [
        "".join(ours().decode(row["input_ids"]) for row in rows_in(side))
        for side in (out, out / "validation")
    ]
    for at, messages in enumerate(CHATS):
        assert sorted(side.count(f"\nQ{at}<") for side in sides) == [0, len(messages) // 2]
    assert counts(out)[1] + manifest_of(out / "validation")["split"] == 200
    assert all(sides)


@pytest.mark.parametrize("pack", [[], ["--pack"]])
def test_the_counts_survive_ranks_and_resuming(tmp_path, job, pack):
    flags = [*pack, "--max-length=40", "--no-labels=drop", "--shard-tokens=1k"]
    with job[1].open("ab") as file:
        file.write(as_jsonl([{"messages": chat("Q")}] * 7))
    done = run(*job, tmp_path / "whole", *flags, "-j1")
    cut = len({at for at, ids in right_rows() if len(ids) > 40})
    assert cut and counts(tmp_path / "whole") == [cut, 200, 7]
    assert all(f"{n} {what}" in done.stderr.decode() for n, what in [(cut, "cut"), (7, "dropped")])

    out = tmp_path / "resumed"
    run(*job, out, *flags, "--rank=1", "--world-size=2")
    run(*job, out, *flags, "--resume")
    assert contents(out) == contents(tmp_path / "whole")


@pytest.mark.parametrize("is_piped", [False, True])
def test_a_field_of_tools_that_no_record_has_is_an_error(tmp_path, job, is_piped):
    records = as_jsonl([{"messages": CHATS[0]}, {"messages": CHATS[0], "api": TOOLS}])
    job[1].write_bytes(records)
    command, stdin = (job[:1] + job[2:], records) if is_piped else (job, b"")
    assert '"apu"' in failure(*command, tmp_path / "bad", "--tools-field=apu", stdin=stdin)
    assert not (tmp_path / "bad" / "manifest.json").exists()
    run(*command, tmp_path / "out", "--tools-field=api", stdin=stdin)
    texts = [ours().decode(row["input_ids"]) for row in rows_in(tmp_path / "out")]
    assert ["get_weather" in text for text in texts] == [False, True]


def test_a_variable_that_is_not_used_is_reported(tmp_path, job):
    said = failure(*job, tmp_path / "out", "--variable=enable_thinkng=false", code=2)
    assert 'it uses "enable_thinking"' in said
    assert b"colour" in run(*job, tmp_path / "out", "--variable=colour=red").stderr


def test_arguments_and_their_nulls(job):
    arguments = {"city": None, "days": 2}
    calls = [[call(each)] for each in (arguments, json.dumps(arguments))]
    records = [{"messages": [*chat("Q"), message("assistant", None, tool_calls=c)]} for c in calls]
    job[1].write_bytes(as_jsonl(records))
    first, second = id_lines(*job[1:-1])
    assert first == second and json.dumps(arguments) in ours().decode(first)


def test_a_header_as_people_type_it(tmp_path):
    (tmp_path / "a.csv").write_text("Instruction, Input,output \nTranslate,Good day,Bonjour\n")
    [ids] = id_lines(tmp_path / "a.csv", "--chat", "-e", folder())
    assert ids == theirs().apply_chat_template(chat("Translate\nGood day", "Bonjour"))["input_ids"]
