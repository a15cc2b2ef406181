"""Which encoding each OpenAI model uses. The tables match those of tiktoken 0.14."""

from corebpe import _native
from corebpe.core import Encoding
from corebpe.registry import get_encoding

MODEL_TO_ENCODING: dict[str, str] = dict(_native.openai_model_names())

MODEL_PREFIX_TO_ENCODING: dict[str, str] = dict(_native.openai_model_prefixes())
"""The first prefix that matches wins."""


def encoding_name_for_model(model_name: str) -> str:
    """The name of the encoding that a model uses. Raises `KeyError` for an unknown model."""
    # The tables are read here, and not in the crate, because tiktoken's users edit them.
    for model in (_native.base_of_model(model_name), model_name):
        by_prefix = (e for p, e in MODEL_PREFIX_TO_ENCODING.items() if model.startswith(p))
        if name := MODEL_TO_ENCODING.get(model) or next(by_prefix, None):
            return name
    raise KeyError(f"The encoding of {model_name} is not known; name one with get_encoding")


def encoding_for_model(model_name: str) -> Encoding:
    """The encoding that a model uses. Raises `KeyError` for an unknown model."""
    return get_encoding(encoding_name_for_model(model_name))
