"""Limits on time and memory that hold for all the work inside a block."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from cavity.errors import TooLarge
from cavity.numerics.jit import compile_seconds

_deadline = ContextVar("deadline", default=math.inf)
_memory = ContextVar("memory", default=math.inf)


def clock() -> float:
    """Seconds, stopped while kernels compile, so that a first run does the same work as later ones."""
    return time.perf_counter() - compile_seconds()


def seconds_left() -> float:
    return _deadline.get() - clock()


def memory_allowed() -> float:
    return _memory.get()


def require_time(seconds: float = 0.0) -> None:
    if seconds > seconds_left():
        raise TooLarge("The time allowed ran out. Allow more seconds.")


@contextmanager
def within(seconds: float = math.inf, memory: float | None = None) -> Iterator[None]:
    """Work that reports progress after the deadline, or asks for more memory, raises TooLarge."""
    deadline = _deadline.set(min(_deadline.get(), clock() + seconds))
    limit = _memory.set(min(_memory.get(), math.inf if memory is None else memory))
    try:
        yield
    finally:
        _deadline.reset(deadline)
        _memory.reset(limit)
