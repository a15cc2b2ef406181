"""What the command writes, and that nothing is lost on the way."""

import gzip
import hashlib
import json
import os
import signal
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import corebpe
from command import (
    COMMAND,
    as_jsonl,
    contents,
    documents_of,
    failure,
    frozen_in_mid_job,
    manifest_of,
    needs_unix,
    run,
)
from support import DATA, right_ids, sample

FORMATS = ["bin", "npy", "llmc", "megatron", "parquet", "jsonl"]
TEXTS = ["", *sample(150), "", "", *sample(150), ""]


@pytest.fixture
def inputs(tmp_path):
    """One corpus in several kinds of file."""
    folder = tmp_path / "in"
    folder.mkdir()
    (folder / "1.jsonl").write_bytes(as_jsonl(TEXTS[:150]))
    (folder / "2.jsonl.gz").write_bytes(gzip.compress(as_jsonl(TEXTS[150:220])))
    pq.write_table(pa.table({"text": TEXTS[220:-3]}), folder / "3.parquet", row_group_size=9)
    for number, text in enumerate(TEXTS[-3:], 4):
        (folder / f"{number}.txt").write_bytes(text.encode())
    return folder


@pytest.mark.parametrize("name", ["gpt2", "o200k_base"])
@pytest.mark.parametrize("layout", FORMATS)
def test_every_format_holds_the_documents_on_any_number_of_threads(tmp_path, inputs, layout, name):
    job = ["tokenize", inputs, "-e", name, "--format", layout, "--shard-tokens", "20k", "-o"]
    assert b"304 documents" in run(*job, tmp_path / "out", "-j1").stderr
    run(*job, tmp_path / "again", "-j5")
    files, manifest = contents(tmp_path / "out"), manifest_of(tmp_path / "out")
    assert files == contents(tmp_path / "again")
    assert documents_of(tmp_path / "out") == [right_ids(name, text) for text in TEXTS]

    narrow = name == "gpt2" and layout in FORMATS[:4]
    assert manifest["dtype"] == (
        "uint16" if narrow else "uint32" if layout in FORMATS[:3] else "int32"
    )
    assert manifest["fingerprint"] == corebpe.get_encoding(name).fingerprint()
    listed = [file for shard in manifest["shards"] for file in (shard, shard.get("index")) if file]
    assert set(files) == {"manifest.json", *(file["path"] for file in listed)}
    assert all(hashlib.sha256(files[f["path"]]).hexdigest() == f["sha256"] for f in listed)
    paths = [shard["path"] for shard in manifest["shards"]]
    assert paths == sorted(paths)
    lines = run("decode", tmp_path / "out", "--jsonl").stdout.splitlines()
    assert [json.loads(line)["text"] for line in lines] == TEXTS


@pytest.mark.long
@needs_unix
def test_many_threads_stay_within_the_limit_on_open_files(tmp_path):
    import resource

    packed = gzip.compress(as_jsonl(TEXTS), 1)
    for number in range(80):
        (tmp_path / f"{number:02}.jsonl.gz").write_bytes(packed)
    job = ["tokenize", tmp_path / "*.gz", "--shard-tokens=20k", "-o"]
    run(*job, tmp_path / "one", "-j1")
    limit = (resource.RLIMIT_NOFILE, (64, 64))
    run(*job, tmp_path / "many", "-j64", preexec_fn=lambda: resource.setrlimit(*limit))
    assert contents(tmp_path / "many") == contents(tmp_path / "one")


def test_shards_are_of_about_the_size_asked_for(tmp_path):
    (tmp_path / "a.jsonl").write_bytes(as_jsonl(text[:300] for text in sample(2000)))
    run("tokenize", tmp_path / "a.jsonl", "-o", tmp_path / "out", "--shard-tokens=10_000")
    sizes = [shard["tokens"] for shard in manifest_of(tmp_path / "out")["shards"]]
    assert len(sizes) > 4
    assert all(5_000 < size < 15_500 for size in sizes), sizes


