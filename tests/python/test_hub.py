"""Models by their name on the Hub: from the real one, a local mock of it, and its cache."""

import hashlib
import http.server
import json
import os
import sys
import threading

import pytest

import corebpe
import models
from command import failure, id_lines, run
from specs import added, spec
from support import run_script

COMMIT = "a" * 40
NEEDS_NO_RECORD = {"eos_token": "<end>", "added_tokens_decoder": {}}


class Hub(http.server.BaseHTTPRequestHandler):
    """Serves `server.files`. A number there is a status to fail with."""

    def do_HEAD(self):
        file = self.server.files.get(self.path.split("/resolve/")[-1].partition("/")[2], 404)
        body = b"" if isinstance(file, int) else file.encode()
        self.send_response(file if isinstance(file, int) else 200)
        self.send_header("Content-Length", str(len(body)))
        if body or (file == 404 and not self.server.is_mirror):
            self.send_header("X-Repo-Commit", COMMIT)
            self.send_header(*("ETag", sha(body)) if body else ("X-Error-Code", "EntryNotFound"))
        self.end_headers()
        return body

    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def log_message(self, *_):
        pass


def sha(body):
    return hashlib.sha256(body).hexdigest()


@pytest.fixture
def hub(tmp_path):
    """A model with both a tokenizer.json and the older pair of files, which mean something else."""
    whole = spec(added_tokens=[added("<|endoftext|>"), added("<end>")])
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.is_mirror = False
        server.files = {
            "tokenizer.json": json.dumps(whole),
            "tokenizer_config.json": json.dumps(NEEDS_NO_RECORD),
            "vocab.json": json.dumps(whole["model"]["vocab"]),
            "merges.txt": "\n".join(map(" ".join, whole["model"]["merges"])),
        }
        server.options = {
            "endpoint": f"http://127.0.0.1:{server.server_port}",
            "cache_dir": tmp_path / "cache",
        }
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def load(hub, **options):
    return corebpe.from_pretrained("org/model", **hub.options, **options)


@pytest.mark.parametrize("name", ["tokenizer.json", "tokenizer_config.json"])
def test_a_failed_download_is_an_error_online_and_offline(hub, name, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _: None)  # huggingface_hub waits, and tries again.
    file, hub.files[name] = hub.files[name], 503
    for offline in (False, True):
        with pytest.raises(OSError, match=name):
            load(hub, local_files_only=offline)
    hub.files[name] = file
    assert load(hub).eos_token_id == 4001


@pytest.mark.parametrize("is_mirror", [False, True])
def test_a_file_that_the_model_lacks_is_remembered(hub, is_mirror):
    hub.is_mirror = is_mirror
    del hub.files["tokenizer.json"], hub.files["tokenizer_config.json"]
    online = load(hub)
    assert load(hub, local_files_only=True).fingerprint() == online.fingerprint()
    hub.files = {}
    with pytest.raises(FileNotFoundError, match="No tokenizer was found"):
        corebpe.from_pretrained("org/other", **hub.options)


def test_the_command_finds_a_model_in_the_cache(hub, tmp_path):
    job = ("-e", "org/model", "--eos")
    options = {"env": os.environ | {"HF_HUB_CACHE": str(tmp_path / "cache")}, "stdin": b"word"}
    assert 'from_pretrained("org/model")' in failure("tokenize", *job, **options)
    expected = [*load(hub).encode("word"), 4001]
    assert id_lines(*job, **options) == [expected]
    assert not run("tokenize", *job, **options).stderr

    next((tmp_path / "cache").glob("*/snapshots/*/tokenizer_config.json")).unlink()
    assert "without tokenizer_config.json" in failure("tokenize", *job, **options)


def test_the_real_hub_online_and_offline(tmp_path):
    online = corebpe.from_pretrained(models.ON_THE_HUB["smollm2"])
    assert (online.bos_token_id, online.eos_token_id) == (1, 2)
    folder = models.file("smollm2").parent
    assert corebpe.from_pretrained(folder).fingerprint() == online.fingerprint()
    source = """
        import corebpe, models, pytest
        print(corebpe.from_pretrained(models.ON_THE_HUB["smollm2"]).fingerprint())
        with pytest.raises(FileNotFoundError, match="not/cached"):
            corebpe.from_pretrained("not/cached")
    """
    offline = run_script(tmp_path, source, env={"HF_HUB_OFFLINE": "1"})
    assert offline.strip() == online.fingerprint()


def test_from_pretrained_names_its_dependency(monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    monkeypatch.delitem(sys.modules, "corebpe._hub", raising=False)
    monkeypatch.delattr(corebpe, "_hub", raising=False)
    with pytest.raises(ImportError, match="pip install huggingface_hub"):
        corebpe.from_pretrained("org/model")
