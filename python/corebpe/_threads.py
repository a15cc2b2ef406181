"""Chooses the number of threads for a call that has no `num_threads`."""

import os
import sys

from corebpe import _native


def default_threads() -> int:
    """The number of threads that is this process's fair share of the machine.

    Settings are read only from `os.environ`, not from the C environment. After a `datasets.map`,
    the parent's C environment still holds values that were meant for the workers.
    """
    if threads := _setting("COREBPE_NUM_THREADS"):
        return threads
    if _is_worker():
        return 1
    return max(1, _cores() // (_setting("LOCAL_WORLD_SIZE") or 1))


_CORES_BY_AFFINITY: dict[int, int] = {}


def _cores() -> int:
    """The number of usable cores.

    A container's CPU quota is slow to read, so the result is cached for each size of the affinity
    mask.
    """
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 0
    if allowed not in _CORES_BY_AFFINITY:
        _CORES_BY_AFFINITY[allowed] = _native.available_cores()
    return _CORES_BY_AFFINITY[allowed]


def _setting(name: str) -> int | None:
    value = os.environ.get(name, "").strip()
    if value and not (value.isdecimal() and int(value) > 0):
        raise ValueError(f"{name} is {value!r}; set it to a whole number of 1 or more, or unset it")
    return int(value) if value else None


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
