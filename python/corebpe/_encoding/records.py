"""The records that `Encoding.chunks` and `Encoding.vocabulary` give."""

from functools import partial
from typing import Any, Literal, NamedTuple

from corebpe._process import public


@public
class Chunk(NamedTuple):
    """A part of a text, which has `tokens` tokens alone.

    `text` equals `whole[start:end]`, except that surrogates are mended as they are for encoding.
    """

    text: str
    start: int
    end: int
    tokens: int

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), **self._asdict()), ()


@public
class Token(NamedTuple):
    """`bytes` is what the id stands for in the middle of a text. `kind` says how a text gives it:

    - "ordinary": merging makes it.
    - "byte": it stands for one byte of a character that has no token, as `<0x0A>` does.
    - "special": only where the call allows it.
    - "added": it is found in any text before merging, as `<think>` is in Qwen 3.
    - "unknown": it stands for any text that has no token.
    - "unused": no text gives it, but it can be decoded.
    """

    id: int
    bytes: bytes
    kind: Literal["ordinary", "byte", "special", "added", "unknown", "unused"]

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(type(self), **self._asdict()), ()
