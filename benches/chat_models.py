"""Chat templates, and folders of chat models that are made from them."""

import json
import os
import sys
from pathlib import Path

import reference

TRL = Path(sys.prefix, "trl")
"""Where the scripts put TRL, which collects the chat templates of open models."""
TEMPLATES = {
    path.stem: path.read_text(encoding="utf-8")
    for path in sorted((TRL / "trl" / "chat_templates").glob("*.jinja"))
}


def write_model(folder, template, specials, others=(), vocabulary="qwen", **configuration):
    """A bundled vocabulary with these added tokens, and a chat template."""
    spec = json.loads(reference.tokenizer_json(vocabulary).read_bytes())
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    spec["added_tokens"] = [
        {
            "id": len(spec["model"]["vocab"]) + at,
            "content": text,
            "special": text in specials,
            **flags,
        }
        for at, text in enumerate([*specials, *others])
    ]
    spec["normalizer"] = {"type": "NFC"} if vocabulary == "qwen" else None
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
        [
            "<tool_call>",
            "</tool_call>",
            "<think>",
            "</think>",
            "<tool_response>",
            "</tool_response>",
        ],
        bos_token="<|endoftext|>",
        eos_token="<|im_end|>",
        pad_token="<|endoftext|>",
    )


def write_gpt_oss(folder):
    """gpt-oss, whose special tokens have the ids that Harmony gives them."""
    names = "startoftext endoftext 0 1 return constrain 4 channel start end message 9 10 11 call"
    specials = [f"<|{name}|>" for name in names.split()]
    return write_model(
        folder, TEMPLATES["gptoss"], specials, (), "o200k_base", eos_token="<|return|>"
    )


def write_llama3(folder):
    """Llama 3.1's template, special tokens and stop tokens, over Qwen's vocabulary."""
    names = "begin_of_text end_of_text start_header_id end_header_id eom_id eot_id python_tag"
    specials = [f"<|{name}|>" for name in names.split()]
    write_model(
        folder, TEMPLATES["llama3_1"], specials, bos_token=specials[0], eos_token="<|eot_id|>"
    )
    return with_stops(folder, [151644, 151647, 151648])


def with_stops(folder, ids):
    (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": ids}))
    return folder


WRITERS = {
    "qwen3": lambda folder: with_stops(write_qwen(folder, "qwen3"), [151645, 151643]),
    "gpt-oss": write_gpt_oss,
    "llama3": write_llama3,
}


def renderer(name, folder):
    """The `renderers` package's renderer for one of `WRITERS`."""
    # Harmony would download its vocabulary.
    os.environ["TIKTOKEN_ENCODINGS_BASE"] = str(reference.rank_file("o200k_base").parent)
    import renderers
    from transformers import AutoTokenizer

    kinds = {"qwen3": "Qwen3Renderer", "gpt-oss": "GptOssRenderer", "llama3": "Llama3Renderer"}
    return getattr(renderers, kinds[name])(AutoTokenizer.from_pretrained(folder))
