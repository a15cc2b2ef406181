"""The methods of `Encoding` that fit text to a number of tokens, or keep track of its tokens."""

from __future__ import annotations

from corebpe import _bulk
from corebpe._forks import importing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Literal

    import numpy as np
    from numpy.typing import NDArray

    from corebpe._native import CoreBPE, DecodeStream, Marker, SpecialTokens


class Budgets:
    """In all of these, special tokens are ordinary text unless they are in `allowed_special`."""

    _core_bpe: CoreBPE

    def count(
        self, text: str, *, limit: int | None = None, allowed_special: SpecialTokens = ()
    ) -> int:
        """The number of tokens in `text`. Once past `limit`, it stops and gives `limit + 1`."""
        most = None if limit is None else _bulk.at_least(0, "limit", limit) + 1
        return self._core_bpe._count(text, allowed_special, most)

    def truncate(
        self,
        text: str,
        max_tokens: int,
        *,
        side: Literal["left", "right"] = "right",
        allowed_special: SpecialTokens = (),
    ) -> str:
        """The longest start of `text` with at most `max_tokens`; with `side="left"`, its end."""
        max_tokens = _bulk.at_least(0, "max_tokens", max_tokens)
        return self._core_bpe._truncate(text, max_tokens, side, allowed_special)

    def chunks(
        self, text: str, max_tokens: int, overlap: int = 0, *, allowed_special: SpecialTokens = ()
    ) -> list[str]:
        """`text` in pieces that each have at most `max_tokens`, cut between words where possible.

        Each starts with up to `overlap` tokens of the one before. With no overlap they join to
        exactly `text`. Raises `ValueError` if one character needs more than `max_tokens`.
        """
        max_tokens = _bulk.at_least(1, "max_tokens", max_tokens)
        overlap = _bulk.at_least(0, "overlap", overlap)
        return self._core_bpe._chunks(text, max_tokens, overlap, allowed_special)

    def encode_with_offsets(
        self, text: str, *, allowed_special: SpecialTokens = ()
    ) -> tuple[list[int], list[tuple[int, int]]]:
        """The ids of `text`, and for each the `(start, end)` of the characters that it came from.

        Tokens that share a character each include all of it. Characters that normalization joins
        or reorders count as one.
        """
        return self._core_bpe._encode_with_offsets(text, allowed_special)

    def decode_stream(
        self, *, skip_special: bool = False, skip_padding: bool = False
    ) -> DecodeStream:
        """A decoder whose `step(id)` gives only whole characters, and whose `flush()` the rest.

        Together they equal `decode` of the same ids, with the same options.
        """
        return self._core_bpe._decode_stream(skip_special, skip_padding)

    def encode_batch_padded(
        self,
        texts: Iterable[str],
        max_length: int | None = None,
        pad_id: int | None = None,
        *,
        padding_side: Literal["left", "right"] = "right",
        pad_to_longest: bool = False,
        bos: Marker = False,
        eos: Marker = False,
        allowed_special: SpecialTokens = (),
        num_threads: int | None = None,
    ) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """Two arrays `(ids, attention_mask)` with a row for each text, for `torch.from_numpy`.

        Rows are cut and padded to `max_length`. Without it, or with `pad_to_longest`, they are
        padded only to the longest. `pad_id` is by default the vocabulary's padding token, or else
        its end token. The other options are those of `encode_batch_flat`.
        """
        with importing:
            import numpy as np

        core = self._core_bpe
        options = _bulk.options(core, allowed_special, num_threads, bos, eos, max_length)
        try:
            *buffers, shape = core._encode_padded(
                texts, options, pad_id, padding_side, bool(pad_to_longest)
            )
        except MemoryError as error:
            raise _TooLargeToPad(*error.args) from None
        ids, mask = (np.frombuffer(buffer, np.int64).reshape(shape) for buffer in buffers)
        return ids, mask


class _TooLargeToPad(MemoryError, ValueError):
    """The usual cause is a wrong `max_length`, so it is caught as either."""
