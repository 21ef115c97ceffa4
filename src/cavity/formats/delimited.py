"""Delimited text, as people and spreadsheets save it. `csv` splits its first lines, and Polars the whole."""

import csv
import io
import re
from contextlib import suppress
from statistics import median_high
from typing import NamedTuple

import polars as pl

from cavity.errors import InputError
from cavity.numerics.memory import require_memory
from cavity.text import GUARDED

# A comma may be a decimal one, and a space part of a label, so they separate only if nothing else does.
SEPARATORS = (";", "\t", "|", ",", " ")
LINE = "line"
_TOP = re.compile(r"(?:.*\n?){0,100}")
_COMMENT = re.compile(r"(?m)^[ \t]*#(?: |$)(.*)")


class Row(NamedTuple):
    start: int
    end: int
    """It takes the lines from start to end - 1, counted from 0, since a quoted cell may wrap."""
    cells: list[str]
    separator: str
    is_comment: bool

    @property
    def width(self) -> int:
        """Without the empty cells at its end."""
        return next((place for place in range(len(self.cells), 0, -1) if self.cells[place - 1]), 0)


def top_rows(text: str, separator: str) -> list[Row]:
    """The first rows that are not empty. A comment is split too, since NumPy writes its header as one."""
    top = "".join(_TOP.findall(text[: 2**22])[:1]).replace("\0", "")
    comments = {number for number, line in enumerate(top.split("\n")) if _COMMENT.match(line)}
    top = _COMMENT.sub(lambda comment: comment[1].replace('"', ""), top)
    reader = csv.reader(io.StringIO(_tidied(top, separator)), delimiter=separator)
    rows, start = [], 0
    with suppress(csv.Error):
        for cells in reader:
            rows.append(Row(start, reader.line_num, [cell.strip() for cell in cells], separator, start in comments))
            start = reader.line_num
    return [row for row in rows if row.width]


def split_cells(text: str, skipped: int, separator: str, width: int) -> pl.DataFrame:
    """The rows that are not empty, below the first `skipped` lines: the line of each, and its trimmed cells."""
    body = "".join(text.split("\n", skipped)[skipped:])
    body = _tidied(_COMMENT.sub("", body) if "#" in body else body, separator)
    require_memory(20.0 * width * body.count("\n"), "This table", "Remove the columns that are not needed.")
    # One column more than there should be, to see rows that overflow.
    header = separator.join(map(str, range(width + 1)))
    try:
        cells = pl.read_csv(
            f"{header}\n{body}".encode(), separator=separator, infer_schema=False, truncate_ragged_lines=True
        )
    except pl.exceptions.PolarsError:
        raise InputError("The table cannot be split into cells. Look for a quotation mark left open.") from None
    line, trimmed = pl.int_range(pl.len()) + skipped + 1, pl.all().str.strip_chars().replace("", None)
    if body.count("\n") > len(cells):
        breaks = pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True))
        line += breaks.cum_sum() - breaks
    cells = cells.select(line.alias(LINE), trimmed.str.replace(GUARDED, "$1") if "'" in body else trimmed)
    cells = cells.filter(pl.any_horizontal(pl.exclude(LINE).is_not_null()))
    for number in cells[LINE].filter(cells[str(width)].is_not_null())[:1]:
        raise InputError(f"Line {number}: There are more than {width} cells. Write decimals with a point.")
    return cells.drop(str(width))


def parse_grid(text: str) -> pl.DataFrame:
    """All cells as text, from the first row of full width, for a table whose columns are not known beforehand."""
    for separator in SEPARATORS:
        rows = top_rows(text, separator)
        if (width := median_high([len(row.cells) for row in rows if not row.is_comment] or [1])) > 1:
            break
    first = next((k for k, row in enumerate(rows) if len(row.cells) == width and not row.is_comment), 0)
    above = rows[first - 1] if first else None
    if above and not above.is_comment and above.width == width - 1 > 1:
        raise InputError(
            f"Line {above.start + 1}: the header has one name less than the rows have cells. Name the first column too."
        )
    cells = split_cells(text, rows[first].start if rows else 0, separator, width).drop(LINE)
    is_headed = above and above.is_comment and above.width == width and _are_numbers(rows[first].cells)
    return (
        pl.DataFrame([above.cells[:width]], cells.schema, orient="row").vstack(cells) if above and is_headed else cells
    )


def _are_numbers(cells: list[str]) -> bool:
    return not pl.Series(cells).cast(pl.Float64, strict=False).null_count()


def _tidied(text: str, separator: str) -> str:
    """Without the spaces that would make further cells, or hide a cell's opening quotation mark."""
    if separator == " ":
        return pl.Series([text]).str.replace_all(r"(?m)^[ \t]+|[ \t]+$", "").str.replace_all(r"[ \t]+", " ").item()
    return re.sub(rf'(?<=[{separator}]) +(?="[^{separator}\n])', "", text) if ' "' in text else text
