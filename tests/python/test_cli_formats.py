"""Arrow, saved data sets, xz and bzip2; and what must work in every format of records."""

import bz2
import csv
import datetime
import gzip
import json
import lzma
import random
import re

import datasets
import pyarrow as pa
import pyarrow.feather as feather
import pyarrow.parquet as pq
import pytest

from chats import chat, folder
from command import as_jsonl, contents, documents_of, failure, id_lines, manifest_of, run
from support import right_ids, sample

TEXTS = ["one", "", "Grüße\n世界", "one"]


def ids_of(texts):
    return [right_ids("o200k_base", text) for text in texts]


def as_arrow(table, new=pa.ipc.new_stream, rows=300, **options):
    sink = pa.BufferOutputStream()
    with new(sink, table.schema, options=pa.ipc.IpcWriteOptions(**options)) as writer:
        writer.write_table(table, rows)
    return sink.getvalue().to_pybytes()


def in_streams(compress, data):
    """As a parallel compressor writes it. The cuts fall inside records."""
    return b"".join(map(compress, [b"", data[:7], data[7:40], b"", data[40:]]))


def write_csv(path, rows):
    cell = lambda value: json.dumps(value) if isinstance(value, dict | list) else value  # noqa: E731
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([rows[0], *(map(cell, row.values()) for row in rows)])


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


table_of = pa.Table.from_pylist
WRITERS = {
    "a.jsonl.xz": lambda path, rows: path.write_bytes(in_streams(lzma.compress, lines(rows))),
    "a.jsonl.bz2": lambda path, rows: path.write_bytes(in_streams(bz2.compress, lines(rows))),
    "a.csv": write_csv,
    "a.parquet": lambda path, rows: pq.write_table(table_of(rows), path, 100),
    "a.arrow": lambda path, rows: path.write_bytes(as_arrow(table_of(rows))),
    "a.feather": lambda path, rows: feather.write_feather(table_of(rows), path),
    "saved": lambda path, rows: datasets.Dataset.from_list(rows).save_to_disk(path, num_shards=2),
}


@pytest.fixture(params=WRITERS)
def save(request, tmp_path):
    def save(rows):
        WRITERS[request.param](tmp_path / request.param, rows)
        return tmp_path / request.param

    return save


def test_a_job_stops_resumes_and_is_shared_with_its_kept_fields(tmp_path, save):
    texts = [text[:150] for text in sample(50)] * 20
    texts[700] = "too long " * 500
    path = save([{"id": f"n{index}", "text": text} for index, text in enumerate(texts)])
    job = ["tokenize", path, "--keep=id", "-f", "parquet", "--shard-tokens=3k"]
    job += ["--max-record-bytes=4k", "-o"]
    run(*job, tmp_path / "whole", "--on-error=skip")
    assert documents_of(tmp_path / "whole") == ids_of(texts[:700] + texts[701:])
    kept = pq.read_table(sorted((tmp_path / "whole").glob("*.parquet")))["id"].to_pylist()
    assert kept == [f"n{index}" for index in range(1000) if index != 700]
    assert len(manifest_of(tmp_path / "whole")["skipped"]) == 1

    assert "longer than the limit" in failure(*job, tmp_path / "stopped")
    assert len(list((tmp_path / "stopped").glob("shard-*"))) > 2
    run(*job, tmp_path / "stopped", "--on-error=skip", "--resume")
    for rank in (1, 0):
        run(*job, tmp_path / "shared", "--on-error=skip", "--rank", rank, "--world-size=2")
    whole = contents(tmp_path / "whole")
    assert contents(tmp_path / "stopped") == contents(tmp_path / "shared") == whole


def test_a_field_may_be_nested_and_a_key_with_a_dot_wins(save):
    def row(text):
        return {"a": {"b": "lost", "c": {"d": text}, "e.f": text, "e": {"f": "lost"}}, "a.b": text}

    path = save([row(text) for text in TEXTS])
    for field in ("a.b", "a.c.d", "a.e.f"):
        assert id_lines(path, "--field", field) == ids_of(TEXTS)
    error = failure("tokenize", path, "--field=a.c.x")
    assert 'c.x"' in error
    assert 'c.d"' in error
    assert "not a string" in failure("tokenize", path, "--field=a.c")


