"""An accelerated transformers tokenizer against a plain one, method by method."""

import itertools
import tempfile
from collections import deque
from functools import partial
from pathlib import Path
from statistics import median

import harness
import models
import reference
from chat import conversations_in
from chat_models import TEMPLATES, write_qwen
from harness import fresh, report, seconds

MASKS = {"chat_template": TEMPLATES["qwen2_5_training"], "return_assistant_tokens_mask": True}
OFFSETS = {"return_offsets_mapping": True}
PADDED = {"padding": True, "truncation": True, "max_length": 256}
OVERFLOW = {"truncation": True, "max_length": 64, "stride": 8, "return_overflowing_tokens": True}
ANSWERING = OVERFLOW | OFFSETS | {"truncation": "only_second", "max_length": 384, "stride": 128}

CALLS = {
    "tokenize": ("documents", lambda tok, text: tok.tokenize(text)),
    "short tokenize": ("lines", lambda tok, text: tok.tokenize(text)),
    "offsets": ("documents", lambda tok, text: tok(text, **OFFSETS).data),
    "short offsets": ("lines", lambda tok, text: tok(text, **OFFSETS).data),
    "batch offsets": ("batches", lambda tok, texts: tok(texts, **OFFSETS).data),
    "short encode": ("lines", lambda tok, text: tok.encode(text)),
    "short call": ("lines", lambda tok, text: tok(text).data),
    "padded batch": ("batches", lambda tok, texts: tok(texts, **PADDED).data),
    "chat": ("chats", lambda tok, chat: tok.apply_chat_template(chat).data),
    "short chat": ("short chats", lambda tok, chat: tok.apply_chat_template(chat).data),
    "masks": ("chats", lambda tok, chat: tok.apply_chat_template(chat, **MASKS).data),
    "short masks": ("short chats", lambda tok, chat: tok.apply_chat_template(chat, **MASKS).data),
    "pairs": ("documents", lambda tok, text: tok(text[:80], text).data),
    "short pairs": ("lines", lambda tok, text: tok(text, text).data),
    "word ids": ("documents", lambda tok, text: tok(text).word_ids()),
    "short word ids": ("lines", lambda tok, text: tok(text).word_ids()),
    "batch word ids": ("batches", lambda tok, texts: list(map(tok(texts).word_ids, range(16)))),
    "split words": ("lines", lambda tok, text: tok(text.split(), is_split_into_words=True).data),
    "overflow": ("documents", lambda tok, text: tok(text, **OVERFLOW, **OFFSETS).data),
    "pair overflow": ("documents", lambda tok, text: tok(text[:40], text, **ANSWERING).data),
}
"""Each has the kind of input that it takes, and the call."""


def inputs(path, kind, number):
    """Each call has a `number` of its own, and so gets text that the others have not seen."""
    documents = (reference.documents(path) * 2)[number * 128 :][:128]
    match kind:
        case "documents":
            return documents
        case "batches":
            return [documents[at : at + 16] for at in range(0, len(documents), 16)]
        case "lines":
            lines = (line[:60] for text in documents for line in text.splitlines())
            return [line for line in lines if line.strip()][:3000]
        case "chats":
            return conversations_in(" ".join(documents), 300)
        case "short chats":
            return conversations_in(" ".join(documents), 1500, [("user", 40), ("assistant", 40)])


def time_calls(path, model):
    """The microseconds of each call, plain and accelerated. They take turns, a few calls each."""
    from transformers import AutoTokenizer

    import corebpe

    plain, fast = (AutoTokenizer.from_pretrained(model, model_max_length=10**9) for _ in range(2))
    tokenizers, found = {"plain": plain, "accelerated": corebpe.accelerate(fast)}, {}
    for number, (name, (kind, call)) in enumerate(CALLS.items()):
        if "chats" in kind and not plain.chat_template:
            continue
        first, *items = inputs(path, kind, number)
        taken, step = dict.fromkeys(tokenizers, 0), len(items) // 20 + 1
        assert call(plain, first) == call(fast, first), name
        for some in (items[at : at + step] for at in range(0, len(items), step)):
            for which, tok in tokenizers.items():
                taken[which] += seconds(partial(deque, map(partial(call, tok), some), 0))
        assert all(call(plain, item) == call(fast, item) for item in items[:20]), name
        found[name] = {which: 1e6 * total / len(items) for which, total in taken.items()}
    return found


def compare(model, label, paths, rounds):
    for path, cores in itertools.product(paths, (1, 2)):
        runs = [fresh(time_calls, path, model, cores=cores) for _ in range(rounds)]
        for name, times in runs[0].items():
            found = {which: median(run[name][which] for run in runs) for which in times}
            title = f"{label}, {name}, {harness.label(path)}, {cores} core(s)"
            report(title, found, found["plain"] / found["accelerated"])


def calls(paths, rounds):
    """Microseconds for each kind of call with Qwen 2.5, on 1 core and on 2."""
    with tempfile.TemporaryDirectory() as folder:
        compare(write_qwen(Path(folder)), "qwen", paths, rounds)


def encoders(paths, rounds):
    """The same with BERT and XLM-R."""
    for model in ("bert", "xlm-r"):
        compare(models.NAMES[model], model, paths, rounds)


if __name__ == "__main__":
    harness.main(__doc__, [calls, encoders])
