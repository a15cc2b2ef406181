"""Every template that TRL and llama.cpp collect gives right rows, or refuses the conversation.

The prompts that inference gives are transformers'. Everything else is checked against the words of
the conversation, which no template has.
"""

import functools
import itertools
import json
import re

import pytest

from chats import (
    ALL_TEMPLATES,
    TOKENS,
    call,
    chat,
    in_parts,
    message,
    needs_current_transformers,
    result,
    shown,
    stretches,
    theirs,
)

pytestmark = needs_current_transformers

PORT = {"port": {"type": "string", "description": "A port"}}
SCHEMA = {"type": "object", "properties": PORT, "required": ["port"]}
TOOLS = [
    {"type": "function", "function": {"name": name, "description": "Tides", "parameters": SCHEMA}}
    for name in ("tide_at", "never_called")
]
PLAIN = chat("Asked1", "Said1.", "Asked2", "Said2.")
CONVERSATIONS = {
    "plain": PLAIN,
    "system": [message("system", "Rule1"), *PLAIN],
    "calls": [
        PLAIN[0],
        message("assistant", "", tool_calls=[call({"port": "Called1"}, "tide_at")]),
        result("Result1", "tide_at"),
        *PLAIN[1:],
    ],
    "reasoning": [
        each | {"reasoning_content": f"Thought{at}"} if at % 2 else each
        for at, each in enumerate(PLAIN)
    ],
}


def words(value):
    return re.findall(r"(?:Asked|Said|Rule|Called|Result|Thought)\d", json.dumps(value))


def tools_for(kind):
    return TOOLS if kind == "calls" else None


@functools.cache
def rows_of(name, kind):
    """`None` if the conversation is refused."""
    messages = in_parts(PLAIN) if kind == "parts" else CONVERSATIONS[kind]
    try:
        return shown({"messages": messages}, name, tools=tools_for(kind))
    except ValueError:
        return None


def with_thinking_part(each):
    thought = [{"type": "thinking", "thinking": each.get("reasoning_content")}]
    parts = thought * ("reasoning_content" in each) + in_parts([each])[0]["content"]
    return message(each["role"], parts)


def forms(messages):
    """The forms in which one template or another takes `messages`."""

    def calls_of(each, as_text, is_bare, id):
        function = dict(each["tool_calls"][0]["function"])
        function["arguments"] = (json.dumps if as_text else dict)(function["arguments"])
        return [function | {"id": id} if is_bare else call(**function, id=id)]

    choices = [[(), ("system", "user", "assistant"), ("user",)], ["", None]]
    choices += [[False, True], [False, True], ["call00001", "functions.tide_at:0"]]
    for roles, silence, as_text, is_bare, id in itertools.product(*choices):
        form = [in_parts([each])[0] if each["role"] in roles else dict(each) for each in messages]
        for each in form:
            if "tool_calls" in each:
                each |= {"content": silence, "tool_calls": calls_of(each, as_text, is_bare, id)}
            elif "tool_call_id" in each:
                each["tool_call_id"] = id
        yield form
    yield [{"reasoning_content": ""} | each for each in messages]
    yield list(map(with_thinking_part, messages))


def prompts(name, messages, tools):
    options = TOKENS | {"chat_template": ALL_TEMPLATES[name], "add_generation_prompt": True}
    for form in forms(messages):
        for given in (tools, tools or []):
            try:
                yield theirs().apply_chat_template(form, tools=given, tokenize=False, **options)
            except Exception:
                continue


def faults(name, kind, rows):
    messages, trained = CONVERSATIONS[kind], "".join(stretches(rows))
    answers = [at for at, each in enumerate(messages) if each["role"] == "assistant"]
    if sorted(words(trained)) != sorted(words([messages[at] for at in answers])):
        yield "each word of the assistant must be trained on once, and no other word"
    if set(words(rows)) != set(words(messages)):
        yield "a word has vanished"
    for needed in {"system": ["Rule1"], "calls": ["never_called"]}.get(kind, []):
        yield from (f"a row lacks {needed}" for row in rows if needed not in row)
    if re.search(r"""'type': 'text'|\\"port\\"|\{'port': 'Called|None«|«None""", "".join(rows)):
        yield "a value is printed as Python prints it, or is encoded twice"

    for at in answers:
        last = words({key: messages[at][key] for key in sorted(messages[at], reverse=True)})[-1]
        found = (re.search(f"«[^«»]*{last}([^»]*)»", row) for row in rows)
        if turn := next(filter(None, found), None):
            text, before = (re.sub("[«»]", "", turn.string[:end]) for end in (None, turn.start()))
            candidates = prompts(name, messages[:at], tools_for(kind))
            # transformers cannot render one of llama.cpp's own templates with tools.
            is_right = (follows(name, text, len(before), prompt) for prompt in candidates)
            if not next(is_right, True) and not any(is_right):
                yield f"message {at} is not trained on after its prompt"
            if not turn[1].lstrip("."):
                yield f"message {at} has no end"


def follows(name, text, start, prompt):
    """Whether `text` has `prompt`, and then a turn whose labels begin at `start`."""
    if re.search(r"{%-? *generation", ALL_TEMPLATES[name]):
        # The tags decide whether a turn's header is trained on.
        return text.startswith(prompt) and not words(text[len(prompt) : start])
    return text[:start] == prompt


@pytest.mark.long
@pytest.mark.parametrize("kind", CONVERSATIONS)
def test_no_row_is_silently_wrong(kind):
    made = {name: rows for name in ALL_TEMPLATES if (rows := rows_of(name, kind))}
    wrong = {name: list(faults(name, kind, rows)) for name, rows in made.items()}
    assert not {name: found for name, found in wrong.items() if found}
    assert len(made) >= {"calls": 190, "reasoning": 130}.get(kind, 270)


def test_few_templates_refuse_a_plain_conversation_and_parts_change_nothing():
    refused = [name for name in ALL_TEMPLATES if not rows_of(name, "plain")]
    assert len(ALL_TEMPLATES) > 280 and len(refused) < 0.03 * len(ALL_TEMPLATES), refused
    assert not [name for name in ALL_TEMPLATES if rows_of(name, "parts") != rows_of(name, "plain")]


@pytest.mark.parametrize(
    "name",
    [
        "NousResearch-Hermes-3-Llama-3.1-8B-tool_use",
        "CohereForAI-c4ai-command-r-plus-tool_use",
        "CohereForAI-c4ai-command-r7b-12-2024-tool_use",
        "Apertus-8B-Instruct",
        "GigaChat3-10B-A1.8B",
        "tencent-Hy3",
    ],
)
def test_an_unusual_template_takes_calls(name):
    assert rows_of(name, "plain") and rows_of(name, "calls")
