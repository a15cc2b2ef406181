"""A line on standard error that shows how far some long work has come."""

from __future__ import annotations

import sys
import time

INTERVAL = 0.5
"""The seconds before the line first appears, and between its updates."""


class ProgressLine:
    """If `is_shown` is `None`, the line is shown only in a terminal or a notebook."""

    def __init__(self, is_shown: bool | None) -> None:
        if is_shown is None:
            is_shown = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
        self._is_shown = is_shown
        self._due = time.monotonic() + INTERVAL
        self._width = 0

    def show(self, text: str) -> None:
        if self._is_shown and time.monotonic() >= self._due:
            self._due = time.monotonic() + INTERVAL
            print(f"\r{text:{self._width}}", end="", file=sys.stderr, flush=True)
            self._width = len(text)

    def __enter__(self) -> ProgressLine:
        return self

    def __exit__(self, *_: object) -> None:
        if self._width:
            print(f"\r{'':{self._width}}\r", end="", file=sys.stderr, flush=True)
