"""An accelerated tokenizer is still the same object, which is changed, copied, saved and shared."""

import copy
import inspect
import json
import pickle
import pickletools
import sys
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import datasets
import pytest
import tokenizers
from datasets.fingerprint import Hasher
from transformers import PreTrainedTokenizerFast

import corebpe
from specs import spec
from support import DATA
from transformers_pairs import TEXTS, only_corebpe, pair, pair_from, shared_pair

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def test_the_classes_and_signatures_stay():
    plain, fast = shared_pair("smollm2")
    assert (type(fast), type(fast.backend_tokenizer)) == (type(plain), tokenizers.Tokenizer)
    for name in ("encode", "tokenize", "apply_chat_template"):
        ours, theirs = getattr(fast, name), getattr(plain, name)
        assert (inspect.signature(ours), ours.__doc__) == (
            inspect.signature(theirs),
            theirs.__doc__,
        )
        assert inspect.getfullargspec(ours) == inspect.getfullargspec(theirs)
    with pytest.raises(AssertionError, match="library was used"), only_corebpe():
        plain("Other tokenizers are as they were.")


def test_native_code_takes_the_back_end():
    plain, fast = shared_pair("smollm2")
    stream = tokenizers.decoders.DecodeStream(skip_special_tokens=True)
    assert "".join(stream.step(fast._tokenizer, id) or "" for id in fast.encode("hi 🦀")) == "hi 🦀"
    template = {
        "start_anchor": "<|im_start|>assistant\n",
        "fields": {"content": {"close": "<|im_end|>"}},
    }
    ids = plain.encode("Hello 🦀<|im_end|>")
    ours, theirs = (t.parse_response(ids, template, prefix="") for t in (fast, plain))
    assert ours == theirs and ours["content"] == "Hello 🦀"


def with_half_the_merges(tokenizer):
    model = json.loads(tokenizer.backend_tokenizer.to_str())["model"]
    merges = [tuple(merge) for merge in model["merges"][:25_000]]
    kept = {name: model[name] for name in ("continuing_subword_prefix", "end_of_word_suffix")}
    tokenizer.backend_tokenizer.model = tokenizers.models.BPE(model["vocab"], merges, **kept)


def test_changes_to_the_tokenizer_are_followed():
    plain, fast = pair("gpt2")
    for change in [
        lambda t: t.add_special_tokens({"mask_token": "<mask>"}),
        lambda t: t.backend_tokenizer.add_tokens(["ord"]),  # The vocabulary does not grow.
        with_half_the_merges,
        lambda t: setattr(t.backend_tokenizer, "normalizer", tokenizers.normalizers.NFKC()),
        lambda t: setattr(t.backend_tokenizer.pre_tokenizer, "add_prefix_space", True),
        lambda t: setattr(t, "add_eos_token", True),
        lambda t: setattr(t, "split_special_tokens", True),
        lambda t: setattr(t, "_tokenizer", tokenizers.Tokenizer.from_str(json.dumps(spec()))),
    ]:
        before = plain(TEXTS).data
        change(plain), change(fast)
        with only_corebpe():
            ours = fast(TEXTS).data, [fast.encode(text) for text in TEXTS]
        assert before != plain(TEXTS).data
        assert ours == (plain(TEXTS).data, plain(TEXTS)["input_ids"])


class Lowercase:
    def normalize(self, text):
        text.lowercase()


@pytest.mark.parametrize(
    ("normalizer", "reason"),
    [
        (tokenizers.normalizers.Nmt(), "Nmt"),
        (tokenizers.normalizers.Normalizer.custom(Lowercase()), "written in Python"),
    ],
    ids=["Nmt", "custom"],
)
def test_a_change_that_corebpe_cannot_follow_warns_once(normalizer, reason):
    plain, fast = pair_from(spec())
    plain.backend_tokenizer.normalizer = fast.backend_tokenizer.normalizer = normalizer
    with pytest.warns(UserWarning, match=reason) as caught:
        assert fast(TEXTS).data == fast(TEXTS).data == plain(TEXTS).data
        assert fast.tokenize("Éa") == plain.tokenize("Éa")
    assert len(caught) == 1


def test_a_tokenizer_that_keeps_changing_is_compiled_only_when_it_pays():
    plain, fast = pair_from(spec())
    for number in range(20):
        plain.add_tokens([f"<{number}>"]), fast.add_tokens([f"<{number}>"])
        assert fast.encode(f"a<{number}>") == plain.encode(f"a<{number}>")
    with pytest.raises(AssertionError, match="library was used"), only_corebpe():
        fast.encode("a word")
    with only_corebpe():
        fast.encode("a word" * 10_000)


@pytest.mark.parametrize("second", [None, "a second text " * 9], ids=["single", "pair"])
def test_each_thread_gets_its_own_settings(second):
    _, fast = shared_pair("roberta")

    def wrong_lengths(length):
        options = {"truncation": True, "max_length": length}
        outputs = (fast("many words " * 20, second, **options) for _ in range(1500))
        return sum({len(out["input_ids"]), len(out.word_ids())} != {length} for out in outputs)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(3) as pool:
            assert list(pool.map(wrong_lengths, [8, 16, 24])) == [0, 0, 0]
    finally:
        sys.setswitchinterval(interval)


