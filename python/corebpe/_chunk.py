"""The record that `Encoding.chunks` gives for each chunk, if it is asked for offsets.

Pickles refer to this class, so it must keep its name and its module.
"""

from typing import NamedTuple


class Chunk(NamedTuple):
    """A part of a text, which has `tokens` tokens alone.

    `text` equals `whole[start:end]`, except that surrogates are mended as they are for encoding.
    """

    text: str
    start: int
    end: int
    tokens: int
