"""Mistral's models, against mistral-common."""

import pytest
from mistral_common.integrations.chat_templates import chat_templates
from mistral_common.protocol.instruct.request import ChatCompletionRequest
from mistral_common.protocol.instruct.validator import ValidationMode
from mistral_common.tokens.tokenizers.mistral import MistralTokenizer
from transformers import AutoTokenizer

import corebpe
import models
from folders import model_input, small_tekken, write
from support import tricky_texts

FILES = sorted(models.in_package("mistral_common", "data").glob("*"))
CALL = {"id": "call00001", "type": "function", "function": {"name": "f", "arguments": '{"a": 1}'}}
TOOLS = [{"type": "function", "function": {"name": "f", "description": "F", "parameters": {}}}]


def turns(*texts):
    return [{"role": ("user", "assistant")[at % 2], "content": t} for at, t in enumerate(texts)]


def conversations(has_tools):
    yield turns("Hi", "Yes", " Spaced", " too"), None
    yield [{"role": "system", "content": "Be brief"}, *turns("Hi [INST]", "Yes")], None
    for text in tricky_texts(0, 40, atoms=8):
        yield turns(text + "a", text + "b"), None
    if has_tools:
        result = {"role": "tool", "name": "f", "tool_call_id": CALL["id"], "content": "high"}
        calling = {"role": "assistant", "content": None, "tool_calls": [CALL]}
        yield [*turns("Hi"), calling, result, turns("", "Done")[1]], TOOLS


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_chats_and_texts(tmp_path, path):
    name = "tekken.json" if path.suffix == ".json" else f"tokenizer.model{path.suffix}"
    template = chat_templates.convert_tokenizer_to_chat_template(path)
    write(tmp_path, {name: path.read_bytes(), "chat_template.jinja": template})
    theirs = MistralTokenizer.from_file(str(path), mode=ValidationMode.finetuning)
    ours, plain = corebpe.from_file(tmp_path), theirs.instruct_tokenizer.tokenizer
    for messages, tools in conversations(has_tools=path.suffix != ".v1"):
        right = theirs.encode_chat_completion(ChatCompletionRequest(messages=messages, tools=tools))
        assert ours.encode_chat(messages, tools=tools) == right.tokens, messages
    alone, chat = corebpe.from_file(path), turns("Hi", "Yes")
    assert alone.encode_chat(chat, chat_template=template) == ours.encode_chat(chat)
    row = ours.chat_mapper()({"messages": [chat]})
    assert row["input_ids"][0].tolist() == ours.encode_chat(chat)
    assert [id for id in row["labels"][0] if id >= 0] == plain.encode("Yes", bos=False, eos=True)
    assert model_input(alone, [" Hi"]) == [plain.encode(" Hi", bos=True, eos=False)]
    if name != "tekken.json":
        with pytest.raises(ValueError, match="would gain a space"):
            ours.export(tmp_path / "out")


def test_tokens_that_transformers_added_beside_tekken(tmp_path):
    corebpe.from_file(write(tmp_path, {"tekken.json": small_tekken()})).export(tmp_path / "base")
    tuned = AutoTokenizer.from_pretrained(tmp_path / "base")
    tuned.add_tokens(["<tag>"])
    tuned.add_special_tokens({"eos_token": "<stop>"})
    tuned.save_pretrained(tmp_path)
    for path in (tmp_path, tmp_path / "tekken.json"):
        ours = corebpe.from_file(path)
        assert model_input(ours, ["a<tag><stop>"]) == [tuned.encode("a<tag><stop>")]
        assert (ours.eos_token_id, ours.n_vocab) == (tuned.eos_token_id, len(tuned))
