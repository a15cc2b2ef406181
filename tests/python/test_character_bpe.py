"""SentencePiece-style BPE in a tokenizer.json, on a small vocabulary, against tokenizers."""

import random

import pytest
from tokenizers import Tokenizer

import corebpe
from command import run
from specs import (
    BYTE_FALLBACK,
    FUSE,
    PREPEND,
    STRIP,
    added,
    byte_level,
    character_spec,
    check,
    load,
    metaspace,
    replace,
    sequence,
    spec,
    split,
    steps,
    with_tokenizers_1,
)
from support import DATA, every_character, first_difference, tricky_texts

EXTRA = ["▁", "<s>", " <s> ", "<0x41>", "<unk>", "Z"]
DIGITS = {"type": "Digits", "individual_digits": True}
MARK_SPACES = replace(" ", "▁")


def pipeline(normalizers=(), pre_tokenizers=(), **parts):
    normalizer = sequence("normalizers", normalizers)
    return character_spec(normalizer=normalizer, pre_tokenizer=steps(*pre_tokenizers), **parts)


PIPELINES = {
    "llama 2": ([PREPEND, MARK_SPACES], []),
    "prepend last": ([{"type": "NFKC"}, MARK_SPACES, PREPEND], []),
    "gemma": ([MARK_SPACES], [split(" ", "MergedWithPrevious", kind="String")]),
    "mistral": ([], [metaspace("first")]),
    "always": ([], [metaspace("always")]),
    "never, split": ([], [metaspace("never", split=True)]),
    "first, split": ([replace(" {2,}", " ", "Regex")], [metaspace("first", split=True)]),
    "digits before": ([], [DIGITS, metaspace("always", split=True)]),
    "digits before first": ([], [DIGITS, metaspace("first")]),
    "digits after": ([], [metaspace("first", split=True), DIGITS]),
    "a regex that sees spaces": ([], [split(r"\s+|▁\w"), metaspace("never")]),
    "a regex that sees marks": ([PREPEND, MARK_SPACES], [split(r"\s+|▁\w")]),
}


@pytest.mark.parametrize("name", PIPELINES)
def test_pipelines(tmp_path, name):
    ours, theirs = check(tmp_path, pipeline(*PIPELINES[name]), extra=EXTRA)
    long = "".join(tricky_texts(1, 6000, extra=EXTRA))
    expected = theirs.encode(long).ids
    assert ours.encode_batch([long], num_threads=2, allowed_special="all") == [expected]
    assert ours.encode(long, max_tokens=500, allowed_special="all") == expected[:500]


@pytest.mark.parametrize("model", ["bytes", "characters", "sentencepiece"])
def test_a_text_is_still_cut_into_parts_if_white_space_is_squeezed(tmp_path, model):
    squeeze = replace(r"\s+", " ", "Regex")
    path = DATA / "v2" / "scored.model" if model == "sentencepiece" else tmp_path / "tokenizer.json"
    if model != "sentencepiece":
        changed = pipeline([squeeze], [metaspace(split=True)])
        if model == "bytes":
            changed = spec(normalizer=squeeze, pre_tokenizer=byte_level(regex=True))
        ours, theirs = check(tmp_path, changed)
        text = "".join(tricky_texts(1, 6000))
        expected = theirs.encode(text).ids
        assert all(ours.encode(text, max_tokens=n) == expected[:n] for n in range(1, 3000, 7))
        assert ours.encode_batch([text], num_threads=2) == [expected]
    text = "ab ba " * 200_000
    counted = run("count", "-e", path, "--max-record-bytes", 100_000, stdin=text.encode())
    assert int(counted.stdout.split()[0]) == corebpe.from_file(path).count(text)


def test_an_open_word_has_no_end_of_word_suffix_yet():
    path = DATA / "v2" / "suffixed.json"
    stable, completions = corebpe.from_file(path).encode_with_unstable("a")
    theirs = Tokenizer.from_file(str(path))
    assert stable == []
    assert completions == sorted(theirs.encode(text).ids[:1] for text in ("a", "aa", "ab"))


