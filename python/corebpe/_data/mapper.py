"""`Mapper`, the callable that `Encoding.mapper` returns."""

from __future__ import annotations

from itertools import pairwise

from corebpe._data.batches import as_batch, import_arrow, is_from, object_array, unread_table
from corebpe._data.frames import as_frame
from corebpe._process import importing, public

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Iterable
    from typing import Any

    from numpy.typing import DTypeLike

    from corebpe._native import BatchOptions, Buffer, CoreBPE


@public
class Mapper:
    """Encodes one column, or a pair of columns, of a row or a batch. See `Encoding.mapper`.

    Given a mapping, it returns a dict of the new columns, with an int32 array for each row. These
    arrays concatenate as lists do: `row + [eos]` gives a longer list. Given an Arrow, pandas or
    Polars table, it returns the table with the new columns appended. Given a single column, it
    treats that as a batch with only that column.
    """

    def __init__(
        self,
        core: CoreBPE,
        options: BatchOptions,
        column: str,
        output: str,
        attention_mask: bool | str,
        length: bool | str,
        mask_dtype: DTypeLike = "int32",
        pairs: tuple[str, str] | None = None,
        token_type_ids: bool | str = False,
    ) -> None:
        """`pairs` is the second column, and how a pair is truncated."""
        self._core = core
        self._options = options
        self._column, self._pairs = column, pairs
        self._inputs, self._truncation = ([column, pairs[0]], pairs[1]) if pairs else ([column], "")
        self._output = output
        self._mask = "attention_mask" if attention_mask is True else attention_mask or None
        self._length = "length" if length is True else length or None
        self._types = "token_type_ids" if token_type_ids is True else token_type_ids or None
        names = [name for name in (output, self._types, self._mask, self._length) if name]
        if len(set(names)) < len(names):
            raise ValueError(f"The new columns are {names}; give each a name of its own")
        self._mask_dtype = "int32" if mask_dtype == "int32" else _mask_dtype(mask_dtype)
        if pairs:
            self._map_texts([[], []])  # This checks the options.

    def __getstate__(self) -> dict[str, Any]:
        # `datasets` finds its cached results by this state, so a setting that is off is left out.
        optional = {"pairs": self._pairs, "token_type_ids": self._types}
        return {
            "core": self._core,
            "options": self._options,
            "column": self._column,
            "output": self._output,
            "attention_mask": self._mask or False,
            "length": self._length or False,
            "mask_dtype": self._mask_dtype,
        } | {name: value for name, value in optional.items() if value}

    def __setstate__(self, state: dict[str, Any]) -> None:
        Mapper.__init__(self, **state)

    def __repr__(self) -> str:
        return f"<Mapper {self._column!r} to {self._output!r}>"

    def __call__(self, batch: Any) -> Any:
        batch = as_batch(batch, self._column)
        if frame := as_frame(batch):
            self._check_columns(frame.names())
            return frame.with_columns(
                self._map_arrow([frame.select([name]).column(0) for name in self._inputs])
            )
        self._check_columns(batch.keys())
        if (unread := self._unread_columns(batch)) is not None:
            buffers = import_arrow().encode_chunks(
                self._core, unread, self._options, self._truncation
            )
            return self._columns(buffers, object_array)
        texts = [_as_python(batch[name]) for name in self._inputs]
        for name, held in zip(self._inputs, texts, strict=True):
            if not hasattr(held, "__iter__"):
                raise TypeError(f"The column {name!r} holds {held!r}, not a str; drop such rows")
        if isinstance(texts[0], str):
            return {name: rows[0] for name, rows in self._map_texts([[t] for t in texts]).items()}
        columns = self._map_texts(texts)
        return batch.assign(**columns) if is_from(batch, "pandas", "DataFrame") else columns

    def _check_columns(self, names: Collection[str]) -> None:
        for name in self._inputs:
            if name not in names:
                raise KeyError(f"There is no column {name!r}; pass mapper one of {list(names)}")

    def _unread_columns(self, batch: Any) -> list[list[Any]] | None:
        """Return the Arrow chunks of `datasets` columns that have not been read yet, or `None`."""
        table = unread_table(batch, self._inputs)
        if table is None or type(batch).__name__ == "LazyRow":
            return None
        arrow, columns = import_arrow(), [table.column(name) for name in self._inputs]
        if any(str(each.type) not in arrow.STRING_TYPES or each.null_count for each in columns):
            return None
        return [list(map(arrow.as_bytes, column.chunks)) for column in columns]

    def _map_texts(self, texts: list[Any]) -> dict[str, Any]:
        if not self._pairs:
            return self._columns(self._core._encode_flat(texts[0], self._options), list)
        buffers = self._core._encode_pairs(texts[0], texts[1], self._options, self._truncation)
        return self._columns(buffers, list)

    def _columns(
        self, buffers: tuple[Buffer, ...], gather: Callable[[Iterable[Any]], Any]
    ) -> dict[str, Any]:
        with importing:
            import numpy as np

            from corebpe._data.row import as_row

        ids, offsets = np.frombuffer(buffers[0], np.int32), np.frombuffer(buffers[1], np.int64)
        bounds = offsets.tolist()

        def rows(values: Any) -> Any:
            # Use a generator, because Ctrl-C cannot interrupt the built-in `map`.
            return gather(values[start:end] for start, end in pairwise(bounds))

        columns = {self._output: rows(as_row(ids))}
        if self._types:
            types = np.frombuffer(buffers[2], np.int32) if self._pairs else np.zeros_like(ids)
            columns[self._types] = rows(as_row(types))
        if self._mask:
            columns[self._mask] = rows(as_row(np.ones(len(ids), self._mask_dtype)))
        if self._length:
            columns[self._length] = np.diff(offsets).astype(np.int32)
        return columns

    def _map_arrow(self, columns: list[Any]) -> dict[str, Any]:
        rows = import_arrow().EncodedColumn(self._core, columns, self._options, self._truncation)
        wanted = (
            (self._output, rows.ids),
            (self._types, rows.type_ids),
            (self._mask, lambda: rows.ones(self._mask_dtype)),
            (self._length, rows.lengths),
        )
        return {name: make() for name, make in wanted if name}


def _as_python(texts: Any) -> Any:
    """Convert a TensorFlow string tensor, which holds bytes, or a 0-d array to Python text."""
    if is_from(texts, "tensorflow", "Tensor") and texts.dtype.name == "string":
        held = texts.numpy()
        return held.decode() if isinstance(held, bytes) else [text.decode() for text in held]
    return texts.item() if getattr(texts, "ndim", None) == 0 else texts


def _mask_dtype(dtype: DTypeLike) -> str:
    with importing:
        import numpy as np

    if (checked := np.dtype(dtype)).kind not in "iub":
        raise ValueError(f'mask_dtype is {dtype!r}; pass an integer type such as "int8", or "bool"')
    return checked.name
