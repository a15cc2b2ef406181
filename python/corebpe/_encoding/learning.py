"""Runs a trainer over the caller's texts, for `corebpe.train` and `Encoding.extend`."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any

from corebpe._data.text_stream import lots
from corebpe._native import at_least
from corebpe._process.progress import ProgressLine

if TYPE_CHECKING:
    from corebpe._native import CoreBPE, SpecialTokens, Trainer


def settings(
    min_frequency: int,
    max_token_bytes: int | None,
    allowed_special: SpecialTokens,
    num_threads: int | None,
) -> dict[str, Any]:
    """Check the options that both kinds of training have, and return them for the binding."""
    longest = None if max_token_bytes is None else at_least(2, "max_token_bytes", max_token_bytes)
    return {
        "min_frequency": at_least(0, "min_frequency", min_frequency),
        "max_token_bytes": longest,
        "allowed_special": allowed_special,
        "num_threads": num_threads,
    }


def run(trainer: Trainer, texts: Any, progress: bool | None) -> CoreBPE:
    with ProgressLine(progress) as line:
        count = 0
        for lot in lots(texts):
            (trainer.feed if isinstance(lot, list) else trainer.feed_arrow)(lot)
            count += len(lot)
            line.show(f"corebpe: read {count:,} texts")
        core, warning = trainer.finish(
            lambda learned, wanted: line.show(f"corebpe: learned {learned:,} of {wanted:,} tokens")
        )
    if warning:
        warnings.warn(warning, stacklevel=3)
    return core
