"""Tells the binding what only Python knows about this process's share of the cores."""

import os
import sys

from corebpe import _native


def default_threads() -> int:
    """The number of threads that is this process's fair share of the machine.

    Settings are read only from `os.environ`, not from the C environment. After a `datasets.map`,
    the parent's C environment still holds values that were meant for the workers.
    """
    return _native.default_threads(os.environ.get, _is_worker())


def _is_worker() -> bool:
    # Look only in `sys.modules`: a framework that is not imported cannot have started this process.
    # `datasets` uses `multiprocess`, a fork of `multiprocessing` with its own state.
    for name in ("multiprocessing.process", "multiprocess.process"):
        if (process := sys.modules.get(name)) and process.parent_process() is not None:
            return True
    ray = sys.modules.get("ray._private.worker")
    if ray and hasattr(ray, "global_worker") and ray.global_worker.mode == ray.WORKER_MODE:
        return True
    if spark := sys.modules.get("pyspark.taskcontext"):
        return spark.TaskContext.get() is not None
    return False


_native.set_default_threads(default_threads)
