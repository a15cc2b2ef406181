"""Which files a job reads: each input once, nothing else, and none that changes meanwhile."""

import glob
import json
import os
import signal
import subprocess

import pytest

from command import (
    COMMAND,
    as_jsonl,
    documents_of,
    failure,
    frozen_in_mid_job,
    id_lines,
    needs_linux,
    needs_unix,
    run,
)
from support import right_ids


@pytest.fixture(autouse=True)
def in_a_new_folder(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def write(folder, *names):
    """Makes files that each hold their own name, and returns their ids."""
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)
    return [right_ids("o200k_base", name) for name in names]


@needs_unix
@pytest.mark.parametrize("inputs", ["data", "data/**/*.txt", "data/**", "data/*", "data/**/**/*"])
def test_a_file_is_read_once_however_many_links_lead_to_it(tmp_path, inputs):
    ids = write(tmp_path, "data/a.txt", "data/b/c.txt")
    os.symlink(".", "data/latest")
    os.symlink("..", "data/b/up")
    os.symlink("a.txt", "data/same.txt")
    os.link("data/a.txt", "data/twin.txt")
    assert id_lines(inputs) == ids


def test_inputs_that_overlap_are_read_once_unless_named_twice(tmp_path):
    ids = write(tmp_path, "data/a.txt", "data/b.txt")
    assert id_lines("data", "data/a.txt", "./data/*.txt") == ids
    assert b"read only once" in run("count", "data", "data/a.txt").stderr
    assert id_lines("data", "data") == ids * 2
    assert b"read twice" in run("count", "data", "data").stderr


@needs_linux
def test_a_glob_meets_names_that_are_not_utf8(tmp_path):
    ids = write(tmp_path, "a.txt")
    (tmp_path / os.fsdecode(b"caf\xe9.txt")).write_text("a")
    assert id_lines("a*") == ids
    assert id_lines("*.txt") == id_lines("**/*.txt") == [*ids, [64]]


@needs_unix
@pytest.mark.parametrize(
    "pattern",
    [
        "?.txt",
        "[é中].txt",
        "[!é].txt",
        "[^é].txt",
        "中*",
        "*{x}*",
        "*\\*",
        ".*",
        "**/?.txt",
        "*/../a.txt",
    ],
)
def test_a_glob_matches_what_it_does_in_python(tmp_path, pattern):
    names = ["a.txt", "é.txt", "中.txt", "中文.txt", "{x}.txt", "a\\b", ".b.txt", "d/e/ß.txt"]
    write(tmp_path, *names, ".hidden/c.txt/.d")
    matched = glob.glob(pattern, root_dir=tmp_path, recursive=True)
    files = json.loads(run("count", "--json", pattern, cwd=tmp_path).stdout)["files"]
    assert sorted(file["path"] for file in files) == sorted(set(matched) - {".hidden"}) != []


@needs_unix
def test_two_stars_follow_a_link_out_of_the_folder_and_must_stand_alone(tmp_path):
    ids = write(tmp_path, "data/in/a.txt", "data/other/b.txt")
    os.symlink("..", "data/in/up")
    assert id_lines("data/in/**/*.txt") == ids
    assert "by itself" in failure("count", "data/**.txt", code=2)


@pytest.mark.parametrize("inputs", ["data", "data/*", "data/**/*"])
def test_bookkeeping_is_not_read_but_other_underscores_are(tmp_path, inputs):
    ids = write(tmp_path, "data/__init__.py", "data/_index.md", "data/_posts/a.md", "data/part-0")
    others = ["_SUCCESS", "_metadata", "_committed_123", "_temporary/0/part-1", ".part-0.crc"]
    write(tmp_path / "data", *others)
    assert id_lines(inputs) == ids
    assert id_lines("data/_SUCCESS") == [right_ids("o200k_base", "_SUCCESS")]


@needs_unix
@pytest.mark.parametrize("command", [["tokenize"], ["chunk", "-n9"]])
def test_standard_output_is_never_an_input(tmp_path, command):
    write(tmp_path, "data/a.txt")
    alone = run(*command, "data").stdout
    for inputs, code in [("data", 0), ("data/z.txt", 2)]:
        with open("data/z.txt", "ab") as out:
            assert subprocess.call([*COMMAND, *command, inputs], stdout=out) == code
        assert (tmp_path / "data/z.txt").read_bytes() == alone


@pytest.mark.parametrize("out", ["data/shards", "data"])
def test_shards_inside_the_input_folder_are_not_read(tmp_path, out):
    ids = write(tmp_path, "data/a.txt", "data/z.txt")
    for flags in ([], ["--resume"], ["--overwrite"]):
        run("tokenize", "data", "-o", out, "-f", "jsonl", *flags)
        assert documents_of(tmp_path / out) == ids


