"""Downloads the files of one model from the Hugging Face Hub.

A file counts as missing only if the Hub says so, or said so earlier. Any other failure is raised,
since going on without the file could give other ids.
"""

from __future__ import annotations

import os
import posixpath
from typing import Any

from corebpe import _native

try:
    from huggingface_hub import constants, hf_hub_download
    from huggingface_hub.utils import EntryNotFoundError, LocalEntryNotFoundError
except ImportError as error:
    raise ImportError("from_pretrained needs: pip install huggingface_hub") from error


def load(repo_id: str, options: dict[str, Any]) -> _native.CoreBPE:
    """The tokenizer of a model. `options` go to `hf_hub_download`."""
    cache = os.path.expanduser(options.get("cache_dir") or constants.HF_HUB_CACHE)
    revision = options.get("revision") or "main"
    missing_on_mirror = []

    def fetch(name: str) -> str | None:
        file = posixpath.join(options.get("subfolder") or "", name)
        try:
            return str(hf_hub_download(repo_id, name, **options))
        except LocalEntryNotFoundError as error:
            # A mirror answers with a plain 404, which huggingface_hub takes for a failure.
            if getattr(getattr(error.__cause__, "response", None), "status_code", None) == 404:
                missing_on_mirror.append(file)
            elif name.endswith(".jinja"):
                pass  # Only chats need a template, and they fail without one.
            elif not _native.is_recorded_as_missing(cache, repo_id, revision, file):
                raise FileNotFoundError(
                    f"{file} of {repo_id!r} is not in the cache and could not be downloaded, so "
                    f"the tokenizer may be incomplete. Load it once while the Hub can be reached, "
                    f"or pass a folder that has all its files. The cause: {error}"
                ) from error
        except EntryNotFoundError:
            pass
        return None

    core = _native.from_model(fetch)
    if core is None:
        raise FileNotFoundError(f"No tokenizer was found for {repo_id!r}; check the model's name")
    for file in missing_on_mirror:
        _native.record_as_missing(cache, repo_id, revision, file)
    return core
