"""`from_pretrained` of a tokenizer that transformers has loaded."""

import pickle

import pytest
import transformers
from transformers import AutoTokenizer

import corebpe
import models
from folders import PLAIN, VERSION_4, model_input, small_sentencepiece, write
from specs import spec
from support import run_script, tricky_texts

CHAT = [{"role": "user", "content": "Hi 123"}, {"role": "assistant", "content": "Yes"}]
TEXTS = ["a" + text + "b" for text in tricky_texts(0, 200, extra=["<unit>", "<stop>", "1234"])]


@pytest.mark.parametrize(
    "name", [*models.ON_THE_HUB.values(), *models.folders_at_hand("llama2", "phi-3-mini")]
)
def test_it_has_the_ids_of_that_object_as_it_is_now(name):
    tok = AutoTokenizer.from_pretrained(name)
    tok.add_tokens(["<unit>"])
    tok.add_special_tokens({"pad_token": "<stop>"})
    tok.chat_template = (
        tok.chat_template or "{{ bos_token }}{{ messages[0].content }}{{ pad_token }}"
    )
    tok(TEXTS, truncation=True, max_length=8, padding=True)
    ours = pickle.loads(pickle.dumps(corebpe.from_pretrained(tok)))
    assert model_input(ours, TEXTS) == tok(TEXTS)["input_ids"]
    assert ours.encode_chat(CHAT) == tok.apply_chat_template(CHAT)["input_ids"]
    assert (ours.pad_token_id, ours.n_vocab) == (tok.pad_token_id, len(tok))
    assert tok.eos_token_id in (None, ours.eos_token_id)


def test_a_role_that_is_an_ordinary_token_stays_one(tmp_path):
    write(tmp_path, {"tokenizer.json": spec(), "tokenizer_config.json": PLAIN})
    tok = AutoTokenizer.from_pretrained(tmp_path)
    tok.eos_token = "."
    ours = corebpe.from_pretrained(corebpe.accelerate(tok))
    assert (ours.eos_token_id, ours.encode("a.b")) == (tok.eos_token_id, tok.encode("a.b"))


@pytest.mark.long
@pytest.mark.parametrize(
    "name", ["tekken_240911.json", "mistral_instruct_tokenizer_241114.model.v7"]
)
def test_mistrals_own_back_end(name):
    tok = transformers.MistralCommonBackend(models.in_package("mistral_common", f"data/{name}"))
    ours = corebpe.from_pretrained(tok)
    assert model_input(ours, TEXTS) == tok(TEXTS)["input_ids"]
    chat = [*CHAT, CHAT[0]]
    assert ours.encode_chat(chat) == tok.apply_chat_template(chat)["input_ids"]


@pytest.mark.long
@pytest.mark.parametrize("kind", ["Roberta", "Llama"])
def test_transformers_4(tmp_path, kind):
    source = f"""
        import sys
        sys.modules["torch"] = None
        import corebpe, transformers
        tok = transformers.AutoTokenizer.from_pretrained(sys.argv[1], add_prefix_space=True)
        tok.add_tokens(["<unit>"])
        enc, texts = corebpe.from_pretrained(tok), {[*TEXTS, "a</s>b </s> c"]!r}
        ours = enc.encode_batch(texts, allowed_special="all", add_special_tokens=True)
        assert ours == tok(texts)["input_ids"]
        print(transformers.__version__)
    """
    end = {"__type": "AddedToken", "content": "</s>", "normalized": True}
    files = {"tokenizer.json": models.file("roberta").read_bytes()}
    files = files if kind == "Roberta" else {"tokenizer.model": small_sentencepiece()}
    config = {"tokenizer_class": f"{kind}Tokenizer", "eos_token": end}
    write(tmp_path, files | {"tokenizer_config.json": config})
    assert run_script(tmp_path, source, tmp_path, env=VERSION_4).startswith("4.57")


def test_what_cannot_be_copied_is_refused():
    tok = AutoTokenizer.from_pretrained(models.ON_THE_HUB["gpt2"])
    with pytest.raises(TypeError, match="drop revision"):
        corebpe.from_pretrained(tok, revision="main")
    with pytest.raises(TypeError, match="ByT5Tokenizer"):
        corebpe.from_pretrained(transformers.ByT5Tokenizer())
    stock = tok.encode
    tok.encode = lambda text, **_: stock(text.lower())
    with pytest.raises(ValueError, match="cannot copy it exactly"):
        corebpe.from_pretrained(tok)
