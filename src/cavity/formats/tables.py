"""The one place where delimited text comes in, as people and spreadsheets save it."""

import csv
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, SupportsInt

import numpy as np
import polars as pl

from cavity.errors import InputError
from cavity.numerics.arrays import Floats
from cavity.numerics.memory import require_memory

_SEPARATORS = (",", ";", "\t", "|", " ")
_LINES_ABOVE_HEADER = 100
_LINE = "line"
Columns = Mapping[str, Sequence[str]]
"""Each column, and the lower-case headings that it may have."""
_LEAD = r"^[-+]?[1-9]\d{0,2}"
_THOUSANDS_OR_DECIMAL = _LEAD + r"[.,]\d{3}$"
_CLEAR_THOUSANDS = {
    "[ ']": _LEAD + r"([ ']\d{3})+([.,]\d+)?$",
    ",": _LEAD + r",\d{3}((,\d{3})+|(,\d{3})*\.\d+)$",
    r"\.": _LEAD + r"\.\d{3}((\.\d{3})+|(\.\d{3})*,\d+)$",
}


@dataclass(frozen=True)
class Table:
    """Named columns of trimmed text, without empty rows."""

    cells: pl.DataFrame
    separator: str
    unit: str = "Line"

    def fault(self, row: SupportsInt, complaint: str) -> InputError:
        return InputError(f"{self.unit} {self.line(row)}: {complaint}")

    def line(self, row: SupportsInt) -> int:
        return int(self.cells[_LINE][int(row)])

    def text(self, column: str) -> pl.Series:
        self._refuse(column, self.cells[column].is_null(), f"The column {column} is empty.")
        return self.cells[column]

    def numbers(self, column: str) -> Floats:
        """Finite numbers, with a decimal point or a decimal comma."""
        cells = self.text(column)
        values = (cells if cells.dtype.is_numeric() else cells.cast(pl.String)).cast(pl.Float64, strict=False)
        if values.null_count() or self.separator == ";":
            values = self._with_points(column).cast(pl.Float64, strict=False)
        self._refuse(column, ~values.is_finite().fill_null(False), f"The {column} {{!r}} is not a finite number.")
        return values.to_numpy()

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


def table_of(source: Any, columns: Columns, optional: Columns) -> Table:
    """From a pandas or Polars frame, or a mapping of columns. Numbers and dates keep their types."""
    if not (isinstance(source, Mapping) or hasattr(source, "columns")):
        raise InputError("A table is a file's path, a data frame, or a mapping from names to columns.")
    names = list(source if isinstance(source, Mapping) else source.columns)
    places = _places([str(name).strip().casefold() for name in names], columns, optional)
    if places is None:
        raise InputError(f"The table needs the columns {', '.join(columns)}.")
    series = {name: _series(source[names[place]]) for name, place in places.items()}
    if len(set(map(len, series.values()))) > 1:
        raise InputError("The columns differ in length.")
    return Table(pl.DataFrame(series).with_row_index(_LINE, 1), ",", "Row")


def _series(column: Any) -> pl.Series:
    if not isinstance(column, pl.Series):
        values = np.asarray(column)
        if values.ndim != 1:
            raise InputError("Each column must be a list of values.")
        if values.dtype.kind in "biufM":
            column = pl.Series(
                values.astype("datetime64[ms]") if values.dtype.kind == "M" else values, nan_to_null=True
            )
        else:
            column = pl.Series([None if cell is None else str(cell) for cell in values.tolist()], dtype=pl.String)
            column = column.replace(["nan", "<NA>", "NaT"], None)
    is_text = not (column.dtype.is_numeric() or column.dtype.is_temporal())
    return column.cast(pl.String).str.strip_chars().replace("", None) if is_text else column


def parse_table(text: str, columns: Columns, optional: Columns | None = None) -> Table:
    """Find the header and the separator.

    Unless some columns are optional, the header may be missing. The table must then begin on the first line that is
    not a comment, with just those columns in order.
    """
    top = text.split("\n", _LINES_ABOVE_HEADER)[:_LINES_ABOVE_HEADER]
    layout = _find_header(top, columns, optional or {}) or (None if optional else _find_bare_rows(top, columns))
    if layout is None:
        raise InputError(f"No header was found. The table needs the columns {', '.join(columns)}.")
    skipped, separator, width, places = layout
    # One column more than the header has, to see rows that overflow.
    frame = _split_cells("".join(text.split("\n", skipped)[skipped:]), separator, width + 1)
    frame = frame.select(pl.all().str.strip_chars().replace("", None)).with_row_index(_LINE, skipped + 1)
    frame = frame.filter(pl.any_horizontal(pl.exclude(_LINE).is_not_null()))
    table = Table(frame.select(_LINE, **{name: pl.col(str(place)) for name, place in places.items()}), separator)
    if (overflow := frame[str(width)].is_not_null()).any():
        raise table.fault(overflow.arg_true()[0], f"There are more than {width} cells. Write decimals with a point.")
    return table


