"""How our kernels are compiled: cached on disk, free of the GIL, with IEEE division."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, Protocol

import numba
from numba.core import cgutils, event
from numba.core.runtime import rtsys
from numba.extending import intrinsic

from cavity.numerics.fingerprint import fingerprint

# Sums may be reordered so that they vectorise. Infinities keep their meaning: log 0 is a weight.
_REORDER = {"contract", "reassoc", "nsz"}


class _Decorator(Protocol):
    def __call__[Function](self, function: Function, /) -> Function: ...


def _compiler(**options: Any) -> _Decorator:
    return numba.njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)


class _ForLoading:
    """Numba's context whose `refresh` only starts the runtime. Its own imports the whole compiler."""

    def __init__(self, context: Any) -> None:
        self._context = context

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def refresh(self) -> None:
        rtsys.initialize(self._context)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """A function that allocates nothing. Without reference counts, slicing an array in it is free."""
    return _cached(function, _nrt=False)


def allocating[Function: Callable[..., Any]](function: Function) -> Function:
    """A kernel that may make arrays, for steps so short that calling NumPy between them would take most of the time."""
    return _cached(function, _nrt=True)


def _cached(function: Callable[..., Any], **options: Any) -> Any:
    # Numba names a kernel's cache after it, and by itself notices a change only in the kernel's own file.
    function.__qualname__ += "_" + fingerprint(function.__module__, __name__)
    compiled: Any = _compiler(fastmath=_REORDER, **options)(function)
    # With no folder to write to, every run compiles.
    with suppress(RuntimeError):
        compiled.enable_caching()
    # This halves a small command's start. If Numba moves its cache, only that is lost.
    cache: Any = getattr(compiled, "_cache", None)
    if load := getattr(cache, "load_overload", None):
        cache.load_overload = lambda signature, context: load(signature, _ForLoading(context))
    return compiled


inlined = _compiler(fastmath=_REORDER, _nrt=False, forceinline=True, no_cpython_wrapper=True)
"""A piece of a kernel. Only kernels can call it."""

inlined_in_order = _compiler(fastmath={"contract"}, _nrt=False, forceinline=True, no_cpython_wrapper=True)
"""A piece of a kernel whose rounding depends on the order of its operations."""

returning_view = _compiler(inline="always")
"""A piece of a kernel that returns a slice, which code without reference counts may do only when pasted in."""


def _allocate_on_stack(_: Any, like: Any) -> Any:
    def generate(context: Any, builder: Any, *_: Any) -> Any:
        return cgutils.alloca_once(builder, context.get_data_type(numba.float64), size=len(like))

    return numba.types.CPointer(numba.float64)(like), generate


in_registers = intrinsic(_allocate_on_stack)
"""Room in a kernel for as many floats as a tuple has items. Nothing can alias it, so it need not touch memory."""


class _Compilations(event.Listener):  # type: ignore[misc]
    """Numba compiles under one lock, so these never overlap, though they nest."""

    def __init__(self) -> None:
        self.seconds, self._depth, self._began = 0.0, 0, 0.0
        self.waiting: list[Callable[[], None]] = []

    def on_start(self, _: object) -> None:
        while self.waiting:
            self.waiting.pop()()
        self._began = self._began if self._depth else time.perf_counter()
        self._depth += 1

    def on_end(self, _: object) -> None:
        self._depth -= 1
        self.seconds += 0 if self._depth else time.perf_counter() - self._began


_compilations = _Compilations()
event.register("numba:compile", _compilations)


def compile_seconds() -> float:
    return _compilations.seconds


@contextmanager
def on_first_compile(notify: Callable[[], None]) -> Iterator[None]:
    """Call `notify` once if a kernel has to be compiled because the cache lacks it."""
    _compilations.waiting.append(notify)
    try:
        yield
    finally:
        _compilations.waiting.clear()
