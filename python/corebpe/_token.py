"""The record that `Encoding.vocabulary` gives for each id.

Pickles refer to this class, so it must keep its name and its module.
"""

from typing import Literal, NamedTuple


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
