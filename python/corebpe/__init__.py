"""An exact, fast, fork-safe byte-level BPE tokenizer, and a drop-in for tiktoken.

>>> import corebpe
>>> corebpe.get_encoding("o200k_base").encode("hello world")
[24912, 2375]
"""

from corebpe import _native, _threads, core, load, model, registry
from corebpe._accelerate import accelerate
from corebpe._files import from_file, from_pretrained
from corebpe._mapper import Mapper
from corebpe._native import CoreBPE, DecodeStream
from corebpe._patch import patch_tiktoken
from corebpe.core import Encoding
from corebpe.model import encoding_for_model, encoding_name_for_model
from corebpe.registry import get_encoding, list_encoding_names

__version__ = _native.VERSION

__all__ = [
    "CoreBPE",
    "DecodeStream",
    "Encoding",
    "Mapper",
    "accelerate",
    "core",
    "encoding_for_model",
    "encoding_name_for_model",
    "from_file",
    "from_pretrained",
    "get_encoding",
    "list_encoding_names",
    "load",
    "model",
    "patch_tiktoken",
    "registry",
]

_threads.stop_before_forks()