def replace_with_the_same_size_and_time(path):
    other, times = path.with_name("other"), path.stat()
    other.write_bytes(path.read_bytes().replace(b"a", b"b"))
    os.utime(other, ns=(times.st_atime_ns, times.st_mtime_ns))
    other.replace(path)


CHANGES = {
    "emptied": lambda path: path.write_bytes(b""),
    "grown": lambda path: path.write_bytes(path.read_bytes() + as_jsonl(["a"])),
    "rewritten": lambda path: path.write_bytes(path.read_bytes().replace(b"a", b"b")),
    "replaced": replace_with_the_same_size_and_time,
    "removed": lambda path: path.unlink(),
}


@needs_unix
@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("name", ["before.jsonl", "during.jsonl", "later.jsonl"])
def test_an_input_that_changes_fails_the_job_even_if_it_skips(tmp_path, name, change):
    for file, count in [("before", 9), ("during", 300_000), ("later", 9)]:
        (tmp_path / f"{file}.jsonl").write_bytes(b'{"text": "a few words of a text"}\n' * count)
    job = ["tokenize", "*.jsonl", "--shard-tokens=10k", "--on-error=skip", "-o"]
    process = frozen_in_mid_job(job, tmp_path / "out", stderr=subprocess.PIPE, text=True)
    CHANGES[change](tmp_path / name)
    process.send_signal(signal.SIGCONT)
    assert f"corebpe: {name}: " in process.communicate()[1]
    assert process.returncode == 1
    assert not (tmp_path / "out" / "manifest.json").exists()


@needs_linux
def test_an_unreadable_file_or_folder_is_named_with_the_cause(tmp_path):
    ids = write(tmp_path, "data/a.txt", "data/b/c.txt")
    os.chmod("data/b/c.txt", 0)
    error = failure("tokenize", "data", obeys_permissions=True)
    assert "c.txt: the file cannot be read: Permission denied" in error
    assert id_lines("data", "--on-error=skip", obeys_permissions=True) == ids[:1]
    os.chmod("data/b", 0)
    for inputs in ("data", "data/**/*.txt"):
        assert "b: Permission denied" in failure("tokenize", inputs, obeys_permissions=True)
    os.chmod("data/b", 0o755)


TREE = ["README.md", "a.txt", "old/b.txt", "old/deep/c.txt", "new/b.txt", "new/d.log"]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("data --include *.txt", ["a.txt", "new/b.txt", "old/b.txt", "old/deep/c.txt"]),
        ("data --include *.md --include new", ["README.md", "new/b.txt", "new/d.log"]),
        ("data --include *.txt --exclude old/ --exclude a.*", ["new/b.txt"]),
        ("data --include old/*.txt", ["old/b.txt"]),
        ("data --include **/deep/**", ["old/deep/c.txt"]),
        ("./data --exclude data/old --exclude ./data/*.*", ["new/b.txt", "new/d.log"]),
        ("data/new --exclude new --exclude **/data/** --exclude *.log", ["new/b.txt"]),
        ("data/**/*.txt --exclude old", ["a.txt", "new/b.txt"]),
        ("data/old data/new data/a.txt --include *.log", ["new/d.log", "a.txt"]),
    ],
)
def test_globs_choose_among_the_files_of_a_folder(tmp_path, arguments, expected):
    for name in TREE:
        (tmp_path / "data" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "data" / name).write_text("a")
    files = json.loads(run("count", "--json", *arguments.split(), cwd=tmp_path).stdout)["files"]
    assert [file["path"].partition("data/")[2] for file in files] == expected


@needs_unix
def test_globs_are_checked_and_what_they_leave_out_is_not_touched(tmp_path):
    (tmp_path / "a.txt").write_text("a")
    (tmp_path / "broken.log").symlink_to("nowhere")
    assert id_lines(tmp_path, "--include=*.txt") == id_lines(tmp_path, "--exclude=*.log") == [[64]]
    for folder, pattern in [(".", tmp_path / "*.log"), (tmp_path, f"{tmp_path.name}/*.log")]:
        cwd = tmp_path if folder == "." else tmp_path.parent
        assert not run("count", folder, "--exclude", pattern, cwd=cwd).stderr
    assert (
        b"*.md: this glob matches nothing"
        in run("count", tmp_path / "*.txt", "--exclude=*.md").stderr
    )
    assert "leave no files" in failure("count", tmp_path, "--include=*.md")
    for pattern, message in [("[", "not a glob"), ("*.{a,b}", "braces"), ("", "is empty")]:
        assert message in failure("count", tmp_path, "--exclude", pattern, code=2)
