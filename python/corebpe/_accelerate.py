"""Speeds up a transformers tokenizer, by giving that one object faster methods.

Its class and its back end are not replaced, and its results stay the same.
"""

from __future__ import annotations

from corebpe._forks import importing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, TypeVar

    Tokenizer = TypeVar("Tokenizer")


def accelerate(tokenizer: Tokenizer) -> Tokenizer:
    """Make a transformers tokenizer encode with corebpe, and return the same object.

    Ids, masks, tokens and offsets come from corebpe. The tokenizers library still handles all else,
    such as word ids and pairs of texts. If corebpe cannot reproduce the tokenizer exactly, it warns
    and leaves the tokenizer unchanged.
    """
    with importing:
        from corebpe._snapshot import Unsupported
        from corebpe._watch import Watch

    kind = type(tokenizer)
    bases = {base.__name__ for base in kind.__mro__}
    try:
        if "TokenizersBackend" not in bases:
            raise Unsupported(
                "accelerate needs transformers 5 or later"
                if "PreTrainedTokenizerFast" in bases
                else f"a {kind.__name__} has no back end from the tokenizers library"
            )
        Watch.start(vars(tokenizer)["_tokenizer"])
    except Unsupported as reason:
        reason.warn(stacklevel=2)
        return tokenizer
    with importing:
        from corebpe._install import install
        from corebpe._packed import pack

    install(tokenizer)
    pack(vars(tokenizer))
    return tokenizer


def Backend(real: Any) -> Any:
    """Pickles of the first release call this with a tokenizer's back end, so it must stay."""
    return real
