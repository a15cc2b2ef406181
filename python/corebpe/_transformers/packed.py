"""Makes a transformers tokenizer's vocabulary and merges pickle as one JSON string each.

`datasets` pickles a tokenizer for every map and every worker, with a pickler written in Python.
Pickling these two an item at a time can take longer than the encoding itself.
"""

from __future__ import annotations

import json
from typing import Any

from corebpe._process import public


def pack(attributes: dict[str, Any]) -> None:
    """Replace the vocabulary and the merges in `attributes` with copies that pickle fast."""
    if type(attributes.get("_vocab")) is dict:
        attributes["_vocab"] = PackedVocab(attributes["_vocab"])
    for name in ("_merges", "_vocab", "_vocab_scores"):
        if type(attributes.get(name)) is list:
            attributes[name] = PackedMerges(attributes[name])


@public
class PackedVocab(dict[str, int]):
    """The vocabulary of an accelerated tokenizer."""

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        # Sort the keys. Their order may come from a hash table, and so differ between processes.
        return PackedVocab, (), {"json": json.dumps(self, sort_keys=True)}

    def __setstate__(self, state: dict[str, str]) -> None:
        self.update(json.loads(state["json"]))


@public
class PackedMerges(list[Any]):
    """The merges of an accelerated tokenizer, or a Unigram's tokens with their scores."""

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return PackedMerges, (), {"json": json.dumps(self)}

    def __setstate__(self, state: dict[str, str]) -> None:
        merges = json.loads(state["json"])
        self.extend(merge if isinstance(merge, str) else tuple(merge) for merge in merges)
