"""The options that the bulk calls share, and their flat results."""

from __future__ import annotations

import sys

from corebpe._forks import importing

TYPE_CHECKING = False
if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from corebpe._native import Buffer, CoreBPE, Marker, Options, SpecialTokens


def options(
    core: CoreBPE,
    allowed_special: SpecialTokens,
    num_threads: int | None,
    bos: Marker,
    eos: Marker,
    max_length: int | None,
) -> Options:
    """Checks the options, and puts them in a form that pickles alike in every process."""
    if not isinstance(allowed_special, str):
        allowed_special = tuple(sorted(allowed_special or ()))
    prefix, suffix = _marker(core, "bos", bos), _marker(core, "eos", eos)
    if max_length is not None:
        max_length = at_least(len(prefix) + len(suffix), "max_length", max_length)
    return allowed_special, (), num_threads, prefix, suffix, max_length


def at_least(least: int, name: str, value: int) -> int:
    """`value` as a plain `int` that Rust can hold, which no real text has as many tokens as."""
    if not hasattr(value, "__index__"):
        raise TypeError(f"{name} is {value!r}; it must be a whole number")
    if value < least:
        raise ValueError(f"{name} is {value}; here it must be {least} or more")
    return min(value.__index__(), sys.maxsize)


def _marker(core: CoreBPE, which: str, marker: Marker) -> tuple[int, ...]:
    if marker is None or marker is False:
        return ()
    if marker is True:
        side = which == "eos"
        own = core._bos_and_eos()[side]
        if own is None:
            raise ValueError(f"This vocabulary has no {which} token of its own; pass {which}=TOKEN")
        return tuple(core._template()[side]) or (own,)
    try:
        if isinstance(marker, str):
            return (core.encode_single_token(marker.encode()),)
        core.decode_single_token_bytes(marker)
    except (KeyError, OverflowError):
        raise ValueError(
            f"{which} is {marker!r}, which is not a token of this vocabulary"
        ) from None
    return (int(marker),)


def flat(buffers: tuple[Buffer, Buffer]) -> tuple[NDArray[np.uint32], NDArray[np.int64]]:
    with importing:
        import numpy as np

    return np.frombuffer(buffers[0], np.uint32), np.frombuffer(buffers[1], np.int64)
