"""Encodings by name: the bundled ones, and those of `tiktoken_ext` plugins."""

from __future__ import annotations

from corebpe import _native
from corebpe._encoding import by_name
from corebpe.core import Encoding

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from corebpe._encoding.by_name import Constructor

ENCODINGS: dict[str, Encoding] = by_name.ENCODINGS
"""The encodings made so far, by name. `get_encoding` also finds any that you add here."""

ENCODING_CONSTRUCTORS: dict[str, Constructor] | None = None
"""For each name, a function that returns the arguments of `Encoding`.

This is `None` until the first search for plugins.
"""


def get_encoding(encoding_name: str) -> Encoding:
    """The encoding with this name. A bundled one needs no network and no file."""
    if not isinstance(encoding_name, str):
        raise ValueError(f"Expected a string in get_encoding, got {type(encoding_name)}")
    if encoding_name in ENCODINGS:
        return ENCODINGS[encoding_name]
    # This takes no lock, because a forked child could inherit it while it is held. If two threads
    # build the same encoding at once, both return the one that was stored first.
    encoding = object.__new__(Encoding)
    encoding.__setstate__(by_name.state(encoding_name, _find_constructors))
    return ENCODINGS.setdefault(encoding_name, encoding)


def list_encoding_names() -> list[str]:
    """Every name that `get_encoding` knows."""
    return list(_find_constructors())


def _find_constructors() -> dict[str, Constructor]:
    global ENCODING_CONSTRUCTORS
    if ENCODING_CONSTRUCTORS is None:
        found = {name: _bundled(name) for name in _native.names()} | by_name.of_plugins()
        ENCODING_CONSTRUCTORS = by_name.CONSTRUCTORS = found
    return ENCODING_CONSTRUCTORS


def _bundled(name: str) -> Constructor:
    def arguments() -> dict[str, Any]:
        encoding = get_encoding(name)
        return {
            "name": name,
            "pat_str": encoding._pat_str,
            "mergeable_ranks": encoding._core_bpe._ranks(),
            "special_tokens": dict(encoding._special_tokens),
        }

    return arguments
