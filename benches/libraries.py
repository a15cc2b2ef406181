"""corebpe within datasets and transformers, on open models, and in a new worker."""

import contextlib
import importlib
import itertools
import json
import os
import pickle
import tempfile
from functools import partial
from pathlib import Path

import entrants
import harness
import models
import reference
from harness import digest, fresh, megabytes, report, seconds, take_checked_turns, take_turns
from patterns import PATTERNS

PLACES = ("on disk", "in memory")

SAMPLE = 200
"""Ids are compared on this many documents, from the end of the text."""


def time_map(path, place, function, form=None, num_proc=None):
    """MB/s of a whole map, and a digest of its ids. A data set on disk is mapped to disk."""
    import datasets

    datasets.disable_progress_bars()
    docs = reference.documents(path)
    data = datasets.Dataset.from_dict({"text": docs})
    with tempfile.TemporaryDirectory() as folder:
        if place == "on disk":
            data.save_to_disk(folder)
            data = datasets.load_from_disk(folder)
        data, made = data.with_format(form), []
        taken = seconds(lambda: made.append(data.map(function, batched=True, num_proc=num_proc)))
        return megabytes(docs) / taken, digest(made[0].with_format(None)[-SAMPLE:]["input_ids"])


def map_with_tiktoken(path, place):
    from tiktoken import registry

    # It has gpt2's tokens. Registered, it pickles as its name, as it does after `get_encoding`.
    encoding = registry.ENCODINGS["r50k_base"] = reference.encoding("r50k_base")

    def encode(batch):
        return {"input_ids": [encoding.encode_ordinary(text) for text in batch["text"]]}

    return time_map(path, place, encode)


def map_with_mapper(path, place, form, num_proc):
    import corebpe

    return time_map(path, place, corebpe.get_encoding("gpt2").mapper(), form, num_proc)


def mapper(paths, rounds):
    """MB/s of a batched datasets.map with gpt2 on 2 cores, against tiktoken in one process."""
    for place in PLACES:
        ours = partial(fresh, map_with_mapper, paths[0], place, cores=2)
        ways = {
            "mapper": partial(ours, None, None),
            "mapper num_proc": partial(ours, None, 2),
            "arrow": partial(ours, "arrow", None),
        }
        theirs = partial(fresh, map_with_tiktoken, paths[0], place, cores=2)
        found = take_checked_turns(rounds, {"tiktoken": theirs} | ways)
        for way in ways:
            report(f"{way}, {place}", found, found[way] / found["tiktoken"])


def map_with_transformers(path, place, model, is_accelerated):
    from transformers import AutoTokenizer

    import corebpe

    tokenizer = AutoTokenizer.from_pretrained(models.ON_THE_HUB[model], model_max_length=10**9)
    if is_accelerated:
        corebpe.accelerate(tokenizer)
    return time_map(path, place, lambda batch: tokenizer(batch["text"]))


def accelerate(paths, rounds):
    """MB/s of a batched datasets.map on 2 cores over a transformers tokenizer."""
    for path, model in itertools.product(paths, ("gpt2", "smollm2")):
        run = partial(fresh, map_with_transformers, path, "on disk", model, cores=2)
        found = take_checked_turns(
            rounds, {"plain": partial(run, False), "accelerated": partial(run, True)}
        )
        report(f"{model} {harness.label(path)}", found, found["accelerated"] / found["plain"])


@contextlib.contextmanager
def empty_cache():
    """Makes corebpe compile its tables, and store them, as it does on first use."""
    with tempfile.TemporaryDirectory() as folder:
        os.environ["COREBPE_CACHE_DIR"] = folder
        yield
        os.environ.pop("COREBPE_CACHE_DIR")


def time_loading(entrant, file):
    entrants.import_library(entrant)
    with empty_cache():
        return 1e3 * seconds(lambda: entrants.load(entrant, file))


def time_model(entrant, file, path, right):
    """MB/s; or 0 if it cannot load the file, or if the digest of its ids is not `right`."""
    if not (calls := entrants.load_or_none(entrant, file)):
        return 0
    batch, docs = calls.batch, reference.documents(path)
    batch(["hello world"] * 4)
    figure = megabytes(docs) / seconds(lambda: batch(docs))
    return figure if digest(entrants.rows(entrant, batch(docs[-SAMPLE:]))) == right else 0


