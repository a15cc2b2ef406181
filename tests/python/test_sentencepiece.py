"""SentencePiece's own files, against sentencepiece."""

import io
import pickle
import random
import shutil

import pytest
import sentencepiece
from sentencepiece.sentencepiece_model_pb2 import ModelProto

import corebpe
import models
from support import elsewhere, every_character, first_difference, ids_of, sample, tricky_texts

OF_MISTRAL = sorted(models.in_package("mistral_common", "data").glob("*.model.v*"))
AT_HAND = models.at_hand("tokenizer.model")
EXTRA = ["▁", "<s>", "[INST]", "[REF]", "[REFERENCE_DOC_1]", "<0x41>", " " * 14, " " * 1500, "<x>"]


def check(path, texts):
    ours, theirs = corebpe.from_file(path), sentencepiece.SentencePieceProcessor(str(path))
    assert ours.n_vocab == len(theirs)
    roles = [None if id < 0 else id for id in (theirs.bos_id(), theirs.eos_id())]
    assert [ours.bos_token_id, ours.eos_token_id] == roles
    expected = theirs.encode(texts)
    assert first_difference(texts, ours.encode_ordinary_batch(texts), expected) is None
    assert first_difference(texts, ours.decode_batch(expected), theirs.decode(expected)) is None

    rng, pieces = random.Random(0), ["▁", "<0x20>", "<0xE4>", "<0xB8>", "<0x41>", "<unk>", "<s>"]
    for _ in range(1000):
        some = [*map(theirs.piece_to_id, pieces), *rng.sample(range(len(theirs)), 3)]
        ids = rng.choices(some, k=4)
        stream = ours.decode_stream()
        assert ours.decode(ids) == "".join(map(stream.step, ids)) + stream.flush()
        assert ours.decode(ids) == theirs.decode(ids), ids
    return ours, theirs


@pytest.mark.parametrize("path", [*OF_MISTRAL, *AT_HAND], ids=str)
def test_real_models(path):
    runs = ["a" + " " * count + "b" for count in range(70)]
    texts = [*tricky_texts(1, 1500, extra=EXTRA), *runs, "".join(sample(100)), *sample()]
    ours, theirs = check(path, texts)
    assert ours.is_vectorized
    assert elsewhere(ids_of, pickle.loads(pickle.dumps(ours)), runs) == ids_of(ours, runs)
    start, end = theirs.id_to_piece([1, 2])
    assert ours.encode(f"{start}a{end} b", allowed_special="all") == [
        *[1, *theirs.encode("a")],
        *[2, *theirs.encode(" b")],
    ]
    for text in texts[:300]:
        ids, spans = ours.encode_with_offsets(text)
        covered = "".join(text[start:end] for start, end in dict.fromkeys(spans))
        assert len(ids) == len(spans)
        assert covered == text or models.label(path) == "bpemb-en"


@pytest.mark.parametrize(
    ("model", "name"), [("t5", "spiece.model"), ("xlm-r", "sentencepiece.bpe.model")]
)
def test_real_unigram_models(tmp_path, model, name):
    """The long text shows that sentencepiece rounds its sums, and restarts large ones."""
    path = shutil.copy(models.file(model, name), tmp_path)
    texts = [
        *tricky_texts(1, 1500, extra=EXTRA),
        *every_character("\u0301"),
        "".join(sample(200)),
        *sample(),
    ]
    ours, _ = check(path, texts)
    assert elsewhere(ids_of, pickle.loads(pickle.dumps(ours)), texts[:99]) == ids_of(
        ours, texts[:99]
    )
    with pytest.raises(ValueError, match="sentencepiece rounds"):
        ours.export(tmp_path / "exported")


def trained(path, change=lambda model: None, **options):
    written = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(text.replace("文", "") for text in tricky_texts(0, 1000)),
        model_writer=written,
        minloglevel=2,
        **{"model_type": "bpe", "vocab_size": 500, "normalization_rule_name": "identity"} | options,
    )
    model = ModelProto.FromString(written.getvalue())
    change(model)
    path.write_bytes(model.SerializeToString())
    return path


