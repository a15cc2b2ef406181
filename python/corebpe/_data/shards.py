"""Reads shards back for a training loop."""

from __future__ import annotations

import operator
import os
from collections.abc import Iterator
from functools import partial
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import NDArray

from corebpe import _native
from corebpe._native import at_least
from corebpe._process import public

_INT64 = np.dtype(np.int64)


class _Arrays:
    """A list of int64 arrays, each of which is read when it is asked for."""

    _source: _native.Shards | _native.Windows
    _indexes: range

    def __len__(self) -> int:
        return len(self._indexes)

    def __getitem__(self, index: SupportsIndex) -> NDArray[np.int64]:
        try:
            found = self._indexes[operator.index(index)]
        except IndexError:
            raise IndexError(f"index {index} is out of range; there are {len(self)}") from None
        return np.frombuffer(self._source.get(found), _INT64)

    def __iter__(self) -> Iterator[NDArray[np.int64]]:
        for buffer in map(self._source.get, self._indexes):
            yield np.frombuffer(buffer, _INT64)


@public
class Shards(_Arrays):
    """The documents in a folder of `bin`, `npy`, `llmc` or `megatron` shards, mapped into memory.

    `len(shards)` is the number of documents, and `shards[i]` is a new int64 array with the ids of
    one. It pickles as its absolute path. Do not edit the files in place while they are open.
    """

    _source: _native.Shards

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._source = _native.Shards(folder)
        self._indexes = range(self._source.documents())

    @property
    def path(self) -> str:
        """The folder, as an absolute path."""
        return self._source.path()

    @property
    def tokens(self) -> int:
        """The number of ids in all documents."""
        return self._source.tokens()

    def windows(
        self,
        length: int,
        *,
        seed: int | None = None,
        rank: int = 0,
        world_size: int = 1,
        start: int = 0,
        overlap: int = 0,
    ) -> Windows:
        """Yield arrays of `length` consecutive ids, across documents and shards.

        A last window that is not full is left out. With a `seed`, the windows come in a shuffled
        order that does not depend on `world_size`. The first `start` of the order are skipped.
        Each rank then takes every `world_size`-th window from the `rank`-th, and all get the same
        number. Neighbours in the shards share `overlap` ids.

        The result has a length and can be indexed, so a PyTorch `DataLoader` takes it as it is.
        """
        options = {
            "length": at_least(1, "length", length),
            "seed": None if seed is None else operator.index(seed) % 2**64,
            "rank": at_least(0, "rank", rank),
            "world_size": at_least(1, "world_size", world_size),
            "start": at_least(0, "start", start),
            "overlap": at_least(0, "overlap", overlap),
        }
        return Windows(self, options)

    def __reduce__(self) -> tuple[Any, ...]:
        if type(self) is Shards:
            return partial(Shards, folder=self.path), ()
        return type(self), (self.path,)

    def __repr__(self) -> str:
        return f"Shards({self.path!r})"


@public
class Windows(_Arrays):
    """What `Shards.windows` returns. Looping over it uses none up, but `next` removes the first."""

    _source: _native.Windows

    def __init__(self, shards: Shards, options: dict[str, Any], taken: int = 0) -> None:
        self._shards, self._options = shards, options
        self._source = shards._source.windows(**options)
        self._indexes = range(taken, self._source.count())

    def __next__(self) -> NDArray[np.int64]:
        if not self._indexes:
            raise StopIteration
        window, self._indexes = self[0], self._indexes[1:]
        return window

    def __getstate__(self) -> dict[str, Any]:
        return {"shards": self._shards, "options": self._options, "taken": self._indexes.start}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Windows.__init__(self, **state)

    def __repr__(self) -> str:
        return f"<{len(self)} windows of {self._options['length']} ids from {self._shards!r}>"
