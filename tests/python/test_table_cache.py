"""Compiled tables are kept between processes, and whatever happens to them costs only time."""

import json
import os
import pickle
import shutil
import subprocess

import pytest
from tokenizers import Tokenizer

import corebpe
import models
from command import COMMAND, id_lines, needs_linux, needs_unix, run
from support import run_script, sample
from test_gguf import FOLDER

TEXT = "Hello zyzzyva 中文 𠀀 12345<|im_end|> and <extra>\n"
LOAD = """
    import json, pickle, sys, corebpe
    load = lambda path: pickle.load(open(path, "rb"))
    enc = (load if sys.argv[1].endswith(".pickle") else corebpe.from_file)(sys.argv[1])
    ids = enc.encode(sys.argv[2], allowed_special="all")
    is_mapped = sys.platform != "linux" or ".tables" in open("/proc/self/maps").read()
    print(json.dumps([ids, enc.decode(ids), enc.eos_token_id, enc.fingerprint(), is_mapped]))
"""


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("COREBPE_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def model(tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    for name in ("tokenizer.json", "tokenizer_config.json"):
        shutil.copy(models.file("smollm2", name), folder / name)
    return folder


def right(model):
    return Tokenizer.from_file(str(model / "tokenizer.json")).encode(TEXT).ids


def ids(path, **options):
    return id_lines("-e", path, "--allow-special", stdin=TEXT.encode(), **options)[0]


def loaded(tmp_path, path, **env):
    return json.loads(run_script(tmp_path, LOAD, path, TEXT, env=env))


def identities(cache):
    return {path.name: path.stat().st_ino for path in cache.iterdir()}


def change(path, edit):
    """Rewrites a JSON file, and keeps its size and times."""
    times, spec = path.stat(), json.loads(path.read_bytes())
    edit(spec)
    contents = json.dumps(spec, ensure_ascii=False, separators=(",", ":")).encode()
    path.write_bytes(contents.ljust(times.st_size))
    os.utime(path, ns=(times.st_atime_ns, times.st_mtime_ns))


SOURCES = {
    "tokenizer.json": lambda: models.file("roberta"),
    "vocab.json": lambda: models.file("gpt2", "merges.txt") and models.file("gpt2", "vocab.json"),
    "sentencepiece": lambda: models.in_package("mistral_common", "data/tokenizer.model.v1"),
    "gguf": lambda: FOLDER / "ggml-vocab-gemma-4.gguf",
}


@pytest.mark.parametrize("kind", SOURCES)
def test_a_later_process_maps_the_same_tokenizer_and_writes_nothing(tmp_path, cache, kind):
    path = SOURCES[kind]()
    *compiled, _ = loaded(tmp_path, path, COREBPE_CACHE_DIR="off")
    assert not cache.exists()
    assert loaded(tmp_path, path) == [*compiled, True]
    written = identities(cache)
    (tmp_path / "a.pickle").write_bytes(pickle.dumps(corebpe.from_file(path)))
    assert loaded(tmp_path, path) == loaded(tmp_path, tmp_path / "a.pickle") == [*compiled, True]
    assert (identities(cache), len(written)) == (written, 2)


def test_a_change_to_any_source_file_is_seen(tmp_path, cache, model):
    before = ids(model)
    assert before == right(model)
    change(model / "tokenizer.json", lambda spec: spec["model"].update(merges=[]))
    assert ids(model) == right(model) != before

    change(model / "tokenizer_config.json", lambda spec: spec.update(eos_token="<|endoftext|>"))
    assert loaded(tmp_path, model)[2] == 0
    change(model / "tokenizer_config.json", lambda spec: spec.pop("added_tokens_decoder"))
    assert 49152 not in ids(model)
    (model / "added_tokens.json").write_text('{"<extra>": 49152}')
    assert 49152 in ids(model)
    (model / "added_tokens.json").unlink()
    assert 49152 not in ids(model / "tokenizer.json")


def test_a_change_to_a_file_beside_the_one_named_is_seen(tmp_path, cache):
    for name in ("vocab.json", "merges.txt"):
        shutil.copy(models.file("gpt2", name), tmp_path / name)
    vocab = tmp_path / "vocab.json"
    assert ids(vocab)[0] == 15496
    (tmp_path / "tokenizer_config.json").write_text('{"add_prefix_space": true}')
    assert ids(vocab)[0] == 18435
    (tmp_path / "merges.txt").write_text("#version: 0.2\n")
    assert ids(vocab)[:2] == [220, 39]


def test_a_change_to_a_gguf_header_is_seen(tmp_path, cache):
    contents = (FOLDER / "ggml-vocab-gpt-2.gguf").read_bytes()
    (tmp_path / "a.gguf").write_bytes(contents + bytes(1 << 20))
    assert id_lines("-e", tmp_path / "a.gguf", stdin=b" gazed") == [[50255]]
    (tmp_path / "a.gguf").write_bytes(contents.replace("Ġg azed".encode(), "Ġg azes".encode()))
    run("tokenize", "-e", tmp_path / "a.gguf", code=1)


@needs_unix
def test_a_tokenizer_from_a_pipe_is_always_read(tmp_path, cache):
    (tmp_path / "a.txt").write_text("Hello")
    for model, row in [("gpt2", [15496]), ("roberta", [0, 31414, 2])] * 2:
        contents = models.file(model).read_bytes()
        assert id_lines(tmp_path / "a.txt", "-e", "/dev/stdin", stdin=contents) == [row]


def flip(path, at):
    contents = bytearray(path.read_bytes())
    contents[int(at * (len(contents) - 1))] ^= 1
    path.write_bytes(contents)


@needs_unix
def test_a_bad_entry_is_rebuilt(tmp_path, cache, model):
    ids(models.file("gpt2"))
    foreign = {path.suffix: path.rename(tmp_path / path.name) for path in cache.iterdir()}
    ids(model)
    whole, expected = {path: path.read_bytes() for path in cache.iterdir()}, right(model)
    for damage in [
        *(lambda path, at=at: flip(path, at) for at in (0, 0.3, 0.7, 1)),
        *(lambda path, size=size: os.truncate(path, size) for size in (0, 63, 100, 1 << 36)),
        lambda path: shutil.copy(foreign[path.suffix], path),
        lambda path: path.chmod(0o666),
        lambda path: (path.unlink(), os.mkfifo(path)),
    ]:
        for path in whole:
            damage(path)
        assert ids(model) == expected
        assert {path: path.read_bytes() for path in cache.iterdir()} == whole
        assert {path.stat().st_mode & 0o777 for path in whole} == {0o600}
    assert cache.stat().st_mode & 0o777 == 0o700


def test_many_processes_may_start_at_once(tmp_path, cache, model):
    (tmp_path / "a.txt").write_bytes(TEXT.encode())
    command = [*COMMAND, "tokenize", tmp_path / "a.txt", "-e", model, "--allow-special"]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(24)]
    outputs = {process.communicate(timeout=120)[0] for process in processes}
    assert [list(map(int, output.split())) for output in outputs] == [right(model)]
    assert sorted(path.suffix for path in cache.iterdir()) == [".shortcut", ".tables"]


