"""One state of a `tokenizers.Tokenizer`, which transformers calls its back end.

The original's truncation and padding are shared by all threads, so only one call at a time may use
it. The others use corebpe's replica of a snapshot, or borrow a private copy.
"""

from __future__ import annotations

import warnings
from collections.abc import Callable
from copy import deepcopy
from functools import cache
from operator import attrgetter
from typing import Any, NamedTuple

from corebpe._transformers.replica import Replica

_PARTS = ("normalizer", "pre_tokenizer", "post_processor")
MODEL_SETTINGS = {
    "BPE": (
        "dropout",
        "unk_token",
        "continuing_subword_prefix",
        "end_of_word_suffix",
        "fuse_unk",
        "byte_fallback",
        "ignore_merges",
    ),
    "WordPiece": ("unk_token", "continuing_subword_prefix", "max_input_chars_per_word"),
    "Unigram": ("alpha", "nbest_size"),
}


@cache
def _reader(kind: type) -> Callable[[Any], tuple[Any, ...]]:
    names = MODEL_SETTINGS[kind.__name__]
    # An older Unigram has no settings.
    return attrgetter(*names) if hasattr(kind, names[0]) else lambda _: ()


def settings_of_model(model: Any) -> tuple[Any, ...]:
    kind: type = type(model)
    return _reader(kind)(model)


def characters_in(texts: Any) -> int:
    """The length of a text, or of all those in some nested lists."""
    if isinstance(texts, list | tuple):
        return sum(map(characters_in, texts))
    return len(texts) if isinstance(texts, str) else 0


class Unsupported(Exception):
    """Why corebpe cannot stand in for a tokenizer."""

    def warn(self, stacklevel: int = 1) -> None:
        message = f"corebpe leaves this tokenizer as it is: {self}"
        warnings.warn(message, stacklevel=stacklevel + 1)


class Settings(NamedTuple):
    """What transformers sets on a back end before each call."""

    truncation: dict[str, Any] | None
    padding: dict[str, Any] | None
    splits_special: bool

    def put_on(self, back_end: Any) -> None:
        truncation, padding, splits_special = self
        if back_end.truncation != truncation:
            back_end.enable_truncation(**truncation) if truncation else back_end.no_truncation()
        if back_end.padding != padding:
            back_end.enable_padding(**padding) if padding else back_end.no_padding()
        if back_end.encode_special_tokens != splits_special:
            back_end.encode_special_tokens = splits_special


class Ration:
    """Limits how often the replicas of one back end are compiled.

    After the first few, the next waits until tokenizers has spent as long on the calls as compiling
    would take. So a loop that adds a token and then encodes a word stays quick.
    """

    FREE = 8
    # Costs are counted in the characters that tokenizers could encode in the same time.
    COST_OF_A_CALL = 50
    COST_OF_COMPILING_A_TOKEN = 10

    def __init__(self) -> None:
        self._compilations = self._spent = 0

    def allows(self, vocab_size: int, texts: Any) -> bool:
        self._spent += self.COST_OF_A_CALL + characters_in(texts)
        is_earned = self._spent >= vocab_size * self.COST_OF_COMPILING_A_TOKEN
        if self._compilations >= self.FREE and not is_earned:
            return False
        self._compilations, self._spent = self._compilations + 1, 0
        return True


def _copied_parts(real: Any) -> dict[str, Any]:
    """Not every part can be copied alone. So they are copied in a tokenizer that has no tokens."""
    holder = type(real)(type(real.model)())
    for name in _PARTS:
        setattr(holder, name, getattr(real, name))
    holder = holder.from_str(holder.to_str())
    return {name: getattr(holder, name) for name in _PARTS}


class Snapshot:
    """Taking one is quick, since the model is shared and not copied."""

    def __init__(self, real: Any, ration: Ration) -> None:
        self._kind, self._model = type(real), real.model
        self._model_settings = settings_of_model(self._model)
        if getattr(self._model, "alpha", None):
            raise Unsupported("its `alpha` is set, so that its tokens are random")
        self._vocab_size: int = real.get_vocab_size(with_added_tokens=False)
        self._parts = _copied_parts(real)
        self._added: dict[int, Any] = real.get_added_tokens_decoder()
        self._ration = ration
        self._replica: Replica | None = None
        self._is_refused = False
        self._idle = [self._new_copy()]
        if self._idle[0].get_added_tokens_decoder() != self._added:
            raise Unsupported("its added tokens would get other ids if it were saved and loaded")

    def _new_copy(self) -> Any:
        copy = self._kind(self._model)
        for name, part in self._parts.items():
            setattr(copy, name, part)
        copy.add_tokens([token for _, token in sorted(self._added.items())])
        return copy

    def borrow(self) -> Any:
        """A copy of the back end that no other thread has, until it is passed to `give_back`."""
        try:
            return self._idle.pop()
        except IndexError:
            return self._new_copy()

    def give_back(self, copy: Any) -> None:
        self._idle.append(copy)

    def encode(
        self, inputs: list[Any], adds_special: bool, settings: Settings, are_words: bool = False
    ) -> list[Any]:
        """Encode with the tokenizers library."""
        copy = self.borrow()
        if settings_of_model(copy.model) != self._model_settings:
            # The shared model has been changed since the call that these texts belong to.
            copy.model = model = deepcopy(self._model)
            names = MODEL_SETTINGS[type(model).__name__]
            for name, value in zip(names, self._model_settings, strict=True):
                setattr(model, name, value)
        settings.put_on(copy)
        encodings: list[Any] = copy.encode_batch(
            inputs, add_special_tokens=adds_special, is_pretokenized=are_words
        )
        self.give_back(copy)
        return encodings

    def replica_for(self, texts: Any) -> Replica | None:
        """corebpe's replica, unless there can be none, or it is not yet worth compiling."""
        if not (self._replica or self._is_refused) and self._ration.allows(self._vocab_size, texts):
            try:
                self.compile()
            except Unsupported as reason:
                reason.warn()
        return self._replica

    def compile(self) -> None:
        try:
            self._replica = self._replica or Replica(self._new_copy())
        except ValueError as reason:
            self._is_refused = True
            raise Unsupported(reason) from None
