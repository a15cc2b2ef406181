"""Each component of a byte-level tokenizer.json, on a small vocabulary, against tokenizers."""

import json
import random

import pytest

import corebpe
from specs import added, byte_level, check, load, metaspace, replace, sequence, spec, split, steps
from support import every_character, tricky_texts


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


@pytest.mark.parametrize("behavior", ["Isolated", "Removed", "Contiguous"])
def test_punctuation(tmp_path, behavior):
    parts = steps({"type": "Punctuation", "behavior": behavior}, byte_level(regex=True))
    texts = every_character("") if behavior == "Removed" else None
    check(tmp_path, spec(pre_tokenizer=parts), texts, reloads=False)


@pytest.mark.parametrize("first", [split(r"\p{P}", "Contiguous"), split(r"\s", "Removed")])
def test_steps_after_byte_level_see_its_letters_as_in_falcon(tmp_path, first):
    """The letter of the byte 0xB9 is a digit, so this splits characters such as 乐."""
    later = [{"type": "Digits", "individual_digits": False}, split("[0-9][0-9][0-9]|Ġw")]
    parts = steps(first, byte_level(regex=True), *later)
    check(tmp_path, spec(pre_tokenizer=parts), extra=["乐", "²", "1234"])


def test_a_suffix_on_the_last_byte_of_each_word_as_in_clip(tmp_path):
    normalizers = [{"type": "NFC"}, replace(r"\s+", " ", "Regex"), {"type": "Lowercase"}]
    words = split(r"'s|\p{L}+|\p{N}|[^\s\p{L}\p{N}]+", "Removed", invert=True)
    changed = spec(
        normalizer=sequence("normalizers", normalizers),
        pre_tokenizer=steps(words, byte_level(regex=True)),
        added_tokens=[added("<A>", normalized=True)],
    )
    model = changed["model"]
    model["merges"] = [m for a, b in model["merges"] for m in ([a, b + "</w>"], [a, b])]
    size = len(model["vocab"])
    model["vocab"] |= {token + "</w>": id + size for token, id in model["vocab"].items()}
    model["end_of_word_suffix"] = "</w>"
    ours, _ = check(tmp_path, changed, extra=["<a>", "</w>", "İ", "Σ", "a" * 1500])
    assert ours.encode_with_offsets("X \t\nİy")[1][0] == (0, 1)
    assert ours.encode_with_offsets("X \t\nİy")[1][-1][1] == 6
    check(tmp_path, changed, every_character(""), reloads=False)


@pytest.mark.long
@pytest.mark.parametrize("forms", [["NFC"], ["NFKC"], ["NFKC", "NFC"], []])
def test_normalizers(tmp_path, forms):
    normalizer = {"type": "Sequence", "normalizers": [{"type": form} for form in forms]}
    check(tmp_path, spec(normalizer=normalizer))
    texts = every_character("\u0323e")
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
        # tokenizers panics if white space that one token strips is another, which ends before it.
        token["lstrip"] &= token["rstrip"] or not token["content"].isspace()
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


@pytest.mark.parametrize("fuses", [False, True])
def test_missing_bytes_become_the_unknown_token(tmp_path, fuses):
    changed = spec(pre_tokenizer=byte_level(regex=True))
    model = changed["model"]
    model["vocab"] = {token: id for token, id in model["vocab"].items() if "!" not in token}
    model["merges"] = [pair for pair in model["merges"] if "!" not in "".join(pair)]
    model["vocab"]["<unk>"] = 5000
    model.update(unk_token="<unk>", fuse_unk=fuses)
    ours, theirs = check(tmp_path, changed)
    assert ours.encode_with_offsets("x!!y")[1] == theirs.encode("x!!y").offsets


def test_an_added_token_that_strips_on_both_sides(tmp_path):
    tokens = [added("\n\n", special=False, lstrip=True, rstrip=True)]
    check(tmp_path, spec(added_tokens=tokens), ["a\n\n\n\nb", "a\n\n \n\n b"], reloads=False)


def test_settings_that_byte_level_never_needs_change_nothing(tmp_path):
    changed = spec()
    changed["model"].update(byte_fallback=True, unk_token="<unk>", fuse_unk=True)
    assert load(tmp_path, changed).fingerprint() == load(tmp_path, spec()).fingerprint()


def edited(path, value):
    changed = place = spec(added_tokens=[added("<a>")])
    for key in path[:-1]:
        place = place[key]
    place[path[-1]] = value
    return changed


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        (["model", "type"], "WordLevel", "`model.type`.*WordLevel"),
        (["model", "type"], "Unigram", "byte-level, for a model that is no BPE"),
        (["model", "dropout"], 0.1, "`model.dropout`"),
        (["model", "continuing_subword_prefix"], "##", "continuing_subword_prefix"),
        (["version"], "3.0", "`version`"),
        (["model", "end_of_word_suffix"], "</w>", "end_of_word_suffix"),
        (["pre_tokenizer"], steps(metaspace(), byte_level()), "Metaspace.*another way"),
        (["pre_tokenizer"], steps({"type": "UnicodeScripts"}, byte_level()), r"\[0\].*Scripts"),
        (["pre_tokenizer"], steps(byte_level(), split("a", "Removed")), "after ByteLevel"),
        (["pre_tokenizer"], steps(split("[[:alpha:]]"), byte_level()), "POSIX"),
        (["pre_tokenizer"], steps(split("("), byte_level()), "`pre_tokenizer`.*not valid"),
        (["normalizer"], {"type": "Nmt"}, "`normalizer`.*Nmt"),
        (["normalizer"], replace("a*", "b", "Regex"), "`normalizer`.*empty"),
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
