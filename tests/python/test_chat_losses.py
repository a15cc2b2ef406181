"""Nothing vanishes from a row, and nothing is trained on that the data forbids."""

import datetime
import decimal
import json
import warnings

import datasets
import pyarrow as pa
import pytest

from chats import (
    CALLING,
    SYSTEM,
    TEMPLATES,
    THINKING,
    TOOLS,
    call,
    chat,
    message,
    ours,
    result,
    shown,
    stretches,
)

PLAIN = chat("Q", "A")
FLAT = {"city": {"type": "str"}}
TWO_CALLS = [call({"city": "Calais"}), call({"city": "Dover"}, id="call00002")]


def writing(body, roles="true"):
    """A template that writes `body` for the messages that pass `roles`."""
    return (
        f"{{% for m in messages if {roles} %}}<{{{{ m.role }}}}>{body}<end>{{% endfor %}}"
        "{{ '<assistant>' if add_generation_prompt }}"
    )


NAMES_ONLY = "{{ m.content }}{% for c in m.tool_calls %}{{ c.function.name }}{% endfor %}"
ALL_OF_CALLS = "{{ m.content }}{{ m.tool_calls | tojson if m.tool_calls }}"
TAGGED = (
    "{% for m in messages %}<{{ m.role }}>{% if m.role == 'assistant' %}{% generation %}"
    "{{ m.content }}<end>{% endgeneration %}{% else %}{{ m.content }}<end>{% endif %}{% endfor %}"
    "{{ '<assistant>' if add_generation_prompt }}"
)


