"""Small WordPiece and Unigram models with each setting and step, against tokenizers."""

import base64
import copy
import functools
import json
import random

import pytest
import sentencepiece
from sentencepiece.sentencepiece_model_pb2 import ModelProto
from tokenizers import Tokenizer, decoders, pre_tokenizers, trainers
from tokenizers.models import Unigram, WordPiece

import corebpe
import models
from command import as_jsonl, id_lines, run
from specs import (
    BYTE_FALLBACK,
    FUSE,
    added,
    byte_level,
    check,
    load,
    metaspace,
    replace,
    sequence,
    spec,
    steps,
)
from support import DATA, every_character, tricky_texts

EXTRA = ["##", "@@", "▁", "É", "²", "<unk>", "[UNK]", "[X]", "<0x41>", "n't", "\r", "ab" * 600]


@functools.cache
def trained(kind):
    if kind == "WordPiece":
        tokenizer = Tokenizer(WordPiece(unk_token="[UNK]"))
        tokenizer.pre_tokenizer, tokenizer.decoder = (
            pre_tokenizers.WhitespaceSplit(),
            decoders.WordPiece(),
        )
        trainer = trainers.WordPieceTrainer(vocab_size=900, special_tokens=["[UNK]", "[X]"])
    else:
        tokenizer = Tokenizer(Unigram())
        tokenizer.pre_tokenizer, tokenizer.decoder = (
            pre_tokenizers.Metaspace(),
            decoders.Metaspace(),
        )
        trainer = trainers.UnigramTrainer(
            vocab_size=500, special_tokens=["<unk>", "[X]"], unk_token="<unk>"
        )
    tokenizer.train_from_iterator(
        (text.replace("文", "") for text in tricky_texts(0, 2000)), trainer
    )
    return json.loads(tokenizer.to_str())


def small(kind, model=(), **parts):
    changed = copy.deepcopy(trained(kind)) | parts
    changed["model"].update(model)
    return changed


def step(kind, **settings):
    return {"type": kind, **settings}


def bert(cleans=True, spaces=True, accents=None, lowercases=True):
    return step(
        "BertNormalizer",
        clean_text=cleans,
        handle_chinese_chars=spaces,
        strip_accents=accents,
        lowercase=lowercases,
    )


def strip(left, right):
    return step("Strip", strip_left=left, strip_right=right)


def character_map():
    return json.loads(models.file("t5").read_bytes())["normalizer"]


def check_with_cuts(tmp_path, spec):
    ours, theirs = check(tmp_path, spec, extra=EXTRA)
    long = "".join(tricky_texts(1, 1500, extra=EXTRA))
    expected = theirs.encode(long, add_special_tokens=False).ids
    for most in range(1, 4000, 97):
        assert ours.encode(long, allowed_special="all", max_tokens=most) == expected[:most]
    assert ours.encode(long, allowed_special="all") == expected


NORMALIZERS = [
    [step("NFD")],
    [step("NFKD")],
    [step("NFKC"), step("NFD")],
    [step("NFD"), step("Lowercase"), step("StripAccents")],
    [strip(True, True)],
    [strip(True, False)],
    [strip(False, True)],
    [bert()],
    [bert(cleans=False), step("NFC")],
    [bert(spaces=False, accents=False)],
    [bert(accents=True, lowercases=False)],
]


@pytest.mark.long
@pytest.mark.parametrize("normalizers", NORMALIZERS, ids=str)
@pytest.mark.parametrize("kind", ["WordPiece", "Unigram", "BPE"])
def test_normalizers(tmp_path, kind, normalizers):
    parts = {"normalizer": sequence("normalizers", normalizers)}
    check_with_cuts(tmp_path, spec(**parts) if kind == "BPE" else small(kind, **parts))


@pytest.mark.long
@pytest.mark.parametrize("normalizer", ["NFD", "NFKD", "StripAccents", "Bert", "Precompiled"])
def test_normalizers_on_every_code_point(tmp_path, normalizer):
    """A byte-level vocabulary shows every byte, where an unknown token would hide them."""
    part = {"Bert": bert(), "Precompiled": character_map()}.get(normalizer, step(normalizer))
    texts = [*every_character("\u0323", 0x110000), *every_character("²"), *every_character(" e")]
    check(tmp_path, spec(normalizer=part), texts, reloads=False)


