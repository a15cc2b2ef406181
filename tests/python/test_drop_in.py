"""corebpe in the place of tiktoken."""

import inspect
import os
import shutil
import subprocess
import sys

import pytest
import tiktoken

import corebpe
import reference
from support import elsewhere, ids_of, own_tests_of, right_ids, run_script, sample, tricky_texts


def outcome(function, *arguments, **options):
    try:
        result = function(*arguments, **options)
    except Exception as error:
        return type(error)
    return result.tolist() if hasattr(result, "tolist") else result


def test_every_name_and_parameter_is_there():
    modules = [(getattr(tiktoken, n), getattr(corebpe, n)) for n in ("load", "model", "registry")]
    for theirs, ours in [(tiktoken.Encoding, corebpe.Encoding), *modules]:
        for name, function in inspect.getmembers(theirs, inspect.isfunction):
            if function.__module__.startswith("tiktoken") and (name[0] != "_" or "encode" in name):
                wanted = list(inspect.signature(function).parameters)
                found = list(inspect.signature(getattr(ours, name)).parameters)
                assert found[: len(wanted)] == wanted, name


def test_the_native_methods_act_as_methods(monkeypatch):
    class Shouting(corebpe.Encoding):
        def encode(self, text, **options):
            return super().encode(text.upper(), **options)

    ranks = {b"a": 0, b"A": 1}
    shouting = Shouting("s", pat_str=".", mergeable_ranks=ranks, special_tokens={"A": 2})
    assert shouting.encode("a", allowed_special="all") == [2]
    assert shouting.encode("a", disallowed_special=None) == [1]
    assert corebpe.Encoding.encode_ordinary(shouting, text="aA") == [0, 1]
    with pytest.raises(ValueError, match="disallowed"):
        shouting.encode("a")
    with pytest.raises(TypeError):
        corebpe.Encoding.encode(object(), "a")
    assert corebpe.Encoding.encode.__doc__.startswith("The ids of `text`.")
    assert inspect.signature(shouting.encode_ordinary).parameters.keys() == {
        "text",
        "add_special_tokens",
    }
    monkeypatch.setattr(corebpe.Encoding, "encode_ordinary", lambda self, text: [9])
    assert shouting.encode_ordinary("a") == [9]


def test_models_have_tiktokens_encodings():
    assert corebpe.model.MODEL_TO_ENCODING == tiktoken.model.MODEL_TO_ENCODING
    assert corebpe.model.MODEL_PREFIX_TO_ENCODING == tiktoken.model.MODEL_PREFIX_TO_ENCODING
    for model in [*(f"{p}x" for p in tiktoken.model.MODEL_PREFIX_TO_ENCODING), "unheard-of"]:
        expected = outcome(tiktoken.encoding_name_for_model, model)
        assert outcome(corebpe.encoding_name_for_model, model) == expected
    assert set(tiktoken.list_encoding_names()) < set(corebpe.list_encoding_names())


EOT = "<|endoftext|>"
CALLS = [
    ("encode", [f"a{EOT}"], {}),
    ("encode", [f"a{EOT}"], {"allowed_special": {EOT}}),
    ("encode", [f"a{EOT}<|fim_prefix|>"], {"allowed_special": {EOT}}),
    ("encode", [f"a{EOT}"], {"disallowed_special": ()}),
    ("encode", ["a stranger"], {"disallowed_special": {"stranger"}}),
    ("encode", [f"a{EOT}"], {"allowed_special": "all", "disallowed_special": {EOT}}),
    ("encode", ["\ud83d\udc4d \ud83d"], {}),
    ("encode", [None], {}),
    ("encode_ordinary", [b"bytes"], {}),
    ("encode_to_numpy", ["hello world"], {}),
    ("encode_batch", [["a", EOT]], {}),
    ("encode_batch", [["a", EOT]], {"allowed_special": "all", "num_threads": 3}),
    ("encode_ordinary_batch", [[]], {}),
    ("encode_single_token", ["hello"], {}),
    ("encode_single_token", [EOT.encode()], {}),
    ("encode_single_token", ["not one token"], {}),
    ("decode", [[15339, 9468]], {}),
    ("decode", [[15339, 9468]], {"errors": "strict"}),
    ("decode", [[15339, 100256]], {}),
    ("decode", [[-1]], {}),
    ("decode", [[1.5]], {}),
    ("decode_bytes", [(100257, 9468)], {}),
    ("decode_single_token_bytes", [100256], {}),
    ("decode_tokens_bytes", [[15339, 1917]], {}),
    ("decode_with_offsets", [[64, 9468, 99, 222, 65]], {}),
    ("decode_batch", [[[15339], []]], {}),
    ("decode_bytes_batch", [[[15339], [100256]]], {}),
    ("is_special_token", [100257], {}),
    ("token_byte_values", [], {}),
    ("_encode_bytes", [b"hello \xf0\x9f"], {}),
    ("_encode_single_piece", ["helloqqq world"], {}),
]


