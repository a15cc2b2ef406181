"""Tells whether a tokenizer still has transformers' own methods.

A shortcut skips some of those. It must not be taken if a subclass, a patch or an attribute of the
tokenizer has replaced any of them.
"""

from __future__ import annotations

from operator import attrgetter
from typing import Any

from transformers import PreTrainedTokenizerFast

Stock: Any = PreTrainedTokenizerFast


class Skipped:
    """The methods that one shortcut skips. `accelerate` itself hides those in `hidden`."""

    def __init__(self, hidden: list[str], others: list[str]) -> None:
        self._methods_of, self._others = attrgetter(*hidden, *others), frozenset(others)
        self._stock = tuple(map(_unless_patched, self._methods_of(Stock)))

    def are_stock(self, tok: Any) -> bool:
        is_class_stock = self._methods_of(type(tok)) == self._stock
        return is_class_stock and vars(tok).keys().isdisjoint(self._others)


def _unless_patched(method: Any) -> Any:
    is_own = str(getattr(method, "__module__", "")).startswith("transformers.")
    return method if is_own and not hasattr(method, "__wrapped__") else None


_STEPS = ["set_truncation_and_padding", "_convert_encoding"]
_STRATEGIES = "_get_padding_truncation_strategies"

_ENCODE_PLUS = _unless_patched(Stock._encode_plus)
BY_ENCODE_PLUS = Skipped([], _STEPS)
BY_ENCODE = Skipped(["encode", "_encode_plus"], [_STRATEGIES, *_STEPS])
BY_TOKENIZE = Skipped(["tokenize", "_encode_plus"], _STEPS)
BY_CHAT = Skipped(["apply_chat_template", "_encode_plus"], ["__call__", _STRATEGIES, *_STEPS])


def is_encode_plus_stock() -> bool:
    return Stock._encode_plus is _ENCODE_PLUS