def test_a_vocabulary_with_real_spaces(tmp_path):
    changed = pipeline([], [split(r" ?\S+")], decoder=sequence("decoders", [BYTE_FALLBACK, FUSE]))
    model = changed["model"]
    model["vocab"] = {token.replace("▁", " "): id for token, id in model["vocab"].items()}
    model["merges"] = [[half.replace("▁", " ") for half in pair] for pair in model["merges"]]
    check(tmp_path, changed, extra=EXTRA)


@pytest.mark.long
@pytest.mark.parametrize(
    "model",
    [
        {"byte_fallback": False},
        {"byte_fallback": False, "fuse_unk": False},
        {"byte_fallback": False, "unk_token": None},
        {"ignore_merges": True},
    ],
    ids=str,
)
@pytest.mark.parametrize("splits", [False, True])
def test_unknown_characters_and_whole_pieces(tmp_path, model, splits):
    changed = pipeline([], [metaspace("always", splits)], model=model)
    changed["model"]["merges"] = changed["model"]["merges"][:400]
    ours, theirs = check(tmp_path, changed, extra=[*EXTRA, "文🦀" * 300])
    if model.get("unk_token", "<unk>"):
        text = " a文文b▁中 "
        assert ours.encode_with_offsets(text)[1] == theirs.encode(text).offsets


@pytest.mark.parametrize("seed", range(8))
def test_added_tokens_with_random_flags(tmp_path, seed):
    rng = random.Random(seed)
    contents = ["<s>", "<a>", "<a>b", "z z", "y▁y", "\f\f", "[!]"]
    flags = ["special", "single_word", "lstrip", "rstrip", "normalized"]
    tokens = [added(c, **{flag: rng.random() < 0.4 for flag in flags}) for c in contents]
    tokens[5]["lstrip"] = False
    parts = PIPELINES[["llama 2", "mistral", "always", "gemma"][seed % 4]]
    check(tmp_path, pipeline(*parts, added_tokens=tokens), extra=[*contents, "▁"])


@pytest.mark.parametrize(
    "decoders",
    [
        [replace("▁", " "), BYTE_FALLBACK, FUSE, STRIP],
        [replace("▁", " "), BYTE_FALLBACK, FUSE],
        [replace("▁", " "), FUSE, STRIP],
        [BYTE_FALLBACK, metaspace("always")],
        [metaspace("first"), BYTE_FALLBACK],
        [metaspace("never")],
    ],
    ids=lambda decoders: " ".join(decoder["type"] for decoder in decoders),
)
def test_decoders_on_any_ids(tmp_path, decoders):
    ours, theirs = check(tmp_path, character_spec(decoder=sequence("decoders", decoders)), ["a"])
    rng, id_of = random.Random(0), theirs.token_to_id
    bytes_ = [id_of(f"<0x{byte:02X}>") for byte in "é中 A".encode()]
    marks = [id for token, id in theirs.get_vocab().items() if "▁" in token]
    for _ in range(1500):
        ids = rng.choices([*bytes_, *rng.sample(marks, 3), id_of("▁"), id_of("<s>")], k=5)
        for skip in (False, True):
            expected = theirs.decode(ids, skip)
            assert ours.decode(ids, skip_special=skip) == expected, ids
            assert ours.decode_batch([ids], skip_special=skip) == [expected]
            stream = ours.decode_stream(skip_special=skip)
            streamed = "".join(map(stream.step, ids)) + stream.flush()
            # A stream has given out the valid start of a run that turns out to be broken.
            assert streamed == expected or "\ufffd" in expected, ids
            assert streamed.endswith("\ufffd") == expected.endswith("\ufffd"), ids


