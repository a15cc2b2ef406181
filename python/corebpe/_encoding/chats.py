"""The methods of `Encoding` for conversations."""

from __future__ import annotations

from corebpe._encoding import in_order
from corebpe._native import Chat, at_least
from corebpe._native import Rollout as NativeRollout
from corebpe._process import importing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Mapping, Sequence
    from typing import Any, Literal

    from corebpe._data.audit import Audit, MakeAuditor, ShownChat
    from corebpe._data.chat_mapper import ChatMapper
    from corebpe._data.rollout import Rollout
    from corebpe._native import CoreBPE, SpecialTokens


class Chats:
    """A mixin of `Encoding`."""

    name: str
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
        on_error: Literal["stop", "skip"] = "stop",
        pack: bool = False,
        attention_mask: bool = False,
        layout: Literal["messages", "alpaca", "completion", "preference", "kto"] | None = None,
        columns: Mapping[str, str] | None = None,
        tools: str | Sequence[Any] | None = None,
        parse_arguments: bool | None = None,
        split_turns: bool = True,
        chat_template: str | Literal[False] | None = None,
        allowed_special: SpecialTokens = (),
        **variables: Any,
    ) -> ChatMapper:
        """A picklable function for `datasets.map`: it adds `input_ids` and `labels`.

        Labels are not shifted, and are -100 outside the turns that `train_on` picks. `overflow`
        says what becomes of a row over `max_length`, and `no_labels` of a row with nothing to train
        on. `pack` fills rows of `max_length` with whole conversations, and adds `position_ids` and
        `seq_lengths`. With `on_error="skip"`, a bad row is left out, and a warning names it.

        Without a column `messages`, the other columns show the `layout`. `columns` gives the names
        of those that are not the usual ones, as in `{"instruction": "ask"}`.
        `chat_template=False` joins a prompt and a completion as plain text.

        `tools` is the name of a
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
        options: dict[str, Any] = {
            "chat_template": None if chat_template is False else chat_template,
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
        # These are left out unless they are used, so that equal mappers have equal pickles.
        more = {
            "no_chat_template": chat_template is False,
            "columns": dict(sorted(dict(columns or {}).items())),
            "attention_mask": bool(attention_mask),
        }
        options |= {name: value for name, value in more.items() if value}
        variables["tools"] = None if isinstance(tools, str) else tools
        variables = frozen(dict(sorted(variables.items())))
        mapper = ChatMapper(
            self._core_bpe, column, in_order(allowed_special), variables, options, on_error
        )
        for name in mapper._native.unused_variables():
            problem = f"{name} is neither an option of chat_mapper nor used by the chat template"
            warnings.warn(f"{problem}; check its spelling", stacklevel=2)
        return mapper

    def audit(
        self,
        data: Iterable[Any],
        column: str = "messages",
        *,
        max_tokens: int | None = None,
        **options: Any,
    ) -> Audit:
        """What `chat_mapper(column, **options)` would make of `data`, and what is odd in it.

        `data` is a `datasets` data set, a data frame, or any rows. If it has `input_ids` and
        `labels` already, and no option is given, those are audited. `max_tokens` shows what a limit
        would cut.
        """
        with importing:
            from corebpe._data.audit import audit

        limit = None if max_tokens is None else at_least(1, "max_tokens", max_tokens)
        return audit(data, self.name, self._auditor(column, limit, options))

    def show_chat(
        self, chat: Sequence[Any] | Mapping[str, Any], column: str = "messages", **options: Any
    ) -> ShownChat:
        """A list of messages, or one row of a data set, with its trained tokens marked.

        It takes the options of `audit`. Print the result, or let a notebook display it.
        """
        with importing:
            from collections.abc import Mapping

            from corebpe._data.audit import show

        row = chat if isinstance(chat, Mapping) else {column: chat}
        return show(row, self._auditor(column, None, options))

    def _auditor(self, column: str, max_tokens: int | None, options: dict[str, Any]) -> MakeAuditor:
        with importing:
            from corebpe._data.audit import auditor_of

        def make(names: list[str]) -> Any:
            has_labels = any(
                {f"{side}input_ids", f"{side}labels"} <= set(names) for side in ("", "chosen_")
            )
            is_written = has_labels and column == "messages" and not options
            mapper = None if is_written else self.chat_mapper(column, **options)._native
            return auditor_of(self._core_bpe, mapper, max_tokens)

        return make

    def rollout(
        self,
        messages: Sequence[Any],
        *,
        tools: Sequence[Any] | None = None,
        chat_template: str | None = None,
        allowed_special: SpecialTokens = (),
        **variables: Any,
    ) -> Rollout:
        """Start an episode of reinforcement learning. Its `ids` are the prompt for the sampler.

        The options are those of `encode_chat`.
        """
        with importing:
            from corebpe._data.chat_values import frozen
            from corebpe._data.rollout import Rollout, shared_chat

        settings: dict[str, Any] = {
            "core": self._core_bpe,
            "chat_template": chat_template,
            "allowed_special": in_order(allowed_special),
            "variables": frozen(variables),
        }
        return Rollout(settings, NativeRollout(shared_chat(**settings), messages, tools))

    @property
    def stop_token_ids(self) -> list[int]:
        """The ids at which sampling stops, in order.

        They are those that end the chat template's answers and calls, the model's end token, and
        those in its `generation_config.json`.
        """
        with importing:
            from corebpe._data.rollout import shared_chat

        return shared_chat(self._core_bpe, None, (), {}).stop_ids()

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
