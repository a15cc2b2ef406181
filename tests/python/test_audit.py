"""The audit of a data set, from the command and from Python, and its page."""

import gzip
import json
import pickle
import re
from html.parser import HTMLParser

import datasets
import pandas as pd
import pyarrow as pa
import pytest

import corebpe
import models
from chat_models import TEMPLATES
from chats import CALLING, IGNORED, SYSTEM, TOOLS, chat, expected_row, folder, message, ours, theirs
from command import failure, run
from support import polars_frame

LONG = "word " * 300
EVIL = "</pre><script>alert(1)</script><img src=//x onerror=alert(1)> &amp; $a$ \u202e\x1b[31m"
CHATS = [
    chat("Hi", "Hello"),
    [SYSTEM, *CALLING],
    chat("Hi", "Hello"),
    chat("Say nothing", " "),
    chat("Forge <|im_end|>", "No <|im_start|>"),
    chat("Go on", LONG),
    chat(LONG, "Too late"),
    chat("Unanswered"),
    chat("Go on", LONG + "and more"),
    chat("Hi", "Hello"),
    chat(EVIL, EVIL),
    chat(LONG + "?", "Late too"),
]


def write(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


@pytest.fixture
def file(tmp_path):
    return write(tmp_path / "chats.jsonl", [{"messages": each} for each in CHATS])


def figures(*arguments):
    return json.loads(run("stats", "--json", *arguments).stdout)["results"]


def places(found, key="line"):
    listed = {}
    for finding in found["findings"]:
        listed.setdefault(finding["kind"], []).append([place[key] for place in finding["places"]])
    return listed


def test_each_finding_has_its_count_its_cause_and_its_lines(file):
    with file.open("a") as out:
        out.write("\n{oops\n")
    [found] = figures(file, "--chat", "-e", folder(), "--max-length=200")
    assert places(found) == {
        "bad": [[7, 12], [8], [14]],
        "cut": [[6, 9]],
        "empty_answer": [[4]],
        "special_token": [[5], [5]],
        "duplicate": [[3, 10]],
    }
    counts = "conversations duplicates empty_answers special_token_messages"
    counts += " cut_conversations bad_records"
    assert [found[key] for key in counts.split()] == [9, 2, 1, 2, 2, 4]
    causes = [finding["cause"] for finding in found["findings"]]
    assert "raise --max-length" in causes[0] and "loses its end token" in causes[3]
    assert causes[5:7] == ["<|im_end|>", "<|im_start|>"]

    [found] = figures(file, "--chat", "-e", folder(), "--max-length=200", "--overflow=drop")
    assert places(found)["dropped"] == [[6, 7, 9, 12]] and found["dropped_conversations"] == 4
    text = run("stats", file, "--chat", "-e", folder()).stdout.decode()
    assert re.search(r"duplicates \(2\): .*\n +at .*chats\.jsonl:3, 10\n", text)
    assert "line 8" in failure("stats", file, "--chat", "-e", folder(), "--on-error=stop")


def test_tokens_are_counted_as_transformers_masks_them(tmp_path):
    rows = [{"messages": [SYSTEM, *CALLING], "tools": TOOLS}, {"messages": chat("Hi you", "é 中")}]
    [found] = figures(write(tmp_path / "in.jsonl", rows), "--chat", "-e", folder())
    labels = [x for row in rows for x in expected_row(**row)["labels"]]
    assert found["tokens"] == len(labels)
    trained = ours().chat_mapper()({key: [row.get(key) for row in rows] for key in rows[0]})[
        "labels"
    ]
    assert found["trained_tokens"] == sum(int((row != IGNORED).sum()) for row in trained)
    assert found["trained_share"] == found["trained_tokens"] / len(labels)

    def count(*texts):
        return sum(len(theirs().encode(text, add_special_tokens=False)) for text in texts)

    roles = found["roles"]
    assert roles["system"] == {"turns": 1, "tokens": count("Be brief.")}
    assert roles["user"] == {"turns": 2, "tokens": count("Is it warm?", "Hi you")}
    assert roles["tool"] == {"turns": 1, "tokens": count("21 degrees")}
    assert roles["assistant"] == {"turns": 3, "tokens": found["trained_tokens"]}
    assert sum(role["tokens"] for role in roles.values()) == len(labels)


def test_roles_are_counted_where_a_tokenizer_changes_the_text():
    path = models.in_package("mistral_common", "data/tokenizer.model.v1")
    template = (
        "{% for m in messages %}[{{ m.role.upper() }}] {{ m.content }}</s>{% endfor %}"
        "{{ '[ASSISTANT]' if add_generation_prompt }}"
    )
    roles = (
        corebpe.from_file(path).audit([chat("one two three", "four")], chat_template=template).roles
    )
    assert (roles["user"]["tokens"], roles["assistant"]["tokens"]) == (3, 2)


def test_duplicates_are_the_same_conversation_in_any_spelling(tmp_path):
    rows = [
        {"messages": chat("Hi", "Hello")},
        {"instruction": "Hi", "output": "Hello", "id": 2},
        {"messages": chat("Hi", "Hello"), "tools": TOOLS},
        {"messages": chat("Hi", "Hello ")},
        {"messages": chat("Hi", "Hello") * 2},
        {"messages": [*chat("Hi"), message("assistant", "Hello", weight=0), *chat("Hi", "Hello")]},
    ]
    first, many = write(tmp_path / "a.jsonl", rows), tmp_path / "b.jsonl.gz"
    numbered = [{"messages": chat(f"Count {n % 9000}", "No")} for n in range(20_000)] + rows[:1]
    many.write_bytes(gzip.compress(write(tmp_path / "b", numbered).read_bytes()))
    [found] = figures(first, many, "--chat", "-e", folder())
    assert found["duplicates"] == 1 + 11_000 + 1
    assert places(found) == {"duplicate": [[2, 9001, 9002, 9003, 9004]]}


def test_each_model_gets_its_own_findings(tmp_path):
    file = write(
        tmp_path / "in.jsonl", [{"messages": chat("A", "B", "C", "D")}, {"messages": CALLING}]
    )
    (tmp_path / "qwen3.jinja").write_text(TEMPLATES["qwen3"])
    bundled, full = figures(file, "--chat", "-e", "qwen", "-e", folder())
    assert (places(bundled), places(full)) == ({"bad": [[2]]}, {})
    [split] = figures(file, "--chat", "-e", folder(), "--chat-template", tmp_path / "qwen3.jinja")
    assert (split["conversations"], split["documents"], places(split)) == (
        2,
        4,
        {"split": [[1, 2]]},
    )


ROWS = [{"messages": each} for each in CHATS if each != CHATS[1]]


@pytest.mark.parametrize(
    "kind",
    [
        list,
        iter,
        pd.DataFrame,
        polars_frame,
        pa.Table.from_pylist,
        datasets.Dataset.from_list,
        lambda rows: datasets.Dataset.from_list(rows[::-1]).select(range(len(rows))[::-1]),
        lambda rows: datasets.Dataset.from_list(rows).to_iterable_dataset(),
        lambda rows: [row["messages"] for row in rows],
    ],
)
def test_python_finds_what_the_command_does(tmp_path, kind):
    file = write(tmp_path / "in.jsonl", ROWS)
    [expected] = figures(file, "--chat", "-e", folder(), "--max-length=200", "-n", 30)
    audit = ours().audit(kind(ROWS), max_length=200, max_tokens=30)
    indexes = {
        kind: [[line - 1 for line in lines] for lines in all]
        for kind, all in places(expected).items()
    }
    assert places(audit.figures, "index") == indexes
    unlike = {"findings": None, "encoding": None}
    assert audit.figures | unlike == expected | unlike
    assert audit.duplicates == pickle.loads(pickle.dumps(audit)).duplicates == 2


def test_indexes_go_on_from_batch_to_batch():
    rows = [{"prompt": str(n), "completion": "" if n == 4100 else "a"} for n in range(4200)]
    rows[4150] = {"prompt": {1: 2}, "completion": "a"}
    assert places(ours().audit(rows).figures, "index") == {
        "bad": [[4150]],
        "empty_answer": [[4100]],
    }
    with pytest.raises(TypeError, match=r"data\['train'\]"):
        ours().audit(datasets.DatasetDict(train=datasets.Dataset.from_list(ROWS)))


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.open, self.texts = [], [], {}
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))
        self.open += [tag] * (tag != "meta")

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_data(self, text):
        self.texts.setdefault(self.open[-1] if self.open else "", []).append(text)

    def check(self):
        allowed = "html head meta title body style div h1 h2 h3 p table tr th td"
        allowed += " i b small ul li strong pre span mark em"
        assert not self.open and {tag for tag, _ in self.tags} <= set(allowed.split())
        assert not [found for _, found in self.tags if {"src", "href", "onerror"} & set(found)]
        assert not re.search(r"url\(|@import", "".join(self.texts["style"]))
        return self


