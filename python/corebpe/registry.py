"""Encodings by name: the bundled ones, and those of `tiktoken_ext` plugins."""

from __future__ import annotations

from corebpe import _native
from corebpe._forks import importing
from corebpe.core import Encoding, _wrap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Constructor = Callable[[], dict[str, Any]]

ENCODINGS: dict[str, Encoding] = {}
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
    if encoding_name not in _native.names() and encoding_name in _find_constructors():
        encoding = Encoding(**_find_constructors()[encoding_name]())
    else:
        encoding = _wrap(encoding_name, _native.from_name(encoding_name))
    return ENCODINGS.setdefault(encoding_name, encoding)


Encoding._named = get_encoding


def list_encoding_names() -> list[str]:
    """Every name that `get_encoding` knows."""
    return list(_find_constructors())


def _find_constructors() -> dict[str, Constructor]:
    global ENCODING_CONSTRUCTORS
    if ENCODING_CONSTRUCTORS is None:
        ENCODING_CONSTRUCTORS = {name: _bundled(name) for name in _native.names()} | _plugins()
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


def _plugins() -> dict[str, Constructor]:
    with importing:
        import importlib
        import pkgutil

    try:
        with importing:
            import tiktoken_ext
    except ImportError:
        return {}
    constructors: dict[str, Constructor] = {}
    for plugin in pkgutil.iter_modules(tiktoken_ext.__path__, "tiktoken_ext."):
        if plugin.name == "tiktoken_ext.openai_public":
            continue  # It downloads what is bundled here.
        with importing:
            found = getattr(importlib.import_module(plugin.name), "ENCODING_CONSTRUCTORS", None)
        if found is None:
            raise ValueError(f"The plugin {plugin.name} has no ENCODING_CONSTRUCTORS")
        if twice := constructors.keys() & found.keys():
            raise ValueError(f"The plugin {plugin.name} defines {min(twice)}, as another does")
        constructors |= found
    return constructors
