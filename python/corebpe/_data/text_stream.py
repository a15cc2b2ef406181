"""Divides a stream of texts into lots that are large enough to keep many threads busy.

Only one lot is in memory at a time. A lot is a list of `str`, or an Arrow array of bytes.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from corebpe._data.batches import import_arrow, is_from

LOT_CHARACTERS = 4 << 20
LOT_ROWS = 1 << 16


def lots(texts: Any) -> Iterator[Any]:
    """The lots of an iterable of texts or of batches, or of an Arrow column."""
    lot: list[str] = []
    size = 0
    for item in _items(texts, ()):
        if not isinstance(item, str):
            yield item
            continue
        lot.append(item)
        size += len(item)
        if size >= LOT_CHARACTERS or len(lot) == LOT_ROWS:
            yield lot
            lot, size = [], 0
    if lot:
        yield lot


def _items(batch: Any, indexes: tuple[int, ...]) -> Iterator[Any]:
    """Each `str` and each Arrow lot in `batch`, which is at `indexes` in the caller's texts."""
    _check(batch, indexes)
    if _is_arrow(batch):
        yield from import_arrow().slices_as_bytes(batch, LOT_ROWS)
        return
    for index, item in enumerate(batch):
        if isinstance(item, str):
            yield item
        else:
            yield from _items(item, (*indexes, index))


def _is_arrow(batch: Any) -> bool:
    # pandas and Polars can export Arrow too, but only with pyarrow installed.
    is_series = is_from(batch, "pandas", "Series") or is_from(batch, "polars", "Series")
    exports = hasattr(batch, "__arrow_c_array__") or hasattr(batch, "__arrow_c_stream__")
    return exports and not is_series


def _check(batch: Any, indexes: tuple[int, ...]) -> None:
    is_record = hasattr(batch, "keys") and not hasattr(batch, "dtype")
    if isinstance(batch, str):
        remedy = "pass [text], or an open file"
    elif isinstance(batch, bytes):
        remedy = "decode it first"
    elif is_record or hasattr(batch, "column_names") or hasattr(batch, "columns"):
        remedy = 'pass only its text, as in data["text"]'
    elif len(indexes) > 1 or not (isinstance(batch, Iterable) or _is_arrow(batch)):
        remedy = "leave such rows out" if indexes else "pass a list of texts, or an open file"
    else:
        return
    place = "texts" + "".join(f"[{index}]" for index in indexes)
    wanted = ("an iterable of texts", "a text or a batch of texts", "a text")[len(indexes)]
    raise TypeError(f"{place} is of type {type(batch).__name__}, and must be {wanted}; {remedy}")