def race_on(name, file, paths, rounds):
    from tokenizers import Tokenizer

    encode = partial(Tokenizer.from_file(str(file)).encode, add_special_tokens=False)
    for path in paths:
        right = digest(encode(doc).ids for doc in reference.documents(path)[-SAMPLE:])
        peers = ("gigatoken", "fastokens", "snaptokens", "tokenizers1")
        runs = {n: partial(fresh, time_model, n, file, path, right) for n in ("corebpe", *peers)}
        found = take_turns(rounds, runs)
        best = max(found[peer] for peer in peers) or float("nan")
        report(f"{name} {harness.label(path)}", found, found["corebpe"] / best)


def open_models(paths, rounds):
    """Milliseconds for a first load of a tokenizer.json, and MB/s on one core; 0 for bad ids."""
    files = {model: models.file(model) for model in models.WITH_JSON}
    files |= {models.label(file): file for file in models.at_hand("tokenizer.json")}
    for model, file in (files | {"qwen": reference.tokenizer_json("qwen")}).items():
        runs = {n: partial(fresh, time_loading, n, file) for n in ("corebpe", "tokenizers")}
        found = take_turns(rounds, runs)
        report(f"{model} load", found, found["tokenizers"] / found["corebpe"])
        race_on(model, file, paths, rounds)


def patterns(paths, rounds):
    """MB/s on one core of Qwen's tokens under the split patterns of other models."""
    spec = json.loads(reference.tokenizer_json("qwen").read_bytes())
    split, byte_level = spec["pre_tokenizer"]["pretokenizers"]
    for name, regexes in PATTERNS.items():
        splits = [split | {"pattern": {"Regex": regex}} for regex in regexes]
        spec["pre_tokenizer"]["pretokenizers"] = [*splits, byte_level]
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "tokenizer.json")
            file.write_text(json.dumps(spec), encoding="utf-8")
            race_on(name, file, paths, rounds)


def time_building(entrant, vocab, path, case):
    module, arguments = importlib.import_module(entrant), reference.definition(vocab)
    if case != "bundled ranks":
        arguments["mergeable_ranks"].popitem()
    made = []
    with contextlib.nullcontext() if case == "in a later process" else empty_cache():
        taken = seconds(lambda: made.append(module.Encoding(**arguments)))
    return 1e3 * taken, digest(map(made[0].encode_ordinary, reference.documents(path)[-SAMPLE:]))


def building(paths, rounds):
    """Milliseconds to build an Encoding from a dict of ranks, be they bundled or one token less."""
    cases = ("bundled ranks", "new ranks", "in a later process")
    for vocab, case in itertools.product(("cl100k_base", "qwen", "o200k_base"), cases):
        runs = {
            name: partial(fresh, time_building, name, vocab, paths[0], case, cores=2)
            for name in ("tiktoken", "corebpe")
        }
        with empty_cache():
            runs["corebpe"]()
            found = take_checked_turns(rounds, runs)
        report(f"{vocab}, {case}", found, found["tiktoken"] / found["corebpe"])


def cost_of_a_worker(file, path, what):
    import numpy  # noqa: F401

    docs, stored = reference.documents(path), Path(file).read_bytes()
    docs, before, made = docs[: int(len(docs) * 10 / megabytes(docs))], harness.private_mib(), []
    start = seconds(lambda: made.append(pickle.loads(stored)) or made[0].encode("hello"))
    for at in range(0, len(docs), 100):
        made[0].encode_batch_flat(docs[at : at + 100], 1)
    return {"ms": 1e3 * start, "MiB": harness.private_mib() - before, "pickle bytes": len(stored)}[
        what
    ]


def worker(paths, rounds):
    """A new worker's time from pickle to first ids, and private memory after 10 MB (Linux)."""
    import corebpe

    bundled, custom = corebpe.get_encoding("o200k_base"), corebpe.from_file(models.file("deepseek"))
    for name, encoding in [("o200k_base", bundled), ("deepseek", custom)]:
        with tempfile.NamedTemporaryFile() as file:
            Path(file.name).write_bytes(pickle.dumps(encoding))
            run = partial(fresh, cost_of_a_worker, file.name, paths[0])
            report(
                name,
                take_turns(rounds, {w: partial(run, w) for w in ("ms", "MiB", "pickle bytes")}),
            )


if __name__ == "__main__":
    harness.main(__doc__, [mapper, accelerate, open_models, patterns, building, worker])
