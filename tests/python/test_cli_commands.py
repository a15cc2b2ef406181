"""The commands other than `tokenize`, and what all of them say."""

import contextlib
import json
import os
import subprocess
import time

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import tiktoken

import corebpe
from command import COMMAND, as_jsonl, documents_of, failure, id_lines, manifest_of, run
from specs import character_spec, load
from support import right_ids, sample

needs_terminal = pytest.mark.skipif(os.name != "posix", reason="opens a pseudo-terminal")


def test_count_is_like_wc(tmp_path):
    (tmp_path / "a.txt").write_text("hello world")
    (tmp_path / "b.jsonl").write_bytes(as_jsonl(sample(9)))
    b = sum(len(right_ids("o200k_base", text)) for text in sample(9))
    lines = run("count", ".", cwd=tmp_path).stdout.decode().replace("." + os.sep, "").splitlines()
    assert [line.split() for line in lines] == [
        ["2", "a.txt"],
        [f"{b}", "b.jsonl"],
        [f"{b + 2}", "total"],
    ]
    counted = json.loads(run("count", "a.txt", "b.jsonl", "--json", cwd=tmp_path).stdout)
    assert counted["files"][1] == {"path": "b.jsonl", "tokens": b, "documents": 9}
    assert counted["total"] == b + 2
    assert run("count", stdin=b"hello world").stdout == b"2\n"


def test_decode_reverses_tokenize():
    text = "".join(sample(200)).encode()
    assert run("decode", stdin=run("tokenize", stdin=text).stdout).stdout == text
    pasted = b"\xef\xbb\xbf[24912, 2375]\r\n\n199999 64"
    assert (
        run("decode", "--separator=|", "--skip-special", stdin=pasted).stdout == b"hello world||a|"
    )
    assert "line 2: id 999999 at position 1" in failure("decode", stdin=b"64\n64 999999")
    assert 'line 1: "-100" is not an id' in failure("decode", stdin=b"64 -100")


def test_decode_checks_shards_against_their_manifest(tmp_path, tiny):
    corebpe.Encoding(**tiny).save(tmp_path / "tiny")
    assert id_lines("-e", tmp_path / "tiny", stdin=b"abc ab") == [[257, 32, 256]]
    out = tmp_path / "out"
    run(
        "tokenize",
        "-e",
        tmp_path / "tiny",
        "--lines",
        "-o",
        out,
        "--shard-tokens=1",
        stdin=b"ab\ncd",
    )
    second = out / manifest_of(out)["shards"][1]["path"]
    assert run("decode", out / "manifest.json").stdout == b"abcd"
    assert run("decode", second).stdout == b"cd"
    assert "name that with -e" in failure("decode", out, "-e", "gpt2", code=2)
    second.write_bytes(b"a\0b\0")
    assert second.name in failure("decode", out)
    (out / "manifest.json").write_text('{"version": 99}')
    assert "upgrade" in failure("decode", out)


@pytest.mark.parametrize("model", ["gpt-4o", "gpt-4.1-mini", "gpt-3.5-turbo"])
def test_an_openai_model_names_its_encoding(model):
    expected = right_ids(tiktoken.encoding_name_for_model(model), "Grüße, world")
    assert id_lines("-e", model, stdin="Grüße, world".encode()) == [expected]


def test_a_sentencepiece_style_model_from_a_huge_text_to_shards_and_back(tmp_path):
    """The text is read, encoded and decoded in many parts. Only the first gets a prefix."""
    ours, text = load(tmp_path, character_spec()), "".join(sample()).replace("▁", "") * 8
    (tmp_path / "a.txt").write_bytes(text.encode())
    run("tokenize", tmp_path / "a.txt", "-e", tmp_path / "tokenizer.json", "-o", tmp_path / "out")
    assert len(text) > 5_000_000
    is_same = documents_of(tmp_path / "out") == [ours.encode(text)]
    assert is_same and (run("decode", tmp_path / "out").stdout == text.encode()) is True
    shown = run("show", "-e", tmp_path / "tokenizer.json", stdin="word 文".encode()).stdout.decode()
    assert all(str(id) in shown for id in ours.encode("word 文"))


def test_chunk_writes_json_lines(enc):
    flags = ["--field=text", "-e", "cl100k_base", "--max-tokens=50", "--overlap=5"]
    lines = run("chunk", *flags, stdin=as_jsonl(sample(120))).stdout.splitlines()
    chunks = list(map(json.loads, lines))
    assert [(chunk["document"], chunk["chunk"], chunk["text"]) for chunk in chunks] == [
        (document, *chunk)
        for document, text in enumerate(sample(120))
        for chunk in enumerate(enc.chunks(text, 50, 5))
    ]
    for chunk in chunks:
        text = sample(120)[chunk["document"]].encode()[chunk["start"] : chunk["end"]].decode()
        assert (text, len(right_ids("cl100k_base", text))) == (chunk["text"], chunk["tokens"])
    assert "line 2: the character" in failure("chunk", "--lines", "-n1", stdin="a\n🦀".encode())


