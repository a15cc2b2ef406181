"""One call of an accelerated tokenizer on plain texts.

The ids, masks and offsets come from corebpe. The `tokenizers.Encoding` of each text is made by the
tokenizers library, but only if someone asks for it.
"""

from __future__ import annotations

from collections import UserList
from contextvars import ContextVar
from typing import Any, TypeVar

from corebpe._habit import Habit
from corebpe._snapshot import Settings, Snapshot
from corebpe._twin import Twin

_Item = TypeVar("_Item")
_Offsets = list[tuple[int, int]]

is_making_masks = ContextVar("is_making_masks", default=False)
"""Whether transformers is making assistant masks, for which it reads only an encoding's offsets."""


class Batch:
    """Raises `ValueError` or `TypeError` if corebpe cannot take the texts or the settings."""

    def __init__(
        self,
        snapshot: Snapshot,
        twin: Twin,
        texts: list[str],
        adds_special: bool,
        settings: Settings,
    ) -> None:
        self.snapshot, self.twin, self.texts = snapshot, twin, texts
        self.adds_special, self.settings = adds_special, settings
        self.prefix, self.suffix = template = twin.template if adds_special else ([], [])
        truncation, padding, splits_special = settings
        if truncation and (
            truncation["stride"]
            or truncation["strategy"] == "only_second"
            or truncation["max_length"] <= len(self.prefix) + len(self.suffix)
        ):
            raise ValueError("tokenizers may refuse this truncation")
        encoded = twin.core._encode_rows(texts, splits_special, template, truncation, padding)
        if encoded is None:
            raise ValueError("tokenizers refuses surrogates")
        self._rows, self._margins = encoded
        self._offsets: list[_Offsets] | None = None

    def _padded(self, rows: list[list[_Item]], filler: _Item) -> list[list[_Item]]:
        if self._margins is None:
            return rows
        pairs = zip(rows, self._margins, strict=True)
        return [[filler] * left + row + [filler] * right for row, (left, right) in pairs]

    def _padding(self, name: str) -> int:
        return self.settings.padding[name] if self.settings.padding else 0

    def columns(self, type_ids: bool, attention: bool, special: bool) -> dict[str, Any]:
        """The ids, and the masks that are asked for. Call it once, since it gives the ids away."""
        rows, self._rows = self._rows, []
        columns = {"input_ids": self._padded(rows, self._padding("pad_id"))}
        if type_ids:
            zeros = [[0] * len(row) for row in rows]
            columns["token_type_ids"] = self._padded(zeros, self._padding("pad_type_id"))
        if attention:
            columns["attention_mask"] = self._padded([[1] * len(row) for row in rows], 0)
        if special:
            before, after = [1] * len(self.prefix), [1] * len(self.suffix)
            masks = [before + [0] * (len(row) - len(before + after)) + after for row in rows]
            columns["special_tokens_mask"] = self._padded(masks, 1)
        return columns

    def offsets(self) -> list[_Offsets]:
        (truncation, _, splits_special), texts = self.settings, self.texts
        before, after = [(0, 0)] * len(self.prefix), [(0, 0)] * len(self.suffix)
        added, trims = len(before) + len(after), self.twin.trims
        rows: list[Any] = [None] * len(texts)
        if trims is not None:
            rows = self.twin.core._offset_rows(texts, splits_special, added, truncation, trims)
        if added:
            rows = [None if row is None else before + row + after for row in rows]
        if None in rows:
            left = [text for text, row in zip(texts, rows, strict=True) if row is None]
            unpadded = self.settings._replace(padding=None)
            encodings = iter(self.snapshot.encode(left, self.adds_special, unpadded))
            rows = [next(encodings).offsets if row is None else row for row in rows]
        return self._padded(rows, (0, 0))

    def kept_offsets(self) -> list[_Offsets]:
        self._offsets = self._offsets or self.offsets()
        return self._offsets


class Encodings(UserList[Any]):
    """A list of the real `tokenizers.Encoding` of each text, which is filled on first use."""

    _batch: Batch | None = None
    _habit: Habit

    @classmethod
    def of(cls, batch: Batch, habit: Habit) -> Encodings:
        encodings = cls.__new__(cls)
        encodings._batch, encodings._habit = batch, habit
        habit.unread += 1
        return encodings

    def __getattr__(self, name: str) -> list[Any]:
        if name != "data" or (batch := self._batch) is None:
            raise AttributeError(name)
        self._habit.note_reading()
        made = batch.snapshot.encode(batch.texts, batch.adds_special, batch.settings)
        data: list[Any] = vars(self).setdefault("data", made)
        return data

    def __len__(self) -> int:
        return len(self._batch.texts if self._batch and "data" not in vars(self) else self.data)

    def __getitem__(self, index: Any) -> Any:
        if is_making_masks.get() and self._batch and "data" not in vars(self):
            return _OffsetsFirst(self, self._batch, index)
        return self.data[index]

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return list, (self.data,)

    def __copy__(self) -> Encodings:
        return Encodings(self.data)


class _OffsetsFirst:
    """An encoding that is not made unless more than its offsets is read."""

    def __init__(self, encodings: Encodings, batch: Batch, index: int) -> None:
        self._encodings, self._batch, self._index = encodings, batch, index

    @property
    def offsets(self) -> _Offsets:
        return self._batch.kept_offsets()[self._index]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._encodings.data[self._index], name)


def _same(encoding: Any) -> Any:
    """Pickles of the first release refer to this, so it must keep its name and its module."""
    return encoding