@pytest.mark.parametrize(("method", "arguments", "options"), CALLS)
def test_results_and_exception_types_are_tiktokens(enc, method, arguments, options):
    expected = outcome(getattr(reference.encoding("cl100k_base"), method), *arguments, **options)
    assert outcome(getattr(enc, method), *arguments, **options) == expected


def test_unstable_endings_are_tiktokens(enc):
    for text in [*tricky_texts(2, 60, atoms=4), "hello fanta", "a  ", f"x{EOT}"]:
        options = {"allowed_special": "all"}
        stable, endings = reference.encoding("cl100k_base").encode_with_unstable(text, **options)
        assert enc.encode_with_unstable(text, **options) == (stable, sorted(endings)), text


def test_a_custom_encoding_is_tiktokens(tiny):
    ours, theirs = corebpe.Encoding(**tiny), tiktoken.Encoding(**tiny)
    core = corebpe.CoreBPE(tiny["mergeable_ranks"], tiny["special_tokens"], tiny["pat_str"])
    assert core == ours._core_bpe
    assert not ours.is_vectorized
    for text in sample(50):
        assert ours.encode_ordinary(text) == theirs.encode_ordinary(text)
    assert elsewhere(getattr, ours, "_mergeable_ranks") == tiny["mergeable_ranks"]
    with pytest.raises(AssertionError):
        corebpe.Encoding(**tiny, explicit_n_vocab=5)


@pytest.mark.parametrize("copied", ["neither", "the ranks", "the pattern"])
def test_extending_qwen_in_tiktokens_way_keeps_its_normalizer(copied):
    qwen = corebpe.get_encoding("qwen")
    ranks, pattern = qwen._mergeable_ranks, qwen._pat_str
    extended = corebpe.Encoding(
        "extended",
        pat_str=str(pattern) if copied == "the pattern" else pattern,
        mergeable_ranks={**ranks} if copied == "the ranks" else ranks,
        special_tokens=qwen._special_tokens | {"<|new|>": 160000},
    )
    expected = [[*right_ids("qwen", "e\u0301"), 160000]]
    assert elsewhere(ids_of, extended, ["e\u0301<|new|>"])[0] == expected


def test_rank_files_round_trip(tmp_path, tiny):
    path = str(tmp_path / "ranks.tiktoken")
    corebpe.load.dump_tiktoken_bpe(tiny["mergeable_ranks"], path)
    assert corebpe.load.load_tiktoken_bpe(path) == tiny["mergeable_ranks"]
    with pytest.raises(ValueError, match="Hash mismatch"):
        corebpe.load.load_tiktoken_bpe(path, "0" * 64)


def test_tiktokens_own_suite(tmp_path):
    suite = own_tests_of("tiktoken")
    (tmp_path / "stand_in.py").write_text("import corebpe\ncorebpe.patch_tiktoken()\n")
    (tmp_path / "pytest.ini").touch()
    # Hypothesis tries the strings that it finds in a checkout's source, and the suite expects never
    # to meet "<|endoftext|>". It leaves an installed package alone.
    installed = tmp_path / "site-packages"
    shutil.copytree(os.path.dirname(corebpe.__file__), installed / "corebpe")
    env = os.environ | {"PYTHONPATH": str(installed)}
    command = [sys.executable, "-m", "pytest", "-q", "-p", "stand_in", "-c", "pytest.ini", suite]
    done = subprocess.run(
        [*command, "--hypothesis-seed=0"], cwd=tmp_path, capture_output=True, text=True, env=env
    )
    assert done.returncode == 0, done.stdout[-3000:]


