"""Makes corebpe stand in for tiktoken in third-party code."""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, module_from_spec, spec_from_file_location

from corebpe._process import importing, public

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.metadata import Distribution, DistributionFinder
    from typing import Any

TIKTOKEN_VERSION = "0.14.0"
_OPENAI_PUBLIC = "tiktoken_ext.openai_public"


@public
def patch_tiktoken() -> None:
    """Make every later `import tiktoken`, in any module, give corebpe's classes and functions.

    Call it before importing the code that uses tiktoken. A module that has already imported
    tiktoken keeps the real one. Encodings made after this call can be unpickled in workers that
    never called it.
    """
    package = sys.modules["corebpe"]
    stand_in = module_from_spec(ModuleSpec("tiktoken", None, is_package=True))
    vars(stand_in).update(
        __version__=TIKTOKEN_VERSION,
        __file__=package.__file__,
        __getattr__=lambda name: getattr(package, name),
        __dir__=lambda: dir(package),
        _tiktoken=sys.modules["corebpe._native"],
    )
    sys.modules["tiktoken"] = stand_in
    for name in ("core", "load", "model", "registry", "_tiktoken"):
        sys.modules[f"tiktoken.{name}"] = getattr(stand_in, name)
    if sys.modules.pop(_OPENAI_PUBLIC, None):
        vars(sys.modules["tiktoken_ext"]).pop("openai_public", None)
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)


class _Finder:
    """An import hook that supplies `tiktoken_ext.openai_public` and tiktoken's package metadata."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name == "tiktoken_ext":  # Plugins share this namespace, if there are any.
            return PathFinder.find_spec(name) or ModuleSpec(name, None, is_package=True)
        if name == _OPENAI_PUBLIC and (ours := find_spec("corebpe._tiktoken.openai_public")):
            return spec_from_file_location(name, ours.origin)
        return None

    def find_distributions(
        self, context: DistributionFinder.Context | None = None
    ) -> list[Distribution]:
        if context is None or context.name != "tiktoken":
            return []
        with importing:
            from importlib.metadata import Distribution

        class StandIn(Distribution):
            def read_text(self, filename: str) -> str | None:
                metadata = f"Metadata-Version: 2.1\nName: tiktoken\nVersion: {TIKTOKEN_VERSION}\n"
                return metadata if filename == "METADATA" else None

            def locate_file(self, path: Any) -> Any:
                raise FileNotFoundError(f"corebpe stands in for tiktoken, and has no {path}")

        return [StandIn()]


_FINDER = _Finder()
