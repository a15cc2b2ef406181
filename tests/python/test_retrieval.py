"""Chunks for an embedding model: its own limit, Markdown, and the splitters of other libraries."""

import functools
import json
import random

import pytest
from tokenizers import Tokenizer

import corebpe
import models
from command import failure, run
from reference import ROOT
from support import sample, tricky_texts


@functools.cache
def minilm():
    return corebpe.from_pretrained(models.NAMES["minilm"])


@functools.cache
def reference():
    theirs = Tokenizer.from_file(str(models.file("minilm")))
    theirs.no_truncation()
    theirs.no_padding()
    return theirs


def length(text):
    return len(reference().encode(text))


def test_the_limit_is_the_models_own(enc, tmp_path):
    texts = sample(40)
    chunks = minilm().chunks_batch(texts)
    assert 250 < max(length(chunk) for row in chunks for chunk in row) <= 256
    (tmp_path / "a.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    printed = run("chunk", tmp_path / "a.jsonl", "-e", models.file("minilm").parent).stdout
    assert [json.loads(line)["text"] for line in printed.splitlines()] == [
        c for row in chunks for c in row
    ]

    assert enc.max_length is None
    with pytest.raises(ValueError, match="no limit of its own; pass max_tokens"):
        enc.chunks("a")
    assert "--max-tokens" in failure("chunk", tmp_path / "a.jsonl", code=2)


def document(rng, line_end):
    """Gives the text, with each of its headings, sections and code blocks."""
    blocks, levels = [], []

    def words(most):
        return " ".join(rng.choices(["of", "so.", "Words", "naïve", "#1"], k=rng.randint(1, most)))

    for number in range(60):
        kind, level = rng.choice(["heading", "prose", "prose", "code"]), 0
        if kind == "heading":
            level, title = rng.randint(1, 3), f"Part {number}. Title"
            is_underlined = level < 3 and rng.random() < 0.3
            block = f"{title}\n{'=-'[level - 1] * 3}" if is_underlined else f"{'#' * level} {title}"
        elif kind == "code":
            lines = rng.choices(["# note", "", "x = 1", "~~~", "---", "  y"], k=rng.randint(1, 40))
            block = "\n".join([f"```py{number}", *lines, "```"])
        else:
            block = f"Text {number} " + "\n".join(words(12) for _ in range(rng.randint(1, 4)))
        blocks.append(block.replace("\n", line_end))
        levels.append(level)
    join, sections = (line_end * 2).join, []
    for first, level in enumerate(levels):
        later = (at for at in range(first + 1, len(levels)) if 0 < levels[at] <= level)
        # A section right under a higher heading shares its room with that heading.
        if level and not (first and 0 < levels[first - 1] < level):
            sections.append(join(blocks[first : next(later, None)]))
    with_prose = [
        block + line_end * 2 + after[:4]
        for block, level, after in zip(blocks, levels, blocks[1:], strict=False)
        if level and after.startswith("Text")
    ]
    return join(blocks), with_prose, sections, [block for block in blocks if block.startswith("`")]


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_markdown_keeps_together_what_fits(line_end):
    rng, kept = random.Random(0), 0
    for _ in range(40):
        text, headings, sections, code = document(rng, line_end)
        limit = rng.randint(40, 200)
        for overlap in (0, 10):
            chunks = minilm().chunks(text, limit, overlap, boundary="markdown")
            assert (overlap or "".join(chunks) == text) and max(map(length, chunks)) <= limit
            for part in [*headings, *sections, *code]:
                if length(part) <= limit:
                    assert any(part in chunk for chunk in chunks), (limit, part, chunks)
                    kept += 1
    assert kept > 500


def test_markdown_as_people_write_it():
    def chunks(text, limit):
        return minilm().chunks(text, limit, boundary="markdown")

    assert chunks("\ufeff# A\n\none two three four five six", 7)[0] == "\ufeff# A\n\none two three "
    front, body = "---\na: b\n\n# c\n---\n", "one two three"
    assert chunks(front + body, 14) == [front, body]
    listed = "1. ```\n   # a\n\n   b\n   ```\n"
    assert chunks(f"one two\n{listed}", 14) == ["one two\n", listed]
    indented = "    a = 1\n\n    # b\n"
    assert chunks(f"one two\n\n{indented}", 8) == ["one two\n\n", indented]
    assert chunks("> ```\n> a\n\nb\n\n# C\n\nd e f", 12)[1] == "# C\n\nd e f"
    for text in tricky_texts(
        3, 2000, extra=["\n# ", "\n```", "\n\n    ", "\n---\n", "\n=\n", "\r"]
    ):
        assert "".join(chunks(text, 9)) == text


@pytest.mark.long
def test_the_splitters_of_langchain_and_llamaindex():
    """The manual's own lines are run, so that it cannot drift from them."""
    manual = (ROOT / "docs" / "embedders.md").read_text(encoding="utf-8")
    blocks = [
        block.split("```")[0]
        for block in manual.split("```python\n")
        if "splitter =" in block.split("```")[0]
    ]
    assert len(blocks) == 2
    for block in blocks:
        exec(block, names := {"enc": minilm()})
        chunks = [chunk for text in sample(60) for chunk in names["splitter"].split_text(text)]
        assert 230 < max(map(length, chunks)) <= 256
