"""Places to run tasks: here, in processes of this machine, or on a Dask cluster."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from cavity.errors import InputError
from cavity.numerics.threads import THREADS

_ONE_THREAD = dict.fromkeys(("NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"), "1")
_SECONDS_TO_CONNECT = 10


class InThisThread(Executor):
    def submit(self, function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Future[Any]:
        future: Future[Any] = Future()
        future.set_result(function(*arguments, **options))
        return future


class LocalProcesses(ThreadPoolExecutor):
    """Each thread hands its tasks to a process of its own, so one that crashes takes no other task with it."""

    def __init__(self) -> None:
        super().__init__(THREADS)
        self._processes: dict[int, Any] = {}

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Future[Any]:
        return super().submit(self._hand_over, function, *arguments, **options)

    def _hand_over(self, function: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        from loky import ProcessPoolExecutor

        if (thread := threading.get_ident()) not in self._processes:
            self._processes[thread] = ProcessPoolExecutor(1, env=_ONE_THREAD)
        try:
            return self._processes[thread].submit(function, *arguments, **options).result()
        except BrokenExecutor:
            self._processes.pop(thread).shutdown(wait=False)
            raise

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Tasks that are still running are killed."""
        super().shutdown(wait=False, cancel_futures=True)
        for process in list(self._processes.values()):
            process.shutdown(kill_workers=True)


def as_executor(given: Any) -> Executor | None:
    """A Dask client has a `submit` too, but its futures are of another kind."""
    if hasattr(given, "get_executor"):
        return given.get_executor(pure=False)
    if given is not None and (isinstance(given, type) or not hasattr(given, "submit")):
        raise InputError(f"The executor must be a concurrent.futures.Executor or a Dask client, not {given!r:.80}.")
    return given


@contextmanager
def cluster(address: str | None) -> Iterator[Executor | None]:
    """The workers of a Dask scheduler, or None without an address."""
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError("A scheduler needs Dask. Install it with: pip install distributed") from None
    try:
        client = Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
    except OSError, ValueError:
        raise InputError(f"No Dask scheduler answers at {address}. Start one with `dask scheduler`.") from None
    with client:
        yield as_executor(client)
