"""`accelerate` reads the memory of tokenizers only in the versions in which these tests pass."""

import sys
from pathlib import Path

import pytest
import tokenizers
from transformers import AutoTokenizer

import corebpe
from corebpe._transformers import snapshot, watch
from folders import PLAIN, write
from specs import spec
from support import run_script, tricky_texts


@pytest.mark.parametrize("version", watch.TESTED_VERSIONS)
def test_the_address_tells_parts_apart(tmp_path, version):
    source = """
        import tokenizers
        from corebpe._transformers.watch import _identity, _state_of_step
        real = tokenizers.Tokenizer(tokenizers.models.BPE())
        handles = [real.model, real.model]
        real.model = tokenizers.models.BPE()
        first, again, other = map(_identity, [*handles, real.model])
        print(tokenizers.__version__, type(first).__name__, first == again != other)
        table = bytes([4, *bytes(7)])
        real.normalizer = tokenizers.normalizers.Precompiled(table)
        first, again = (_state_of_step(real.normalizer) for _ in range(2))
        real.normalizer = tokenizers.normalizers.Precompiled(table)
        print(isinstance(first, int) and first == again != _state_of_step(real.normalizer))
    """
    folder = "transformers4" if version == "0.22.2" else f"tokenizers-{version}"
    found = run_script(tmp_path, source, env={"PYTHONPATH": str(Path(sys.prefix, folder))})
    assert found.split() == [version, "int", "True", "True"]


def test_any_other_version_is_followed_without_reading_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(tokenizers, "__version__", "9.0.0")
    monkeypatch.delattr(watch, "ctypes")
    write(tmp_path, {"tokenizer.json": spec(), "tokenizer_config.json": PLAIN})
    ours, theirs = (AutoTokenizer.from_pretrained(tmp_path) for _ in range(2))
    corebpe.accelerate(ours)
    uses, stock = [], snapshot.Snapshot.replica_for
    monkeypatch.setattr(snapshot.Snapshot, "replica_for", lambda *a: uses.append(1) or stock(*a))
    many = list(tricky_texts(0, 2000))
    for _ in range(2):
        for texts in (many, "word word"):
            assert ours(texts)["input_ids"] == theirs(texts)["input_ids"]
        for tok in (ours, theirs):
            tok.backend_tokenizer.model = tokenizers.models.BPE(spec()["model"]["vocab"], [])
    assert len(uses) == 2
