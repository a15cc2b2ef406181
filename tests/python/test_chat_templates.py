"""`render_chat` against transformers, and what a template may not do."""

import json
import pickle
import re
import threading

import pytest
from transformers import AutoTokenizer

import corebpe
from chat_models import write_model
from chats import CASES, TEMPLATES, TOOLS, chat, message, needs_current_transformers, ours, theirs
from specs import spec
from support import elsewhere, run_script
from test_gguf import vocabulary

HELLO = chat("Hi", "Hello")


def outcome(render, errors, messages, **options):
    try:
        return render(messages, **options)
    except errors:
        return None


def their_text(messages, **options):
    return theirs().apply_chat_template(messages, tokenize=False, **options)


@pytest.mark.long
@needs_current_transformers
def test_every_template_of_trl_gives_the_text_of_transformers():
    rendered = 0
    for name, source in TEMPLATES.items():
        for case, (messages, options) in CASES.items():
            options = options | {"chat_template": source}
            expected = outcome(their_text, Exception, messages, **options)
            assert outcome(ours().render_chat, ValueError, messages, **options) == expected, (
                name,
                case,
            )
            rendered += expected is not None
    assert len(TEMPLATES) > 200 and rendered > 3000


VALUES = {
    "s": ' Ab\x1c c\'s "d"\n\té<中>\u2028 ',
    "w": "one two-three",
    "e": "",
    "n": 7,
    "f": -2.5,
    "l": [3, 1, 2],
    "m": ["b", "A", "c", "A"],
    "d": {"z": 1, "a": [True, None, 1e22, 1e-7, 2.0], "items": "é'\x7f", "": {}},
    "o": [{"k": "y", "v": 1}, {"k": "x", "v": 0}],
    "z": None,
}
UNARY = """
    @ ; @ | string ; @ | length ; @ | list ; @ | first ; @ | last ; @ | reverse | list ; @ | trim
    @ | upper ; @ | lower ; @ | title ; @ | capitalize ; @ | int ; @ | float ; @ | abs ; @ | sort
    @ | unique | list ; @ | min ; @ | max ; @ | sum ; @ | join ; @ | join(', ') ; @ | dictsort
    @ | items | list ; @ | default('x') ; @ | default('x', true) ; @ | indent ; @ | indent(2, true)
    @ | tojson ; @ | tojson(indent=2) ; @ | tojson(ensure_ascii=true, sort_keys=true)
    @ | safe + '<' ; @ | tojson(separators=(',', ':')) ; @ | replace('e', 'E')
    @ | map('string') | list ; @ | map(attribute='k') | list ; @ | selectattr('v') | list
    @ | select | list ; @ | round ; @ | rejectattr('k', 'equalto', 'x') | list
    @ | sort(attribute='k') ; @ | sort(reverse=true) ; @ | wordcount ; @ | escape ; @ | count
    not @ ; -@ ; @ or 1 ; @ and 1 ; [@] ; (@, 1) ; {'k': @} ; @ is string ; @ is number
    @ is mapping ; @ is iterable ; @ is sequence ; @ is none ; @ is defined ; @ is integer
    @ is float ; @ is boolean ; @ is odd ; @[0] ; @[-1] ; @[1:] ; @[::-1] ; @[:-9] ; @['z'] ; @.z
    @.k.v ; @['items'] ; @.get('q') ; @.get('z', 2) ; @.keys() | list ; @.values() | list
    @.strip() ; @.lstrip(' A') ; @.split() ; @.split(' ', 1) ; @.rsplit(' ', 1) ; @.splitlines()
    @.startswith(('o', ' ')) ; @.title() ; @.find('c') ; @.count('e') ; @.replace('', '.')
    @.index(1) ; '%s' % @ ; '{}'.format(@) ; '%s' | format(@) ; range(@) | list ; 1 if @
    1 if @ else 2
"""
LENIENT = r"sort|unique|min|max|sum|odd|[lmo] [<>]|in d"
"""Jinja raises a TypeError for these on values that have no order, and corebpe may not."""
BINARY = ["+", "-", "*", "/", "//", "%", "~", "==", "!=", "<", ">=", "in", "not in"]
STATEMENTS = [
    "{% for x in [' 1_2 ', '1__2', '_1', '1_0.5'] %}{{ x | int }} {{ x | float }};{% endfor %}",
    "{% for x in o if x.v %}{{ loop.index }}{{ loop.last }}{% else %}none{% endfor %}",
    "{% for x in l %}{{ loop.previtem }}{{ loop.nextitem }}{{ loop.revindex0 }}{% endfor %}",
    "{% for x in l %}{{ x }}{% if x > 2 %}{% continue %}{% endif %}{% break %}{% endfor %}",
    "{% set a = 1 %}{% for x in l %}{% set a = a + x %}{{ a }}{% endfor %}{{ a }}",
    "{% set ns = namespace(a='') %}{% for x in m %}{% set ns.a = ns.a + x %}{% endfor %}{{ ns.a }}",
    "{% set n = namespace(a='') %}{% for x in m %}{% set n.a = n.a + x * 300 + ',' %}"
    "{% set b = n.a %}{% set n.a = n.a ~ 1 %}{{ b | length }}{{ n['a'][-3:] }}{% endfor %}"
    "{{ n.a }}",
    "{{ '{1}{0}{{}}{a}'.format(n, w, a=l) }}{{ '<{}>'.format(s) | length }}",
    "{% macro f(a, b='c') %} {{ a }}{{ b }}{% endmacro %}{{ f(1) | trim }}{{ f(b=2, a=s) + 'x' }}",
    "{% macro f() %}<{{ caller() }}>{% endmacro %}{% call f() %}{{ w }}{% endcall %}",
    "{% for x in [[1, [2]]] recursive %}({{ loop(x) if x is iterable else x }}){% endfor %}",
    "{% set a %} {{ w }}\n{% endset %}{{ a | length }}{% filter upper %}{{ a }}{% endfilter %}",
    "{% for k, v in d.items() %}{{ k }}={{ v }};{% endfor %}{% set a, b = 1, 2 %}{{ b }}",
    "  {% if 1 %}\r\n a\r\n  {%- endif +%}\n {# c #}\n{% raw %}{{ {% endraw %}{{ '\\n\\u00e9' }}\n",
]


