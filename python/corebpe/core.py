"""The `Encoding` class: tiktoken's, with the methods that corebpe adds.

Importing this must stay quick, so `typing`, NumPy and pyarrow are imported only on use.
"""

from __future__ import annotations

from abc import ABCMeta

from corebpe._encoding import by_name
from corebpe._encoding.budgets import Budgets
from corebpe._encoding.chats import Chats
from corebpe._encoding.many_texts import ManyTexts
from corebpe._encoding.vocabularies import Vocabularies
from corebpe._native import CoreBPE, from_ranks_like, implement_encode
from corebpe._process import importing, on_demand, public

TYPE_CHECKING = False
if TYPE_CHECKING:
    import os
    from collections.abc import Callable, Iterable
    from typing import Any, NoReturn, TypeVar

    import numpy as np
    from numpy.typing import NDArray

    from corebpe._encoding.records import Token
    from corebpe._native import Ids, SpecialTokens

    _SomePart = TypeVar("_SomePart", bound="_Part")
    _Made = TypeVar("_Made")


class _Part:
    """A part of an encoding that normalizes text. tiktoken's arguments have no place for a
    normalizer, so an encoding that is built from this part takes it from `original`."""

    original: CoreBPE


class NormalizingPattern(_Part, str):
    """The `_pat_str` of an encoding that normalizes text."""


class NormalizingRanks(_Part, dict[bytes, int]):
    """The `_mergeable_ranks` of an encoding that normalizes text."""


class _LikeTiktoken(ABCMeta):
    """Some libraries, such as chonkie, know an encoding by "tiktoken" in the text of its type.

    Pickles need the real name of the class, so only its text changes.
    """

    def __repr__(cls) -> str:
        return f"<class '{cls.__module__}.{cls.__qualname__}', a drop-in for tiktoken's>"


