"""Tables with known columns, from files and frames."""

import os
import re
from collections.abc import Collection, Hashable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, SupportsInt

import polars as pl

from cavity.errors import InputError
from cavity.formats.delimited import LINE, SEPARATORS, Row, split_cells, top_rows
from cavity.formats.delimited import parse_grid as parse_grid
from cavity.formats.files import extension, or_else, read_text
from cavity.formats.frames import columns_of
from cavity.formats.headings import Columns as Columns
from cavity.formats.headings import Renames, assigned, recognised, require_headings
from cavity.numerics.arrays import Floats
from cavity.numerics.memory import require_memory

_BYTES_FOR_A_ROW = 150
_LEAD = r"^[-+]?[1-9]\d{0,2}"
_THOUSANDS_OR_DECIMAL = _LEAD + r"[.,]\d{3}$"
_CLEAR_THOUSANDS = {
    "[ ']": _LEAD + r"([ ']\d{3})+([.,]\d+)?$",
    ",": _LEAD + r",\d{3}((,\d{3})+|(,\d{3})*\.\d+)$",
    r"\.": _LEAD + r"\.\d{3}((\.\d{3})+|(\.\d{3})*,\d+)$",
}
_DURATION = r"^(?:([0-9]+) days?,? )?([0-9]+):([0-5][0-9]):([0-5][0-9](?:\.[0-9]+)?)$"


@dataclass(frozen=True)
class Table:
    """Named columns of trimmed text, without empty rows."""

    cells: pl.DataFrame
    separator: str
    unit: str = "Line"
    headings: Sequence[Hashable] = ()
    """All of them, as written."""

    def fault(self, row: SupportsInt, complaint: str) -> InputError:
        return InputError(f"{self.unit} {self.line(row)}: {complaint}")

    def line(self, row: SupportsInt) -> int:
        return int(self.cells[LINE][int(row)])

    def text(self, column: str) -> pl.Series:
        self._refuse(column, self.cells[column].is_null(), f"The column {column} is empty.")
        return self.cells[column]

    def numbers(self, column: str) -> Floats:
        """Finite numbers, with a decimal point or a decimal comma."""
        cells = self.text(column)
        if cells.dtype.is_temporal():
            raise InputError(f"The column {column} holds dates or durations, and must hold plain numbers.")
        values = (cells if cells.dtype.is_numeric() else cells.cast(pl.String)).cast(pl.Float64, strict=False)
        if values.null_count() or self.separator == ";":
            values = self._with_points(column).cast(pl.Float64, strict=False)
        self._refuse(column, ~values.is_finite().fill_null(False), f"The {column} {{!r}} is not a finite number.")
        return values.to_numpy()

    def seconds(self, column: str, unit: float = 1.0) -> Floats:
        """Lengths of time: a frame's own durations, text such as 1:05:00, or else numbers of `unit` seconds."""
        cells = self.text(column)
        if cells.dtype == pl.Duration:
            return cells.dt.total_seconds(fractional=True).to_numpy()
        if not cells.head(1).cast(pl.String).str.contains(":").any():
            return self.numbers(column) * unit
        days, *clock = cells.cast(pl.String).str.extract_groups(_DURATION).struct.unnest().cast(pl.Float64)
        self._refuse(column, clock[0].is_null(), f"The {column} {{!r}} must be hours:minutes:seconds, or a number.")
        return (((days.fill_null(0) * 24 + clock[0]) * 60 + clock[1]) * 60 + clock[2]).to_numpy()

    def _with_points(self, column: str) -> pl.Series:
        text = self.cells[column].cast(pl.String).str.normalize("NFKC").str.replace("\N{MINUS SIGN}", "-", literal=True)
        for mark, pattern in _CLEAR_THOUSANDS.items():
            if (is_grouped := text.str.contains(pattern)).any():
                text = text.zip_with(~is_grouped, text.str.replace_all(mark, ""))
        has_comma, has_point = (text.str.contains(mark, literal=True) for mark in ",.")
        if has_comma.any() and has_point.any():
            self._refuse(column, has_comma, "{!r} has a comma, in a column with decimal points. Use points only.")
        # Semicolons come from the locales that write decimal commas.
        unexpected = has_point if self.separator == ";" else has_comma
        if text.filter(unexpected).str.contains(_THOUSANDS_OR_DECIMAL).all():
            self._refuse(
                column, unexpected, "{!r} could be a decimal or thousands. If a decimal, add a 0; else drop the mark."
            )
        return text.str.replace(",", ".", literal=True)

    def _refuse(self, column: str, faulty: pl.Series, complaint: str) -> None:
        if faulty.any():
            row = faulty.arg_true()[0]
            raise self.fault(row, complaint.format(self.cells[column][row]))


