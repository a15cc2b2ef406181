"""tiktoken as the reference, built offline from the rank files in vocab/."""

import base64
import functools
import gzip
import itertools
import json
import os
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
QWEN_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
QWEN_SPECIALS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"] + [
    f"<|extra_{i}|>" for i in range(205)
]
NAMES = [
    "r50k_base",
    "p50k_base",
    "p50k_edit",
    "cl100k_base",
    "o200k_base",
    "o200k_harmony",
    "qwen",
]


def rank_file(name):
    return ROOT / "vocab" / f"{name}.tiktoken"


def ranks(name):
    pairs = (line.split() for line in rank_file(name).read_bytes().splitlines())
    return {base64.b64decode(token): int(rank) for token, rank in pairs}


def definition(name):
    """The keyword arguments of `tiktoken.Encoding` for one of NAMES."""
    if name == "qwen":
        specials = {token: 151643 + i for i, token in enumerate(QWEN_SPECIALS)}
        return {
            "name": name,
            "pat_str": QWEN_PATTERN,
            "mergeable_ranks": ranks(name),
            "special_tokens": specials,
        }
    from tiktoken_ext import openai_public

    download = openai_public.load_tiktoken_bpe
    openai_public.load_tiktoken_bpe = lambda url, **_: ranks(Path(url).stem)
    try:
        return openai_public.ENCODING_CONSTRUCTORS[name]()
    finally:
        openai_public.load_tiktoken_bpe = download


@functools.cache
def encoding(name):
    """The reference `tiktoken.Encoding`. For qwen, NFC-normalize the text first, as Qwen does."""
    import tiktoken

    return tiktoken.Encoding(**definition(name))


def documents(path):
    """The texts of a JSON Lines file, or a plain text cut at line ends every few kB. Gzip works."""
    path = Path(path)
    opener = gzip.open if path.suffix == ".gz" else open
    with opener(path, "rt", encoding="utf-8-sig", newline="\n") as lines:
        if ".jsonl" in path.suffixes:
            return [json.loads(line)["text"] for line in lines if line.strip()]
        return ["".join(some) for some in iter(lambda: lines.readlines(4000), [])]


def tokenizer_json(name):
    """The path of an equivalent Hugging Face tokenizer.json (no specials), written on first use."""
    path = Path(tempfile.gettempdir()) / f"reference-{name}.json"
    if path.exists():
        return path
    from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers

    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    letter = {b: chr(b) for b in printable}
    letter |= {b: chr(256 + i) for i, b in enumerate(b for b in range(256) if b not in printable)}
    spec = definition(name)
    table = spec["mergeable_ranks"]

    def spell(token):
        return "".join(letter[b] for b in token)

    def halves(token):
        parts = [bytes([b]) for b in token]
        while len(parts) > 2:
            _, i = min(
                (table[a + b], i)
                for i, (a, b) in enumerate(itertools.pairwise(parts))
                if a + b in table
            )
            parts[i : i + 2] = [parts[i] + parts[i + 1]]
        return tuple(map(spell, parts))

    # tokenizers reads `{1,3}+` as a repeated repeat, so cl100k needs its older spelling.
    pattern = (
        QWEN_PATTERN.replace(r"\p{N}|", r"\p{N}{1,3}|")
        if name == "cl100k_base"
        else spec["pat_str"]
    )
    merges = [halves(token) for token in sorted(table, key=table.get) if len(token) > 1]
    tokenizer = Tokenizer(models.BPE({spell(token): rank for token, rank in table.items()}, merges))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex(pattern), "isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    tokenizer.decoder = decoders.ByteLevel()
    partial = path.with_suffix(f".{os.getpid()}.partial")
    tokenizer.save(str(partial))
    partial.rename(path)
    return path
