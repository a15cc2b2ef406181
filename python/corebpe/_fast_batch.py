"""Encodes one batch for `accelerate`.

The ids and masks come from corebpe. Anything else is computed by the tokenizers library, on first
use.
"""

from __future__ import annotations

import json
import sys
from collections.abc import Sequence
from itertools import repeat
from typing import Any

from corebpe import _bulk, _native

_MODEL_SETTINGS = (
    "dropout",
    "unk_token",
    "continuing_subword_prefix",
    "end_of_word_suffix",
    "byte_fallback",
    "ignore_merges",
)


def settings_of(real: Any) -> object:
    """Return the settings of a back end's components, so that changes can be detected.

    Code such as `backend.model.dropout = 0.1` changes a component without going through our proxy.
    """
    parts, model = (real.normalizer, real.pre_tokenizer, real.post_processor), real.model
    try:
        states = [None if part is None else part.__getstate__() for part in parts]
    except Exception:  # A part written in Python has no state to give.
        return None
    return states, [getattr(model, name, None) for name in _MODEL_SETTINGS]


class Snapshot:
    """A frozen copy of a back end. Raises `ValueError` if corebpe cannot reproduce it."""

    def __init__(self, real: Any) -> None:
        self._json: str = real.to_str()
        self.core = _native.from_tokenizer_json(self._json)
        self._kind = type(real)
        processor = real.post_processor
        self.has_type_ids = processor is not None and _has_type_ids(
            json.loads(processor.__getstate__())
        )
        self._idle_copies: list[Any] = []

    def encode(self, real: Any, texts: Sequence[str], add_special: bool) -> list[Row] | None:
        """Encode `texts` with corebpe, or return `None` if the real back end must do it."""
        batch = Batch(self, real, list(texts), add_special)
        truncation = batch.truncation
        if truncation and (
            truncation["stride"]
            or truncation["strategy"] == "only_second"
            or truncation["max_length"] <= len(batch.prefix) + len(batch.suffix)
        ):
            return None
        rows, margins = batch.encode(texts, batch.padding)
        pairs = enumerate(zip(rows, margins or repeat((0, 0)), strict=False))
        return [Row(batch, index, ids, left, right) for index, (ids, (left, right)) in pairs]

    def encode_with_tokenizers(self, batch: Batch) -> list[Any]:
        """Encode `batch` with the tokenizers library.

        This uses a copy of the back end. Since the batch was made, the original may have changed,
        or it may be in use.
        """
        try:
            copy = self._idle_copies.pop()
        except IndexError:
            copy = self._kind.from_str(self._json)
        copy.enable_truncation(**batch.truncation) if batch.truncation else copy.no_truncation()
        copy.enable_padding(**batch.padding) if batch.padding else copy.no_padding()
        copy.encode_special_tokens = batch.splits_special
        encodings = copy.encode_batch(batch.texts, add_special_tokens=batch.add_special)
        self._idle_copies.append(copy)
        return list(encodings)


def _has_type_ids(processor: Any) -> bool:
    """Whether a post-processor, given as JSON, assigns a non-zero type id to a single sequence."""
    items = (piece for item in processor.get("single", ()) for piece in item.values())
    inner = processor.get("processors", ())
    return any(piece["type_id"] for piece in items) or any(map(_has_type_ids, inner))


class Batch:
    """The texts and settings of one call, kept so that the real back end can repeat it."""

    def __init__(self, made_by: Snapshot, real: Any, texts: list[str], add_special: bool) -> None:
        self.made_by, self.texts, self.add_special = made_by, texts, add_special
        self.prefix, self.suffix = made_by.core._template() if add_special else ([], [])
        self.truncation, self.padding = real.truncation, real.padding
        self.splits_special = real.encode_special_tokens
        self.real: list[Any] | None = None

    def encode(
        self, texts: Sequence[str], padding: dict[str, Any] | None
    ) -> tuple[list[list[int]], list[tuple[int, int]] | None]:
        """The truncated ids of each text, and how much padding goes on either side of them."""
        truncation = self.truncation or {}
        options = _bulk.pack(
            () if self.splits_special else "all",
            (),
            None,
            prefix=self.prefix,
            suffix=self.suffix,
            max_tokens=truncation.get("max_length"),
        )
        cuts_left = truncation.get("direction") == "left"
        return self.made_by.core._encode_rows(texts, options, cuts_left, padding)


class Row:
    """A stand-in for a `tokenizers.Encoding`, which answers for ids and masks itself.

    Asking for anything else makes the tokenizers library encode the whole batch. From then on, the
    batch's rows answer from the real encodings.
    """

    __slots__ = ("_batch", "_count", "_index", "_left", "_right", "_unclaimed")

    def __init__(self, batch: Batch, index: int, ids: list[int], left: int, right: int) -> None:
        self._batch, self._index, self._count = batch, index, len(ids)
        self._left, self._right = left, right
        self._unclaimed: list[int] | None = ids

    def _real(self) -> Any:
        if self._batch.real is None:
            self._batch.real = self._batch.made_by.encode_with_tokenizers(self._batch)
        return self._batch.real[self._index]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._real(), name)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return _same, (self._real(),)

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return sys.modules["tokenizers"].Encoding

    def __repr__(self) -> str:
        return repr(self._real())

    def __len__(self) -> int:
        return len(self._real()) if self._batch.real else self._left + self._count + self._right

    def _padded(self, name: str, values: list[int], filler: int | str) -> list[int]:
        """Pad `values` with `filler`, which is a number or a key of the padding settings.

        If the real encoding exists, return its attribute `name` instead, because the caller may
        have modified that encoding.
        """
        if self._batch.real:
            return list(getattr(self._real(), name))
        if not (self._left or self._right):
            return values
        pad = [self._batch.padding[filler] if isinstance(filler, str) else filler]
        return pad * self._left + values + pad * self._right

    @property
    def n_sequences(self) -> int:
        return 1

    @property
    def ids(self) -> list[int]:
        # Each read must return a new list. A second read is rare, so the first one takes the list
        # without a copy, and later ones encode the text again.
        ids, self._unclaimed = self._unclaimed, None
        if ids is None:
            [ids], _ = self._batch.encode([self._batch.texts[self._index]], None)
        return self._padded("ids", ids, "pad_id")

    @property
    def attention_mask(self) -> list[int]:
        return self._padded("attention_mask", [1] * self._count, 0)

    @property
    def type_ids(self) -> list[int]:
        if self._batch.made_by.has_type_ids:
            self._real()
        return self._padded("type_ids", [0] * self._count, "pad_type_id")

    @property
    def special_tokens_mask(self) -> list[int]:
        before, after = len(self._batch.prefix), len(self._batch.suffix)
        mask = [1] * before + [0] * (self._count - before - after) + [1] * after
        return self._padded("special_tokens_mask", mask, 1)


def _same(encoding: Any) -> Any:
    """Pickles refer to this, so it must keep its name and its module."""
    return encoding
