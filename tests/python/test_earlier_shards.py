"""Shards of 0.2.0 still decode, though their tokenizer's files now give another fingerprint."""

import json

import pytest
from sentencepiece.sentencepiece_model_pb2 import ModelProto
from tokenizers import pre_tokenizers

import corebpe
import models
from command import failure, manifest_of, run
from folders import small_tekken, write
from specs import added, byte_level
from support import DATA
from test_gguf import gguf

LETTERS = sorted(pre_tokenizers.ByteLevel.alphabet())
ENDS = ["<|endoftext|>", "<|im_end|>"]
FILE = {
    "model": {"type": "BPE", "vocab": {c: id for id, c in enumerate(LETTERS)}, "merges": []},
    "pre_tokenizer": byte_level(regex=True),
    "post_processor": byte_level(),
    "added_tokens": [added(text) | {"id": 256 + at} for at, text in enumerate(ENDS)],
}
OF_GPT2 = {"tokenizer_class": "GPT2Tokenizer", "add_prefix_space": True, "eos_token": "<end>"}
OF_CHATS = OF_GPT2 | {"chat_template": "{{ eos_token }}", "model_max_length": 9}
MISTRAL = models.in_package("mistral_common", "data/tokenizer.model.v1").read_bytes()
OF_LLAMA = {"tokenizer_class": "LlamaTokenizer", "legacy": False}


def with_nul():
    model = ModelProto.FromString(MISTRAL)
    model.pieces.add(piece="\0", score=-1)
    return model.SerializeToString()


CASES = {
    "alone": ("tokenizer.json", {"tokenizer.json": FILE}),
    "class": ("", {"tokenizer.json": FILE, "tokenizer_config.json": OF_GPT2}),
    "chat": ("", {"tokenizer.json": FILE, "tokenizer_config.json": OF_CHATS}),
    "named": ("tokenizer.json", {"tokenizer.json": FILE, "tokenizer_config.json": OF_CHATS}),
    "model type": ("", {"tokenizer.json": FILE, "config.json": {"model_type": "roberta"}}),
    "processor": ("", {"tokenizer.json": FILE, "chat_template.json": {"chat_template": "P"}}),
    "legacy": ("", {"tokenizer.model": MISTRAL, "tokenizer_config.json": OF_LLAMA}),
    "start": ("tokenizer.model", {"tokenizer.model": MISTRAL}),
    "nul": ("tokenizer.model", {"tokenizer.model": with_nul()}),
    "tekken": (
        "",
        {
            "tekken.json": small_tekken(),
            "tokenizer.json": FILE | {"added_tokens": [added("<x>") | {"id": 280}]},
        },
    ),
    "gguf": ("a.gguf", {}),
}


def make(folder, case):
    name, files = CASES[case]
    folder.mkdir()
    gguf(folder / "a.gguf", tokens=[*LETTERS, "ab", *ENDS], merges=["a b"])
    return write(folder, files) / name


@pytest.mark.parametrize("case", CASES)
def test_shards_with_the_fingerprint_of_0_2_decode(tmp_path, case):
    model, shards = make(tmp_path / "model", case), tmp_path / "shards"
    earlier = json.loads((DATA / "v4" / "fingerprints.json").read_text())[case]
    assert corebpe.from_file(model).fingerprint() != earlier
    run("tokenize", "-e", model, "--no-bos", "--no-eos", "-o", shards, stdin=b"ab")
    write(shards, {"manifest.json": manifest_of(shards) | {"fingerprint": earlier}})
    assert run("decode", shards).stdout.strip() == b"ab"
    write(shards, {"manifest.json": manifest_of(shards) | {"fingerprint": earlier[::-1]}})
    assert "made with" in failure("decode", shards, code=2)
