"""The texts of a call, in each of the shapes that transformers takes."""

from __future__ import annotations

from typing import Any, NamedTuple

_LISTS = (list, tuple)


class Inputs(NamedTuple):
    columns: list[list[Any]]
    """The first sequences, and any second ones. Each is a text, or a list of words."""
    are_words: bool
    is_batch: bool

    def for_tokenizers(self) -> list[Any]:
        first, *second = self.columns
        return list(zip(first, *second, strict=True)) if second else first


def inputs_of(text: Any, text_pair: Any, are_words: bool) -> Inputs | None:
    """A copy of the lists, or `None` if they have an unusual shape. The texts are not checked."""
    is_batch = type(text) in _LISTS and bool(text) and (not are_words or type(text[0]) in _LISTS)
    if not is_batch:
        if text_pair is not None and type(text_pair) not in (str, *_LISTS):
            return None
        columns = [[text], [text_pair]] if text_pair else [[text]]
    elif text_pair is not None:
        if type(text_pair) not in _LISTS or len(text_pair) != len(text):
            return None
        columns = [list(text), list(text_pair)]
    elif type(first := text[0]) in _LISTS and (
        not are_words or (first and type(first[0]) in _LISTS)
    ):
        if not all(type(pair) in _LISTS and len(pair) == 2 for pair in text):
            return None
        columns = [[pair[0] for pair in text], [pair[1] for pair in text]]
    else:
        columns = [list(text)]
    if are_words:
        if not all(type(words) in _LISTS for column in columns for words in column):
            return None
        columns = [list(map(list, column)) for column in columns]
    return Inputs(columns, are_words, is_batch)
