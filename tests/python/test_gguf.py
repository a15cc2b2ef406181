"""GGUF files, against the texts and ids that llama.cpp tests its vocabularies with."""

import json
import re
import struct
import sys
from pathlib import Path

import pytest
from tokenizers import Tokenizer

import corebpe
from patterns import PATTERNS
from reference import ROOT
from specs import byte_level, character_spec, load, replace, spec, split, steps
from support import elsewhere, ids_of, peak_mib, tricky_texts

FOLDER = Path(sys.prefix, "gguf")
WITH_IDS = """command-r deepseek-coder deepseek-llm falcon gemma-4 gpt-2 llama-bpe llama-spm mpt
    phi-3 qwen2 qwen35 refact starcoder""".split()


def vocabulary(name, ending=""):
    return FOLDER / f"ggml-vocab-{name}.gguf{ending}"


@pytest.mark.parametrize("name", WITH_IDS)
def test_llama_cpps_vocabularies(name):
    ours = corebpe.from_file(vocabulary(name))
    mark, texts = "\n__ggml_vocab_test__\n", vocabulary(name, ".inp").read_bytes().decode()
    texts = texts.removesuffix(mark).split(mark)
    lines = vocabulary(name, ".out").read_text().splitlines()
    expected = [[int(id) for id in line.split()] for line in lines]
    assert len(texts) > 40
    assert ours.encode_ordinary_batch(texts) == expected
    assert ours.decode_batch(expected) == texts


def test_special_tokens_and_their_roles():
    phi, gemma = (corebpe.from_file(vocabulary(name)) for name in ("phi-3", "gemma-4"))
    assert (phi.bos_token_id, phi.eos_token_id, phi.n_vocab) == (1, 32000, 32064)
    assert phi.encode("<|end|>\n a", allowed_special="all") == [32007, *phi.encode("a")]
    assert gemma.encode_batch_flat([""], bos=True, eos=True)[0].tolist() == [2, 1]
    assert gemma.is_vectorized and len(gemma.encode("> </")) == 1
    # llama.cpp looks a run of newlines up whole. Merging must reach the same token.
    assert {len(gemma.encode("\n" * count)) for count in range(1, 32)} == {1}
    texts = list(tricky_texts(0, 200))
    assert elsewhere(ids_of, gemma, texts) == ids_of(gemma, texts)


@pytest.mark.parametrize(
    ("name", "message"),
    [("bert-bge", "WordPiece"), ("nomic-bert-moe", "Unigram"), ("gpt-neox", "pre` is missing")],
)
def test_what_is_refused_is_named(name, message):
    with pytest.raises(ValueError, match=message):
        corebpe.from_file(vocabulary(name))


def string(text):
    return struct.pack("<Q", len(text.encode())) + text.encode()


def value(item):
    if isinstance(item, str):
        return struct.pack("<I", 8) + string(item)
    if isinstance(item, list):
        return struct.pack("<IIQ", 9, 8, len(item)) + b"".join(map(string, item))
    return item


def gguf(path, **changes):
    """Writes the small trained vocabulary. A value of `bytes` is written as it is."""
    model = spec()["model"]
    tokens = sorted(model["vocab"], key=model["vocab"].get)
    merges = [" ".join(pair) for pair in model["merges"]]
    keys = {"model": "gpt2", "pre": "gpt-2", "tokens": tokens, "merges": merges} | changes
    entries = [string(f"tokenizer.ggml.{key}") + value(item) for key, item in keys.items()]
    nested = string("other") + struct.pack("<IIQIQh", 9, 9, 1, 3, 1, 7)
    path.write_bytes(
        b"GGUF" + struct.pack("<IQQ", 3, 0, len(keys) + 1) + nested + b"".join(entries)
    )
    return path


def test_every_pre_tokenizer_loads_and_those_of_known_models_split_as_they_do(tmp_path):
    source = (ROOT / "src/formats/gguf/pre_tokenizers.rs").read_text(encoding="utf-8")
    models = {"jais-2": "jais2", "tiny_aya": "tiny-aya", "kimi-k2": "kimi", "qwen35": "qwen3.5"}
    models |= {name: name for name in PATTERNS if f'"{name}"' in source}
    texts = list(tricky_texts(0, 300, extra=["1234567", " " * 20]))
    for pre in [*models, "viking", "tekken", "gpt-4o", "deepseek-v3"]:
        ours = corebpe.from_file(gguf(tmp_path / "a.gguf", pre=pre))
        if models.get(pre) in PATTERNS and pre != "minicpm5":
            parts = steps(*map(split, PATTERNS[models[pre]]), byte_level())
            theirs = load(tmp_path, spec(pre_tokenizer=parts))
            assert ours.encode_batch(texts) == theirs.encode_batch(texts), pre


def llama_cpps_source():
    return Path(sys.prefix, "llama-vocab.cpp").read_text(encoding="utf-8")