def test_the_same_files_are_saved(tmp_path):
    for number, call in enumerate([{}, {"truncation": True, "max_length": 7, "padding": True}]):
        folders = tmp_path / f"plain{number}", tmp_path / f"fast{number}"
        for tokenizer, folder in zip(shared_pair("roberta"), folders, strict=True):
            tokenizer("a word", **call)
            tokenizer.save_pretrained(folder)
        plain, fast = ({f.name: f.read_bytes() for f in folder.iterdir()} for folder in folders)
        assert plain == fast


@pytest.mark.parametrize("how", [copy.copy, copy.deepcopy, lambda t: pickle.loads(pickle.dumps(t))])
def test_a_copy_is_accelerated_and_has_its_own_settings(how):
    plain, fast = pair_from(spec())
    copied = how(corebpe.accelerate(fast))
    plain.truncation_side = copied.truncation_side = "left"
    options = {"truncation": True, "max_length": 3}
    with only_corebpe():
        ours, of_original = copied(TEXTS, **options).data, fast(TEXTS, **options).data
    assert ours == plain(TEXTS, **options).data != of_original


def test_methods_that_others_set_are_kept():
    plain, fast = pair_from(spec())
    plain.encode = len
    assert corebpe.accelerate(plain).encode("four") == copy.copy(plain).encode("four") == 4

    # vLLM gives a tokenizer a class of its own.
    fast.__class__ = type("Cached", (type(fast),), {"tokenize": lambda self, text: [text]})
    assert fast.tokenize("a word") == ["a word"]


def test_patches_are_not_skipped():
    def results(tok):
        return tok("a word").data, tok.encode("a word"), tok.tokenize("a word")

    def with_patches(tok):
        kind, own = type(tok), tok._encode_plus
        with mock.patch.object(kind, "encode", side_effect=lambda text: [7]):
            yield tok.encode("a")
        stock = kind._encode_plus
        with mock.patch.object(kind, "_encode_plus", lambda t, *_, **k: stock(t, "b c")):
            yield results(tok)
        tok._encode_plus = lambda *_, **k: own("d e f")
        yield results(tok)
        tok._encode_plus = own
        tok.backend_tokenizer.enable_truncation(1)
        tok.set_truncation_and_padding = lambda **_: None
        yield results(tok)

    plain, fast = pair_from(spec())
    assert list(with_patches(fast)) == list(with_patches(plain))


def test_workers_and_the_datasets_cache():
    plain, fast = pair()
    before = Hasher.hash(fast)
    data = datasets.Dataset.from_dict({"text": TEXTS})
    mapped = data.map(lambda batch: fast(batch["text"]), batched=True, num_proc=2)
    assert list(mapped["input_ids"]) == plain(TEXTS)["input_ids"]
    fast(TEXTS, truncation=True, max_length=5)
    assert Hasher.hash(fast) == before


def test_the_vocabulary_and_merges_pickle_whole_and_in_one_piece():
    plain, fast = pair()
    stored = pickle.dumps(fast)
    copied = pickle.loads(stored)
    assert (copied._vocab, copied._merges) == (plain._vocab, plain._merges)
    assert sum(1 for _ in pickletools.genops(stored)) < len(plain._vocab) / 10
    before = Hasher.hash(fast)
    fast._vocab["!"] = fast._vocab.pop("!")
    assert Hasher.hash(fast) == before


def test_a_pickle_of_the_first_release_opens():
    kept = pickle.loads((DATA / "v1" / "packed.pickle").read_bytes())
    assert kept == {"_vocab": {"a": 0, "b": 1, "ab": 2}, "_merges": [("a", "b")]}
    backend = pickle.loads((DATA / "v1" / "accelerated.pickle").read_bytes())
    assert type(backend) is tokenizers.Tokenizer
    assert [row.ids for row in backend.encode_batch(["abb"])] == [[2, 1]]


def test_a_pickle_of_a_whole_accelerated_tokenizer_opens():
    tokenizer = pickle.loads((DATA / "v3" / "accelerated.pickle").read_bytes())
    with only_corebpe():
        assert tokenizer.encode("abb") == [2, 1]


def test_an_unsupported_tokenizer_comes_back_unchanged():
    backend = tokenizers.Tokenizer(tokenizers.models.WordLevel({"[UNK]": 0, "a": 1}))
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend)
    before = dict(vars(tokenizer))
    with pytest.warns(UserWarning, match="WordLevel") as caught:
        assert corebpe.accelerate(tokenizer) is tokenizer
    assert (len(caught), caught[0].filename) == (1, __file__)
    assert (vars(tokenizer), vars(tokenizer._tokenizer)) == (before, {})
    with pytest.warns(UserWarning, match="a str has no back end"):
        corebpe.accelerate("gpt2")
