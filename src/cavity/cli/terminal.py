"""Tables on standard output; progress and complaints on standard error."""

import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from unicodedata import east_asian_width

from cavity.text import printable

# Work shorter than this many seconds shows no progress. Without a terminal, so is each stage.
_QUIET = 1.0
_COMPILING = "Compiling for this machine. That happens once, and takes up to half a minute."


def warn(message: str) -> None:
    print(printable(message), file=sys.stderr)


def print_table(rows: Iterable[Sequence[object]]) -> None:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(cell + " " * (width - _width(cell)) for cell, width in zip(row, widths, strict=True)).rstrip())


def _width(text: str) -> int:
    """A terminal gives two cells to a CJK letter."""
    return len(text) + (0 if text.isascii() else sum(east_asian_width(letter) in "WF" for letter in text))


@contextmanager
def showing_progress() -> Iterator[None]:
    """A bar on a terminal, and a line for each long stage elsewhere."""
    from cavity.numerics.jit import on_first_compile
    from cavity.numerics.progress import reporting_to

    with ExitStack() as cleanup, on_first_compile(lambda: warn(_COMPILING)):
        cleanup.enter_context(reporting_to(_Bar(cleanup) if sys.stderr.isatty() else _Lines()))
        yield


class _Lines:
    def __init__(self) -> None:
        self._stage, self._due = "", time.monotonic() + _QUIET

    def __call__(self, stage: str, fraction: float | None) -> None:
        if stage != self._stage and time.monotonic() > self._due:
            self._stage, self._due = stage, time.monotonic() + _QUIET
            warn(stage)


class _Bar:
    def __init__(self, cleanup: ExitStack) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn

        columns = "{task.description}", BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
        self._bar = cleanup.enter_context(Progress(*columns, console=Console(stderr=True), transient=True))
        self._task = self._bar.add_task("", total=1, visible=False)
        self._due = time.monotonic() + _QUIET

    def __call__(self, stage: str, fraction: float | None) -> None:
        self._bar.update(self._task, description=stage, completed=fraction or 0, visible=time.monotonic() > self._due)
