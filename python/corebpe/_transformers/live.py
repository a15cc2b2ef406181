"""Copies a tokenizer that transformers has loaded, with whatever was changed on it since."""

from __future__ import annotations

import json
from collections.abc import Iterator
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
        files, config = _files_of(tok.backend_tokenizer), _config_of(tok)
        added = {token.content: id for id, token in tok.added_tokens_decoder.items()}
    elif hasattr(tok, "_tokenizer_path"):
        files, config, added = iter([tok._tokenizer_path.read_bytes()]), _config_of_mistral(tok), {}
    else:
        raise TypeError(
            f"from_pretrained takes a model's name, a folder, or a transformers tokenizer that has "
            f"a backend_tokenizer. For this {type(given).__name__}, pass its name or its folder."
        )
    config["chat_template"] = getattr(given, "chat_template", None) or config["chat_template"]
    # Code Llama's class rearranges a whole text around its fill token.
    tokens = [text for text in added if text != getattr(tok, "fill_token", None)]
    probe = _PROBE + "".join(f"a{text}b {text} c" for text in tokens)
    right = tok.encode(probe, verbose=False)
    for file in files:
        core = _native.from_live(file, json.dumps(config))
        has_tokens = added.items() <= dict(core._added_tokens()).items()
        if has_tokens and core.encode(probe, "all", (), None, True) == right:
            return core
    raise ValueError(
        f"This {type(tok).__name__} gives other ids than its saved files would, so corebpe "
        f"cannot copy it exactly; use it as it is"
    )


def _files_of(back_end: Any) -> Iterator[bytes]:
    """The `tokenizer.json` files that may describe a back end, the likeliest first.

    A special token that was added twice is saved as normalized, but may still be found in raw text.
    transformers 4 does that when it converts a SentencePiece model.
    """
    saved: str = back_end.to_str()
    yield saved.encode()
    parts = json.loads(saved)
    for token in parts["added_tokens"]:
        token["normalized"] &= not token["special"]
    yield json.dumps(parts).encode()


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
