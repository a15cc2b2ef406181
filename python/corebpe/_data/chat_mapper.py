"""`ChatMapper`, the callable that `Encoding.chat_mapper` returns."""

from __future__ import annotations

import json
import warnings
from collections.abc import Mapping
from itertools import pairwise
from typing import cast

from corebpe import _native
from corebpe._data import callers
from corebpe._data.batches import as_batch, import_arrow, is_from, object_array, unread_table
from corebpe._data.chat_values import or_none, simplified
from corebpe._data.frames import ArrowFrame, as_frame
from corebpe._process import importing, on_demand, public

with importing:
    import numpy as np

    from corebpe._data.row import as_row

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

    from corebpe._native import ChatColumns, CoreBPE, SpecialTokens

_MOST_REPORTED = 10


@public
class ChatMapper:
    """Labels the conversations of a row or a batch. Make one with `Encoding.chat_mapper`.

    It takes and returns what a `Mapper` does. A conversation that is dropped leaves every column,
    and one that is split repeats them. When rows are packed, only the new columns are returned.
    With `with_indices=True`, `datasets` passes the rows' indices too, and an error then names the
    row's index in the whole data set.
    """

    def __init__(
        self,
        core: CoreBPE,
        column: str,
        allowed_special: SpecialTokens,
        variables: dict[str, Any],
        options: dict[str, Any],
        on_error: str = "stop",
    ) -> None:
        if on_error not in ("stop", "skip"):
            raise ValueError(f"on_error is {on_error!r}; it must be 'stop' or 'skip'")
        self._core, self._column, self._allowed_special = core, column, allowed_special
        self._variables, self._options, self._on_error = variables, options, on_error
        self._has_warned = False
        chat = _native.Chat(core, simplified, None, None, allowed_special, variables)
        self._native = _native.ChatMapper(chat, column, json.dumps(options), on_error == "skip")

    def __getstate__(self) -> dict[str, Any]:
        names = "core", "column", "allowed_special", "variables", "options", "on_error"
        return {name: getattr(self, f"_{name}") for name in names}

    def __setstate__(self, state: dict[str, Any]) -> None:
        ChatMapper.__init__(self, **state)

    def __repr__(self) -> str:
        return f"<ChatMapper {self._column!r}>"

    def __call__(self, batch: Any, indices: Any = None) -> Any:
        batch = as_batch(batch, self._column)
        if frame := as_frame(batch):
            self._check_classes(batch, frame.names())
            return self._map_frame(frame, len(batch), indices)

        names = self._native.columns_read(_names(batch.keys()))
        table = unread_table(batch, names)
        if table is None:
            self._check_classes(batch, names)
        if table is not None and type(batch).__name__ == "LazyBatch":
            return self._into_mapping(
                batch, self._map_arrow(ArrowFrame(table), indices), len(table)
            )
        if table is not None or _is_one_row(batch, names):
            return self._map_row(batch, table, names, None if indices is None else [indices])
        rows = [
            [or_none(value) for value in row]
            for row in zip(*map(batch.__getitem__, names), strict=True)
        ]
        made = self._made(self._native.map(names, rows, False, indices))
        if not is_from(batch, "pandas", "DataFrame"):
            return self._into_mapping(batch, made, len(rows))
        columns = made.as_numpy(object_array)
        if self._options["pack"]:
            return type(batch)(columns)
        kept = batch.iloc[made.kept].assign(**columns)
        # Arrow would store row numbers with gaps as one more column.
        return kept.reset_index(drop=True) if is_from(batch.index, "pandas", "RangeIndex") else kept

    def _check_classes(self, batch: Any, names: list[str]) -> None:
        """A batch may have only the numbers of a label's classes. Its data set has their names."""
        if self._options["layout"] != "kto":
            return
        for name, first in callers.first_classes().items():
            # A function around the mapper may have replaced the numbers.
            if name in names and {int, float} & set(map(type, np.ravel(batch[name]).tolist())):
                self._native.check_first_class(name, first)

    def _made(self, mapped: ChatColumns) -> _Made:
        made = _Made(mapped)
        if made.skipped:
            _report(made.skipped)
        if made.cut and not self._has_warned:
            self._has_warned = True
            warnings.warn(
                f"Some conversations are cut to max_length={self._options['max_length']} tokens "
                f"({made.cut} in this batch); raise it, or pass overflow='drop' to leave them out",
                stacklevel=2,
            )
        return made

    def _map_arrow(self, frame: ArrowFrame, indices: Any) -> _Made:
        names = self._native.columns_read(frame.names())
        rows = import_arrow().as_structs(frame.select(names))
        return self._made(self._native.map(names, rows, True, indices))

    def _map_frame(self, frame: ArrowFrame, count: int, indices: Any) -> Any:
        made = self._map_arrow(frame, indices)
        if self._options["pack"]:
            return frame.of_columns(made.as_arrow())
        return frame.with_columns(made.as_arrow(), None if made.keeps_all(count) else made.kept)

    def _map_row(self, row: Any, table: Any, names: list[str], index: Any) -> dict[str, Any]:
        if table is None:
            values = [or_none(row[name]) for name in names]
            made = self._made(self._native.map(names, [values], False, index))
        else:
            made = self._map_arrow(ArrowFrame(table), index)
        if self._options["pack"] or not len(made.kept):
            doing = "packed" if self._options["pack"] else "dropped"
            raise ValueError(f"A row cannot be {doing} by itself; pass batched=True")
        if len(made.kept) > 1:
            raise ValueError(
                f"This conversation needs {len(made.kept)} rows, since the chat template rewrites "
                "earlier turns; pass batched=True, or split_turns=False to keep one row"
            )
        return {name: rows[0] for name, rows in made.as_numpy(list).items()}

    def _into_mapping(self, batch: Any, made: _Made, count: int) -> dict[str, Any]:
        """`datasets` joins the result to what is left in `batch`, so their rows must match."""
        is_lazy = type(batch).__name__ == "LazyBatch"
        columns = made.as_numpy(object_array if is_lazy else list)
        if self._options["pack"]:
            for name in list(batch) if is_lazy else ():
                del batch[name]
            return columns
        # Where the result has the other columns, every batch must give them, changed or not.
        if made.keeps_all(count) and (is_lazy or not self._may_change_rows):
            return columns
        others = {name: _take(batch, name, made.kept) for name in list(batch)}
        if is_lazy:
            batch.update(others)
            return columns
        if callers.is_stream():
            # `remove_columns` applies to the result only if that is the batch itself.
            batch.update(others | columns)
            return cast("dict[str, Any]", batch)
        return others | columns

    @on_demand
    def _may_change_rows(self) -> bool:
        may_drop = "drop" in (self._options["overflow"], self._options["no_labels"])
        return may_drop or self._on_error == "skip" or self._native.may_split()


