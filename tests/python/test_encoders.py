"""Real WordPiece and Unigram models, against tokenizers and transformers."""

import functools
import itertools
import json
import pickle
import random
import shutil

import pytest
import sentencepiece
from tokenizers import Tokenizer
from transformers import AutoTokenizer

import corebpe
import models
from folders import as_both_versions, model_input, write
from specs import exported, with_tokenizers_1
from support import (
    DATA,
    elsewhere,
    every_character,
    first_difference,
    ids_of,
    rows,
    run_script,
    sample,
    tricky_texts,
)

EXTRA = [
    *["##", "##ing", "▁", "İ", "ẞ", "ΑΣ", "É", "²", "™", "\u0600", "\u0958", "\u093c", "\u3099"],
    *["\U0001d165", "\U0001d16d", "\u302e", "\U0001e944", "\x0b", "\x85", "\ufffd", "\r", "000"],
    *["＜s＞", "<s>", "</s>", "<unk>", "<mask>", "[UNK]", "[MASK]", "[SEP]", "a" * 99, "ab" * 600],
]


@functools.cache
def both(model):
    theirs = Tokenizer.from_file(str(models.file(model)))
    theirs.no_padding()
    theirs.no_truncation()
    return corebpe.from_file(models.file(model)), theirs


def check_ids(ours, theirs, texts):
    expected = [row.ids for row in theirs.encode_batch_fast(texts, add_special_tokens=False)]
    found = rows(ours.encode_batch_flat(texts, allowed_special="all"))
    assert first_difference(texts, found, expected) is None
    return expected


@pytest.mark.parametrize("model", [*models.WORD_PIECE, *models.UNIGRAM])
def test_ids_and_decoding(model):
    ours, theirs = both(model)
    assert ours.is_vectorized and ours.n_vocab == theirs.get_vocab_size()
    texts = [*tricky_texts(1, 3000, extra=EXTRA), *sample(300)]
    expected = check_ids(ours, theirs, texts)
    rng = random.Random(0)
    some = [*range(min(1100, ours.n_vocab)), *rng.sample(range(ours.n_vocab), 1000)]
    expected += [rng.choices(some, k=3) for _ in range(3000)] + [list(range(ours.n_vocab))]
    for skips in (False, True):
        assert ours.decode_batch(expected, skip_special=skips) == theirs.decode_batch(
            expected, skips
        )
    for ids in expected[-500:-1]:
        stream = ours.decode_stream()
        assert "".join(map(stream.step, ids)) + stream.flush() == theirs.decode(ids, False)


@pytest.mark.long
@pytest.mark.parametrize("model", ["bert", "bert-multilingual", "xlm-r"])
def test_every_code_point(model):
    ours, theirs = both(model)
    check_ids(ours, theirs, every_character(" ", 0x110000))
    for between in ("a a", " ²", "\u0301 ", "\U0001d16d\U0001d165 \U0001d16d"):
        check_ids(ours, theirs, every_character(between))


@pytest.mark.parametrize("model", ["bert", "bert-cased", "xlm-r", "flan-t5"])
def test_a_text_is_cut_only_where_that_is_safe(model):
    ours, theirs = both(model)
    long = "".join(tricky_texts(2, 6000, extra=EXTRA)) + "".join(sample(60))
    [expected] = check_ids(ours, theirs, [long])
    assert ours.count(long, allowed_special="all") == len(expected)
    for text in tricky_texts(3, 1500, atoms=100, extra=EXTRA):
        ids = theirs.encode(text, add_special_tokens=False).ids
        for most in (1, 7, 12):
            assert ours.encode(text, allowed_special="all", max_tokens=most) == ids[:most], text
        assert ours.count(ours.truncate(text, 5)) <= 5
        chunks = ours.chunks(text, 12, with_offsets=True)
        assert "".join(chunk.text for chunk in chunks) == text
        assert all(
            chunk.tokens == ours.count(chunk.text) <= 10 + (model == "flan-t5") for chunk in chunks
        ), text


