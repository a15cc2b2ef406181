"""The interpreter survives Ctrl-C, a lack of memory, and an exit in the middle of a call."""

import random
import signal
import sys

import pytest

import corebpe
from support import run_script

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses timers and limits of Linux")


def letters(megabytes=40):
    return "".join(random.Random(0).choices("abcdefghijklmnopqrstuvwxyz", k=10**5)) * 10 * megabytes


def words(megabytes=200):
    return "some words, 1 é " * 60_000 * megabytes


def marks():
    return "e\u0301 a\u0323\u0301 " * 5_000_000


LONG_CALLS = {
    "one run of letters": (letters, lambda enc, text: enc.count(text)),
    "one run in each thread": (letters, lambda enc, text: enc.count_batch([text, text], 2)),
    "one piece": (letters, lambda enc, text: enc._encode_single_piece(text)),
    "words": (words, lambda enc, text: enc.encode_to_numpy(text)),
    "normalization": (marks, lambda enc, text: enc.count(text)),
    "truncate a run": (letters, lambda enc, text: enc.truncate(text, 10**7)),
    "truncate words": (words, lambda enc, text: enc.truncate(text, 10**7, side="left")),
    "chunks": (words, lambda enc, text: enc.chunks(text, 10**6)),
    "offsets": (marks, lambda enc, text: enc.encode_with_offsets(text)),
    "many rows": (lambda: [[1, 2]] * 10**7, lambda enc, rows: enc.decode_bytes_batch(rows)),
}


@pytest.mark.parametrize(("make", "call"), LONG_CALLS.values(), ids=LONG_CALLS)
def test_a_signal_stops_a_long_call(make, call):
    """Signals that arrive while no handler can run count as one, so a deaf call sees too few."""
    enc, given, seen = corebpe.get_encoding("qwen"), make(), []

    def stop_at_the_fifth(*_):
        seen.append(True)
        if len(seen) == 5:
            raise KeyboardInterrupt

    before = signal.signal(signal.SIGALRM, stop_at_the_fifth)
    signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
    try:
        with pytest.raises(KeyboardInterrupt):
            call(enc, given)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)
    assert enc.encode("hello world") == [14990, 1879]


def test_running_out_of_memory_is_a_memory_error(tmp_path):
    source = """
        import resource, numpy, corebpe
        enc, qwen = corebpe.get_encoding("gpt2"), corebpe.get_encoding("qwen")
        page, run, marks = "1 2 3 4 " * 125_000, "ab" * 50_000_000, "e\\u0301" * 50_000_000
        pages, ids = page * 100, numpy.full(10**7, enc.encode("-" * 64)[0])
        enc.count_batch([page] * 2, 2)
        size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (size + (120 << 20),) * 2)
        for number, call in enumerate([
            lambda: enc.encode(pages),
            lambda: enc.encode(pages[:30_000_000]),
            lambda: enc.encode(run),
            lambda: qwen.encode(marks),
            lambda: enc.encode_batch([page] * 500, num_threads=2),
            lambda: enc.encode_batch_flat([page] * 500, 1),
            lambda: enc.encode_batch_flat([page] * 500, 2),
            lambda: enc.encode_batch_flat(page for _ in range(10**9)),
            lambda: enc.encode_batch_padded(["a"], 10**9),
            lambda: enc.encode_with_offsets(pages[:10_000_000]),
            lambda: enc.chunks(pages, 1),
            lambda: enc.decode(ids),
            lambda: enc.decode_batch([ids[:10_000]] * 1000, num_threads=2),
        ]):
            try:
                call()
                print("there was room for call", number)
            except MemoryError:
                assert enc.encode("hello") == [31373]
    """
    assert run_script(tmp_path, source) == ""


@pytest.mark.parametrize(
    "call",
    [
        "enc.count_batch(slowly('hello'))",
        "enc.decode(slowly(1))",
        "enc.decode([SlowId()] * 10**6)",
        "enc.encode('hello', allowed_special=slowly('a'))",
        "[enc.count_batch(['some words ' * 10**5] * 20, 2) for _ in range(10**6)]",
        "enc.count_batch(['some words ' * 10**6] * 10**4)",
    ],
)
def test_a_daemon_thread_in_a_call_at_exit(tmp_path, call):
    source = f"""
        import threading, time, corebpe
        def slowly(item):
            while not time.sleep(0.001):
                yield item
        class SlowId:
            def __index__(self):
                return time.sleep(0.001) or 1
        class SlowExit:
            def __del__(self, sleep=time.sleep):
                sleep(0.2)
        enc = corebpe.get_encoding("gpt2")
        thread = threading.Thread(target=eval, args=[{call!r}, dict(globals())], daemon=True)
        thread.start()
        time.sleep(0.2)
        print(thread.is_alive())
        slow_exit = SlowExit()
    """
    assert run_script(tmp_path, source) == "True\n"
