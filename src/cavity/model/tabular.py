"""Results as data frames, and in a notebook."""

from abc import ABC, abstractmethod
from html import escape
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from cavity.text import printable

if TYPE_CHECKING:
    import polars as pl

Columns = dict[str, Any]
_MOST_ROWS, _WIDEST_CELL = 12, 60


class Tabular(ABC):
    _summary: ClassVar[tuple[str, ...]] = ()
    """The attributes that a notebook shows above the table."""

    @abstractmethod
    def columns(self) -> Columns:
        """One array for each column."""

    def to_polars(self) -> pl.DataFrame:
        """Labels become text unless they are all whole numbers."""
        return frame_of(self.columns())

    def to_pandas(self) -> Any:
        import pandas

        return pandas.DataFrame(self.columns()).infer_objects()

    def _repr_html_(self) -> str:
        columns, values = self.columns(), {name: getattr(self, name) for name in self._summary}
        facts = [f"{name} <b>{_cell(value)}</b>" for name, value in values.items() if value not in (None, "")]
        shown, count = [column[:_MOST_ROWS] for column in columns.values()], max(map(len, columns.values()), default=0)
        rows = [_row("th", columns), *(_row("td", cells) for cells in zip(*shown, strict=True))]
        more = f"<p>and {count - _MOST_ROWS:,} more rows: see to_pandas() or to_polars()</p>" * (count > _MOST_ROWS)
        # The classes keep MathJax away from a label with dollar signs.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><p>{", ".join([type(self).__name__, *facts])}</p>'
            f"<table>{''.join(rows)}</table>{more}</div>"
        )


def frame_of(columns: Columns) -> pl.DataFrame:
    import polars as pl

    def series(values: Any) -> pl.Series:
        if not (isinstance(values, np.ndarray) and values.dtype.hasobject):
            return pl.Series(values, strict=False)
        if set(map(type, values)) <= {int, np.int64} and abs(values).max(initial=0) < 2**63:
            return pl.Series(values.astype(np.int64))
        return pl.Series(list(map(str, values)), dtype=pl.String)

    return pl.DataFrame({name: series(values) for name, values in columns.items()})


def label_array(labels: Any) -> Any:
    """Tuples stay whole, and numbers stay apart from text."""
    return (
        np.arange(labels.start, labels.stop, labels.step) if isinstance(labels, range) else np.fromiter(labels, object)
    )


def _row(tag: str, cells: Any) -> str:
    return "<tr>" + "".join(f"<{tag}>{_cell(cell)}</{tag}>" for cell in cells) + "</tr>"


def _cell(value: object) -> str:
    text = f"{value:.6g}" if isinstance(value, float | np.floating) else "" if value is None else value
    return escape(printable(text, _WIDEST_CELL))
