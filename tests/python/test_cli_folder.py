"""What a job does about what is in its folder already."""

import gzip
import os
import shutil
import zlib

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from command import as_jsonl, contents, documents_of, failure, manifest_of, needs_linux, run
from support import DATA, right_ids

TEXTS = [f"record {n}, with a few more words" for n in range(3000)]
IDS = [right_ids("o200k_base", text) for text in TEXTS]
JOB = ["tokenize", "a.jsonl", "-o", "out", "--shard-tokens=2k"]


@pytest.fixture(autouse=True)
def out(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.jsonl").write_bytes(as_jsonl(TEXTS))
    return tmp_path / "out"


@needs_linux
@pytest.mark.parametrize("on_error", ["stop", "skip"])
def test_there_is_no_plan_while_a_file_to_divide_is_unreadable(out, on_error):
    job = [*JOB, "--on-error", on_error, "--world-size=2", "--rank"]
    os.chmod("a.jsonl", 0)
    assert "Permission denied" in failure(*job, 0, obeys_permissions=True)
    assert not out.exists()
    os.chmod("a.jsonl", 0o644)
    for rank in (1, 0):
        run(*job, rank)
    assert documents_of(out) == IDS


def test_work_under_another_plan_is_never_joined(tmp_path):
    run(*JOB, "--world-size=2", "--rank=0")
    # With these line ends the file is no longer divided, though its size and time are the same.
    times = os.stat("a.jsonl")
    (tmp_path / "a.jsonl").write_bytes(as_jsonl(TEXTS).replace(b"\n", b"\r"))
    os.utime("a.jsonl", ns=(times.st_atime_ns, times.st_mtime_ns))
    assert "contents of an input have changed" in failure(*JOB, "--world-size=2", "--rank=1")


def test_the_manifest_has_the_checksum_of_each_input(tmp_path, out):
    (tmp_path / "b.jsonl.gz").write_bytes(gzip.compress(as_jsonl(TEXTS)))
    pq.write_table(pa.table({"other": TEXTS, "text": TEXTS}), "c.parquet", row_group_size=100)
    (tmp_path / "d.txt").touch()
    names = ["a.jsonl", "b.jsonl.gz", "c.parquet", "d.txt"]
    run(*JOB, *names[1:])
    sums = [zlib.crc32((tmp_path / name).read_bytes()) for name in names]
    assert [listed["crc32"] for listed in manifest_of(out)["inputs"]] == sums


def test_resuming_a_finished_job_reads_its_inputs_and_shards(tmp_path, out):
    run(*JOB)
    os.utime("a.jsonl")
    assert b"nothing was left to do" in run(*JOB, "--resume").stderr

    shard = out / manifest_of(out)["shards"][-1]["index"]["path"]
    shard.write_bytes(shard.read_bytes()[::-1])
    assert f"{shard.name}: the job finished, but" in failure(*JOB, "--resume")

    (tmp_path / "a.jsonl").write_bytes(as_jsonl(TEXTS).replace(b"d 1500", b"d 0051"))
    os.utime("a.jsonl", (1, 1))
    assert "the input a.jsonl has changed" in failure(*JOB, "--resume")


def test_a_finished_job_without_checksums_is_resumed_with_a_warning(out):
    run(*JOB)
    manifest = (out / "manifest.json").read_text()
    (out / "manifest.json").write_text(manifest.replace('"crc32"', '"unknown"'))
    assert b"only their sizes and times" in run(*JOB, "--resume").stderr


@pytest.mark.parametrize(
    "mistake",
    [
        ["a.jsonl", "--field=txet"],
        ["a.jsonl", "--field=txet", "--on-error=skip", "--shard-tokens=1k"],
        ["a.jsonl", "--keep=txet", "-f", "jsonl"],
        ["-", "--lines"],
    ],
)
def test_overwriting_keeps_the_old_shards_until_there_is_a_new_one(out, mistake):
    run(*JOB)
    before = contents(out)
    failure("tokenize", "-o", "out", "--overwrite", *mistake)
    assert contents(out) == before


def test_a_failed_overwrite_leaves_an_unfinished_job_to_be_resumed(out):
    run(*JOB, "--world-size=2", "--rank=0")
    failure(*JOB, "--overwrite", "--field=txet")
    run(*JOB, "--world-size=2", "--rank=1")
    assert documents_of(out) == IDS


@pytest.mark.parametrize("flags", [[], ["--overwrite"], ["--resume"]])
@pytest.mark.parametrize("text", ['{"name": "an app"}', '{"version": 1}', '{"version": 3}', ""])
def test_a_manifest_that_is_not_ours_is_never_replaced(out, text, flags):
    out.mkdir()
    (out / "manifest.json").write_text(text)
    assert "will not be replaced" in failure(*JOB, *flags)
    assert contents(out) == {"manifest.json": text.encode()}


def test_overwriting_removes_only_what_a_job_wrote(out):
    shutil.copytree(DATA / "v1" / "shards", out)
    others = ["shard-000000-000000.bin.bak", "shard-000000-000000.txt", "shard-0-0.bin"]
    for name in [*others, "shard-000009-000000.npy"]:
        (out / name).write_text("mine")
    assert "shard-000009-000000.npy: this is named as a shard" in failure(*JOB, "--overwrite")
    (out / "shard-000009-000000.npy").unlink()
    run(*JOB, "--overwrite")
    assert documents_of(out) == IDS
    assert [(out / name).read_text() for name in others] == ["mine"] * 3


def test_a_manifest_cannot_name_a_file_elsewhere(out):
    run(*JOB)
    manifest = (out / "manifest.json").read_text()
    (out / "manifest.json").write_text(manifest.replace('"shard-', '"../out/shard-', 1))
    assert "is not the name of a file beside it" in failure("decode", "out")


@needs_linux
def test_an_unreadable_shard_is_not_taken_for_a_damaged_one(out):
    run(*JOB)
    os.chmod(out / "shard-000000-000000.bin", 0)
    for job in ([*JOB, "--resume"], ["decode", "out"]):
        assert "000000.bin: Permission denied" in failure(*job, obeys_permissions=True)
