"""`corebpe stats`. tiktoken's lengths and NumPy's percentiles are the reference."""

import json

import numpy as np
import pytest
import tiktoken

import corebpe
from chats import chat, folder
from command import as_jsonl, failure, id_lines, peak_megabytes, run
from support import right_ids, sample

TEXTS = ["", *(text[: 7 * index] for index, text in enumerate(sample(150)))]


def results(*arguments, **options):
    return json.loads(run("stats", "--json", *arguments, **options).stdout)["results"]


def check(found, lengths, texts, limit):
    lengths, size = np.array(lengths), sum(len(text.encode()) for text in texts)
    assert (found["documents"], found["tokens"]) == (len(lengths), lengths.sum())
    assert (found["bytes"], found["bytes_per_token"]) == (size, size / lengths.sum())
    assert (found["min"], found["mean"], found["max"]) == (
        min(lengths),
        lengths.mean(),
        max(lengths),
    )
    assert {"50", "99.9"} < set(found["percentiles"])
    for percent, length in found["percentiles"].items():
        exact = np.percentile(lengths, float(percent), method="inverted_cdf")
        assert exact <= length <= exact * (1 + 2**-15)
    assert sum(bar["documents"] for bar in found["histogram"]) == len(lengths)
    for bar in found["histogram"]:
        assert bar["documents"] == ((bar["from"] <= lengths) & (lengths <= bar["to"])).sum()
    over = lengths[lengths > limit] - limit
    assert found["cut"] == {"max_tokens": limit, "documents": len(over), "tokens": over.sum()}


def test_tokenizers_are_compared_in_one_pass_over_a_pipe():
    names, stdin = ["gpt2", "qwen"], as_jsonl(TEXTS)
    found = results("-e", names[0], "-e", names[1], "--field=text", "--eos", "-n64", stdin=stdin)
    assert [result["encoding"] for result in found] == names
    for name, result in zip(names, found, strict=True):
        check(result, [len(right_ids(name, text)) + 1 for text in TEXTS], TEXTS, 64)


def test_a_large_file_is_cut_only_where_every_tokenizer_allows(tmp_path, tiny):
    """GPT-2 may be cut before a space, but the other has a token across that place."""
    tiny |= {"pat_str": "(?s).{1,999}", "mergeable_ranks": {bytes([n]): n for n in range(256)}}
    tiny["mergeable_ranks"][b"b "] = 256
    corebpe.Encoding(**tiny).save(tmp_path / "tiny.corebpe")
    text = "ab " * 300_000
    (tmp_path / "a.txt").write_text(text)
    found = results(tmp_path / "a.txt", "-e", "gpt2", "-e", tmp_path / "tiny.corebpe", "-n1000")
    check(found[0], [len(right_ids("gpt2", text))], [text], 1000)
    check(found[1], [len(tiktoken.Encoding(**tiny).encode(text))], [text], 1000)


@pytest.mark.parametrize("layout", ["bin", "megatron", "parquet", "jsonl"])
def test_shards_give_the_figures_of_their_corpus(tmp_path, layout):
    flags = ["--field=text", "-e", "gpt2", "--eos", "--shard-tokens=3k", "-f", layout]
    run("tokenize", *flags, "-o", tmp_path, stdin=as_jsonl(TEXTS))
    [found] = results(tmp_path, "--max-tokens=100")
    check(found, [len(right_ids("gpt2", text)) + 1 for text in TEXTS], TEXTS, 100)
    assert (found["encoding"], found["shards"]) == ("gpt2", str(tmp_path))
    assert "encoded already" in failure("stats", tmp_path, "--eos", code=2)
    assert "is not shards" in failure("stats", tmp_path, __file__, code=2)
    assert "made with gpt2" in failure("stats", tmp_path, "-e", "qwen", code=2)


def test_shards_are_measured_without_their_tokenizer(tmp_path, tiny):
    corebpe.Encoding(**tiny).save(tmp_path / "tiny.corebpe")
    run("tokenize", "-e", tmp_path / "tiny.corebpe", "-o", tmp_path / "out", stdin=b"abcd")
    (tmp_path / "tiny.corebpe").unlink()
    [found] = results(tmp_path / "out")
    assert (found["tokens"], found["bytes_per_token"]) == (2, None)


@pytest.mark.parametrize("layout", ["parquet", "jsonl"])
def test_each_side_of_a_pair_is_a_document(tmp_path, layout):
    rows = [{"chosen": chat("Hi", text), "rejected": chat("Hi", "No")} for text in TEXTS[1:9]]
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    job = [tmp_path / "a.jsonl", "-e", folder(), "--chat", "--layout=preference"]
    lengths = [len(ids) for ids in id_lines(*job)]
    run("tokenize", *job, "-f", layout, "-o", tmp_path / "out")
    for found in results(*job, "-e", folder()) + results(tmp_path / "out"):
        assert (found["documents"], found["tokens"], found["max"]) == (
            16,
            sum(lengths),
            max(lengths),
        )


def test_no_documents_give_no_figures():
    [found] = results("--lines")
    assert (found["documents"], found["percentiles"]["50"], found["histogram"]) == (0, None, [])
    assert b"longest" in run("stats", "--lines").stdout


def test_memory_does_not_grow_with_the_documents(tmp_path):
    (tmp_path / "a.txt").write_bytes(b"a\n" * 20_000_000)
    assert peak_megabytes("stats", tmp_path / "a.txt", "--lines", "-j2") < 150
