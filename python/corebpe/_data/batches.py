"""Recognizes the kinds of batch that a mapper is given, without importing their libraries."""

from __future__ import annotations

import sys

from corebpe._process import importing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any


def is_from(value: Any, library: str, *classes: str) -> bool:
    """`isinstance` for classes of `library`, without importing it if it is not yet loaded."""
    module = sys.modules.get(library)
    return module is not None and isinstance(value, tuple(getattr(module, c, ()) for c in classes))


def as_batch(given: Any, column: str) -> Any:
    """Wrap a bare column or value as a batch. `datasets` passes those with `input_columns`."""
    if is_from(given, "pyarrow", "Array", "ChunkedArray"):
        return sys.modules["pyarrow"].table({column: given})
    # A pandas Series with an integer index is a column. One indexed by names is a row.
    is_pandas_column = is_from(given, "pandas", "Series") and given.index.dtype.kind in "iu"
    if is_pandas_column or is_from(given, "polars", "Series"):
        return given.to_frame(column)
    is_batch = hasattr(given, "keys") or hasattr(given, "columns")
    return given if is_batch else {column: given}


def unread_table(batch: Any, names: Iterable[str]) -> Any:
    """The Arrow table behind a batch or row of `datasets`, or `None` if one of `names` was read.

    A lazy batch keeps a column as Arrow until it is read. Reading it would convert the text twice:
    to Python strings, and then back to UTF-8.
    """
    is_lazy = type(batch).__name__ in ("LazyBatch", "LazyRow") and hasattr(batch, "pa_table")
    is_unread = is_lazy and set(names) <= set(getattr(batch, "keys_to_format", ()))
    return batch.pa_table if is_unread else None


def import_arrow() -> Any:
    with importing:
        from corebpe._data import arrow

    return arrow


def object_array(rows: Iterable[Any]) -> Any:
    """Collect `rows` in a NumPy object array.

    `datasets` converts such an array to Arrow in one call. It would convert a list of arrays one
    row at a time.
    """
    with importing:
        import numpy as np

    return np.fromiter(rows, object)
