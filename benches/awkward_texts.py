"""Twelve texts that make tokenizers slow: each is one long piece, or nearly."""

import base64
import random
from collections.abc import Callable, Iterable


def texts(size: int, names: Iterable[str] | None = None) -> dict[str, str]:
    """Each text, or each of `names`, of about `size` bytes."""
    rng = random.Random(1)

    def drawn(alphabet: str) -> str:
        return "".join(rng.choices(alphabet, k=size // len(alphabet[0].encode())))

    def between(first: int, last: int) -> str:
        return drawn("".join(map(chr, range(first, last + 1))))

    makers: dict[str, Callable[[], str]] = {
        "one letter": lambda: "a" * size,
        "random letters": lambda: between(ord("a"), ord("z")),
        "DNA": lambda: drawn("ACGT"),
        "spaces then x": lambda: " " * size + "x",
        "newlines": lambda: "\n" * size,
        "space and newline": lambda: " \n" * (size // 2),
        "digits": lambda: drawn("0123456789"),
        "dashes": lambda: "-" * size,
        "Chinese": lambda: between(0x4E00, 0x9FA5),
        "emoji": lambda: between(0x1F600, 0x1F64F),
        "combining marks": lambda: "a" + between(0x300, 0x36F),
        "base64": lambda: base64.b64encode(rng.randbytes(size * 3 // 4)).decode(),
    }
    return {name: makers[name]() for name in names or makers}
