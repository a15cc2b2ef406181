"""Each spelling of a conversation gives the row that transformers gives for the clean one."""

import json

import datasets
import pyarrow as pa
import pytest

from chats import (
    CALLING,
    SYSTEM,
    TEMPLATES,
    TOOLS,
    as_lists,
    call,
    chat,
    expected_row,
    in_parts,
    message,
    ours,
    result,
    shown,
    stretches,
)

PLAIN = chat("Q", "A")
QUESTION, _, RESULT, ANSWER = CALLING
CITY, CITY_AS_TEXT = {"city": "Paris"}, '{"city":"Paris"}'
FUNCTION = {"name": "get_weather", "arguments": CITY}
THOUGHTFUL = [PLAIN[0], PLAIN[1] | {"reasoning_content": "Hm."}]
THOUGHT_AND_CALL = [QUESTION, CALLING[1] | {"reasoning_content": "Hm."}]
BARE_TOOLS = [tool["function"] for tool in TOOLS]


def part(kind, **fields):
    return {"type": kind, **fields}


def share(*turns):
    return [{"from": speaker, "value": text} for speaker, text in turns]


def around(calling):
    return [QUESTION, calling, RESULT, ANSWER]


MESSAGES = {
    "OpenAI's parts": (in_parts([SYSTEM, *PLAIN]), [SYSTEM, *PLAIN]),
    "LLaMA-Factory's parts": (
        chat([part("text", value="Q")], [part("reasoning", value="Hm."), part("text", value="A")]),
        THOUGHTFUL,
    ),
    "LLaMA-Factory's call": (
        around(message("assistant", [part("tool_call", value=json.dumps(FUNCTION))])),
        CALLING,
    ),
    "Anthropic's thinking": (
        chat("Q", [part("thinking", thinking="Hm.", signature="x"), part("text", text="A")]),
        THOUGHTFUL,
    ),
    "Anthropic's call and result": (
        chat(
            QUESTION["content"],
            [part("tool_use", id="toolu_1", name="get_weather", input=CITY)],
            [part("tool_result", tool_use_id="toolu_1", content=[part("text", text="21 degrees")])],
            ANSWER["content"],
        ),
        CALLING,
    ),
    "the Responses API": (
        [
            message("user", [part("input_text", text=QUESTION["content"])]),
            part("function_call", call_id="c", name="get_weather", arguments=CITY_AS_TEXT),
            part("function_call_output", call_id="c", output="21 degrees"),
            message("assistant", [part("output_text", text=ANSWER["content"])]),
        ],
        CALLING,
    ),
    "reasoning": ([PLAIN[0], PLAIN[1] | {"reasoning": "Hm."}], THOUGHTFUL),
    "thinking": ([PLAIN[0], PLAIN[1] | {"thinking": "Hm."}], THOUGHTFUL),
    "think tags": (chat("Q", "<think>Hm.</think>A"), THOUGHTFUL),
    "a thought that the prompt opened": (chat("Q", "Hm.\n</think>\n\nA"), THOUGHTFUL),
    "reasoning in both places": (
        [PLAIN[0], message("assistant", "<think>Hm.</think>A", reasoning="Hm.")],
        THOUGHTFUL,
    ),
    "OpenRouter's details": (
        [PLAIN[0], PLAIN[1] | {"reasoning_details": [part("reasoning.text", text="Hm.")]}],
        THOUGHTFUL,
    ),
    "Harmony's channels": (
        [
            PLAIN[0],
            message("assistant", "Hm.", channel="analysis"),
            PLAIN[1] | {"channel": "final"},
        ],
        THOUGHTFUL,
    ),
    "Gemini's call and result": (
        [
            QUESTION,
            {"role": "model", "parts": [{"functionCall": {"name": "get_weather", "args": CITY}}]},
            {"role": "user", "parts": [{"functionResponse": {"response": "21 degrees"}}]},
            ANSWER,
        ],
        CALLING,
    ),
    "a result in its tags": (
        [*CALLING[:2], message("tool", "<tool_response>\n21 degrees\n</tool_response>"), ANSWER],
        CALLING,
    ),
    "camel case": (around(message("assistant", "", toolCalls=[FUNCTION])), CALLING),
    "arguments as text": (
        around(message("assistant", None, tool_calls=[call(CITY_AS_TEXT)])),
        CALLING,
    ),
    "arguments encoded twice": (
        around(message("assistant", "", tool_calls=[call(json.dumps(CITY_AS_TEXT))])),
        CALLING,
    ),
    "a bare call": (around({"role": "assistant", "tool_calls": [FUNCTION]}), CALLING),
    "function_call": (
        [
            QUESTION,
            message("assistant", None, function_call=FUNCTION | {"arguments": CITY_AS_TEXT}),
            message("function", "21 degrees", name="get_weather"),
            ANSWER,
        ],
        CALLING,
    ),
    "a ShareGPT call after a thought": (
        share(
            ("human", QUESTION["content"]),
            ("function_call", f"<think>\nHm.\n</think>\n\n{json.dumps(FUNCTION)}"),
        ),
        THOUGHT_AND_CALL,
    ),
    "no calls": ([PLAIN[0], PLAIN[1] | {"tool_calls": []}], PLAIN),
    "developer": ([SYSTEM | {"role": "developer"}, *PLAIN], [SYSTEM, *PLAIN]),
    "case and spaces": ([message(" User", "Q"), {"Role": "ASSISTANT ", "Content": "A"}], PLAIN),
    "ShareGPT's roles": ([message("human", "Q"), message("gpt", "A")], PLAIN),
}
ROWS = {name: ({"messages": given}, clean) for name, (given, clean) in MESSAGES.items()} | {
    "no tools": ({"messages": PLAIN, "tools": []}, PLAIN),
    "no tools as text": ({"messages": PLAIN, "tools": "[]"}, PLAIN),
    "a column in capitals": ({"Messages ": PLAIN}, PLAIN),
    "conversation": ({"conversation": PLAIN}, PLAIN),
    "Dolly": ({"instruction": "Q", "context": "C", "response": "A"}, chat("Q\nC", "A")),
    "a typed header": ({"Instruction": "Q", " input": "C", "OUTPUT": "A"}, chat("Q\nC", "A")),
    "OpenOrca": (
        {"system_prompt": SYSTEM["content"], "question": "Q", "response": "A"},
        [SYSTEM, *PLAIN],
    ),
    "a number": ({"question": "Q", "answer": 4}, chat("Q", "4")),
    "a column of reasoning": ({"question": "Q", "reasoning": "Hm.", "answer": "A"}, THOUGHTFUL),
    "a column of calls": (
        {"prompt": QUESTION["content"], "completion": "", "tool_calls": [FUNCTION]},
        CALLING[:2],
    ),
    "columns that describe messages": ({"messages": PLAIN, "problem": "P", "answer": "B"}, PLAIN),
    "a solution beside its answer": (
        {"problem": "Q", "solution": "It is 4.", "answer": "4"},
        chat("Q", "It is 4."),
    ),
}