class _Made:
    """The new columns of a batch, and the index of the conversation behind each row."""

    def __init__(self, mapped: ChatColumns) -> None:
        columns, kept, self.cut, self.skipped = mapped
        self.kept = np.frombuffer(kept, np.int64)
        self._columns = {
            name: (np.frombuffer(values, np.int32), np.frombuffer(offsets, np.int64))
            for name, values, offsets in columns
        }
        # KTO's label is the one column that has no list in a row.
        label = self._columns.pop("label", None)
        self._flags = {} if label is None else {"label": label[0].astype(bool)}

    def keeps_all(self, count: int) -> bool:
        """Whether each of `count` conversations is one row."""
        return np.array_equal(self.kept, np.arange(count))

    def as_arrow(self) -> dict[str, Any]:
        arrow = import_arrow()
        lists = {name: arrow.lists(*column) for name, column in self._columns.items()}
        return lists | {name: arrow.pa.array(flags) for name, flags in self._flags.items()}

    def as_numpy(self, gather: Callable[[Iterable[Any]], Any]) -> dict[str, Any]:
        def rows(values: Any, offsets: Any) -> Any:
            return gather(values[start:end] for start, end in pairwise(offsets.tolist()))

        lists = {name: rows(as_row(column[0]), column[1]) for name, column in self._columns.items()}
        return lists | {
            name: flags.tolist() if gather is list else flags for name, flags in self._flags.items()
        }


def _report(skipped: list[str]) -> None:
    """Warn of one batch's bad rows. `warn` would hide a text that an earlier batch gave too."""
    lines = [
        f"Skipped {len(skipped)} bad {'row' if len(skipped) == 1 else 'rows'} in this batch:",
        *skipped[:_MOST_REPORTED],
    ]
    if len(skipped) > _MOST_REPORTED:
        lines.append("Encoding.audit counts all of them, by cause.")
    warnings.warn_explicit("\n".join(lines), UserWarning, "corebpe.chat_mapper", 0, __name__)


def _names(keys: Iterable[Any]) -> list[str]:
    return [key for key in keys if isinstance(key, str)]


def _is_one_row(batch: Any, names: list[str]) -> bool:
    if type(batch).__name__ == "LazyRow" or is_from(batch, "pandas", "Series"):
        return True
    if not names or is_from(batch, "pandas", "DataFrame"):
        return False
    value = batch[names[0]]
    if isinstance(value, str | Mapping) or not hasattr(value, "__len__"):
        return True
    first = next(iter(value), None)
    return isinstance(first, Mapping) or isinstance(simplified(first), dict)


def _take(batch: Any, name: str, kept: Any) -> Any:
    if (table := unread_table(batch, [name])) is not None:
        return table.column(name).take(kept)
    column = batch[name]
    return column[kept] if hasattr(column, "ndim") else [column[index] for index in kept]