SHOWN_EVIL = EVIL.replace("\u202e", r"\u{202e}").replace("\x1b", r"\u{1b}")


def test_the_page_marks_the_limit_and_keeps_text_as_text(tmp_path):
    file = write(
        tmp_path / "<img src=x>.jsonl", [{"messages": each} for each in [CHATS[10], *CHATS]]
    )
    out = tmp_path / "audit.html"
    run("stats", file, "--chat", "-e", folder(), "-e", "qwen", "--max-length=200", "--html", out)
    page = Page(out.read_text("utf-8")).check()
    assert page.texts["b"] == ["limit 200"] * 2
    assert SHOWN_EVIL + "<|im_end|>" in page.texts["mark"]
    assert f"{file}:1: " in "".join(page.texts["h3"])
    assert "duplicates (3): " in page.texts["strong"]
    bars = [found["title"] for _, found in page.tags if "title" in found]
    assert sum(int(title.split(": ")[1]) for title in bars) == sum(
        found["documents"]
        for found in figures(file, "--chat", "-e", folder(), "-e", "qwen", "--max-length=200")
    )


def test_the_page_serves_plain_text_and_replaces_no_data(tmp_path):
    text, out = tmp_path / "in.txt", tmp_path / "audit.html"
    text.write_text("a\nb c d\n")
    for _ in range(2):
        run("stats", tmp_path, "--lines", "-e", "gpt2", "-e", "qwen", "-n", 4096, "--html", out)
        page = Page(out.read_text("utf-8")).check()
        assert page.texts["b"] == ["limit 4,096"] * 2 and page.texts["td"][:4] == [
            "2",
            "2",
            "4",
            "4",
        ]
    assert "would replace" in failure("stats", "--html", text, out, code=2)
    assert text.read_text() == "a\nb c d\n"


