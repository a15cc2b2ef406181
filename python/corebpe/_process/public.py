"""Gives a class or a function the name under which pickles refer to it.

Users keep pickles for years. So a pickle names only what is public, and private modules may move.
"""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import TypeVar

    _Thing = TypeVar("_Thing")


def public(thing: _Thing) -> _Thing:
    """Marks what `corebpe` exports under the same name.

    dill and cloudpickle store a bound method by the name of its function. So the methods of a class
    are renamed too, with those that it inherits from a private one.
    """
    if thing.__module__.startswith("corebpe._"):
        thing.__module__ = "corebpe"
    if isinstance(thing, type):
        for base in thing.__mro__:
            for name, method in vars(base).items():
                if type(method) is type(public) and str(method.__module__).startswith("corebpe._"):
                    method.__module__ = thing.__module__
                    method.__qualname__ = f"{thing.__name__}.{name}"
    return thing
