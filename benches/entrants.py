"""corebpe and its peers, each called in its fastest way.

A *vocabulary* is one of `BUNDLED`, or the path of a tokenizer.json. With a file, special tokens in
the text are found, and none is added.
"""

import importlib
import importlib.util
import itertools
import sys
from collections import namedtuple
from functools import partial
from pathlib import Path

import reference

BUNDLED = ["o200k_base", "cl100k_base"]
ONLY_FILES = ["tokenizers", "tokenizers1", "snaptokens", "tokie", "kitoken", "nanotoken"]
FILE_PEERS = [*ONLY_FILES, "gigatoken", "fastokens"]
PEERS = ["tiktoken", *FILE_PEERS, "quicktok", "splintr", "tuetoken"]

TOKENIZERS1 = Path(sys.prefix, "tokenizers1")
"""tokenizers 1.0 cannot be installed beside 0.23, so it has a folder of its own."""

Calls = namedtuple("Calls", ["encode", "batch", "decode"])
"""From a text to a list of ids, from texts to arrays, and from a list of ids to a text."""


def is_installed(name):
    return TOKENIZERS1.exists() if name == "tokenizers1" else bool(importlib.util.find_spec(name))


def import_library(name):
    if name == "tokenizers1":
        sys.path.insert(0, str(TOKENIZERS1))
    return importlib.import_module(name.removesuffix("1"))


def load_or_none(name, vocab):
    """Many a peer has only some kinds of model, and each fails on the others in its own way."""
    try:
        return load(name, vocab)
    except KeyboardInterrupt:
        raise
    except BaseException:  # A Rust panic is not an `Exception`.
        return None


def load(name, vocab, threads=1):
    if vocab not in BUNDLED:
        return load_file(name, vocab, threads)
    if name in ONLY_FILES:
        return load_file(name, str(reference.tokenizer_json(vocab)), threads)
    module, ranks = import_library(name), str(reference.rank_file(vocab))
    if name == "gigatoken":
        return calls_of_gigatoken(module.Tokenizer.from_tiktoken(ranks), threads)
    if name == "fastokens":
        e = module.Tokenizer.from_tiktoken(ranks, encoding=vocab)
        return Calls(lambda s: e.encode_ordinary(s).ids, e.encode_batch_flat, e.decode)
    if name == "corebpe":
        e = module.get_encoding(vocab)
        batches = partial(e.encode_batch_flat, num_threads=threads)
    elif name == "tiktoken":
        e = reference.encoding(vocab)
        if threads == 1:  # A plain loop beats its thread pool.
            return Calls(e.encode_ordinary, lambda d: list(map(e.encode_ordinary, d)), e.decode)
        batches = partial(e.encode_ordinary_batch, num_threads=threads)
    elif name == "quicktok":
        e = module.get_encoding(vocab)
        return Calls(e.encode_ordinary, lambda d: e.encode_batch(d, threads), e.decode)
    elif name == "splintr":
        e = module.Tokenizer.from_pretrained(vocab)
        batches = e.encode_batch_flat
    else:
        e = module.Tokenizer(str(reference.tokenizer_json(vocab)))
        return Calls(e.encode_ordinary, lambda d: e.encode_ordinary_batch(d, threads), e.decode)
    return Calls(e.encode_ordinary, batches, e.decode)


def load_file(name, file, threads):
    module = import_library(name)
    if name == "corebpe":
        e = module.from_file(file)
        batches = partial(e.encode_batch_flat, num_threads=threads, allowed_special="all")
        return Calls(lambda s: e.encode(s, allowed_special="all"), batches, e.decode)
    if name == "gigatoken":
        return calls_of_gigatoken(module.Tokenizer(file), threads)
    if name == "nanotoken":
        e = module.Tokenizer(file)
        batches = partial(e.encode_batch, add_special_tokens=False, parallel=threads > 1)
        return Calls(lambda s: e.encode(s, add_special_tokens=False).tolist(), batches, e.decode)
    if name == "kitoken":
        e = module.Kitoken.from_tokenizers_file(file)
        return Calls(
            lambda s: e.encode(s, True),
            lambda texts: e.encode_all(texts, True),
            lambda ids: e.decode(ids).decode(errors="replace"),
        )
    e = (module.Tokenizer.from_json if name == "tokie" else module.Tokenizer.from_file)(file)
    if name in ("fastokens", "snaptokens"):
        return Calls(lambda s: e.encode(s).ids, e.encode_batch_flat, e.decode)
    if name == "tokenizers1":
        module.set_max_threads(threads)
        e = e.compile()
    fastest = "encode_batch_flat" if name == "tokie" else "encode_batch_fast"
    batches = partial(getattr(e, fastest, e.encode_batch), add_special_tokens=False)
    return Calls(lambda s: e.encode(s, add_special_tokens=False).ids, batches, e.decode)


def calls_of_gigatoken(e, threads):
    return Calls(
        lambda s: e.encode(s).tolist(),
        partial(e.encode_batch, parallel=threads > 1),
        lambda ids: e.decode(ids).decode(errors="replace"),
    )


def rows(name, batch):
    """The result of a batch call as lists of ids, for corebpe and the fastest of `FILE_PEERS`."""
    if name.startswith("tokenizers"):
        return [row.ids for row in batch]
    if name == "gigatoken":
        return batch.tolist()
    ids, offsets = batch
    if name in ("fastokens", "snaptokens"):
        ids, offsets = memoryview(ids).cast("I"), memoryview(offsets).cast("Q")
    return [ids[start:end].tolist() for start, end in itertools.pairwise(offsets)]
