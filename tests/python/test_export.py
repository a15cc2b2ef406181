"""Exported files, loaded by the libraries that they are for."""

import json
import shutil
import sys
from pathlib import Path

import pytest
import sentencepiece
import tiktoken
import tiktoken.load
from tokenizers import Tokenizer
from transformers import AutoTokenizer

import chats
import corebpe
import models
import reference
from command import contents, failure, needs_unix, run
from specs import added, byte_level, exported, load, spec, split, steps, with_tokenizers_1
from support import first_difference, right_ids, sample, tricky_texts
from test_sentencepiece import AT_HAND

MISTRAL = models.in_package("mistral_common", "data")
TEXTS = [*tricky_texts(5, 700, extra=["<|endoftext|>", "1234", " " * 19]), *sample(60)]


def auto(encoding, folder):
    encoding.export(folder)
    return AutoTokenizer.from_pretrained(folder)


def bare_ids(tokenizer, texts=TEXTS):
    return tokenizer(texts, add_special_tokens=False)["input_ids"]


@pytest.mark.long
@pytest.mark.parametrize("name", reference.NAMES)
def test_each_bundled_encoding_gives_tiktokens_ids_in_transformers(tmp_path, name):
    ours = corebpe.get_encoding(name)
    theirs = auto(ours, tmp_path)
    texts = [*TEXTS, " ".join(sorted(ours.special_tokens_set - {"<|reserved_200018|>"}))]
    right = [right_ids(name, text, allowed_special="all") for text in texts]
    assert first_difference(texts, theirs(texts)["input_ids"], right) is None
    assert first_difference(texts, theirs.batch_decode(right), ours.decode_batch(right)) is None
    assert (theirs.bos_token_id, theirs.eos_token_id) == (ours.bos_token_id, ours.eot_token)
    assert len(theirs) == ours.n_vocab
    again = corebpe.from_file(tmp_path)
    assert again.is_vectorized and again.encode_batch(texts, allowed_special="all") == right
    if name == "qwen":
        rendered = theirs.apply_chat_template(chats.chat("Hi"), tokenize=False)
        assert rendered == "<|im_start|>user\nHi<|im_end|>\n"


@pytest.mark.parametrize("name", models.ON_THE_HUB)
def test_a_model_from_the_hub_is_the_same_in_transformers(tmp_path, name):
    before = AutoTokenizer.from_pretrained(models.ON_THE_HUB[name])
    ours = corebpe.from_pretrained(models.ON_THE_HUB[name])
    after = auto(ours, tmp_path)
    # For SmolLM2, `before` leaves out a step of the file.
    original = Tokenizer.from_file(str(models.file(name)))
    original.no_truncation()
    original.no_padding()
    right = [row.ids for row in original.encode_batch(TEXTS)]
    assert first_difference(TEXTS, after(TEXTS)["input_ids"], right) is None
    assert after.get_vocab() == before.get_vocab()
    assert after.chat_template == before.chat_template
    # ModernBERT names neither of the two tokens that it puts around each text.
    unnamed = {"bos_token": "[CLS]", "eos_token": "[SEP]"} if name == "modernbert" else {}
    assert after.special_tokens_map == before.special_tokens_map | unnamed
    assert set(after.all_special_tokens) == set(before.all_special_tokens)
    for setting in ("model_max_length", "padding_side", "clean_up_tokenization_spaces"):
        assert getattr(after, setting) == getattr(before, setting)
    pair = after.backend_tokenizer.encode("a  b", " c")
    right = original.encode("a  b", " c")
    assert (pair.ids, pair.type_ids, pair.offsets) == (right.ids, right.type_ids, right.offsets)


@pytest.mark.long
@pytest.mark.parametrize(
    "path",
    [
        *models.at_hand("tokenizer.json"),
        *models.at_hand("tiktoken.model"),
        MISTRAL / "tekken_240718.json",
        *(
            Path(sys.prefix, "gguf", f"ggml-vocab-{n}.gguf")
            for n in ("llama-spm", "llama-bpe", "gemma-4")
        ),
    ],
    ids=lambda path: f"{path.parent.name}/{path.name}",
)
def test_other_files_keep_their_ids_and_their_start_token(tmp_path, path):
    ours = corebpe.from_file(path)
    theirs, right = auto(ours, tmp_path), ours.encode_batch(TEXTS, allowed_special="all")
    assert first_difference(TEXTS, bare_ids(theirs), right) is None
    assert (theirs.bos_token_id, theirs.eos_token_id) == (ours.bos_token_id, ours.eos_token_id)
    assert corebpe.from_file(tmp_path).encode_batch(TEXTS, allowed_special="all") == right


