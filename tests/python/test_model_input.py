"""The start and end tokens that a model adds, against what transformers adds."""

import functools
import pickle

import pyarrow as pa
import pytest
from transformers import AutoTokenizer

import corebpe
import models
from command import as_jsonl, documents_of, failure, id_lines, run
from folders import model_input, write
from specs import added, spec
from support import DATA, rows, sample, tricky_texts

ROBERTA = models.ON_THE_HUB["roberta"]
TEXTS = ["", "Hello world", " a", *sample(5)]
MARKED = ["<s>Hi", "Hi</s>", "<s>Hi</s>", "<s></s>", "<s>中🦀</s>", f"<s>{'a b ' * 50_000}</s>"]


@functools.cache
def pair(name=ROBERTA):
    return corebpe.from_pretrained(name), AutoTokenizer.from_pretrained(name)


@pytest.mark.parametrize("name", [*models.ON_THE_HUB.values(), *models.folders_at_hand("llama2")])
def test_model_input_has_what_transformers_adds(name):
    ours, theirs = pair(name)
    texts = ["", "Hello world", "Two words, three."]
    right = theirs(texts)["input_ids"]
    assert model_input(ours, texts) == id_lines("-e", name, stdin=as_jsonl(texts)) == right
    ids, mask = ours.encode_batch_padded(texts)
    assert [row[used == 1].tolist() for row, used in zip(ids, mask, strict=True)] == right
    cut = theirs(texts, truncation=True, max_length=4)["input_ids"]
    assert model_input(ours, texts, max_length=4) == cut


CALLS = {
    "encode": lambda enc, **how: [enc.encode(text, **how) for text in TEXTS],
    "ordinary": lambda enc, **how: [enc.encode_ordinary(text, **how) for text in TEXTS],
    "numpy": lambda enc, **how: [enc.encode_to_numpy(text, **how).tolist() for text in TEXTS],
    "batch": lambda enc, **how: enc.encode_batch(TEXTS, **how),
    "ordinary_batch": lambda enc, **how: enc.encode_ordinary_batch(TEXTS, **how),
    "flat": lambda enc, **how: rows(enc.encode_batch_flat(TEXTS, **how)),
    "arrow": lambda enc, **how: enc.encode_arrow(pa.array(TEXTS), **how).to_pylist(),
}


@pytest.mark.parametrize("call", CALLS)
def test_the_other_calls_are_bare_unless_asked(call):
    ours, theirs = pair()
    assert CALLS[call](ours) == theirs(TEXTS, add_special_tokens=False)["input_ids"]
    assert CALLS[call](ours, add_special_tokens=True) == theirs(TEXTS)["input_ids"]


def test_counts_and_limits():
    ours, theirs = pair()
    lengths, adding = [len(ids) for ids in theirs(TEXTS)["input_ids"]], {"add_special_tokens": True}
    assert ours.count_batch(TEXTS, **adding) == [ours.count(t, **adding) for t in TEXTS] == lengths
    assert ours.count_batch(TEXTS) == [length - 2 for length in lengths]
    assert ours.count("a b c", limit=0, **adding) == 1
    assert ours.encode("a b c", max_tokens=3, **adding) == theirs.encode("a")
    assert (ours.truncate("a b c d", 4), ours.truncate("a b c d", 4, **adding)) == (
        "a b c d",
        "a b",
    )
    assert ours.truncate("<s>a b c d", 4, allowed_special="all", **adding) == "<s>a b"
    with pytest.raises(ValueError, match="no room for the 2"):
        ours.truncate("a", 1, **adding)
    assert ours.chunks("a b c d e", 4) == ["a b", " c d", " e"]
    assert ours.chunks_batch(["a b c d e"], 4, bos=False) == [["a b c", " d e"]]
    assert ours.chunks("a b c d e", 4, add_special_tokens=False) == ["a b c d", " e"]


def test_each_side_can_be_turned_off_or_replaced():
    ours, theirs = pair()
    start, word, end = theirs.encode("Hi")
    for options, flags, right in [
        ({"bos": False}, ["--no-bos"], [word, end]),
        ({"eos": False}, ["--no-eos"], [start, word]),
        ({"add_special_tokens": False}, ["--no-bos", "--no-eos"], [word]),
        ({"bos": True, "eos": True}, ["--bos", "--eos"], [start, word, end]),
        ({"eos": "<pad>"}, ["--eos=<pad>"], [start, word, theirs.pad_token_id]),
    ]:
        assert model_input(ours, ["Hi"], **options) == [right]
        assert id_lines("-e", ROBERTA, *flags, stdin=b"Hi") == [right]
    assert "--no-bos" in failure("tokenize", "--bos", "--no-bos", code=2)