@needs_linux
def test_a_disk_that_takes_nothing_costs_only_time(cache, model):
    import resource

    limit = (resource.RLIMIT_FSIZE, (100_000, 100_000))
    assert ids(model, preexec_fn=lambda: resource.setrlimit(*limit)) == right(model)
    assert not list(cache.glob("*.tables*"))
    cache.chmod(0o500)
    assert ids(model, obeys_permissions=True) == right(model)
    assert not list(cache.glob("*.tables*"))
    shutil.rmtree(cache)
    cache.write_text("a file")
    assert ids(model) == right(model)


def test_the_least_recently_used_files_make_room_and_no_others_are_touched(cache, model):
    ids(models.file("gpt2"))
    used = identities(cache)
    for path in cache.iterdir():
        os.utime(path, (0, 0))
    fillers = [cache / f"corebpe-{age:032x}.tables" for age in range(3)]
    for age, path in enumerate([*fillers, cache / "mine.tables"]):
        path.touch()
        os.truncate(path, 200 << 20)
        os.utime(path, (1000 - age, 1000 - age))
    ids(models.file("gpt2"))
    ids(model)
    assert [path.exists() for path in fillers] == [True, True, False]
    assert identities(cache).items() > used.items()

    assert f"{cache}\ntokenizers  4\n".encode() in run("cache").stdout
    assert b"tokenizers  0\nsize        0 B of 512" in run("cache", "--clear").stdout
    assert list(identities(cache)) == ["mine.tables"]
    assert b"is off" in run("cache", env=os.environ | {"COREBPE_CACHE_DIR": ""}).stdout


@needs_linux
def test_a_worker_shares_its_tables_and_outlives_them(tmp_path, cache):
    encoding = corebpe.from_file(models.file("deepseek"))
    (tmp_path / "a.pickle").write_bytes(pickle.dumps((pickle.dumps(encoding), sample(2000))))
    worker = """
        import os, pickle, shutil, sys, numpy, support
        stored, texts = pickle.load(open(sys.argv[1], "rb"))
        before, encoding = support.private_mib(), pickle.loads(stored)
        count = lambda: sum(len(encoding.encode_batch_flat([text])[0]) for text in texts)
        first = count()
        print(support.private_mib() - before)
        shutil.rmtree(os.environ["COREBPE_CACHE_DIR"])
        assert count() == first
    """
    run("count", "-e", models.file("deepseek"))
    assert float(run_script(tmp_path, worker, tmp_path / "a.pickle")) < 10


@needs_unix
def test_the_default_folder_is_in_the_users_cache(tmp_path):
    env = {name: value for name, value in os.environ.items() if name != "COREBPE_CACHE_DIR"}
    shown = run("cache", env=env | {"XDG_CACHE_HOME": str(tmp_path)}).stdout
    assert str(tmp_path / "corebpe").encode() in shown