def test_an_expression_gives_what_jinja_gives_or_raises():
    names = [*VALUES, "missing"]
    forms = [form.strip() for line in UNARY.splitlines() for form in line.split(" ; ")]
    expressions = [form.replace("@", name) for form in filter(None, forms) for name in names]
    expressions += [f"{a} {operator} {b}" for operator in BINARY for a in names for b in names]
    wrong, same = [], 0
    for source in [*(f"{{{{ {each} }}}}" for each in expressions), *STATEMENTS]:
        found = outcome(ours().render_chat, ValueError, HELLO, chat_template=source, **VALUES)
        assert found is not None or source not in STATEMENTS, source
        if found is not None:
            expected = outcome(their_text, Exception, HELLO, chat_template=source, **VALUES)
            if found != expected and not (expected is None and re.search(LENIENT, source)):
                wrong.append((source, found, expected))
            same += 1
    assert not wrong, "\n".join(map(str, wrong))
    assert same > 1000


def test_a_function_may_be_a_tool():
    def add(a: int, b: int = 1):
        """Adds.

        Args:
            a: One number.
            b: Another.
        """

    assert ours().render_chat(HELLO, tools=[add]) == their_text(HELLO, tools=[add])


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("{% include 'tokenizer.json' %}", "not valid at line 1"),
        ("\n{% import 'a' as a %}", "not valid at line 2"),
        ("{% extends 'a' %}", "not valid"),
        ("{{ messages.__class__.__mro__ }}", "undefined"),
        ("{{ raise_exception('No \x1b system') }}", r"refuses .*No \\u\{1b\} system"),
        ("chatml", "not a Jinja template"),
        ("{{ 1 }}" + " " * 2**18, "the limit is 256 KiB"),
    ],
    ids=lambda text: text[:20],
)
def test_a_fault_in_a_template_is_named(source, cause):
    with pytest.raises(ValueError, match=cause):
        ours().render_chat(HELLO, chat_template=source)


def loops(body, start="''"):
    twice = "{% for _ in range(99999) %}" * 2
    return f"{{% set n = namespace(a={start}) %}}{twice}{body}{'{% endfor %}' * 2}"


