"""Loads encodings from files and from the Hugging Face Hub."""

from __future__ import annotations

import os

from corebpe import _native
from corebpe._process import importing, public
from corebpe.core import Encoding, _wrap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


@public
def from_file(path: str | os.PathLike[str], *, name: str | None = None) -> Encoding:
    """Load a tokenizer from a model's folder, or from a file that is recognized by its contents.

    The file may be a `tokenizer.json`, a SentencePiece model, a GGUF file, a `vocab.json` beside
    its `merges.txt`, a `tekken.json`, the rank file of Llama 3, Llama 4 or Kimi, or a file from
    `Encoding.save`. The configuration in the same folder brings the special tokens and the chat
    template. Raises `ValueError` if a file is damaged, or if corebpe cannot reproduce the tokenizer
    exactly.
    """
    return _with_name(name, _native.from_file(path))


def _with_name(name: str | None, core: _native.CoreBPE) -> Encoding:
    # The default name comes from the fingerprint, not the path. Equal tokenizers then have equal
    # pickles, so they share caches that are keyed by the pickle.
    return _wrap(name or f"custom-{core._fingerprint()[:12]}", core)


@public
def from_pretrained(repo_id: str | os.PathLike[str] | Any, **hub_options: Any) -> Encoding:
    """Load the tokenizer of a model on the Hugging Face Hub, or in a local folder.

    `repo_id` may also be a transformers tokenizer. The result is a copy of that as it is now, with
    its added tokens and its chat template, and gives exactly its ids.

    `hub_options`, such as `revision`, `token`, `cache_dir` and `local_files_only`, go to
    `huggingface_hub.hf_hub_download`, whose cache and offline mode apply. Raises `OSError` if a
    file that the model may have can be neither downloaded nor found in the cache.
    """
    if not isinstance(repo_id, str | os.PathLike):
        if hub_options:
            raise TypeError(f"This tokenizer is loaded already; drop {', '.join(hub_options)}")
        with importing:
            from corebpe._transformers import live

        return _with_name(None, live.load(repo_id))
    repo_id = os.fspath(repo_id)
    if os.path.exists(repo_id):
        return from_file(os.path.join(repo_id, hub_options.get("subfolder") or "").rstrip(os.sep))
    with importing:
        from corebpe._constructors import hub

    return _wrap(repo_id, hub.load(repo_id, hub_options))
