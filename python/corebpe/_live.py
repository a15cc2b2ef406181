"""Copies a tokenizer that transformers has loaded, with whatever was changed on it since."""

from __future__ import annotations

import json
from typing import Any

from corebpe import _native

_SETTINGS = (
    "chat_template",
    "clean_up_tokenization_spaces",
    "model_input_names",
    "model_max_length",
    "padding_side",
    "split_special_tokens",
    "truncation_side",
)

_PROBE = " Ça va?\n\n  Yes, 12345 of 中文  "
"""A class may do more to a text than its back end does. This one shows the usual ways."""


def load(given: Any) -> _native.CoreBPE:
    """`given` is a tokenizer, or a processor that has one."""
    tok = given if hasattr(given, "special_tokens_map") else getattr(given, "tokenizer", given)
    if hasattr(tok, "backend_tokenizer"):
        file, config = tok.backend_tokenizer.to_str().encode(), _config_of(tok)
        added = {token.content: id for id, token in tok.added_tokens_decoder.items()}
    elif hasattr(tok, "_tokenizer_path"):
        file, config, added = tok._tokenizer_path.read_bytes(), _config_of_mistral(tok), {}
    else:
        raise TypeError(
            f"from_pretrained takes a model's name, a folder, or a transformers tokenizer that has "
            f"a backend_tokenizer. For this {type(given).__name__}, pass its name or its folder."
        )
    config["chat_template"] = getattr(given, "chat_template", None) or config["chat_template"]
    core = _native.from_live(file, json.dumps(config))
    ids = core.encode(_PROBE, (), (), None, True)
    if ids != tok.encode(_PROBE) or not added.items() <= dict(core._added_tokens()).items():
        raise ValueError(
            f"This {type(tok).__name__} gives other ids than its saved files would, so corebpe "
            f"cannot copy it exactly; use it as it is, or through corebpe.accelerate"
        )
    return core


def _config_of(tok: Any) -> dict[str, Any]:
    named: dict[str, Any] = {"bos_token": None, "eos_token": None, **tok.special_tokens_map}
    others = [token for token in tok.all_special_tokens if token not in named.values()]
    settings = {name: getattr(tok, name, None) for name in _SETTINGS}
    return {"additional_special_tokens": others, **named, **settings}


def _config_of_mistral(tok: Any) -> dict[str, Any]:
    """`MistralCommonBackend` writes chats in code. Mistral's library has the same as a template."""
    from mistral_common.integrations.chat_templates import chat_templates

    return {
        "add_bos_token": True,
        "add_eos_token": tok.encode("")[-1] == tok.eos_token_id,
        "chat_template": chat_templates.convert_tokenizer_to_chat_template(tok._tokenizer_path),
        "model_max_length": tok.model_max_length,
        "padding_side": tok.padding_side,
    }