@pytest.mark.parametrize("layout", FORMATS[:4])
def test_no_shard_of_ids_is_empty(tmp_path, layout):
    run("tokenize", "--field=text", "-o", tmp_path, "-f", layout, stdin=as_jsonl(["", ""]))
    assert manifest_of(tmp_path)["shards"] == []
    assert "2 empty documents" in manifest_of(tmp_path)["skipped"][0]["cause"]


@pytest.mark.parametrize(
    ("documents", "sizes"), [(101, [1010]), (249, [1000, 1490]), (250, [1000, 1000, 500])]
)
def test_a_scrap_joins_the_shard_before_it(tmp_path, documents, sizes):
    # The length of a pipe is unknown, so its tokens cannot be shared out beforehand.
    lines = (b"a" + b" a" * 9 + b"\n") * documents
    run("tokenize", "--lines", "-o", tmp_path, "-f", "llmc", "--shard-tokens=1k", stdin=lines)
    assert [shard["tokens"] for shard in manifest_of(tmp_path)["shards"]] == sizes


def test_a_job_that_stopped_at_a_bad_record_can_go_on_by_skipping_it(tmp_path):
    (tmp_path / "a.jsonl").write_bytes(as_jsonl(TEXTS) + b"oops\n" + as_jsonl(TEXTS))
    job = ["tokenize", tmp_path / "a.jsonl", "--shard-tokens=20k", "-o"]
    run(*job, tmp_path / "whole", "--on-error=skip")
    assert "line 305" in failure(*job, tmp_path / "out")
    assert list((tmp_path / "out").glob("shard-*"))
    run(*job, tmp_path / "out", "--on-error=skip", "--resume")
    assert contents(tmp_path / "out") == contents(tmp_path / "whole")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--dtype=uint16"], "too narrow"),
        (["--dtype=uint32", "-f", "megatron"], "use int32"),
        (["--keep=id"], "parquet or jsonl"),
        (["--rank=2", "--world-size=2"], "must be below"),
        (["--rank=0", "--world-size=2", "--overwrite"], "each rank"),
        (["--shard-tokens=0"], "1 or more"),
        (["--bos"], "--bos"),
    ],
)
def test_options_are_checked_before_work_starts(tmp_path, inputs, flags, message):
    assert message in failure("tokenize", inputs, "-o", tmp_path / "out", *flags, code=2)
    assert not (tmp_path / "out").exists()


def test_existing_output_is_not_overwritten_unasked(tmp_path, inputs):
    out = tmp_path / "out"
    run("tokenize", inputs, "-o", out, "--shard-tokens=20k")
    (out / "notes.txt").write_text("mine")
    before = contents(out)
    assert "--overwrite" in failure("tokenize", inputs, "-o", out)
    assert "--shard-tokens has changed" in failure("tokenize", inputs, "-o", out, "--resume")
    assert "keep the two apart" in failure("tokenize", out / "manifest.json", "-o", out, code=2)
    run("tokenize", inputs, "-o", out, "--shard-tokens=20k", "--resume")
    assert contents(out) == before
    run("tokenize", "-o", out, "--overwrite", "-f", "jsonl", stdin=b"a")
    assert set(contents(out)) == {"notes.txt", "manifest.json", "shard-000000-000000.jsonl"}


def test_ranks_share_a_job_in_any_order_or_at_once(tmp_path, inputs):
    job = ["tokenize", inputs, "--eos", "-f", "npy", "--shard-tokens=8k", "-o"]
    run(*job, tmp_path / "single")
    for rank in (2, 0, 1):
        assert not (tmp_path / "turns" / "manifest.json").exists()
        run(*job, tmp_path / "turns", "--rank", rank, "--world-size", 3)
        assert "--allow-special has changed" in failure(
            *job, tmp_path / "turns", "--rank=1", "--world-size=3", "--allow-special"
        )
    together = [*COMMAND, *map(str, job), tmp_path / "together", "-q", "--world-size=40"]
    processes = [subprocess.Popen([*together, f"--rank={rank}"]) for rank in range(40)]
    assert [process.wait(120) for process in processes] == [0] * 40
    assert contents(tmp_path / "turns") == contents(tmp_path / "single")
    assert contents(tmp_path / "together") == contents(tmp_path / "single")


