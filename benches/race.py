"""Race corebpe against its peers from Python, and print its lead over the best of them.

An entrant whose ids differ from the reference's is marked, and cannot be the best peer. The events:

  batch1  MB/s, a list of str to id arrays, on 1 core
  batch2  MB/s, the same on 2 cores
  again   MB/s, as batch1 with warm caches: the lines of 1 MB that it has seen, in new orders
  long    MB/s, as batch1 with 1,000 documents a call (only if asked for; give it a gigabyte)
  list    MB/s, one call a document, each giving a list of int
  marked  MB/s, as list with a special token after every line, as in chats (only for a file)
  short   thousand calls/s, one call a line of 20 to 100 characters
  decode  MB/s, one call a list of int, giving str
  start   ms from before the import to the first ids, after an earlier process has done the same
"""

import itertools
import json
import random
from functools import partial
from pathlib import Path

import entrants
import harness
import reference
from entrants import BUNDLED, FILE_PEERS, PEERS
from harness import digest, megabytes, seconds

EVENTS = ["batch1", "batch2", "again", "long", "list", "marked", "short", "decode", "start"]

SLOW = {"tiktoken": 4, "tokenizers": 16, "kitoken": 4}
"""These have no warm-up to speak of, so only this fraction of the text is timed."""


def documents(vocab, path, event):
    docs = reference.documents(path)
    if event != "marked":
        return docs
    added = json.loads(Path(vocab).read_bytes())["added_tokens"]
    mark = [token["content"] for token in added if token["special"]][-1]
    return [doc.replace("\n", mark + "\n") for doc in docs]


def reordered(docs, seed):
    """As many new documents, made of the same lines."""
    lines = [line for doc in docs for line in doc.splitlines(keepends=True)]
    random.Random(seed).shuffle(lines)
    return ["".join(lines[first :: len(docs)]) for first in range(len(docs))]


def heat(entrant, vocab, path, event):
    """One entrant's figure for one event, and a digest of its ids."""
    if event == "start":
        return seconds(lambda: entrants.load(entrant, vocab).encode("hello world")) * 1e3, None

    docs = documents(vocab, path, event)
    sample = docs[-100:]
    docs = docs[: len(docs) // SLOW.get(entrant, 1) + 1]
    encode, batch, decode = entrants.load(entrant, vocab, 2 if event == "batch2" else 1)
    decode(encode("hello world"))
    batch(["hello world"] * 4)
    if event.startswith("batch"):
        figure = megabytes(docs) / seconds(lambda: batch(docs))
    elif event == "long":
        calls = (docs[at : at + 1000] for at in range(0, len(docs), 1000))
        figure = megabytes(docs) / seconds(lambda: [len(batch(texts)) for texts in calls])
    elif event == "again":
        docs = docs[: max(1, int(len(docs) / megabytes(docs)))]
        passes = [reordered(docs, seed) for seed in range(10)]
        batch(docs)
        figure = 10 * megabytes(docs) / seconds(lambda: [len(batch(texts)) for texts in passes])
    elif event in ("list", "marked"):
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
        return figure, digest(entrants.rows(entrant, batch(sample)))
    return figure, digest(map(encode, sample))


def can_load(peer, vocab):
    return entrants.load_or_none(peer, vocab) is not None


def able(peers, vocab):
    """Those of `peers` that load `vocab`."""
    if vocab in BUNDLED and {*entrants.ONLY_FILES, "tuetoken"} & set(peers):
        reference.tokenizer_json(vocab)
    tried = [name for name in peers if vocab in BUNDLED or name in FILE_PEERS]
    found = [name for name in tried if harness.fresh(can_load, name, vocab)]
    for name in sorted(set(tried) - set(found)):
        print(f"{name} cannot load {vocab}, and is left out")
    return found


def race(peers, vocab, path, event, rounds):
    """Prints one line of results, and returns the figures of the entrants whose ids are right."""
    encode = entrants.load("tiktoken" if vocab in BUNDLED else "tokenizers", vocab).encode
    right = digest(map(encode, documents(vocab, path, event)[-100:]))
    wrong = set()

    def measure(name):
        figure, ids = harness.fresh(heat, name, vocab, path, event, cores=1 + (event == "batch2"))
        wrong.update([name] if ids not in (right, None) else [])
        return figure

    measures = {name: partial(measure, name) for name in ["corebpe", *peers]}
    if event == "start":
        harness.take_turns(1, measures)
    found = harness.take_turns(rounds, measures)
    exact = {name: figure for name, figure in found.items() if name not in wrong}
    speeds = {name: 1 / figure if event == "start" else figure for name, figure in exact.items()}
    lead = speeds.pop("corebpe", 0) / max(speeds.values(), default=float("inf"))
    marked = {name + " (WRONG IDS)" * (name in wrong): figure for name, figure in found.items()}
    harness.report(
        f"{Path(vocab).parent.name or vocab} {harness.label(path)} {event}", marked, lead
    )
    return exact


def main():
    parser = harness.arguments(__doc__)
    parser.add_argument(
        "--vocab", nargs="+", default=BUNDLED[:1], help=f"{BUNDLED} or a tokenizer.json"
    )
    parser.add_argument(
        "--events", nargs="+", default=[e for e in EVENTS if e != "long"], choices=EVENTS
    )
    parser.add_argument("--peers", nargs="+", default=PEERS, choices=PEERS)
    parser.add_argument("--chart", help="draw the first vocabulary's batch1 into this image")
    options = parser.parse_args()
    peers = list(filter(entrants.is_installed, options.peers))
    for name in sorted(set(options.peers) - set(peers)):
        print(f"{name} is not installed, and is left out")
    rivals, charted = {vocab: able(peers, vocab) for vocab in options.vocab}, {}
    for vocab, event in itertools.product(options.vocab, options.events):
        if vocab in BUNDLED and event == "marked":
            continue
        for path in options.texts[: 1 if event == "start" else None]:
            figures = race(rivals[vocab], vocab, path, event, options.rounds)
            if (vocab, event) == (options.vocab[0], "batch1"):
                charted[harness.label(path)] = figures
    if options.chart and charted:
        import chart

        chart.draw(charted, f"MB/s on one core, {options.vocab[0]}, unseen text", options.chart)


if __name__ == "__main__":
    main()
