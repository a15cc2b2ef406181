"""Training a new vocabulary, against tokenizers' `BpeTrainer`."""

import gzip
import json
import pickle
import random
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
import tiktoken
from tokenizers import Regex, Tokenizer, models, pre_tokenizers, trainers

import corebpe
import reference
from command import as_jsonl, failure, needs_linux, needs_unix, run
from specs import exported
from support import elsewhere, ids_of, run_script, sample, tricky_texts

pytestmark = pytest.mark.filterwarnings("ignore:the text gave only")

O200K = reference.definition("o200k_base")["pat_str"]
SPLITS = {
    "gpt2": None,
    "o200k": O200K,
    "qwen": reference.QWEN_PATTERN,
    r"\p{L}+": r"\p{L}+",
    r"[\s\S]+": r"[\s\S]+",
}


def their_model(texts, vocab_size, pattern="gpt2", **options):
    regex = SPLITS[pattern]
    first = [pre_tokenizers.Split(Regex(regex), "isolated")] if regex else []
    tokenizer = Tokenizer(models.BPE())
    last = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=not regex)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([*first, last])
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=vocab_size, initial_alphabet=alphabet, show_progress=False, **options
    )
    tokenizer.train_from_iterator(texts, trainer)
    return model_of(tokenizer)


def model_of(tokenizer):
    model = json.loads(tokenizer.to_str())["model"]
    return model["merges"], model["vocab"]


@pytest.mark.parametrize("pattern", SPLITS)
def test_the_merges_are_those_of_tokenizers_ties_included(tmp_path, pattern):
    texts, specials = [*tricky_texts(3, 600), *(text[:300] for text in sample(200))], ["<a>", "<b>"]
    right = their_model(texts, 4000, pattern, special_tokens=specials)
    for threads in (1, 5):
        ours = corebpe.train(
            texts, 4000, pattern=pattern, special_tokens=specials, num_threads=threads
        )
        assert model_of(exported(ours, tmp_path)) == right


def test_real_text_that_overflows_each_threads_counts(tmp_path):
    texts = sample(3000)
    ours = corebpe.train(texts, 12_000, pattern="gpt2", num_threads=3)
    assert model_of(exported(ours, tmp_path)) == their_model(texts, 12_000)
    assert ours.n_vocab == 12_000 and ours.is_vectorized


@pytest.mark.parametrize(("frequency", "longest"), [(3, None), (40, None), (1, 2), (2, 5)])
def test_a_smallest_frequency_and_a_longest_token(tmp_path, frequency, longest):
    texts = sample(100)
    ours = corebpe.train(
        texts, 9000, pattern="gpt2", min_frequency=frequency, max_token_bytes=longest
    )
    right = their_model(
        texts, 9000, min_frequency=frequency, max_token_length=longest and longest + 1
    )
    assert model_of(exported(ours, tmp_path)) == right
    assert not longest or max(map(len, ours.token_byte_values())) == longest


def test_a_trained_encoding_is_one_of_tiktokens_and_can_be_pickled():
    ours, texts = corebpe.train(sample(100), 1000, special_tokens=["<|endoftext|>"]), sample(150)
    parts = {"mergeable_ranks": ours._mergeable_ranks, "special_tokens": {"<|endoftext|>": 0}}
    theirs = tiktoken.Encoding("theirs", pat_str=O200K, **parts)
    assert ours.encode_ordinary_batch(texts) == theirs.encode_ordinary_batch(texts)
    assert elsewhere(ids_of, pickle.loads(pickle.dumps(ours)), texts) == ids_of(ours, texts)
    assert ours.eos_token_id == 0


@pytest.mark.parametrize(
    "pattern", "gpt2 r50k cl100k_base o200k qwen qwen3.5 llama3 llama4 tekken kimi deepseek".split()
)
def test_each_named_pattern_is_fast_and_can_be_exported(tmp_path, pattern):
    ours, texts = (
        corebpe.train(tricky_texts(1, 500), 900, pattern=pattern),
        list(tricky_texts(2, 500)),
    )
    theirs = exported(ours, tmp_path).encode_batch(texts)
    assert ours.encode_ordinary_batch(texts) == [row.ids for row in theirs]
    assert ours.is_vectorized and corebpe.from_file(tmp_path).is_vectorized