def read_table(
    source: Any,
    required: Columns,
    optional: Columns | None = None,
    *,
    columns: Renames | None = None,
    idle: Collection[str] = (),
    shared: bool = False,
) -> Table:
    """From a text or Parquet file, or anything that `frames.columns_of` takes.

    Args:
        required: The columns that the table must have.
        optional: Those that it may have.
        columns: The user's mapping of headings.
        idle: The headings of columns that cannot change this reader's answer. Any other is refused.
        shared: `columns` serves several tables, so the caller gives all their headings to `require_headings`.
    """
    if not isinstance(source, str | os.PathLike):
        table = table_of(source, required, optional, columns=columns, idle=idle)
    elif extension(source) in (".parquet", ".pq"):
        table = table_of(read_parquet(source), required, optional, columns=columns, idle=idle)
    else:
        table = parse_table(read_text(source), required, optional, columns=columns, idle=idle)
    if not shared:
        require_headings(columns, table.headings)
    return table


def read_parquet(path: str | os.PathLike[str]) -> pl.DataFrame:
    with or_else("This is not a whole Parquet file."):
        table = pl.scan_parquet(Path(path).read_bytes())
        require_memory(_BYTES_FOR_A_ROW * table.select(pl.len()).collect().item(), "This table", "Use fewer rows.")
        return table.collect().drop("^__index_level_.*$")


def table_of(
    source: Any,
    required: Columns,
    optional: Columns | None = None,
    *,
    columns: Renames | None = None,
    idle: Collection[str] = (),
) -> Table:
    """From a frame. Numbers, dates and durations keep their types."""
    pairs = columns_of(source, index=True)
    headings, series = [name for name, _ in pairs], [column for _, column in pairs]
    places = assigned(headings, [column.count() > 0 for column in series], required, optional or {}, columns, idle)
    cells = pl.DataFrame({name: _trimmed(series[place]) for name, place in places.items()})
    return Table(cells.with_row_index(LINE, 1), ",", "Row", headings)


def _trimmed(column: pl.Series) -> pl.Series:
    is_text = not (column.dtype.is_numeric() or column.dtype.is_temporal())
    return column.cast(pl.String).str.strip_chars().replace("", None) if is_text else column


def parse_table(
    text: str,
    required: Columns,
    optional: Columns | None = None,
    *,
    columns: Renames | None = None,
    idle: Collection[str] = (),
) -> Table:
    """The header is the row that names the most required columns, with whichever separator lets it.

    Unless some columns are optional, it may be missing. The table must then begin on the first line that is not a
    comment, with just those columns in order.
    """
    readings = [top_rows(text, separator) for separator in SEPARATORS]
    # A comment is a header only if it is as wide as the row below it.
    rows = [
        row
        for each in readings
        for row, below in zip(each, [*each[1:], None], strict=False)
        if not row.is_comment or (below and not below.is_comment and below.width == row.width)
    ]
    if not rows:
        raise InputError(f"The table is empty. It needs the columns {', '.join(required)}.")

    def named(row: Row) -> int:
        return len(required.keys() & recognised(row.cells, required, columns).values())

    header = max(rows, key=lambda row: (named(row), not row.is_comment, row.width > 1, -row.start))
    if named(header) < len(required) and not optional and (first := _first_bare_row(rows, len(required))):
        header = first._replace(end=first.start, cells=list(required))
    headings = header.cells[: header.width]
    if named(header) < len(required):
        assigned(headings, [False] * len(headings), required, optional or {}, columns, idle)
    cells = split_cells(text, header.end, header.separator, len(headings))
    places = assigned(
        headings, [count > 0 for count in cells.count().row(0)[1:]], required, optional or {}, columns, idle
    )
    cells = cells.select(LINE, **{name: pl.col(str(place)) for name, place in places.items()})
    return Table(cells, header.separator, "Line", headings)


def _first_bare_row(rows: list[Row], width: int) -> Row | None:
    rows = [row for row in rows if not (row.is_comment or row.cells[0].startswith("#"))]
    for row in rows:
        is_data = row.width == width and re.fullmatch(r"[-+.,\deE]*\d[-+.,\deE]*", row.cells[width - 1])
        if is_data and row.start == min(each.start for each in rows) and not row.cells[0].endswith(","):
            below = [each.cells[-1] for each in rows if each.separator == row.separator]
            if row.cells == list(map(str, range(width))) and any("." in cell for cell in below):
                raise InputError(f"Line {row.start + 1} could be data, or the columns' numbers. Write a header.")
            return row
    return None
