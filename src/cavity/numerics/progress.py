"""Long work reports how far it is to whoever listens."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[str, float | None], None]
"""Called with the name of a stage and the fraction of it that is done, or None where that is unknown."""

_listener: ContextVar[Listener | None] = ContextVar("progress", default=None)


def report(stage: str, fraction: float | None = None) -> None:
    if listener := _listener.get():
        listener(stage, fraction)


@contextmanager
def reporting_to(listener: Listener | None) -> Iterator[None]:
    token = _listener.set(listener or _listener.get())
    try:
        yield
    finally:
        _listener.reset(token)