def parse_grid(text: str) -> pl.DataFrame:
    """All cells as text, titles and header included, for a table whose columns are not known beforehand."""
    lines = text.split("\n", _LINES_ABOVE_HEADER)[:_LINES_ABOVE_HEADER]
    top = [line for line in lines if line.strip() and not line.lstrip().startswith("# ")]

    def width_with(separator: str) -> int:
        """That of most lines."""
        counts = sorted(len(line.split()) if separator == " " else line.count(separator) + 1 for line in top)
        return counts[len(counts) // 2] if counts else 1

    # A comma may be a decimal one, and a space part of a label, so they separate only if nothing else does.
    separator = next((each for each in (*_SEPARATORS[1:-1], ",") if width_with(each) > 1), " ")
    counts = [len(_cells(line, separator, trim=False)) for line in top]
    width = sorted(counts)[len(counts) // 2] if counts else 1
    titles = next((k for k, line in enumerate(lines) if len(_cells(line, separator, trim=False)) == width), 0)
    if titles and len(_cells(lines[titles - 1], separator)) == width - 1 > 1:
        raise InputError(
            f"Line {titles}: the header has one name less than the rows have cells. Name the first column too."
        )
    body = "".join(text.split("\n", titles)[titles:])
    cells = _split_cells(body, separator, width + 1)
    if (overflow := cells[str(width)].str.strip_chars().fill_null("") != "").any():
        raise InputError(f"Line {titles + 1 + overflow.arg_true()[0]}: There are more than {width} cells.")
    return cells.drop(str(width))


def _split_cells(body: str, separator: str, width: int) -> pl.DataFrame:
    if "#" in body:
        body = re.sub(r"(?m)^[ \t]*#( .*)?$", "", body)
    if separator == " ":
        body = pl.Series([body]).str.replace_all(r"(?m)^[ \t]+", "").str.replace_all(r"[ \t]+", " ").item()
    require_memory(20.0 * width * body.count("\n"), "This table", "Remove the columns that are not needed.")
    header = separator.join(map(str, range(width)))
    try:
        return pl.read_csv(
            f"{header}\n{body}".encode(), separator=separator, infer_schema=False, truncate_ragged_lines=True
        )
    except pl.exceptions.PolarsError:
        raise InputError(
            "The table cannot be split into cells. Look for a quotation mark that is not closed."
        ) from None


_Layout = tuple[int, str, int, dict[str, int]]
"""Lines to skip, the separator, the number of cells in a row, and the place of each column."""


def _cells(line: str, separator: str, trim: bool = True) -> list[str]:
    line = " ".join(line.split()) if separator == " " else line
    cells = [cell.strip() for cell in next(csv.reader([line[:100_000].replace("\0", "")], delimiter=separator), [])]
    while trim and cells and not cells[-1]:
        cells.pop()
    return cells


def _places(headings: list[str], columns: Columns, optional: Columns) -> dict[str, int] | None:
    found = {
        name: [k for k, cell in enumerate(headings) if cell in known] for name, known in {**columns, **optional}.items()
    }
    if not all(found[name] for name in columns):
        return None
    for name, places in found.items():
        if len(places) > 1:
            raise InputError(f"More than one column could be {name}. Keep one.")
    return {name: places[0] for name, places in found.items() if places}


def _find_header(top: list[str], columns: Columns, optional: Columns) -> _Layout | None:
    for number, line in enumerate(top):
        for separator in () if line.lstrip().startswith("# ") else _SEPARATORS:
            headings = [cell.casefold() for cell in _cells(line, separator)]
            if places := _places(headings, columns, optional):
                return number + 1, separator, len(headings), places
    return None


def _find_bare_rows(top: list[str], columns: Columns) -> _Layout | None:
    rows = [(number, line) for number, line in enumerate(top) if line.strip() and not line.lstrip().startswith("#")]
    for number, line in rows[:1]:
        # The comma comes last, since it may be a decimal one.
        for separator in (*_SEPARATORS[1:], ","):
            cells = _cells(line, separator)
            is_row = len(cells) == len(columns) and re.fullmatch(r"[-+.,\deE]*\d[-+.,\deE]*", cells[-1])
            if is_row and not any(cell.endswith(",") for cell in cells):
                return number, separator, len(columns), {name: place for place, name in enumerate(columns)}
    return None
