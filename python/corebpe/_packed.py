"""Makes a transformers tokenizer's vocabulary and merges pickle as one JSON string each.

`datasets` pickles a tokenizer for every map and every worker, with a pickler written in Python.
Pickling these two an item at a time can take longer than the encoding itself.

Pickles refer to the two `_from_json` functions, so they must keep their names and their module.
"""

from __future__ import annotations

import json
from typing import Any


def pack(attributes: dict[str, Any]) -> None:
    """Replace `_vocab` and `_merges` in `attributes`, if present, with copies that pickle fast."""
    if type(attributes.get("_vocab")) is dict:
        attributes["_vocab"] = _Vocab(attributes["_vocab"])
    if type(attributes.get("_merges")) is list:
        attributes["_merges"] = _Merges(attributes["_merges"])


class _Vocab(dict[str, int]):
    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        # Sort the keys. Their order may come from a hash table, and so differ between processes.
        return _vocab_from_json, (json.dumps(self, sort_keys=True),)


class _Merges(list[Any]):
    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return _merges_from_json, (json.dumps(self),)


def _vocab_from_json(text: str) -> _Vocab:
    return _Vocab(json.loads(text))


def _merges_from_json(text: str) -> _Merges:
    return _Merges(merge if isinstance(merge, str) else tuple(merge) for merge in json.loads(text))
