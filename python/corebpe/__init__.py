"""An exact, fast, fork-safe BPE tokenizer, and a drop-in for tiktoken.

>>> import corebpe
>>> corebpe.get_encoding("o200k_base").encode("hello world")
[24912, 2375]
"""

from corebpe import _forks, _native, core, registry
from corebpe import _threads as _threads  # It tells the binding how many threads to use.
from corebpe._native import CoreBPE, DecodeStream
from corebpe.core import Encoding
from corebpe.registry import get_encoding, list_encoding_names

TYPE_CHECKING = False
if TYPE_CHECKING:
    from corebpe import load, model
    from corebpe._accelerate import accelerate
    from corebpe._chat_mapper import ChatMapper
    from corebpe._chunk import Chunk
    from corebpe._files import from_file, from_pretrained
    from corebpe._mapper import Mapper
    from corebpe._patch import patch_tiktoken
    from corebpe._shards import Shards
    from corebpe._token import Token
    from corebpe._train import train
    from corebpe.model import encoding_for_model, encoding_name_for_model
else:
    # Imports take most of a new worker's time to its first ids. So these names are imported on
    # first use.
    _MODULES = {
        "ChatMapper": "_chat_mapper",
        "Chunk": "_chunk",
        "Mapper": "_mapper",
        "Shards": "_shards",
        "Token": "_token",
        "accelerate": "_accelerate",
        "encoding_for_model": "model",
        "encoding_name_for_model": "model",
        "from_file": "_files",
        "from_pretrained": "_files",
        "load": "load",
        "model": "model",
        "patch_tiktoken": "_patch",
        "train": "_train",
    }

    def __getattr__(name):
        if name not in _MODULES:
            raise AttributeError(f"module 'corebpe' has no attribute {name!r}")
        with _forks.importing:
            module = __import__(f"corebpe.{_MODULES[name]}", fromlist=[name])
        return globals().setdefault(name, module if name == _MODULES[name] else vars(module)[name])

    def __dir__():
        return sorted({*globals(), *_MODULES})


__version__ = _native.VERSION

__all__ = [
    "ChatMapper",
    "Chunk",
    "CoreBPE",
    "DecodeStream",
    "Encoding",
    "Mapper",
    "Shards",
    "Token",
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
    "train",
]