def mapper(**options):
    return ours().chat_mapper(chat_template=TEMPLATES["qwen3_training"], **options)


@pytest.mark.parametrize("name", ROWS)
def test_a_spelling_gives_the_row_of_the_clean_one(name):
    row, clean = ROWS[name]
    assert as_lists(mapper()(row)) == expected_row(clean, "qwen3_training")
    for template in ("qwen3", "qwen3_5_think", "gptoss", "glm4moe", "deepseekv3", "llama3_1"):
        if template != "llama3_1" or "Hm." not in str(clean):
            assert shown(row, template) == shown({"messages": clean}, template), template


@pytest.mark.parametrize(
    "columns",
    [
        {"tools": BARE_TOOLS},
        {"tools": json.dumps(BARE_TOOLS)},
        {"Functions": BARE_TOOLS},
        {
            "tools": [
                {key.replace("parameters", "input_schema"): value for key, value in tool.items()}
                for tool in BARE_TOOLS
            ]
        },
    ],
)
def test_tools_get_their_wrapper(columns):
    expected = expected_row(CALLING, "qwen3_training", tools=TOOLS)
    assert as_lists(mapper()({"messages": CALLING} | columns)) == expected
    assert as_lists(mapper(tools=BARE_TOOLS)({"messages": CALLING})) == expected


def turns_with(body):
    return (
        "{% for m in messages %}<{{ m.role }}>" + body + "<end>{% endfor %}"
        "{{ '<assistant>' if add_generation_prompt }}"
    )


def test_a_template_gets_the_form_that_it_takes():
    only_parts = turns_with("{% for part in m.content %}{{ part.text }}{% endfor %}")
    assert shown({"messages": PLAIN}, only_parts) == ["<user>Q<end><assistant>«A<end>»"]
    only_text = turns_with(
        "{{ m.content }}{% for c in m.tool_calls %}{{ c.function.name + c.function.arguments }}"
        "{% endfor %}"
    )
    called = shown({"messages": CALLING[:2]}, only_text)
    assert stretches(called) == ['get_weather{"city": "Paris"}<end>']
    developer = {"messages": [SYSTEM | {"role": "developer"}, *PLAIN]}
    knows_it = "{{ '' if 'developer' }}" + turns_with("{{ m.content }}")
    assert shown(developer, knows_it)[0].startswith("<developer>")


def test_several_parts_are_joined_as_at_inference():
    row = {"messages": chat([part("text", text="Q"), part("text", text="R")], "A")}
    assert shown(row) == shown({"messages": chat("Q\nR", "A")})
    assert "user\nQR<" in shown(row, "qwen2_5_vl")[0]
    row = {"messages": chat([part("text", value="Q"), part("text", value="R")], "A")}
    assert shown(row) == shown({"messages": chat("QR", "A")})


