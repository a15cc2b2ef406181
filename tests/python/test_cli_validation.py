"""`corebpe tokenize --validation`. The rule in the manual, with `xxhash`, is the reference."""

import json
import os
import signal

import datasets
import pytest
import xxhash

from chats import SYSTEM, chat, folder, in_parts, message
from command import (
    as_jsonl,
    contents,
    documents_of,
    failure,
    frozen_in_mid_job,
    id_lines,
    manifest_of,
    needs_unix,
    run,
)
from support import right_ids

TEXTS = [f"Record {index % 1500}, with a few more words" for index in range(2000)]


def is_held_out(text, share):
    return xxhash.xxh64_intdigest(text.encode()[: 128 << 10]) < share * 2**64


def expected(texts, share):
    return [
        [right_ids("o200k_base", text) for text in texts if is_held_out(text, share) == side]
        for side in (False, True)
    ]


def splits_of(out):
    return [documents_of(out), documents_of(out / "validation")]


@pytest.fixture
def job(tmp_path):
    (tmp_path / "a.jsonl").write_bytes(as_jsonl(TEXTS))
    return ["tokenize", tmp_path / "a.jsonl", "--shard-tokens=2k", "-o"]


@pytest.mark.parametrize("layout", ["bin", "megatron", "parquet"])
def test_the_text_alone_decides(tmp_path, job, layout):
    flags, right = ["--validation=0.1", "-f", layout], expected(TEXTS, 0.1)
    said = run(*job, tmp_path / "one", *flags, "-j1").stderr.decode()
    assert splits_of(tmp_path / "one") == right
    assert 150 < len(right[1]) < 250
    assert f"validation has {len(right[1])} documents" in said
    assert manifest_of(tmp_path / "one" / "validation")["documents"] == len(right[1])
    for rank in (2, 0, 1):
        run(*job, tmp_path / "shared", *flags, "--rank", rank, "--world-size=3")
    assert contents(tmp_path / "shared") == contents(tmp_path / "one")
    run(
        "tokenize",
        "--lines",
        *flags,
        "-o",
        tmp_path / "back",
        stdin="\n".join(TEXTS[::-1]).encode(),
    )
    assert splits_of(tmp_path / "back") == [side[::-1] for side in right]


def test_a_file_that_is_read_in_parts_stays_whole(tmp_path):
    texts = [f"File {index}. " + "word " * (110_000 + index) for index in range(6)]
    (tmp_path / "in").mkdir()
    for index, text in enumerate(texts):
        (tmp_path / "in" / f"{index}.txt").write_text(text)
    run("tokenize", tmp_path / "in", "--validation=0.5", "-o", tmp_path / "out")
    assert splits_of(tmp_path / "out") == expected(texts, 0.5)
    assert all(splits_of(tmp_path / "out"))


def test_conversations_are_split_by_their_first_question_and_packed_apart(tmp_path):
    rows = [{"id": n, "messages": chat(f"Question {n % 80}", "Answer")} for n in range(100)]
    rows += [{"instruction": f"Question {n}", "output": "Answer"} for n in range(20)]
    stdin, job = "\n".join(map(json.dumps, rows)).encode(), ["-e", folder(), "--chat"]
    flags = ["--validation=0.3", "--pack", "--max-length=200", "-f", "jsonl", "-o", tmp_path]
    run("tokenize", *job, *flags, stdin=stdin)
    sides = [is_held_out(f"Question {n % 100 % 80}\0", 0.3) for n in range(120)]
    alone = id_lines(*job, stdin=stdin)
    for side, out in [(False, tmp_path), (True, tmp_path / "validation")]:
        found = []
        for row in map(json.loads, (out / "shard-000000-000000.jsonl").read_text().splitlines()):
            ids = iter(row["input_ids"])
            found += [[next(ids) for _ in range(length)] for length in row["seq_lengths"]]
        assert sorted(found) == sorted(
            ids for ids, s in zip(alone, sides, strict=True) if s == side
        )


def test_no_validation_prompt_is_in_training(tmp_path):
    def answers(asked):
        yield {"prompt": asked, "completion": "One"}
        yield {"messages": [SYSTEM, *chat(asked, "Two")]}
        yield {"messages": in_parts(chat(f" {asked}\n", "Three", "More?", "No"))}
        yield {"messages": [message("assistant", "Welcome"), *chat(asked, "Four")]}

    rows = [row | {"id": n} for n in range(100) for row in answers(f"Question {n}")]
    flags = [
        "-e",
        folder(),
        "--chat",
        "--validation=0.3",
        "--keep=id",
        "-f",
        "jsonl",
        "-o",
        tmp_path,
    ]
    run("tokenize", *flags, stdin="\n".join(map(json.dumps, rows)).encode())
    held_out = (tmp_path / "validation" / "shard-000000-000000.jsonl").read_text().splitlines()
    expected = [n for n in range(100) for _ in range(4) if is_held_out(f"Question {n}\0", 0.3)]
    assert [json.loads(line)["id"] for line in held_out] == expected and len(expected) > 80
    assert manifest_of(tmp_path)["validation_by"] == "first_question"


