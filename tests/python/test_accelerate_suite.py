"""transformers' own tokenizer tests, run on accelerated tokenizers."""

import re
import shutil
import subprocess
import sys

import pytest

import models
from support import own_tests_of

SUITE = """
import unittest
import corebpe, transformers
from .test_tokenization_common import TokenizerTesterMixin as _Common
from .test_tokenizers_backend_mixin import TokenizersBackendTesterMixin as _Backend

_base = transformers.PreTrainedTokenizerBase
_load = _base.from_pretrained.__func__


def _load_and_accelerate(cls, *arguments, **options):
    tokenizer = _load(cls, *arguments, **options)
    return corebpe.accelerate(tokenizer) if cls is _Model.tokenizer_class else tokenizer


class _Model:
    from_pretrained_id = {model!r}
    tokenizer_class = type(transformers.AutoTokenizer.from_pretrained(from_pretrained_id))
    rust_tokenizer_class = tokenizer_class


_base.from_pretrained = classmethod(_load_and_accelerate)


class Common(_Model, _Common, unittest.TestCase):
    def test_that_it_is_accelerated(self):
        assert "encode" in vars(self.get_tokenizer())


class Backend(_Model, _Backend, unittest.TestCase):
    pass
"""


def run_suite(folder, model, source=SUITE):
    package = shutil.copytree(own_tests_of("transformers"), folder / "tests")
    (package / "__init__.py").touch()
    (package / "fixtures").mkdir(exist_ok=True)
    (package / "fixtures" / "sample_text.txt").write_text(
        "Some text.\n\nAnd more: 力加勝\n", "utf-8"
    )
    (package / "test_ours.py").write_text(source.format(model=model))
    (folder / "pytest.ini").touch()
    command = [sys.executable, "-m", "pytest", "-q", "-c", "pytest.ini", "tests/test_ours.py"]
    strict = "-W", "error:corebpe leaves"
    return subprocess.run([*command, *strict], cwd=folder, capture_output=True, text=True)


@pytest.mark.long
@pytest.mark.parametrize("model", ["roberta", "bert"])
def test_transformers_own_suite(tmp_path, model):
    done = run_suite(tmp_path, models.NAMES[model])
    assert done.returncode == 0, done.stdout[-3000:]
    assert int(re.search(r"(\d+) passed", done.stdout)[1]) > 50
