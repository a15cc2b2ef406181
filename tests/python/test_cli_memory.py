"""A job's memory is as the manual says, and a lack of it is never taken for a damaged file."""

import json
import lzma
import struct

import pyarrow as pa
import pyarrow.feather as feather
import pyarrow.parquet as pq
import pytest

from chats import chat
from command import as_jsonl, failure, needs_linux, peak_megabytes, run

pytestmark = needs_linux
HUGE = 1 << 29


def capped():
    import resource

    resource.setrlimit(resource.RLIMIT_AS, (HUGE * 3 // 4,) * 2)


def huge_table(name="text"):
    return pa.table({name: pa.repeat("a" * (1 << 20), HUGE >> 20)})


def write_stream(path):
    table, options = huge_table(), pa.ipc.IpcWriteOptions(compression="lz4")
    with pa.ipc.new_stream(path, table.schema, options=options) as writer:
        writer.write_table(table)


def write_zstd(path):
    """One raw block, in a frame that asks for a window of 2 GiB."""
    line = as_jsonl(["a"])
    path.write_bytes(b"\x28\xb5\x2f\xfd\0\xa8" + struct.pack("<I", len(line) << 3 | 1)[:3] + line)


def write_xz(path):
    filters = [{"id": lzma.FILTER_LZMA2, "preset": 0, "dict_size": HUGE}]
    path.write_bytes(lzma.compress(b"a" + b"\n" * (HUGE // 2), filters=filters))


WRITERS = {
    "a.feather": lambda path: feather.write_feather(huge_table(), path, compression="zstd"),
    "a.arrow": write_stream,
    "a.parquet": lambda path: pq.write_table(
        huge_table(),
        path,
        compression="zstd",
        use_dictionary=False,
        write_statistics=False,
        data_page_size=2 * HUGE,
    ),
    "a.jsonl.zst": write_zstd,
    "a.jsonl.xz": write_xz,
}


@pytest.mark.long
@pytest.mark.parametrize("name", WRITERS)
def test_a_lack_of_memory_ends_even_a_job_that_skips(tmp_path, name):
    WRITERS[name](tmp_path / name)
    (tmp_path / "b.jsonl").write_bytes(as_jsonl(["a"]))
    job = ["tokenize", name, "b.jsonl", "--on-error=skip", "-j1", "-o", "out"]
    error = failure(*job, cwd=tmp_path, preexec_fn=capped)
    assert f"{name}: the file cannot be read: out of memory; give the job more" in error
    assert not (tmp_path / "out" / "manifest.json").exists()


@pytest.mark.long
def test_the_other_columns_of_an_arrow_file_take_no_memory(tmp_path):
    table = huge_table("image").append_column("text", pa.repeat("a", HUGE >> 20))
    feather.write_feather(table, tmp_path / "a.feather", compression="zstd")
    counted = run("count", "a.feather", "-j1", cwd=tmp_path, preexec_fn=capped).stdout
    assert counted.split()[0] == b"512"


@pytest.mark.parametrize("write", [pq.write_table, feather.write_feather])
def test_a_kept_dictionary_counts_only_for_the_values_that_rows_use(tmp_path, write):
    urls = pa.array([f"https://example.org/{index:08}" for index in range(30_000)] + [None])
    urls = urls.dictionary_encode()
    columns = {"url": urls, "page": pa.StructArray.from_arrays([urls], ["url"])}
    write(pa.table({"text": pa.repeat("a", len(urls)), **columns}), tmp_path / "a")
    run("tokenize", "a", "--keep=url,page", "-f", "parquet", "-o", "out", cwd=tmp_path)
    shard = pq.ParquetFile(tmp_path / "out" / "shard-000000-000000.parquet")
    assert shard.num_row_groups == 1
    assert shard.read(list(columns)).to_pydict() == pa.table(columns).to_pydict()


@pytest.mark.long
def test_packing_long_rows_stays_under_300_mb(tmp_path):
    rows = (json.dumps({"messages": chat("q", " a" * (100 + index))}) for index in range(250))
    (tmp_path / "a.jsonl").write_text(("\n".join(rows) + "\n") * 400)
    job = ["--chat", "-e", "qwen", "--pack", "--max-length=32768", "-j2", "-o", tmp_path / "out"]
    assert peak_megabytes("tokenize", tmp_path / "a.jsonl", *job) < 300
