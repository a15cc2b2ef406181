"""How every figure is measured: in a fresh process on fixed cores, with the rivals taking turns."""

import argparse
import hashlib
import json
import os
import statistics
import subprocess
import sys
import time
from functools import partial
from pathlib import Path


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def megabytes(texts):
    return sum(len(text.encode()) for text in texts) / 1e6


def digest(rows):
    return hashlib.sha256(repr([list(row) for row in rows]).encode()).hexdigest()


def private_mib():
    """The memory that this process shares with no other. It needs Linux."""
    lines = Path("/proc/self/smaps_rollup").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if line.startswith("Private_Dirty")) / 1024


def pinned(cores):
    """Arguments for `subprocess.run` that keep a process on so many cores, where possible."""
    # OpenBLAS's threads spin for a while after NumPy is imported, and would take a core.
    threads = {"RAYON_NUM_THREADS": str(cores), "OPENBLAS_NUM_THREADS": "1"}
    environment = {"env": os.environ | threads}
    if not hasattr(os, "sched_setaffinity"):
        return environment
    chosen = sorted(os.sched_getaffinity(0))[:cores]
    return environment | {"preexec_fn": lambda: os.sched_setaffinity(0, chosen)}


def fresh(function, *arguments, cores=1):
    """`function(*arguments)` in a new process, in which no cache is warm."""
    module = Path(function.__code__.co_filename)
    code = (
        f"import json, sys; sys.path.insert(0, {str(module.parent)!r}); import {module.stem} as m; "
        f"print(json.dumps(m.{function.__name__}(*json.loads(sys.argv[1]))))"
    )
    command = [sys.executable, "-c", code, json.dumps(arguments, default=str)]
    done = subprocess.run(command, stdout=subprocess.PIPE, check=True, **pinned(cores))
    return json.loads(done.stdout.splitlines()[-1])


def take_turns(rounds, measures):
    """The median figure of each of the named `measures`."""
    figures = [{name: measure() for name, measure in measures.items()} for _ in range(rounds)]
    return {name: statistics.median(found[name] for found in figures) for name in measures}


def take_checked_turns(rounds, measures, right=None):
    """`take_turns` for measures that also give a digest of their ids. Each must equal `right`, or
    by default the first one, so the reference goes first."""

    def checked(name):
        nonlocal right
        figure, ids = measures[name]()
        right = right or ids
        if ids != right:
            sys.exit(f"{name} gave the wrong ids")
        return figure

    return take_turns(rounds, {name: partial(checked, name) for name in measures})


def report(title, figures, ratio=None):
    cells = "  ".join(f"{name} {figure:.4g}" for name, figure in figures.items())
    print(f"{title}: {'' if ratio is None else f'{ratio:.2f}x | '}{cells}", flush=True)


def label(path):
    return Path(path).name.split(".")[0]


def arguments(description):
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "texts", nargs="+", type=Path, help='plain text, or JSON Lines with a "text"; gzip works'
    )
    parser.add_argument("--rounds", type=int, default=3)
    return parser


def main(description, benchmarks):
    """Runs those of `benchmarks` that the command line asks for."""
    by_name = {benchmark.__name__: benchmark for benchmark in benchmarks}
    listed = "\n".join(f"  {name:12}{benchmark.__doc__}" for name, benchmark in by_name.items())
    parser = arguments(f"{description}\n\n{listed}")
    parser.add_argument("--only", nargs="+", choices=by_name, default=list(by_name))
    options = parser.parse_args()
    for name in options.only:
        by_name[name](options.texts, options.rounds)
