"""The one place where the names in users' older pickles lead to today's code.

A pickle that is made today names only what is public, so nothing needs to be added here. Each
private module that older pickles import is replaced by an empty one, which finds names on demand.
"""

from __future__ import annotations

import sys

from corebpe import core
from corebpe._native import CoreBPE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def _today(name: str) -> Any:
    """A public name. Its module is imported only now, to keep `import corebpe` quick."""
    return getattr(sys.modules["corebpe"], name)


def _restored(name: str, **fields: Any) -> Any:
    kind = _today(name)
    thing = kind.__new__(kind)
    thing.__setstate__(fields)
    return thing


def _method(name: str) -> Any:
    """dill and cloudpickle store a bound method as a function and its object."""
    return lambda thing, /, *arguments, **options: getattr(thing, name)(*arguments, **options)


class _Mapper:
    """A mapper's pickle held its attributes, and its options in a tuple."""

    __call__ = _method("__call__")

    def __setstate__(self, old: dict[str, Any]) -> None:
        names = "allowed_special disallowed_special num_threads prefix suffix max_length"
        # A mapper of 0.2.0 lacks the last option, and adds its start token to any text.
        options = dict(zip(names.split(), old["_options"], strict=False))
        options["never_doubles"] = len(old["_options"]) > len(options)
        self.__class__ = _today("Mapper")
        self.__setstate__(
            {
                "core": old["_core"],
                "options": options,
                "column": old["_column"],
                "output": old["_output"],
                "attention_mask": old["_mask"] or False,
                "length": old["_length"] or False,
                "mask_dtype": old.get("_mask_dtype", "int32"),
            }
        )


class _ChatMapper:
    __call__ = _method("__call__")

    def __new__(
        cls,
        bpe: CoreBPE,
        template: Any,
        allowed_special: Any,
        variables: Any,
        options: dict[str, Any],
    ) -> Any:
        # A mapper of 0.2.0 has no `split_turns`, and gave one row for each conversation.
        options = {"split_turns": False} | options
        options["tools_field"] = options.pop("tools_column")
        options["no_parse_arguments"] = options["parse_arguments"] is False
        options["parse_arguments"] = bool(options["parse_arguments"])
        return _restored(
            "ChatMapper",
            core=bpe,
            column=options.pop("column"),
            allowed_special=allowed_special,
            variables=variables,
            options=options | {"chat_template": template},
        )


class _Windows:
    __next__ = _method("__next__")

    def __new__(cls, shards: Any, options: tuple[Any, ...], taken: int) -> Any:
        names = "length", "seed", "rank", "world_size", "start", "overlap"
        named = dict(zip(names, options, strict=True))
        return _restored("Windows", shards=shards, options=named, taken=taken)


def _itself(thing: Any) -> Any:
    """The first release wrapped two classes of tokenizers, and pickled what was inside."""
    return thing


_NAMES: dict[str, dict[str, Any]] = {
    "_accelerate": {"Backend": _itself, "accelerate": "accelerate"},
    "_budgets": {"Budgets": "Encoding"},
    "_chat_mapper": {"ChatMapper": _ChatMapper},
    "_chats": {"Chats": "Encoding"},
    "_chunk": {"Chunk": "Chunk"},
    "_fast_batch": {"_same": _itself},
    "_files": {"from_file": "from_file", "from_pretrained": "from_pretrained"},
    "_install": {"_revived": "Accelerated"},
    "_many": {"ManyTexts": "Encoding"},
    "_mapper": {"Mapper": _Mapper},
    "_native": {
        "from_bytes": lambda saved: CoreBPE(saved=saved),
        "from_name": lambda name: CoreBPE(name=name),
    },
    "_overrides": {name: _method(name) for name in ("apply_chat_template", "encode", "tokenize")},
    "_packed": {
        "_merges_from_json": lambda text: _restored("PackedMerges", json=text),
        "_vocab_from_json": lambda text: _restored("PackedVocab", json=text),
    },
    "_patch": {"patch_tiktoken": "patch_tiktoken"},
    "_row": {"as_row": "Row"},
    "_shards": {"Shards": "Shards", "Windows": _Windows, "_Arrays": "Shards"},
    "_token": {"Token": "Token"},
    "_train": {"train": "train"},
    "_vocabularies": {"Vocabularies": "Encoding"},
    "core": {
        "_Pattern": core.NormalizingPattern,
        "_Ranks": core.NormalizingRanks,
        "_WiderEncoding": core.Encoding,
    },
}
"""For each module, its old names. Each leads to a public name, or to code that converts."""


def _add_old_names(module: str, names: dict[str, Any]) -> None:
    def find(name: str) -> Any:
        if name not in names:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        return _today(names[name]) if isinstance(names[name], str) else names[name]

    vars(sys.modules.setdefault(module, type(sys)(module)))["__getattr__"] = find


for _module, _names in _NAMES.items():
    _add_old_names(f"corebpe.{_module}", _names)
