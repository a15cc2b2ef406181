"""Runs the job of `corebpe tokenize -o` on a Ray cluster. It needs the `ray` extra."""

from __future__ import annotations

import itertools
import json
import os
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from corebpe import _native, registry
from corebpe._process.progress import ProgressLine
from corebpe.core import Encoding

try:
    import ray
except ImportError as error:
    raise ImportError("corebpe.ray needs Ray: pip install ray") from error

__all__ = ["tokenize"]

_TASKS_PER_CPU = 8
"""A compromise between two costs.

Every task lists all the inputs, so many tasks waste time. With too few, some CPUs finish long
before the others.
"""


def tokenize(
    inputs: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    output: str | os.PathLike[str],
    encoding: str | os.PathLike[str] | Encoding = "o200k_base",
    format: str = "bin",
    *,
    shard_tokens: int = 100_000_000,
    dtype: str | None = None,
    bos: bool | str | None = None,
    eos: bool | str | None = None,
    validation: float | None = None,
    resume: bool = False,
    overwrite: bool = False,
    cpus_per_task: int = 1,
    progress: bool = True,
    **options: Any,
) -> dict[str, Any]:
    """Tokenize files into shards, and return the manifest. The shards equal those of a local run.

    Every node must see `inputs` and `output` at the same paths. `encoding` is an `Encoding`, or
    anything that `-e` takes. The other arguments match the flags of `corebpe tokenize`, and
    `bos=False` is `--no-bos`. `options` may hold `split`, `config`, `field`, `keep`, `include`,
    `exclude`, `lines`, `separator`, `no_quoting`, `input_format`, `on_error`, `max_record_bytes`
    and `allow_special`. If a worker dies, Ray restarts its task, and the task keeps the shards that
    it had finished.
    """
    if resume and overwrite:
        raise ValueError("resume keeps earlier work, and overwrite removes it; pass one")
    if cpus_per_task < 1:
        raise ValueError(f"cpus_per_task is {cpus_per_task}; it must be 1 or more")
    if isinstance(inputs, str | os.PathLike):
        inputs = [inputs]
    paths = [_absolute(path) for path in inputs]
    name, core = _load(encoding)
    for option in ("keep", "include", "exclude"):
        if isinstance(options.get(option), str):
            options[option] = [options[option]]
    reading = json.dumps(options | {"bos": _marker(bos), "eos": _marker(eos)})
    writing = {
        "folder": _absolute(output),
        "format": format,
        "shard_tokens": int(shard_tokens),
        "dtype": dtype,
        "validation": validation,
        "encoding": name,
        "existing": "resume" if resume else "overwrite" if overwrite else "refuse",
    }
    job = _native.CorpusJob(core, paths, reading, json.dumps(writing), 1)
    units = job.prepare()
    report = _Report(progress)
    report.warn(job.warnings())

    shared = ray.put((core, paths, reading))
    at_once = max(1, int(ray.cluster_resources().get("CPU", 1)) // cpus_per_task)
    ranks = min(units, _TASKS_PER_CPU * at_once)
    # A killed worker's file lock can outlast it by a moment. The restarted task then raises
    # `FileExistsError`, so retry on that too.
    remote = ray.remote(num_cpus=cpus_per_task, max_retries=10, retry_exceptions=[FileExistsError])
    task = remote(_run_rank)
    writing |= {"existing": "resume", "world_size": ranks}
    tasks = (task.remote(shared, writing | {"rank": rank}) for rank in range(ranks))
    with report.line:
        _run_all(tasks, at_once, lambda result: report.add(ranks, *result))
    with open(os.path.join(output, "manifest.json"), encoding="utf-8") as manifest:
        return dict(json.load(manifest))


def _absolute(path: str | os.PathLike[str]) -> str:
    """The path as every node can use it. A URL stays as it is, so that the job can tell."""
    return os.fspath(path) if ":/" in os.fspath(path)[2:] else os.path.abspath(path)


def _load(encoding: str | os.PathLike[str] | Encoding) -> tuple[str, _native.CoreBPE]:
    if isinstance(encoding, Encoding):
        return encoding.name, encoding._core_bpe
    name = os.fspath(encoding)
    if name in registry.ENCODINGS or name in registry.list_encoding_names():
        return name, registry.get_encoding(name)._core_bpe
    core, messages = _native.locate(name)
    for message in messages:
        warnings.warn(message, stacklevel=3)
    return name, core


def _marker(marker: bool | str | None) -> object:
    if isinstance(marker, str):
        return {"token": marker}
    return None if marker is None else "own" if marker else "omitted"


def _run_rank(shared: tuple[_native.CoreBPE, list[str], str], writing: dict[str, Any]) -> Any:
    threads = max(1, int(ray.get_runtime_context().get_assigned_resources().get("CPU", 1)))
    job = _native.CorpusJob(*shared, json.dumps(writing), threads)
    return *job.write(), job.warnings()


def _run_all(tasks: Iterator[Any], at_once: int, on_result: Callable[[Any], None]) -> None:
    """Run `tasks`, at most `at_once` at a time.

    Taking an item from the iterator starts that task. After a failure, no more are started.
    """
    running: list[Any] = []
    try:
        while running := running + list(itertools.islice(tasks, at_once - len(running))):
            [finished], running = ray.wait(running)
            try:
                on_result(ray.get(finished))
            except Exception:
                # Do not cancel the other tasks. Ray can abort the driver if a task is cancelled
                # just as it ends, which is likely after a failure. They finish instead, and their
                # shards are kept for `resume`.
                if running:
                    ray.wait(running, num_returns=len(running))
                raise
    except KeyboardInterrupt:
        for task in running:
            ray.cancel(task, force=True)
        raise


class _Report:
    """Shows progress, and gives each warning once however many tasks met it."""

    def __init__(self, shows_progress: bool) -> None:
        self.line, self._started = ProgressLine(shows_progress), time.monotonic()
        self._done = self._tokens = self._skipped = 0
        self._warned: set[str] = set()

    def warn(self, messages: list[str]) -> None:
        for message in messages:
            if message not in self._warned:
                self._warned.add(message)
                warnings.warn(message, stacklevel=3)

    def add(
        self, tasks: int, tokens: int, skipped: int, left_out: str, messages: list[str]
    ) -> None:
        self.warn(messages)
        self._done += 1
        self._tokens += tokens
        self._skipped += skipped
        left, seconds = tasks - self._done, time.monotonic() - self._started
        self.line.show(
            f"corebpe: {self._done}/{tasks} tasks, {self._tokens:,} tokens, "
            f"{self._skipped:,} skipped, {left_out and f'{left_out}, '}{seconds:.0f} s, "
            f"about {seconds / self._done * left:.0f} s left",
            stays=not left,
        )
