"""One call of an accelerated tokenizer.

The ids, masks, offsets, word ids and sequence ids come from corebpe. The `tokenizers.Encoding` of
each row is made by the tokenizers library, but only if someone asks for it.
"""

from __future__ import annotations

from collections import UserList
from contextvars import ContextVar
from typing import Any

from corebpe._native import Rows
from corebpe._transformers.inputs import Inputs
from corebpe._transformers.snapshot import Settings, Snapshot

_Offsets = list[tuple[int, int]]

is_making_masks = ContextVar("is_making_masks", default=False)
"""Whether transformers is making assistant masks, for which it reads only an encoding's offsets."""


class Batch:
    """The rows of a call, and all that it takes to repeat the call with tokenizers."""

    def __init__(
        self,
        rows: Rows,
        snapshot: Snapshot,
        inputs: Inputs,
        settings: Settings,
        adds_special: bool,
        overflows: bool,
    ) -> None:
        self.rows, self._snapshot, self._inputs = rows, snapshot, inputs
        self._settings, self._adds_special, self._overflows = settings, adds_special, overflows
        self._offsets: list[_Offsets] | None = None

    def encodings(self, wanted: list[int] | None = None) -> list[Any]:
        """The `tokenizers.Encoding` of each row, for all inputs or for those that are `wanted`."""
        inputs, settings = self._inputs.for_tokenizers(), self._settings
        if wanted is not None:
            inputs = [inputs[index] for index in wanted]
            if settings.padding:
                settings = settings._replace(
                    padding=settings.padding | {"length": self.rows.width()}
                )
        made = self._snapshot.encode(inputs, self._adds_special, settings, self._inputs.are_words)
        return [row for e in made for row in (e, *e.overflowing)] if self._overflows else made

    def offsets(self) -> list[_Offsets]:
        rows: list[Any] = self.rows.offsets()
        if None in rows:
            left = {
                index for index, row in zip(self.rows.inputs(), rows, strict=True) if row is None
            }
            encodings = iter(self.encodings(sorted(left)))
            rows = [next(encodings).offsets if row is None else row for row in rows]
        return rows

    def kept_offsets(self) -> list[_Offsets]:
        self._offsets = self._offsets or self.offsets()
        return self._offsets


class Encodings(UserList[Any]):
    """A list of the real `tokenizers.Encoding` of each row, which is filled on first use."""

    _batch: Batch | None = None

    @classmethod
    def of(cls, batch: Batch) -> Encodings:
        encodings = cls.__new__(cls)
        encodings._batch = batch
        return encodings

    def __getattr__(self, name: str) -> list[Any]:
        if name != "data" or (batch := self._batch) is None:
            raise AttributeError(name)
        data: list[Any] = vars(self).setdefault("data", batch.encodings())
        return data

    def word_ids(self, batch_index: int = 0) -> Any:
        """The word that each token of a row is in, or `None` for a token that was added."""
        return self._column("word_ids", batch_index)

    def sequence_ids(self, batch_index: int = 0) -> Any:
        """Which text of a pair each token of a row is from, or `None` for a marker."""
        return self._column("sequence_ids", batch_index)

    def _column(self, name: str, index: Any) -> Any:
        if self._batch and type(index) is int and index >= 0 and "data" not in vars(self):
            found = getattr(self._batch.rows, name)(index)
            if found is not None:
                return found
        return getattr(self.data[index], name)

    def __len__(self) -> int:
        is_unmade = "data" not in vars(self)
        return self._batch.rows.count() if self._batch and is_unmade else len(self.data)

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
