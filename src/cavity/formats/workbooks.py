"""Excel's .xlsx."""

import os
import zipfile

import fastexcel
import polars as pl

from cavity.formats.files import PathLike, or_else
from cavity.numerics.memory import require_memory

_BYTES_FOR_A_CELL = 60.0
_FILLED_CELL = r'<(?:\w+:)?c r="[A-Z]{1,3}\d{1,7}"(?:[^>]*[^/])?>'


def read_sheets(path: PathLike) -> list[pl.DataFrame]:
    """Every cell as text."""
    with or_else("This is not a whole .xlsx workbook."):
        with zipfile.ZipFile(path) as archive:
            require_memory(4.0 * sum(part.file_size for part in archive.infolist()), "This workbook", "Save it as CSV.")
            for name in archive.namelist():
                if "worksheets/" in name and name.endswith(".xml"):
                    _require_room(archive.read(name).decode())
        book = fastexcel.read_excel(os.fspath(path))
        return [book.load_sheet(name, header_row=None, dtypes="string").to_polars() for name in book.sheet_names]


def _require_room(sheet: str) -> None:
    """The reader allocates the rectangle around all filled cells, and aborts the process if it cannot."""
    cells = pl.Series([sheet]).str.extract_all(_FILLED_CELL).explode().drop_nulls()
    if len(cells):
        letters = max(cells.str.extract(r'"([A-Z]+)').unique(), key=lambda name: (len(name), name))
        columns = sum((ord(letter) - ord("@")) * 26**place for place, letter in enumerate(reversed(letters)))
        rows = int(cells.str.extract(r'(\d+)"').cast(pl.Int64).to_numpy().max())
        advice = "Clear any stray cells far from the table."
        require_memory(_BYTES_FOR_A_CELL * rows * columns, f"A sheet that reaches {letters}{rows}", advice)
