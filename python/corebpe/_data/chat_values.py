"""Turns the objects that people put in conversations into JSON's types, as transformers does."""

from __future__ import annotations

from collections.abc import Mapping
from types import FunctionType, MethodType

from corebpe._process import importing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def simplified(value: Any) -> Any:
    """One level of `value` as a dict, a list or a scalar, or else its type."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, FunctionType | MethodType):
        return _schema(value)
    if not isinstance(value, type):
        if hasattr(value, "__dataclass_fields__"):
            return {name: getattr(value, name) for name in value.__dataclass_fields__}
        if hasattr(value, "model_dump"):
            return value.model_dump()
        # NumPy and pandas hold lists as arrays. One with more dimensions is an image or a sound.
        if hasattr(value, "tolist") and (getattr(value, "ndim", 0) < 2 or value.dtype.kind in "OU"):
            return value.tolist()
    # Templates only check whether a part has an image, and never print it.
    return type(value)


def frozen(value: Any) -> Any:
    """A copy of `value` in JSON's types, which later changes to `value` do not reach."""
    if isinstance(value, dict):
        return {key: frozen(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [frozen(item) for item in value]
    if value is None or isinstance(value, str | int | float):
        return value
    simpler = simplified(value)
    return f"<{simpler.__name__}>" if isinstance(simpler, type) else frozen(simpler)


def _schema(function: Any) -> Any:
    try:
        with importing:
            from transformers.utils.chat_template_utils import get_json_schema
    except ImportError as error:
        raise ImportError(
            "A function as a tool needs: pip install transformers. Or pass its JSON schema."
        ) from error
    return get_json_schema(function)


def or_none(value: Any) -> Any:
    """pandas marks a missing value with NaN or NA."""
    is_nan = isinstance(value, float) and value != value
    return None if is_nan or type(value).__name__ == "NAType" else value
