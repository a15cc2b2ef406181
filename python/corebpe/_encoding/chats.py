"""The methods of `Encoding` for conversations."""

from __future__ import annotations

from corebpe._encoding import in_order
from corebpe._native import Chat, at_least
from corebpe._process import importing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any, Literal

    from corebpe._data.chat_mapper import ChatMapper
    from corebpe._native import CoreBPE, SpecialTokens


class Chats:
    """A mixin of `Encoding`."""

    _core_bpe: CoreBPE

    def render_chat(
        self,
        messages: Sequence[Any],
        *,
        tools: Sequence[Any] | None = None,
        add_generation_prompt: bool = False,
        continue_final_message: bool | str = False,
        chat_template: str | None = None,
        **variables: Any,
    ) -> str:
        """The text that transformers' `apply_chat_template` gives for one conversation.

        `chat_template` is the text of a Jinja template, or the name of one of the model's. Other
        keywords, such as `enable_thinking`, are variables of the template.
        """
        variables.update(tools=tools, add_generation_prompt=bool(add_generation_prompt))
        return self._chat(chat_template, continue_final_message, (), variables).render(messages)

    def encode_chat(
        self,
        messages: Sequence[Any],
        *,
        tools: Sequence[Any] | None = None,
        add_generation_prompt: bool = False,
        continue_final_message: bool | str = False,
        chat_template: str | None = None,
        allowed_special: SpecialTokens = (),
        **variables: Any,
    ) -> list[int]:
        """The ids of the text that `render_chat` gives.

        The template's own special tokens become ids. One that is spelled in a message, a tool or a
        variable stays text, unless it is in `allowed_special`.
        """
        variables.update(tools=tools, add_generation_prompt=bool(add_generation_prompt))
        chat = self._chat(chat_template, continue_final_message, allowed_special, variables)
        return chat.encode(messages)

    def chat_mapper(
        self,
        column: str = "messages",
        *,
        train_on: Literal["assistant", "last", "all"] = "assistant",
        max_length: int | None = None,
        overflow: Literal["cut", "drop", "error"] = "cut",
        no_labels: Literal["error", "drop"] = "error",
        pack: bool = False,
        layout: Literal["messages", "alpaca", "completion", "preference"] | None = None,
        tools: str | Sequence[Any] | None = None,
        parse_arguments: bool | None = None,
        split_turns: bool = True,
        chat_template: str | None = None,
        allowed_special: SpecialTokens = (),
        **variables: Any,
    ) -> ChatMapper:
        """A picklable function for `datasets.map`: it adds `input_ids` and `labels`.

        Labels are not shifted, and are -100 outside the turns that `train_on` picks. `overflow`
        says what becomes of a row over `max_length`, and `no_labels` of a row with nothing to train
        on. `pack` fills rows of `max_length` with whole conversations, and adds `position_ids` and
        `seq_lengths`.

        Without a column `messages`, the other columns show the `layout`. `tools` is the name of a
        column, by default `tools`, or one list for all rows. The arguments of tool calls get the
        form that the template takes; `parse_arguments=True` always parses JSON text, and `False`
        never does.

        Where the template rewrites earlier turns, a conversation becomes several rows, unless
        `split_turns` is false. The other options are those of `encode_chat`.
        """
        with importing:
            import warnings

            from corebpe._data.chat_mapper import ChatMapper
            from corebpe._data.chat_values import frozen

        # These are the fields of `ChatOptions` in the crate, which checks them.
        options = {
            "chat_template": chat_template,
            "layout": layout,
            "tools_field": tools if isinstance(tools, str) else None,
            "parse_arguments": bool(parse_arguments),
            "no_parse_arguments": parse_arguments is not None and not parse_arguments,
            "split_turns": bool(split_turns),
            "train_on": train_on,
            "max_length": None if max_length is None else at_least(1, "max_length", max_length),
            "overflow": overflow,
            "no_labels": no_labels,
            "pack": bool(pack),
        }
        variables["tools"] = None if isinstance(tools, str) else tools
        variables = frozen(dict(sorted(variables.items())))
        mapper = ChatMapper(self._core_bpe, column, in_order(allowed_special), variables, options)
        for name in mapper._native.unused_variables():
            problem = f"{name} is neither an option of chat_mapper nor used by the chat template"
            warnings.warn(f"{problem}; check its spelling", stacklevel=2)
        return mapper

    def _chat(
        self,
        template: str | None,
        continued: bool | str,
        allowed_special: SpecialTokens,
        variables: dict[str, Any],
    ) -> Chat:
        with importing:
            from corebpe._data.chat_values import simplified

        field = continued if isinstance(continued, str) else "content"
        field_or_none = field if continued else None
        return Chat(self._core_bpe, simplified, template, field_or_none, allowed_special, variables)
