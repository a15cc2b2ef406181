"""Speeds up a transformers tokenizer by wrapping its `tokenizers` back end in a proxy.

The tokenizer's results stay the same.
"""

from __future__ import annotations

from corebpe._forks import importing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any, TypeVar

    from corebpe._fast_batch import Snapshot

    Tokenizer = TypeVar("Tokenizer")


def accelerate(tokenizer: Tokenizer) -> Tokenizer:
    """Make a transformers tokenizer encode with corebpe, and return the same object.

    Only ids and masks come from corebpe. The original back end still handles everything else, such
    as offsets, word ids and pairs of texts. If corebpe cannot reproduce the tokenizer exactly, it
    warns and leaves the tokenizer unchanged.
    """
    real = getattr(tokenizer, "_tokenizer", None)
    if type(real) is Backend:
        return tokenizer
    if not (hasattr(real, "to_str") and hasattr(real, "encode_batch")):
        _warn(f"a {type(tokenizer).__name__} has no back end from the tokenizers library", 3)
    elif (backend := Backend(real))._current_snapshot() is not None:
        with importing:
            from corebpe._packed import pack

        vars(tokenizer)["_tokenizer"] = backend
        pack(vars(tokenizer))
    return tokenizer


def _warn(reason: object, stacklevel: int) -> None:
    with importing:
        import warnings

    warnings.warn(f"corebpe leaves this tokenizer as it is: {reason}", stacklevel=stacklevel)


class Backend:
    """A proxy for a `tokenizers.Tokenizer` that runs `encode_batch` of plain texts on corebpe.

    It forwards everything else to the real tokenizer. Pickles refer to this class, so it must keep
    its name and its module.
    """

    __slots__ = ("_real", "_seen")
    _real: Any
    _seen: tuple[object, Snapshot | None] | None

    def __init__(self, real: Any) -> None:
        object.__setattr__(self, "_real", real)
        self._forget()

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return Backend, (self._real,)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._real)

    def __repr__(self) -> str:
        return repr(self._real)

    def __getattr__(self, name: str) -> Any:
        if name in Backend.__slots__ or name.startswith("__"):
            raise AttributeError(name)
        if name.startswith(("add_", "train")):
            return lambda *args, **options: self._change(getattr(self._real, name), args, options)
        return getattr(self._real, name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self._real, name, value)
        if name != "encode_special_tokens":
            self._forget()

    def _change(self, method: Any, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        try:
            return method(*args, **options)
        finally:
            self._forget()

    def _forget(self) -> None:
        object.__setattr__(self, "_seen", None)

    def _current_snapshot(self) -> Snapshot | None:
        with importing:
            from corebpe._fast_batch import Snapshot, settings_of

        settings, seen = settings_of(self._real), self._seen
        if seen is None or seen[0] != settings:
            try:
                seen = settings, Snapshot(self._real)
            except Exception as reason:  # tokenizers raises plain Exception, as for a custom part.
                _warn(reason, 4)
                seen = settings, None
            object.__setattr__(self, "_seen", seen)
        return seen[1]

    def encode_batch(
        self, input: Any, is_pretokenized: bool = False, add_special_tokens: bool = True
    ) -> Any:
        """Encode like `tokenizers.Tokenizer.encode_batch`.

        For plain texts, the results are stand-ins for `tokenizers.Encoding`. They ask the real
        tokenizer for anything that corebpe did not compute.
        """
        is_plain = type(input) in (list, tuple) and all(isinstance(text, str) for text in input)
        if is_plain and not is_pretokenized and (snapshot := self._current_snapshot()):
            rows = snapshot.encode(self._real, input, add_special_tokens)
            if rows is not None:
                return rows
        return self._real.encode_batch(
            input, is_pretokenized=is_pretokenized, add_special_tokens=add_special_tokens
        )