@needs_unix
def test_a_killed_job_resumes_and_replaces_a_lost_validation_shard(tmp_path, job):
    (tmp_path / "a.jsonl").write_bytes(as_jsonl(TEXTS) * 10)
    job, out = [*job[:-1], "--validation=0.1", "-q", "-o"], tmp_path / "out"
    run(*job, tmp_path / "whole")
    process = frozen_in_mid_job(job, out)
    os.kill(process.pid, signal.SIGKILL)
    process.wait(30)
    min((out / "validation").glob("*.bin")).unlink()
    assert "--validation has changed" in failure(*job[:3], "-o", out, "--resume")
    run(*job, out, "--resume")
    assert contents(out) == contents(tmp_path / "whole")

    run(*job, out, "--resume")
    shard = min((out / "validation").glob("*.bin"))
    shard.write_bytes(bytes(shard.stat().st_size))
    assert str(shard) in failure(*job, out, "--resume")


def test_overwriting_removes_an_old_split_but_not_another_jobs_folder(tmp_path, job):
    out = tmp_path / "out"
    run(*job, out, "--validation=0.5")
    assert b"no document falls" in run(*job, out, "--validation=1e-9", "--overwrite").stderr
    assert splits_of(out) == expected(TEXTS, 0)
    assert set(contents(out / "validation")) == {"manifest.json"}
    run(*job, out, "--overwrite")
    assert not (out / "validation").exists()
    assert "--validation was not given" in failure(*job, out, "--resume", "--validation=0.5")

    run(*job, out, "--overwrite", "--validation=0.5")
    run(*job, out / "validation", "--overwrite")
    own = contents(out / "validation")
    assert "output of another job" in failure(*job, out, "--overwrite", "--validation=0.5")
    run(*job, out, "--overwrite")
    assert contents(out / "validation") == own


def test_a_job_does_not_read_its_own_validation_shards(tmp_path, job):
    job = ["tokenize", tmp_path, "--validation=0.1", "-f", "jsonl", "-o", tmp_path / "out"]
    run(*job)
    run(*job, "--overwrite")
    assert splits_of(tmp_path / "out") == expected(TEXTS, 0.1)


@pytest.mark.parametrize("share", ["1", "5", "-0.1", "nan"])
def test_the_share_is_checked(tmp_path, job, share):
    assert "give 0.01 for 1%" in failure(*job, tmp_path / "out", "--validation", share, code=2)


@pytest.mark.parametrize("layout", ["parquet", "jsonl"])
def test_datasets_loads_both_splits_of_the_latest_job(tmp_path, job, layout):
    out = tmp_path / "out"
    for share in (0.1, 0.2, 0, None):
        flags = [] if share is None else [f"--validation={share}"]
        run(*job, out, "-f", layout, "--overwrite", *flags)
        assert (out / ".huggingface.yaml").exists() == bool(flags)
        if flags:
            loaded = datasets.load_dataset(str(out), cache_dir=tmp_path / "cache")
            right = zip(["train", "validation"], expected(TEXTS, share), strict=True)
            found = {name: list(split["input_ids"]) for name, split in loaded.items()}
            assert found == {name: rows for name, rows in right if rows}


def test_the_user_s_own_card_is_left_alone(tmp_path, job):
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / ".huggingface.yaml").write_text("license: mit")
    for flags in ([], ["--overwrite"]):
        run(*job, tmp_path / "out", "-f", "parquet", "--validation=0.1", *flags)
    assert (tmp_path / "out" / ".huggingface.yaml").read_text() == "license: mit"


@pytest.mark.parametrize("change", ["--validation=0.2", "--format=parquet"])
def test_a_refused_resume_names_the_option_at_fault(tmp_path, job, change):
    (tmp_path / "a.jsonl").write_bytes(as_jsonl(TEXTS) + b"bad")
    failure(*job, tmp_path / "out")
    error = failure(*job, tmp_path / "out", change, "--resume", "--on-error=skip")
    assert f"as {change.partition('=')[0]} " in error
