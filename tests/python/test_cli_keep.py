"""Fields that `--keep` carries into shards, and the memory that Parquet output takes."""

import datetime
import decimal
import json

import datasets
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from command import (
    as_jsonl,
    contents,
    documents_of,
    failure,
    manifest_of,
    needs_linux,
    peak_megabytes,
    run,
)
from support import right_ids, sample

TEXTS = ["", *sample(150)]


def table_of(folder):
    return pa.concat_tables(
        pq.read_table(folder / s["path"]) for s in manifest_of(folder)["shards"]
    )


@pytest.mark.parametrize("layout", ["parquet", "jsonl"])
@pytest.mark.parametrize("source", ["in.json", "in.parquet"])
def test_kept_fields_reach_datasets(tmp_path, source, layout):
    kept = [
        {"id": n, "score": n / 4, "meta": {"tags": ["é"] * (n % 3), "ok": True}} for n in range(90)
    ]
    records = [
        {"text": text, "other": 1} | fields for text, fields in zip(TEXTS, kept, strict=False)
    ]
    pq.write_table(pa.Table.from_pylist(records), tmp_path / "in.parquet")
    (tmp_path / "in.json").write_text(json.dumps(records, indent=1))
    job = [
        "tokenize",
        tmp_path / source,
        "-o",
        tmp_path / "out",
        "-f",
        layout,
        "--shard-tokens=30k",
    ]
    assert '"idd"' in failure(*job, "--keep=idd")
    run(*job, "--keep=id,score", "--keep=meta")
    files = str(tmp_path / "out" / f"*.{layout}")
    loaded = datasets.load_dataset(
        layout.rstrip("l"), data_files=files, cache_dir=tmp_path / "cache"
    )
    ids = [{"input_ids": right_ids("o200k_base", text)} for text in TEXTS[:90]]
    assert list(loaded["train"]) == [a | b for a, b in zip(kept, ids, strict=True)]


@pytest.mark.parametrize(
    ("usual", "odd"),
    [
        (1, 1.5),
        (0.5, 2**53 + 1),
        (0.5, 10**30 + 1),
        ("a", "\ud800"),
        ({"a": 1}, {"b": 1}),
    ],
)
def test_a_kept_value_is_never_bent_to_fit_its_column(tmp_path, usual, odd):
    line = json.dumps({"text": "a" * 5000, "n": usual}) + "\n"
    (tmp_path / "a.jsonl").write_text(line * 2000 + json.dumps({"text": "a", "n": odd}))
    job = ["tokenize", tmp_path / "a.jsonl", "-o", tmp_path / "out", "-f", "parquet", "--keep=n"]
    assert 'line 2001: the kept field "n" is' in failure(*job)


COLUMNS = {
    "utc": pa.array([1_700_000_000_123_456, None], pa.timestamp("us", "UTC")),
    "zoned": pa.array([1, 2], pa.timestamp("ns", "Europe/Paris")),
    "span": pa.array([1, 2], pa.duration("s")),
    "day": [datetime.date(2024, 2, 29), None],
    "hash": pa.array([2**64 - 1, 0], pa.uint64()),
    "score": pa.array([0.1, float("inf")], pa.float32()),
    "price": [decimal.Decimal("12345678901234567890.12"), None],
    "raw": [b"\xff", b""],
    "label": pa.array(["b", "a"]).dictionary_encode(),
    "long": pa.array(["x", None], pa.large_string()),
    "pair": pa.array([[1, 2], [3, 4]], pa.list_(pa.int8(), 2)),
    "counts": pa.array([[(1, 2), (3, None)], None], pa.map_(pa.int32(), pa.int64())),
    "times": pa.array([[("a", 5)], []], pa.map_(pa.string(), pa.timestamp("ms", "UTC"))),
    "nested": [{"a": [{"b": 1}, None]}, None],
    "text": pa.array(["a", "a"]).dictionary_encode(),
}


def test_parquet_columns_keep_their_types_and_values(tmp_path):
    pq.write_table(pa.table(COLUMNS), tmp_path / "a.parquet")
    out = tmp_path / "out"
    run("tokenize", tmp_path / "a.parquet", "-o", out, "-f", "parquet", "--keep", ",".join(COLUMNS))
    assert table_of(out).drop_columns("input_ids") == pq.read_table(tmp_path / "a.parquet")
    assert documents_of(out) == [[64], [64]]


def test_maps_and_times_go_into_json(tmp_path):
    pq.write_table(pa.table(COLUMNS), tmp_path / "a.parquet")
    run("tokenize", tmp_path / "a.parquet", "-o", tmp_path, "-f", "jsonl", "--keep=counts,times")
    assert json.loads((tmp_path / "shard-000000-000000.jsonl").read_text().splitlines()[0]) == {
        "counts": {"1": 2, "3": None},
        "times": {"a": "1970-01-01T00:00:00.005Z"},
        "input_ids": [64],
    }


