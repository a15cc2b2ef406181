"""What `datasets` knows about a batch and does not pass to a mapper. It is read from the stack."""

from __future__ import annotations

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import FrameType

_TABLES, _STREAMS = "datasets.arrow_dataset", "datasets.iterable_dataset"


def is_stream() -> bool:
    """Whether a streaming data set is calling the mapper itself. Its batches are plain dicts."""
    return next(map(_module, _calling_frames()), None) == _STREAMS


def first_classes() -> dict[str, str]:
    """The name of class 0 in each column of classes, for the data set that is being mapped."""
    for frame in _calling_frames():
        local = frame.f_locals if _module(frame) in (_TABLES, _STREAMS) else {}
        for source in (getattr(local.get("self"), "ex_iterable", None), local.get("shard")):
            if source is not None:
                columns = (getattr(source, "features", None) or {}).items()
                return {name: kind.names[0] for name, kind in columns if getattr(kind, "names", ())}
    return {}


def _calling_frames() -> Iterator[FrameType]:
    """Those outside corebpe, from the nearest. A user's function may come before `datasets`."""
    frame: FrameType | None = sys._getframe()
    while frame:
        if not _module(frame).startswith("corebpe."):
            yield frame
        frame = frame.f_back


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__"))
