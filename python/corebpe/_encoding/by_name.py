"""What is known about encodings by name. It lies below both `registry` and `Encoding`, since
tiktoken's pickle of an encoding may hold only a name."""

from __future__ import annotations

from corebpe import _native
from corebpe._process import importing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Constructor = Callable[[], dict[str, Any]]

ENCODINGS: dict[str, Any] = {}
"""`registry.ENCODINGS`."""

CONSTRUCTORS: dict[str, Constructor] = {}
"""`registry.ENCODING_CONSTRUCTORS`. It is empty until `registry` searches for plugins."""


def state(name: str, constructors: Callable[[], dict[str, Constructor]]) -> dict[str, Any]:
    """The state of the encoding `name`. A bundled one needs no search for `constructors`."""
    if name not in _native.names():
        if constructor := constructors().get(name):
            return constructor()
        if encoding := _native.encoding_of_model(name):
            raise ValueError(
                f"Unknown encoding {name}; that is a model, whose encoding is {encoding}, so call "
                "encoding_for_model"
            )
    return {"name": name, "core": _native.CoreBPE(name=name)}


def known_constructors() -> dict[str, Constructor]:
    return CONSTRUCTORS or of_plugins()


def of_plugins() -> dict[str, Constructor]:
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
