"""The examples in the manual run, and print what it says."""

import doctest
import os
import re
import shlex
import subprocess
import sys

import pytest

from reference import ROOT

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]


def pages_with(marker):
    found = [page for page in PAGES if marker in page.read_text(encoding="utf-8")]
    return pytest.mark.parametrize("page", found, ids=[page.name for page in found])


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pages_with(">>> ")
def test_python_examples(page):
    failed, tried = doctest.testfile(str(page), module_relative=False, encoding="utf-8")
    assert tried and not failed


@pytest.mark.skipif(os.name != "posix", reason="the examples are for a Unix shell")
@pages_with("```console")
def test_shell_examples(page, tmp_path):
    define = f'corebpe() {{ {shlex.quote(sys.executable)} -m corebpe "$@"; }}; '
    for block in re.findall(r"```console\n(.*?)```", page.read_text(encoding="utf-8"), re.S):
        for command, _, shown in (part.partition("\n") for part in block.split("$ ")[1:]):
            printed = subprocess.check_output(["bash", "-c", define + command], cwd=tmp_path)
            assert printed.decode().split() == shown.split(), command


@pages_with("](")
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_design_names_only_files_that_exist():
    folders = [ROOT / name for name in "src python build tests benches scripts docs vocab".split()]
    paths = folders + [path for folder in folders for path in folder.rglob("*")]
    known = [path.as_posix() + "/" * path.is_dir() for path in paths]
    named = re.findall(
        r"`([\w/]+(?:/|\.rs|\.py|\.md))`", (ROOT / "docs/design.md").read_text("utf-8")
    )
    assert len(named) > 150
    assert [name for name in named if not any(path.endswith(f"/{name}") for path in known)] == []
