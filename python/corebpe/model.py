"""Which encoding each OpenAI model uses. The tables match those of tiktoken 0.14."""

from corebpe import _native
from corebpe.core import Encoding
from corebpe.registry import get_encoding

MODEL_TO_ENCODING: dict[str, str] = dict(_native.openai_model_names())

MODEL_PREFIX_TO_ENCODING: dict[str, str] = dict(_native.openai_model_prefixes())
"""The first prefix that matches wins."""


def encoding_name_for_model(model_name: str) -> str:
    """The name of the encoding that a model uses. Raises `KeyError` for an unknown model."""
    if name := MODEL_TO_ENCODING.get(model_name):
        return name
    tables = MODEL_TO_ENCODING, MODEL_PREFIX_TO_ENCODING
    if name := _native.encoding_of_model(model_name, tables):
        return name
    raise KeyError(f"The encoding of {model_name} is not known; name one with get_encoding")


def encoding_for_model(model_name: str) -> Encoding:
    """The encoding that a model uses. Raises `KeyError` for an unknown model."""
    return get_encoding(encoding_name_for_model(model_name))
