"""Texts, references and helpers that several test modules share."""

import functools
import importlib.metadata
import json
import multiprocessing
import os
import random
import subprocess
import sys
import sysconfig
import textwrap
import unicodedata
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import corebpe
import reference

DATA = Path(__file__).resolve().parent.parent / "data"
CASES = [json.loads(line) for line in (DATA / "cases.jsonl").read_bytes().splitlines()]

ATOMS = [
    *["a", "s", "re", "word", " word", "Word", "VE", "é", "ſ", "я", "Я", "中", "文", "の", "한"],
    *["ᄒ", "ᅡ", "ᆫ", "ह", "ि", "𠀀", "\u0301", "\u0323", "\u212b", "ﬁ", "Ａ", "1", "23", "½"],
    *[" ", " ", "  ", "\t", "\u00a0", "\u3000", "\n", "\r\n", "'", "'s", "'LL", "/", "!", "."],
    *[
        "-",
        "_",
        "，",
        "。",
        "’",
        "🦀",
        "👩‍👩‍👧",
        "\0",
        "\x04",
        "\x1d",
        "\u200d",
        "\ufeff",
        "<",
        "|>",
    ],
]


def tricky_texts(seed, count, atoms=40, extra=()):
    """Texts from small random alphabets, so that rare neighbours meet, with some long runs."""
    rng, extra = random.Random(seed), list(extra)
    for _ in range(count):
        alphabet = rng.choices(ATOMS, k=rng.randint(1, 12))
        alphabet += rng.choices(extra, k=3) if extra else []
        parts = rng.choices(alphabet, k=rng.randint(0, atoms))
        yield "".join(part * (rng.randrange(60) if rng.random() < 0.02 else 1) for part in parts)


def every_character(between, end=0x20000):
    """Texts that hold each character below `end`."""
    characters = [chr(c) for c in [*range(0xD800), *range(0xE000, end), sys.maxunicode]]
    return [between.join(characters[at : at + 512]) for at in range(0, len(characters), 512)]


@functools.cache
def corpus():
    """Real text: the JSON Lines files in $COREBPE_CORPUS, or else Python's own modules."""
    if folder := os.environ.get("COREBPE_CORPUS"):
        texts = [t for path in sorted(Path(folder).iterdir()) for t in reference.documents(path)]
    else:
        modules = sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))
        texts = [text for path in modules for text in reference.documents(path)]
    random.Random(0).shuffle(texts)
    return texts


def sample(count=300):
    return corpus()[:count]


def right_ids(name, text, **options):
    """tiktoken's ids, with special tokens as ordinary text unless they are allowed."""
    text = unicodedata.normalize("NFC", text) if name == "qwen" else text
    name = "r50k_base" if name == "gpt2" else name
    return reference.encoding(name).encode(text, disallowed_special=(), **options)


def rows(flat):
    ids, offsets = flat
    return [ids[offsets[i] : offsets[i + 1]].tolist() for i in range(len(offsets) - 1)]


def polars_frame(data):
    """Free-threaded Python has no Polars, so only tests with "polars" in their id may import it."""
    import polars

    return polars.DataFrame(data)


def first_difference(texts, found, expected):
    """For asserting on, since a diff of whole corpora would take minutes."""
    triples = zip(texts, found, expected, strict=True)
    return next((triple for triple in triples if triple[1] != triple[2]), None)


def run_script(tmp_path, source, *arguments, env=None, timeout=120):
    """Runs `source` as a program of its own, and returns its output."""
    script = tmp_path / "script.py"
    script.write_text(textwrap.dedent(source), encoding="utf-8")
    ours = [str(Path(__file__).parent), str(Path(reference.__file__).parent)]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(ours)} | (env or {})
    command = [sys.executable, str(script), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=timeout, env=environment)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


def own_tests_of(package):
    """The folder of tests from an installed package's source archive."""
    folder = Path(sys.prefix, f"{package}-{importlib.metadata.version(package)}", "tests")
    assert folder.is_dir(), f"{folder} is missing: run scripts/references {sys.executable}"
    return folder


def peak_mib():
    """This process's largest resident size so far."""
    status = Path("/proc/self/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def private_mib():
    """The memory that this process has written to, and shares with no other."""
    lines = Path("/proc/self/smaps_rollup").read_text().splitlines()
    return sum(int(line.split()[1]) for line in lines if "Private_Dirty" in line) / 1024


def elsewhere(function, *arguments):
    """`function(*arguments)` in a new process, which has no table cache.

    Within one process, unpickling or loading a tokenizer that is still in use just hands it back.
    """
    spawn, setting = multiprocessing.get_context("spawn"), ("COREBPE_CACHE_DIR", "off")
    with ProcessPoolExecutor(1, spawn, os.putenv, setting) as pool:
        return pool.submit(function, *arguments).result()


def ids_of(encoding, texts):
    """For `elsewhere`. `encoding` may be a path."""
    encoding = encoding if isinstance(encoding, corebpe.Encoding) else corebpe.from_file(encoding)
    ids = [encoding.encode(text, allowed_special="all") for text in texts]
    return ids, [encoding.decode(row, skip_special=True) for row in ids]
