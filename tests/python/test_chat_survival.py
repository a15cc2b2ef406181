"""Chats survive what text does: Ctrl-C, a lack of memory, and input at the limits."""

import signal
import sys

import pytest

from chats import CALLING, TEMPLATES, TOOLS, call, chat, ours, shown, theirs
from support import run_script

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="uses timers and limits of Linux")

LONG = chat(*["Hi", "Hello"] * 10_000)
EVERY_PAIR = "{% for a in messages %}{% for b in messages %}{% endfor %}{% endfor %}"
DOUBLING = "{% macro f(n) %}{{ f(n - 1) ~ f(n - 1) if n }}{% endmacro %}{{ f(40) }}"
LONG_CALLS = {
    "loops": lambda: ours().render_chat(LONG, chat_template=EVERY_PAIR),
    "macros": lambda: ours().encode_chat(LONG, chat_template=DOUBLING),
    "a row for each turn": lambda: shown({"messages": LONG}, "qwen3"),
}


@needs_linux
@pytest.mark.parametrize("long_call", LONG_CALLS.values(), ids=LONG_CALLS)
def test_a_signal_stops_a_template(long_call):
    """Signals that arrive while no handler can run count as one, so a deaf call sees too few."""
    seen = []

    def stop_at_the_twentieth(*_):
        seen.append(True)
        if len(seen) == 20:
            raise KeyboardInterrupt

    shown({"messages": LONG[:2]})
    ours()
    before = signal.signal(signal.SIGALRM, stop_at_the_twentieth)
    signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
    try:
        with pytest.raises(KeyboardInterrupt):
            long_call()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


@pytest.mark.long
def test_a_long_conversation_does_not_let_a_template_loop_for_long():
    with pytest.raises(ValueError, match="takes too many steps"):
        LONG_CALLS["loops"]()


@needs_linux
def test_running_out_of_memory_is_a_memory_error(tmp_path):
    source = """
        import resource, pyarrow, corebpe
        from chat_models import TEMPLATES

        def chat(answer):
            return [dict(role="user", content="a"), dict(role="assistant", content=answer)]

        qwen = corebpe.get_encoding("qwen")
        label, split = qwen.chat_mapper(), qwen.chat_mapper(chat_template=TEMPLATES["qwen3"])
        page, book = chat("a b " * 1000), chat("a b " * 25_000_000)
        table, wide = pyarrow.table({"messages": [page] * 20_000}), chat("b") * 1_000_000
        label({"messages": [page] * 100})
        size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (size + (120 << 20),) * 2)
        for number, call in enumerate([
            lambda: label({"messages": [page] * 50_000}),
            lambda: label(table),
            lambda: label({"messages": book}),
            lambda: label({"messages": wide}),
            lambda: split({"messages": [page * 300]}),
            lambda: qwen.render_chat(book),
            lambda: qwen.encode_chat(wide),
        ]):
            try:
                call()
                print("there was room for call", number)
            except MemoryError:
                assert len(label({"messages": chat("b")})["labels"]) == 12
    """
    assert run_script(tmp_path, source) == ""


def nested(depth, wrap):
    return wrap(nested(depth - 1, wrap)) if depth else "Deepest"


@pytest.mark.parametrize("template", ["gemma4", "qwen3", "lfm2_2_5"])
@pytest.mark.parametrize("wrap", [lambda v: [v], lambda v: {"a": v}], ids=["lists", "objects"])
def test_values_may_be_nested_up_to_the_limit(template, wrap):
    def row(depth):
        calls = [call({"city": nested(depth, wrap)})]
        return {"messages": [CALLING[0], CALLING[1] | {"tool_calls": calls}]}

    assert "Deepest" in shown(row(57), template)[0]
    with pytest.raises(ValueError, match="nested"):
        shown(row(70), template)


@pytest.mark.parametrize("template", ["lfm2", "gemma4", "qwen3", "gptoss"])
def test_thousands_of_tools_are_within_the_limit_on_steps(template):
    """Copying all earlier tools for each new one would cost more steps than there are."""
    tools = [
        {"type": "function", "function": TOOLS[1]["function"] | {"name": f"tool_{at}"}}
        for at in range(20_000)
    ]
    options = {"chat_template": TEMPLATES[template], "tools": tools}
    assert "tool_19999" in ours().render_chat(LONG[:1], **options)
    options["tools"] = tools[:300]
    expected = theirs().apply_chat_template(LONG[:1], tokenize=False, **options)
    assert ours().render_chat(LONG[:1], **options) == expected
