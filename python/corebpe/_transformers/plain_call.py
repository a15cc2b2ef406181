"""transformers' `_encode_plus`, for a text or a list of texts, with the results of corebpe."""

from __future__ import annotations

from typing import Any

from transformers import BatchEncoding

from corebpe._transformers.batch import Batch, Encodings
from corebpe._transformers.snapshot import Settings, Snapshot
from corebpe._transformers.watch import Watch


def encode_plain_texts(
    tok: Any,
    watch: Watch,
    snapshot: Snapshot | None,
    /,
    text: Any,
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
    if is_split_into_words or return_overflowing_tokens or type(add_special_tokens) is not bool:
        return None
    for value in others.values():
        if value is not None and value is not False:
            return None
    if is_single := isinstance(text, str):
        texts = [text]
    elif type(text) in (list, tuple) and text and all(isinstance(each, str) for each in text):
        texts = list(text)
    else:
        return None
    if not snapshot or not (replica := snapshot.replica_for(texts)):
        return None
    if return_token_type_ids is None:
        return_token_type_ids = "token_type_ids" in tok.model_input_names
    if return_attention_mask is None:
        return_attention_mask = "attention_mask" in tok.model_input_names
    if return_token_type_ids and replica.has_type_ids:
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
    try:
        batch = Batch(snapshot, replica, texts, add_special_tokens, settings, masks)
        watch.leave_behind(settings)
    except (OverflowError, TypeError, ValueError):
        return None

    data = batch.take_columns()
    if return_offsets_mapping:
        data["offset_mapping"] = batch.offsets()
    rows = data["input_ids"]
    for ids in rows:
        tok._eventual_warn_about_too_long_sequence(ids, max_length, verbose)
    if is_single and return_tensors is None:
        for name, column in data.items():
            data[name] = column[0]
    if return_length:
        data["length"] = [len(ids) for ids in rows]
    encodings: Any = Encodings.of(batch, watch.habit)
    encoded = BatchEncoding(None, encodings, n_sequences=1)
    encoded.data = data
    return encoded.convert_to_tensors(return_tensors)
