"""One call of an accelerated tokenizer on plain texts.

The ids, masks and offsets come from corebpe. The `tokenizers.Encoding` of each text is made by the
tokenizers library, but only if someone asks for it.
"""

from __future__ import annotations

from collections import UserList
from contextvars import ContextVar
from typing import Any

from corebpe._transformers.habit import Habit
from corebpe._transformers.replica import Replica
from corebpe._transformers.snapshot import Settings, Snapshot

_Offsets = list[tuple[int, int]]

is_making_masks = ContextVar("is_making_masks", default=False)
"""Whether transformers is making assistant masks, for which it reads only an encoding's offsets."""


class Batch:
    """Raises `ValueError` or `TypeError` if corebpe cannot take the texts or the settings."""

    def __init__(
        self,
        snapshot: Snapshot,
        replica: Replica,
        texts: list[str],
        adds_special: bool,
        settings: Settings,
        masks: tuple[bool, bool, bool],
    ) -> None:
        """`masks` says whether the type ids, the attention mask and the special mask are wanted."""
        self.snapshot, self.replica, self.texts = snapshot, replica, texts
        self.adds_special, self.settings = adds_special, settings
        truncation = settings.truncation
        if truncation and (
            truncation["stride"]
            or truncation["strategy"] == "only_second"
            or truncation["max_length"] <= adds_special * len(replica.template_tokens)
        ):
            raise ValueError("tokenizers may refuse this truncation")
        encoded = replica.core._encode_rows(texts, adds_special, settings, masks)
        if encoded is None:
            raise ValueError("tokenizers refuses surrogates")
        self._columns, self._width = encoded
        self._offsets: list[_Offsets] | None = None

    def take_columns(self) -> dict[str, Any]:
        """The ids and the masks. This batch does not keep them alive."""
        columns, self._columns = self._columns, {}
        return columns

    def offsets(self) -> list[_Offsets]:
        # Some rows may be encoded by themselves, so each is padded to the width that all have.
        padding, texts, trims = self.settings.padding, self.texts, self.replica.trims
        settings = self.settings._replace(padding=padding and padding | {"length": self._width})
        rows: list[Any] = [None] * len(texts)
        if trims is not None:
            rows = self.replica.core._offset_rows(texts, self.adds_special, settings, trims)
        if None in rows:
            left = [text for text, row in zip(texts, rows, strict=True) if row is None]
            encodings = iter(self.snapshot.encode(left, self.adds_special, settings))
            rows = [next(encodings).offsets if row is None else row for row in rows]
        return rows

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
