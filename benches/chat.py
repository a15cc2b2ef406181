"""Conversations to rows for training, against transformers' `apply_chat_template`."""

import itertools
import json
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import harness
import reference
from chat_models import TEMPLATES, write_qwen
from harness import digest, fresh, report, seconds, take_checked_turns, take_turns

COUNT = 20_000
TURNS = [("user", 120), ("assistant", 380)] * 2
"""The role and the length of each message. A conversation has about 1 kB."""
SAMPLE = 200
"""Ids are compared on this many conversations, from the end."""


def conversations(path, count, turns=TURNS):
    return conversations_in(" ".join(reference.documents(path)), count, turns)


def conversations_in(text, count, turns=TURNS):
    """Consecutive pieces of the text. It is used again from the start if it is too short."""
    starts = itertools.accumulate(itertools.cycle(length for _, length in turns), initial=0)
    starts = (start % len(text) for start in starts)
    return [
        [
            {"role": role, "content": text[at : at + length]}
            for (role, length), at in zip(turns, starts, strict=False)
        ]
        for _ in range(count)
    ]


def last_rows(data):
    """The ids of the last row of each conversation in the sample. That row has all its messages."""
    step = len(data) // COUNT
    return data[-SAMPLE * step :]["input_ids"][step - 1 :: step]


def time_map(path, place, function, form=None):
    """Thousands of conversations a second in a whole map, and a digest of its ids."""
    import datasets

    datasets.disable_progress_bars()
    data, made = datasets.Dataset.from_dict({"messages": conversations(path, COUNT)}), []
    with tempfile.TemporaryDirectory() as folder:
        if place == "on disk":
            data.save_to_disk(folder)
            data = datasets.load_from_disk(folder)
        data = data.with_format(form)
        taken = seconds(lambda: made.append(data.map(function, batched=True)))
        return COUNT / taken / 1e3, digest(last_rows(made[0].with_format(None)))


def map_with_transformers(path, place, model):
    """It makes no labels, since Qwen's template does not mark the assistant's part."""
    from transformers import AutoTokenizer

    apply = AutoTokenizer.from_pretrained(model).apply_chat_template
    return time_map(path, place, lambda batch: {"input_ids": apply(batch["messages"])["input_ids"]})


def map_with_mapper(path, place, model, form):
    import corebpe

    return time_map(path, place, corebpe.from_file(model).chat_mapper(), form)


def mapper(paths, rounds, template="qwen2_5"):
    """Thousands of conversations a second in a batched datasets.map, with Qwen 2.5 on 2 cores."""
    with tempfile.TemporaryDirectory() as folder:
        model = write_qwen(Path(folder), template)
        for path, place in itertools.product(paths, ("on disk", "in memory")):
            ours = partial(fresh, map_with_mapper, path, place, model, cores=2)
            ways = {"dicts": partial(ours, None), "arrow": partial(ours, "arrow")}
            theirs = partial(fresh, map_with_transformers, path, place, model, cores=2)
            found = take_checked_turns(rounds, {"transformers": theirs} | ways)
            for way in ways:
                title = f"{way}, {harness.label(path)} {place}"
                report(title, found, found[way] / found["transformers"])


def split(paths, rounds):
    """The same with Qwen 3, where corebpe makes two rows of each conversation and the peer one."""
    mapper(paths, rounds, "qwen3")


def time_turns(path, template, count):
    import pyarrow as pa

    import corebpe

    turns = TURNS * (count // len(TURNS))
    batch = pa.table({"messages": conversations(path, 16_000 // count, turns)})
    qwen = corebpe.get_encoding("qwen")
    label = qwen.chat_mapper(chat_template=TEMPLATES[template], split_turns=False)
    label(pa.table({"messages": conversations(path, 1)}))
    return 1e6 * seconds(lambda: label(batch)) / 16_000


def turns(paths, rounds):
    """Microseconds for each message on 1 core, by how many a conversation has in its one row."""
    for template in ("qwen2_5", "qwen3", "llama3_1", "gptoss"):
        run = partial(fresh, time_turns, paths[0], template)
        report(template, take_turns(rounds, {n: partial(run, n) for n in (4, 40, 400, 4000)}))


def audit(paths, rounds):
    """Seconds for `stats --chat` and `tokenize --chat` on 2 cores, on 60,000 conversations."""

    def command(*arguments):
        run = partial(subprocess.run, check=True, stdout=subprocess.DEVNULL, **harness.pinned(2))
        return seconds(lambda: run([sys.executable, "-m", "corebpe", *arguments]))

    for path, template in itertools.product(paths, ("qwen2_5", "qwen3")):
        with tempfile.TemporaryDirectory() as name:
            folder, rows = Path(name), conversations(path, 3 * COUNT)
            (folder / "in.jsonl").write_text(
                "".join(json.dumps({"messages": m}) + "\n" for m in rows)
            )
            job = [
                folder / "in.jsonl",
                "--chat",
                "-q",
                "-e",
                write_qwen(folder / "model", template),
            ]
            ways = {
                "stats": partial(command, "stats", *job),
                "tokenize": partial(command, "tokenize", *job),
                "tokenize -o": partial(
                    command, "tokenize", *job, "-o", folder / "out", "--overwrite"
                ),
            }
            found = take_turns(rounds, ways)
            ratio = min(found["tokenize"], found["tokenize -o"]) / found["stats"]
            report(f"{harness.label(path)}, {template}", found, ratio)


if __name__ == "__main__":
    harness.main(__doc__, [mapper, split, turns, audit])
