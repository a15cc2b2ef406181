"""Conversations, a chat model, and transformers' rows for it."""

import functools
import itertools
import re
import sys
import tempfile
from pathlib import Path

import pytest
from transformers import AutoTokenizer

import corebpe
from chat_models import TEMPLATES, write_qwen

IGNORED = -100
TOKENS = {"bos_token": "<s>", "eos_token": "</s>"}
ALL_TEMPLATES = TEMPLATES | {
    path.stem: path.read_text(encoding="utf-8")
    for path in sorted(Path(sys.prefix, "gguf", "templates").glob("*.jinja"))
}
"""The templates that TRL and llama.cpp collect."""

needs_current_transformers = pytest.mark.skipif(
    sys.version_info < (3, 11),
    reason="Python 3.10 has no transformers after 5.20, which renders and masks by older rules",
)


def message(role, content, **more):
    return {"role": role, "content": content, **more}


def chat(*texts):
    """A conversation in which the user and the assistant take turns."""
    return [message(["user", "assistant"][at % 2], text) for at, text in enumerate(texts)]


def call(arguments, name="get_weather", id="call00001"):
    return {"id": id, "type": "function", "function": {"name": name, "arguments": arguments}}


def in_parts(messages):
    return [each | {"content": [{"type": "text", "text": each["content"]}]} for each in messages]


def result(content, name="get_weather", id="call00001"):
    return message("tool", content, name=name, tool_call_id=id)


TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "get_weather",
            "description": 'The <b>weather</b> & wind in a city, in °C. It\'s "now".',
            "parameters": {
                "type": "object",
                "properties": {
                    "city": {"type": "string", "description": "A city, such as 北京"},
                    "unit": {"type": "string", "description": "A unit", "enum": ["c", "f"]},
                    "days": {"type": "array", "description": "Days", "items": {"type": "integer"}},
                    "margin": {"type": "number", "description": "A margin", "default": 1e-05},
                },
                "required": ["city"],
            },
        },
    },
    {
        "type": "function",
        "function": {
            "name": "now",
            "description": "The time",
            "parameters": {"type": "object", "properties": {}},
        },
    },
]
ARGUMENTS = {"city": "Köln 'x'\n", "days": [1, 2.0, 1e22], "exact": True, "more": {"a": None}}
SYSTEM = message("system", "Be brief.")
CALLING = [
    message("user", "Is it warm?"),
    message("assistant", "", tool_calls=[call({"city": "Paris"})]),
    result("21 degrees"),
    message("assistant", "It is warm."),
]
THINKING = [
    message("user", "One?"),
    message("assistant", "First.", reasoning_content="Let me see."),
    message("user", "Two?"),
    message("assistant", "Second.", reasoning_content="\nAgain.\n"),
]

CASES = {
    "question": (chat("Hi"), {"add_generation_prompt": True}),
    "plain": (chat("Hi", "Hello there.", "And?", "Nothing."), {}),
    "system": ([SYSTEM, *chat("Hi", "Hello there.", "And?", "Nothing.")], {}),
    "odd text": (chat(" \x1c a\r\n\tb é 中 🦀 {{ x }} \\ \" '\u3000", "\n\n b \n", "", ""), {}),
    "parts": (in_parts([SYSTEM, *chat("Hi", "Hello there.", "And?", "Nothing.")]), {}),
    "image": (
        [message("user", [{"type": "image"}, {"type": "text", "text": "What is it?"}])],
        {"add_generation_prompt": True},
    ),
    "reasoning": (THINKING, {}),
    "tags": (chat("A", "<think>\nhm\n</think>\n\nB", "C", "<think>hm</think>D"), {}),
    "thinking on": (THINKING[:3], {"add_generation_prompt": True, "enable_thinking": True}),
    "thinking off": (THINKING[:3], {"add_generation_prompt": True, "enable_thinking": False}),
    "tools": ([SYSTEM, *CALLING], {"tools": TOOLS}),
    "result": (CALLING[:3], {"tools": TOOLS, "add_generation_prompt": True}),
    "two calls": (
        [
            CALLING[0],
            message(
                "assistant", "Wait.", tool_calls=[call(ARGUMENTS), call({}, "now", "call00002")]
            ),
            result('{"t": 21}'),
            result("noon", "now", "call00002"),
            *chat("", "Warm.", "Thanks", "Bye")[1:],
        ],
        {"tools": TOOLS},
    ),
    "call as text": (
        [CALLING[0], message("assistant", None, tool_calls=[call('{"city": "Paris"}')])],
        {"tools": TOOLS},
    ),
    "documents": (chat("Hi"), {"documents": [{"title": "A", "text": "It's <b>"}]}),
    "continued": (chat("Hi", "Once upon "), {"continue_final_message": True}),
    "continued parts": (in_parts(chat("Hi", "Once")), {"continue_final_message": True}),
    "continued reasoning": (THINKING, {"continue_final_message": "reasoning_content"}),
    "two answers": ([*chat("Hi", "A"), message("assistant", "B"), SYSTEM], {}),
}
"""Each has the messages and the options of a call."""

_FOLDERS = tempfile.TemporaryDirectory()


@functools.cache
def folder():
    return write_qwen(Path(_FOLDERS.name))


@functools.cache
def ours():
    return corebpe.from_file(folder())


@functools.cache
def theirs():
    return AutoTokenizer.from_pretrained(folder())


def expected_row(messages, template="qwen2_5_training", **options):
    """transformers' ids, with labels from the `generation` tags of `template`."""
    made = theirs().apply_chat_template(
        messages, chat_template=TEMPLATES[template], return_assistant_tokens_mask=True, **options
    )
    pairs = zip(made["input_ids"], made["assistant_masks"], strict=True)
    return {"input_ids": made["input_ids"], "labels": [id if on else IGNORED for id, on in pairs]}


def as_lists(columns):
    return {name: values.tolist() for name, values in columns.items()}


def trained(encoding, labels):
    """The text of each run of labels."""
    runs = " ".join(map(str, labels)).split(str(IGNORED))
    return [encoding.decode(list(map(int, run.split()))) for run in runs if run.strip()]


@functools.cache
def bytewise():
    """With one token for each byte, labels show exactly which text is trained on."""
    ranks = {bytes([byte]): byte for byte in range(256)}
    return corebpe.Encoding("bytes", pat_str=r"(?s).", mergeable_ranks=ranks, special_tokens={})


def shown(row, template="qwen2_5", **options):
    """The text of each row that `row` becomes, with what is trained on between `«` and `»`."""
    options = TOKENS | {"chat_template": ALL_TEMPLATES.get(template, template)} | options
    made = bytewise().chat_mapper(**options)({name: [value] for name, value in row.items()})

    def marked(ids, labels):
        runs = itertools.groupby(zip(ids, labels, strict=True), lambda pair: pair[1] != IGNORED)
        texts = [(is_trained, bytes(id for id, _ in run).decode()) for is_trained, run in runs]
        return "".join(f"«{text}»" if is_trained else text for is_trained, text in texts)

    return list(map(marked, made["input_ids"], made["labels"]))


def stretches(rows):
    """What is trained on in some rows of `shown`."""
    return re.findall("«(.*?)»", "".join(rows), re.DOTALL)
