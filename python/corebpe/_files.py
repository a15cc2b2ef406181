"""Loads encodings from files and from the Hugging Face Hub."""

from __future__ import annotations

import os

from corebpe import _native
from corebpe._forks import importing
from corebpe.core import Encoding, _wrap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def from_file(path: str | os.PathLike[str], *, name: str | None = None) -> Encoding:
    """Load a tokenizer from a model's folder, or from a file that is recognized by its contents.

    The file may be a `tokenizer.json`, a `vocab.json` beside its `merges.txt`, a `tekken.json`,
    Llama 3's or Llama 4's `tokenizer.model`, or a file from `Encoding.save`. Raises `ValueError` if
    the file is damaged, or if corebpe cannot reproduce the tokenizer exactly.
    """
    core = _native.from_file(path)
    # The default name comes from the fingerprint, not the path. Equal tokenizers then have equal
    # pickles, so they share caches that are keyed by the pickle.
    return _wrap(name or f"custom-{core._fingerprint()[:12]}", core)


def from_pretrained(repo_id: str | os.PathLike[str], **hub_options: Any) -> Encoding:
    """Load the tokenizer of a model on the Hugging Face Hub, or in a local folder.

    `hub_options`, such as `revision`, `token`, `cache_dir` and `local_files_only`, go to
    `huggingface_hub.hf_hub_download`, whose cache and offline mode apply.
    """
    repo_id = os.fspath(repo_id)
    if os.path.exists(repo_id):
        return from_file(os.path.join(repo_id, hub_options.get("subfolder") or "").rstrip(os.sep))
    try:
        with importing:
            from huggingface_hub import hf_hub_download
            from huggingface_hub.utils import EntryNotFoundError
    except ImportError as error:
        raise ImportError("from_pretrained needs: pip install huggingface_hub") from error

    failures: list[Exception] = []

    def download(name: str) -> str | None:
        try:
            return str(hf_hub_download(repo_id, name, **hub_options))
        except EntryNotFoundError as error:
            failures.append(error)
            return None

    for name in _native.FILES_OF_A_MODEL:
        if path := download(name):
            if name in ("vocab.json", "encoder.json"):
                download("merges.txt" if name == "vocab.json" else "vocab.bpe")
                download("tokenizer_config.json")
            return from_file(path, name=repo_id)
    raise FileNotFoundError(
        f"No tokenizer was found for {repo_id!r}, on the Hub or in its cache: {failures[0]}"
    ) from failures[0]
