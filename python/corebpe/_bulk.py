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
    add_special_tokens: bool,
) -> BatchOptions:
    """Check the options, and return them in a form that pickles identically in every process."""
    if not isinstance(allowed_special, str):
        allowed_special = tuple(sorted(allowed_special or ()))
    prefix, suffix = markers(core, bos, eos, add_special_tokens)
    if max_length is not None:
        max_length = at_least(len(prefix) + len(suffix), "max_length", max_length)
    return pack(allowed_special, (), num_threads, (prefix, suffix), max_length)


def pack(
    allowed: SpecialTokens,
    disallowed: SpecialTokens,
    num_threads: int | None,
    around: tuple[Sequence[int], Sequence[int]] = ((), ()),
    max_tokens: int | None = None,
) -> BatchOptions:
    """The options as the binding takes them. Pickles hold this tuple, so its order is fixed.

    A last item says that a start or end token is never doubled. A mapper of 0.2.0 lacks it.
    """
    packed = allowed, disallowed, num_threads, *around, max_tokens
    return (*packed, True) if any(around) else packed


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


def markers(
    core: CoreBPE, bos: Marker, eos: Marker, add_special_tokens: bool
) -> tuple[tuple[int, ...], tuple[int, ...]]:
    """The ids that go before each text, and those that go after it."""
    prefix, suffix = core._template() if add_special_tokens else ((), ())
    if eos is True and (doubt := core._doubt_about_end()):
        raise ValueError(f"eos=True is ambiguous, as {doubt}, or pass eos=TOKEN")
    return (
        tuple(prefix) if bos is None else _marker_ids("bos", bos, core._bos_ids),
        tuple(suffix) if eos is None else _marker_ids("eos", eos, core._eos_ids),
    )


def _marker_ids(
    name: str, marker: Marker, find: Callable[[Marker], list[int] | None]
) -> tuple[int, ...]:
    if marker is False:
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
