"""The files that a command was asked for: checked before the work, and written together after it."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cavity.errors import InputError
from cavity.formats.files import Content, PathLike, require_writable, write_files
from cavity.plots.pictures import picture_format, render

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Formatter = Callable[..., Content]


class Outputs:
    def __init__(
        self,
        paths: list[Path] | None,
        formatter_for: Callable[[Path], Formatter],
        plot: Path | None,
        inputs: Iterable[Path | None],
    ) -> None:
        self._formatters, self._plot = {path: formatter_for(path) for path in paths or ()}, plot
        self._picture_format = picture_format(plot) if plot else ""
        sources = [path for path in inputs if path]
        for path in filter(None, [*self._formatters, plot]):
            require_writable(path)
            if any(_is_same(path, source) for source in sources):
                raise InputError(f"{path}: that is an input of this command. Give the output another name.")

    def write(self, *outcome: Any, draw: Callable[[], Figure] | None = None) -> None:
        files: dict[PathLike, Content] = {path: formatter(*outcome) for path, formatter in self._formatters.items()}
        if self._plot and draw:
            files[self._plot] = render(draw(), self._picture_format)
        write_files(files)


def _is_same(path: Path, other: Path) -> bool:
    return path.samefile(other) if path.exists() and other.exists() else path.resolve() == other.resolve()
