"""Corpora in each format going in, and shards coming out to a training loop."""

import bz2
import csv
import gzip
import itertools
import json
import lzma
import resource
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import harness
import reference
from harness import fresh, report, seconds, take_turns
from processes import NATIVE, run

WINDOWS = 100_000


def write_formats(paths, folder):
    """The same documents in each format. Returns their size in MB, and each file with its field."""
    import pyarrow as pa
    from pyarrow import feather, parquet

    texts = [text for path in paths for text in reference.documents(path)]

    def lines(record):
        return "".join(
            json.dumps(record(text), ensure_ascii=False) + "\n" for text in texts
        ).encode()

    plain, table = lines(lambda text: {"text": text}), pa.table({"text": texts})
    (folder / "jsonl").write_bytes(plain)
    (folder / "nested").write_bytes(lines(lambda text: {"page": {"body": text}}))
    for name, module in {"gzip": gzip, "xz": lzma, "bzip2": bz2}.items():
        (folder / name).write_bytes(module.compress(plain))
    with (folder / "csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("id", "text"), *enumerate(texts)])
    parquet.write_table(table, folder / "parquet", 1000)
    feather.write_feather(table, folder / "feather", chunksize=1000)
    with pa.ipc.new_stream(folder / "arrow", table.schema) as stream:
        stream.write_table(table, 1000)
    fields = {file: "page.body" if file.name == "nested" else "text" for file in folder.iterdir()}
    return harness.megabytes(texts), dict(sorted(fields.items()))


def formats(paths, rounds):
    """MB/s of text that `count` reads from one file of each format, on two cores."""
    with tempfile.TemporaryDirectory() as folder:
        size, fields = write_formats(paths, Path(folder))
        count = partial(partial, run, NATIVE, "count", "-q", "--field")
        found = take_turns(rounds, {file.name: count(name, file) for file, name in fields.items()})
    report("formats", {name: size / time for name, time in found.items()})


def stats(paths, rounds):
    """Seconds for `stats` on the files and on their shards, against `count` on the files."""
    with tempfile.TemporaryDirectory() as out:
        run(NATIVE, "tokenize", *paths, "-q", "-o", out)
        found = take_turns(
            rounds,
            {
                "count": partial(run, NATIVE, "count", "-q", *paths),
                "stats": partial(run, NATIVE, "stats", "-q", *paths),
                "on shards": partial(run, NATIVE, "stats", "-q", out),
            },
        )
    report("stats", found, found["count"] / found["stats"])


def peak_megabytes(*command):
    """Call it through `fresh`, because a child starts with its parent's peak."""
    run(*command)
    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6


def write_urls(path, groups):
    """A dictionary column, with 200,000 different values in each row group."""
    import pyarrow as pa
    from pyarrow import parquet

    kinds = {"text": pa.string(), "url": pa.dictionary(pa.int32(), pa.string())}
    with parquet.ParquetWriter(path, pa.schema(kinds)) as writer:
        for group in range(groups):
            urls = pa.array(f"https://example.org/{group}/{n:08}.html" for n in range(200_000))
            writer.write_table(pa.table({"text": urls, "url": urls.dictionary_encode()}))


def write_chats(path, size):
    turns = ([("user", "q"), ("assistant", " a" * (100 + n))] for n in range(250))
    rows = ({"messages": [{"role": who, "content": it} for who, it in row]} for row in turns)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows) * 500 * size)


def memory(paths, rounds):
    """Seconds and peak MB of two jobs on made-up rows, at one size and at ten times that."""
    jobs = {
        "keep": (lambda path, size: write_urls(path, 10 * size), "--keep url --format parquet"),
        "pack": (write_chats, "--chat -e qwen --pack --max-length 32768"),
    }
    for (name, (write, flags)), size in itertools.product(jobs.items(), (1, 10)):
        with tempfile.TemporaryDirectory() as folder:
            source, out = Path(folder, "in"), Path(folder, "out")
            write(source, size)
            job = [NATIVE, "tokenize", source, *flags.split(), "-q", "--overwrite", "-o", out]
            found = take_turns(rounds, {"seconds": partial(run, *job)})
            report(f"{name} x{size}", found | {"MB": fresh(peak_megabytes, *job, cores=2)})


def our_windows(folder, length):
    import corebpe

    shards = corebpe.Shards(folder)
    epochs = (shards.windows(length, seed=seed) for seed in itertools.count())
    return rate(itertools.chain.from_iterable(epochs))


def sliced_windows(folder, length):
    """What nanoGPT does for each row, but with one mapping for the whole run."""
    manifest = json.loads(Path(folder, "manifest.json").read_text())
    [shard] = manifest["shards"]
    ids = np.memmap(Path(folder, shard["path"]), manifest["dtype"], "r")
    starts = np.random.default_rng(0).integers(len(ids) - length, size=WINDOWS).tolist()
    return rate(ids[start : start + length].astype(np.int64) for start in starts)


def rate(arrays):
    return WINDOWS / seconds(lambda: sum(map(len, itertools.islice(arrays, WINDOWS)))) / 1e3


def windows(paths, rounds):
    """Thousands of shuffled int64 windows a second, on one core, against slicing an `np.memmap`."""
    for name in ("gpt2", "o200k_base"):
        with tempfile.TemporaryDirectory() as out:
            run(NATIVE, "tokenize", *paths, "-q", "-e", name, "--shard-tokens=1000G", "-o", out)
            for length in (257, 1025, 8193):
                entrants = {"corebpe": our_windows, "memmap": sliced_windows}
                measures = {
                    who: partial(fresh, read, out, length) for who, read in entrants.items()
                }
                found = take_turns(rounds, measures)
                report(f"{name}, {length} ids", found, found["corebpe"] / found["memmap"])


if __name__ == "__main__":
    harness.main(__doc__, [formats, stats, memory, windows])
