"""Chat templates, and folders of chat models that are made from them."""

import json
import sys
from pathlib import Path

import reference

TRL = Path(sys.prefix, "trl")
"""Where the scripts put TRL, which collects the chat templates of open models."""
TEMPLATES = {
    path.stem: path.read_text(encoding="utf-8")
    for path in sorted((TRL / "trl" / "chat_templates").glob("*.jinja"))
}


def write_model(folder, template, specials, others=(), **configuration):
    """Qwen's vocabulary with these added tokens, and a chat template."""
    spec = json.loads(reference.tokenizer_json("qwen").read_bytes())
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    spec["added_tokens"] = [
        {"id": 151643 + at, "content": text, "special": text in specials, **flags}
        for at, text in enumerate([*specials, *others])
    ]
    spec["normalizer"] = {"type": "NFC"}
    configuration |= {"tokenizer_class": "PreTrainedTokenizerFast", "chat_template": template}
    folder.mkdir(exist_ok=True)
    (folder / "tokenizer.json").write_text(json.dumps(spec))
    (folder / "tokenizer_config.json").write_text(json.dumps(configuration))
    return folder


def write_qwen(folder, template="qwen2_5"):
    """A model like Qwen 2.5, or one with another of Qwen's templates."""
    return write_model(
        folder,
        TEMPLATES[template],
        ["<|endoftext|>", "<|im_start|>", "<|im_end|>"],
        ["<tool_call>", "</tool_call>", "<think>", "</think>"],
        bos_token="<|endoftext|>",
        eos_token="<|im_end|>",
        pad_token="<|endoftext|>",
    )
