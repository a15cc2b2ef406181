"""Models by their name on the Hub: from the real one, a local mock of it, and its cache."""

import hashlib
import http.server
import importlib
import json
import os
import sys
import threading

import pytest
from huggingface_hub import hf_hub_download

import corebpe
import models
from command import failure, id_lines, run
from specs import added, spec
from support import run_script

NEEDS_NO_RECORD = {"eos_token": "<end>", "added_tokens_decoder": {}}
CHAT = [{"role": "user", "content": ""}]


class Hub(http.server.BaseHTTPRequestHandler):
    """Serves `server.files` as the newest commit. A number there is a status to fail with."""

    def do_HEAD(self):
        server, is_api = self.server, self.path.startswith("/api/")
        revision, _, name = self.path.split("/revision/" if is_api else "/resolve/")[-1].partition(
            "/"
        )
        commit = server.commit if revision == "main" else revision
        files = server.files if commit == server.commit else server.earlier.get(commit, {})
        listing = {"id": "org/model", "siblings": [{"rfilename": name} for name in files]}
        file = json.dumps(listing) if is_api and server.has_api else files.get(name, 404)
        file = 401 if server.is_gated and not is_api else file
        body = b"" if isinstance(file, int) else file.encode()
        self.send_response(file if isinstance(file, int) else 200)
        self.send_header("Content-Length", str(len(body)))
        if file == 401:
            self.send_header("X-Error-Code", "GatedRepo")
        elif body or (file == 404 and server.has_api):
            self.send_header("X-Repo-Commit", commit)
            self.send_header(*("ETag", sha(body)) if body else ("X-Error-Code", "EntryNotFound"))
        self.end_headers()
        if name == server.pushes_after:
            server.earlier[server.commit], server.pushes_after = server.files, None
            server.commit, server.files = "b" * 40, server.next_files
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
        server.commit, server.earlier, server.pushes_after = "a" * 40, {}, None
        server.has_api, server.is_gated = True, False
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
    hub.has_api = not is_mirror
    del hub.files["tokenizer.json"], hub.files["tokenizer_config.json"]
    online = load(hub)
    assert load(hub, local_files_only=True).fingerprint() == online.fingerprint()
    hub.files = {}
    with pytest.raises(FileNotFoundError, match="No tokenizer was found"):
        corebpe.from_pretrained("org/other", **hub.options)


@pytest.mark.parametrize("has_api", [True, False])
def test_a_gated_model_that_is_in_the_cache_needs_no_token(hub, has_api):
    hub.has_api, hub.is_gated = has_api, True
    with pytest.raises(OSError, match="401"):
        load(hub)
    hub.is_gated = False
    first = load(hub)
    hub.is_gated = True
    assert load(hub).fingerprint() == first.fingerprint()


def test_a_gated_model_whose_cache_has_no_records(hub):
    for name in ("tokenizer.json", "tokenizer_config.json"):
        hf_hub_download("org/model", name, **hub.options)
    assert load(hub, local_files_only=True).eos_token_id == 4001
    hub.is_gated = True
    assert load(hub).eos_token_id == 4001


@pytest.mark.parametrize("has_api", [True, False])
@pytest.mark.parametrize(
    "name", ["chat_template.jinja", "additional_chat_templates/tool_use.jinja"]
)
def test_a_template_that_fails_to_download_is_an_error(hub, name, has_api):
    hub.has_api = has_api
    hub.files["tokenizer_config.json"] = json.dumps(NEEDS_NO_RECORD | {"chat_template": "old"})
    hub.files |= {"chat_template.jinja": "new", name: 403}
    for offline in (False, True):
        with pytest.raises(OSError, match="not in the cache"):
            load(hub, local_files_only=offline)


def test_named_templates_online_offline_and_in_the_command(hub, tmp_path):
    hub.files |= {"chat_template.jinja": "A", "additional_chat_templates/rag.jinja": "R"}
    for offline in (False, True):
        assert load(hub, local_files_only=offline).render_chat(CHAT, chat_template="rag") == "R"
    env = os.environ | {"HF_HUB_CACHE": "${SCRATCH}/cache", "SCRATCH": str(tmp_path)}
    run("export", "-e", "org/model", "-o", tmp_path / "out", env=env)
    assert corebpe.from_file(tmp_path / "out").render_chat(CHAT, chat_template="rag") == "R"


@pytest.mark.parametrize("has_json", [True, False])
def test_all_files_come_from_one_commit(hub, has_json):
    newer = spec(added_tokens=[added("<a>"), added("<b>"), added("<stop>")])
    config = json.dumps(NEEDS_NO_RECORD | {"eos_token": "<stop>"})
    hub.next_files = hub.files | {
        "tokenizer.json": json.dumps(newer),
        "tokenizer_config.json": config,
    }
    if has_json:
        hf_hub_download("org/model", "tokenizer.json", **hub.options)
    else:
        del hub.files["tokenizer.json"]
    hub.pushes_after = "tokenizer.json"
    assert load(hub).eos_token_id == (4001 if has_json else 4002)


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
    monkeypatch.delitem(sys.modules, "corebpe._constructors.hub", raising=False)
    monkeypatch.delattr(importlib.import_module("corebpe._constructors"), "hub", raising=False)
    with pytest.raises(ImportError, match="pip install huggingface_hub"):
        corebpe.from_pretrained("org/model")
