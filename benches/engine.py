"""Figures about the engine that the race does not give."""

import os
import signal
import threading
import time
import timeit
import unicodedata
from functools import partial

import awkward_texts
import entrants
import harness
import reference
from harness import fresh, megabytes, report, seconds, take_turns


def time_batch(vocab, path, threads, as_one, is_plain=False):
    import numpy  # noqa: F401  Its threads spin for a while at first, and would take a core.

    import corebpe

    docs = [unicodedata.normalize("NFC", doc) for doc in reference.documents(path)]
    # A text too short for 30 MB is not repeated, since the cache would then have seen it.
    docs = ["".join(docs).encode()[:30_000_000].decode(errors="ignore")] if as_one else docs
    encoding = corebpe.get_encoding(vocab)
    if is_plain:
        encoding = corebpe.Encoding(**reference.definition(vocab))
    encoding.encode_batch_flat(["hello"])
    return megabytes(docs) / seconds(lambda: encoding.encode_batch_flat(docs, threads))


def cores(paths, rounds):
    """MB/s on two cores against one, for a batch and for one document of up to 30 MB."""
    for path in paths:
        for as_one, shape in enumerate(["batch", "one document"]):
            runs = {
                n: partial(fresh, time_batch, "o200k_base", path, n, as_one, cores=n)
                for n in (1, 2)
            }
            found = take_turns(rounds, runs)
            figures = {"one": found[1], "two": found[2]}
            report(f"{harness.label(path)}, {shape}", figures, found[2] / found[1])


def qwen(paths, rounds):
    """MB/s of qwen on normalized text: with its NFC step, without it, and beside the others."""
    for path in paths:
        runs = {
            v: partial(fresh, time_batch, v, path, 1, False)
            for v in ("qwen", "o200k_base", "cl100k_base")
        }
        found = take_turns(rounds, runs | {"without NFC": partial(runs["qwen"], True)})
        report(harness.label(path), found, found["qwen"] / found["without NFC"])


def time_awkward(entrant, vocab, kind, size):
    batch = entrants.load(entrant, vocab).batch
    batch(["hello"])
    return seconds(partial(batch, [awkward_texts.texts(size, [kind])[kind]]))


def odd_texts(paths, rounds):
    """Seconds for twelve awkward 10 MB texts against quicktok, and against 1 MB of each."""
    for vocab in ("o200k_base", "cl100k_base"):
        runs = {
            "corebpe": ("corebpe", 10**7),
            "1 MB": ("corebpe", 10**6),
            "quicktok": ("quicktok", 10**7),
        }
        total = dict.fromkeys(runs, 0)
        for kind in awkward_texts.texts(1):
            found = take_turns(
                rounds,
                {
                    name: partial(fresh, time_awkward, entrant, vocab, kind, size)
                    for name, (entrant, size) in runs.items()
                },
            )
            report(f"{vocab} {kind}, growth from 1 MB", found, found["corebpe"] / found["1 MB"])
            total = {name: total[name] + found[name] for name in runs}
        report(f"{vocab} total, lead", total, total["quicktok"] / total["corebpe"])


def time_long_job(entrant, path):
    docs, batch = reference.documents(path), entrants.load(entrant, "o200k_base").batch
    parts = [docs[at : at + 2000] for at in range(0, len(docs), 2000)]
    return megabytes(docs) / sum(seconds(partial(batch, part)) for part in parts)


def long_job(paths, rounds):
    """MB/s over the whole of each text in batches of 2,000 documents; give it 300 MB or more."""
    for path in paths:
        names = ["corebpe", "gigatoken", "fastokens", "splintr"]
        found = take_turns(
            rounds, {name: partial(fresh, time_long_job, name, path) for name in names}
        )
        report(
            harness.label(path), found, found["corebpe"] / max(found[name] for name in names[1:])
        )


def limits(paths, rounds):
    """Microseconds for the first 8 tokens of 10 MB of ASCII, against those of 10 kB."""
    import corebpe

    encoding = corebpe.get_encoding("o200k_base")
    text = "".join(reference.documents(paths[0])).encode("ascii", "ignore").decode()
    text *= 10**7 // len(text) + 1
    calls = {
        "encode": lambda text: encoding.encode(text, max_tokens=8),
        "count": lambda text: encoding.count(text, limit=8),
        "truncate": lambda text: encoding.truncate(text, 8),
        "mapper": lambda text: encoding.mapper(max_length=8)({"text": text}),
    }
    for name, call in calls.items():
        found = take_turns(
            rounds,
            {
                size: partial(timeit.timeit, partial(call, text[:length]), number=1000)
                for size, length in [("10 MB", 10**7), ("10 kB", 10**4)]
            },
        )
        report(name, {size: 1e3 * s for size, s in found.items()}, found["10 MB"] / found["10 kB"])


def time_interrupt(path):
    import corebpe

    docs, sent = reference.documents(path), []
    docs *= 1 + int(2000 / megabytes(docs))

    def press():
        sent.append(time.perf_counter())
        os.kill(os.getpid(), signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.5, press).start()
    try:
        corebpe.get_encoding("o200k_base").encode_batch_flat(docs)
    except KeyboardInterrupt:
        return 1e3 * (time.perf_counter() - sent[0])


def ctrl_c(paths, rounds):
    """Milliseconds from Ctrl-C to the end of a long batch."""
    report("ms", take_turns(rounds, {"corebpe": partial(fresh, time_interrupt, paths[0], cores=2)}))


if __name__ == "__main__":
    harness.main(__doc__, [cores, qwen, odd_texts, long_job, limits, ctrl_c])
