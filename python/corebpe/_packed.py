"""The vocabulary and merges that a transformers tokenizer keeps, made to pickle as one string each.

`datasets` pickles a tokenizer for every map and every worker, with a pickler written in Python. An
item at a time, that takes longer than encoding 100 MB.

Pickles refer to the two `_from_json` functions, so they must keep their names and their module.
"""

from __future__ import annotations

import json
from typing import Any


def pack(attributes: dict[str, Any]) -> None:
    """Swap these two among a tokenizer's `attributes` for equal ones, if it has them."""
    if type(attributes.get("_vocab")) is dict:
        attributes["_vocab"] = _Vocab(attributes["_vocab"])
    if type(attributes.get("_merges")) is list:
        attributes["_merges"] = _Merges(attributes["_merges"])


class _Vocab(dict[str, int]):
    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        # The order may be that of a hash table, which differs from one process to the next.
        return _vocab_from_json, (json.dumps(self, sort_keys=True),)


class _Merges(list[Any]):
    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return _merges_from_json, (json.dumps(self),)


def _vocab_from_json(text: str) -> _Vocab:
    return _Vocab(json.loads(text))


def _merges_from_json(text: str) -> _Merges:
    return _Merges(merge if isinstance(merge, str) else tuple(merge) for merge in json.loads(text))
