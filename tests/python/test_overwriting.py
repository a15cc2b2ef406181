"""An export into a folder that has a model already."""

import itertools
import os
import shutil
import subprocess

import pytest
from transformers import AutoTokenizer

import corebpe
from command import COMMAND, contents, failure, id_lines, needs_linux, run
from folders import PLAIN, as_both_versions, model_input, write
from specs import added, byte_level, spec
from support import tricky_texts

TEXTS = list(tricky_texts(0, 100, extra=["123456"]))
OLD = {
    "tokenizer.json": spec(added_tokens=[added("<old>")]),
    "tokenizer_config.json": PLAIN,
    "special_tokens_map.json": {"eos_token": "<old>"},
    "chat_template.jinja": "old",
    "additional_chat_templates/rag.jinja": "old rag",
    "weights.bin": "weights",
}
NEW = {
    "tokenizer.json": spec(added_tokens=[added("<s>"), added("<new>")]),
    "tokenizer_config.json": PLAIN | {"eos_token": "<new>", "chat_template": "new"},
}

# It kills the process at the call that `KILL_AT` counts to, among those that change a folder.
KILLER = """
    #define _GNU_SOURCE
    #include <dlfcn.h>
    #include <stdlib.h>
    int raise(int);
    static int calls;
    #define COUNTED(name) int name(void *a, void *b, void *c) { \\
        if (++calls == atoi(getenv("KILL_AT"))) raise(9); \\
        return ((int (*)(void *, void *, void *))dlsym(RTLD_NEXT, #name))(a, b, c); }
    COUNTED(rename) COUNTED(unlink) COUNTED(unlinkat) COUNTED(symlink) COUNTED(mkdir)
"""


def facts(folder):
    ours, theirs = corebpe.from_file(folder), AutoTokenizer.from_pretrained(folder)
    return ours.fingerprint(), theirs.eos_token, len(theirs), str(theirs.chat_template)


@pytest.mark.long
@needs_linux
def test_killed_at_any_moment_it_leaves_the_old_tokenizer_or_the_new(tmp_path):
    killer = write(tmp_path, {"killer.c": KILLER}) / "killer.so"
    subprocess.run(
        ["cc", "-w", "-shared", "-fPIC", "-o", killer, tmp_path / "killer.c"], check=True
    )
    old, new, folder = write(tmp_path / "old", OLD), write(tmp_path / "new", NEW), tmp_path / "m"
    job, seen = ["export", "-e", new, "-o", folder, "--overwrite"], []
    for moment in itertools.count(1):
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(old, folder)
        env = {"LD_PRELOAD": str(killer), "KILL_AT": str(moment), "COREBPE_CACHE_DIR": "off"}
        if not subprocess.run([*COMMAND, *job], env=os.environ | env).returncode:
            break
        seen.append(facts(folder))
        run(*job)
        left = {path.name for path in folder.iterdir()} - {"additional_chat_templates"}
        assert left == {*NEW, "weights.bin"}
        assert not any(path.is_symlink() for path in folder.rglob("*"))
    assert [found for found, _ in itertools.groupby(seen)] == [facts(old), facts(folder)]
    assert facts(folder)[1:] == facts(new)[1:]


def test_a_processors_template_is_replaced(tmp_path):
    stale = {"chat_template.json": {"chat_template": "stale"}}
    folder, new = write(tmp_path / "m", stale), corebpe.from_file(write(tmp_path / "new", NEW))
    with pytest.raises(FileExistsError, match=r"chat_template\.json"):
        new.export(folder)
    new.export(write(folder, {"preprocessor_config.json": {}}), overwrite=True)
    assert not (folder / "chat_template.json").exists()
    assert (folder / "chat_template.jinja").read_text() == "new"


@pytest.mark.long
@pytest.mark.parametrize("model_type", ["qwen2", "qwen3", "qwen3_5", "llama", "gpt2", "mistral"])
@pytest.mark.parametrize("name", ["qwen", "gpt2"])
def test_the_model_beside_it_never_makes_transformers_give_other_ids(tmp_path, name, model_type):
    write(tmp_path, {"config.json": {"model_type": model_type}})
    before, ours = contents(tmp_path), corebpe.get_encoding(name)
    if model_type == "qwen3_5" or (model_type, name) == ("qwen2", "gpt2"):
        problem = failure("export", "-e", name, "-o", tmp_path)
        assert "config.json" in problem and "a folder of its own" in problem
        assert contents(tmp_path) == before
    else:
        ours.export(tmp_path)
        theirs = AutoTokenizer.from_pretrained(tmp_path)
        assert (theirs(TEXTS)["input_ids"], len(theirs)) == (ours.encode_batch(TEXTS), ours.n_vocab)


@pytest.mark.long
def test_both_versions_of_transformers_read_what_it_keeps(tmp_path):
    config = {
        "tokenizer_class": "RobertaTokenizer",
        "add_prefix_space": True,
        "padding_side": "left",
    }
    roberta = {"type": "RobertaProcessing", "cls": ["<s>", 4000], "sep": ["</s>", 4001]}
    roberta |= {"trim_offsets": True, "add_prefix_space": True}
    file = spec(pre_tokenizer=byte_level(regex=True), post_processor=roberta)
    texts = ["<s>", "</s>", "<unk>", "<pad>", "<mask>"]
    file["added_tokens"] = [added(text) | {"id": id} for id, text in enumerate(texts, 4000)]
    model = write(tmp_path / "model", {"tokenizer.json": file, "tokenizer_config.json": config})
    corebpe.from_file(model).save(tmp_path / "saved")
    run("export", "-e", tmp_path / "saved", "-o", tmp_path / "out")
    before, after = as_both_versions(tmp_path, [model, tmp_path / "out"], TEXTS)
    assert before == after and before[0]["rows"] == model_input(corebpe.from_file(model), TEXTS)


def test_an_export_for_tiktoken_loads(tmp_path, tiny):
    ours = corebpe.Encoding(**tiny)
    ours.export(tmp_path, format="tiktoken")
    for name in ("", "ranks.tiktoken", "encoding.json"):
        assert id_lines("-e", tmp_path / name, "--eos", stdin=b"abc  ") == [[257, 300, 400]]
        assert corebpe.from_file(tmp_path / name).fingerprint() == ours.fingerprint()
    assert corebpe.from_file(write(tmp_path, NEW) / "ranks.tiktoken").eos_token_id == 400
