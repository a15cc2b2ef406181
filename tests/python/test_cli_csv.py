"""CSV and TSV as input. Python's `csv` writes the files."""

import csv
import gzip
import io
import json
import random
import re

import pyarrow.parquet as pq
import pytest

from chats import chat, folder
from command import contents, documents_of, failure, id_lines, manifest_of, peak_megabytes, run
from support import right_ids

TEXTS = ["\ufeffmarked", 'one, "two"\nthree', "a;b\tc|d", "", " padded ", "Grüße\r\n世界", '"']
ROWS = [["id", "text"], *([f"0{index}", text] for index, text in enumerate(TEXTS))]


def ids_of(texts):
    return [right_ids("o200k_base", text) for text in texts]


def as_csv(rows, **dialect):
    file = io.StringIO()
    csv.writer(file, **dialect).writerows(rows)
    return file.getvalue()


CLEAN = as_csv(ROWS)
HEADER, BODY = CLEAN.split("\r\n", 1)
SAVED = {
    "clean.csv": CLEAN.encode(),
    "unix.csv": as_csv(ROWS, lineterminator="\n").encode(),
    "mac.csv": as_csv(ROWS, lineterminator="\r", quoting=csv.QUOTE_ALL).encode(),
    "unended.csv": CLEAN.removesuffix("\r\n").encode(),
    "marked.csv": as_csv([row[::-1] for row in ROWS], quoting=csv.QUOTE_ALL).encode("utf-8-sig"),
    "semicolons.CSV": as_csv(ROWS, delimiter=";").encode(),
    "tabs.csv": as_csv(ROWS, delimiter="\t").encode(),
    "bars.csv": as_csv(ROWS, delimiter="|").encode(),
    "unicode.txt": as_csv(ROWS, delimiter="\t").encode("utf-16"),
    "a.tsv.gz": gzip.compress(as_csv(ROWS, delimiter="\t").encode()),
    "gaps.csv": f'\r\n,\r\n{HEADER}\r\n\r\n,\r\n"",""\r\n  \r\n{BODY},\r\n\r\n'.encode(),
    "title.csv": f'Reviews of 2024,\r\n"Two\nlines"\r\n,\r\n{CLEAN}'.encode(),
    "hint.csv": ("sep=;\r\n" + as_csv(ROWS, delimiter=";")).encode(),
    "joined.csv": (as_csv(ROWS[:3]) + "\ufeff" + as_csv([ROWS[0], *ROWS[3:]])).encode(),
    "rejoined.csv": (as_csv(ROWS[:3]) + '"ID","text"\n' + as_csv(ROWS[3:])).encode(),
    "wide.csv": as_csv([*(f"{row[0]}{n}" for n in range(20_000)), row[1]] for row in ROWS).encode(),
    "shouted.csv": f"ID ,TEXT \r\n{BODY}".encode(),
    "exact.csv": as_csv([["Text", "text"], *ROWS[1:]]).encode(),
    "column.csv": as_csv(row[1:] for row in ROWS).encode(),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_to_save_a_table_gives_the_same_documents(tmp_path, name):
    (tmp_path / name).write_bytes(SAVED[name])
    assert id_lines(tmp_path / name, "--field", "text") == ids_of(TEXTS)
    assert id_lines("--input-format", "csv", stdin=SAVED[name]) == ids_of(TEXTS)


def test_random_rows_come_back_across_blocks(tmp_path):
    rng = random.Random(17)
    cell = lambda: "".join(rng.choices('ab ,;"\t\r\né', k=rng.randrange(60)))  # noqa: E731
    rows = [[str(index), cell(), cell()] for index in range(20_000)]
    (tmp_path / "a.csv").write_bytes(as_csv([["id", "text", "note"], *rows]).encode())
    run("tokenize", tmp_path / "a.csv", "--keep=note,text", "-f", "jsonl", "-o", tmp_path / "out")
    lines = next((tmp_path / "out").glob("*.jsonl")).read_bytes().splitlines()
    found = [json.loads(line) for line in lines]
    assert [[row["text"], row["note"]] for row in found] == [row[1:] for row in rows]
    assert [row["input_ids"] for row in found] == ids_of(row[1] for row in rows)


def test_the_field_is_text_by_default_and_json_is_still_json(tmp_path):
    (tmp_path / "a.csv").write_bytes(CLEAN.encode())
    assert id_lines(tmp_path / "a.csv") == id_lines(stdin=CLEAN.encode()) == ids_of(TEXTS)
    assert id_lines(tmp_path / "a.csv", "--input-format=text") == ids_of([CLEAN])
    (tmp_path / "b.csv").write_text('{"text": "one"}\n')
    assert id_lines(tmp_path / "b.csv", "--field=text") == ids_of(["one"])
    assert "--input-format csv" in failure("tokenize", "--field=body", stdin=CLEAN.encode())


@pytest.mark.parametrize("data", ["", "\n,,\n", "id,text", "id,text\n"])
def test_a_table_without_rows_has_no_documents(data):
    assert id_lines("--input-format=csv", stdin=data.encode()) == []


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("id;body\n1;a\n", 'no field "text"; the fields are ["id", "body"]; --field'),
        ("id,kind,body\n1,text,a\n2,text,b\n", "if line 2 is the header"),
        ("Reviews, 2024\r\n\r\nid,text\r\n1,a\r\n", "if line 3 is the header, remove the title"),
        ("word\ntext\na\n", "if line 2 is the header"),
        ("id,body\n1,a;text;b\n", "if line 2 is the header"),
        ("Text,,\nid,text,stars\n1,a,5\n", "if line 2 is the header"),
        ("Text\n\nid;text\n1;a\n", "if line 3 is the header"),
        ("text,id\na,1\nid,text\n2,b\n", "line 3: this is a second header"),
        ("text,text\na,b\n", 'the header has "text" twice'),
        ('"id,text\n1,a\n', "quotes are closed"),
    ],
)
def test_a_doubtful_header_is_never_guessed_at(data, message):
    assert message in failure("tokenize", "--input-format=csv", stdin=data.encode())


