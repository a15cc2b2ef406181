"""Standing in for tiktoken in other people's code."""

import sys


def patch_tiktoken() -> None:
    """Make every later `import tiktoken`, in any module, give corebpe.

    Call it before importing the code in question: a module that has imported tiktoken already
    keeps the real one. Encodings made afterwards unpickle in workers that never called it.
    """
    package = sys.modules["corebpe"]
    sys.modules["tiktoken"] = package
    for name in ("core", "load", "model", "registry"):
        sys.modules[f"tiktoken.{name}"] = getattr(package, name)
    sys.modules["tiktoken._tiktoken"] = vars(package)["_tiktoken"] = sys.modules["corebpe._native"]
