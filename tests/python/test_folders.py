"""A model's folder, against the special tokens that transformers finds in it."""

import json
import shutil

import pytest
import sentencepiece
from tiktoken.load import load_tiktoken_bpe
from transformers import AutoTokenizer

import corebpe
import models
from command import documents_of, failure, run
from folders import model_input, small_sentencepiece, write
from specs import added, character_spec, spec
from support import DATA, elsewhere, ids_of, tricky_texts


def folder_of(tmp_path, **files):
    for name, contents in files.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(contents), encoding="utf-8")
    return tmp_path


def roles_of(tokenizer):
    return tokenizer.bos_token_id, tokenizer.eos_token_id


def check(folder):
    ours, theirs = corebpe.from_file(folder), AutoTokenizer.from_pretrained(folder)
    assert (ours.eos_token_id, ours.n_vocab) == (theirs.eos_token_id, len(theirs))
    assert theirs.bos_token_id in (None, ours.bos_token_id)
    assert theirs.pad_token_id in (None, ours.pad_token_id)
    texts = list(tricky_texts(0, 300, extra=theirs.get_added_vocab()))
    expected = theirs(texts, add_special_tokens=False)["input_ids"]
    plain = [theirs.backend_tokenizer.decode(ids, skip_special_tokens=True) for ids in expected]
    assert elsewhere(ids_of, ours, texts) == ids_of(ours, texts) == (expected, plain)


def test_a_chat_model_ends_a_text_with_its_own_token(tmp_path):
    for name in ("tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"):
        shutil.copy(models.file("smollm2", name), tmp_path)
    ours, theirs = corebpe.from_file(tmp_path), AutoTokenizer.from_pretrained(tmp_path)
    assert roles_of(ours) == roles_of(theirs) == (1, 2)
    assert ours.pad_token_id == theirs.pad_token_id
    assert corebpe.from_file(tmp_path / "tokenizer.json").fingerprint() == ours.fingerprint()
    run("tokenize", "-e", tmp_path, "--bos", "--eos", "-o", tmp_path / "out", stdin=b"a")
    assert documents_of(tmp_path / "out") == [[1, *theirs.encode("a"), 2]]


FLAGS = {"lstrip": True, "rstrip": True, "normalized": False, "single_word": False}
CONFIGURATIONS = {
    "listed tokens": {
        "tokenizer_config": {
            "added_tokens_decoder": {
                "4000": {"content": "<old>", "special": True} | FLAGS,
                "4001": {"content": "<think>", "special": False} | FLAGS,
                "4002": {"content": "<end>", "special": True} | FLAGS,
            },
            "eos_token": "<end>",
            "pad_token": {"__type": "AddedToken", "content": "<old>"} | FLAGS,
        }
    },
    "tokens that only have a role": {
        "tokenizer_config": {
            "pad_token": "<pad>",
            "eos_token": "<end>",
            "bos_token": "word",
            "unk_token": None,
            "model_max_length": float("inf"),
            "additional_special_tokens": ["<a>", "<old>", '{"a": NaN}'],
        }
    },
    "the older files": {
        "tokenizer_config": {"eos_token": "<old>"},
        "special_tokens_map": {"eos_token": {"content": "<end>"} | FLAGS, "pad_token": "<pad>"},
        "added_tokens": {"<old>": 4000, "<new>": 4001, "<end>": 4002},
    },
}


@pytest.mark.parametrize("name", CONFIGURATIONS)
def test_configurations(tmp_path, name):
    files = CONFIGURATIONS[name] | {"tokenizer": spec(added_tokens=[added("<old>") | {"id": 4000}])}
    files["tokenizer_config"]["tokenizer_class"] = "PreTrainedTokenizerFast"
    check(folder_of(tmp_path, **files))


def test_a_configuration_as_windows_saves_it_and_a_damaged_one(tmp_path):
    config = folder_of(tmp_path, tokenizer=character_spec()) / "tokenizer_config.json"
    config.write_bytes(b'\xef\xbb\xbf{\r\n"eos_token": "<unk>"\r\n}\r\n')
    assert corebpe.from_file(tmp_path).eos_token_id == 0
    for damaged, cause in [('{"eos_token": 7}', "eos_token"), ('{"eos_token"', "line 1")]:
        config.write_text(damaged)
        with pytest.raises(ValueError, match=f"tokenizer_config.json: .*{cause}"):
            corebpe.from_file(tmp_path)


def test_a_file_that_is_named_gets_its_folders_tokens_and_keeps_its_own_steps(tmp_path):
    config = {"tokenizer_class": "LlamaTokenizer", "legacy": False, "add_prefix_space": False}
    config |= {"eos_token": "<end>", "chat_template": "{{ bos_token + eos_token }}"}
    config["added_tokens_decoder"] = {"0": added("<unk>"), "500": added("<end>")}
    files = {name: small_sentencepiece() for name in ("original/tokenizer.model", "other.model")}
    write(tmp_path, files | {"tokenizer_config.json": config})
    ours = corebpe.from_file(tmp_path / "original" / "tokenizer.model")
    theirs = sentencepiece.SentencePieceProcessor(model_proto=small_sentencepiece())
    assert model_input(ours, ["a<unk>"], eos=True) == [[1, *theirs.encode("a<unk>"), 500]]
    assert ours.decode([1, 0, 300]) == theirs.decode([1, 0, 300])
    assert ours.render_chat([{"role": "user", "content": ""}]) == "<s><end>"
    assert corebpe.from_file(tmp_path / "other.model").eos_token_id == 2
    shutil.rmtree(tmp_path / "original")
    assert corebpe.from_file(tmp_path / "other.model").eos_token_id == 500