@pytest.mark.parametrize("is_installed", [True, False])
def test_the_rest_of_what_tiktoken_installs(tmp_path, is_installed):
    (tmp_path / "plugins" / "tiktoken_ext").mkdir(parents=True)
    (tmp_path / "plugins" / "tiktoken_ext" / "mine.py").write_text(
        "from tiktoken_ext.openai_public import gpt2\n"
        "ENCODING_CONSTRUCTORS = {'mine': lambda: gpt2() | {'name': 'mine'}}\n"
    )
    source = f"""
        import importlib.metadata, importlib.util, sys, corebpe
        if not {is_installed}:
            sys.path[:] = [path for path in sys.path if "site-packages" not in path]
        sys.path.append({str(tmp_path / "plugins")!r})
        corebpe.patch_tiktoken()
        import tiktoken, tiktoken_ext.openai_public
        assert tiktoken.__version__ == importlib.metadata.version("tiktoken") == "0.14.0"
        assert corebpe.__version__ != "0.14.0" and importlib.util.find_spec("tiktoken")
        assert tiktoken.get_encoding("mine").encode("hello") == [31373]
        tiktoken_ext.openai_public.gpt2()["special_tokens"].clear()
        assert tiktoken.get_encoding("gpt2").eot_token == 50256
    """
    run_script(tmp_path, source)


def test_the_table_of_encodings_is_tiktokens(monkeypatch):
    from tiktoken_ext import openai_public as theirs

    from corebpe._tiktoken import openai_public as ours

    for loader in ("load_tiktoken_bpe", "data_gym_to_mergeable_bpe_ranks"):
        monkeypatch.setattr(theirs, loader, lambda *_, **__: None)
    for name, value in vars(theirs).items():
        if isinstance(value, str) and not name.startswith("_"):
            assert getattr(ours, name) == value
    assert list(ours.ENCODING_CONSTRUCTORS) == list(theirs.ENCODING_CONSTRUCTORS)
    for name, arguments in theirs.ENCODING_CONSTRUCTORS.items():
        ranks = reference.encoding("r50k_base" if name == "gpt2" else name)._mergeable_ranks
        assert getattr(ours, name)() == arguments() | {"mergeable_ranks": ranks}


WRAPPERS = """
    import hashlib, os, pickle, sys
    if sys.argv[1] == "corebpe":
        import corebpe
        corebpe.patch_tiktoken()
    import dashscope, llama_models, mistral_common
    from llama_models.llama3.tokenizer import Tokenizer as Llama3
    from llama_models.llama4.tokenizer import Tokenizer as Llama4
    from mistral_common.tokens.tokenizers.tekken import Tekkenizer
    from support import sample

    qwen = dashscope.get_tokenizer("qwen-turbo")
    tekken = Tekkenizer.from_file(os.path.join(mistral_common.__path__[0], "data", "tekken_240911.json"))
    texts = [*sample(40), "a<|im_start|>e\\u0301<|eot_id|>"]
    ends = {"bos": True, "eos": True}
    for wrapper, options in [(qwen, {}), (Llama3.get_instance(), ends), (Llama4.get_instance(), ends), (tekken, ends)]:
        inner = [type(value).__module__ for value in vars(wrapper).values() if hasattr(value, "_core_bpe")]
        assert inner == [f"{sys.argv[1]}.core"], inner
        wrapper = pickle.loads(pickle.dumps(wrapper))
        rows = [wrapper.encode(text, **options) for text in texts]
        print(hashlib.sha256(repr([rows, [wrapper.decode(row) for row in rows]]).encode()).hexdigest())
"""  # noqa: E501


@pytest.mark.long
def test_other_peoples_wrappers_run_unchanged(tmp_path):
    ours, theirs = (run_script(tmp_path, WRAPPERS, engine) for engine in ("corebpe", "tiktoken"))
    assert len(ours.split()) == 4
    assert ours == theirs
