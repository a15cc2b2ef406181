"""`Collator`, which makes a batch for a causal language model from plain or packed rows."""

from __future__ import annotations

from corebpe._native import at_least
from corebpe._process import importing, public

with importing:
    import numpy as np

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence
    from typing import Any, Literal

    from numpy.typing import NDArray

_IGNORED = -100


@public
class Collator:
    """Collates rows for transformers' `Trainer`, or for a `DataLoader`.

    Plain rows are padded on the right, and get an attention mask. Packed rows are joined into one,
    in which no conversation attends to another. Rows without `labels` are trained on whole.
    Padding is never attended to or trained on, so any `pad_id` will do.
    """

    def __init__(
        self,
        pad_id: int = 0,
        *,
        pad_to_multiple_of: int = 1,
        return_tensors: Literal["pt", "np"] = "pt",
    ) -> None:
        if return_tensors not in ("pt", "np"):
            raise ValueError(f"return_tensors is {return_tensors!r}; it must be 'pt' or 'np'")
        self.pad_id, self.return_tensors = at_least(0, "pad_id", pad_id), return_tensors
        self.pad_to_multiple_of = at_least(1, "pad_to_multiple_of", pad_to_multiple_of)

    def __call__(self, rows: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        if not len(rows) or any("input_ids" not in row for row in rows):
            raise ValueError(
                "Each row needs `input_ids`; map the data set, and give a list of its rows"
            )
        if any(_is_false(row.get("label")) for row in rows):
            raise ValueError(
                "A row's `label` marks a bad answer; remove it, or use a trainer for KTO"
            )
        sequences = [_sequences(row) for row in rows]
        is_packed = any("position_ids" in row or "seq_lengths" in row for row in rows)
        flat = [sequence for row in sequences for sequence in row]
        batch = self._joined(flat) if is_packed else self._padded(flat)
        if self.return_tensors == "np":
            return batch
        with importing:
            import torch

        return {
            name: torch.from_numpy(value) if isinstance(value, np.ndarray) else value
            for name, value in batch.items()
        }

    def _padded(self, sequences: list[NDArray[np.int64]]) -> dict[str, Any]:
        width = max(sequence.shape[1] for sequence in sequences)
        shape = len(sequences), width + -width % self.pad_to_multiple_of
        ids, labels, mask = (np.full(shape, fill, np.int64) for fill in (self.pad_id, _IGNORED, 0))
        for index, sequence in enumerate(sequences):
            place = index, slice(sequence.shape[1])
            ids[place], labels[place], mask[place] = *sequence, 1
        return {"input_ids": ids, "labels": labels, "attention_mask": mask}

    def _joined(self, sequences: list[NDArray[np.int64]]) -> dict[str, Any]:
        if padding := -sum(sequence.shape[1] for sequence in sequences) % self.pad_to_multiple_of:
            sequences.append(np.repeat([[self.pad_id], [_IGNORED]], padding, axis=1))
        ids, labels = np.concatenate(sequences, axis=1)
        lengths = [sequence.shape[1] for sequence in sequences]
        starts = np.cumsum([0, *lengths], dtype=np.int32)
        return {
            "input_ids": ids[None],
            "labels": labels[None],
            # transformers finds the sequences from these, but only with no mask and no cache.
            "position_ids": (np.arange(len(ids)) - np.repeat(starts[:-1], lengths))[None],
            "use_cache": False,
            # FlashAttention and recurrent layers take them in these forms.
            "cu_seq_lens_q": starts,
            "cu_seq_lens_k": starts,
            "max_length_q": max(lengths),
            "max_length_k": max(lengths),
            "seq_idx": np.repeat(np.arange(len(lengths), dtype=np.int32), lengths)[None],
        }


def _is_false(value: Any) -> bool:
    """Whether `value` is false, in Python or in an array. The class 0 is not."""
    return (value.tolist() if hasattr(value, "tolist") else value) is False


def _sequences(row: Mapping[str, Any]) -> list[NDArray[np.int64]]:
    """Each conversation of a row, with its ids above its labels."""
    ids = np.asarray(row["input_ids"], np.int64)
    labels = np.asarray(row.get("labels", ids), np.int64)
    if ids.ndim != 1 or ids.shape != labels.shape:
        raise ValueError(
            "A row's `input_ids` and `labels` must be lists of one length; map it again"
        )
    both = np.stack([ids, labels])
    if "attention_mask" in row:
        both = both[:, np.asarray(row["attention_mask"], bool)]
    # `Trainer` removes `seq_lengths`, and TRL's `SFTTrainer` removes `position_ids`.
    if "seq_lengths" in row:
        starts = np.cumsum(np.asarray(row["seq_lengths"]))[:-1]
    else:
        starts = np.flatnonzero(np.asarray(row.get("position_ids", ()))[1:] == 0) + 1
    sequences = np.split(both, starts, axis=1)
    for sequence in sequences:
        sequence[1, :1] = _IGNORED
    return sequences