@pytest.mark.long
def test_every_name_that_llama_cpp_has_for_a_known_pattern_loads(tmp_path):
    source = re.sub(r"(?m)^\s*//.*", "", llama_cpps_source())
    patterns = {}
    for cases, body in re.findall(
        r"((?:\s*case LLAMA_VOCAB_PRE_TYPE_\w+:)+)(.*?)break;", source, re.S
    ):
        for kind in re.findall(r"PRE_TYPE_(\w+)", cases):
            patterns.setdefault(
                kind, (*re.findall(r'(?m)^\s*(".*"),', body), "byte_encode" in body)
            )
    alike = {}
    for test, body in re.findall(r"if \(\s*(tokenizer_pre ==[^)]*)\) \{(.*?)\}", source, re.S):
        kind = re.search(r"PRE_TYPE_(\w+)", body)[1]
        if not patterns.get(kind, [True])[-1]:
            key = patterns[kind], "ignore_merges" in body
            alike.setdefault(key, []).extend(re.findall(r'"(.*?)"', test))

    def ids(name):
        try:
            loaded = corebpe.from_file(gguf(tmp_path / "a.gguf", pre=name))
        except ValueError:
            return None
        return loaded.encode_batch(list(tricky_texts(0, 100)))

    known = {pattern for (pattern, _), names in alike.items() if any(map(ids, names))}
    checked = [names for (pattern, _), names in alike.items() if pattern in known]
    assert sum(map(len, checked)) > 80
    for first, *others in checked:
        assert ids(first) and [name for name in others if ids(name) != ids(first)] == [], first


def test_tokens_that_llama_cpp_takes_for_control_tokens(tmp_path):
    listing = (
        llama_cpps_source().split("auto-detect special tokens by text")[1].split("quick hack")[0]
    )
    model = spec()["model"]
    tokens = sorted(model["vocab"], key=model["vocab"].get)
    texts = set(re.findall(r'(?m)^\s*\|\| t.first == "(.*?)"', listing))
    assert len(texts) > 50
    for text in texts:
        ours = corebpe.from_file(gguf(tmp_path / "a.gguf", tokens=[*tokens, text]))
        assert ours.special_tokens_set == {text}
    ours = corebpe.from_file(
        gguf(tmp_path / "a.gguf", tokens=[*tokens, "</s>", "<|tool_response>"])
    )
    assert ours.special_tokens_set == {"<|tool_response>"}


@pytest.mark.parametrize("pre", ["gemma4", "sarvam-moe"])
def test_names_that_merge_whole_characters(tmp_path, pre):
    file = character_spec(
        normalizer=replace(" ", "▁"), pre_tokenizer=split(r"\n+"), added_tokens=[]
    )
    vocab, merges = file["model"]["vocab"], [" ".join(pair) for pair in file["model"]["merges"]]
    path = gguf(tmp_path / "a.gguf", pre=pre, tokens=sorted(vocab, key=vocab.get), merges=merges)
    texts, theirs = list(tricky_texts(0, 200)), Tokenizer.from_str(json.dumps(file))
    assert corebpe.from_file(path).encode_batch(texts) == [
        e.ids for e in theirs.encode_batch(texts)
    ]


def test_a_file_that_asks_for_nfc(tmp_path):
    ours = corebpe.from_file(
        gguf(tmp_path / "a.gguf", **{"normalizer.nfc": struct.pack("<I?", 7, True)})
    )
    assert ours.encode("e\u0301") == ours.encode("é")


def load_and_measure(path):
    return corebpe.from_file(path).n_vocab, peak_mib()


def test_only_the_header_is_read(tmp_path):
    with gguf(tmp_path / "a.gguf").open("r+b") as file:
        file.truncate(200 << 30)
    tokens, memory = elsewhere(load_and_measure, tmp_path / "a.gguf")
    (tmp_path / "a.gguf").unlink()
    assert tokens == 4000 and memory < 200


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"pre": "nonesuch"}, "nonesuch.*unknown pre-tokenizer"),
        ({"pre": "default"}, "unknown pre-tokenizer"),
        ({"model": "rwkv"}, "rwkv"),
        ({"tokens": struct.pack("<IIQ", 9, 8, 1 << 60)}, "size that is too large, at byte"),
        ({"tokens": struct.pack("<IQ", 8, (1 << 64) - 1)}, "size that is too large, at byte"),
        ({"tokens": struct.pack("<II", 4, 1)}, "tokens` must be text"),
        ({"tokens": struct.pack("<I", 99)}, "unknown type"),
        ({"token_type": struct.pack("<IIQi", 9, 5, 1, 1)}, "token_type` has too few"),
        ({"merges": ["a nonesuch"]}, r"merges\[0\].*nonesuch"),
    ],
)
def test_a_damaged_header_is_named(tmp_path, changes, message):
    with pytest.raises(ValueError, match=f"a.gguf: .*{message}"):
        corebpe.from_file(gguf(tmp_path / "a.gguf", **changes))


def test_a_size_that_a_huge_file_has_room_for_is_still_refused(tmp_path):
    with gguf(tmp_path / "a.gguf", tokens=struct.pack("<IQ", 8, 50 << 30)).open("r+b") as file:
        file.truncate(200 << 30)
    with pytest.raises(ValueError, match="limit of 256 MiB"):
        corebpe.from_file(tmp_path / "a.gguf")
    (tmp_path / "a.gguf").unlink()
