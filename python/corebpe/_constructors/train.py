"""`corebpe.train`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from corebpe._encoding import learning
from corebpe._encoding.vocabularies import token_list
from corebpe._native import Trainer, at_least
from corebpe._process import public
from corebpe.core import Encoding, _wrap

if TYPE_CHECKING:
    from collections.abc import Iterable

    from corebpe._encoding.vocabularies import Texts
    from corebpe._native import SpecialTokens


@public
def train(
    texts: Texts,
    vocab_size: int,
    *,
    pattern: str = "o200k",
    special_tokens: Iterable[str] = (),
    min_frequency: int = 1,
    max_token_bytes: int | None = None,
    allowed_special: SpecialTokens = (),
    num_threads: int | None = None,
    progress: bool | None = None,
) -> Encoding:
    """Train a byte-level vocabulary of `vocab_size` ids.

    `texts` is an iterable of texts or of batches, or an Arrow column. It is read once, and is not
    kept in memory. If it cannot fill the vocabulary, there is a warning.

    `special_tokens` get the first ids. Then come the 256 bytes, and then the learned tokens. A
    special token in the text is ordinary text, unless it is in `allowed_special`.

    `pattern` splits text into pieces. It is a regex, or one of "gpt2", "cl100k", "o200k", "qwen",
    "qwen3.5", "llama3", "llama4", "tekken", "kimi" and "deepseek".

    A pair is merged only if it occurs at least `min_frequency` times, and makes a token of at most
    `max_token_bytes`. By default, progress is shown in a terminal or a notebook.
    """
    trainer = Trainer(
        at_least(0, "vocab_size", vocab_size),
        pattern,
        token_list("special_tokens", special_tokens),
        learning.settings(min_frequency, max_token_bytes, allowed_special, num_threads),
    )
    return _wrap("trained", learning.run(trainer, texts, progress))