@pytest.mark.parametrize(
    ("first", "second", "fits"),
    [
        (pa.array([None]), pa.array([7]), True),
        (pa.array([1], pa.int8()), pa.array([7]), True),
        (pa.array([1], pa.int8()), pa.array([700]), False),
        (pa.array([0.5]), pa.array([7]), True),
        (pa.array([0.5]), pa.array([2**53 + 1]), False),
        (pa.array([1]), pa.array([0.5]), False),
        (pa.array(["1"]), pa.array([1]), False),
        (pa.array([["a"]]), pa.array([["b"]], pa.large_list(pa.large_string())), True),
        (pa.array([{"a": 1, "b": 2}]), pa.array([{"b": 3}]), True),
        (pa.array([{"a": 1}]), pa.array([{"a": 1, "b": 3}]), False),
        (pa.array([1], pa.timestamp("ms")), pa.array([1], pa.timestamp("us")), False),
    ],
    ids=lambda value: str(getattr(value, "type", value)),
)
def test_files_whose_types_differ_are_joined_only_without_loss(tmp_path, first, second, fits):
    for name, column in [("1", first), ("2", second)]:
        pq.write_table(pa.table({"n": column, "text": ["a"]}), tmp_path / f"{name}.parquet")
    job = ["tokenize", tmp_path / "*.parquet", "-o", tmp_path / "out", "-f", "parquet", "--keep=n"]
    if fits:
        run(*job)
        found = table_of(tmp_path / "out")["n"]
        assert found.to_pylist() == first.to_pylist() + second.cast(found.type).to_pylist()
    else:
        assert '2.parquet: after row 0: the kept field "n" is' in failure(*job)


def test_kept_rows_stay_with_their_texts_for_any_number_of_ranks(tmp_path):
    texts = [None if n % 97 == 5 else f"text {n} " * (n % 40) for n in range(6000)]
    labels = pa.array([f"label {n}" for n in range(6000)])
    pq.write_table(pa.table({"n": labels, "text": texts}), tmp_path / "1.parquet", 700)
    (tmp_path / "2.jsonl").write_text('{"n": "last", "text": "a"}')
    job = ["tokenize", tmp_path / "?.*", "-f", "parquet", "--keep=n", "--on-error=skip"]
    job += ["--shard-tokens=9k", "-o"]
    run(*job, tmp_path / "one", "-j3")
    for rank in (1, 0):
        run(*job, tmp_path / "two", "-j1", "--world-size=2", "--rank", rank)
    assert contents(tmp_path / "one") == contents(tmp_path / "two")
    assert table_of(tmp_path / "one").to_pylist() == [
        {"n": label, "input_ids": right_ids("o200k_base", text)}
        for label, text in zip([*labels.to_pylist(), "last"], [*texts, "a"], strict=True)
        if text is not None
    ]


@needs_linux
@pytest.mark.parametrize(("keys", "code"), [(10**9, 2), (400, 0)])
def test_objects_whose_keys_differ_take_little_memory(tmp_path, keys, code):
    lines = (json.dumps({"text": "a", "m": {f"k{n % keys}": n}}) + "\n" for n in range(100_000))
    (tmp_path / "a.jsonl").write_text("".join(lines))
    job = ["tokenize", tmp_path / "a.jsonl", "-o", tmp_path / "out", "-f", "parquet", "--keep=m"]
    assert peak_megabytes(*job, "-j2", code=code) < 300
    if code:
        assert "over 1000 different keys" in failure(*job, code=code)


@needs_linux
def test_the_longest_rows_take_little_memory(tmp_path):
    (tmp_path / "a.jsonl").write_bytes(as_jsonl(["1 2 3 4 " * 1_000_000] * 4))
    job = ["tokenize", tmp_path / "a.jsonl", "-o", tmp_path / "out", "-f", "parquet", "-j2"]
    assert peak_megabytes(*job) < 300


@needs_linux
def test_the_kept_fields_of_skipped_rows_are_not_held(tmp_path):
    fields = [str(n).zfill(5_000) for n in range(100)]
    rows = pa.table({"text": ["a", *[None] * 99], "page": fields})
    with pq.ParquetWriter(tmp_path / "a.parquet", rows.schema, compression="zstd") as writer:
        for _ in range(800):
            writer.write_table(rows)
    job = ["tokenize", tmp_path / "a.parquet", "-o", tmp_path / "out", "-f", "parquet", "-j2"]
    assert peak_megabytes(*job, "--keep=page", "--on-error=skip", "-q") < 160
    row = {"page": fields[0], "input_ids": right_ids("o200k_base", "a")}
    assert table_of(tmp_path / "out").to_pylist() == [row] * 800


def test_a_row_that_spans_pages_opens_everywhere_in_polars_too(tmp_path):
    import polars

    texts = ["a", " ".join(map(str, range(400_000))), "", "b"]
    lines = [json.dumps({"n": n, "text": text}) for n, text in enumerate(texts)]
    (tmp_path / "a.jsonl").write_text("\n".join(lines))
    out = tmp_path / "out"
    run("tokenize", tmp_path / "a.jsonl", "-o", out, "-f", "parquet", "--keep=n")
    rows = [{"n": n, "input_ids": right_ids("o200k_base", text)} for n, text in enumerate(texts)]
    assert len(rows[1]["input_ids"]) > 2**20
    assert table_of(out).to_pylist() == polars.read_parquet(out / "*.parquet").to_dicts() == rows
    assert run("decode", out).stdout.decode() == "".join(texts)
