"""corebpe's version of a `tokenizers.Tokenizer`, with what its post-processor adds to the ids."""

from __future__ import annotations

from typing import Any

from corebpe import _native


class Replica:
    """Raises `ValueError` if corebpe cannot reproduce `back_end`, which must never change."""

    def __init__(self, back_end: Any) -> None:
        processor = back_end.post_processor
        state = b"null" if processor is None else processor.__getstate__()
        self.native = _native.StandIn(back_end.to_str(), state)
        self.core, self.has_type_ids = self.native.core(), self.native.has_type_ids()
        self.template = self.core._template()
        self.template_tokens: list[str] = back_end.encode("").tokens
        self.tokens = _Tokens(back_end, self.native.id_of_any_text())
        self.chat_templates: dict[object, Any] = {}
        """What `plain_chat` has learned about each template that was used."""


class _Tokens(dict[int, str]):
    """The text of each token, looked up on first use.

    An added token has none here if tokenizers gives it as it found it in the normalized text. The
    unknown token of a Unigram model has none either.
    """

    def __init__(self, back_end: Any, id_of_any_text: int | None) -> None:
        self._look_up, normalizer = back_end.id_to_token, back_end.normalizer

        def varies(token: Any) -> bool:
            is_normalized = token.normalized and normalizer is not None
            is_changed = is_normalized and normalizer.normalize_str(token.content) != token.content
            return bool(token.lstrip or token.rstrip or is_changed)

        added = back_end.get_added_tokens_decoder()
        self._varying = {id for id, token in added.items() if varies(token)} | {id_of_any_text}

    def __missing__(self, id: int) -> str:
        if id in self._varying:
            raise KeyError(id)
        return self.setdefault(id, self._look_up(id))
