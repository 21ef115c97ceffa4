"""Long work reports how far it is to whoever listens."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

from cavity.numerics.budget import require_time

Listener = Callable[[str, float | None], None]
"""Called with the name of a stage and the fraction of it that is done, or None where that is unknown."""

_listener: ContextVar[Listener | None] = ContextVar("progress", default=None)


def report(stage: str, fraction: float | None = None) -> None:
    """This is also where work that has passed its deadline stops."""
    require_time()
    if listener := _listener.get():
        listener(stage, fraction)


@contextmanager
def reporting_to(listener: Listener | None) -> Iterator[None]:
    token = _listener.set(listener or _listener.get())
    try:
        yield
    finally:
        _listener.reset(token)


def staged(stage: str) -> AbstractContextManager[None]:
    """Everything inside reports under this one name."""
    outer = _listener.get()
    return reporting_to(outer and (lambda _, fraction: outer(stage, fraction)))


def quietly() -> AbstractContextManager[None]:
    """For many small runs inside one stage."""
    return reporting_to(lambda stage, fraction: None)
