"""Running `corebpe`, and reading its shards with the tools that trainers use."""

import json
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import reference

COMMAND = [sys.executable, "-m", "corebpe"]
needs_unix = pytest.mark.skipif(os.name != "posix", reason="uses signals, limits or links")
needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="uses what only Linux has")


def run(*arguments, stdin=b"", code=0, obeys_permissions=False, **options):
    command = [*COMMAND, *map(str, arguments)]
    if obeys_permissions and os.getuid() == 0:
        command = ["setpriv", "--bounding-set=-dac_override,-dac_read_search", *command]
    done = subprocess.run(command, input=stdin, capture_output=True, timeout=120, **options)
    assert done.returncode == code, done.stderr.decode(errors="replace")
    return done


def failure(*arguments, code=1, **options):
    return run(*arguments, code=code, **options).stderr.decode()


def id_lines(*arguments, **options):
    lines = run("tokenize", *arguments, **options).stdout.splitlines()
    return [list(map(int, line.split())) for line in lines]


def texts_of(*arguments, **options):
    """The documents that `corebpe tokenize` finds, decoded by the reference."""
    return [reference.encoding("o200k_base").decode(ids) for ids in id_lines(*arguments, **options)]


def frozen_in_mid_job(job, out, **options):
    """The process of a job, stopped by a signal once it has finished a few shards."""
    process = subprocess.Popen([*COMMAND, *map(str, job), out], **options)
    while len(list(out.glob(".corebpe/*.receipt"))) < 3:
        assert process.poll() is None
        time.sleep(0.001)
    process.send_signal(signal.SIGSTOP)
    os.waitpid(process.pid, os.WUNTRACED)
    return process


def peak_megabytes(*arguments, code=0):
    # A child starts with its parent's peak, so the measured one comes from a small parent.
    measure = (
        "import resource, subprocess, sys\n"
        "code = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)\n"
        "print(code, resource.getrusage(resource.RUSAGE_CHILDREN)[2])"
    )
    command = [sys.executable, "-c", measure, *COMMAND, *map(str, arguments)]
    found, kibibytes = map(int, subprocess.check_output(command).split())
    assert found == code
    return kibibytes * 1024 / 1e6


def as_jsonl(texts, **options):
    return "".join(json.dumps({"text": text}, **options) + "\n" for text in texts).encode()


def manifest_of(folder):
    return json.loads((folder / "manifest.json").read_text(encoding="utf-8"))


def contents(folder):
    return {str(p.relative_to(folder)): p.is_file() and p.read_bytes() for p in folder.rglob("*")}


def documents_of(folder):
    manifest = manifest_of(folder)
    documents = []
    for shard in manifest["shards"]:
        found = _read_shard(folder, manifest, shard)
        assert (len(found), sum(map(len, found))) == (shard["documents"], shard["tokens"])
        documents += found
    return documents


def _read_shard(folder, manifest, shard):
    path, layout, dtype = folder / shard["path"], manifest["format"], np.dtype(manifest["dtype"])
    if layout == "jsonl":
        return [json.loads(line)["input_ids"] for line in path.read_bytes().splitlines()]
    if layout == "parquet":
        import pyarrow.parquet

        return pyarrow.parquet.read_table(path)["input_ids"].to_pylist()
    if layout == "llmc":
        start = [20240520, 1] if dtype.itemsize == 2 else [20240801, 7]
        assert np.fromfile(path, "<i4", 256).tolist() == [*start, shard["tokens"], *[0] * 253]
    ids = (
        np.load(path)
        if layout == "npy"
        else np.fromfile(path, dtype, offset=1024 * (layout == "llmc"))
    )
    assert ids.dtype == dtype
    index = folder / shard["index"]["path"]
    if layout == "megatron":
        ends = np.fromfile(index, "<i4", shard["documents"], offset=34).cumsum()
    else:
        ends = np.fromfile(index, "<u8")[1:]
    assert ends[-1] == len(ids)
    return [part.tolist() for part in np.split(ids, ends[:-1].astype(int))]