def test_every_kind_of_input_gives_the_same_vocabulary(tmp_path):
    import datasets

    texts = [*sample(60), "中文 \U0001f980", "é"]
    data = datasets.Dataset.from_dict({"text": texts})
    inputs = [
        iter(texts),
        reversed(texts),
        [texts[:7], tuple(texts[7:20]), [], *texts[20:30], np.array(texts[30:], object)],
        pd.Series(texts),
        pa.array([None, *texts]),
        pa.array(texts, pa.string_view()),
        pa.array(texts).dictionary_encode(),
        pa.chunked_array([texts[:9], texts[9:]], pa.large_string()),
        (pa.array(texts[at : at + 9]) for at in range(0, len(texts), 9)),
        data["text"],
        data.data["text"],
        (batch["text"] for batch in data.iter(16)),
    ]
    right = corebpe.train(texts, 1500).fingerprint()
    assert [corebpe.train(given, 1500).fingerprint() for given in inputs] == [right] * len(inputs)


def test_a_long_arrow_column_is_read_to_its_end():
    ours = corebpe.train(pa.array(["ab"] * 70_000 + ["cd"] * 70_001), 257)
    assert ours.decode([256]) == "cd"


@pytest.mark.parametrize(
    ("texts", "options", "message"),
    [
        ("corpus.txt", {}, "texts is of type str.*pass .text., or an open file"),
        (["a", None], {}, r"texts\[1\] is of type NoneType.*leave such rows out"),
        ([["a"], ["b", 1.5]], {}, r"texts\[1\]\[1\] is of type float"),
        ([[["a"]]], {}, r"texts\[0\]\[0\] is of type list, and must be a text;"),
        ([b"a"], {}, "decode it first"),
        ([{"text": "a"}], {}, "pass only its text"),
        (pa.table({"text": ["a"]}), {}, "pass only its text"),
        (pa.array([1]), {}, "column of strings"),
        (["a"], {"special_tokens": "<s>"}, r"pass \['<s>'\]"),
        (["a"], {"special_tokens": {"<s>": 7}}, "not a dict"),
        (["a"], {"special_tokens": ["<s>", "<s>"]}, "duplicate"),
        (["a"], {"special_tokens": [""]}, "empty"),
        (["a"], {"pattern": "gpt-2"}, "no pattern called .*gpt2, "),
        (["a"], {"pattern": ""}, "no pattern called"),
        (["a"], {"pattern": "(a"}, "pattern"),
        (["a"], {"vocab_size": 256, "special_tokens": ["<s>"]}, "257 ids are taken"),
        (["a"], {"vocab_size": 10**30}, "too many"),
        (["a"], {"vocab_size": 1e3}, "whole number"),
        (["a"], {"max_token_bytes": 1}, "2 or more"),
        (["a"], {"num_threads": 0}, "1 or more"),
    ],
)
def test_a_wrong_argument_is_named(texts, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        corebpe.train(texts, **{"vocab_size": 300} | options)


def test_it_says_if_the_text_cannot_fill_the_vocabulary():
    with pytest.warns(
        UserWarning, match="only 2 of the 44 .* has 258 ids; train on more text$"
    ) as caught:
        assert corebpe.train(["abc"], 300).n_vocab == 258
    assert caught[0].filename == __file__
    with pytest.warns(UserWarning, match="only 0 of .* lower the smallest frequency"):
        assert corebpe.train([], 300, min_frequency=2).encode("é") == [127, 102]


def test_nothing_is_learned_from_an_allowed_special_token():
    def learned(**options):
        ours = corebpe.train(["ab<|end|>cd"], 300, special_tokens=["<|end|>"], **options)
        return set(ours.decode_tokens_bytes(range(257, ours.n_vocab)))

    assert learned(allowed_special="all") == {b"ab", b"cd"}
    assert b"end" in learned()


@pytest.mark.parametrize("names", ["<pad> <s> </s>", "[PAD] [BOS] [EOS]", "<|pad|> <bos> <|eos|>"])
def test_special_tokens_with_usual_names_get_their_roles(tmp_path, names):
    pad, bos, eos = names.split()
    corebpe.train([], 259, special_tokens=[pad, bos, eos]).export(tmp_path)
    config = json.loads((tmp_path / "tokenizer_config.json").read_bytes())
    assert [config[f"{role}_token"] for role in ("pad", "bos", "eos")] == [pad, bos, eos]


def test_no_learned_token_spells_a_special_one(tmp_path):
    ours = corebpe.train(["END END ENDS"], 300, special_tokens=["END"])
    assert b"END" not in ours.token_byte_values()
    assert exported(ours, tmp_path).encode("END").ids == [0]


@pytest.mark.parametrize("letters", ["a", "ab", "abcdefghijklmnopqrstuvwxyz"])
def test_one_huge_run_of_letters(letters):
    """A trainer that walks a piece for each merge would take hours."""
    text = "".join(random.Random(0).choices(letters, k=3_000_000))
    ours = corebpe.train([text], 20_000)
    assert len(ours.encode(text)) < len(text) / 2


@needs_linux
def test_memory_does_not_follow_the_size_of_the_corpus(tmp_path):
    source = """
        import corebpe, support
        text = " ".join(f"w{chr(97 + n % 26)}{chr(97 + n // 26 % 26)}" for n in range(25_000))
        for copies in (200, 4000):
            corebpe.train((text + str(n) for n in range(copies)), 500)
            print(support.peak_mib())
    """
    small, large = map(float, run_script(tmp_path, source).split())
    assert large < small + 30


def test_progress_is_logged_on_request_and_cleared_in_a_notebook(capsys, monkeypatch):
    monkeypatch.setattr("corebpe._process.progress.INTERVAL", 0)
    texts = ["".join(random.Random(0).choices("abcdef", k=3_000_000))]
    corebpe.train(texts, 5000)
    assert capsys.readouterr().err == ""
    corebpe.train(texts, 5000, progress=True)
    shown = capsys.readouterr().err
    assert "read 1 texts\n" in shown and " of 4,744 tokens\n" in shown and "\r" not in shown
    monkeypatch.setitem(sys.modules, "ipykernel", sys)
    corebpe.train(texts, 5000)
    assert capsys.readouterr().err.endswith(" \r")


@needs_unix
@pytest.mark.parametrize("texts", ["itertools.repeat(text)", "[text]"])
def test_ctrl_c_stops_reading_and_learning(texts):
    source = f"""
import itertools, random, corebpe, corebpe._process.progress
text = bytes(97 + byte % 26 for byte in random.randbytes(8_000_000)).decode()
corebpe._process.progress.INTERVAL = 0
corebpe._process.progress.ProgressLine.show = lambda _, line: print(line, flush=True)
try:
    corebpe.train({texts}, 1_000_000)
except KeyboardInterrupt:
    print("stopped")
"""
    with subprocess.Popen(
        [sys.executable, "-c", source], stdout=subprocess.PIPE, text=True
    ) as child:
        next(line for line in child.stdout if ("read" if "repeat" in texts else "learned") in line)
        child.send_signal(signal.SIGINT)
        assert child.stdout.read().endswith("stopped\n")


def test_the_command_takes_what_tokenize_does(tmp_path):
    texts, data = sample(120), tmp_path / "data"
    large = "".join(texts) * 12
    data.mkdir()
    (data / "a.jsonl.gz").write_bytes(gzip.compress(as_jsonl(texts[:60])))
    pyarrow.parquet.write_table(pa.table({"text": texts[60:]}), data / "b.parquet")
    (data / "large.txt").write_bytes(large.encode())
    options = [
        "--pattern",
        "qwen",
        "--special-token",
        "<s>",
        "--min-frequency",
        2,
        "--max-token-bytes",
        9,
    ]
    done = run(
        "train",
        data,
        "-",
        "--vocab-size",
        "3k",
        *options,
        "-j",
        3,
        "-o",
        tmp_path / "out",
        stdin=b"zq " * 999,
    )
    assert b"wrote a vocabulary of 3,000 ids" in done.stderr

    options = {"special_tokens": ["<s>"], "min_frequency": 2, "max_token_bytes": 9}
    ours = corebpe.train([*texts, large, "zq " * 999], 3000, pattern="qwen", **options)
    ours.export(tmp_path / "right")
    for name in ("tokenizer.json", "tokenizer_config.json"):
        assert (tmp_path / "out" / name).read_bytes() == (tmp_path / "right" / name).read_bytes()


def test_the_command_fails_before_it_reads(tmp_path):
    job = ["train", tmp_path / "missing.txt", "--vocab-size", 300, "-o"]
    corebpe.train([], 256).export(tmp_path / "taken")
    assert "--overwrite" in failure(*job, tmp_path / "taken")
    assert "tokenizer.json/in" in failure(*job, tmp_path / "taken" / "tokenizer.json" / "in")
    assert "cannot express" in failure(*job, tmp_path / "new", "--pattern", r"(a)\1")
    assert "missing.txt" in failure(*job, tmp_path / "new")
    assert "256 ids are taken" in failure(
        "train", "--vocab-size", 9, "-o", tmp_path / "new", code=2
    )
    assert not (tmp_path / "new").exists()


def test_the_command_warns_of_too_little_text_even_if_quiet(tmp_path):
    done = run("train", "--vocab-size", 300, "-q", "-o", tmp_path, stdin=b"abc")
    assert done.stderr.startswith(b"corebpe: warning: the text gave only 2 of the 44")


def test_the_command_does_not_read_its_own_output(tmp_path):
    (tmp_path / "a.txt").write_text("abc")
    job = ["train", tmp_path, "--vocab-size", 258, "-o", tmp_path / "out", "--overwrite"]
    run(*job)
    assert b"own output" in run(*job).stderr