def test_a_null_on_the_way_to_a_field_is_a_bad_record(save):
    path = save([{"id": 0, "page": page} for page in ({"body": "one"}, None, {"body": "two"})])
    assert re.search(r"(line|row) [123]: ", failure("tokenize", path, "--field=page.body"))
    assert id_lines(path, "--field=page.body", "--on-error=skip") == ids_of(["one", "two"])


@pytest.mark.parametrize("name", ["a.jsonl.xz", "a.parquet", "a.feather"])
@pytest.mark.parametrize("layout", ["jsonl", "parquet"])
def test_kept_fields_and_conversations_may_be_nested(tmp_path, name, layout):
    metas, turns = [{"year": 1999}, None], chat("Hello?", "Hello.")
    WRITERS[name](tmp_path / name, [{"meta": meta, "data": {"turns": turns}} for meta in metas])
    job = ["tokenize", "-e", folder(), "--chat"]
    nested = ["--field=data.turns", "--keep=meta.year", "-f", layout, "-o", tmp_path / "out"]
    run(*job, tmp_path / name, *nested)
    [shard] = (tmp_path / "out").glob("shard-*")
    read = datasets.Dataset.from_json if layout == "jsonl" else datasets.Dataset.from_parquet
    rows = read(str(shard), cache_dir=tmp_path / "cache").to_dict()
    assert rows["meta.year"] == [1999, None]
    assert rows["input_ids"] == id_lines(*job[1:], stdin=lines([{"messages": turns}] * 2))


def test_a_field_may_be_a_key_of_a_map(tmp_path):
    pages = [[("title", "x"), ("body", text)] for text in TEXTS]
    table = pa.table({"page": pa.array([*pages, None, []], pa.map_(pa.string(), pa.string()))})
    pq.write_table(table, tmp_path / "a.parquet")
    feather.write_feather(table, tmp_path / "a.feather")
    assert id_lines(tmp_path, "--field=page.body", "--on-error=skip") == ids_of(TEXTS) * 2


@pytest.mark.parametrize(
    "column",
    [
        *(pa.array(TEXTS, kind) for kind in (pa.large_string(), pa.string_view(), pa.binary())),
        pa.array(TEXTS, pa.dictionary(pa.int8(), pa.string())),
        pa.RunEndEncodedArray.from_arrays([1, 2, 3, 4], TEXTS),
    ],
    ids=lambda column: str(column.type),
)
def test_arrow_is_read_in_every_form_whatever_its_name(tmp_path, column):
    table = pa.table({"text": column})
    files = [
        as_arrow(table, new, 3, compression=compression)
        for new in (pa.ipc.new_stream, pa.ipc.new_file)
        for compression in (None, "lz4", "zstd")
    ]
    for index, data in enumerate([*files, gzip.compress(files[0])]):
        (tmp_path / f"{index}.bin").write_bytes(data)
    assert id_lines(tmp_path) == ids_of(TEXTS) * 7
    assert id_lines(stdin=files[0]) == ids_of(TEXTS)
    assert "write it as an Arrow stream" in failure("tokenize", stdin=files[-1])