@pytest.mark.parametrize(
    ("row", "message", "after"),
    [
        (b"2,b,c", "the row has 3 fields, and the header has 2", ["z"]),
        (b"2", "the row has 1 field, and the header has 2", ["z"]),
        (b"2,caf\xe9", "save the file as UTF-8", ["z"]),
        (b'2,"Hi" she said', "goes on after its closing quote", ["z"]),
        (b'2,"open', "the row takes 2 lines; a quote is never closed", []),
        (b"2," + b"long " * 200, "longer than the limit", ["z"]),
    ],
)
def test_a_bad_row_is_named_by_its_line(tmp_path, row, message, after):
    (tmp_path / "a.csv").write_bytes(b'id,text\r\n1,"a\r\nb"\r\n\r\n' + row + b"\r\n3,z\r\n")
    job = ["tokenize", tmp_path / "a.csv", "--field=text", "--max-record-bytes=500"]
    error = failure(*job)
    assert "a.csv: line 5: " in error
    assert message in error
    run(*job, "--on-error=skip", "-o", tmp_path / "out")
    assert documents_of(tmp_path / "out") == ids_of(["a\r\nb", *after])
    assert [skip["line"] for skip in manifest_of(tmp_path / "out")["skipped"]] == [5]


def test_a_single_column_of_tsv_may_hold_commas(tmp_path):
    data = "ТЕКСТ\nhello, world\n".encode()
    (tmp_path / "a.tsv").write_bytes(data)
    for source in ([tmp_path / "a.tsv"], ["--input-format=tsv"]):
        assert id_lines(*source, "--field=текст", stdin=data) == ids_of(["hello, world"])