@pytest.mark.parametrize("model", ["bert", "bert-cased"])
def test_offsets(model):
    ours, theirs = both(model)
    for text in [*tricky_texts(4, 1000), *sample(50)]:
        right = theirs.encode(text, add_special_tokens=False)
        assert ours.encode_with_offsets(text) == (right.ids, right.offsets), text


def test_text_that_spells_a_special_token_stays_text():
    """tokenizers finds these in the model's vocabulary even when it is told not to."""
    ours, theirs = both("xlm-r")
    original = sentencepiece.SentencePieceProcessor(
        str(models.file("xlm-r", "sentencepiece.bpe.model"))
    )
    for text in ("a </s> b", "a</s>", "＜s＞ <pad>", "<s>" * 500):
        for _ in range(2):
            assert ours.encode_ordinary(text) == [id + 1 for id in original.encode(text)]
            assert ours.encode(text, allowed_special="all") == theirs.encode(text).ids[1:-1]
        assert ours.encode_with_offsets(text)[0] == ours.encode_ordinary(text)


@pytest.mark.parametrize("model", ["minilm", "mpnet", "t5", "flan-t5", "xlm-r"])
def test_storing_and_exporting(tmp_path, model):
    ours, (_, theirs) = corebpe.from_pretrained(models.NAMES[model]), both(model)
    texts = [*tricky_texts(5, 500), *sample(50)]
    ours.save(tmp_path / "saved")
    for copy in (pickle.loads(pickle.dumps(ours)), tmp_path / "saved"):
        assert elsewhere(ids_of, copy, texts) == ids_of(ours, texts)
    again = exported(ours, tmp_path / "exported")
    assert json.loads(again.to_str())["model"] == json.loads(theirs.to_str())["model"]
    for one, other in zip(
        *(t.encode_batch(list(itertools.pairwise(texts))) for t in (again, theirs)),
        strict=True,
    ):
        assert (one.ids, one.type_ids) == (other.ids, other.type_ids)
        assert again.decode(one.ids) == theirs.decode(one.ids)
    assert corebpe.from_file(tmp_path / "exported").max_length == ours.max_length
    results = [
        AutoTokenizer.from_pretrained(at)("a", "b")
        for at in (tmp_path / "exported", models.NAMES[model])
    ]
    assert results[0].data == results[1].data
    with pytest.raises(ValueError, match="only a BPE can be extended"):
        ours.extend(texts, 10)
    with pytest.raises(ValueError, match="a rank file cannot express"):
        ours.export(tmp_path / "ranks", format="tiktoken")


@pytest.mark.parametrize("model", ["bert", "t5"])
def test_a_later_process_maps_the_tables(tmp_path, model):
    source = """
        import sys, corebpe
        enc = corebpe.from_file(sys.argv[1])
        is_mapped = sys.platform != "linux" or ".tables" in open("/proc/self/maps").read()
        print(is_mapped, enc.encode("Héllo, unaffable 文 wörld"))
    """
    expected = both(model)[1].encode("Héllo, unaffable 文 wörld", add_special_tokens=False).ids
    for _ in range(2):
        env = {"COREBPE_CACHE_DIR": str(tmp_path / "cache")}
        assert (
            run_script(tmp_path, source, models.file(model), env=env).strip() == f"True {expected}"
        )


@pytest.mark.parametrize(
    ("model", "limit"),
    [
        ("bert", 512),
        ("minilm", 256),
        ("mpnet", 384),
        ("reranker", 512),
        ("xlm-r", 512),
        ("t5", 512),
        ("multilingual-minilm", 128),
        ("gpt2", 1024),
    ],
)
def test_a_model_by_name(model, limit):
    ours, theirs = (
        corebpe.from_pretrained(name := models.NAMES[model]),
        AutoTokenizer.from_pretrained(name),
    )
    texts = [*tricky_texts(6, 300), *sample(30)]
    # transformers 5 builds T5's model anew, from scores that it reads exactly.
    assert model_input(ours, texts) == [row.ids for row in both(model)[1].encode_batch(texts)]
    assert model == "t5" or model_input(ours, texts) == theirs(texts)["input_ids"]
    assert model_input(corebpe.from_pretrained(theirs), texts) == theirs(texts)["input_ids"]
    assert ours.max_length == limit
    assert model == "gpt2" or ours.pad_token_id == theirs.pad_token_id
    chunks = ours.chunks("".join(sample(10)))
    assert 0.9 * limit < max(map(len, theirs(chunks)["input_ids"])) <= limit


