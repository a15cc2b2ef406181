"""Prints what a program can rely on, one fact a line: Python's names and the command's flags.

Anything may be added to a release. So each line must still be printed by every later version.
"""

import importlib
import inspect
import re
import subprocess
import sys
import types

MODULES = ["corebpe", *(f"corebpe.{name}" for name in ("core", "load", "model", "ray", "registry"))]

HIDDEN_FLAGS = ["--num-threads=1", "--force", "--input-format=jsonl"]
"""Other spellings, which `--help` does not show."""

SPECIAL_METHODS = ("__init__", "__call__")


def parameters(name, function):
    """A positional parameter keeps its place. The required ones are one fact, so none is added."""
    try:
        listed = list(inspect.signature(function).parameters.values())
    except ValueError:
        return
    is_variadic = {p.name: p.kind in (p.VAR_POSITIONAL, p.VAR_KEYWORD) for p in listed}
    required = [p.name for p in listed if p.default is p.empty and not is_variadic[p.name]]
    yield f"{name} requires ({', '.join(required)})"
    for place, p in enumerate(listed):
        default = "" if p.default is p.empty else f"={p.default!r}"
        where = f" at {place}" if p.kind <= p.POSITIONAL_OR_KEYWORD else ""
        yield f"{name} takes {'*' * is_variadic[p.name]}{p.name}{default}{where}"


def describe(name, thing):
    yield name
    if inspect.isclass(thing):
        for member in dir(thing):
            value = getattr(thing, member)
            is_own_special = member in SPECIAL_METHODS and inspect.isfunction(value)
            if is_own_special or not member.startswith("_"):
                yield from describe(f"{name}.{member}", value)
    elif callable(thing):
        yield from parameters(name, thing)


def python_api():
    sys.modules.setdefault("ray", types.ModuleType("ray"))  # Only signatures are read.
    for module in map(importlib.import_module, MODULES):
        for name in getattr(module, "__all__", None) or own_names(module):
            yield from describe(f"{module.__name__}.{name}", getattr(module, name))


def own_names(module):
    def is_own(name, value):
        is_table = name.isupper() and name != "TYPE_CHECKING"
        return is_table or getattr(value, "__module__", None) == module.__name__

    return [n for n, value in vars(module).items() if is_own(n, value) and not n.startswith("_")]


def command(*arguments):
    done = subprocess.run([sys.executable, "-m", "corebpe", *arguments], capture_output=True)
    return done.stdout.decode() if done.returncode == 0 else None


def flags():
    listed = command("--help").partition("Commands:")[2].partition("Options:")[0]
    for name in re.findall(r"^  (?!help)(\w+)", listed, re.M):
        yield f"$ {name}"
        for entry in re.split(r"\n(?= {2,6}-[-\w])", command(name, "--help"))[1:]:
            spellings = re.findall(r"--?[\w-]+", entry.partition("\n")[0].strip().split("  ")[0])
            values = re.findall(r"^ +- (\w+):", entry, re.M)
            yield from (f"$ {name} {flag}" for flag in spellings)
            yield from (f"$ {name} {spellings[-1]}={value}" for value in values)
    yield from (f"$ tokenize {flag}" for flag in HIDDEN_FLAGS if command("tokenize", flag, "-h"))


if __name__ == "__main__":
    print(*sorted({*python_api(), *flags()}), sep="\n")
