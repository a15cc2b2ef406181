"""Each turn is trained on after the prompt that inference gives it, through its end token."""

import json
import pickle
import random
import re

import datasets
import numpy as np
import pytest
from tokenizers import AddedToken, Tokenizer

import corebpe
import models
from chats import (
    CALLING,
    IGNORED,
    SYSTEM,
    TEMPLATES,
    THINKING,
    TOKENS,
    chat,
    message,
    needs_current_transformers,
    ours,
    shown,
    stretches,
    theirs,
    trained,
)

FORMATS = [None, "numpy", "arrow", "pandas", "polars"]


def qwen3(**options):
    return ours().chat_mapper(chat_template=TEMPLATES["qwen3"], **options)


def their(messages, template="qwen3", **options):
    return theirs().apply_chat_template(messages, chat_template=TEMPLATES[template], **options)


def unmarked(text):
    return re.sub("[«»]", "", text)


def test_a_conversation_becomes_a_row_for_each_rewritten_turn():
    rows = shown({"messages": THINKING}, "qwen3")
    assert list(map(unmarked, rows)) == [their(THINKING[:end], tokenize=False) for end in (2, 4)]
    assert stretches(rows) == [
        "<think>\nLet me see.\n</think>\n\nFirst.<|im_end|>",
        "<think>\nAgain.\n</think>\n\nSecond.<|im_end|>",
    ]
    assert shown({"messages": THINKING}, "qwen3", train_on="last") == rows[1:]
    [whole] = shown({"messages": THINKING}, "qwen3", split_turns=False)
    assert unmarked(whole) == unmarked(rows[1]) and len(stretches([whole])) == 2


def random_chat(rng):
    """Its texts have what templates react to: blank ends, tags and commands."""

    def text(at):
        return rng.choice(["{}", "{}", " {}\n", "{} /no_think", "a <b>{}</b>"]).format(f"Text{at}")

    messages = [SYSTEM] * rng.randrange(2)
    for _ in range(rng.randint(1, 4)):
        messages += [CALLING[0], *CALLING[1:3] * rng.choice([0, 0, 1, 2]), CALLING[3]]
    has_thought = rng.choice([0, 0.5, 1])
    for at, each in enumerate(messages):
        messages[at] = each | {"content": each["content"] and text(at)}
        if each["role"] == "assistant" and rng.random() < has_thought:
            messages[at]["reasoning_content"] = f"Thought{at}"
    return messages


@needs_current_transformers
@pytest.mark.parametrize("template", ["qwen2_5", "qwen3", "llama3_1", "gptoss", "gemma4"])
def test_rows_are_the_fewest_that_hold_each_turn_after_its_prompt(template):
    rng, checked = random.Random(template), 0
    for messages in (random_chat(rng) for _ in range(150)):
        options = TOKENS | {"template": template, "tokenize": False}
        answers = [at for at, each in enumerate(messages) if each["role"] == "assistant"]
        prompts = [their(messages[:at], add_generation_prompt=True, **options) for at in answers]
        wholes = [their(messages[: at + 1], **options).removesuffix("\n") for at in answers]
        if not all(map(str.startswith, wholes, prompts)):
            continue
        try:
            rows = shown({"messages": messages}, template)
        except ValueError as error:
            assert "leaves out" in str(error)
            continue
        turns = [
            (unmarked(row[: turn.start()]), turn[1].rstrip("\n"))
            for row in rows
            for turn in re.finditer("«(.*?)»", row, re.DOTALL)
        ]
        pairs = zip(prompts, wholes, strict=True)
        assert sorted(turns) == sorted((prompt, whole[len(prompt) :]) for prompt, whole in pairs)
        assert len(rows) == sum(sum(b.startswith(a) for b in wholes) == 1 for a in wholes)
        checked += 1
    assert checked >= 10


def test_a_prompt_that_opens_a_thought_is_followed_by_its_end():
    for answer, expected in [
        (THINKING[1], "Let me see.\n</think>\n\nFirst."),
        (message("assistant", "<think>\nHm\n</think>\n\nA"), "Hm\n</think>\n\nA"),
        (message("assistant", "A"), "</think>\n\nA"),
    ]:
        [row] = shown({"messages": [THINKING[0], answer]}, "deepseek_r1_distill")
        assert row.endswith(f"<｜Assistant｜><think>\n«{expected}<｜end▁of▁sentence｜>»")


def test_a_system_prompt_goes_where_inference_has_it():
    rows = shown({"messages": [SYSTEM, *chat(*"abcd")]}, "mistralai-Mistral-Nemo-Instruct-2407")
    assert rows == [
        "<s>[INST]Be brief.\n\na[/INST]«b</s>»",
        "<s>[INST]a[/INST]b</s>[INST]Be brief.\n\nc[/INST]«d</s>»",
    ]


def table(kind, is_stream):
    chats = [chat("a", "b"), chat(*"cdefgh"), chat("i", "j"), chat("k", "l")]
    data = datasets.Dataset.from_dict({"messages": chats, "id": range(4)})
    return (data.to_iterable_dataset() if is_stream else data).with_format(kind)


def rows_of_table():
    chats = list(table(None, False)["messages"])
    ends = [(id, end) for id, each in enumerate(chats) for end in range(2, len(each) + 1, 2)]
    return [(id, their(chats[id][:end])["input_ids"]) for id, end in ends]


