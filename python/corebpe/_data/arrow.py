"""Passes Arrow columns to the binding and back, with no Python object for any row."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

try:
    import pyarrow as pa
    import pyarrow.compute  # Otherwise `cast` imports it later, outside the `importing` lock.
except ImportError as error:
    raise ImportError("Arrow input needs pyarrow: pip install pyarrow") from error

if TYPE_CHECKING:
    from collections.abc import Iterator

    from numpy.typing import NDArray

    from corebpe._native import BatchOptions, Buffer, CoreBPE

STRING_TYPES = ("string", "large_string", "string_view")

MAX_IDS_PER_CHUNK = 2**31 - 1
"""An Arrow `list` array has 32-bit offsets, so one chunk holds at most this many ids."""


class EncodedColumn:
    """The ids of a column of strings, or of two columns of pairs. A null in either gives a null."""

    def __init__(
        self, core: CoreBPE, columns: list[Any], options: BatchOptions, truncation: str = ""
    ) -> None:
        self._is_chunked = not hasattr(columns[0], "__arrow_c_array__")
        if self._is_chunked and not hasattr(columns[0], "__arrow_c_stream__"):
            raise TypeError(
                f"Expected an Arrow column, not {type(columns[0]).__name__}; "
                "for a list of str, call encode_batch_flat"
            )
        chunks = [[as_bytes(chunk) for chunk in _chunks(column)] for column in columns]
        ids, offsets, *types = encode_chunks(core, chunks, options, truncation)
        self._values = [np.frombuffer(values, np.int32) for values in (ids, *types)]
        self._offsets = np.frombuffer(offsets, np.int64)
        self._nulls: NDArray[np.bool_] | None = None
        if any(chunk.null_count for column in chunks for chunk in column):
            nulls = [np.concatenate([np.asarray(c.is_null()) for c in column]) for column in chunks]
            self._nulls = nulls[0] | nulls[-1]
            self._empty_null_rows(self._nulls)

    def _empty_null_rows(self, nulls: NDArray[np.bool_]) -> None:
        """Remove the ids of null rows. Each was encoded as "", so it may have a BOS and an EOS."""
        lengths = np.diff(self._offsets)
        if lengths[nulls].any():
            self._values = [values[np.repeat(~nulls, lengths)] for values in self._values]
            self._offsets[1:] = np.cumsum(lengths * ~nulls)

    def ids(self) -> Any:
        return self._lists(self._values[0])

    def type_ids(self) -> Any:
        ids, *types = self._values
        return self._lists(types[0] if types else np.zeros_like(ids))

    def ones(self, dtype: str) -> Any:
        return self._lists(np.ones_like(self._values[0], dtype))

    def lengths(self) -> Any:
        return pa.array(np.diff(self._offsets).astype(np.int32), mask=self._nulls)

    def _lists(self, values: NDArray[Any]) -> Any:
        column = lists(values, self._offsets, self._nulls)
        return (
            pa.chunked_array([column])
            if self._is_chunked and isinstance(column, pa.Array)
            else column
        )


def encode_chunks(
    core: CoreBPE, columns: list[list[Any]], options: BatchOptions, truncation: str
) -> tuple[Buffer, ...]:
    """The ids and the offsets of one or two columns, and the type ids of two."""
    if len(columns) == 1:
        return core._encode_arrow(columns[0], options)
    return core._encode_arrow_pairs(columns[0], columns[1], options, truncation)


def _chunks(column: Any) -> list[Any]:
    """The pyarrow arrays of a column from any Arrow library."""
    if not hasattr(column, "__arrow_c_array__"):
        return list(
            (column if isinstance(column, pa.ChunkedArray) else pa.chunked_array(column)).chunks
        )
    return [column if isinstance(column, pa.Array) else pa.array(column)]


def slices_as_bytes(column: Any, rows: int) -> Iterator[Any]:
    """A column of strings as arrays of bytes, each of at most `rows` rows."""
    for chunk in _chunks(column):
        for start in range(0, len(chunk), rows):
            yield as_bytes(chunk.slice(start, rows))


def lists(
    values: NDArray[Any], offsets: NDArray[np.int64], nulls: NDArray[np.bool_] | None = None
) -> Any:
    """An array of lists, which is chunked only if it has too many values for one chunk."""
    rows = len(offsets) - 1
    chunks: list[Any] = []
    first = 0
    while first < rows or not chunks:
        end = int(np.searchsorted(offsets, offsets[first] + MAX_IDS_PER_CHUNK, "right")) - 1
        if first == end < rows:
            raise ValueError(f"The text at index {first} has too many ids for Arrow; split it")
        chunk = pa.ListArray.from_arrays(
            (offsets[first : end + 1] - offsets[first]).astype(np.int32),
            _without_copy(values[offsets[first] : offsets[end]]),
            mask=None if nulls is None else pa.array(nulls[first:end]),
        )
        chunks.append(chunk)
        first = end
    return pa.chunked_array(chunks) if len(chunks) > 1 else chunks[0]


def _without_copy(values: NDArray[Any]) -> Any:
    if values.dtype == bool:  # Arrow packs these into bits.
        return pa.array(values)
    kind = pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(kind, len(values), [None, pa.py_buffer(values)])


def as_bytes(strings: Any) -> Any:
    """Return a string array as a binary array, after validating its offsets.

    A plain string array is not copied. Rust checks that the bytes are UTF-8.
    """
    if pa.types.is_dictionary(strings.type):
        values = as_bytes(strings.dictionary)
        # Arrow's `take` does not support view arrays.
        values = values.cast(pa.large_binary()) if values.type == pa.binary_view() else values
        try:
            return values.take(strings.indices)
        except pa.ArrowIndexError as error:
            raise _damaged(error) from None
    if pa.types.is_null(strings.type):
        return strings.cast(pa.binary())
    kind = str(strings.type)
    if kind not in STRING_TYPES:
        raise TypeError(f"Expected a column of strings, not of {kind}")
    try:
        binary = strings.view(getattr(pa, kind.replace("string", "binary"))())
        binary.validate(full=True)
    except (pa.ArrowInvalid, pa.ArrowIndexError) as error:
        raise _damaged(error) from None
    return binary


def as_structs(table: Any) -> tuple[list[Any], str | None]:
    """The rows of a Table or RecordBatch as struct arrays, and how `datasets` describes it.

    Each array is a copy. A slice of a list array refers to the values of the whole array, and
    validating all of those for each batch would take quadratic time.
    """
    description = (table.schema.metadata or {}).get(b"huggingface")
    batches = table.to_batches() if isinstance(table, pa.Table) else [table]
    try:
        arrays = [pa.concat_arrays([batch.to_struct_array()]) for batch in batches]
    except (pa.ArrowInvalid, pa.ArrowIndexError) as error:
        raise _damaged(error) from None
    return arrays, description.decode(errors="replace") if description else None


def _damaged(cause: Exception) -> ValueError:
    return ValueError(f"This Arrow column is damaged ({cause}); make it again")


def with_columns(table: Any, columns: dict[str, Any]) -> Any:
    """Add `columns` to a Table or RecordBatch. Each replaces any column with the same name."""
    for name, column in columns.items():
        if isinstance(table, pa.RecordBatch) and isinstance(column, pa.ChunkedArray):
            raise ValueError("This RecordBatch has too many ids for one array; use smaller batches")
        index = table.schema.get_field_index(name)
        table = (
            table.append_column(name, column)
            if index < 0
            else table.set_column(index, name, column)
        )
    return table
