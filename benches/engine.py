"""Figures about the engine that the race does not give."""

import os
import signal
import statistics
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
    """MB/s so far and MiB of memory gained, after 10 MB, after 100 MB and at the end."""
    import numpy  # noqa: F401  Its memory is not the entrant's.

    docs, found, done, taken = reference.documents(path), {}, 0, 0
    before, batch = harness.private_mib(), entrants.load(entrant, "o200k_base").batch
    batch(["hello"])
    for at in range(0, len(docs), 100):
        taken += seconds(partial(batch, docs[at : at + 100]))
        done += megabytes(docs[at : at + 100])
        marks = {"10 MB": done >= 10, "100 MB": done >= 100, "all": at + 100 >= len(docs)}
        for mark in [
            mark for mark, is_reached in marks.items() if is_reached and mark not in found
        ]:
            found[mark] = done / taken, harness.private_mib() - before
    return found


def long_job(paths, rounds):
    """MB/s and MiB as a job goes on, in calls of 100 documents (Linux); give it a gigabyte."""
    names = ["corebpe", "gigatoken", "fastokens", "snaptokens"]
    reference.tokenizer_json("o200k_base")
    for path in paths:
        runs = [{name: fresh(time_long_job, name, path) for name in names} for _ in range(rounds)]
        for mark in runs[0]["corebpe"]:
            speeds, sizes = (
                {name: statistics.median(run[name][mark][which] for run in runs) for name in names}
                for which in (0, 1)
            )
            lead = speeds["corebpe"] / max(speeds[name] for name in names[1:])
            report(f"{harness.label(path)}, {mark}, MB/s", speeds, lead)
            report(f"{harness.label(path)}, {mark}, MiB", sizes)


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