def test_messages_may_be_a_list_for_each_field():
    table = pa.table({"conversations": [{"from": ["human", "gpt"], "value": ["Q", "A"]}]})
    assert mapper()(table)["labels"][0].as_py() == expected_row(PLAIN, "qwen3_training")["labels"]


def test_a_stray_tag_stays_in_an_answer_that_has_its_reasoning():
    messages = [PLAIN[0], message("assistant", "A\n</think>\nB", reasoning_content="Hm.")]
    assert as_lists(mapper()({"messages": messages})) == expected_row(messages, "qwen3_training")


def test_ids_of_calls_suit_the_template():
    id = "call_abcdefghijklmnop"
    row = {"messages": around(message("assistant", "", tool_calls=[call(CITY, id=id)]))}
    row["messages"][2] = result("21 degrees", id=id)
    [text] = shown(row, "mistralai-Mistral-Nemo-Instruct-2407")
    assert text.count("call00001") == 2


def test_parse_arguments_forces_the_form():
    row = {"messages": [QUESTION, message("assistant", "", tool_calls=[call(CITY_AS_TEXT)])]}
    forced = ours().chat_mapper(chat_template=TEMPLATES["qwen2_5_training"], parse_arguments=False)
    assert as_lists(forced(row)) == expected_row(row["messages"])
    either = turns_with("{% for c in m.tool_calls %}{{ c.function }}{% endfor %}{{ m.content }}")
    assert "'arguments': {'city'" in shown(row, either, parse_arguments=True)[0]
    row["messages"][1]["tool_calls"] = [call("Paris")]
    with pytest.raises(ValueError, match='`arguments` is the text "Paris"'):
        shown(row)


def test_a_text_that_looks_like_messages_stays_text():
    spelt = json.dumps(PLAIN)
    for row in ({"prompt": spelt, "completion": "A"}, {"prompt": "Write", "completion": spelt}):
        assert shown(row) == shown({"messages": chat(*row.values())})


def test_a_null_stays_unless_arrow_added_it():
    def calling(**arguments):
        return {"messages": [QUESTION, message("assistant", "", tool_calls=[call(arguments)])]}

    def texts(rows):
        return [ours().decode(row["input_ids"]) for row in rows]

    rows, label = [calling(city=None, days=2), calling(unit="c")], mapper()
    features = datasets.Features({"messages": datasets.List(datasets.Json())})
    data = datasets.Dataset.from_list(rows, features=features)
    for made in (map(label, rows), data.map(label), data.map(label, batched=True)):
        first, second = texts(made)
        assert '{"city": null, "days": 2}' in first and '{"unit": "c"}' in second
    rows[0] = calling(days=2)
    data = datasets.Dataset(pa.Table.from_pylist(rows))
    for made in (map(label, data), data.map(label), data.to_iterable_dataset().map(label)):
        assert "null" not in "".join(texts(made))


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"messages": [SYSTEM, *PLAIN], "system": "Other"}, 'system prompt "Other"'),
        ({"question": "Q", "response": "A", "answer": "B"}, '"response" and "answer" could each'),
        ({"prompt": "Be brief.", "question": "Q", "answer": "A"}, '"prompt" and "question" could'),
        ({"messages": chat("Q", "A", "R"), "response": "B"}, "`response` may be its answer"),
        ({"messages": chat("Q", "<think>Hm")}, "opens a thought and never closes it"),
        (
            {"messages": [PLAIN[0], message("assistant", "<think>A</think>B", reasoning="C")]},
            "other reasoning in its text",
        ),
        ({"messages": [PLAIN[0], message("asistant", "A")]}, 'its `role` is "asistant"'),
        ({"messages": PLAIN, "tools": [{"description": "?"}]}, "a tool has no `name`"),
    ],
)
def test_what_is_ambiguous_is_an_error(row, cause):
    with pytest.raises(ValueError, match=cause):
        shown(row, "qwen3")


def test_results_follow_the_order_of_their_calls_where_only_that_links_them():
    calling = message("assistant", "", tool_calls=[call(CITY, id=id) for id in "ab"])
    results = [result(f"Of {id}", id=id) for id in "ab"]
    ordered, swapped = ([QUESTION, calling, *results[::step], ANSWER] for step in (1, -1))
    assert shown({"messages": swapped}) == shown({"messages": ordered})

    template = (
        "{% for m in messages %}<{{ m.role }}>{{ ID }}{{ m.content }}"
        "{% for c in m.tool_calls %}{{ c.function | tojson }}{% endfor %}<end>{% endfor %}"
        "{{ '<assistant>' if add_generation_prompt }}"
    )
    only_reads = template.replace("ID", "'!' if m.tool_call_id")
    assert shown({"messages": swapped}, only_reads) == shown({"messages": ordered}, only_reads)
    (row,) = shown({"messages": swapped}, template.replace("ID", "m.tool_call_id"))
    assert "<tool>bOf b<end><tool>aOf a<end>" in row
