"""The split patterns of recent open models, as their `tokenizer.json` files have them."""

_CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
_PREFIX = r"[^\r\n\p{L}\p{N}]?"
_SYMBOLS = r" ?[^\s\p{L}\p{N}]+"
_SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"


def _like_llama3(word=r"\p{L}+", number=r"\p{N}", symbols=_SYMBOLS + r"[\r\n]*", spaces=_SPACES):
    return f"{_CONTRACTION}|{_PREFIX}{word}|{number}|{symbols}|{spaces}"


def _like_o200k(except_for="", tail=r"[\r\n/]*"):
    up = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}" + except_for + "]"
    low = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}" + except_for + "]"
    words = f"{_PREFIX}{up}*{low}+{_CONTRACTION}?|{_PREFIX}{up}+{low}*{_CONTRACTION}?"
    return words + r"|\p{N}{1,3}|" + f"{_SYMBOLS}{tail}|{_SPACES}"


_BY_POWERS_OF_TWO = "".join(rf"\s{{{2**power}}}(?!\S)|" for power in range(9, 1, -1))

WITH_A_GRAMMAR = {
    "qwen3.5": [_like_llama3(r"[\p{L}\p{M}]+", symbols=r" ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*")],
    "kimi": [r"[\p{Han}]+|" + _like_o200k(r"&&[^\p{Han}]", r"[\r\n]*")],
    "nanochat": [
        r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}+|\p{N}{1,2}"
        r"| ?[^\s\p{L}\p{N}]++[\r\n]*|\s*[\r\n]|\s+(?!\S)|\s+"
    ],
    "seed-coder": [_like_llama3(number=r"\p{N}{1}", symbols=r" ?[^\s\p{L}\p{N}\r\n]+")],
    "minicpm5": [r"\p{N}{1,3}", _like_llama3(number=r"\p{N}+")],
}

PATTERNS = WITH_A_GRAMMAR | {
    "jais2": [
        _like_llama3(
            number=r"\p{N}{1,3}", spaces=r"\s*[\r\n]+|" + _BY_POWERS_OF_TWO + r"\s{1,2}(?!\S)|\s{1}"
        )
    ],
    "exaone-moe": [
        _like_llama3(r"(?:\p{L}\p{M}*(?: \p{L}\p{M}*)*)+", symbols=_SYMBOLS + r"[\r\n/]?")
    ],
    "tiny-aya": [r"\d{1,3}(?=(?:\d{3})*\b)", _like_o200k()],
    "bloom": [r" ?[^(\s|[.,!?…。，、।۔،])]+"],
    "deepseek-coder": [
        r"[\r\n]",
        r"\s?\p{L}+",
        r"\s?\p{P}+",
        "[\u4e00-\u9fa5\u0800-\u4e00\uac00-\ud7ff]+",
        r"\p{N}",
    ],
}
