"""Small trained `tokenizer.json` files, their components, and the comparison with tokenizers."""

import copy
import functools
import json
import sys
from pathlib import Path

import pytest
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

import corebpe
from support import elsewhere, ids_of, rows, run_script, tricky_texts


@functools.cache
def trained():
    """It has merges across words, so that a wrong boundary changes ids."""
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.decoder = decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(vocab_size=4000, initial_alphabet=alphabet, max_token_length=8)
    tokenizer.train_from_iterator(tricky_texts(0, 6000), trainer)
    return json.loads(tokenizer.to_str())


def spec(**parts):
    return copy.deepcopy(trained()) | parts


def load(tmp_path, spec):
    (tmp_path / "tokenizer.json").write_text(json.dumps(spec), encoding="utf-8")
    return corebpe.from_file(tmp_path / "tokenizer.json")


def exported(encoding, folder):
    encoding.export(folder, overwrite=True)
    return Tokenizer.from_file(str(folder / "tokenizer.json"))


def check(tmp_path, spec, texts=None, extra=(), reloads=True):
    ours, theirs = load(tmp_path, spec), Tokenizer.from_str(json.dumps(spec))
    texts = texts or list(tricky_texts(9, 500, extra=extra))
    if reloads:
        ours.save(tmp_path / "saved")
        assert elsewhere(ids_of, tmp_path / "saved", texts[:500]) == ids_of(ours, texts[:500])
    expected = theirs.encode_batch(texts, add_special_tokens=False)
    if reloads:
        again = exported(ours, tmp_path / "exported")
        assert [row.ids for row in again.encode_batch(texts)] == [
            row.ids for row in theirs.encode_batch(texts)
        ]
        assert again.get_vocab().items() >= theirs.get_vocab().items()
        ids = [row.ids for row in expected]
        assert again.decode_batch(ids, False) == theirs.decode_batch(ids, False)
    batch = rows(ours.encode_batch_flat(texts, allowed_special="all"))
    for text, ids, right in zip(texts, batch, expected, strict=True):
        assert ids == right.ids, text
        assert ours.decode(ids) == theirs.decode(ids, skip_special_tokens=False), text
        with_offsets, spans = ours.encode_with_offsets(text, allowed_special="all")
        assert (with_offsets, len(spans)) == (ids, len(ids))
        assert all(0 <= start <= end <= len(text) for start, end in spans)
    return ours, theirs


def byte_level(prefix=False, regex=False):
    return {
        "type": "ByteLevel",
        "add_prefix_space": prefix,
        "trim_offsets": True,
        "use_regex": regex,
    }


def steps(*parts):
    return {"type": "Sequence", "pretokenizers": list(parts)}


def split(pattern, behavior="Isolated", invert=False, kind="Regex"):
    return {"type": "Split", "pattern": {kind: pattern}, "behavior": behavior, "invert": invert}


def added(content, special=True, **flags):
    plain = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    return {"id": 0, "content": content, "special": special} | plain | flags


def sequence(key, parts):
    return {"type": "Sequence", key: list(parts)}


def replace(old, new, kind="String"):
    return {"type": "Replace", "pattern": {kind: old}, "content": new}


def metaspace(scheme="always", split=False):
    return {"type": "Metaspace", "replacement": "▁", "prepend_scheme": scheme, "split": split}


PREPEND = {"type": "Prepend", "prepend": "▁"}
BYTE_FALLBACK, FUSE = {"type": "ByteFallback"}, {"type": "Fuse"}
STRIP = {"type": "Strip", "content": " ", "start": 1, "stop": 0}


@functools.cache
def trained_on_characters():
    """It is set up as Llama 2's is. It has merges across words, and lacks some characters."""
    tokenizer = Tokenizer(models.BPE(unk_token="<unk>", fuse_unk=True, byte_fallback=True))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(split=False)
    special = ["<unk>", "<s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    trainer = trainers.BpeTrainer(vocab_size=900, special_tokens=special, max_token_length=8)
    lacking = str.maketrans("", "", "文🦀\n!½")
    tokenizer.train_from_iterator((t.translate(lacking) for t in tricky_texts(0, 3000)), trainer)
    return json.loads(tokenizer.to_str()) | {
        "added_tokens": [added("<unk>"), added("<s>")],
        "normalizer": sequence("normalizers", [PREPEND, replace(" ", "▁")]),
        "pre_tokenizer": None,
        "decoder": sequence("decoders", [replace("▁", " "), BYTE_FALLBACK, FUSE, STRIP]),
    }


def character_spec(model=(), **parts):
    changed = copy.deepcopy(trained_on_characters()) | parts
    changed["model"].update(model)
    return changed


def with_tokenizers_1(tmp_path, specs, texts):
    """Has tokenizers 1.0 save each of `specs`. Gives each new file, with each text's ids there and
    their decoded text."""
    if sys.version_info < (3, 11):
        pytest.skip("tokenizers 1.0 needs Python 3.11")
    (tmp_path / "job.json").write_text(json.dumps([specs, texts]))
    source = """
        import json, pathlib, sys, tokenizers
        folder, results = pathlib.Path(sys.argv[1]), []
        specs, texts = json.loads((folder / "job.json").read_text())
        for number, spec in enumerate(specs):
            path = str(folder / f"{number}.json")
            tokenizers.Tokenizer.from_str(json.dumps(spec)).save(path)
            tokenizer = tokenizers.Tokenizer.from_file(path).compile()
            rows = [list(tokenizer.encode(text, add_special_tokens=False).ids) for text in texts]
            decoded = [tokenizer.decode(ids, skip_special_tokens=False) for ids in rows]
            results.append([path, rows, decoded])
        print(json.dumps(results))
    """
    env = {"PYTHONPATH": str(Path(sys.prefix, "tokenizers1"))}
    return json.loads(run_script(tmp_path, source, tmp_path, env=env))
