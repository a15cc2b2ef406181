"""Twelve texts that make tokenizers slow: each is one long piece, or nearly."""

import base64
import random


def texts(size: int) -> dict[str, str]:
    """Each text by name, of about `size` bytes."""
    rng = random.Random(1)

    def drawn(alphabet: str) -> str:
        return "".join(rng.choices(alphabet, k=size // len(alphabet[0].encode())))

    def between(first: int, last: int) -> str:
        return "".join(map(chr, range(first, last + 1)))

    return {
        "one letter": "a" * size,
        "random letters": drawn(between(ord("a"), ord("z"))),
        "DNA": drawn("ACGT"),
        "spaces then x": " " * size + "x",
        "newlines": "\n" * size,
        "space and newline": " \n" * (size // 2),
        "digits": drawn("0123456789"),
        "dashes": "-" * size,
        "Chinese": drawn(between(0x4E00, 0x9FA5)),
        "emoji": drawn(between(0x1F600, 0x1F64F)),
        "combining marks": "a" + drawn(between(0x300, 0x36F)),
        "base64": base64.b64encode(rng.randbytes(size * 3 // 4)).decode(),
    }