def on_a_terminal(*arguments, feed=lambda stdin: None, **variables):
    import pty

    ours, theirs = pty.openpty()
    environment = os.environ | {"TERM": "xterm"} | variables
    streams = {"stdin": subprocess.PIPE, "stdout": theirs, "stderr": theirs}
    with subprocess.Popen(
        [*COMMAND, *map(str, arguments)], env=environment, bufsize=0, **streams
    ) as run:
        os.close(theirs)
        feed(run.stdin)
        run.stdin.close()
        seen = b""
        with contextlib.suppress(OSError):
            while more := os.read(ours, 65536):
                seen += more
    os.close(ours)
    return seen.decode()


@needs_terminal
def test_show_colours_tokens_and_keeps_text_harmless():
    text = "hi\x1b[2J\x9b🦀"
    plain = on_a_terminal("show", "-t", text, NO_COLOR="1")
    assert plain.startswith(r"[hi]3686 [\u{1b}]215 ")
    assert r"[\xf0\x9f]" in plain
    assert not {"\x1b", "\x9b"} & set(plain)
    assert run("show", stdin=text.encode()).stdout.decode().strip() == plain.strip()
    coloured = on_a_terminal("show", "-t", text)
    assert coloured.index("\x1b[46m") < coloured.index("\x1b[43m")
    assert "\x1b[2J" not in coloured
    assert "\x1b" not in on_a_terminal("decode", feed=lambda stdin: stdin.write(b"215"))
    assert "\x1b" not in on_a_terminal("count", "no\x1b[2Jfile")


@needs_terminal
def test_a_long_job_shows_its_rate_and_sums_up(tmp_path):
    def slowly(stdin):
        for _ in range(15):
            stdin.write(b"a line\n")
            time.sleep(0.1)

    seen = on_a_terminal("tokenize", "--lines", "-o", tmp_path, feed=slowly)
    assert seen.count("B/s") > 1
    assert "15 documents, 30 tokens" in seen


def test_help_names_and_exit_codes():
    assert [line.split()[0] for line in run("list").stdout.decode().splitlines()] == [
        *corebpe.list_encoding_names()
    ]
    for command in ([], ["tokenize"], ["count"], ["decode"], ["chunk"], ["show"]):
        assert b"Examples:" in run(*command, "--help").stdout
    for shell in ("bash", "zsh", "fish", "powershell"):
        assert b"shard-tokens" in run("completions", shell).stdout
    assert "did you mean cl100k_base?" in failure("count", "-e", "cl100k", code=2)
    assert "tokenize" in failure("tokenise", code=2)


@pytest.mark.parametrize(("name", "lines"), [("a.jsonl", [1, 5]), ("a.parquet", [1, 4])])
def test_a_chunk_has_its_line_and_kept_fields_and_bad_records_are_skipped(tmp_path, name, lines):
    rows = [{"id": [f"\x9b{n}"], "text": text} for n, text in enumerate(["a", None, "🦀", "b"])]
    records = [json.dumps(row, ensure_ascii=False) for row in rows]
    (tmp_path / "a.jsonl").write_bytes("\n".join([records[0], "", *records[1:]]).encode())
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "a.parquet")
    job = ["chunk", tmp_path / name, "-n1", "--on-error=skip"]
    done = run(*job, "--keep=id")
    chunks = list(map(json.loads, done.stdout.splitlines()))
    assert [chunk["line"] for chunk in chunks] == lines
    assert [{"id": it["id"], "text": it["text"]} for it in chunks] == [rows[0], rows[3]]
    assert "\x9b" not in done.stdout.decode()
    assert b"2 documents, 2 skipped" in done.stderr
    assert "url" in failure(*job, "--keep=url")
    first = json.loads(run(*job, "--keep=text").stdout.splitlines()[0])
    assert first["text"] == first["record_text"] == "a"


def test_a_size_with_b_is_in_bytes():
    for size, limit in [("500B", 500), ("1kB", 1000), ("1KiB", 1024)]:
        error = failure("count", "--lines", "--max-record-bytes", size, stdin=b"a" * 2000)
        assert f"limit of {limit} bytes" in error


@pytest.mark.parametrize(
    "command", ["tokenize -o", "train --new-tokens=1 -o", "export -e gpt2 -o", "count"]
)
def test_a_url_is_not_taken_for_a_path(tmp_path, command):
    assert "this is a URL" in failure(*command.split(), "store://a/b", cwd=tmp_path, code=2)
    assert not list(tmp_path.iterdir())
