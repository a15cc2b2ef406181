"""Models' folders, and what each version of transformers makes of them."""

import base64
import functools
import io
import json
import sys
from pathlib import Path

import sentencepiece

from support import run_script, tricky_texts

PLAIN = {"tokenizer_class": "PreTrainedTokenizerFast"}
VERSION_4 = {"PYTHONPATH": str(Path(sys.prefix, "transformers4"))}


def write(folder, files):
    """A value that is not text or bytes is written as JSON."""
    for name, contents in files.items():
        text = contents if isinstance(contents, str | bytes) else json.dumps(contents)
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


def small_tekken():
    vocab = [{"rank": b, "token_bytes": base64.b64encode(bytes([b])).decode()} for b in range(256)]
    sizes = {"default_vocab_size": 280, "default_num_special_tokens": 24}
    return {"config": {"pattern": r"\S+|\s+", "version": "v3", **sizes}, "vocab": vocab}


@functools.cache
def small_sentencepiece(**options):
    """It is set up as Llama 2's is."""
    like_llama = {"byte_fallback": True, "remove_extra_whitespaces": False, "vocab_size": 500}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=tricky_texts(0, 1000),
        model_writer=(file := io.BytesIO()),
        model_type="bpe",
        normalization_rule_name="identity",
        minloglevel=2,
        **like_llama | options,
    )
    return file.getvalue()


def model_input(encoding, texts, **options):
    """The rows that a mapper makes, with special tokens allowed as transformers allows them."""
    rows = encoding.mapper(allowed_special="all", **options)({"text": texts})["input_ids"]
    return [row.tolist() for row in rows]


def as_both_versions(tmp_path, folders, texts):
    """What transformers 4.57 and 5 give for each folder. It is `None` where one cannot load it."""
    (tmp_path / "job.json").write_text(json.dumps([list(map(str, folders)), texts]))
    source = """
        import json, sys
        sys.modules["torch"] = sys.modules["mistral_common"] = None
        import transformers

        def facts(folder):
            try:
                tok = transformers.AutoTokenizer.from_pretrained(folder)
            except (TypeError, ValueError, OSError, AttributeError, ImportError):
                return None
            roles = {role: getattr(tok, f"{role}_token_id") for role in ("bos", "eos", "pad")}
            return roles | {
                "rows": tok(texts)["input_ids"],
                "bare": tok(texts, add_special_tokens=False)["input_ids"],
                "pair": tok("a", "b")["input_ids"],
                "size": len(tok),
                "padding_side": tok.padding_side,
            }

        folders, texts = json.load(open(sys.argv[1]))
        print(json.dumps([transformers.__version__, list(map(facts, folders))]))
    """
    job = (tmp_path, source, tmp_path / "job.json")
    (old, of_old), (new, of_new) = (
        json.loads(run_script(*job, env=env, timeout=600).splitlines()[-1])
        for env in (VERSION_4, None)
    )
    assert old.startswith("4.57.") and new.startswith("5.")
    return list(zip(of_old, of_new, strict=True))
