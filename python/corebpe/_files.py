"""Encodings from files."""

from __future__ import annotations

import os

from corebpe import _native
from corebpe.core import Encoding, _wrap


def from_file(path: str | os.PathLike[str], *, name: str | None = None) -> Encoding:
    """Load a tokenizer from a file or a model's folder, recognized by its contents."""
    path = os.fspath(path)
    return _wrap(name or os.path.basename(os.path.abspath(path)), _native.from_file(path))