@pytest.mark.parametrize(
    ("template", "row", "lost"),
    [
        ("phi3", {"messages": CALLING[:2]}, 'call "get_weather" of message 1; use a template'),
        (TAGGED, {"messages": CALLING[:2]}, 'call "get_weather" of message 1'),
        (
            "gptoss",
            {"messages": [CALLING[0], CALLING[1] | {"tool_calls": TWO_CALLS}]},
            "call .* of message 1; give each call and its result a turn of their own",
        ),
        (writing(NAMES_ONLY), {"messages": CALLING}, 'argument "city" of message 1'),
        (
            writing(ALL_OF_CALLS, "m.role != 'tool'"),
            {"messages": CALLING},
            'result "21 degrees" of message 2',
        ),
        (
            writing("{{ m.content }}", "m.role != 'system'"),
            {"messages": [SYSTEM, *PLAIN]},
            'system prompt "Be brief." of message 0; move it',
        ),
        (
            writing("{{ m.content[:20] }}"),
            {"messages": chat("Long " * 9, "A")},
            'text "Long .* of message 0',
        ),
        (
            "llama3_1",
            {"messages": [CALLING[0], CALLING[1] | {"content": "Wait."}]},
            'text "Wait." of message 1; remove the text beside the call',
        ),
        ("phi3", {"messages": PLAIN, "tools": TOOLS}, 'tool "get_weather"; use a template'),
        (
            "gptoss",
            {"messages": PLAIN, "tools": [{"name": "f", "description": "", "parameters": FLAT}]},
            'parameter "city" of the tool "f"; list it under `properties`',
        ),
        (
            "qwen2_5",
            {"messages": [PLAIN[0], message("assistant", "", function_calls="now()")]},
            'field "function_calls" of message 1; give calls as `tool_calls`',
        ),
        (
            "qwen2_5",
            {"messages": [SYSTEM | {"tools": TOOLS}, *PLAIN]},
            'field "tools" of message 0',
        ),
        (
            "qwen3",
            {"messages": chat("Q", "Use <think> and </think>.")},
            "text .*remove the </think>",
        ),
        ("qwen2_5", {"messages": THINKING[:2]}, 'reasoning "Let me see." of message 1'),
        (TAGGED, {"messages": THINKING[:2]}, 'reasoning "Let me see." of message 1'),
        (
            "qwen2_5",
            {"messages": [message("critic", "Bad"), *PLAIN]},
            'text "Bad" of message 0; change its role from "critic"',
        ),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "",
)
@pytest.mark.parametrize("options", [{}, {"split_turns": False}, {"train_on": "all"}], ids=str)
def test_what_a_template_leaves_out_is_an_error(template, row, lost, options):
    with pytest.raises(ValueError, match=f"leaves out the {lost}"):
        shown(row, template, **options)


def test_a_word_that_the_template_also_has_does_not_hide_a_loss():
    template = "Be brief." + writing("{{ m.content }}", "m.role != 'system'")
    with pytest.raises(ValueError, match="leaves out the system prompt"):
        shown({"messages": [SYSTEM, *PLAIN]}, template)


def test_a_template_that_knows_a_rare_field_gets_it():
    messages = [PLAIN[0], message("assistant", "", function_calls="now()")]
    assert "now()" in stretches(shown({"messages": messages}, "olmo3_instruct"))[0]


@pytest.mark.parametrize("value", [datetime.datetime(2024, 5, 1), b"A", decimal.Decimal(1)])
def test_a_value_that_json_lacks_is_not_trained_on_as_its_type(value):
    """`load_dataset` makes a timestamp of any text that looks like one."""
    label = ours().chat_mapper()
    for row in (
        {"question": "When?", "answer": value},
        {"messages": [PLAIN[0], CALLING[1] | {"tool_calls": [call({"day": value})]}]},
    ):
        for given in (row, pa.Table.from_pylist([row])):
            with pytest.raises(ValueError, match=r"has a value of the type .*; make it a string"):
                label(given)
    assert label(pa.Table.from_pylist([{"messages": [PLAIN[0] | {"at": value}, PLAIN[1]]}]))


def test_one_row_cannot_hold_all_the_reasoning_that_a_template_rewrites():
    with pytest.raises(ValueError, match=r"drops the reasoning of earlier turns.*`train_on`"):
        shown({"messages": THINKING}, "qwen3", train_on="all")


def test_an_image_is_passed_on_or_refused():
    row = {"messages": chat([{"type": "image"}, {"type": "text", "text": "Q"}], "A")}
    assert "<|image_pad|>" in shown(row, "qwen2_5_vl")[0]
    for template in ("qwen2_5", "qwen3", "llama3_1"):
        with pytest.raises(ValueError, match="message 0"):
            shown(row, template)


def test_the_reasoning_of_a_turn_that_is_not_trained_on_may_go():
    messages = [THINKING[0], THINKING[1] | {"weight": 0}, *PLAIN]
    assert stretches(shown({"messages": messages})) == ["A<|im_end|>"]


FLAGS = ["weight", "loss", "loss_weight", "loss_mask", "step_loss_mask", "train"]


@pytest.mark.parametrize("template", ["qwen2_5", "qwen2_5_training", "qwen3"])
@pytest.mark.parametrize("flag", FLAGS)
def test_a_flag_keeps_a_turn_from_being_trained_on(flag, template):
    def said(value):
        messages = [PLAIN[0], message("assistant", "Five", **{flag: value}), *chat("No", "Four")]
        return "".join(stretches(shown({"messages": messages}, template)))

    for off in (0, 0.0, False, "false"):
        assert "Five" not in said(off) and "Four" in said(off)
    for on in (1, 1.0, True, None):
        assert "Five" in said(on)
    for value in (0.5, -1, [0, 1], "perhaps"):
        with pytest.raises(ValueError, match=f"message 1 of `messages`: `{flag}` is .*0 or 1"):
            said(value)


@pytest.mark.parametrize("mark", [{"masked": True}, {"label": False}], ids=str)
def test_a_mark_keeps_a_turn_from_being_trained_on(mark):
    messages = [PLAIN[0], message("assistant", "Five", **mark), *chat("No", "Four")]
    assert stretches(shown({"messages": messages})) == ["Four<|im_end|>"]


def test_a_row_s_loss_is_a_measurement_unless_it_is_0():
    assert shown({"messages": PLAIN, "loss": 2.5}) == shown({"messages": PLAIN})
    assert shown({"messages": PLAIN, "loss": 0}, no_labels="drop") == []


def test_a_flag_cannot_train_a_question_or_a_part():
    with pytest.raises(ValueError, match="`loss_weight` asks to train on it"):
        shown({"messages": [PLAIN[0] | {"loss_weight": 1}, PLAIN[1]]})
    with pytest.raises(ValueError, match="`train` masks one part"):
        shown({"messages": chat("Q", [{"type": "text", "text": "A", "train": False}])})


@pytest.mark.parametrize("column", ["label", "kto_tag", "weight"])
def test_a_row_that_is_marked_as_bad_is_not_trained_on(column):
    row = {"prompt": "Q", "completion": "A"}
    assert shown(row | {column: True}) == shown(row)
    assert shown(row | {column: False}, no_labels="drop") == []
    with pytest.raises(ValueError, match=f"its `{column}` says not to train on it.*drop"):
        shown(row | {column: False})


def test_a_label_is_a_class_unless_it_may_mean_bad():
    assert shown({"messages": PLAIN, "label": "geography"}) == shown({"messages": PLAIN})
    with pytest.raises(ValueError, match="may mark this answer as bad"):
        shown({"messages": PLAIN, "label": 0})


def test_cutting_warns_once():
    data = datasets.Dataset.from_dict({"messages": [chat("Q", "A " * 50)] * 4})
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        data.map(ours().chat_mapper(max_length=500), batched=True, batch_size=2)
        assert not caught
        data.map(ours().chat_mapper(max_length=50), batched=True, batch_size=2)
    assert ["cut to max_length=50" in str(each.message) for each in caught] == [True]


@pytest.mark.parametrize("name", ["enable_thinkng", "thinking", "Enable_Thinking"])
def test_a_variable_that_is_nearly_right_is_an_error(name):
    cause = f'does not use the variable "{name}"; it uses "enable_thinking"'
    with pytest.raises(ValueError, match=cause):
        ours().chat_mapper(chat_template=TEMPLATES["qwen3"], **{name: False})
    with pytest.raises(ValueError, match=cause):
        shown({"messages": PLAIN, "chat_template_kwargs": {name: False}}, "qwen3")


def test_a_column_of_tools_that_is_named_must_be_there():
    with pytest.raises(KeyError, match="`funtcions` is missing"):
        shown({"messages": PLAIN, "functions": TOOLS}, tools="funtcions")


@pytest.mark.parametrize("value", [48151, 1.5, True, [1, 2]])
def test_a_result_that_has_no_text_is_written_or_refused(value):
    row = {"messages": [*CALLING[:2], result(value), CALLING[3]]}
    assert json.dumps(value) in shown(row, "llama3_1", tools=TOOLS)[-1].lower()
    if not isinstance(value, list):
        with pytest.raises(ValueError, match="which is not text"):
            shown(row, "lfm2_2_5_v3", tools=TOOLS)
