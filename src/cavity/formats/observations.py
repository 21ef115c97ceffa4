"""Binary data from files, arrays and data frames."""

import os
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.format import open_memmap
from numpy.typing import NDArray

from cavity.errors import InputError, TooLarge
from cavity.formats.archives import read_arrays
from cavity.formats.coding import coded_array, coded_text, meaning
from cavity.formats.files import PathLike, about, extension, for_extension, or_else, read_text
from cavity.model.observations import Observations
from cavity.model.variables import Variables
from cavity.numerics.progress import report

if TYPE_CHECKING:
    import polars as pl

_LEAST_ROWS = 10
_MOST_COLUMNS = 20_000
_Table = tuple[Any, Sequence[Hashable]]
"""A NumPy array of numbers or a Polars frame of text, and the names of its columns."""


def observations_of(source: Any, ignore: Iterable[Hashable] = ()) -> Observations:
    """From a path, a 2-D array, a pandas or Polars frame, or a mapping from names to columns."""
    if isinstance(source, Observations):
        return source
    if not isinstance(source, str | os.PathLike):
        return _coded(*_from_object(source), ignore)
    readers = dict.fromkeys((".csv", ".tsv", ".txt"), _read_text) | {
        ".xlsx": _read_sheet,
        ".npy": _read_numpy,
        ".npz": _read_numpy,
    }
    read = for_extension(source, readers, "a table of samples")
    report("Reading the samples")
    with about(source):
        return _coded(*read(source), ignore)


def read_pairs(path: PathLike, variables: Sequence[Hashable]) -> list[tuple[Hashable, Hashable]]:
    """A graph as a table with the columns i and j, which name `variables`."""
    from cavity.formats.labels import matches
    from cavity.formats.tables import parse_table

    with about(path):
        table, sides = parse_table(read_text(path), {"i": ("i", "source"), "j": ("j", "target")}), []
        for names in map(table.text, "ij"):
            if None in (found := matches(names, variables)):
                raise table.fault(found.index(None), f"The samples have no column {names[found.index(None)]!r}.")
            sides.append([variables[place or 0] for place in found])
    return list(zip(*sides, strict=True))


def _coded(cells: Any, names: Sequence[Hashable], ignore: Iterable[Hashable]) -> Observations:
    if len(names) > _MOST_COLUMNS:
        raise TooLarge(
            f"There are {len(names):,} columns and the limit is {_MOST_COLUMNS:,}. Is each row one observation?"
        )
    Variables(np.full(len(names), 2), names)
    if ignored := [ignore] if isinstance(ignore, str) else list(ignore):
        from cavity.formats.labels import matches

        if None in (found := matches(map(str, ignored), names)):
            raise InputError(f"There is no column {str(ignored[found.index(None)])!r} to ignore.")
        kept = sorted(set(range(len(names))).difference(found))
        cells, names = cells[:, kept], [names[index] for index in kept]
    if len(cells) < _LEAST_ROWS or len(names) < 2:
        raise InputError(
            f"There are too few rows or columns: {len(cells)} rows of {len(names)} variables. Learning needs at least "
            f"{_LEAST_ROWS} rows, one for each observation, and 2 columns."
        )
    return (coded_array if isinstance(cells, np.ndarray) else coded_text)(cells, names)


def _from_object(source: Any) -> _Table:
    if not (isinstance(source, Mapping) or hasattr(source, "columns")):
        try:
            cells = np.ma.filled(source.astype(float), np.nan) if np.ma.isMaskedArray(source) else np.asarray(source)
        except ValueError:
            raise InputError("The rows of the samples differ in length.") from None
        if cells.ndim != 2:
            raise InputError(f"The samples must be observations x variables, not of the shape {cells.shape}.")
        return (cells if cells.dtype.kind in "biuf" else _as_text(list(cells.T))), range(cells.shape[1])
    names = list(source if isinstance(source, Mapping) else source.columns)
    Variables(np.full(len(names), 2), names)
    columns = [np.asarray(source[name]) for name in names]
    if len({column.shape for column in columns}) != 1 or columns[0].ndim != 1:
        raise InputError("The samples need columns, all of one length.")
    return (
        np.column_stack(columns) if all(column.dtype.kind in "biuf" for column in columns) else _as_text(columns)
    ), names


def _as_text(columns: list[NDArray[Any]]) -> pl.DataFrame:
    import polars as pl

    texts = (["" if cell is None else str(cell) for cell in column.tolist()] for column in columns)
    return pl.DataFrame([pl.Series(str(index), text, pl.String) for index, text in enumerate(texts)])


def _read_numpy(path: PathLike) -> _Table:
    with or_else("This is not a whole NumPy file of plain arrays. Save it with numpy.save."):
        if extension(path) == ".npy":
            return _from_object(open_memmap(path, "r"))
        tables = {name: array for name, array in read_arrays(path).items() if array.ndim == 2}
    if len(tables) != 1 and "samples" not in tables:
        raise InputError(f"The file has {len(tables)} two-dimensional arrays. Name the one to use 'samples'.")
    return _from_object(tables.get("samples", next(iter(tables.values()))))


def _read_text(path: PathLike) -> _Table:
    from cavity.formats.tables import parse_grid

    return _below_header(parse_grid(read_text(path)))


def _read_sheet(path: PathLike) -> _Table:
    from cavity.formats.workbooks import read_sheets

    sheets = read_sheets(path)
    tables = [sheet for sheet in sheets if sheet.height >= _LEAST_ROWS and sheet.width > 1] or sheets[:1]
    if len(tables) != 1:
        raise InputError(f"The workbook has {len(tables)} sheets with a table. Save the one to use on its own.")
    return _below_header(tables[0])


def _below_header(grid: pl.DataFrame) -> _Table:
    """Titles are the leading rows with a single cell. The next is a header unless its cells recur below it."""
    import polars as pl

    if grid.is_empty():
        return grid, range(grid.width)
    grid = grid.select(pl.all().str.strip_chars().replace("", None))
    filled = grid.select(pl.sum_horizontal(pl.all().is_not_null())).to_series()
    grid = grid.filter((filled > 0) & (filled > 1).cum_max())
    grid = grid[:, [index for index, column in enumerate(grid.iter_columns()) if column.count()]]
    if grid.is_empty():
        return grid, range(grid.width)
    below = {meaning(cell) for cell in pl.concat(grid[1:1000].get_columns()).drop_nulls().unique()}
    first = [meaning(cell or "") for cell in grid.row(0)]
    new = sum(value is not None and value not in below for value in first)
    # A row of data may begin with an id. Column numbers begin 0, 1, like data, but do not repeat.
    if not new or (new == 1 and len(set(first)) < len(first)):
        return grid, range(grid.width)
    return grid[1:], [cell or f"column {index + 1}" for index, cell in enumerate(grid.row(0))]
