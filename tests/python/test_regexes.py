"""A regex means what it does in its file's own library, or is refused. No real one gives up."""

import json
import random
import re

import pytest
import tiktoken
from tokenizers import Regex, pre_tokenizers

import corebpe
from patterns import PATTERNS, WITH_A_GRAMMAR
from reference import ROOT
from specs import byte_level, check, load, spec, split, steps
from support import every_character, tricky_texts


def splitting_by(*patterns):
    return spec(pre_tokenizer=steps(*map(split, patterns), byte_level()))


def keeping_matches(pattern):
    """A tokenizer that drops all but the matches, and makes a token of each byte."""
    vocab = {letter: id for id, letter in enumerate(pre_tokenizers.ByteLevel.alphabet())}
    model = {"type": "BPE", "vocab": vocab, "merges": []}
    return {"model": model, "pre_tokenizer": steps(split(pattern, "Removed", True), byte_level())}


@pytest.mark.parametrize("name", PATTERNS)
@pytest.mark.long
def test_real_patterns(tmp_path, name):
    extra = ["〇", "1234567", " " * 700, "\n/"]
    ours, theirs = check(tmp_path, splitting_by(*PATTERNS[name]), extra=extra)
    assert ours.is_vectorized == (name in WITH_A_GRAMMAR)
    long = "".join(tricky_texts(1, 3000, extra=extra))
    assert ours.encode_batch([long], num_threads=2) == [theirs.encode(long).ids]
    # Backtracking gives up on some of these, or takes minutes.
    for run in (" ", "1", "a ", "\n "):
        text = "x" + run * (1_100_000 // len(run)) + "y"
        assert ours.decode(ours.encode(text)) == text


@pytest.mark.parametrize("name", ["nanochat", "jais2", "exaone-moe", "bloom"])
def test_real_patterns_in_tiktokens_dialect(name):
    ranks = corebpe.get_encoding("cl100k_base")._mergeable_ranks
    arguments = {"pat_str": PATTERNS[name][0], "mergeable_ranks": ranks, "special_tokens": {}}
    ours, theirs = corebpe.Encoding("", **arguments), tiktoken.Encoding("", **arguments)
    texts = list(tricky_texts(2, 1000))
    assert ours.encode_ordinary_batch(texts) == theirs.encode_ordinary_batch(texts)


def test_a_back_reference_still_runs_in_tiktokens_dialect(tiny):
    tiny["pat_str"] = r"(.)\1+|ab|."
    assert corebpe.Encoding(**tiny).encode("aab  ab") == tiktoken.Encoding(**tiny).encode("aab  ab")


def allowed_properties():
    source = (ROOT / "src/formats/oniguruma.rs").read_text(encoding="utf-8")
    return re.findall(r"\w+", re.search(r'PROPERTIES: &str = "(.*?)"', source, re.S)[1])


@pytest.mark.long
def test_each_allowed_class_agrees_on_every_code_point(tmp_path):
    classes = [r"\w", r"[\w]", r"\W", r"[\W]", r"\d", r"\s", ".", r"(?i:[a-z])", r"\P{L}"]
    classes += [r"[^\P{L}\P{Lu}]", *(rf"\p{{{name}}}" for name in allowed_properties())]
    text = "".join(every_character("", 0x33500)) + "".join(map(chr, range(0xE0000, 0xE0200)))
    for pattern in classes:
        ours = load(tmp_path, keeping_matches(f"{pattern}+"))
        theirs = pre_tokenizers.Split(Regex(f"{pattern}+"), "removed", invert=True)
        expected = "".join(piece for piece, _ in theirs.pre_tokenize_str(text))
        assert set(ours.decode(ours.encode(text))) ^ set(expected) == set(), pattern


ITEMS = r"""a b s 1 . - & ~ } ] , # é 中 \s \S \d \D \w \W \. \- \< \> \' \_ \\ \n \t \v \x41
    \x{e9} \u4e2d \p{L} \P{N} \p{Han} ^ $ \A \z \b \B (?i:s) (?i:'s|'ll) (?i:[st]k) (?<=a) (?<!\s)
    (?<=ab) \xe9 \h \pL \Z \R \K (?i) (?i:ss) { (?m:.) \1""".split()
MEMBERS = r"""a b s - ^ & && ~ . | ( : 1-9 a-s !-/ +-- é-中 \s \S \w \W \d \- \] \[ \< \n \b
    \x41-\x5a \p{L} \P{L} [ab] [^a] -- ~~ ] [ [:alpha:]""".split()
REPEATS = "? * + ?? *? +? ?+ *+ ++ {2} {1,3} {2,} {0,2} {2}? {1,2}? {1,2}+ {2}+ {,2} {2}{2}".split()


def random_regex(rng, depth):
    def item():
        kind = rng.random()
        if kind < 0.25:
            members = "".join(rng.choices(MEMBERS, k=rng.randint(1, 4)))
            atom = f"[{rng.choice(['', '^'])}{members}]"
        elif kind < 0.45 and depth:
            atom = f"({rng.choice(['', '?:', '?>', '?=', '?!'])}{random_regex(rng, depth - 1)})"
        else:
            atom = rng.choice(ITEMS)
        return atom + (rng.choice(REPEATS) if rng.random() < 0.4 else "")

    branches = ("".join(item() for _ in range(rng.randint(1, 2))) for _ in range(rng.randint(1, 3)))
    return "|".join(branches)


def test_a_random_regex_means_what_it_does_in_oniguruma_or_is_refused(tmp_path, rounds=2500):
    rng, accepted = random.Random(0), 0
    letters = "aabbsSſßkKK1123 \n\n\t\v-&~.,}]<>'_\\A:é中²\u200d"
    texts = ["".join(rng.choices(rng.sample(letters, 5), k=12)) for _ in range(60)]
    for _ in range(rounds):
        pattern = random_regex(rng, 2)
        try:
            theirs = pre_tokenizers.Split(Regex(pattern), "removed", invert=True)
        except Exception:
            continue
        try:
            ours = load(tmp_path, keeping_matches(pattern))
        except ValueError as error:
            assert pattern in str(error) or json.dumps(pattern, ensure_ascii=False) in str(error)
            continue
        accepted += 1
        for text in texts:
            expected = "".join(piece for piece, _ in theirs.pre_tokenize_str(text))
            assert ours.decode(ours.encode(text)) == expected, (pattern, text)
    assert accepted > rounds / 10


@pytest.mark.parametrize(
    "pattern",
    [r"\p{N}{1,3}+", r"\s+$|^\S", r"\p{L}{2}?\s", r"(?i:'s|'ll)|.", r"\w+|[^\w\s]+", r"\b", r"\B."],
)
def test_the_edges_between_matches_are_onigurumas(tmp_path, pattern):
    check(tmp_path, splitting_by(pattern), reloads=False)


@pytest.mark.parametrize(
    ("pattern", "cause"),
    [
        ("(?i:ss)", "case folding"),
        ("(?i:é)", "case folding"),
        (r"(?i:\p{Lu})", "case folding"),
        (r"\p{Word}+", "property"),
        (r"\pL+", "property"),
        ("[a-z--b]", "operator"),
        ("[a~~b]", "operator"),
        ("[[:alpha:]]", "POSIX"),
        ("(?m:.)", "flag"),
        ("(a*)+", "may be empty"),
        (r"(a)\1", "escape"),
    ],
)
def test_what_is_not_known_to_agree_is_refused_by_name(tmp_path, pattern, cause):
    with pytest.raises(ValueError, match=f"{re.escape(pattern)}.*{cause}"):
        load(tmp_path, splitting_by(pattern))
