"""The methods of `Encoding` that give it more tokens, and that export it."""

from __future__ import annotations

from corebpe._native import Trainer, at_least
from corebpe._process import importing

TYPE_CHECKING = False
if TYPE_CHECKING:
    import os
    from collections.abc import Iterable
    from typing import Any, Literal, TypeAlias

    from typing_extensions import Self

    from corebpe._native import CoreBPE, SpecialTokens

    Texts: TypeAlias = Iterable[str] | Iterable[Iterable[str]] | Any


class Vocabularies:
    """A mixin of `Encoding`."""

    _core_bpe: CoreBPE
    if TYPE_CHECKING:

        def _derived(self, core: CoreBPE) -> Self: ...

    def extend(
        self,
        texts: Texts,
        new_tokens: int,
        *,
        min_frequency: int = 1,
        max_token_bytes: int | None = None,
        allowed_special: SpecialTokens = (),
        num_threads: int | None = None,
        progress: bool | None = None,
    ) -> Self:
        """Go on training this byte-level encoding on `texts`, and return the larger encoding.

        Every old id keeps its meaning, and the `new_tokens` take the ids after the last one. The
        other arguments are those of `corebpe.train`. See `old_ids` for the new embeddings.
        """
        with importing:
            from corebpe._encoding import learning

        trainer = Trainer.extending(
            self._core_bpe,
            at_least(0, "new_tokens", new_tokens),
            learning.settings(min_frequency, max_token_bytes, allowed_special, num_threads),
        )
        return self._derived(learning.run(trainer, texts, progress))

    def with_tokens(self, tokens: Iterable[str], special: bool = True) -> Self:
        """This encoding with `tokens` added after its last id. All else stays the same.

        A special token becomes its id only where it is allowed. Any other added token always does.
        As in tokenizers, a text that is in the vocabulary already keeps its id.
        """
        return self._derived(self._core_bpe._with_tokens(token_list("tokens", tokens), special))

    def old_ids(self, original: Vocabularies) -> dict[int, list[int]]:
        """For each id that this encoding has gained over `original`, its token's ids in `original`.

        The mean of their embeddings is a good start for the new token's embedding.
        """
        if not isinstance(original, Vocabularies):
            raise TypeError(f"original must be a corebpe Encoding, not {type(original).__name__}")
        return self._core_bpe._old_ids(original._core_bpe)

    def export(
        self,
        folder: str | os.PathLike[str],
        *,
        format: Literal["huggingface", "tiktoken"] = "huggingface",
        overwrite: bool = False,
    ) -> None:
        """Write files from which another library gives the same ids.

        "huggingface" is a folder for tokenizers and `AutoTokenizer`, with the start and end tokens
        and the chat template. "tiktoken" is `ranks.tiktoken`, and `encoding.json` with `pat_str`
        and `special_tokens`. If the format cannot express this encoding, it raises `ValueError`.

        If the folder has a tokenizer already, it raises `FileExistsError`. With `overwrite`, all of
        that tokenizer's files are replaced or removed.
        """
        self._core_bpe._export(folder, format, overwrite)


def token_list(name: str, tokens: Iterable[str]) -> list[str]:
    """The tokens in the order of their ids. A set has no fixed order, so it is sorted."""
    if isinstance(tokens, str):
        raise TypeError(f"{name} must be a list of tokens; for one token, pass [{tokens!r}]")
    if hasattr(tokens, "keys"):
        raise TypeError(f"{name} must be a list of texts, not a dict; their order gives their ids")
    listed = list(tokens)
    for index, token in enumerate(listed):
        if not isinstance(token, str):
            raise TypeError(f"{name}[{index}] is of type {type(token).__name__}; it must be a str")
    return sorted(listed) if isinstance(tokens, set | frozenset) else listed
