"""Each component of a tokenizer.json, on a small trained vocabulary, against tokenizers."""

import copy
import functools
import json
import random
import sys

import pytest
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

import corebpe
from support import elsewhere, ids_of, rows, tricky_texts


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
    return corebpe.from_file(tmp_path)


def check(tmp_path, spec, texts=None, extra=()):
    ours, theirs = load(tmp_path, spec), Tokenizer.from_str(json.dumps(spec))
    ours.save(tmp_path / "saved")
    texts = texts or list(tricky_texts(9, 500, extra=extra))
    assert elsewhere(ids_of, tmp_path / "saved", texts[:500]) == ids_of(ours, texts[:500])
    expected = theirs.encode_batch(texts, add_special_tokens=False)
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


@pytest.mark.parametrize("prefix", [False, True])
@pytest.mark.parametrize("regex", [False, True])
@pytest.mark.parametrize("digits", [None, False, True])
def test_byte_level_and_digits(tmp_path, prefix, regex, digits):
    before = [] if digits is None else [{"type": "Digits", "individual_digits": digits}]
    parts = {
        "pre_tokenizer": steps(*before, byte_level(prefix, regex)),
        "added_tokens": [added("<a>")],
    }
    check(tmp_path, spec(**parts), extra=["<a>"])


@pytest.mark.parametrize("invert", [False, True])
@pytest.mark.parametrize(
    "behavior", ["Isolated", "Removed", "Contiguous", "MergedWithPrevious", "MergedWithNext"]
)
def test_split_behaviours(tmp_path, behavior, invert):
    for pattern, kind in [(r"[\s.]|\p{N}", "Regex"), (r"\p{L}*", "Regex"), (".", "String")]:
        check(
            tmp_path,
            spec(pre_tokenizer=steps(split(pattern, behavior, invert, kind), byte_level())),
        )


@pytest.mark.parametrize(
    "pattern",
    [r"\p{N}{1,3}+", r"\s+$|^\S", r"\p{L}{2}?\s", r"(?i:'s|'ll)|.", r"\w+|[^\w\s]+", r"\b", r"\B."],
)
def test_the_regex_dialect_is_onigurumas(tmp_path, pattern):
    check(tmp_path, spec(pre_tokenizer=steps(split(pattern), byte_level())))


@pytest.mark.parametrize(
    "pattern", [r"\w", r"[\w]", r"[\W]", r"\d", r"\s", r"\p{L}", r"\p{P}", "."]
)
def test_classes_agree_on_every_code_point(tmp_path, pattern):
    characters = [chr(c) for c in [*range(0xD800), *range(0xE000, 0x34000), sys.maxunicode]]
    texts = ["".join(characters[at : at + 4096]) for at in range(0, len(characters), 4096)]
    check(tmp_path, spec(pre_tokenizer=steps(split(pattern, "Removed"), byte_level())), texts)


@pytest.mark.parametrize("forms", [["NFC"], ["NFKC"], ["NFKC", "NFC"], []])
def test_normalizers(tmp_path, forms):
    normalizer = {"type": "Sequence", "normalizers": [{"type": form} for form in forms]}
    check(tmp_path, spec(normalizer=normalizer))
    characters = [chr(c) for c in [*range(0xD800), *range(0xE000, 0x20000)]]
    texts = ["\u0323e".join(characters[at : at + 512]) for at in range(0, len(characters), 512)]
    check(tmp_path, spec(normalizer=normalizer, pre_tokenizer=byte_level(regex=True)), texts)


def test_offsets_under_nfkc_are_as_fine_as_the_characters(tmp_path):
    bytes_only = spec(normalizer={"type": "NFKC"})
    bytes_only["model"]["merges"] = []
    spans = load(tmp_path, bytes_only).encode_with_offsets("xＡＢﬁe\u0301")[1]
    assert spans == [(0, 1), (1, 2), (2, 3), (3, 4), (3, 4), (4, 6), (4, 6)]


