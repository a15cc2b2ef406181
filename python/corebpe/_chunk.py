"""The record that `Encoding.chunks` gives for each chunk, if it is asked for offsets.

Pickles refer to this class, so it must keep its name and its module.
"""

from typing import NamedTuple


class Chunk(NamedTuple):
    """A part of a text. `text` equals `whole[start:end]`, and has `tokens` tokens alone."""

    text: str
    start: int
    end: int
    tokens: int
