"""Notices every change to a `tokenizers.Tokenizer`, quickly enough to look before each call."""

from __future__ import annotations

import ctypes
import hashlib
from functools import partial
from threading import Lock
from typing import Any

import tokenizers

from corebpe._transformers.snapshot import (
    MODEL_SETTINGS,
    Ration,
    Settings,
    Snapshot,
    Unsupported,
    characters_in,
    settings_of_model,
)

TESTED_VERSIONS = ("0.22.2", "0.23.1", "0.23.2", "0.23.3")
"""The versions of tokenizers in which the tests have seen the layout that `_identity` reads."""

_CHARACTERS_PER_TOKEN = 4
"""A call pays for hashing the vocabulary if it has this many characters for each token of that."""

_CHANGING_METHODS = ("add_tokens", "add_special_tokens", "train", "train_from_iterator")
"""Their changes would take too long to look for, so these methods are made to report them."""

_SNAPSHOTS_KEPT = 4
"""Some tokenizers switch between a few states, such as one for sources and one for targets."""


def _knows_layout() -> bool:
    return tokenizers.__version__ in TESTED_VERSIONS


def _identity(model: Any) -> object:
    """A value that differs between two models. Each read of `model` gives a new handle.

    The handle's first field is the model's address. A snapshot holds its model, so no other model
    can get that address meanwhile. Where that layout is not known, the whole model is hashed.
    """
    if _knows_layout():
        return ctypes.c_size_t.from_address(id(model) + object.__basicsize__).value
    return hashlib.sha256(model.__getstate__()).digest()


class _Address(int):
    """The address of a part with no settings. It holds the part, so no other gets that address."""

    part: Any


def _state_of_step(step: Any) -> object:
    """A character map takes far longer to write out than a short text takes to encode.

    The second field of its handle is its address.
    """
    if type(step) is not tokenizers.normalizers.Precompiled or not _knows_layout():
        return step.__getstate__()
    field = id(step) + object.__basicsize__ + ctypes.sizeof(ctypes.c_size_t)
    address = _Address(ctypes.c_size_t.from_address(field).value)
    address.part = step
    return address


def _state_of_normalizer(normalizer: Any) -> object:
    if type(normalizer) is tokenizers.normalizers.Sequence and _knows_layout():
        return tuple(_state_of_step(normalizer[index]) for index in range(len(normalizer)))
    return _state_of_step(normalizer)


class Watch:
    """The snapshots of one back end. It is an attribute of that, which its pickles leave out."""

    def __init__(self, real: Any) -> None:
        self._real = real
        self._snapshots: dict[object, Snapshot | None] = {}
        self._ration = Ration()
        self.in_use = Lock()
        """Held by the call whose settings are on the back end. No one ever waits for it."""

    @staticmethod
    def of(real: Any) -> Watch:
        return real.__dict__.get("_corebpe") or Watch(real)._attach()

    @staticmethod
    def start(real: Any) -> None:
        """Compile the back end as it is now. If that raises `Unsupported`, nothing has changed."""
        watch: Watch = vars(real).get("_corebpe") or Watch(real)
        snapshots, state = watch._snapshots, watch._state()
        snapshot = snapshots.get(state) or watch._take(state)
        snapshot.compile()
        snapshots[state] = snapshot
        watch._attach()

    def _attach(self) -> Watch:
        attributes = vars(self._real)
        watch: Watch = attributes.setdefault("_corebpe", self)
        for name in _CHANGING_METHODS:
            attributes.setdefault(name, partial(watch._change, getattr(self._real, name)))
        return watch

    def _change(self, method: Any, /, *arguments: Any, **options: Any) -> Any:
        try:
            return method(*arguments, **options)
        finally:
            # A snapshot that another thread is taking now goes into the old dict.
            self._snapshots = {}

    def snapshot_for(self, texts: Any) -> Snapshot | None:
        """Like `snapshot`, but `None` if looking for changes would cost more than it can save."""
        if not _knows_layout():
            least = _CHARACTERS_PER_TOKEN * self._real.get_vocab_size(False)
            if characters_in(texts) < least:
                return None
        return self.snapshot()

    def snapshot(self) -> Snapshot | None:
        """The back end as it is now, or `None` if it cannot be copied."""
        snapshots, state = self._snapshots, self._state()
        try:
            return snapshots[state]
        except KeyError:
            pass
        try:
            snapshot = self._take(state)
        except Unsupported as reason:
            reason.warn()
            snapshot = None
        if len(snapshots) >= _SNAPSHOTS_KEPT:
            snapshots.clear()
        return snapshots.setdefault(state, snapshot)

    def leave_behind(self, settings: Settings) -> None:
        """Put a call's settings on the back end, though the call did not use it.

        transformers leaves them there, and `save_pretrained` writes them to its files.
        """
        real = self._real
        is_there = settings == (real.truncation, real.padding, real.encode_special_tokens)
        if not is_there and self.in_use.acquire(blocking=False):
            try:
                settings.put_on(real)
            finally:
                self.in_use.release()

    def _take(self, state: object) -> Snapshot:
        if state is not None:
            return Snapshot(self._real, self._ration)
        if (kind := type(self._real.model).__name__) not in MODEL_SETTINGS:
            raise Unsupported(f"it has a {kind} model")
        raise Unsupported("one of its components is written in Python")

    def _state(self) -> object:
        """A value that changes when a component is replaced, or when one of its settings is."""
        real = self._real
        model, normalizer = real.model, real.normalizer
        pre_tokenizer, post_processor = real.pre_tokenizer, real.post_processor
        try:
            return (
                _identity(model),
                real.get_vocab_size(False),
                settings_of_model(model),
                normalizer is None or _state_of_normalizer(normalizer),
                pre_tokenizer is None or pre_tokenizer.__getstate__(),
                post_processor is None or post_processor.__getstate__(),
            )
        except Exception:  # tokenizers raises plain Exception for a part that is written in Python.
            return None
