"""Kernels release the GIL, so plain threads run them side by side.

This keeps kernels serial, which halves their compile time and lets callers nest them in threads of their own.
The environment variable NUMBA_NUM_THREADS sets the count, which is otherwise that of the cores we may use.
"""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar, copy_context
from functools import cache
from importlib import import_module
from typing import Any

from cavity.numerics.quota import cores

THREADS = int(os.environ.get("NUMBA_NUM_THREADS") or cores())

# Waking a thread costs about as much as this many simple operations.
_LEAST_WORK = 200_000
_LEAST_THREADED_FLOPS = 5e9
# Work inside a task stays in its thread: the others are busy, and waiting for them could deadlock.
_is_shared = ContextVar("is_shared", default=False)


def threads_for(work: float) -> int:
    """How many threads are worth waking for this many simple operations."""
    return max(1, int(min(THREADS, work / _LEAST_WORK)))


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    # Keyed by process, because a forked child inherits the pool but not its threads.
    return ThreadPoolExecutor(THREADS, thread_name_prefix="cavity")


@cache
def _blas() -> Any:
    # SciPy has a BLAS of its own, which must be loaded to be found.
    import_module("scipy.linalg")
    return import_module("threadpoolctl").ThreadpoolController().select(user_api="blas")


class _SerialBlas:
    """BLAS's threads spin long after each call, and get in the way of ours. Callers may overlap in any order."""

    def __init__(self) -> None:
        self._lock, self._holders = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._holders:
                self._limit = _blas().limit(limits=1)
            self._holders += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._holders -= 1
            if not self._holders:
                self._limit.restore_original_limits()

    def except_for(self, flops: float) -> AbstractContextManager[object]:
        """Its threads again, if this much dense work is worth them."""
        if not self._holders or flops < _LEAST_THREADED_FLOPS or _is_shared.get():
            return nullcontext()
        return _blas().limit(limits=min(THREADS, self._limit.get_original_num_threads()["blas"] or 1))


serial_blas = _SerialBlas()


def run_together[Task, Outcome](function: Callable[[Task], Outcome], tasks: Sequence[Task]) -> list[Outcome]:
    """Map `function` over `tasks`, the first of them in this thread."""
    if len(tasks) < 2 or _is_shared.get():
        return list(map(function, tasks))
    token = _is_shared.set(True)
    others = [_pool(os.getpid()).submit(copy_context().run, function, task) for task in tasks[1:]]
    try:
        first = [function(tasks[0])]
    finally:
        _is_shared.reset(token)
        wait(others)
    return first + [future.result() for future in others]


def run_over_range[Outcome](function: Callable[[int, int], Outcome], size: int, work: float) -> list[Outcome]:
    """Call `function(first, stop)` on even shares of range(size)."""
    shares = threads_for(work)
    if shares == 1:
        return [function(0, size)]
    return run_together(lambda k: function(size * k // shares, size * (k + 1) // shares), range(shares))
