"""The `corebpe` command against what people run instead, timed as whole processes on 2 cores."""

import json
import multiprocessing
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import harness
import reference
from harness import fresh, report, seconds, take_turns

NATIVE = reference.ROOT / "target" / "release" / "corebpe"


def run(*command, cores=2):
    options = {"check": True, "stdout": subprocess.DEVNULL} | harness.pinned(cores)
    return seconds(lambda: subprocess.run(command, **options))


def encode_line(line):
    import numpy as np

    ids = reference.encoding("o200k_base").encode_ordinary(json.loads(line)["text"])
    return np.array([*ids, 199999], np.uint32)


def tiktoken_script(source, out):
    """The script that training projects write for themselves."""
    reference.encoding("o200k_base")
    with multiprocessing.Pool(2) as pool, open(source, "rb") as lines, open(out, "wb") as file:
        for ids in pool.imap(encode_line, lines, chunksize=64):
            file.write(ids.tobytes())


def gigatoken_script(source):
    import gigatoken

    tokenizer = gigatoken.Tokenizer.from_tiktoken(str(reference.rank_file("o200k_base")))
    tokenizer.encode_files(gigatoken.JsonlFileSource([source]), parallel=True)


def shards(paths, rounds):
    """MB/s from JSON Lines to `bin` shards, for each text and for all in one file."""
    groups = {harness.label(path): [path] for path in paths} | ({"all": paths} if paths[1:] else {})
    for name, group in groups.items():
        with tempfile.TemporaryDirectory() as folder:
            source, out = Path(folder, "in.jsonl"), Path(folder, "out")
            texts = (text for path in group for text in reference.documents(path))
            with source.open("w", encoding="utf-8") as file:
                file.writelines(json.dumps({"text": t}, ensure_ascii=False) + "\n" for t in texts)
            size = source.stat().st_size / 1e6

            def ours(source=source, out=out):
                shutil.rmtree(out, ignore_errors=True)
                return run(NATIVE, "tokenize", source, "--eos", "-q", "-o", out)

            script = partial(fresh, tiktoken_script, source, Path(folder, "out.bin"), cores=2)
            found = take_turns(
                rounds,
                {
                    "corebpe": ours,
                    "tiktoken": partial(seconds, script),
                    "gigatoken": partial(
                        seconds, partial(fresh, gigatoken_script, source, cores=2)
                    ),
                },
            )
        speeds = {entrant: size / time for entrant, time in found.items()}
        report(
            f"{name}, {size:.0f} MB, over tiktoken", speeds, found["tiktoken"] / found["corebpe"]
        )


def cores(paths, rounds):
    """Seconds for a job over all the files as they are, on one core and on two, in each format."""

    def job(form, cores):
        with tempfile.TemporaryDirectory() as out:
            return run(NATIVE, "tokenize", *paths, "-q", "-o", out, "--format", form, cores=cores)

    for form in ("bin", "npy", "llmc", "megatron", "jsonl", "parquet"):
        found = take_turns(rounds, {"one": partial(job, form, 1), "two": partial(job, form, 2)})
        report(form, found, found["one"] / found["two"])


def count(paths, rounds):
    """Milliseconds to count the tokens of a small file."""
    file = reference.ROOT / "README.md"
    one_liner = (
        f"import sys; sys.path.insert(0, {str(Path(__file__).parent)!r}); import reference; "
        "print(len(reference.encoding('o200k_base').encode_ordinary(open(sys.argv[1]).read())))"
    )
    found = take_turns(
        5 * rounds,
        {
            "corebpe": partial(run, NATIVE, "count", file),
            "python -m corebpe": partial(run, sys.executable, "-m", "corebpe", "count", file),
            "tiktoken": partial(run, sys.executable, "-c", one_liner, file),
        },
    )
    report(
        "count", {name: 1e3 * s for name, s in found.items()}, found["tiktoken"] / found["corebpe"]
    )


if __name__ == "__main__":
    harness.main(__doc__, [shards, cores, count])