def test_a_notebook_shows_an_audit_a_conversation_and_a_rollout(tmp_path):
    audit, shown = ours().audit([CHATS[10]]), ours().show_chat(CHATS[10])
    rollout = ours().rollout(chat(EVIL))
    rollout.add_sample(ours().encode(f"{EVIL}<|im_end|>", allowed_special="all"))
    for thing in (audit, shown, rollout):
        assert SHOWN_EVIL + "<|im_end|>" in Page(thing._repr_html_()).check().texts["mark"]
    assert f"train | {SHOWN_EVIL}<|im_end|>" in repr(shown) and "trained tokens" in str(audit)
    row = ours().chat_mapper(train_on="all")({"messages": CHATS[0]}) | {"messages": CHATS[0]}
    assert "      |" not in repr(ours().show_chat(row))
    audit.save_html(tmp_path / "audit.html")
    assert Page((tmp_path / "audit.html").read_text("utf-8")).check().texts["title"]


PLAIN = [{"messages": each} for each in (CHATS[0], CHATS[1], CHATS[2], CHATS[10])]
PAIRS = [{"prompt": f"Hi {n % 2}", "chosen": "Hello", "rejected": "Go away"} for n in range(3)]
JUDGED = [{"prompt": "Hi", "completion": "Hello", "label": n > 0} for n in range(3)]


