"""Checks the options that the batch methods share, and wraps their results in NumPy arrays."""

from __future__ import annotations

import sys

from corebpe._forks import importing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    import numpy as np
    from numpy.typing import NDArray

    from corebpe._native import BatchOptions, Buffer, CoreBPE, Marker, SpecialTokens


def options(
    core: CoreBPE,
    allowed_special: SpecialTokens,
    num_threads: int | None,
    bos: Marker,
    eos: Marker,
    max_length: int | None,
) -> BatchOptions:
    """Check the options, and return them in a form that pickles identically in every process."""
    if not isinstance(allowed_special, str):
        allowed_special = tuple(sorted(allowed_special or ()))
    prefix, suffix = markers(core, bos, eos)
    if max_length is not None:
        max_length = at_least(len(prefix) + len(suffix), "max_length", max_length)
    return pack(
        allowed_special, (), num_threads, prefix=prefix, suffix=suffix, max_tokens=max_length
    )


def pack(
    allowed: SpecialTokens,
    disallowed: SpecialTokens,
    num_threads: int | None,
    *,
    prefix: Sequence[int] = (),
    suffix: Sequence[int] = (),
    max_tokens: int | None = None,
) -> BatchOptions:
    """The options as the binding takes them. Pickles hold this tuple, so its order is fixed."""
    return allowed, disallowed, num_threads, prefix, suffix, max_tokens


def at_least(least: int, name: str, value: int) -> int:
    """Check that `value` is an integer of at least `least`, and return it as a plain `int`.

    The result is capped at `sys.maxsize`, so that Rust can hold it. No real text has that many
    tokens.
    """
    if not hasattr(value, "__index__"):
        raise TypeError(f"{name} is {value!r}; it must be a whole number")
    if value < least:
        raise ValueError(f"{name} is {value}; here it must be {least} or more")
    return min(value.__index__(), sys.maxsize)


def markers(core: CoreBPE, bos: Marker, eos: Marker) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The ids that go before each text, and those that go after it."""
    return _marker_ids("bos", bos, core._bos_ids), _marker_ids("eos", eos, core._eos_ids)


def _marker_ids(
    name: str, marker: Marker, find: Callable[[Marker], list[int] | None]
) -> tuple[int, ...]:
    if marker is None or marker is False:
        return ()
    if (ids := find(marker)) is not None:
        return tuple(ids)
    if marker is True:
        raise ValueError(f"This vocabulary has no {name} token of its own; pass {name}=TOKEN")
    raise ValueError(f"{name} is {marker!r}, which is not a token of this vocabulary")


def flat(buffers: tuple[Buffer, Buffer]) -> tuple[NDArray[np.uint32], NDArray[np.int64]]:
    with importing:
        import numpy as np

    return np.frombuffer(buffers[0], np.uint32), np.frombuffer(buffers[1], np.int64)
