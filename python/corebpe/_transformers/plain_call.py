"""transformers' `_encode_plus`, for texts, pairs and split words, with the results of corebpe."""

from __future__ import annotations

from typing import Any

from transformers import BatchEncoding

from corebpe._transformers.batch import Batch, Encodings
from corebpe._transformers.inputs import inputs_of
from corebpe._transformers.snapshot import Settings, Snapshot
from corebpe._transformers.watch import Watch


def encode_plain_texts(
    tok: Any,
    watch: Watch,
    snapshot: Snapshot | None,
    /,
    text: Any,
    text_pair: Any = None,
    *,
    add_special_tokens: bool = True,
    padding_strategy: Any = "do_not_pad",
    truncation_strategy: Any = "do_not_truncate",
    max_length: int | None = None,
    stride: int = 0,
    pad_to_multiple_of: int | None = None,
    padding_side: str | None = None,
    return_tensors: Any = None,
    return_token_type_ids: bool | None = None,
    return_attention_mask: bool | None = None,
    return_special_tokens_mask: bool = False,
    return_offsets_mapping: bool = False,
    return_length: bool = False,
    verbose: bool = True,
    split_special_tokens: bool | None = None,
    is_split_into_words: bool = False,
    return_overflowing_tokens: bool = False,
    **others: Any,
) -> Any:
    """Returns `None` if corebpe cannot give the result. The caller must then ask transformers."""
    if type(add_special_tokens) is not bool or type(is_split_into_words) is not bool:
        return None
    for value in others.values():
        if value is not None and value is not False:
            return None
    if not snapshot or not (inputs := inputs_of(text, text_pair, is_split_into_words)):
        return None
    if not (replica := snapshot.replica_for(inputs.columns)):
        return None
    if return_token_type_ids is None:
        return_token_type_ids = "token_type_ids" in tok.model_input_names
    if return_attention_mask is None:
        return_attention_mask = "attention_mask" in tok.model_input_names
    if return_token_type_ids and replica.has_type_ids and len(inputs.columns) == 1:
        return None

    truncation = padding = None
    if truncation_strategy != "do_not_truncate":
        truncation = {
            "max_length": max_length,
            "stride": stride,
            "strategy": truncation_strategy.value,
            "direction": tok.truncation_side,
        }
    if padding_strategy != "do_not_pad":
        padding = {
            "length": max_length if padding_strategy == "max_length" else None,
            "direction": tok.padding_side if padding_side is None else padding_side,
            "pad_id": tok.pad_token_id,
            "pad_token": tok.pad_token,
            "pad_type_id": tok.pad_token_type_id,
            "pad_to_multiple_of": pad_to_multiple_of,
        }
    splits = tok.split_special_tokens if split_special_tokens is None else split_special_tokens
    settings = Settings(truncation, padding, splits)
    masks = (
        bool(return_token_type_ids),
        bool(return_attention_mask),
        bool(return_special_tokens_mask),
    )
    overflows = bool(return_overflowing_tokens)
    try:
        flags = is_split_into_words, add_special_tokens, overflows
        if not (found := replica.native.encode(inputs.columns, flags, settings, masks)):
            return None
        watch.leave_behind(settings)
    except (OverflowError, TypeError, ValueError):
        return None

    rows, data = found
    batch = Batch(rows, snapshot, inputs, settings, add_special_tokens, overflows)
    if return_offsets_mapping:
        data["offset_mapping"] = batch.offsets()
    all_ids = data["input_ids"]
    for ids in all_ids:
        tok._eventual_warn_about_too_long_sequence(ids, max_length, verbose)
    if not (inputs.is_batch or overflows) and return_tensors is None:
        for name, column in data.items():
            data[name] = column[0]
    if return_length:
        data["length"] = [len(ids) for ids in all_ids]
    if overflows:
        data["overflow_to_sample_mapping"] = rows.inputs()
    encodings: Any = Encodings.of(batch)
    encoded: Any = BatchEncoding(None, encodings, n_sequences=len(inputs.columns))
    encoded.data = data
    encoded.word_ids, encoded.sequence_ids = encodings.word_ids, encodings.sequence_ids
    return encoded.convert_to_tensors(return_tensors)