def test_arrow_keeps_its_types(tmp_path):
    count, noon = 700, datetime.datetime(2024, 1, 2, 12, tzinfo=datetime.timezone.utc)
    columns = {
        "when": pa.array([noon] * count, pa.timestamp("ms", "Europe/Paris")),
        "tags": pa.array([[n] * (n % 3) for n in range(count)], pa.large_list(pa.int16())),
        "kind": pa.array(["a", None] * (count // 2), pa.dictionary(pa.int32(), pa.string())),
    }
    either = pa.UnionArray.from_sparse(pa.array([0] * count, pa.int8()), [columns["tags"]])
    table = pa.table({"text": ["a"] * count, "either": either, **columns})
    feather.write_feather(table, tmp_path / "a.feather")
    job = ["tokenize", tmp_path / "a.feather", "--overwrite", "-o", tmp_path / "out"]
    run(*job, "--keep=when,tags,kind", "-f", "parquet")
    found = pq.read_table(tmp_path / "out" / "shard-000000-000000.parquet")
    for name, column in columns.items():
        assert (found[name].type, found[name].to_pylist()) == (column.type, column.to_pylist())
    assert "Parquet cannot hold" in failure(*job, "--keep=either", "-f", "parquet", code=2)
    run(*job, "--keep=when,tags,kind", "-f", "jsonl")
    last = json.loads((tmp_path / "out" / "shard-000000-000000.jsonl").read_text().splitlines()[-2])
    assert last == {
        "when": "2024-01-02T12:00:00Z",
        "tags": [698] * 2,
        "kind": "a",
        "input_ids": [64],
    }


@pytest.mark.parametrize("layout", ["parquet", "jsonl"])
def test_kept_values_are_those_that_pyarrow_would_put_in_parquet(tmp_path, layout):
    when = datetime.datetime(2024, 5, 1, 12)
    columns = {
        "when": pa.array([when] * 2, pa.timestamp("s")),
        "day": pa.array([when.date()] * 2, pa.date64()),
        "time": pa.array([[when.time()]] * 2, pa.list_(pa.time32("s"))),
        "kind": pa.array(["x", None]).dictionary_encode(null_encoding="encode"),
    }
    feather.write_feather(pa.table({"text": ["a", "b"], **columns}), tmp_path / "a.feather")
    run("tokenize", "a.feather", "--keep", ",".join(columns), "-f", layout, "-o.", cwd=tmp_path)
    shard = tmp_path / f"shard-000000-000000.{layout}"
    if layout == "parquet":
        assert pq.read_table(shard).select(columns).to_pydict() == pa.table(columns).to_pydict()
    else:
        assert [json.loads(line)["kind"] for line in shard.read_text().splitlines()] == ["x", None]


WHOLE = {
    "a.arrow": as_arrow(pa.table({"text": TEXTS}), rows=2),
    "a.feather": as_arrow(pa.table({"text": TEXTS}), pa.ipc.new_file, 2),
    "a.jsonl.xz": lzma.compress(as_jsonl(TEXTS)),
    "a.jsonl.bz2": bz2.compress(as_jsonl(TEXTS)),
}


def skipped_among(tmp_path, name, variants):
    """The indexes of the `variants` of a file that a job reports as bad."""
    (tmp_path / "in").mkdir()
    (tmp_path / "in" / "good.jsonl").write_bytes(as_jsonl(["a"]))
    for index, data in enumerate(variants):
        (tmp_path / "in" / f"{index}-{name}").write_bytes(data)
    said = run("tokenize", "in", "--on-error=skip", "-o", "out", cwd=tmp_path).stderr
    assert b"panicked" not in said
    return {
        int(skip["path"][3:].split("-")[0]) for skip in manifest_of(tmp_path / "out")["skipped"]
    }


@pytest.mark.parametrize("name", WHOLE)
def test_a_file_that_is_cut_anywhere_or_has_more_after_it_is_reported(tmp_path, name):
    variants = [WHOLE[name][:end] for end in range(1, len(WHOLE[name]))] + [WHOLE[name] + b"more"]
    assert skipped_among(tmp_path, name, variants) == set(range(len(variants)))


@pytest.mark.parametrize("name", WHOLE)
def test_a_damaged_file_never_ends_a_job_that_skips(tmp_path, name):
    rng, data = random.Random(17), WHOLE[name]
    variants = [data[:at] + rng.randbytes(1) + data[at + 1 :] for at in range(len(data))]
    assert len(skipped_among(tmp_path, name, variants)) > len(data) // 4


def test_a_saved_data_set_is_read_in_its_own_order_without_its_caches(tmp_path):
    saved = tmp_path / "all" / "saved"
    datasets.Dataset.from_dict({"text": ["a", "b", "c"]}).save_to_disk(saved, num_shards=3)
    datasets.load_from_disk(saved).map(lambda row: {"text": "mapped"})
    assert list(saved.glob("cache-*.arrow"))
    for inputs in ([saved / "*"], sorted(saved.iterdir())):
        assert id_lines(*inputs) == ids_of("abc")

    state = json.loads((saved / "state.json").read_text())
    state["_data_files"].reverse()
    (saved / "state.json").write_text(json.dumps(state))
    assert list(datasets.load_from_disk(saved)["text"]) == ["c", "b", "a"]
    assert id_lines(saved) == id_lines(saved.parent) == ids_of("cba")
    (saved / "data-00001-of-00003.arrow").unlink()
    assert "data-00001-of-00003.arrow" in failure("tokenize", saved)

    (tmp_path / "other").mkdir()
    (tmp_path / "other" / "state.json").write_bytes(as_jsonl(["a"]))
    assert id_lines(tmp_path / "other") == ids_of("a")
