"""Puts the methods of `overrides` on one tokenizer.

They are attributes of the object, so its class and every other tokenizer stay as they are.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import partial, update_wrapper
from types import MethodType
from typing import Any

from corebpe._transformers import overrides


class _Override(partial[Any]):
    """One of our functions, with the name, signature and documentation of the method it hides."""

    def __getattr__(self, name: str) -> Any:
        if name == "__signature__":
            return inspect.signature(vars(self)["__wrapped__"])
        if name not in ("__code__", "__defaults__", "__kwdefaults__"):
            raise AttributeError(name)
        return getattr(vars(self)["__wrapped__"], name)

    def __reduce__(self) -> tuple[Any, ...]:
        # `datasets` pickles a tokenizer's attributes one by one, and dill a method's function. The
        # hidden function has a public name, and still ends in our `_encode_plus`.
        return partial, (vars(self)["__wrapped__"],)


def install(tokenizer: Any) -> None:
    """Add our methods to `tokenizer`, except where its owner has set one already."""
    kind, attributes = type(tokenizer), vars(tokenizer)
    for name, function in _METHODS.items():
        if not name.startswith("_"):
            function = update_wrapper(_Override(function), getattr(kind, name))
        attributes.setdefault(name, MethodType(function, tokenizer))
    # Every call looks for this method, and failing to find it takes a tenth of a short call.
    if not hasattr(kind, "_switch_to_input_mode"):
        attributes.setdefault("_switch_to_input_mode", MethodType(_do_nothing, tokenizer))


def _do_nothing(tokenizer: Any) -> None:
    pass


_METHODS: dict[str, Callable[..., Any]] = {
    "_encode_plus": overrides.encode_plus,
    "apply_chat_template": overrides.apply_chat_template,
    "encode": overrides.encode,
    "tokenize": overrides.tokenize,
}
