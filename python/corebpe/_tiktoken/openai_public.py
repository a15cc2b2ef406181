"""Replaces `tiktoken_ext.openai_public` after `patch_tiktoken`. It downloads nothing."""

from collections.abc import Callable
from typing import Any

from corebpe import registry

ENDOFTEXT = "<|endoftext|>"
FIM_PREFIX = "<|fim_prefix|>"
FIM_MIDDLE = "<|fim_middle|>"
FIM_SUFFIX = "<|fim_suffix|>"
ENDOFPROMPT = "<|endofprompt|>"

r50k_pat_str = registry.get_encoding("r50k_base")._pat_str


def _with_size(name: str) -> Callable[[], dict[str, Any]]:
    """A constructor that adds `explicit_n_vocab`, as tiktoken's three oldest encodings do."""
    arguments = registry._bundled(name)
    return lambda: arguments() | {"explicit_n_vocab": registry.get_encoding(name).n_vocab}


ENCODING_CONSTRUCTORS = {name: _with_size(name) for name in ("gpt2", "r50k_base", "p50k_base")} | {
    name: registry._bundled(name)
    for name in ("p50k_edit", "cl100k_base", "o200k_base", "o200k_harmony")
}
globals().update(ENCODING_CONSTRUCTORS)
