"""Speeds up a transformers tokenizer, by giving that one object faster methods.

Its class and its back end are not replaced, and its results stay the same.
"""

from __future__ import annotations

from types import MethodType

from corebpe._process import importing, public

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar

    Tokenizer = TypeVar("Tokenizer")


@public
def accelerate(tokenizer: Tokenizer) -> Tokenizer:
    """Make a transformers tokenizer encode with corebpe, and return the same object.

    Ids, masks, tokens, offsets and word ids come from corebpe, for texts, pairs, split words and
    overflowing windows. The tokenizers library still handles all else. If corebpe cannot reproduce
    the tokenizer exactly, it warns and leaves the tokenizer unchanged.
    """
    with importing:
        from corebpe._transformers.snapshot import Unsupported
        from corebpe._transformers.watch import Watch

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
        from corebpe._transformers.packed import pack

    _install(tokenizer)
    pack(vars(tokenizer))
    return tokenizer


@public
class Accelerated:
    """What the pickle of an accelerated tokenizer calls. It gives a tokenizer that has our methods
    and no state yet. `make` and `arguments` come from the pickle of its own class."""

    def __new__(cls, make: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
        return _install(make(*arguments))


def _install(tokenizer: Any) -> Any:
    with importing:
        from corebpe._transformers.install import install

    install(tokenizer)
    vars(tokenizer).setdefault("__reduce_ex__", MethodType(_reduce_ex, tokenizer))
    return tokenizer


def _reduce_ex(tokenizer: Any, protocol: int) -> Any:
    """Leaves our methods out of a copy's state, since they are bound to the original."""
    kind: Any = type(tokenizer)
    reduced = kind.__reduce_ex__(tokenizer, protocol)
    match reduced:
        case (make, arguments, dict() as state, *rest):
            kept = {name: value for name, value in state.items() if not _is_ours(value)}
            return (Accelerated, (make, arguments), kept, *rest)
    return reduced


def _is_ours(value: object) -> bool:
    function = value.__func__ if isinstance(value, MethodType) else None
    module = getattr(getattr(function, "func", function), "__module__", None)
    return str(module).startswith(f"{__package__}.")