@pytest.mark.parametrize("seed", range(12))
def test_added_tokens_with_random_flags(tmp_path, seed):
    rng = random.Random(seed)
    contents = ["<a>", "<a>b", "a>", "zz", "   ", "\t\t", "中文x", "Ａz", "e\u0301z", "[!]"]
    flags = ["special", "single_word", "lstrip", "rstrip", "normalized"]
    tokens = [added(c, **{flag: rng.random() < 0.3 for flag in flags}) for c in contents]
    for token in tokens:
        # tokenizers panics where white space that one token strips is another token.
        token["lstrip"] &= not token["content"].isspace()
    parts = {"added_tokens": tokens, "pre_tokenizer": byte_level(seed % 3 == 0, True)}
    ours, theirs = check(tmp_path, spec(normalizer={"type": "NFKC"}, **parts), extra=contents)
    theirs.encode_special_tokens = True
    for text in tricky_texts(seed, 200, extra=contents):
        assert ours.encode_ordinary(text) == theirs.encode(text).ids


@pytest.mark.parametrize("ignore_merges", [False, True])
def test_merges_in_the_old_spelling_with_gaps_and_shuffled_ids(tmp_path, ignore_merges):
    changed, rng = spec(pre_tokenizer=byte_level(regex=True)), random.Random(1)
    model = changed["model"]
    model["merges"] = [" ".join(pair) for pair in model["merges"] if rng.random() < 0.8]
    model["merges"] += model["merges"][:20]
    model["vocab"] = dict(
        zip(model["vocab"], rng.sample(range(9000), len(model["vocab"])), strict=True)
    )
    model["ignore_merges"] = ignore_merges
    check(tmp_path, changed)


def test_missing_bytes_are_left_out_as_in_tokenizers(tmp_path):
    changed = spec(pre_tokenizer=byte_level(regex=True))
    model = changed["model"]
    model["vocab"] = {token: id for token, id in model["vocab"].items() if "!" not in token}
    model["merges"] = [pair for pair in model["merges"] if "!" not in "".join(pair)]
    ours, _ = check(tmp_path, changed)
    assert ours.encode_with_offsets("x!y")[1] == [(0, 1), (2, 3)]


def edited(path, value):
    changed = place = spec(added_tokens=[added("<a>")])
    for key in path[:-1]:
        place = place[key]
    place[path[-1]] = value
    return changed


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (["model", "type"], "WordPiece", "`model.type`.*WordPiece"),
        (["model", "type"], "Unigram", "Unigram"),
        (["model", "dropout"], 0.1, "`model.dropout`"),
        (["model", "byte_fallback"], True, "SentencePiece"),
        (["model", "end_of_word_suffix"], "</w>", "end_of_word_suffix"),
        (["pre_tokenizer"], {"type": "Metaspace"}, "Metaspace.*SentencePiece"),
        (["pre_tokenizer"], steps({"type": "Whitespace"}, byte_level()), r"\[0\].*Whitespace"),
        (["pre_tokenizer"], steps(byte_level(), split("a")), "after ByteLevel"),
        (["pre_tokenizer"], steps(split("[[:alpha:]]"), byte_level()), "POSIX"),
        (["pre_tokenizer"], steps(split("("), byte_level()), "`pre_tokenizer`.*not valid"),
        (["normalizer"], {"type": "Lowercase"}, "`normalizer`.*Lowercase"),
        (["decoder"], {"type": "Strip"}, "`decoder`.*Strip"),
        (["model", "vocab"], [], "`model.vocab`.*an object"),
        (["model", "vocab", "a"], "one", r"`model\.vocab\.a`"),
        (["model", "vocab", "a"], -1, r"`model\.vocab\.a`"),
        (["model", "vocab", "a"], 0, "has the id 0"),
        (["model", "merges"], None, "`model.merges` is missing"),
        (["model", "merges", 7], ["a", "nonesuch"], r"`model\.merges\[7\]`.*nonesuch"),
        (["model", "merges", 7], "a b c", r"`model\.merges\[7\]`"),
        (["model", "merges", 7], 5, r"`model\.merges\[7\]`"),
        (["added_tokens", 0, "content"], 5, r"`added_tokens\[0\]\.content`"),
        (["added_tokens", 0, "lstrip"], "yes", r"`added_tokens\[0\]\.lstrip`"),
        (["post_processor"], {"type": "RobertaProcessing"}, "`post_processor.cls`"),
    ],
)
def test_what_is_refused_or_damaged_is_named(tmp_path, path, value, message):
    with pytest.raises(ValueError, match=f"tokenizer.json: .*{message}"):
        load(tmp_path, edited(path, value))


def test_a_cut_file_says_so(tmp_path):
    (tmp_path / "tokenizer.json").write_text(json.dumps(spec())[:5000])
    with pytest.raises(ValueError, match="line 1 column 5000; it is cut short"):
        corebpe.from_file(tmp_path)
