"""Downloads the files of one model from the Hugging Face Hub, all from one commit.

A file counts as missing only if the Hub says so, or said so earlier. Any other failure is raised,
since going on without the file could give other ids.
"""

from __future__ import annotations

import os
import posixpath
import re
from pathlib import Path
from typing import Any

from corebpe import _native

try:
    from huggingface_hub import HfApi, constants, hf_hub_download
    from huggingface_hub.utils import EntryNotFoundError, HfHubHTTPError, LocalEntryNotFoundError
except ImportError as error:
    raise ImportError("from_pretrained needs: pip install huggingface_hub") from error

_IN_SNAPSHOT = re.compile(r".*/snapshots/([0-9a-f]{40})/")


def load(repo_id: str, options: dict[str, Any]) -> _native.CoreBPE:
    """The tokenizer of a model. `options` go to `hf_hub_download`."""
    model = _Model(repo_id, options)
    core = _native.from_model(model.fetch, model.names_in)
    if core is not None and model.may_have_mixed_commits:
        core = _native.from_model(model.fetch, model.names_in)
    if core is None:
        raise FileNotFoundError(f"No tokenizer was found for {repo_id!r}; check the model's name")
    return core


class _Model:
    """The first file that is found decides the commit. It may come from the cache."""

    def __init__(self, repo_id: str, options: dict[str, Any]) -> None:
        self._repo_id, self._options = repo_id, options
        self._cache = os.path.expanduser(options.get("cache_dir") or constants.HF_HUB_CACHE)
        self._subfolder: str = options.get("subfolder") or ""
        self._revision: str = options.get("revision") or "main"
        self._snapshot: Path | None = None
        self._listed: set[str] | None = None
        self.may_have_mixed_commits = False
        """Whether a file was found missing before the commit was known."""

    def fetch(self, name: str, must_know: bool) -> str | None:
        """The path of a file. Unless `must_know`, it counts as missing if no one can be asked."""
        file = posixpath.join(self._subfolder, name)
        is_unlisted = self._listed is not None and file not in self._listed
        if is_unlisted or (self._snapshot and self._was_missing(file)):
            return self._note_missing(file)
        try:
            options = self._options | {"revision": self._revision}
            path = str(hf_hub_download(self._repo_id, name, **options))
        except LocalEntryNotFoundError as error:
            status = getattr(getattr(error.__cause__, "response", None), "status_code", None)
            # A mirror answers with a plain 404, which huggingface_hub takes for a failure.
            if status == 404 or self._was_missing(file):
                return self._note_missing(file)
            if must_know or status or self._listed:
                raise FileNotFoundError(
                    f"{file} of {self._repo_id!r} is not in the cache and could not be downloaded, "
                    f"so the tokenizer may be incomplete. Load it once while the Hub can be "
                    f"reached, or pass a folder that has all its files. The cause: {error}"
                ) from error
            return None
        except EntryNotFoundError:
            return self._note_missing(file)
        except HfHubHTTPError as error:
            # Without a token, the Hub refuses every file of a gated model, even one that it lacks.
            is_refused = error.response is not None and error.response.status_code in (401, 403)
            is_listed_template = self._listed and name.endswith(".jinja")
            if is_refused and (self._was_missing(file) or not (must_know or is_listed_template)):
                return None
            raise
        if not self._snapshot and (found := _IN_SNAPSHOT.match(Path(path).as_posix())):
            self._snapshot, self._revision = Path(found[0]), found[1]
            self._listed = self._list_files()
        return path

    def names_in(self, folder: str) -> list[str]:
        """The files in one of the model's folders, from the Hub, or else from the cache."""
        folder = posixpath.join(self._subfolder, folder)
        if self._listed is None:
            return (
                [path.name for path in self._snapshot.glob(f"{folder}/*")] if self._snapshot else []
            )
        return [name for parent, name in map(posixpath.split, self._listed) if parent == folder]

    def _list_files(self) -> set[str] | None:
        if self._options.get("local_files_only"):
            return None
        api = HfApi(self._options.get("endpoint"), self._options.get("token"))
        timeout = self._options.get("etag_timeout") or constants.HF_HUB_ETAG_TIMEOUT
        try:
            files = api.model_info(self._repo_id, revision=self._revision, timeout=timeout).siblings
        except Exception:  # Each version has its own HTTP client. Each file is then asked for.
            return None
        return {file.rfilename for file in files} if files else None

    def _was_missing(self, file: str) -> bool:
        return _native.is_recorded_as_missing(self._cache, self._repo_id, self._revision, file)

    def _note_missing(self, file: str) -> str | None:
        if self._snapshot:
            _native.record_as_missing(self._cache, self._repo_id, self._revision, file)
        else:
            self.may_have_mixed_commits = True
        return None
