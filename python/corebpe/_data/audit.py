"""`Audit` and `ShownChat`, which display themselves, and how a data set is fed to an audit."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from itertools import chain, islice

from corebpe import _native
from corebpe._data.batches import import_arrow, is_from
from corebpe._data.chat_values import or_none, simplified
from corebpe._data.frames import as_frame
from corebpe._process import public

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Iterator
    from typing import Any

    MakeAuditor = Callable[[list[str]], _native.Auditor]
    """Makes the auditor for data with these columns."""

_BATCH_ROWS = 4000


@public
class ShownChat:
    """A conversation with its trained tokens marked. Make one with `Encoding.show_chat`."""

    def __init__(self, text: str, html: str) -> None:
        self.text, self.html = text, html

    def __repr__(self) -> str:
        return self.text.rstrip("\n")

    def _repr_html_(self) -> str:
        return self.html


@public
class Audit(ShownChat):
    """What a data set will train. Make one with `Encoding.audit`.

    `figures` is one of the results of `corebpe stats --json`. Each of its keys, such as
    `trained_tokens`, is an attribute too.
    """

    def __init__(self, figures: str, text: str, html: str, page: str) -> None:
        super().__init__(text, html)
        self.figures: dict[str, Any] = json.loads(figures)
        self.page = page

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("figures", ()):
            raise AttributeError(f"An audit has no figure {name!r}; `figures` has all of them")
        return self.figures[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.figures]

    def save_html(self, path: str | os.PathLike[str]) -> None:
        """Write the page of `corebpe stats --html`."""
        _native.write_whole(os.fspath(path), self.page.encode())


def audit(data: Any, name: str, make: MakeAuditor) -> Audit:
    batches = _batches(data)
    if (first := next(batches, None)) is None:
        raise ValueError("The data set has no rows; give one that has")
    auditor = make(_names(first))
    for batch in chain([first], batches):
        names = auditor.columns_read(_names(batch))
        if frame := as_frame(batch):
            auditor.add(names, import_arrow().as_structs(frame.select(names)), True)
        else:
            auditor.add(names, [_values(row, names) for row in batch], False)
    return Audit(*auditor.report(name))


def show(row: Mapping[str, Any], make: MakeAuditor) -> ShownChat:
    auditor = make(_names([row]))
    names = auditor.columns_read(_names([row]))
    return ShownChat(*auditor.show(names, [_values(row, names)]))


def auditor_of(
    core: _native.CoreBPE, mapper: _native.ChatMapper | None, max_tokens: int | None
) -> _native.Auditor:
    return _native.Auditor(core, simplified, mapper, max_tokens)


def _batches(data: Any) -> Iterator[Any]:
    """Data frames, or lists of rows."""
    if is_from(data, "datasets", "Dataset", "IterableDataset"):
        yield from data.with_format("arrow").iter(_BATCH_ROWS)
    elif as_frame(data):
        yield from (data[start : start + _BATCH_ROWS] for start in range(0, len(data), _BATCH_ROWS))
    elif is_from(data, "pandas", "DataFrame"):
        yield from _batches(data.to_dict("records"))
    elif isinstance(data, Mapping | str):
        raise TypeError(
            f"Expected a data set or its rows, not a {type(data).__name__}; "
            "if it has splits, pass one, as in data['train']"
        )
    else:
        rows: Iterable[Any] = (
            row if isinstance(row, Mapping) else {"messages": row} for row in data
        )
        yield from iter(lambda: list(islice(rows, _BATCH_ROWS)), [])


def _names(batch: Any) -> list[str]:
    if frame := as_frame(batch):
        return frame.names()
    return list({name: None for row in batch for name in row if isinstance(name, str)})


def _values(row: Mapping[str, Any], names: list[str]) -> list[Any]:
    return [or_none(row.get(name)) for name in names]
