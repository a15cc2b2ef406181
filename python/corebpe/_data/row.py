"""The array type that the mappers return for each row."""

from __future__ import annotations

from typing import Any

import numpy as np

from corebpe._process import public


@public
class Row(np.ndarray[Any, Any]):
    """An array for which `+` with a list, a tuple or another row concatenates, and gives a list.

    A streaming data set hands these to code that expects lists. With a plain array, `ids + [eos]`
    would add `eos` to every id.
    """

    __slots__ = ()

    def __new__(cls, array: Any) -> Row:
        return as_row(np.asarray(array))

    def __add__(self, other: Any) -> Any:
        if self._joins(other):
            return [*self.tolist(), *(other.tolist() if isinstance(other, Row) else other)]
        return super().__add__(other)

    def __radd__(self, other: Any) -> Any:
        return [*other, *self.tolist()] if self._joins(other) else super().__radd__(other)

    def __iadd__(self, other: Any) -> Any:
        return self + other if self._joins(other) else super().__iadd__(other)

    def _joins(self, other: Any) -> bool:
        return self.ndim == getattr(other, "ndim", 1) == 1 and isinstance(other, list | tuple | Row)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        """Make NumPy operations on a row return a plain array or number, not another `Row`."""
        plain = np.asarray(array)
        return plain if plain.ndim else plain[()]

    def __reduce__(self) -> tuple[Any, ...]:
        return Row, (np.asarray(self),)

    def __repr__(self) -> str:
        return repr(np.asarray(self))


class _Row(Row):
    """PyTorch and transformers recognize an array by the module of its type. Pickles cannot find a
    class under that name, so they refer to `Row`."""

    __slots__ = ()
    __module__ = "numpy"


def as_row(array: np.ndarray[Any, Any]) -> Row:
    """View `array` as a row, without a copy. Its slices are rows too."""
    return array.view(_Row)