@pytest.mark.parametrize(
    ("files", "rendered"),
    [
        ({"chat_template.json": {"chat_template": "{{ bos_token }}P{{ eos_token }}"}}, "<s>P</s>"),
        ({"chat_template.json": {"chat_template": "P"}, "chat_template.jinja": "J"}, "J"),
        (
            {
                "chat_template.json": {"chat_template": "P"},
                "tokenizer_config.json": {"chat_template": "C"},
            },
            "C",
        ),
        ({"tokenizer_config.json": {"bos_token": None, "chat_template": "{{ bos_token }}C"}}, "C"),
    ],
)
def test_where_a_template_and_its_tokens_come_from(tmp_path, files, rendered):
    write(tmp_path, files | {"tokenizer.json": spec(added_tokens=[added("<s>"), added("</s>")])})
    assert corebpe.from_file(tmp_path).render_chat([{"role": "user", "content": ""}]) == rendered


def test_a_named_file_has_the_tokens_that_only_tokenizer_json_lists(tmp_path):
    converted = [added("<unk>"), added("<a>") | {"id": 500}, added("<end>") | {"id": 501}]
    files = {"tokenizer.model": small_sentencepiece(), "config.json": "// another program's"}
    files |= {"tokenizer.json": {"added_tokens": converted}}
    write(tmp_path, files | {"tokenizer_config.json": {"eos_token": "<end>"}})
    ours = corebpe.from_file(tmp_path / "tokenizer.model")
    assert (ours.eos_token_id, ours.decode([0])) == (501, " ⁇ ")
    write(tmp_path, {"tokenizer.json": {"added_tokens": [added("<end>") | {"id": 151645}]}})
    with pytest.raises(ValueError, match="its folder describes one that has over 151645"):
        corebpe.from_file(tmp_path / "tokenizer.model")


def test_a_link_to_a_file_that_was_never_downloaded_is_an_error(tmp_path):
    folder_of(tmp_path, tokenizer=spec()).joinpath("tokenizer_config.json").symlink_to("nowhere")
    with pytest.raises(OSError, match=r"tokenizer_config\.json"):
        corebpe.from_file(tmp_path)


def test_a_sentencepiece_model_with_a_configuration(tmp_path):
    shutil.copy(DATA / "v2" / "scored.model", tmp_path / "tokenizer.model")
    assert corebpe.from_file(tmp_path).decode([1, 4, 2]) == "ab"
    folder_of(tmp_path, tokenizer_config={"eos_token": "<end>"}, added_tokens={"<end>": 10})
    ours = corebpe.from_file(tmp_path)
    assert roles_of(ours) == (1, 10)
    assert ours.encode("ab<end>", allowed_special="all") == [4, 10]
    assert ours.decode([4, 2, 10]) == "ab</s><end>"
    folder_of(tmp_path, added_tokens={"<end>": 4})
    with pytest.raises(ValueError, match=r"<end>.* the id 4"):
        corebpe.from_file(tmp_path)


@pytest.mark.parametrize("path", models.at_hand("tiktoken.model"), ids=models.label)
def test_kimis_configuration_names_its_reserved_tokens(tmp_path, path):
    shutil.copy(path, tmp_path)
    listed = {"163586": {"content": "<|im_end|>", "special": True}}
    config = {"added_tokens_decoder": listed, "eos_token": "<|im_end|>"}
    ours = corebpe.from_file(folder_of(tmp_path, tokenizer_config=config))
    assert ours.n_vocab == len(load_tiktoken_bpe(str(path))) + 256
    assert ours.encode("<|im_end|>", allowed_special="all") == [ours.eos_token_id] == [163586]
    assert "<|reserved_token_163586|>" not in ours.special_tokens_set


def test_mistrals_own_file_wins_over_a_conversion(tmp_path):
    tekken = models.in_package("mistral_common", "data/tekken_240911.json")
    folder_of(tmp_path, tokenizer=spec()).joinpath("tekken.json").symlink_to(tekken)
    assert corebpe.from_file(tmp_path).fingerprint() == corebpe.from_file(tekken).fingerprint()


def test_format_2_names_its_own_roles(tmp_path):
    changed = spec(version="2.0", pre_tokenizer=None, role_to_token={"eos_token": "<end>"})
    changed["model"]["byte_level"] = True
    with pytest.raises(ValueError, match=r"role_to_token\.eos_token"):
        corebpe.from_file(folder_of(tmp_path, tokenizer=changed))
    changed["added_tokens"] = [added("<|endoftext|>"), added("<end>")]
    assert corebpe.from_file(folder_of(tmp_path, tokenizer=changed)).eos_token_id == 4001


def test_shards_that_the_first_release_made_from_a_folder_decode(tmp_path):
    shards, model = DATA / "v1" / "shards_of_a_folder", tmp_path / "model"
    model.mkdir()
    shutil.copy(DATA / "v1" / "tokenizer.json", model)
    folder_of(model, tokenizer_config={"eos_token": "<end>"})
    assert corebpe.from_file(model).fingerprint() not in (shards / "manifest.json").read_text()
    assert run("decode", shards, cwd=tmp_path).stdout == b" ab b<s>"
    assert run("decode", shards, "-e", model).stdout == b" ab b<s>"
    folder_of(model, tokenizer=spec())
    assert "made with model" in failure("decode", shards, "-e", model, code=2)
    assert "has changed since" in failure("decode", shards, "-e", "model", code=2, cwd=tmp_path)