@pytest.mark.long
def test_folders_with_only_a_vocab_txt(tmp_path):
    cased, uncased, mpnet = (
        models.file(m, "vocab.txt").read_bytes() for m in ("bert-cased", "bert", "mpnet")
    )
    bert = {"model_type": "bert", "max_position_embeddings": 64}
    as_json = {"tokenizer.json": models.file("bert").read_bytes()}
    folders = [
        write(tmp_path / str(number), files)
        for number, files in enumerate(
            [
                {"vocab.txt": uncased, "config.json": bert},
                {
                    "vocab.txt": cased,
                    "config.json": bert,
                    "tokenizer_config.json": {"do_lower_case": False},
                },
                {
                    "vocab.txt": uncased,
                    "tokenizer_config.json": {
                        "tokenizer_class": "DistilBertTokenizer",
                        "strip_accents": False,
                        "tokenize_chinese_chars": False,
                    },
                },
                {
                    "vocab.txt": mpnet,
                    "tokenizer_config.json": {"tokenizer_class": "MPNetTokenizer"},
                },
                {
                    "vocab.txt": uncased,
                    "config.json": bert,
                    "added_tokens.json": {"covid19": 30522},
                },
                as_json | {"config.json": bert, "tokenizer_config.json": {"do_lower_case": False}},
            ]
        )
    ]
    texts = [*tricky_texts(7, 300, extra=["[MASK]", "[CLS]", "COVID19"]), *sample(20)]
    for folder, (old, new) in zip(folders, as_both_versions(tmp_path, folders, texts), strict=True):
        ours = corebpe.from_file(folder)
        assert model_input(ours, texts, add_special_tokens=False) == old["bare"] == new["bare"]
        assert ours.encode_batch_padded(["a"], text_pairs=["b"])[0].tolist() == [new["pair"]]
        assert (ours.pad_token_id, ours.n_vocab) == (new["pad"], new["size"])
    assert corebpe.from_file(folders[0]).max_length == 64


def test_a_vocab_txt_as_people_save_it(tmp_path):
    clean = models.file("bert", "vocab.txt").read_bytes()
    texts = list(tricky_texts(8, 200))
    expected = [row.ids for row in both("bert")[1].encode_batch(texts)]
    variants = [
        clean,
        b"\xef\xbb\xbf" + clean,
        clean.replace(b"\n", b"\r\n"),
        clean + b"\n  \n\n",
        clean[:-1],
    ]
    for number, contents in enumerate(variants):
        folder = write(tmp_path / str(number), {"vocab.txt": contents})
        for path in (folder, folder / "vocab.txt"):
            assert model_input(ours := corebpe.from_file(path), texts) == expected
            assert ours.n_vocab == 30522
    shutil.copy(folder / "vocab.txt", tmp_path / "bert-base-uncased-vocab.txt")
    assert (
        model_input(corebpe.from_file(tmp_path / "bert-base-uncased-vocab.txt"), texts) == expected
    )


def test_a_vocab_txt_that_is_in_doubt(tmp_path):
    clean, cased = (
        models.file(model, "vocab.txt").read_bytes() for model in ("bert", "bert-cased")
    )
    cases = {
        "do_lower_case": {"vocab.txt": cased},
        "does more than its files say": {
            "vocab.txt": clean,
            "tokenizer_config.json": {"tokenizer_class": "BertJapaneseTokenizer"},
        },
        "esm": {"vocab.txt": clean, "config.json": {"model_type": "esm"}},
        "line 2 .* blank": {"vocab.txt": clean.replace(b"\n", b"\n\n")},
        "line 3 is not UTF-8": {"vocab.txt": b"[PAD]\n[UNK]\n\xe9\n"},
        r"no line is \[UNK\]": {"vocab.txt": clean[:100]},
        r"no line is .\[(CLS|SEP)\]": {"vocab.txt": clean[: clean.index(b"[CLS]")]},
    }
    for number, (message, files) in enumerate(cases.items()):
        with pytest.raises(ValueError, match=rf"vocab\.txt.*{message}"):
            corebpe.from_file(write(tmp_path / str(number), files))


