"""The methods of `Encoding` that take many texts."""

from __future__ import annotations

from corebpe._encoding import batch_options, named
from corebpe._process import importing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    import numpy as np
    from numpy.typing import DTypeLike, NDArray

    from corebpe._data.mapper import Mapper
    from corebpe._native import CoreBPE, Marker, SpecialTokens


class ManyTexts:
    """A mixin of `Encoding`."""

    _core_bpe: CoreBPE

    def encode_ordinary_batch(
        self,
        text: Iterable[str],
        *,
        num_threads: int | None = None,
        add_special_tokens: bool = False,
    ) -> list[list[int]]:
        """`encode_ordinary` for each text. `encode_batch_flat` is faster, as it makes no lists."""
        around = self._core_bpe._template() if add_special_tokens else ((), ())
        return self._core_bpe._encode_batch(text, named((), (), num_threads, around))

    def encode_batch(
        self,
        text: Iterable[str],
        *,
        num_threads: int | None = None,
        allowed_special: SpecialTokens = frozenset(),
        disallowed_special: SpecialTokens = "all",
        add_special_tokens: bool = False,
    ) -> list[list[int]]:
        """`encode` for each text. `encode_batch_flat` is faster, as it makes no lists."""
        around = self._core_bpe._template() if add_special_tokens else ((), ())
        options = named(allowed_special, disallowed_special, num_threads, around)
        return self._core_bpe._encode_batch(text, options)

    def encode_batch_flat(
        self,
        texts: Iterable[str],
        num_threads: int | None = None,
        *,
        allowed_special: SpecialTokens = (),
        bos: Marker = None,
        eos: Marker = None,
        max_length: int | None = None,
        add_special_tokens: bool = False,
    ) -> tuple[NDArray[np.uint32], NDArray[np.int64]]:
        """Two arrays `(ids, offsets)`, in which text `i` has `ids[offsets[i]:offsets[i + 1]]`.

        Special tokens are ordinary text unless they are in `allowed_special`.

        `add_special_tokens` adds the start and end tokens that transformers adds for this model.
        `bos` and `eos` decide for one side. Pass `True` for the vocabulary's own token, `False` for
        none, or a token's text or id. A text that has the token already gets no second one.

        `max_length` limits each row, including those tokens. A longer text loses its last ids.
        """
        options = batch_options(
            self._core_bpe, allowed_special, num_threads, bos, eos, max_length, add_special_tokens
        )
        ids, offsets = self._core_bpe._encode_flat(texts, options)
        with importing:
            import numpy as np

        return np.frombuffer(ids, np.uint32), np.frombuffer(offsets, np.int64)

    def encode_arrow(
        self,
        array: Any,
        *,
        num_threads: int | None = None,
        allowed_special: SpecialTokens = (),
        bos: Marker = None,
        eos: Marker = None,
        max_length: int | None = None,
        add_special_tokens: bool = False,
    ) -> Any:
        """Encode an Arrow column of strings to a pyarrow `list<int32>` column. Nulls stay null.

        The result is chunked if the input is, or if it has too many ids for one array. The options
        are those of `encode_batch_flat`.
        """
        with importing:
            from corebpe._data.arrow import EncodedColumn

        options = batch_options(
            self._core_bpe, allowed_special, num_threads, bos, eos, max_length, add_special_tokens
        )
        return EncodedColumn(self._core_bpe, array, options).ids()

    def count_batch(
        self,
        texts: Iterable[str],
        num_threads: int | None = None,
        *,
        allowed_special: SpecialTokens = (),
        add_special_tokens: bool = False,
    ) -> list[int]:
        """`count` for each text."""
        return self._core_bpe._count_batch(
            texts, allowed_special, num_threads, bool(add_special_tokens)
        )

    def mapper(
        self,
        column: str = "text",
        *,
        output: str = "input_ids",
        bos: Marker = None,
        eos: Marker = None,
        max_length: int | None = None,
        attention_mask: bool | str = False,
        length: bool | str = False,
        allowed_special: SpecialTokens = (),
        mask_dtype: DTypeLike = "int32",
        add_special_tokens: bool = True,
    ) -> Mapper:
        """A picklable function for `datasets.map`, Ray or Spark: it encodes `column` to `output`.

        Each row has the start and end tokens that the model adds, as with transformers.

        `attention_mask` adds a column of ones, and `length` adds a column of token counts. For
        each, pass `True` to use that name for the column, or pass another name. Pass
        `mask_dtype="int8"` to match the masks that `datasets` stores for transformers. The other
        options are those of `encode_batch_flat`.
        """
        with importing:
            from corebpe._data.mapper import Mapper

        options = batch_options(
            self._core_bpe, allowed_special, None, bos, eos, max_length, add_special_tokens
        )
        return Mapper(self._core_bpe, options, column, output, attention_mask, length, mask_dtype)