def test_the_other_commands(tmp_path):
    def output(*words):
        return run(*words, "-e", ROBERTA, stdin=b"a b c d e").stdout.decode()

    assert (output("count"), output("count", "--add-special-tokens")) == ("5\n", "7\n")
    assert '"tokens":7' in output("stats", "--json").replace(" ", "")
    assert '"tokens":6' in output("stats", "--json", "--no-eos").replace(" ", "")
    assert [output("chunk", "-n", 4, *off).count("\n") for off in ([], ["--no-bos"])] == [3, 2]
    output("tokenize", "-o", tmp_path)
    assert documents_of(tmp_path) == [pair()[1].encode("a b c d e")]


def test_a_text_that_has_its_own_tokens_gets_no_second_ones(tmp_path):
    ours, theirs = pair()
    inner = [text.removeprefix("<s>").removesuffix("</s>") for text in MARKED]
    right = theirs(inner)["input_ids"]
    assert model_input(ours, MARKED) == model_input(ours, MARKED, bos=True, eos=True) == right
    assert id_lines("-e", ROBERTA, "--allow-special", stdin=as_jsonl(MARKED)) == right
    huge = write(tmp_path, {"a.txt": f"<s>{'a b ' * 900_000}</s>"}) / "a.txt"
    [ids] = id_lines("-e", ROBERTA, "--allow-special", huge)
    assert (ids[0], ids[-1], ids.count(0), ids.count(2)) == (0, 2, 1, 1)
    as_text = ours.mapper()({"text": ["<s>Hi"]})["input_ids"][0].tolist()
    assert as_text == theirs.encode("<s>Hi", split_special_tokens=True)


@pytest.mark.parametrize("limit", [None, 2, 3, 4, 7])
def test_nothing_is_doubled_wherever_a_row_is_cut(limit):
    ours, theirs = pair()
    texts = list(tricky_texts(1, 600, atoms=6, extra=["<s>", "</s>"]))
    right = []
    for ids in theirs(texts, add_special_tokens=False)["input_ids"]:
        ids = ids if ids[:1] == [0] else [0, *ids]
        ids = ids[: limit and limit - 1]
        right.append(ids if ids[-1] == 2 else [*ids, 2])
    assert model_input(ours, texts, max_length=limit) == right


def test_one_token_that_both_starts_and_ends_a_text():
    gpt2, both = corebpe.get_encoding("gpt2"), {"bos": "<|endoftext|>", "eos": True}
    assert model_input(gpt2, ["a"]) == [[64]]
    found = model_input(gpt2, ["", "a<|endoftext|>"], **both)
    assert found == [[50256, 50256], [50256, 64, 50256]]
    assert model_input(gpt2, ["a\n"], eos="\n") == [[64, 198, 198]]


def test_a_mapper_of_an_earlier_release_gives_what_it_gave():
    bare, doubling = pickle.loads((DATA / "v4" / "mappers.pickle").read_bytes())
    assert bare({"text": ["ab"]})["input_ids"][0].tolist() == bare._core.encode_ordinary("ab")
    assert bare._core._template() != ([], [])
    assert doubling({"text": ["a<|endoftext|>"]})["input_ids"][0].tolist() == [64, 50256, 50256]


def test_an_end_token_that_no_file_names_is_not_guessed(tmp_path):
    file = spec(added_tokens=[added("<|endoftext|>"), added("<|im_end|>")])
    ours = pickle.loads(pickle.dumps(corebpe.from_file(write(tmp_path, {"tokenizer.json": file}))))
    listed = r'"<\|endoftext\|>", "<\|im_end\|>"'
    assert ours.eos_token_id is None and ours.pad_token_id == 4000
    with pytest.raises(ValueError, match=f"{listed}.*eos=TOKEN"):
        ours.mapper(eos=True)
    with pytest.raises(ValueError, match=listed):
        ours.render_chat([{"role": "user", "content": "a"}], chat_template="{{ eos_token }}")
    assert '"<|im_end|>"] ends' in failure("tokenize", "-e", tmp_path, "--eos", code=2)
    assert model_input(ours, [""], eos="<|im_end|>") == [[4001]]
    for named in (4001, [4001, 7]):
        write(tmp_path, {"config.json": {"eos_token_id": named}})
        assert corebpe.from_file(tmp_path).eos_token_id == 4001
    assert corebpe.get_encoding("qwen").eos_token_id == 151643