def test_quotes_can_be_plain_text():
    texts = ['"Hi" she said', '"open', '"both"']
    data = "".join(f"{index}\t{text}\n" for index, text in enumerate(["text", *texts])).encode()
    assert "--no-quoting" in failure("tokenize", "--field=text", stdin=data)
    assert id_lines("--field=text", "--no-quoting", stdin=data) == ids_of(texts)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "rows",
    [
        [["1", '"Stop, he said'], ["2", "middle"], ["3", 'she said go"']],
        [['"1', "one"], ["2", 'two"']],
        [['"Stop'], ['go"']],
    ],
)
def test_quotes_that_would_join_rows_of_tsv_are_ambiguous(tmp_path, rows, end):
    header = ["id", "text"][-len(rows[0]) :]
    (tmp_path / "a.tsv").write_text(end.join(map("\t".join, [header, *rows])), newline="")
    error = failure("tokenize", tmp_path / "a.tsv")
    assert re.search("line 2: .*--no-quoting.*--input-format csv", error)
    assert id_lines(tmp_path / "a.tsv", "--no-quoting") == ids_of(row[-1] for row in rows)


def test_a_ragged_line_does_not_hide_that_quotes_join_rows():
    assert "--no-quoting" in failure("count", stdin=b'id\ttext\n1\t"Stop\n2\n3\tgo"\n')


def test_quotes_in_tsv_may_be_declared_real():
    data = as_csv([["id", "text"], ["1", "if a:\n\tb"]], delimiter="\t").encode()
    assert "--input-format csv" in failure("tokenize", stdin=data)
    assert id_lines("--input-format=csv", stdin=data) == ids_of(["if a:\n\tb"])


def test_an_open_quote_does_not_take_the_file_into_memory(tmp_path):
    (tmp_path / "a.csv").write_bytes(b'id,text\n1,a\n2,"' + b"3,more\n" * 30_000_000)
    job = ["count", tmp_path / "a.csv", "--field=text", "-q"]
    assert "line 3: " in (error := failure(*job))
    assert "every line up to the next quote" in error
    assert peak_megabytes(*job, "--on-error=skip") < 150


def test_kept_columns_stay_strings(tmp_path):
    (tmp_path / "a.csv").write_bytes(CLEAN.encode())
    job = ["tokenize", tmp_path / "a.csv", "-f", "parquet", "-o", tmp_path / "out"]
    assert 'no field "url" to keep' in failure(*job, "--keep=url")
    run(*job, "--keep=id")
    [table] = map(pq.read_table, (tmp_path / "out").glob("*.parquet"))
    assert table.to_pydict() == {"id": [row[0] for row in ROWS[1:]], "input_ids": ids_of(TEXTS)}


def test_conversations_are_those_of_the_same_rows_in_json(tmp_path):
    rows = [
        {"instruction": "Add, please", "input": "1\n2", "output": "3"},
        {"instruction": "Greet", "output": 'Say "hi"'},
        {"messages": json.dumps(chat("Hello?", "Hello."))},
    ]
    names = ["instruction", "input", "output", "messages"]
    table = as_csv([names, *([row.get(name, "") for name in names] for row in rows)])
    (tmp_path / "a.csv").write_text(table, newline="")
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    found = []
    for name in ("a.csv", "a.jsonl"):
        out = tmp_path / name.replace(".", "_")
        run("tokenize", tmp_path / name, "-e", folder(), "--chat", "-f", "jsonl", "-o", out)
        found.append(contents(out)["shard-000000-000000.jsonl"])
    assert found[0] == found[1]
    assert len(found[0].splitlines()) == 3


def test_text_files_in_a_folder_stay_text_beside_a_table(tmp_path, enc):
    (tmp_path / "a.csv").write_bytes(b"id,body\r\n1,from a table\r\n")
    (tmp_path / "b.txt").write_bytes(b"Plain text,\nwith {braces}\n")
    (tmp_path / "c.txt").write_bytes(b'"cut short"}\n{"body": "from JSON"}\n')
    (tmp_path / "d.txt").write_bytes(b"body\tid\nfrom tabs\t1\n")
    texts = ["from a table", "Plain text,\nwith {braces}\n", "from JSON", "from tabs"]
    options = ["--field", "body", "-e", enc.name]
    assert id_lines(tmp_path, *options, "--on-error", "skip") == enc.encode_batch(texts)
    assert "--input-format text" in failure("count", tmp_path / "b.txt", *options)
