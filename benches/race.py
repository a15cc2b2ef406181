"""Race corebpe against its peers from Python, and print its lead over the best of them.

An entrant whose ids differ from tiktoken's is marked, and cannot be the best peer. The events:

  batch1  MB/s, a list of str to id arrays, on 1 core
  batch2  MB/s, the same on 2 cores
  list    MB/s, one call a document, each giving a list of int
  short   thousand calls/s, one call a line of 20 to 100 characters
  decode  MB/s, one call a list of int, giving str
  start   ms from before the import to the first ids
"""

import importlib
import importlib.util
import itertools
from functools import partial

import harness
import reference
from harness import digest, megabytes, seconds

EVENTS = ["batch1", "batch2", "list", "short", "decode", "start"]
PEERS = ["tiktoken", "tokenizers", "gigatoken", "fastokens", "quicktok", "splintr", "tuetoken"]

SLOW = {"tiktoken": 4, "tokenizers": 16}
"""These have no warm-up to speak of, so only this fraction of the text is timed."""


def load(entrant, vocab, threads):
    """An entrant's fastest (text to list, texts to arrays, list to text) functions."""
    module = importlib.import_module(entrant)
    ranks = str(reference.rank_file(vocab))
    if entrant == "corebpe":
        e = module.get_encoding(vocab)
        return e.encode_ordinary, lambda d: e.encode_batch_flat(d, num_threads=threads), e.decode
    if entrant == "tiktoken":
        e = reference.encoding(vocab)
        if threads == 1:  # A plain loop beats its thread pool.
            return e.encode_ordinary, lambda d: [e.encode_ordinary(s) for s in d], e.decode
        return e.encode_ordinary, partial(e.encode_ordinary_batch, num_threads=threads), e.decode
    if entrant == "tokenizers":
        e = module.Tokenizer.from_file(str(reference.tokenizer_json(vocab)))
        return lambda s: e.encode(s).ids, e.encode_batch_fast, e.decode
    if entrant == "gigatoken":
        e = module.Tokenizer.from_tiktoken(ranks)
        return (
            lambda s: e.encode(s).tolist(),
            lambda d: e.encode_batch(d, parallel=threads > 1),
            lambda i: e.decode(i).decode(errors="replace"),
        )
    if entrant == "fastokens":
        e = module.Tokenizer.from_tiktoken(ranks, encoding=vocab)
        return lambda s: e.encode_ordinary(s).ids, e.encode_batch_flat, e.decode
    if entrant == "quicktok":
        e = module.get_encoding(vocab)
        return e.encode_ordinary, lambda d: e.encode_batch(d, threads), e.decode
    if entrant == "splintr":
        e = module.Tokenizer.from_pretrained(vocab)
        return e.encode_ordinary, e.encode_batch_flat, e.decode
    e = module.Tokenizer(str(reference.tokenizer_json(vocab)))
    return e.encode_ordinary, lambda d: e.encode_ordinary_batch(d, threads), e.decode


def heat(entrant, vocab, path, event):
    """One entrant's figure for one event, and a digest of its ids."""
    if event == "start":
        return seconds(lambda: load(entrant, vocab, 1)[0]("hello world")) * 1e3, None

    docs = reference.documents(path)
    sample = docs[-100:]
    docs = docs[: len(docs) // SLOW.get(entrant, 1) + 1]
    encode, batch, decode = load(entrant, vocab, 2 if event == "batch2" else 1)
    decode(encode("hello world"))
    batch(["hello world"] * 4)
    if event.startswith("batch"):
        figure = megabytes(docs) / seconds(lambda: batch(docs))
    elif event == "list":
        docs = docs[: len(docs) // 2 + 1]
        figure = megabytes(docs) / seconds(lambda: [len(encode(doc)) for doc in docs])
    elif event == "short":
        lines = [line for doc in docs for line in doc.splitlines() if 20 <= len(line) <= 100]
        lines = lines[:100_000] or [docs[0][:100]]
        figure = len(lines) / 1e3 / seconds(lambda: [len(encode(line)) for line in lines])
    else:
        docs = docs[: len(docs) // 4 + 1]
        rows = [encode(doc) for doc in docs]
        figure = megabytes(docs) / seconds(lambda: [len(decode(row)) for row in rows])
    if entrant == "corebpe" and event.startswith("batch"):
        ids, offsets = batch(sample)
        return figure, digest(ids[a:b].tolist() for a, b in itertools.pairwise(offsets))
    return figure, digest(map(encode, sample))


def race(peers, vocab, path, event, rounds):
    """Prints one line of results, and returns the figures of the entrants whose ids are right."""
    right = digest(map(reference.encoding(vocab).encode_ordinary, reference.documents(path)[-100:]))
    wrong = set()

    def measure(name):
        figure, ids = harness.fresh(heat, name, vocab, path, event, cores=1 + (event == "batch2"))
        wrong.update([name] if ids not in (right, None) else [])
        return figure

    found = harness.take_turns(rounds, {n: partial(measure, n) for n in ["corebpe", *peers]})
    exact = {name: figure for name, figure in found.items() if name not in wrong}
    speeds = {name: 1 / figure if event == "start" else figure for name, figure in exact.items()}
    lead = speeds.pop("corebpe", 0) / max(speeds.values(), default=float("inf"))
    marked = {name + " (WRONG IDS)" * (name in wrong): figure for name, figure in found.items()}
    harness.report(f"{vocab} {harness.label(path)} {event}", marked, lead)
    return exact


def main():
    vocabs = ["o200k_base", "cl100k_base"]
    parser = harness.arguments(__doc__)
    parser.add_argument("--vocab", nargs="+", default=vocabs[:1], choices=vocabs)
    parser.add_argument("--events", nargs="+", default=EVENTS, choices=EVENTS)
    parser.add_argument("--peers", nargs="+", default=PEERS, choices=PEERS)
    parser.add_argument("--chart", help="draw the first vocabulary's batch1 into this image")
    options = parser.parse_args()
    peers = [name for name in options.peers if importlib.util.find_spec(name)]
    for name in sorted(set(options.peers) - set(peers)):
        print(f"{name} is not installed, and is left out")
    charted = {}
    for vocab, event in itertools.product(options.vocab, options.events):
        if {"tokenizers", "tuetoken"} & set(peers):
            reference.tokenizer_json(vocab)
        for path in options.texts[: 1 if event == "start" else None]:
            figures = race(peers, vocab, path, event, options.rounds)
            if (vocab, event) == (options.vocab[0], "batch1"):
                charted[harness.label(path)] = figures
    if options.chart and charted:
        import chart

        chart.draw(charted, f"MB/s on one core, {options.vocab[0]}, unseen text", options.chart)


if __name__ == "__main__":
    main()
