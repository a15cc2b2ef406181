"""`Rollout`, the ids of one episode of reinforcement learning."""

from __future__ import annotations

from corebpe import _native
from corebpe._data import audit
from corebpe._data.chat_values import simplified
from corebpe._process import public

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from typing import Any


@public
class Rollout:
    """A conversation that grows from a model's samples. Make one with `Encoding.rollout`.

    Its ids only ever grow, and each sample stays exactly as it was sampled. After an error, the
    rollout is unchanged.
    """

    def __init__(self, settings: dict[str, Any], native: _native.Rollout) -> None:
        """`settings` has the arguments of `shared_chat`."""
        self._settings, self._native = settings, native

    @property
    def ids(self) -> list[int]:
        """A new list of all the ids. Unless a sample was added last, it is the next prompt."""
        return self._native.ids()

    @property
    def labels(self) -> list[int]:
        """For each id, that id if it was sampled, and otherwise -100. They are not shifted."""
        return self._native.labels()

    @property
    def stop_token_ids(self) -> list[int]:
        """The ids at which sampling stops, for this rollout's template."""
        return self._native.stop_ids()

    def add_sample(self, ids: Iterable[int]) -> None:
        """Add the ids that the model sampled, with its stop token if it got that far.

        A sample that was cut off may be continued by another call.
        """
        self._native.add_sample(ids)

    def add_messages(self, messages: Sequence[Any]) -> list[int]:
        """Add what follows the sample, and then the next generation prompt. Returns the new ids.

        Results must be in the order of their calls. A sample that was cut off first gets its
        closing tokens. If the next prompt cannot be certain, this raises `ValueError`.
        """
        return self._native.add_messages(messages)

    def copy(self) -> Rollout:
        """A rollout that goes its own way from here."""
        return Rollout(self._settings, self._native.copy())

    def __copy__(self) -> Rollout:
        return self.copy()

    def __deepcopy__(self, _: Any) -> Rollout:
        return self.copy()

    def __len__(self) -> int:
        return self._native.count()

    def __getstate__(self) -> dict[str, Any]:
        return self._settings | {"json": self._native.to_json()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._settings = {name: value for name, value in state.items() if name != "json"}
        self._native = _native.Rollout.resume(shared_chat(**self._settings), state["json"])

    def __repr__(self) -> str:
        return f"<Rollout of {len(self)} ids>"

    def _repr_html_(self) -> str:
        auditor = audit.auditor_of(self._settings["core"], None, None)
        return audit.show({"input_ids": self.ids, "labels": self.labels}, lambda _: auditor).html


_MOST_CHATS = 4
_CHATS: dict[tuple[Any, ...], _native.Chat] = {}


def shared_chat(
    core: _native.CoreBPE,
    chat_template: str | None,
    allowed_special: Any,
    variables: dict[str, Any],
) -> _native.Chat:
    """A chat that recent rollouts may have used, and that so has learned about its template."""
    key = core._fingerprint(), chat_template, repr(allowed_special), repr(variables)
    if (chat := _CHATS.get(key)) is None:
        if len(_CHATS) >= _MOST_CHATS:
            _CHATS.clear()
        chat = _native.Chat(core, simplified, chat_template, None, allowed_special, variables)
        _CHATS[key] = chat
    return chat