@public
class Encoding(Budgets, Chats, ManyTexts, Vocabularies, metaclass=_LikeTiktoken):
    """A tokenizer. It is immutable, threads can share it, and it can be pickled.

    Get one from `corebpe.get_encoding` or `corebpe.from_file`, or construct one as in tiktoken.
    `pat_str` is the regex that splits text into pieces. `mergeable_ranks` gives each token's id,
    which is also its merge priority. `explicit_n_vocab`, if given, is checked against the number of
    tokens.

    If `pat_str` or `mergeable_ranks` is another encoding's `_pat_str` or `_mergeable_ranks`, the
    new encoding also normalizes text as that one does.
    """

    def __init__(
        self,
        name: str,
        *,
        pat_str: str,
        mergeable_ranks: dict[bytes, int],
        special_tokens: dict[str, int],
        explicit_n_vocab: int | None = None,
    ) -> None:
        parts = (part for part in (pat_str, mergeable_ranks) if isinstance(part, _Part))
        original = next((part.original for part in parts), None)
        self._adopt(name, from_ranks_like(original, mergeable_ranks, special_tokens, pat_str))
        count = len(mergeable_ranks) + len(special_tokens)
        if explicit_n_vocab and not explicit_n_vocab == count == self.n_vocab:
            raise AssertionError(
                f"explicit_n_vocab is {explicit_n_vocab}, but there are {count} tokens, "
                f"with ids up to {self.max_token_value}"
            )

    def _adopt(self, name: str, core: CoreBPE) -> None:
        self.name = name
        self._core_bpe = core
        self.max_token_value = core._max_token_id()
        self._has_byte_tokens = core._has_byte_tokens()
        if type(self) is Encoding and not core._fits_tiktoken():
            self.__class__ = _BeyondTiktoken

    def _derived(self, core: CoreBPE) -> Any:
        # Some libraries cache encodings by name, so a changed one must not keep the old name.
        return _wrap(f"{self.name.removesuffix('+extended')}+extended", core)

    def __repr__(self) -> str:
        return f"<Encoding {self.name!r}>"

    def __getstate__(self) -> object:
        # Cached properties are left out, so a pickle's bytes never depend on earlier calls.
        return {"name": self.name, "core": self._core_bpe}

    def __setstate__(self, state: Any) -> None:
        """Our older pickles hold a pair. tiktoken's hold the arguments of `Encoding`, or a name."""
        match state:
            case {"name": name, "core": core} | (name, core):
                self._adopt(name, core)
            case dict():
                Encoding.__init__(self, **state)
            case name if name in by_name.ENCODINGS:
                self._adopt(name, by_name.ENCODINGS[name]._core_bpe)
            case name:
                self.__setstate__(by_name.state(name, by_name.known_constructors))

    # Encoding one text. `implement_encode`, below, gives the first two methods their bodies.

    def encode_ordinary(self, text: str, *, add_special_tokens: bool = False) -> list[int]:
        """The ids of `text`, in which special tokens are ordinary text."""
        raise NotImplementedError

    def encode(
        self,
        text: str,
        *,
        allowed_special: SpecialTokens = frozenset(),
        disallowed_special: SpecialTokens = "all",
        max_tokens: int | None = None,
        add_special_tokens: bool = False,
    ) -> list[int]:
        """The ids of `text`. `add_special_tokens` adds the model's own start and end tokens.

        A special token in the text becomes its id if it is in `allowed_special`. It raises
        `ValueError` if it is in `disallowed_special`, which by default holds all those that are not
        allowed. Otherwise it is encoded as ordinary text.

        With `max_tokens`, only the first `max_tokens` ids are returned, and little of the text
        beyond them is read. In that case nothing is disallowed by default. If you pass
        `disallowed_special` too, the whole text is read.
        """
        raise NotImplementedError

    def encode_to_numpy(
        self,
        text: str,
        *,
        allowed_special: SpecialTokens = frozenset(),
        disallowed_special: SpecialTokens = "all",
        add_special_tokens: bool = False,
    ) -> NDArray[np.uint32]:
        """Like `encode`, but returns a NumPy array."""
        with importing:
            import numpy as np

        ids = self._core_bpe.encode_to_tiktoken_buffer(
            text, allowed_special, disallowed_special, bool(add_special_tokens)
        )
        return np.frombuffer(ids, np.uint32)

    def encode_with_unstable(
        self,
        text: str,
        *,
        allowed_special: SpecialTokens = frozenset(),
        disallowed_special: SpecialTokens = "all",
    ) -> tuple[list[int], list[list[int]]]:
        """Encode a text that may be continued, and return `(stable_ids, completions)`.

        More text could not change the stable ids. Each completion is one way that the rest of
        `text` could be encoded, given some continuation.
        """
        return self._core_bpe.encode_with_unstable(text, allowed_special, disallowed_special)

    def encode_single_token(self, text_or_bytes: str | bytes) -> int:
        """The id of exactly one token, special or not. Raises `KeyError` if there is none."""
        return self._core_bpe.encode_single_token(_utf8(text_or_bytes))

    # Decoding

    def decode(
        self,
        tokens: Ids,
        errors: str = "replace",
        *,
        skip_special: bool = False,
        skip_padding: bool = False,
        skip_unknown: bool = False,
    ) -> str:
        """The text of `tokens`.

        `errors` says what to do if the ids hold only part of a character, as in `bytes.decode`.
        `skip_special` leaves out special tokens. `skip_padding` leaves out negative numbers, such
        as the -100 that trainers put in labels. `skip_unknown` leaves out all ids that have no
        token, which a model with a padded embedding can emit.
        """
        if self._has_byte_tokens and errors == "replace":
            return self._core_bpe._decode_lossy(tokens, skip_special, skip_padding, skip_unknown)
        decoded = self._core_bpe.decode_bytes(tokens, skip_special, skip_padding, skip_unknown)
        return decoded.decode("utf-8", errors)

    def decode_bytes(
        self,
        tokens: Ids,
        *,
        skip_special: bool = False,
        skip_padding: bool = False,
        skip_unknown: bool = False,
    ) -> bytes:
        """The bytes of `tokens`. The options are those of `decode`."""
        return self._core_bpe.decode_bytes(tokens, skip_special, skip_padding, skip_unknown)

    def decode_single_token_bytes(self, token: int) -> bytes:
        """The bytes of one token, special or not. Raises `KeyError` if there is none."""
        return self._core_bpe.decode_single_token_bytes(token)

    def decode_tokens_bytes(self, tokens: Ids) -> list[bytes]:
        """The bytes of each token."""
        decode = self._core_bpe.decode_single_token_bytes
        return [decode(token) for token in tokens]

    def decode_with_offsets(self, tokens: Ids) -> tuple[str, list[int]]:
        """The text of `tokens`, and the index of the character in which each token starts.

        Raises `UnicodeDecodeError` if the tokens' bytes are not valid UTF-8.
        """
        return self._core_bpe._decode_with_offsets(tokens)

    def decode_batch(
        self,
        batch: Iterable[Ids],
        *,
        errors: str = "replace",
        num_threads: int | None = None,
        skip_special: bool = False,
        skip_padding: bool = False,
        skip_unknown: bool = False,
    ) -> list[str]:
        """`decode` for each row."""
        lossy = self._has_byte_tokens and errors == "replace"
        skips = skip_special, skip_padding, skip_unknown
        rows = self._core_bpe._decode_batch(batch, num_threads, *skips, lossy)
        return [row.decode("utf-8", errors) for row in rows]

    def decode_bytes_batch(
        self, batch: Iterable[Ids], *, num_threads: int | None = None
    ) -> list[bytes]:
        """`decode_bytes` for each row."""
        return self._core_bpe._decode_batch(batch, num_threads, False, False, False, False)

    # The vocabulary

    @property
    def n_vocab(self) -> int:
        """One more than the largest id."""
        return self.max_token_value + 1

    @property
    def eot_token(self) -> int:
        """The id of `<|endoftext|>`."""
        return self._special_tokens["<|endoftext|>"]

    @property
    def bos_token_id(self) -> int | None:
        """The id that marks the start of a sequence, if the vocabulary has one."""
        return self._core_bpe._bos_id()

    @property
    def eos_token_id(self) -> int | None:
        """The id that marks the end of a sequence, if there is one and it is not in doubt."""
        return self._core_bpe._eos_id()

    @property
    def pad_token_id(self) -> int | None:
        """The id to pad with: the model's padding token, or else an end token."""
        return self._core_bpe._pad_id()

    @property
    def max_length(self) -> int | None:
        """The most tokens that the model takes, with its start and end tokens, if its files say."""
        return self._core_bpe._max_length()

    def vocabulary(self) -> list[Token]:
        """Every id that has a token, with its bytes and its kind, by rising id."""
        with importing:
            from corebpe._encoding.records import Token

        return self._core_bpe._vocabulary(Token)

    @on_demand
    def special_tokens_set(self) -> set[str]:
        """The texts of the special tokens."""
        return {text for text, _ in self._core_bpe._special_tokens()}

    def is_special_token(self, token: int) -> bool:
        """Whether this is the id of a special token."""
        return self._core_bpe._is_special(token)

    def token_byte_values(self) -> list[bytes]:
        """The bytes of every ordinary token, sorted."""
        return self._core_bpe.token_byte_values()

    @property
    def is_vectorized(self) -> bool:
        """Whether splitting is on the fast path. If not, a slower regex gives the same ids."""
        return self._core_bpe._is_vectorized()

    def fingerprint(self) -> str:
        """A SHA-256 sum that changes exactly when the tokenizer's definition does."""
        return self._core_bpe._fingerprint()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file for `corebpe.from_file`.

        The file is replaced atomically, so other processes never find it half written or missing.
        It is in corebpe's own format. So a name such as `tokenizer.json` raises `ValueError`, and
        a file of another kind that is there raises `FileExistsError`. See `export` for those.
        """
        self._core_bpe._save(path)

    # The private names of tiktoken that other libraries use. They rebuild the same tokenizer from
    # the first three, so a part that cannot be right raises `AttributeError`.

    @on_demand
    def _pat_str(self) -> str:
        pattern = self._for_tiktoken("_pat_str", self._core_bpe._pattern)
        return (
            self._as_part(NormalizingPattern(pattern)) if self._core_bpe._normalizes() else pattern
        )

    @on_demand
    def _mergeable_ranks(self) -> dict[bytes, int]:
        ranks = self._for_tiktoken("_mergeable_ranks", self._core_bpe._ranks)
        return self._as_part(NormalizingRanks(ranks)) if self._core_bpe._normalizes() else ranks

    @on_demand
    def _special_tokens(self) -> dict[str, int]:
        """tiktoken has no other place for an added token, so this has those too."""
        return dict(self._core_bpe._added_tokens())

    @on_demand
    def _special_token_values(self) -> set[int]:
        return {id for _, id in self._core_bpe._special_tokens()}

    def _for_tiktoken(self, name: str, make: Callable[[], _Made]) -> _Made:
        try:
            return make()
        except ValueError as error:
            raise AttributeError(f"{self!r} has no {name}: {error}") from None

    def _as_part(self, part: _SomePart) -> _SomePart:
        part.original = self._core_bpe
        return part

    def _encode_bytes(self, text: bytes) -> list[int]:
        return self._core_bpe._encode_bytes(text)

    def _encode_single_piece(self, text_or_bytes: str | bytes) -> list[int]:
        return self._core_bpe.encode_single_piece(_utf8(text_or_bytes))

    def _encode_only_native_bpe(self, text: str) -> list[int]:
        return self.encode_ordinary(text)


implement_encode(Encoding)


class _BeyondTiktoken(Encoding):
    """An encoding that ranks, special tokens and a pattern do not fully describe.

    If an object's type is exactly `tiktoken.Encoding`, `datasets` fingerprints it by those three
    alone. After `patch_tiktoken`, it would confuse encodings that differ in anything else, such as
    normalization. Using a subclass prevents that.
    """

    def __reduce__(self) -> tuple[Any, ...]:
        return object.__new__, (Encoding,), self.__getstate__()


def _wrap(name: str, core: CoreBPE) -> Encoding:
    encoding = object.__new__(Encoding)
    encoding._adopt(name, core)
    return encoding


def _utf8(text_or_bytes: str | bytes) -> bytes:
    if not isinstance(text_or_bytes, str):
        return text_or_bytes
    return text_or_bytes.encode("utf-16", "surrogatepass").decode("utf-16", "replace").encode()


def raise_disallowed_special_token(token: str) -> NoReturn:
    """Raise the `ValueError` that `encode` raises on meeting this special token."""
    raise ValueError(f"The text holds the disallowed special token {token!r}.")