@pytest.mark.parametrize("is_stream", [False, True])
@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("remove", [[], ["messages"]])
def test_split_rows_repeat_their_other_columns(kind, is_stream, remove):
    made = table(kind, is_stream).map(qwen3(), batched=True, batch_size=2, remove_columns=remove)
    rows = list(made.with_format(None))
    assert [(row["id"], np.asarray(row["input_ids"]).tolist()) for row in rows] == rows_of_table()
    if is_stream or not kind:
        assert {"messages" in row for row in rows} == {not remove}


def test_split_rows_in_workers_and_in_packs():
    made = table(None, False).map(pickle.loads(pickle.dumps(qwen3())), batched=True, num_proc=2)
    assert list(zip(made["id"], made["input_ids"], strict=True)) == rows_of_table()
    [packed] = table(None, False).map(qwen3(max_length=999, pack=True), batched=True)
    assert sorted(packed["seq_lengths"]) == sorted(len(ids) for _, ids in rows_of_table())


def test_what_cannot_be_split_is_an_error():
    with pytest.raises(ValueError, match=r"needs 3 rows.*batched=True, or split_turns=False"):
        table(None, False).map(qwen3())
    assert len(table(None, False).map(qwen3(split_turns=False))) == 4
    pair = {"prompt": "Q", "chosen": chat("Q", "a", "b", "c"), "rejected": chat("Q", "d")}
    with pytest.raises(ValueError, match=r"a side of this pair needs several rows.*split_turns"):
        qwen3()(pair)


@pytest.mark.filterwarnings("ignore:Some conversations are cut")
def test_a_limit_applies_to_each_row():
    row = {"messages": chat("a", "b", "c " * 99, "d")}
    assert shown(row, "qwen3", max_length=150) == shown(row, "qwen3")[:1]
    assert shown(row, "qwen3", max_length=150, overflow="drop") == []
    long = {"messages": chat(*["Hi", "Hello"] * 10_000)}
    assert len(shown(long, "qwen3", max_length=400)) == 6
    with pytest.raises(ValueError, match="too many for that; set `max_length`"):
        shown(long, "qwen3")


@pytest.mark.parametrize(
    ("template", "messages", "ending"),
    [
        ("glm4moe", chat("Q", "A"), "A<|user|>»"),
        ("GLM-4.6", CALLING[:2], "</tool_call><|observation|>»"),
        ("Apertus-8B-Instruct", chat("Q", "A"), "«A<|assistant_end|>»"),
        ("gptoss", chat("Q", "A"), "A<|return|>»"),
        ("gptoss", CALLING[:2], "<|call|>»"),
        ("deepseek_r1_distill", CALLING[:2], "<｜tool▁calls▁end｜><｜end▁of▁sentence｜>»"),
    ],
)
def test_the_last_turn_ends_with_the_token_at_which_sampling_stops(template, messages, ending):
    assert shown({"messages": messages}, template)[0].endswith(ending)


def test_labels_stop_before_a_prompt_that_ends_every_rendering():
    rows = shown({"messages": chat("Q", "A")}, "CohereForAI-c4ai-command-r7b-12-2024-tool_use")
    assert stretches(rows)[0].endswith("A<|END_RESPONSE|><|END_OF_TURN_TOKEN|>")


def test_tags_that_leave_out_the_end_token_get_it():
    template = (
        "{% for m in messages %}<{{ m.role }}>{% if m.role == 'user' %}{{ m.content }}{% else %}"
        "{% generation %}{{ m.content }}{% endgeneration %}{% endif %}<end>{% endfor %}"
        "{{ '<assistant>' if add_generation_prompt }}"
    )
    assert stretches(shown({"messages": chat(*"abcd")}, template)) == ["b<end>", "d<end>"]


@pytest.mark.parametrize("ending", ["<|im_end|>", "<|im_end|>\n", "</s>", "<|im_end|><|im_end|>"])
def test_an_end_token_is_not_doubled(ending):
    assert stretches(shown({"prompt": "Q", "completion": f"A{ending}"})) == ["A<|im_end|>"]


def test_html_keeps_its_closing_tag():
    assert stretches(shown({"prompt": "Q", "completion": "<s>A</s>"})) == ["<s>A</s><|im_end|>"]


def test_an_end_token_that_is_normalized_is_still_that_token(tmp_path):
    """Llama 2's first file marks `</s>` so. tokenizers then finds it only after a space."""
    spec = json.loads(models.file("smollm2", "tokenizer.json").read_bytes())
    spec["normalizer"] = {"type": "Prepend", "prepend": " "}
    tokenizer = Tokenizer.from_str(json.dumps(spec))
    tokenizer.add_special_tokens([AddedToken("</s>", normalized=True)])
    end = tokenizer.token_to_id("</s>")
    assert end not in tokenizer.encode("Hello.</s>").ids
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    encoding = corebpe.from_file(tmp_path / "tokenizer.json")
    mapper = encoding.chat_mapper(chat_template=TEMPLATES["mistral"], **TOKENS)
    labels = mapper({"messages": chat("Hi", "Hello.", "And?", "Bye.")})["labels"].tolist()
    assert labels.count(end) == 2 and labels[-1] == end and IGNORED in labels
    assert [text.split("<")[0].strip() for text in trained(encoding, labels)] == ["Hello.", "Bye."]