@pytest.mark.parametrize("name", ["Whitespace", "WhitespaceSplit", "BertPreTokenizer"])
def test_pre_tokenizers(tmp_path, name):
    check_with_cuts(tmp_path, small("WordPiece", pre_tokenizer=step(name)))
    check_with_cuts(
        tmp_path, small("Unigram", pre_tokenizer=steps(step(name), metaspace(split=True)))
    )
    check_with_cuts(tmp_path, spec(pre_tokenizer=steps(step(name), byte_level())))
    check(
        tmp_path, small("WordPiece", pre_tokenizer=step(name)), every_character("a"), reloads=False
    )


def test_word_piece_settings(tmp_path):
    vocab = trained("WordPiece")["model"]["vocab"]
    odd = {
        text: len(vocab) + index for index, text in enumerate(["##", "n't", "do not", "a . b ' c"])
    }
    for prefix in ("@@", ""):
        texts = dict.fromkeys(text.replace("##", prefix) for text in vocab)
        model = {
            "vocab": {text: id for id, text in enumerate(texts)},
            "continuing_subword_prefix": prefix,
        }
        check_with_cuts(
            tmp_path,
            small("WordPiece", model, decoder=step("WordPiece", prefix=prefix, cleanup=False)),
        )
    for most in (0, 3, 250):
        check_with_cuts(tmp_path, small("WordPiece", {"max_input_chars_per_word": most}))
    check_with_cuts(tmp_path, small("WordPiece", decoder=None, pre_tokenizer=None))
    tokens = [
        added("[UNK]"),
        added("[X]", lstrip=True),
        added("Word", False, normalized=True),
        added("RE É", False, normalized=True),
    ]
    check_with_cuts(tmp_path, small("WordPiece", normalizer=bert(), added_tokens=tokens))
    ours, theirs = check(tmp_path, small("WordPiece", {"vocab": vocab | odd}), extra=EXTRA)
    for id in odd.values():
        assert ours.decode([id, 5, id, id]) == theirs.decode([id, 5, id, id])
    assert theirs.token_to_id("[X]") not in ours.encode_ordinary("a [X] b")


@pytest.mark.parametrize("scheme", ["always", "first", "never"])
@pytest.mark.parametrize("splits", [False, True])
def test_unigram_as_transformers_converts_it(tmp_path, scheme, splits):
    normalizers = [character_map(), strip(False, True), replace(" {2,}", "▁", "Regex")]
    parts = {
        "normalizer": sequence("normalizers", normalizers),
        "pre_tokenizer": metaspace(scheme, splits),
    }
    check_with_cuts(tmp_path, small("Unigram", **parts, decoder=metaspace(scheme)))


def test_unigram_settings(tmp_path):
    vocab = trained("Unigram")["model"]["vocab"]
    bytes_ = [[f"<0x{byte:02X}>", 0.0] for byte in range(256)]
    decoder = sequence("decoders", [replace("▁", " "), BYTE_FALLBACK, FUSE])
    check_with_cuts(
        tmp_path,
        small("Unigram", {"vocab": vocab + bytes_, "byte_fallback": True}, decoder=decoder),
    )
    check_with_cuts(tmp_path, small("Unigram", {"vocab": vocab + bytes_}))
    check_with_cuts(
        tmp_path,
        small("Unigram", {"vocab": [*vocab, ["文中", -1.0], ["a b", -99.0]]}, added_tokens=[]),
    )
    check(tmp_path, small("Unigram", {"vocab": [*vocab, [vocab[9][0], -1.0]]}), reloads=False)
    ours = load(tmp_path, small("Unigram", {"unk_id": None}))
    with pytest.raises(ValueError, match=r"item 1.*0xe6.*unknown token"):
        ours.encode_ordinary_batch(["a", "a文"])


def test_scores_are_rounded_as_tokenizers_rounds_them(tmp_path):
    """`a aa` and `aa a` differ only by rounding, which depends on the last bit of each score."""
    rng = random.Random(0)
    letters = [chr(0x4E00 + index) for index in range(300)]
    vocab = [
        ["<unk>", 0.0],
        *([c * n, -rng.uniform(9, 10)] for c in "▁" + "".join(letters) for n in (1, 2)),
    ]
    texts = ["".join(c * rng.randint(1, 5) for c in rng.sample(letters, 5)) for _ in range(2000)]
    check(tmp_path, small("Unigram", {"vocab": vocab}, added_tokens=[]), [*texts, "".join(texts)])


