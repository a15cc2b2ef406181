"""The data frames that the mappers read and write through Arrow, with one class for each library.

No library is imported here: a frame cannot exist before its library is loaded. pandas is not among
them, since it works without pyarrow. The mappers treat its frames as mappings.
"""

from __future__ import annotations

from corebpe._data.batches import import_arrow, is_from

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class ArrowFrame:
    """A Table or a RecordBatch. The class for another library overrides each method."""

    def __init__(self, frame: Any) -> None:
        self._frame = frame

    @staticmethod
    def takes(batch: Any) -> bool:
        return is_from(batch, "pyarrow", "Table", "RecordBatch")

    def names(self) -> list[str]:
        return list(self._frame.schema.names)

    def select(self, names: list[str]) -> Any:
        """These columns, as a pyarrow table."""
        return self._frame.select(names)

    def with_columns(self, columns: dict[str, Any], rows: Any = None) -> Any:
        """The frame with Arrow `columns` added. If there are `rows`, those are taken first."""
        kept = self._frame if rows is None else self._frame.take(rows)
        return import_arrow().with_columns(kept, columns)

    def of_columns(self, columns: dict[str, Any]) -> Any:
        """A frame of the same kind, with only the Arrow `columns`."""
        return type(self._frame).from_pydict(columns)


class PolarsFrame(ArrowFrame):
    @staticmethod
    def takes(batch: Any) -> bool:
        return is_from(batch, "polars", "DataFrame")

    def names(self) -> list[str]:
        return list(self._frame.columns)

    def select(self, names: list[str]) -> Any:
        return type(self._frame)(list(map(self._frame.get_column, names))).to_arrow()

    def with_columns(self, columns: dict[str, Any], rows: Any = None) -> Any:
        kept = self._frame if rows is None else self._frame[rows]
        return kept.with_columns(self.of_columns(columns).get_columns())

    def of_columns(self, columns: dict[str, Any]) -> Any:
        return type(self._frame)(columns)


_KINDS = (ArrowFrame, PolarsFrame)


def as_frame(batch: Any) -> ArrowFrame | None:
    for kind in _KINDS:
        if kind.takes(batch):
            return kind(batch)
    return None