@pytest.mark.parametrize("path", [MISTRAL / "tokenizer.model.v1", *AT_HAND], ids=str)
def test_a_sentencepiece_model_gives_the_ids_of_sentencepiece(tmp_path, path):
    ours, original = corebpe.from_file(path), sentencepiece.SentencePieceProcessor(str(path))
    refusals = {
        "grok-1": "would find the added token .* at other places",
        "internlm2": "same score",
        "bpemb-en": "character map",
    }
    if refusal := refusals.get(models.label(path)):
        with pytest.raises(ValueError, match=refusal):
            ours.export(tmp_path)
        return
    texts = [*TEXTS, *("a" + " " * count + "b" for count in range(70))]
    theirs, right = auto(ours, tmp_path), original.encode(texts)
    assert first_difference(texts, bare_ids(theirs, texts), right) is None
    assert first_difference(texts, theirs.batch_decode(right), original.decode(right)) is None


def test_a_file_of_tokenizers_1_is_translated(tmp_path):
    digits = {"type": "Digits", "individual_digits": False}
    given = spec(pre_tokenizer=steps(digits, byte_level(regex=True)), added_tokens=[added("<a>")])
    [(path, right, _)] = with_tokenizers_1(tmp_path, [given], TEXTS[:300])
    theirs = exported(corebpe.from_file(path), tmp_path / "out")
    assert [row.ids for row in theirs.encode_batch(TEXTS[:300])] == right


def test_chat_templates_and_their_named_tokens_are_kept(tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    load(folder, spec(added_tokens=[added("<s>"), added("<img>"), added("<end>")]))
    templates = {"default": "{{ bos_token }}{{ image_token }}{{ eos_token }}\r\n", "tool_use": "T"}
    settings = {"eos_token": "<end>", "extra_special_tokens": {"image_token": "<img>"}}
    settings |= {"chat_template": [{"name": n, "template": t} for n, t in templates.items()]}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    ours = corebpe.from_file(folder)
    theirs = auto(ours, tmp_path / "out")
    assert theirs.chat_template == templates
    assert theirs.apply_chat_template(chats.chat("a"), tokenize=False) == "<img><end>"
    assert corebpe.from_file(tmp_path / "out").render_chat(chats.chat("a")) == "<img><end>"


def test_an_extended_chat_model_is_the_same_in_transformers(tmp_path):
    ours = chats.ours().with_tokens(["<|tool|>"]).extend(["qzxj qzxj"], 2)
    theirs, messages = auto(ours, tmp_path), chats.chat("qzxj qzxj", "Yes")
    assert theirs.apply_chat_template(messages)["input_ids"] == ours.encode_chat(messages)
    assert (theirs.eos_token, theirs.pad_token) == ("<|im_end|>", "<|endoftext|>")
    theirs.add_tokens(["<later>"])
    assert theirs.convert_tokens_to_ids(["<|tool|>", "<later>"]) == [
        chats.ours().n_vocab,
        ours.n_vocab,
    ]


@pytest.mark.parametrize(
    "pattern", [r"[a-z]+|\s+$", r"\w+|\s+|[^\w\s]+", r"^\W|\$|\p{L}+|\d{1,2}+"]
)
def test_odd_ranks_and_patterns_that_oniguruma_reads_differently(tmp_path, tiny, pattern):
    tiny["mergeable_ranks"] |= {b"xyz": 301}
    tiny |= {"pat_str": pattern, "special_tokens": {"<a>": 280, "<b>": 3_000_000}}
    texts = list(tricky_texts(0, 300, extra=["xyz", "abc", "ab\u200dc", "  \n", "<a>", "<b>"]))
    theirs = exported(corebpe.Encoding(**tiny), tmp_path).encode_batch(texts)
    right = tiktoken.Encoding(**tiny).encode_batch(texts, allowed_special="all")
    assert [row.ids for row in theirs] == right


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"special_tokens": {"<a>": 400, "<b>": 400}}, "share the id 400"),
        ({"special_tokens": {"ab": 400}}, 'would both be written "ab"'),
        ({"mergeable_ranks": {b"a": 0}}, "some bytes have no token"),
        ({"pat_str": r"(a)\1|."}, "may mean something else"),
    ],
)
def test_what_a_tokenizer_json_cannot_express_is_refused(tmp_path, tiny, change, message):
    with pytest.raises(ValueError, match=f"cannot express this tokenizer exactly.*{message}"):
        corebpe.Encoding(**tiny | change).export(tmp_path / "out")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["cl100k_base", "gpt2 of the Hub", "trained"])
