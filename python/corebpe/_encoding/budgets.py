"""The methods of `Encoding` for token limits, offsets and streaming decoding."""

from __future__ import annotations

from corebpe._encoding import markers
from corebpe._native import at_least
from corebpe._process import importing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any, Literal

    from corebpe._native import Boundary, CoreBPE, DecodeStream, Ids, Marker, SpecialTokens


class Budgets:
    """A mixin of `Encoding`. Special tokens are ordinary text unless in `allowed_special`."""

    _core_bpe: CoreBPE

    def count(
        self,
        text: str,
        *,
        limit: int | None = None,
        allowed_special: SpecialTokens = (),
        add_special_tokens: bool = False,
    ) -> int:
        """The number of tokens in `text`. `add_special_tokens` counts those that the model adds.

        If there are more than `limit`, counting stops early and the result is `limit + 1`.
        """
        most = None if limit is None else at_least(0, "limit", limit) + 1
        return self._core_bpe._count(text, allowed_special, most, bool(add_special_tokens))

    def truncate(
        self,
        text: str,
        max_tokens: int,
        *,
        side: Literal["left", "right"] = "right",
        allowed_special: SpecialTokens = (),
        add_special_tokens: bool = False,
    ) -> str:
        """The longest prefix of `text` that has at most `max_tokens` tokens.

        With `side="left"`, the start is cut off instead, and the result is the longest suffix.
        `add_special_tokens` leaves room for the tokens that the model adds.
        """
        max_tokens = at_least(0, "max_tokens", max_tokens)
        return self._core_bpe._truncate(
            text, max_tokens, side, allowed_special, bool(add_special_tokens)
        )

    def chunks(
        self,
        text: str,
        max_tokens: int | None = None,
        overlap: int = 0,
        *,
        boundary: Boundary = "word",
        bos: Marker = None,
        eos: Marker = None,
        add_special_tokens: bool = True,
        with_offsets: bool = False,
        allowed_special: SpecialTokens = (),
    ) -> list[Any]:
        """Split `text` into chunks of at most `max_tokens` tokens, or else of `max_length`.

        A chunk ends at the last `boundary` that fits. If none does, the next smaller kind is tried:
        the order is `"markdown"`, `"paragraph"`, `"line"`, `"sentence"` and `"word"`. The first of
        those keeps a heading with its section, and a code block whole where it fits.

        Each chunk starts with up to `overlap` tokens from the end of the previous chunk. With no
        overlap, the chunks join to exactly `text`. A chunk leaves room for the start and end tokens
        that the model adds. `bos`, `eos` and `add_special_tokens` change those, as in
        `encode_batch_flat`.

        Each chunk is a string, or a `corebpe.Chunk` if `with_offsets` is set. Raises `ValueError`
        if one character needs more than `max_tokens` tokens.
        """
        around = markers(self._core_bpe, bos, eos, add_special_tokens)
        options = self._chunk_options(
            max_tokens, overlap, boundary, around, with_offsets, allowed_special
        )
        return self._core_bpe._chunks(text, options)

    def chunks_batch(
        self,
        texts: Iterable[str],
        max_tokens: int | None = None,
        overlap: int = 0,
        *,
        boundary: Boundary = "word",
        bos: Marker = None,
        eos: Marker = None,
        add_special_tokens: bool = True,
        with_offsets: bool = False,
        allowed_special: SpecialTokens = (),
        num_threads: int | None = None,
    ) -> list[list[Any]]:
        """`chunks` for each text, on every core."""
        around = markers(self._core_bpe, bos, eos, add_special_tokens)
        options = self._chunk_options(
            max_tokens, overlap, boundary, around, with_offsets, allowed_special
        )
        return self._core_bpe._chunks_batch(texts, options, num_threads)

    def _chunk_options(
        self,
        max_tokens: int | None,
        overlap: int,
        boundary: Boundary,
        around: Iterable[tuple[int, ...]],
        with_offsets: bool,
        allowed_special: SpecialTokens,
    ) -> dict[str, object]:
        if max_tokens is None and (max_tokens := self._core_bpe._max_length()) is None:
            raise ValueError("This tokenizer has no limit of its own; pass max_tokens")
        options: dict[str, object] = {
            "max_tokens": at_least(1, "max_tokens", max_tokens),
            "overlap": at_least(0, "overlap", overlap),
            "boundary": str(boundary),
            "reserved": sum(map(len, around)),
            "allowed_special": allowed_special,
            "record": None,
        }
        if with_offsets:
            with importing:
                from corebpe._encoding.records import Chunk

            options["record"] = Chunk
        return options

    def encode_with_offsets(
        self, text: str, *, allowed_special: SpecialTokens = ()
    ) -> tuple[list[int], list[tuple[int, int]]]:
        """The ids of `text`, and the `(start, end)` range of characters that each id came from.

        If several tokens share a character, each of their ranges includes it. Characters that
        normalization joins or reorders count as one.
        """
        return self._core_bpe._encode_with_offsets(text, allowed_special)

    def decode_stream(
        self,
        *,
        stop: str | Iterable[str] | None = None,
        prompt: Ids | None = None,
        skip_special: bool = False,
        skip_padding: bool = False,
        skip_unknown: bool = False,
    ) -> DecodeStream:
        """A decoder that takes one id at a time.

        Its `step(id)` returns only whole characters, and its `flush()` returns whatever is left at
        the end. Joined, their results equal `decode` of the same ids with the same options.

        The text ends just before the first of the strings in `stop`, and the stream's `stopped` is
        then that string. `prompt` is the ids that the text continues. Their own text is left out.
        """
        stops = [stop] if isinstance(stop, str) else list(stop or ())
        skips = skip_special, skip_padding, skip_unknown
        return self._core_bpe._decode_stream(stops, () if prompt is None else prompt, *skips)