ENDLESS = [
    loops(""),
    loops("{{ 'a' * 9999 }}"),
    loops("{% set n.a = n.a + n.a %}", "'a'"),
    loops("{% set n.a = n.a ~ 'abcdefgh' %}"),
    loops("{% set n.a = n.a + n.a %}", "[1]"),
    loops("{% set n.a = [n.a] %}"),
    loops("{% set n.a = [n.a, n.a] %}"),
    loops("{% set n.a = n.a.replace('a', 'aaaa') %}", "'a'"),
    loops("{% set n.a = n.a | tojson %}"),
    loops("{% set n.a = n.a * n.a %}", "3"),
    loops("{% set x = n.a | length %}", "'é' * 4000000"),
    loops("{% set x = 'b' in n.a %}", "'a' * 8000000"),
    loops("{% set x = n.a.upper() %}", "'a' * 8000000"),
    loops("{% set x = n.a | sort %}", "range(99999) | list"),
    loops("{% set x = n.a == n.a[:] %}", "range(99999) | list"),
    loops("{% set x = range(99999) %}"),
    "{{ 'a' * 10 ** 11 }}",
    "{{ ([1] * 10 ** 11) | list | length }}",
    "{{ range(10 ** 11) | list }}",
    "{% macro f(a) %}{{ f(a) }}{% endmacro %}{{ f(1) }}",
    "{% macro f(a) %}{{ f(a - 1) ~ f(a - 1) if a }}{% endmacro %}{{ f(35) }}",
    "{% for a in [1] recursive %}{{ loop([1]) }}{% endfor %}",
    "{% set a = [1] %}" + "{% set a = [a, a] %}" * 60 + "{{ a }}",
    "{% set a = [1] %}{% set b = [1] %}" + "{% set a, b = [a, a], [b, b] %}" * 60 + "{{ a == b }}",
    "{% set a = [1] %}" + "{% set a = [[[[[[[[a]]]]]]]] %}" * 8000 + "{{ a }}",
    "{{ " + "(" * 9999 + "1" + ")" * 9999 + " }}",
    "{{ 1" + " + 1" * 60000 + " + 'a' }}",
    "{{ a" + ".a" * 99999 + " }}",
    "{% if 1 %}" * 9999,
    "{% if 0 %}" + "{% elif 0 %}" * 9999 + "{% endif %}",
    "{% set a = 1 %}" + "{% set a = dict(a=a) %}" * 9999,
    "{% set a = 1 %}" + "{% set a = namespace(a=a) %}" * 8000,
    "{% set a = [1] %}" + "{% set a = (a | reverse) * 1 %}" * 8000 + "{{ a.b.c }}",
    "{% if 0 %}" * 140 + "{% elif 0 %}" * 499 + "{{ a" + ".a" * 499 + " }}{{ ]",
    "{% if 1 %}" * 140
    + "{% elif 0 %}" * 499
    + "{{ a"
    + "|d" * 499
    + " }}"
    + "{% endif %}" * 140
    + "{{ a.b }}",
]


def test_a_template_without_end_is_stopped_even_on_a_small_stack(tmp_path):
    source = """
        import json, resource, sys, threading
        import corebpe

        def render_all():
            for source in json.load(open(sys.argv[1])):
                try:
                    print("ended", len(qwen.render_chat([{}], chat_template=source)), flush=True)
                except ValueError as error:
                    print("chat template" in str(error), flush=True)

        qwen = corebpe.get_encoding("qwen")
        resource.setrlimit(resource.RLIMIT_DATA, (2 << 30, 2 << 30))
        threading.stack_size(2 << 20)
        threading.Thread(target=render_all).start()
    """
    (tmp_path / "endless.json").write_text(json.dumps(ENDLESS))
    assert run_script(tmp_path, source, tmp_path / "endless.json").split() == ["True"] * len(
        ENDLESS
    )


@pytest.mark.parametrize(
    ("messages", "error", "cause"),
    [
        ([], ValueError, "empty"),
        ("Hi", TypeError, "list of messages"),
        ([HELLO], ValueError, "a list of conversations"),
        ([*HELLO, {"from": "gpt", "value": "a"}], ValueError, "message 2 has no `role`, which"),
        ([{"content": "a"}], ValueError, "message 0 has no `role`, which"),
        ([{1: 2}], ValueError, "key of type int"),
        ([message("user", 10**40)], ValueError, "too large"),
        ([message("user", json.loads("[" * 99 + "]" * 99))], ValueError, "nested"),
    ],
)
def test_a_fault_in_a_conversation_is_named(messages, error, cause):
    with pytest.raises(error, match=cause):
        ours().encode_chat(messages)


@pytest.mark.parametrize(
    "template",
    [
        "{% for m in messages %}{{ m.role or m['from'] }}: {{ m.value }}{% endfor %}",
        "{% for m in messages %}{{ m.value }}{% endfor %}",
    ],
)
def test_a_template_that_needs_no_role_takes_a_message_without_one(template):
    messages, options = [{"from": "human", "value": "Hi"}], {"chat_template": template}
    right = theirs().apply_chat_template(messages, tokenize=False, **options)
    assert ours().render_chat(messages, **options) == right


BY_ROLE = """{% for m in messages if m.role in ('user', 'assistant', 'ipython') %}
{{ m.content }}{% endfor %}"""


@pytest.mark.parametrize("is_continued", [False, True])
@pytest.mark.parametrize(
    ("unread", "remedy"),
    [
        (message("human", "Hi"), 'change its role from "human"'),
        (message("User", "42"), 'change its role from "User"'),
        (
            message("developer", [{"type": "text", "text": "Hi"}]),
            'change its role from "developer"',
        ),
        ({"role": "user", "text": "Hi"}, "give it .* its text as `content`"),
        ({"role": "user", "content": None, "parts": ["Hi"]}, "give it .* its text as `content`"),
    ],
)
def test_a_message_that_the_template_leaves_out_for_its_spelling_is_refused(
    unread, remedy, is_continued
):
    options = {"chat_template": BY_ROLE, "continue_final_message": is_continued}
    for method in ours().render_chat, ours().encode_chat:
        with pytest.raises(ValueError, match=f"leaves out message 1; {remedy}"):
            method([HELLO[0], unread, HELLO[1]], **options)


