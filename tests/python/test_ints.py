"""Lists of ids hold `int`s that the binding keeps, which must act like any others."""

import gc
import marshal
import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

import corebpe
from command import needs_unix
from support import run_script

# Around each edge: Python's own small ints, a group of kept ones, and the end of the kept ones.
IDS = [0, 1, 256, 257, 383, 384, 2**18 - 1, 2**18, 2**24 - 2]
TEXT = "abcdefghi"


@pytest.fixture(scope="module")
def edges():
    ranks = {letter.encode(): id for letter, id in zip(TEXT, IDS, strict=True)}
    return corebpe.Encoding("edges", pat_str=".", mergeable_ranks=ranks, special_tokens={})


@pytest.mark.parametrize(
    "use", [type, repr, hash, bool, float, marshal.dumps, pickle.dumps, lambda n: -n * 2**40 + 1]
)
def test_ids_act_like_other_ints(edges, use):
    assert [use(id) for id in edges.encode(TEXT)] == [use(id) for id in IDS]


def test_small_ids_are_pythons_own_objects(edges):
    assert all(ours is theirs for ours, theirs in zip(edges.encode("abc"), IDS, strict=False))


def test_ids_outlive_any_number_of_lists(edges):
    kept = edges.encode(TEXT)
    with ThreadPoolExecutor(4) as pool:
        lengths = pool.map(lambda _: len(edges.encode(TEXT * 1000)), range(200))
        assert set(lengths) == {1000 * len(TEXT)}
    gc.collect()
    assert kept == IDS == edges.encode(TEXT)


def test_decoding_takes_any_mixture_of_ints(edges):
    class Id(int):
        pass

    ours = edges.encode(TEXT)
    assert edges.decode(ours + [int(str(id)) for id in IDS]) == 2 * TEXT
    assert edges.decode([ours[3], False, True, Id(384)]) == "dabf"
    for wrong, error in [(-257, OverflowError), (2**32, OverflowError), (2**30 + 1, KeyError)]:
        with pytest.raises(error, match=f"{wrong} at position 9"):
            edges.decode([*ours, wrong])


@needs_unix
def test_a_signal_handler_never_finds_a_list_that_is_not_full(tmp_path):
    source = """
        import gc, signal, corebpe
        enc, text, looks = corebpe.get_encoding("gpt2"), " a" * 8_000_000, []

        def look(*_):
            for found in gc.get_objects(generation=0):
                if type(found) is list and len(found) == 8_000_000:
                    looks.append(found[-1])
            signal.setitimer(signal.ITIMER_REAL, 0.001)

        signal.signal(signal.SIGALRM, look)
        look()
        ids = enc.encode(text)
        signal.signal(signal.SIGALRM, signal.SIG_IGN)
        print(gc.is_tracked(ids), set(looks) <= set(ids))
    """
    assert run_script(tmp_path, source).split() == ["True", "True"]