def test_budgets_count_the_prefix_of_each_result(tmp_path):
    ours = load(tmp_path, character_spec())
    for text in tricky_texts(3, 300, atoms=15, extra=["▁"]):
        fits = [end for end in range(len(text) + 1) if ours.count(text[:end]) <= 6]
        assert len(ours.truncate(text, 6)) == max(fits)
        assert ours.count(ours.truncate(text, 6, side="left")) <= 6
        chunks = ours.chunks(text, 8)
        assert "".join(chunks) == text and all(ours.count(chunk) <= 8 for chunk in chunks)
    ids = ours.encode("word word")
    assert ours.decode_with_offsets(ids)[0] == "word word"
    assert ours._encode_bytes(b"a\xff")[-1] == ours.encode_single_token(b"\xff")


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        (lambda: pipeline([MARK_SPACES, {"type": "NFKC"}]), "NFKC.*after spaces"),
        (lambda: pipeline([replace("ab", "")], [metaspace("first")]), "first piece"),
        (lambda: pipeline([MARK_SPACES], model={"ignore_merges": True}), "ignore_merges"),
        (lambda: pipeline([replace(" ", "Q")], decoder=None), "no token for the mark"),
        (lambda: pipeline([MARK_SPACES], [split("(?<=ab)c")]), "needs backtracking"),
        (lambda: character_spec(decoder=BYTE_FALLBACK), "`decoder`.*leaves"),
        (lambda: character_spec(decoder=STRIP), "`decoder`.*Strip"),
        (lambda: character_spec({"byte_fallback": False, "unk_token": "?!"}), "unk_token"),
        (lambda: character_spec({"end_of_word_suffix": "</w>"}), "end_of_word_suffix"),
    ],
)
def test_what_is_refused_is_named(tmp_path, changed, message):
    with pytest.raises(ValueError, match=message):
        load(tmp_path, changed())


def test_a_byte_token_may_be_missing_only_if_its_character_is_a_token(tmp_path):
    changed = character_spec()
    vocab = changed["model"]["vocab"]
    vocab["<none>"] = vocab.pop("<0x09>")
    check(tmp_path, changed, reloads=False)
    vocab["<neither>"] = vocab.pop("<0x0A>")
    with pytest.raises(ValueError, match="without <0x0A>"):
        load(tmp_path, changed)


def compare_with_tokenizers_1(tmp_path, specs, texts):
    for path, expected, decoded in with_tokenizers_1(tmp_path, specs, texts):
        ours = corebpe.from_file(path)
        found = ours.encode_batch(texts, allowed_special="all")
        assert first_difference(texts, found, expected) is None, path
        assert first_difference(texts, ours.decode_batch(found), decoded) is None, path


def test_files_that_tokenizers_1_saved(tmp_path):
    contents, rng = ["<s>", "<a>", "<a>b", "a>", "zz", "Ġx", "\t\t", "   "], random.Random(0)
    flags = ["special", "single_word", "lstrip", "rstrip", "normalized"]

    def tokens():
        return [added(c, **{flag: rng.random() < 0.3 for flag in flags}) for c in contents]

    names = ["llama 2", "gemma", "mistral", "always", "never, split"]
    specs = [pipeline(*PIPELINES[name], added_tokens=tokens()) for name in names]
    falcon = [{"type": "Punctuation", "behavior": "Contiguous"}, byte_level(regex=True)]
    falcon.append(split("[0-9][0-9][0-9]"))
    for parts in ([byte_level(True, True)], [split(r"\p{N}{1,2}+|\w$"), byte_level()], falcon):
        specs.append(spec(pre_tokenizer=steps(*parts), added_tokens=tokens()))
    fancy = {"Regex": {"pattern": r"\p{N}{1,2}+|\w$|(?i)ss", "syntax": "fancy_regex"}}
    specs.append(spec(version="2.0", pre_tokenizer={"type": "Split", "pattern": fancy}))
    specs[-1]["model"]["byte_level"] = True
    compare_with_tokenizers_1(tmp_path, specs, list(tricky_texts(4, 800, extra=[*contents, "▁"])))


def test_tokenizers_1_has_a_newer_unicode(tmp_path):
    specs = [spec(normalizer={"type": kind}) for kind in ("NFC", "NFKC", "Lowercase")]
    steps_ = [DIGITS, {"type": "Punctuation", "behavior": "Removed"}]
    specs += [spec(pre_tokenizer=steps(step, byte_level())) for step in steps_]
    specs.append(spec(pre_tokenizer=steps(DIGITS, byte_level(regex=True))))
    compare_with_tokenizers_1(tmp_path, specs, every_character("\u0323\u0334e"))