@pytest.mark.parametrize(
    ("unusual", "template"),
    [
        (message("ipython", "42"), BY_ROLE),
        (message("human", " "), BY_ROLE),
        ({"role": "assistant", "name": "Al", "reasoning_content": "Hm"}, BY_ROLE),
        ({"role": "user", "text": "Hey"}, "{% for m in messages %}{{ m.text }}{% endfor %}"),
        (message("human", "Hey"), "{% for m in messages %}{{ m.content[:2] }}{% endfor %}"),
        (message("human", "Hey"), "{% for m in messages %}{{ m.content|list|join }}{% endfor %}"),
    ],
)
def test_an_unusual_message_that_loses_nothing_by_its_spelling_is_rendered(unusual, template):
    messages = [unusual, *HELLO]
    right = their_text(messages, chat_template=template)
    assert ours().render_chat(messages, chat_template=template) == right


def test_a_bundled_encoding_has_chatml_or_says_how_to_give_a_template(enc):
    messages, options = [message("system", "A"), *HELLO], {"add_generation_prompt": True}
    expected = theirs().apply_chat_template(messages, **options)["input_ids"]
    assert corebpe.get_encoding("qwen").encode_chat(messages, **options) == expected
    with pytest.raises(ValueError, match=r"no chat template.*`chat_template`"):
        enc.render_chat(HELLO)


def render(encoding, *arguments):
    encoding = encoding if isinstance(encoding, corebpe.Encoding) else corebpe.from_file(encoding)
    return [encoding.render_chat(HELLO, **options) for options in arguments]


def test_templates_come_from_a_folder_and_travel(tmp_path):
    def named(text):
        return text + "{{ eos_token }}{{ messages[0].content }}\r\n\r\n"

    ranks = spec()
    (tmp_path / "tokenizer.json").write_text(json.dumps(ranks))
    settings = {"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": "<e>"}
    listed = [{"name": name, "template": named(name)} for name in ("default", "tool_use", "rag")]
    calls = [{}, {"tools": TOOLS}, {"chat_template": "rag"}]

    def check():
        reference = AutoTokenizer.from_pretrained(tmp_path)
        expected = [reference.apply_chat_template(HELLO, tokenize=False, **c) for c in calls]
        assert render(tmp_path, *calls) == expected and len(set(expected)) == 3
        return expected

    (tmp_path / "tokenizer_config.json").write_text(
        json.dumps(settings | {"chat_template": listed})
    )
    check()
    (tmp_path / "additional_chat_templates").mkdir()
    for name in ("chat_template", *(f"additional_chat_templates/{n}" for n in ("tool_use", "rag"))):
        (tmp_path / f"{name}.jinja").write_bytes(named(name).encode())
    expected = check()
    loaded = corebpe.from_file(tmp_path)
    loaded.save(tmp_path / "saved.corebpe")
    assert elsewhere(render, loaded, *calls) == expected
    assert elsewhere(render, tmp_path / "saved.corebpe", *calls) == expected


def test_a_changed_template_changes_the_pickle(tmp_path):
    other = write_model(tmp_path, TEMPLATES["qwen3"], ["<|endoftext|>"])
    before = pickle.dumps(corebpe.from_file(other))
    (other / "chat_template.jinja").write_text("{{ 1 }}")
    assert pickle.dumps(corebpe.from_file(other)) != before


def test_a_gguf_file_has_its_template():
    phi = corebpe.from_file(vocabulary("phi-3"))
    assert phi.render_chat(HELLO) == "<s><|user|>\nHi<|end|>\n<|assistant|>\nHello<|end|>\n"


def test_threads_share_an_encoding():
    found = {}

    def work(name):
        found[name] = {ours().render_chat(HELLO, chat_template=TEMPLATES[name]) for _ in range(50)}

    names = ["qwen3", "gemma", "phi3", "smollm2"]
    threads = [threading.Thread(target=work, args=[name]) for name in names]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    assert found == {name: {their_text(HELLO, chat_template=TEMPLATES[name])} for name in names}


@pytest.mark.parametrize(
    ("messages", "advice"),
    [
        (CASES["parts"][0], "message 0, which has its `content` in parts"),
        ([{"role": "user"}], "message 0, which has no `content`"),
    ],
)
def test_a_failure_points_at_the_likely_message(messages, advice):
    with pytest.raises(ValueError, match=advice):
        ours().render_chat(messages)
