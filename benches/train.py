"""Training a vocabulary of 32,768 with GPT-2's pattern, on two cores, against other trainers.

Each trainer runs in a new process, and reads the same file of plain text. gigabpe takes its name,
and the others take texts of 4 kB from it. Memory is the peak resident size.
"""

import hashlib
import random
import resource
import statistics
import string
import sys
import tempfile
import time
from pathlib import Path

import harness
import reference

VOCAB_SIZE = 32_768
MEGABYTES = 40
GPT2 = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+"


def texts_of(path):
    with open(path, "rb") as file:
        while block := file.read(4000):
            yield (block + file.readline()).decode()


def with_tokenizers(path):
    from tokenizers import Tokenizer, models, pre_tokenizers, trainers

    from corebpe._native import bytes_of_letters

    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=VOCAB_SIZE, initial_alphabet=alphabet, show_progress=False
    )
    yield
    tokenizer.train_from_iterator(texts_of(path), trainer)
    yield
    yield [bytes_of_letters(tokenizer.id_to_token(id)) for id in range(256, VOCAB_SIZE)]


def with_corebpe(path):
    from corebpe import train

    yield
    encoding = train(texts_of(path), VOCAB_SIZE, pattern="gpt2", progress=False)
    yield
    yield encoding.decode_tokens_bytes(range(256, VOCAB_SIZE))


def with_gigabpe(path):
    import gigabpe

    yield
    gigabpe.train_bpe([path], VOCAB_SIZE, pretokenizer="bytelevel", threads=2)
    yield


def with_rustbpe(path):
    import rustbpe

    yield
    rustbpe.Tokenizer().train_from_iterator(texts_of(path), VOCAB_SIZE, pattern=GPT2)
    yield


TRAINERS = ["tokenizers", "rustbpe", "gigabpe", "corebpe"]


def measure(name, path):
    """A trainer yields after its imports and after training. Then it may yield its tokens."""
    steps = globals()[f"with_{name}"](path)
    next(steps)
    start = time.perf_counter()
    next(steps)
    seconds = time.perf_counter() - start
    megabytes = peak_kibibytes() * 1024 / 1e6
    tokens = next(steps, None)
    return seconds, megabytes, tokens and hashlib.sha256(repr(tokens).encode()).hexdigest()


def peak_kibibytes():
    # On Linux, `getrusage` starts from the peak of the parent process.
    if sys.platform == "linux":
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def compare(title, copies, paths, rounds):
    texts = [text for path in paths for text in reference.documents(path)]
    random.Random(0).shuffle(texts)
    text = "\n".join(texts).encode()[: MEGABYTES * 10**6].decode(errors="ignore")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "corpus.txt")
        with path.open("wb") as file:
            for shift in range(copies):
                # Each copy has its letters rotated, so that it brings new words.
                letters = string.ascii_lowercase.encode()
                file.write(
                    text.encode().translate(
                        bytes.maketrans(letters, letters[shift:] + letters[:shift])
                    )
                )
        title = f"{title}, {path.stat().st_size / 1e6:.0f} MB"
        runs = [
            {n: harness.fresh(measure, n, path, cores=2) for n in TRAINERS} for _ in range(rounds)
        ]
    if any(run["corebpe"][2] != run["tokenizers"][2] for run in runs):
        sys.exit("corebpe learned other tokens than tokenizers")
    for column, unit in enumerate(["seconds", "MB of memory"]):
        figures = {name: statistics.median(run[name][column] for run in runs) for name in TRAINERS}
        harness.report(f"{title}, {unit}", figures, figures["gigabpe"] / figures["corebpe"])


def small(paths, rounds):
    """40 MB of the texts, shuffled. The ratios are to gigabpe."""
    compare("small", 1, paths, rounds)


def large(paths, rounds):
    """Ten copies of that, each with its ASCII letters rotated by one more place."""
    compare("large", 10, paths, rounds)


if __name__ == "__main__":
    harness.main(__doc__, [small, large])
