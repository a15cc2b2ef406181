"""What `datasets` knows about a batch and does not pass to a mapper. It is read from the stack."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import FrameType
    from typing import Any

_STREAMS = "datasets.iterable_dataset"


def is_stream() -> bool:
    """Whether a streaming data set is calling the mapper. Its batches are plain dicts."""
    return any(_module(frame) == _STREAMS for frame in _calling_frames())


def features() -> Any:
    """The features of the data set that is calling the mapper, or `None` if they are unknown."""
    for frame in _calling_frames():
        local = frame.f_locals
        for source in (getattr(local.get("self"), "ex_iterable", None), local.get("shard")):
            if source is not None:
                return getattr(source, "features", None)
    return None


def _calling_frames() -> Iterator[FrameType]:
    """Those of `datasets`. There are none if a user's function is between it and the mapper."""
    frame: FrameType | None = sys._getframe()
    while frame and _module(frame).startswith("corebpe."):
        frame = frame.f_back
    while frame and _module(frame) in (_STREAMS, "datasets.arrow_dataset"):
        yield frame
        frame = frame.f_back


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))