@pytest.mark.long
@pytest.mark.parametrize("byte_fallback", [False, True])
@pytest.mark.parametrize("add_dummy_prefix", [False, True])
@pytest.mark.parametrize("remove_extra_whitespaces", [False, True])
@pytest.mark.parametrize(
    ("kind", "rule"),
    [("bpe", "identity"), ("bpe", "nmt_nfkc_cf"), ("unigram", "identity"), ("unigram", "nmt_nfkc")],
)
def test_settings(tmp_path, kind, rule, byte_fallback, add_dummy_prefix, remove_extra_whitespaces):
    path = trained(
        tmp_path / "a.model",
        byte_fallback=byte_fallback,
        add_dummy_prefix=add_dummy_prefix,
        remove_extra_whitespaces=remove_extra_whitespaces,
        model_type=kind,
        normalization_rule_name=rule,
        split_by_whitespace=False,
        user_defined_symbols=["<x>", "▁<x>", "\t", "-▁", "Ａ1", "\u0301½"],
    )
    long = "".join(tricky_texts(3, 4000, extra=EXTRA))
    ours, theirs = check(path, [*tricky_texts(2, 1000, extra=EXTRA), long])
    # A text is never cut for a Unigram, so each call encodes all of it.
    expected, step = theirs.encode(long), 13 if kind == "bpe" else 1300
    assert all(ours.encode(long, max_tokens=n) == expected[:n] for n in range(1, 3000, step))


@pytest.mark.parametrize("byte_fallback", [False, True])
def test_tied_scores_and_tokens_of_unknown_characters(tmp_path, byte_fallback):
    def extend(model):
        for piece in model.pieces:
            piece.score = piece.score // 40
        for text in ("文中", "文文", "Z文", "a文中"):
            model.pieces.add(piece=text, score=0)

    path = trained(tmp_path / "a.model", extend, byte_fallback=byte_fallback)
    check(path, list(tricky_texts(2, 1500, extra=["文", "文中", "Z", "a" * 1500])))


@pytest.mark.parametrize("byte_fallback", [False, True])
def test_nul_and_spaces_in_tokens(tmp_path, byte_fallback):
    def extend(model):
        for text in ("  ", "a b"):
            model.pieces.add(piece=text, type=4)
        if byte_fallback:
            model.pieces.add(piece="\0", score=-1)

    options = {"byte_fallback": byte_fallback, "remove_extra_whitespaces": False}
    path = trained(tmp_path / "a.model", extend, **options)
    ours, theirs = check(path, list(tricky_texts(2, 500, extra=["\0", "  ", "a b"])))
    assert ours.decode([500, 501]) == theirs.decode([500, 501])


@pytest.mark.parametrize(
    ("change", "options"),
    [
        (lambda model: model.pieces[0].ClearField("score"), {}),
        (lambda _: None, {"unk_piece": "u" * 200}),
    ],
)
def test_a_model_that_starts_unusually(tmp_path, change, options):
    check(trained(tmp_path / "a.model", change, **options), list(tricky_texts(2, 50)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model_type": "char"}, "word or character model"),
        (
            {
                "change": lambda model: setattr(
                    model.denormalizer_spec, "precompiled_charsmap", b"a"
                )
            },
            "rewrite decoded text",
        ),
        (
            {
                "change": lambda model: setattr(
                    model.normalizer_spec, "precompiled_charsmap", b"abcde"
                )
            },
            "character map is damaged: byte 0",
        ),
        ({"treat_whitespace_as_suffix": True}, "treat_whitespace_as_suffix"),
        ({"change": lambda model: setattr(model.pieces[9], "type", 5)}, "unused token"),
        ({"change": lambda model: model.pieces.add(piece="a b", type=4)}, "removes extra spaces"),
    ],
)
def test_what_is_refused_is_named(tmp_path, options, message):
    with pytest.raises(ValueError, match=f"a.model: .*{message}"):
        corebpe.from_file(trained(tmp_path / "a.model", **options))


def test_a_file_that_is_cut_anywhere_is_refused(tmp_path):
    whole = trained(tmp_path / "a.model").read_bytes()
    for end in [*range(1, 100), *range(len(whole) - 200, len(whole))]:
        (tmp_path / "a.model").write_bytes(whole[:end])
        with pytest.raises(ValueError, match=r"a\.model"):
            corebpe.from_file(tmp_path / "a.model")
