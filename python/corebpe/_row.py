"""The array type that the mapper returns for each row.

Pickles refer to `as_row`, so it must keep its name and its module.
"""

from __future__ import annotations

from typing import Any

import numpy as np


class Row(np.ndarray[Any, Any]):
    """An array for which `+` with a list, a tuple or another row concatenates, and gives a list.

    A streaming data set hands these to code that expects lists. With a plain array, `ids + [eos]`
    would add `eos` to every id.
    """

    __slots__ = ()
    # PyTorch and transformers recognize an array by the module of its type.
    __module__ = "numpy"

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
        return as_row, (np.asarray(self),)

    def __repr__(self) -> str:
        return repr(np.asarray(self))


def as_row(array: np.ndarray[Any, Any]) -> Row:
    """View `array` as a `Row`, without a copy. Its slices are rows too."""
    return array.view(Row)
