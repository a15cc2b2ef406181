"""transformers' `apply_chat_template`, for conversations of plain text, rendered by corebpe.

corebpe's Jinja is another program than transformers', and a template may be anything. So the first
conversation of each shape goes through both. If they differ, the template is left to transformers.
"""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable
from functools import partial
from typing import Any

from transformers import PreTrainedTokenizerBase, __version__

from corebpe._data.chat_values import simplified
from corebpe._native import Chat, covering_mask
from corebpe._transformers.plain_call import encode_plain_texts
from corebpe._transformers.replica import Replica
from corebpe._transformers.watch import Watch

_DEFAULTS = {
    name: parameter.default
    for name, parameter in inspect.signature(
        PreTrainedTokenizerBase.apply_chat_template
    ).parameters.items()
}
_MASKS = "return_assistant_tokens_mask"
_UNDERSTOOD = {"add_generation_prompt", "chat_template", "return_dict", "return_tensors", _MASKS}

_KNOWS_MASKS = tuple(map(int, __version__.split(".")[:2])) >= (5, 24)
"""An older transformers ends a mask at the first token of its last character, unlike ours."""

_TEMPLATES_KEPT = 16
_SHAPES_KEPT = 4096

_SURROGATE = re.compile("[\ud800-\udfff]")
"""tokenizers refuses such a text, which corebpe would mend while it renders."""


def apply_to_plain_chats(
    tok: Any, given: Any, options: dict[str, Any], original: Callable[..., Any]
) -> Any:
    """The result for a conversation or a list of them, or `None` if corebpe cannot give it."""
    is_batch = type(given) is list and bool(given) and type(given[0]) is list
    conversations = given if is_batch else [given]
    shapes = [_roles(conversation) for conversation in conversations]
    variables = _variables(options)
    wants_masks, tensors = bool(options.get(_MASKS)), options.get("return_tensors")
    wants_dict = options.get("return_dict", _DEFAULTS["return_dict"])
    if (
        None in shapes
        or variables is None
        or (wants_masks and (tensors or not wants_dict or not _KNOWS_MASKS))
        or getattr(tok, "sanitize_control_tokens", False)
    ):
        return None
    watch = Watch.of(tok._tokenizer)
    if not (snapshot := watch.snapshot_for([])) or not (replica := snapshot.replica_for([])):
        return None
    encode = partial(encode_plain_texts, tok, watch, snapshot)
    source = tok.get_chat_template(options.get("chat_template"))
    template = _template(replica, source, tok.special_tokens_map | variables, wants_masks)
    for conversation, shape in zip(conversations, shapes, strict=True):
        if shape not in template.proven and not template.is_refused:
            right = original(
                tok, conversation, **options | {"return_dict": True, "return_tensors": None}
            )
            template.prove(shape, template.apply(encode, [conversation], False, None), right)
    encoded = (
        None if template.is_refused else template.apply(encode, conversations, is_batch, tensors)
    )
    return encoded if wants_dict or encoded is None else encoded["input_ids"]


def _roles(conversation: Any) -> tuple[str, ...] | None:
    """The role of each message, or `None` unless each has just a role and some text."""
    if type(conversation) is not list:
        return None
    roles = []
    for message in conversation:
        if type(message) is not dict or len(message) != 2:
            return None
        role, content = message.get("role"), message.get("content")
        if type(role) is not str or type(content) is not str or not content or content.isspace():
            return None
        if not content.isascii() and _SURROGATE.search(content):
            return None
        roles.append(role)
    return tuple(roles) or None


def _variables(options: dict[str, Any]) -> dict[str, Any] | None:
    """The options that the template sees, or `None` if any option is not understood."""
    variables = {"add_generation_prompt": options.get("add_generation_prompt", False)}
    for name, value in options.items():
        if name not in _DEFAULTS:
            variables[name] = value
        elif name not in _UNDERSTOOD and value is not _DEFAULTS[name]:
            return None
    are_simple = all(value is None or type(value) in (bool, str) for value in variables.values())
    return variables if are_simple else None


def _template(
    replica: Replica, source: str, variables: dict[str, Any], wants_masks: bool
) -> _Template:
    key = source, wants_masks, *variables.items()
    template: _Template | None = replica.chat_templates.get(key)
    if template is None:
        if len(replica.chat_templates) >= _TEMPLATES_KEPT:
            replica.chat_templates.clear()
        template = replica.chat_templates[key] = _Template(replica, source, variables, wants_masks)
    return template


class _Template:
    """A chat template with its variables."""

    def __init__(
        self, replica: Replica, source: str, variables: dict[str, Any], masks: bool
    ) -> None:
        self._chat = Chat(replica.core, simplified, source, None, (), variables)
        self._wants_masks = masks
        self.proven: set[object] = set()
        self.is_refused = False

    def prove(self, shape: object, ours: Any, right: Any) -> None:
        if ours is None or ours.data != right.data:
            self.is_refused = True
        elif len(self.proven) < _SHAPES_KEPT:
            self.proven.add(shape)

    def apply(
        self, encode: Callable[..., Any], conversations: list[Any], is_batch: bool, tensors: Any
    ) -> Any:
        try:
            rendered = [self._chat.render_with_spans(messages) for messages in conversations]
        except ValueError:
            return None
        texts = [text for text, _ in rendered]
        encoded = encode(
            texts if is_batch else texts[0],
            add_special_tokens=False,
            return_tensors=tensors,
            return_offsets_mapping=self._wants_masks,
        )
        if encoded is not None and self._wants_masks:
            offsets = encoded.data.pop("offset_mapping")
            pairs = zip(offsets if is_batch else [offsets], rendered, strict=True)
            masks = [covering_mask(row, spans) for row, (_, spans) in pairs]
            encoded.data["assistant_masks"] = masks if is_batch else masks[0]
        return encoded