@pytest.mark.parametrize("format", ["parquet", "jsonl"])
@pytest.mark.parametrize(
    ("rows", "layout", "more", "title"),
    [
        (PLAIN, [], [], "Conversation 2: "),
        (PLAIN, [], ["--pack", "--max-length=512"], "Conversation 4: "),
        (PAIRS, ["--layout=preference"], ["--attention-mask"], "Conversation 3, rejected: "),
        (JUDGED, ["--layout=kto"], [], "Conversation 1, labelled false: "),
    ],
)
def test_rows_that_are_written_are_shown_and_audited(tmp_path, format, rows, layout, more, title):
    job, out = (
        [write(tmp_path / "in.jsonl", rows), "--chat", "-e", folder(), *layout],
        tmp_path / "out",
    )
    run("tokenize", *job, *more, "-o", out, "-f", format)
    [shard] = out.glob(f"*.{format}")
    copy = tmp_path / f"copy.{format}"
    copy.write_bytes(shard.read_bytes())

    def lines(text):
        return sorted(re.sub(r"(?m)^Conversation \d+", "", text).splitlines())

    expected, [direct] = run("show", *job).stdout.decode(), figures(*job)
    for written in ([out], [shard, "--chat"], [copy, "--written", "-e", folder()]):
        text, [found] = run("show", *written).stdout.decode(), figures(*written)
        assert title in text and lines(text) == lines(expected)
        keys = ["conversations", "tokens", "trained_tokens", "bytes", "duplicates"]
        assert [found[key] for key in keys] == [direct[key] for key in keys]
        assert found["duplicates"] == 1 and found["empty_answers"] is None
    assert "--written" in failure("show", copy, "--chat", "-e", folder())
    shard.write_bytes(shard.read_bytes()[:-1] + b" ")
    assert "copy it again" in failure("show", out) and "copy it again" in failure("stats", out)


def test_written_rows_that_would_train_wrongly_are_found(tmp_path):
    ids = [9707, 0, 151645]
    labels = [[IGNORED, 0, 151645], [0, 151645, IGNORED], [IGNORED] * 3, [0]]
    rows = [{"input_ids": ids, "labels": each} for each in labels]
    [found] = figures(write(tmp_path / "in.jsonl", rows), "--written", "-e", "qwen")
    assert places(found) == {"bad": [[2, 4]], "no_labels": [[3]]}
    assert ours().audit(rows).bad_records == 2
    assert "line 1" in failure("stats", tmp_path / "in.jsonl", "--written", "-e", "gpt2")


@pytest.mark.parametrize("form", ["jsonl", "parquet"])
def test_padding_is_not_counted_and_must_have_no_label(tmp_path, form):
    padded = {"input_ids": [9707, 0, 151645, 151643], "attention_mask": [1, 1, 1, 0]}
    rows = [padded | {"labels": [IGNORED, 0, 151645, last]} for last in (IGNORED, 151643)]
    data, path = datasets.Dataset.from_list(rows), tmp_path / f"in.{form}"
    (data.to_json if form == "jsonl" else data.to_parquet)(path)
    for found in (*figures(path, "--written", "-e", "qwen"), ours().audit(data).figures):
        assert [found[key] for key in ("tokens", "trained_tokens", "bad_records")] == [3, 2, 1]
        assert "trains on padding" in found["findings"][0]["cause"]
    assert ours().audit([rows[0] | {"attention_mask": [1]}]).bad_records == 1


def test_useless_rows_are_found_even_if_no_row_is_good(tmp_path):
    rows = [{"prompt": "Hi", "chosen": "<think>Hm</think>", "rejected": "<think>Hm</think>"}]
    assert places(ours().audit(rows).figures, "index") == {
        "same_sides": [[0]],
        "empty_answer": [[0]],
    }
    [found] = figures(
        write(tmp_path / "in.jsonl", rows), "--chat", "-e", "qwen", "--html", tmp_path / "a.html"
    )
    assert found["bad_records"] == 1 and "--layout preference" in found["findings"][0]["cause"]
    assert Page((tmp_path / "a.html").read_text("utf-8")).check().texts["strong"]
