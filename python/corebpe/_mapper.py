"""The function that `Encoding.mapper` returns."""

from __future__ import annotations

import sys

from corebpe import _bulk
from corebpe._forks import importing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

    from corebpe._native import Buffer, CoreBPE, Options


class Mapper:
    """Encodes one column of a row or a batch. Make one with `Encoding.mapper`.

    A mapping gives a dict of the new columns, with an int32 array for each row. An Arrow Table or
    RecordBatch, or a pandas DataFrame, comes back with the new columns appended.
    """

    def __init__(
        self,
        core: CoreBPE,
        options: Options,
        column: str,
        output: str,
        attention_mask: bool | str,
        length: bool | str,
    ) -> None:
        # Pickles hold these attributes, so their names and meanings are fixed.
        self._core = core
        self._options = options
        self._column = column
        self._output = output
        self._mask = "attention_mask" if attention_mask is True else attention_mask or None
        self._length = "length" if length is True else length or None
        names = [name for name in (output, self._mask, self._length) if name]
        if len(set(names)) < len(names):
            raise ValueError(f"The new columns are {names}; give each a name of its own")

    def __repr__(self) -> str:
        return f"<Mapper {self._column!r} to {self._output!r}>"

    def __call__(self, batch: Any) -> Any:
        pyarrow, pandas = sys.modules.get("pyarrow"), sys.modules.get("pandas")
        if pyarrow and isinstance(batch, pyarrow.Table | pyarrow.RecordBatch):
            return self._map_arrow(batch)
        if isinstance(batch, list | str):  # `datasets` passes this, given `input_columns`.
            batch = {self._column: batch}
        self._check_column(batch.keys())
        if (column := self._unread_column(batch)) is not None:
            return self._columns(self._core._encode_arrow(column, self._options), _object_array)
        texts = batch[self._column]
        if isinstance(texts, str):
            return {name: rows[0] for name, rows in self._map_texts([texts]).items()}
        if not hasattr(texts, "__iter__"):
            raise TypeError(
                f"The column {self._column!r} holds {texts!r}, not a str; drop such rows"
            )
        columns = self._map_texts(texts)
        return (
            batch.assign(**columns) if pandas and isinstance(batch, pandas.DataFrame) else columns
        )

    def _check_column(self, names: Iterable[str]) -> None:
        if self._column not in names:
            raise KeyError(f"There is no column {self._column!r}; pass mapper one of {list(names)}")

    def _unread_column(self, batch: Any) -> list[Any] | None:
        """A batch of `datasets` is Arrow until it is read, which would convert it twice."""
        is_lazy = type(batch).__name__ == "LazyBatch" and hasattr(batch, "pa_table")
        if not (is_lazy and self._column in getattr(batch, "keys_to_format", ())):
            return None
        with importing:
            from corebpe import _arrow

        column = batch.pa_table.column(self._column)
        is_plain = str(column.type) in _arrow.STRING_TYPES and not column.null_count
        return list(map(_arrow.as_bytes, column.chunks)) if is_plain else None

    def _map_texts(self, texts: Iterable[str]) -> dict[str, Any]:
        return self._columns(self._core._encode_flat(texts, self._options), list)

    def _columns(
        self, buffers: tuple[Buffer, Buffer], gather: Callable[[Iterable[Any]], Any]
    ) -> dict[str, Any]:
        with importing:
            import numpy as np

        ids, offsets = _bulk.flat(buffers)
        bounds = offsets.tolist()
        rows = list(map(slice, bounds, bounds[1:]))
        columns = {self._output: gather(map(ids.view(np.int32).__getitem__, rows))}
        if self._mask:
            columns[self._mask] = gather(map(np.ones(len(ids), np.int32).__getitem__, rows))
        if self._length:
            columns[self._length] = np.diff(offsets).astype(np.int32)
        return columns

    def _map_arrow(self, table: Any) -> Any:
        with importing:
            from corebpe import _arrow

        self._check_column(table.schema.names)
        rows = _arrow.Rows(self._core, table.column(self._column), self._options)
        wanted = ((self._output, rows.ids), (self._mask, rows.ones), (self._length, rows.lengths))
        return _arrow.with_columns(table, {name: make() for name, make in wanted if name})


def _object_array(rows: Iterable[Any]) -> Any:
    """`datasets` converts this to Arrow in one call, but a list of arrays one row at a time."""
    with importing:
        import numpy as np

    return np.fromiter(rows, object)
