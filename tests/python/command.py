"""Running `corebpe`, and reading its shards with the tools that trainers use."""

import json
import subprocess
import sys

import numpy as np

COMMAND = [sys.executable, "-m", "corebpe"]


def run(*arguments, stdin=b"", code=0, **options):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], input=stdin, capture_output=True, timeout=120, **options
    )
    assert done.returncode == code, done.stderr.decode(errors="replace")
    return done


def failure(*arguments, code=1, **options):
    return run(*arguments, code=code, **options).stderr.decode()


def id_lines(*arguments, **options):
    lines = run("tokenize", *arguments, **options).stdout.splitlines()
    return [list(map(int, line.split())) for line in lines]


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
