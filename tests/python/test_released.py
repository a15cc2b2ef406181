"""What was released still works: names, signatures, flags, and the imports that pickles make."""

import pkgutil
import subprocess
import sys

import pytest

import surface
from support import DATA


def test_every_recorded_name_parameter_and_flag_is_still_there():
    now = subprocess.check_output([sys.executable, surface.__file__], text=True).splitlines()
    recorded = (DATA / "released" / "surface.txt").read_text().splitlines()
    assert len(recorded) > 300
    assert not set(recorded) - set(now)


@pytest.mark.parametrize(
    "name",
    [
        "_accelerate:Backend",
        "_chat_mapper:ChatMapper",
        "_chunk:Chunk",
        "_fast_batch:_same",
        "_install:_revived",
        "_mapper:Mapper",
        "_native:from_bytes",
        "_native:from_name",
        "_packed:_merges_from_json",
        "_packed:_vocab_from_json",
        "_row:as_row",
        "_shards:Shards",
        "_shards:Windows",
        "_token:Token",
        "core:Encoding",
        "core:_Pattern",
        "core:_Ranks",
        "core:_WiderEncoding",
    ],
)
def test_what_pickles_import_is_still_there(name):
    assert callable(pkgutil.resolve_name(f"corebpe.{name}"))