@needs_unix
@pytest.mark.parametrize("name", ["a.jsonl", "a.jsonl.gz"])
@pytest.mark.parametrize("how", ["SIGKILL", "SIGINT"])
def test_a_stopped_job_resumes_to_the_same_bytes(tmp_path, name, how):
    data = (as_jsonl(TEXTS) + b"a bad line\n") * 12
    (tmp_path / name).write_bytes(gzip.compress(data, 1) if "gz" in name else data)
    job = ["tokenize", tmp_path / name, "--shard-tokens=20k", "--on-error=skip", "-q", "-o"]
    run(*job, tmp_path / "whole")
    out = tmp_path / "out"
    process = frozen_in_mid_job(job, out)
    try:
        for flag in ("--resume", "--overwrite"):
            assert "another run" in failure(*job, out, flag)
    finally:
        process.send_signal(getattr(signal, how))
        process.send_signal(signal.SIGCONT)
    assert process.wait(30) == -getattr(signal, how)

    # A shard that is in place but has no receipt yet is written again.
    finished = sorted(path.name.split(".")[0] for path in out.glob(".corebpe/*.receipt"))
    whole, [first, second, *_] = contents(tmp_path / "whole"), [out / f"{n}.bin" for n in finished]
    assert all(path.read_bytes() == whole[path.name] for path in out.glob("shard-*"))
    assert not (out / "manifest.json").exists()
    assert "--resume" in failure(*job, out)
    assert "tokenizer has changed" in failure(*job, out, "--resume", "-e", "gpt2")
    times = (tmp_path / name).stat()
    (tmp_path / name).touch()
    assert f"{name} has changed" in failure(*job, out, "--resume")
    os.utime(tmp_path / name, ns=(times.st_atime_ns, times.st_mtime_ns))

    kept = first.stat().st_ino
    second.write_bytes(bytes(second.stat().st_size))
    run(*job, out, "--resume")
    assert contents(out) == whole
    assert first.stat().st_ino == kept


@needs_unix
@pytest.mark.parametrize("layout", ["megatron", "parquet"])
def test_a_job_whose_disk_refuses_more_resumes(tmp_path, layout):
    import resource

    (tmp_path / "a.jsonl").write_bytes(as_jsonl([*TEXTS, "".join(TEXTS), *TEXTS]))
    job = ["tokenize", tmp_path / "a.jsonl", "--shard-tokens=9k", "-f", layout, "-o"]
    run(*job, tmp_path / "whole")
    limit = (resource.RLIMIT_FSIZE, (200_000, 200_000))
    error = failure(*job, tmp_path / "out", preexec_fn=lambda: resource.setrlimit(*limit))
    assert "cannot write here" in error
    assert "--resume" in error
    assert list((tmp_path / "out").glob("shard-*"))
    run(*job, tmp_path / "out", "--resume")
    assert contents(tmp_path / "out") == contents(tmp_path / "whole")


def test_shards_of_the_first_release_open():
    folder = DATA / "v1" / "shards"
    assert run("decode", folder).stdout == "hello world<|endoftext|>Grüße<|endoftext|>".encode()


@pytest.mark.skipif(sys.platform != "linux", reason="uses /dev/full")
def test_a_full_standard_output_is_an_error():
    with open("/dev/full", "wb") as full:
        done = subprocess.run(
            [*COMMAND, "tokenize"], input=b"a", stdout=full, stderr=subprocess.PIPE
        )
    assert (done.returncode, b"No space left" in done.stderr) == (1, True)
