"""What a server needs of decoding: stop strings, prompts, and ids that have no token."""

import random

import numpy as np
import pytest
from tokenizers import Tokenizer

import corebpe
from command import run
from specs import character_spec, load
from support import right_ids, tricky_texts

UNKNOWN = 100256


def cl100k(text):
    return right_ids("cl100k_base", text)


def what_may_be_given(text, stops):
    """The start of `text` that is safe to give out, and the stop string that ends it."""
    if found := [(text.find(stop), len(stop), stop) for stop in stops if stop in text]:
        return text[: min(found)[0]], min(found)[2]
    held = (n for stop in stops for n in range(len(stop)) if text.endswith(stop[:n]))
    return text[: len(text) - max(held)], None


def test_text_is_held_back_exactly_while_it_may_begin_a_stop_string(enc):
    rng, stopped = random.Random(1), 0
    for _ in range(3000):
        alphabet = rng.sample(["a", "b", " ", "\n", "é", "🦀", "the"], 3)
        text, *stops = ("".join(rng.choices(alphabet, k=k)) for k in (25, 3, 4, 7))
        stream, ids, given, right = enc.decode_stream(stop=stops), cl100k(text), "", None
        for done, id in enumerate(ids, 1):
            given += stream.step(id)
            if not (right and right[1]):
                whole = text.encode()[: len(enc.decode_bytes(ids[:done]))].decode(errors="ignore")
                right = what_may_be_given(whole, stops)
            assert (given, stream.stopped) == right, (text, stops)
        assert given + stream.flush() == (given if stream.stopped else text)
        stopped += bool(stream.stopped)
    assert 1000 < stopped < 2800


def test_a_stream_that_has_stopped_stays_silent(enc):
    stream = enc.decode_stream(stop="<|endoftext|>")
    assert [stream.step(id) for id in (64, 100257, 64, UNKNOWN, 9468)] == ["a", "", "", "", ""]
    assert (stream.flush(), stream.step(64), stream.stopped) == ("", "", "<|endoftext|>")


def test_flushing_ends_the_text(enc):
    stream = enc.decode_stream(stop=["ab", "a\ufffd"])
    assert [stream.step(64), stream.flush(), stream.step(65)] == ["", "a", "b"]
    assert [stream.step(64), stream.step(9468), stream.flush()] == ["", "", ""]
    assert stream.stopped == "a\ufffd"


def test_wrong_stop_strings(enc):
    with pytest.raises(ValueError, match="index 1 is empty"):
        enc.decode_stream(stop=["a", ""])
    with pytest.raises(TypeError):
        enc.decode_stream(stop=[100257])


def test_a_prompt_gives_the_first_space_and_half_a_character(tmp_path):
    ours = load(tmp_path, character_spec())
    theirs, rng = Tokenizer.from_file(str(tmp_path / "tokenizer.json")), random.Random(2)
    for text in tricky_texts(2, 500):
        ids = theirs.encode(text).ids
        cut = rng.randint(0, len(ids))
        stream = ours.decode_stream(prompt=np.array(ids[:cut], int))
        before = ours.decode_bytes(ids[:cut]).decode(errors="ignore")
        assert before + "".join(map(stream.step, ids[cut:])) == theirs.decode(ids), (text, cut)


def test_a_prompt_is_not_searched_for_stop_strings(enc):
    stream = enc.decode_stream(stop="\nUser:", prompt=cl100k("\nUser: hi\nUser"))
    assert (stream.step(*cl100k(":")), stream.stopped) == (":", None)
    with pytest.raises(KeyError, match="position 1"):
        stream.step(UNKNOWN)
    with pytest.raises(KeyError, match="position 2"):
        enc.decode_stream(prompt=[64, 64, UNKNOWN])


@pytest.mark.parametrize("has_byte_tokens", [False, True])
def test_unknown_ids_are_passed_over_even_inside_a_character(tmp_path, enc, has_byte_tokens):
    encoding, rng = load(tmp_path, character_spec()) if has_byte_tokens else enc, random.Random(3)
    for text in tricky_texts(3, 300):
        ids = encoding.encode(text)
        for unknown in (UNKNOWN, encoding.n_vocab, 2**32 - 1, 2**70, -1):
            ids.insert(rng.randint(0, len(ids)), unknown)
        stream = encoding.decode_stream(skip_unknown=True, prompt=[UNKNOWN, -1])
        assert "".join(map(stream.step, ids)) == encoding.decode(ids, skip_unknown=True) == text
        assert encoding.decode_batch([ids], skip_unknown=True) == [text]
        assert encoding.decode_bytes(ids, skip_unknown=True) == text.encode()
    with pytest.raises(KeyError, match="skip unknown"):
        corebpe.get_encoding("qwen").decode([151_900], skip_padding=True)


def test_the_command(tmp_path):
    def decode(lines, *flags):
        (tmp_path / "ids").write_text("".join(f"{ids}\n" for ids in lines))
        return run(
            "decode", tmp_path / "ids", "-e", "cl100k_base", "--separator", "|", *flags
        ).stdout.decode()

    lines = [cl100k("Yes\nUser: more"), cl100k("No\nUser"), cl100k("END")]
    assert decode(lines, "--stop", r"\nUser:", "--stop", "END") == "Yes|No\nUser||"
    assert decode([cl100k("a " * 50_000 + "END b")], "--stop", "END") == "a " * 50_000 + "|"
    assert (
        decode([[99, 222], [99, UNKNOWN, 222]], "--prompt", "64, 9468", "--skip-unknown")
        == "🦀|🦀|"
    )
    assert decode([[64, UNKNOWN, -100, 2**40, 65]], "--skip-unknown") == "ab|"
