"""The methods that `accelerate` gives a transformers tokenizer.

Each serves the calls that it fully understands. It passes any other call to the method that it
hides, so errors and new options are transformers' own.
"""

from __future__ import annotations

from functools import cache
from typing import Any

from corebpe._transformers import stock
from corebpe._transformers.batch import is_making_masks
from corebpe._transformers.plain_call import encode_plain_texts
from corebpe._transformers.plain_chat import apply_to_plain_chats
from corebpe._transformers.replica import Replica
from corebpe._transformers.snapshot import Settings, Snapshot
from corebpe._transformers.stock import Stock
from corebpe._transformers.watch import Watch


def _may_skip(tok: Any, skipped: stock.Skipped) -> bool:
    return skipped.are_stock(tok) and getattr(tok._encode_plus, "__func__", None) is encode_plus


def _hidden(tok: Any, name: str) -> Any:
    """The method that `tok` would have without ours."""
    found = getattr(type(tok), name)
    return found.__get__(tok, type(tok)) if hasattr(type(found), "__get__") else found


def encode(tok: Any, /, *arguments: Any, **options: Any) -> Any:
    if not (found := _one_text(tok, stock.BY_ENCODE, arguments, options)):
        return _hidden(tok, "encode")(*arguments, **options)
    _, replica, ids = found
    prefix, suffix = replica.template
    if (prefix or suffix) and options.get("add_special_tokens", True):
        ids = prefix + ids + suffix
    tok._eventual_warn_about_too_long_sequence(ids, None, True)
    return ids


def tokenize(tok: Any, /, *arguments: Any, **options: Any) -> Any:
    if not (found := _one_text(tok, stock.BY_TOKENIZE, arguments, options)):
        return _hidden(tok, "tokenize")(*arguments, **options)
    snapshot, replica, ids = found
    adds_special = options.get("add_special_tokens", False)
    try:
        tokens = list(map(replica.tokens.__getitem__, ids))
    except KeyError:
        settings = Settings(None, None, tok.split_special_tokens)
        tokens = snapshot.encode([arguments[0]], adds_special, settings)[0].tokens
    else:
        if adds_special:
            before = len(replica.template[0])
            tokens = replica.template_tokens[:before] + tokens + replica.template_tokens[before:]
    tok._eventual_warn_about_too_long_sequence(tokens, None, True)
    return tokens


def _one_text(
    tok: Any, skipped: stock.Skipped, arguments: tuple[Any, ...], options: dict[str, Any]
) -> tuple[Snapshot, Replica, list[int]] | None:
    """The text's own ids, if the call has only a text and perhaps `add_special_tokens`."""
    if len(arguments) != 1 or not isinstance(text := arguments[0], str):
        return None
    if options and (len(options) > 1 or type(options.get("add_special_tokens")) is not bool):
        return None
    if not _may_skip(tok, skipped):
        return None
    watch = Watch.of(tok._tokenizer)
    if not (snapshot := watch.snapshot_for(text)) or not (replica := snapshot.replica_for(text)):
        return None
    try:
        ids = replica.native.encode_one(text, tok.split_special_tokens)
    except (TypeError, ValueError):
        return None
    watch.leave_behind(Settings(None, None, tok.split_special_tokens))
    return None if ids is None else (snapshot, replica, ids)


def apply_chat_template(tok: Any, /, *arguments: Any, **options: Any) -> Any:
    if len(arguments) == 1 and _may_skip(tok, stock.BY_CHAT):
        encoded = apply_to_plain_chats(tok, arguments[0], options, _apply_with_jinja)
        if encoded is not None:
            return encoded
    return _apply_with_jinja(tok, *arguments, **options)


def _apply_with_jinja(tok: Any, /, *arguments: Any, **options: Any) -> Any:
    earlier = is_making_masks.set(True)
    try:
        return _hidden(tok, "apply_chat_template")(*arguments, **options)
    finally:
        is_making_masks.reset(earlier)


def encode_plus(tok: Any, /, text: Any, text_pair: Any = None, *more: Any, **options: Any) -> Any:
    """Every other way of encoding ends here."""
    kind: Any = type(tok)
    if kind._encode_plus is not Stock._encode_plus and not isinstance(tok, _Beneath):
        view = _view(_with_ours_beneath(kind), vars(tok))
        if more:
            return kind._encode_plus(view, text, text_pair, *more, **options)
        return kind._encode_plus(view, text=text, text_pair=text_pair, **options)
    watch = Watch.of(tok._tokenizer)
    if not more and stock.is_encode_plus_stock() and stock.BY_ENCODE_PLUS.are_stock(tok):
        snapshot = watch.snapshot_for([text, text_pair])
        encoded = encode_plain_texts(tok, watch, snapshot, text, text_pair, **options)
        if encoded is not None:
            return encoded
    if watch.in_use.acquire(blocking=False):
        try:
            return Stock._encode_plus(tok, text, text_pair, *more, **options)
        finally:
            watch.in_use.release()
    if not (snapshot := watch.snapshot()):
        return Stock._encode_plus(tok, text, text_pair, *more, **options)
    copy = snapshot.borrow()
    view = _view(kind, vars(tok) | {"_tokenizer": copy})
    encoded = Stock._encode_plus(view, text, text_pair, *more, **options)
    snapshot.give_back(copy)
    return encoded


class _Beneath(Stock):  # type: ignore[misc]
    _encode_plus = encode_plus


@cache
def _with_ours_beneath(kind: Any) -> type:
    """A subclass in which `super()._encode_plus`, as called by `kind`'s own method, is ours."""
    return type(kind.__name__, (kind, _Beneath), {})


def _view(kind: type, attributes: dict[str, Any]) -> Any:
    view: Any = object.__new__(kind)
    object.__setattr__(view, "__dict__", attributes)
    return view