def test_tiktoken_loads_a_rank_file(tmp_path, name, monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")
    if name == "trained":
        corebpe.train(sample(50), 900, special_tokens=["<|endoftext|>"]).export(tmp_path)
    source = {"gpt2 of the Hub": models.file("gpt2"), "trained": tmp_path}.get(name, name)
    run("export", "-e", source, "-o", tmp_path, "--format", "tiktoken")
    ranks = tiktoken.load.load_tiktoken_bpe(str(tmp_path / "ranks.tiktoken"))
    settings = json.loads((tmp_path / "encoding.json").read_bytes())
    theirs = tiktoken.Encoding("theirs", mergeable_ranks=ranks, **settings)
    ours = corebpe.get_encoding(name) if source == name else corebpe.from_file(source)
    right = ours.encode_batch(TEXTS, allowed_special="all")
    assert first_difference(TEXTS, theirs.encode_batch(TEXTS, allowed_special="all"), right) is None


def test_what_a_rank_file_cannot_express_is_refused(tmp_path):
    whole = spec(pre_tokenizer=byte_level(regex=True))
    swapped = spec(pre_tokenizer=byte_level(regex=True))
    swapped["model"]["merges"][:2] = swapped["model"]["merges"][1::-1]
    unmerged = spec(pre_tokenizer=byte_level(regex=True))
    del unmerged["model"]["merges"][-1]
    for given, message in [
        (whole | {"normalizer": {"type": "NFC"}}, "normalizes"),
        (whole | {"added_tokens": [added("<a>", lstrip=True)]}, "text around it"),
        (spec(pre_tokenizer=byte_level(True, True)), "just one pattern"),
        (spec(pre_tokenizer=steps(split("a+"), byte_level())), "drop what it does not match"),
        (swapped, "order of its ids"),
        (unmerged, "no merge makes"),
    ]:
        with pytest.raises(ValueError, match=f"a rank file cannot express.*{message}"):
            load(tmp_path, given).export(tmp_path / "out", format="tiktoken")


def test_a_model_is_replaced_only_on_request_and_then_wholly(tmp_path, tiny):
    ours, folder = (
        corebpe.Encoding(**tiny),
        Path(shutil.copytree(chats.folder(), tmp_path / "model")),
    )
    (folder / "additional_chat_templates").mkdir()
    for name in (
        "chat_template.jinja",
        "additional_chat_templates/a.jinja",
        "vocab.json",
        "old_ids.json",
        "config.json",
    ):
        (folder / name).write_text("{}")
    before = contents(folder)
    with pytest.raises(FileExistsError, match=r"tokenizer.json: .*`overwrite`"):
        ours.export(folder)
    assert "--overwrite" in failure("export", "-e", "gpt2", "-o", folder)
    with pytest.raises(ValueError, match="cannot express"):
        corebpe.Encoding(**tiny | {"pat_str": r"(a)\1"}).export(folder, overwrite=True)
    assert contents(folder) == before

    ours.export(folder, overwrite=True)
    left = {name for name, is_file in contents(folder).items() if is_file}
    assert left == {"config.json", "tokenizer.json", "tokenizer_config.json"}
    assert corebpe.from_file(folder).encode("abc") == [257]


@needs_unix
def test_a_full_disk_leaves_the_earlier_model_whole(tmp_path, tiny):
    import resource

    corebpe.Encoding(**tiny).export(tmp_path)
    before, limit = contents(tmp_path), (resource.RLIMIT_FSIZE, (100_000, 100_000))
    job = ["export", "-e", "gpt2", "-o", tmp_path, "--overwrite"]
    assert "too large" in failure(*job, preexec_fn=lambda: resource.setrlimit(*limit))
    assert contents(tmp_path) == before