@pytest.mark.long
def test_files_of_tokenizers_1(tmp_path):
    specs = [json.loads(models.file(model).read_bytes()) for model in ("bert", "t5", "flan-t5")]
    texts = [*tricky_texts(9, 1500, extra=EXTRA), *every_character("a a"), *sample(50)]
    for path, expected, decoded in with_tokenizers_1(tmp_path, specs, texts):
        ours = corebpe.from_file(path)
        assert (
            first_difference(texts, ours.encode_batch(texts, allowed_special="all"), expected)
            is None
        )
        assert ours.decode_batch(expected) == decoded


@pytest.mark.parametrize("side", ["left", "right"])
def test_truncating_passes_over_a_long_unknown_word(side):
    """Its first hundred letters have many tokens, and the whole word has one."""
    ours, word = both("bert")[0], "ACGT" * 100_000
    assert ours.truncate(f"a b c d {word} a b c d", 6, side=side).split() in (
        ["a", "b", "c", "d", word, "a"],
        ["d", word, "a", "b", "c", "d"],
    )


def test_a_folder_that_only_its_class_can_read_is_refused(tmp_path):
    original = models.file("xlm-r", "sentencepiece.bpe.model").read_bytes()
    config = {"config.json": {"model_type": "xlm-roberta"}, "tokenizer_config.json": {}}
    translating = {"tokenizer_config.json": {"tokenizer_class": "MBart50TokenizerFast"}}
    for number, files in enumerate(
        [
            config | {"sentencepiece.bpe.model": original},
            config | {"tokenizer.model": original},
            translating | {"tokenizer.json": (DATA / "v6" / "unigram.json").read_bytes()},
        ]
    ):
        with pytest.raises(ValueError, match="AutoTokenizer, and pass that"):
            corebpe.from_file(write(tmp_path / str(number), files))
    named = corebpe.from_file(tmp_path / "0" / "sentencepiece.bpe.model")
    assert named.encode("a b") == sentencepiece.SentencePieceProcessor(model_proto=original).encode(
        "a b"
    )


def test_limits_and_settings_of_sentence_transformers(tmp_path):
    def load(settings, **files):
        files = {f"{name}.json": contents for name, contents in files.items()}
        files["tokenizer_config.json"] = settings | {"do_lower_case": False}
        folder = write(tmp_path / str(len([*tmp_path.iterdir()])), files)
        shutil.copy(models.file("bert-cased"), folder)
        return corebpe.from_file(folder)

    positions = {"model_type": "bert", "max_position_embeddings": 512}
    assert load({"max_len": 128}).max_length == 128
    assert load({"model_max_length": 1e30}).max_length is None
    assert load({"model_max_length": 1024}, config=positions).max_length == 512
    lowercasing = load({}, sentence_bert_config={"max_seq_length": 64, "do_lower_case": True})
    assert lowercasing.encode("London") == both("bert-cased")[1].encode("london").ids[1:-1]


@pytest.mark.parametrize("model", ["bert", "t5"])
def test_added_tokens_are_found_as_transformers_finds_them(tmp_path, model):
    theirs, text = AutoTokenizer.from_pretrained(models.NAMES[model]), "a COVID19x b ｃovid19x"
    theirs.add_tokens(["covid19x"])
    ours = corebpe.from_pretrained(models.NAMES[model]).with_tokens(["covid19x"], special=False)
    assert ours.encode(text, add_special_tokens=True) == theirs.encode(text)
    assert exported(ours, tmp_path).encode(text).ids == theirs.encode(text)
