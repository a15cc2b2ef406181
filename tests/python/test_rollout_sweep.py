"""Rollouts with every template that TRL and llama.cpp collect. The prompts are transformers'."""

import functools
import re

import pytest

import corebpe
from chats import (
    ALL_TEMPLATES,
    IGNORED,
    TOKENS,
    call,
    chat,
    message,
    needs_current_transformers,
    result,
    theirs,
)
from test_chat_sweep import TOOLS

pytestmark = needs_current_transformers


def work(number):
    id = f"call0000{number}"
    calling = message("assistant", "", tool_calls=[call({"port": f"Port{number}"}, "tide_at", id)])
    return [calling, result(f"Result{number}", "tide_at", id)]


TALK = chat(*(f"{word}{number}." for number in range(4) for word in ("Asked", "Said")))[:-1]
CONVERSATIONS = {
    "plain": (TALK, None),
    "system": ([message("system", "Rule1"), *TALK], None),
    "calls": ([TALK[0], *work(1), *work(2), *TALK[1:3], *work(3), *TALK[3:5]], TOOLS),
}


def their_prompt(template, messages, tools):
    options = TOKENS | {"chat_template": template, "add_generation_prompt": True}
    return theirs().apply_chat_template(messages, tools=tools, tokenize=False, **options)


@functools.cache
def with_special(tags):
    """One token for each byte, and a special one for each of `tags`."""
    ranks = {bytes([byte]): byte for byte in range(256)}
    special = {tag: 256 + at for at, tag in enumerate(tags)}
    return corebpe.Encoding("tags", pat_str=r"(?s).", mergeable_ranks=ranks, special_tokens=special)


def episode(template, messages, tools, has_tags):
    """The encoding, and the ids that each turn trains on. `None` if there are no labels."""
    try:
        text = their_prompt(template, messages, tools) + template + "</s>"
        tags = set(re.findall(r"<[^<>\s\"'{}]{2,40}>|\[/?[A-Z_]{3,20}\]", text)) if has_tags else ()
        encoding = with_special(tuple(sorted(tags)))
        options = TOKENS | {"chat_template": template, "tools": tools}
        mapper, samples = encoding.chat_mapper(train_on="last", **options), {}
        for at in (at for at, each in enumerate(messages) if each["role"] == "assistant"):
            row = mapper({"messages": messages[: at + 1]})
            prompt = encoding.encode_chat(messages[:at], add_generation_prompt=True, **options)
            ids = row["input_ids"][: (row["labels"] != IGNORED).nonzero()[0][-1] + 1].tolist()
            assert ids[: len(prompt)] == prompt, "the template needs another form"
            samples[at] = ids[len(prompt) :]
    except Exception:
        return None
    return encoding, samples


def faults(template, messages, tools, encoding, samples, is_cut):
    starts = sorted(samples)
    rollout = encoding.rollout(messages[: starts[0]], tools=tools, chat_template=template, **TOKENS)
    prompt = their_prompt(template, messages[: starts[0]], tools)
    if encoding.decode(rollout.ids) != prompt:
        yield "the first prompt differs"
    for at, end in zip(starts, [*starts[1:], len(messages)], strict=True):
        before, sample = rollout.ids, samples[at]
        is_steady = encoding.decode(before) == prompt
        is_stopped = sample[-1] in rollout.stop_token_ids
        sample = sample[:-1] if is_cut and is_stopped else sample
        rollout.add_sample(sample)
        added = rollout.add_messages(messages[at + 1 : end])
        if rollout.ids != before + sample + added:
            yield "the ids did not only grow"
        if rollout.labels[len(before) :] != sample + [IGNORED] * len(added):
            yield "the labels are not the sample"
        prompt = their_prompt(template, messages[:end], tools)
        if is_steady and prompt.startswith(encoding.decode(before + samples[at])):
            if encoding.decode(rollout.ids) != prompt:
                yield f"the prompt after message {at} differs"
        elif not prompt.endswith(encoding.decode(added)):
            yield f"the template writes something else after message {at}"


@pytest.mark.parametrize(
    ("kind", "has_tags", "is_cut"),
    [
        ("plain", True, False),
        ("calls", True, False),
        pytest.param("system", True, True, marks=pytest.mark.long),
        pytest.param("calls", True, True, marks=pytest.mark.long),
        pytest.param("calls", False, False, marks=pytest.mark.long),
    ],
)
def test_a_rollout_has_the_prompts_of_transformers_or_raises(kind, has_tags, is_cut):
    (messages, tools), right, wrong, refused = CONVERSATIONS[kind], [], {}, {}
    for name, template in ALL_TEMPLATES.items():
        if made := episode(template, messages, tools, has_tags):
            try:
                if found := list(faults(template, messages, tools, *made, is_cut)):
                    wrong[name] = found
                else:
                    right.append(name)
            except ValueError as error:
                refused[name] = str(error)
    assert not wrong
    assert len(right) >= (180 if tools else 255) and len(refused) < 0.02 * len(right), refused


@pytest.mark.long
def test_a_result_with_only_a_number_is_written_or_refused():
    (messages, tools), right, refused = CONVERSATIONS["calls"], [], {}
    for name, template in ALL_TEMPLATES.items():
        if made := episode(template, messages[:3], tools, True):
            encoding, samples = made
            rollout = encoding.rollout(messages[:1], tools=tools, chat_template=template, **TOKENS)
            try:
                rollout.add_sample(samples[1])
                added = encoding.decode(rollout.add_messages([message("tool", 48151)]))
            except ValueError as error:
                refused[name] = str(error)
            else:
                assert "48151" in added and not re.search("0zq|corebpe|unknown|None", added), name
                right.append(name)
    assert len(right) > 0.9 * (len(right) + len(refused)), refused