def test_what_cannot_be_reproduced_is_refused_by_name(tmp_path):
    cases = {
        "WordLevel": small("WordPiece", {"type": "WordLevel"}),
        "Nmt": small("Unigram", normalizer=step("Nmt")),
        "UnicodeScripts": small("Unigram", pre_tokenizer=step("UnicodeScripts")),
        "byte-level": small("Unigram", pre_tokenizer=spec()["pre_tokenizer"]),
        "WordPiece that sees": small("WordPiece", pre_tokenizer=metaspace()),
        "WhitespaceSplit.* after spaces": small(
            "Unigram", pre_tokenizer=steps(metaspace(), step("WhitespaceSplit"))
        ),
        "another prefix": small("WordPiece", decoder=step("WordPiece", prefix="@@", cleanup=True)),
        "CTC": small("WordPiece", decoder=step("CTC")),
    }
    for message, refused in cases.items():
        with pytest.raises(ValueError, match=f"{message}.*cannot reproduce"):
            load(tmp_path, refused)


def test_damage_is_named_with_its_place(tmp_path):
    whole = base64.b64decode(character_map()["precompiled_charsmap"])

    def with_map(contents):
        return small(
            "Unigram",
            normalizer=step(
                "Precompiled", precompiled_charsmap=base64.b64encode(contents).decode()
            ),
        )

    cases = {
        r"precompiled_charsmap.* not base64": small(
            "Unigram", normalizer=step("Precompiled", precompiled_charsmap="a!")
        ),
        r"precompiled_charsmap.* byte 0 gives its trie \d+ bytes, and 996 follow": with_map(
            whole[:1000]
        ),
        r"precompiled_charsmap.* rule at byte \d+ has no replacement": with_map(
            whole[: 4 + int.from_bytes(whole[:4], "little")]
        ),
        rf"precompiled_charsmap.* byte {len(whole)} is not UTF-8": with_map(whole + b"\xff"),
        r"model\.vocab\[1\]. must be a token and its score": small(
            "Unigram", {"vocab": [["a", 0], ["b"]]}
        ),
        r"the id 1 has the score -1e300": small("Unigram", {"vocab": [["a", 0], ["b", -1e300]]}),
        r"model\.unk_id. is not in the vocabulary": small("Unigram", {"unk_id": 9999}),
        r"model\.unk_token. is not in the vocabulary": small("WordPiece", {"unk_token": "?!"}),
    }
    for message, damaged in cases.items():
        with pytest.raises(ValueError, match=rf"tokenizer\.json.*{message}"):
            load(tmp_path, damaged)


def test_a_character_map_of_ones_own(tmp_path):
    """Real maps have no key of plain letters or of common ideographs, which the search skips."""
    rules = {
        "a": "re",
        "re": "",
        "wor": "W",
        "word": "a",
        "中": "文",
        "文の": "1",
        "\u0600": "x",
        "1\u0301": "a",
    }
    lines = [
        "\t".join(" ".join(f"{ord(c):X}" for c in side) for side in rule) for rule in rules.items()
    ]
    (tmp_path / "rules.tsv").write_text("\n".join(lines) + "\n")
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=tricky_texts(0, 1000),
        model_prefix=tmp_path / "own",
        vocab_size=300,
        normalization_rule_tsv=tmp_path / "rules.tsv",
        minloglevel=2,
    )
    texts, theirs = (
        list(tricky_texts(1, 2000, extra=rules)),
        sentencepiece.SentencePieceProcessor(str(tmp_path / "own.model")),
    )
    assert corebpe.from_file(tmp_path / "own.model").encode_ordinary_batch(texts) == theirs.encode(
        texts
    )
    table = ModelProto.FromString(
        theirs.serialized_model_proto()
    ).normalizer_spec.precompiled_charsmap
    normalizer = step("Precompiled", precompiled_charsmap=base64.b64encode(table).decode())
    ours, theirs = check(
        tmp_path, spec(normalizer=normalizer, pre_tokenizer=byte_level(regex=True)), texts
    )
    for text in texts:
        assert ours.encode(text, max_tokens=6) == theirs.encode(text).ids[:6], text


@pytest.mark.parametrize("name", ["word_piece", "unigram"])
def test_the_command(tmp_path, name):
    path, texts = DATA / "v6" / f"{name}.json", ["ab Abb, b", "é  ａb\nba"]
    theirs = Tokenizer.from_file(str(path))
    expected = [row.ids for row in theirs.encode_batch(texts)]
    assert id_lines("--field=text", "-e", path, stdin=as_jsonl(texts)) == expected
    run("tokenize", "--field=text", "-e", path, "-o", tmp_path / "out", stdin=as_jsonl(texts))
    assert [row.tolist() for row in corebpe.Shards(tmp_path / "out")] == expected
    printed = run("decode", tmp_path / "out", "-e", path).stdout.decode()
    assert all(text in printed for text in theirs.decode_batch(expected, False))
