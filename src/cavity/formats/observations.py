"""Categorical data, and graphs over their columns, from files, arrays and data frames."""

import os
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.lib.format import open_memmap
from scipy import sparse

from cavity.errors import InputError, TooLarge
from cavity.formats.archives import read_arrays
from cavity.formats.coding import MOST_CATEGORIES, coded, meaning
from cavity.formats.files import PathLike, about, extension, for_extension, or_else, read_text
from cavity.formats.headings import is_for_remarks
from cavity.model.checks import as_finite
from cavity.model.observations import Observations
from cavity.model.variables import Variables
from cavity.numerics.arrays import Flags, Ints
from cavity.numerics.progress import report

if TYPE_CHECKING:
    import polars as pl

_LEAST_ROWS = 10
_MOST_COLUMNS = 20_000
_Table = tuple[Any, Sequence[Hashable]]
"""A NumPy array of numbers or a list of Polars columns, and the names of its columns."""


def observations_of(
    source: Any, ignore: Iterable[Hashable] = (), missing: Any = (), most: int = MOST_CATEGORIES
) -> Observations:
    """From a path, a 2-D array, a frame, or a mapping from names to columns, with up to `most` categories in each."""
    ignored, absent = _listed(ignore), _listed(missing)
    if isinstance(source, Observations):
        if ignored or absent or max(map(len, source.coding)) > most:
            raise InputError(f"These observations are already read: no ignore, no missing, and {most} categories.")
        return source
    if not isinstance(source, str | os.PathLike):
        return coded(*_kept(*_from_object(source), ignored), most, absent)
    readers = dict.fromkeys((".csv", ".tsv", ".txt"), _read_text) | {
        ".xlsx": _read_sheet,
        ".parquet": _read_parquet,
        ".npy": _read_numpy,
        ".npz": _read_numpy,
    }
    read = for_extension(source, readers, "a table of samples")
    report("Reading the samples")
    with about(source):
        return coded(*_kept(*read(source), ignored), most, absent)


def places_of(names: Iterable[Hashable], variables: Sequence[Hashable]) -> list[int]:
    """Each is a variable, or spells one."""
    exact, names = {label: place for place, label in enumerate(variables)}, list(names)
    if all(name in exact for name in names):
        return [exact[name] for name in names]
    from cavity.formats.labels import matches

    if None in (found := matches(map(str, names), variables)):
        raise InputError(f"The samples have no column {str(names[found.index(None)])!r}.")
    return [place or 0 for place in found]


def links_of(graph: Any, variables: Sequence[Hashable]) -> Flags:
    """From a matrix, a networkx graph, pairs of labels, or a table with the columns i and j. None is every pair."""
    size = len(variables)
    links = np.full((size, size), graph is None)
    if isinstance(graph, list) and size > 2 and [np.size(row) for row in graph] == [size] * size:
        graph = np.array(graph)
    is_square = getattr(graph, "shape", None) == (size, size) and list(getattr(graph, "columns", ())) != ["i", "j"]
    if sparse.issparse(graph) or is_square:
        if graph.shape != links.shape:
            raise InputError(f"The graph's matrix must be {size} x {size}, not {graph.shape}.")
        i, j = np.nonzero(graph if sparse.issparse(graph) else as_finite(np.asarray(graph), "The graph's matrix"))
        across = _axis(getattr(graph, "columns", range(size)), np.arange(size), variables)
        links[_axis(graph.index if hasattr(graph, "loc") else range(size), across, variables)[i], across[j]] = True
    elif isinstance(graph, str | os.PathLike):
        with about(graph):
            links[_ends_in_table(graph, variables)] = True
    elif isinstance(graph, Mapping) or hasattr(graph, "columns") or hasattr(graph, "collect"):
        links[_ends_in_table(graph, variables)] = True
    elif graph is not None:
        try:
            ends = [end for i, j, *_ in (graph.edges() if hasattr(graph, "adjacency") else graph) for end in (i, j)]
            set(ends)
        except TypeError, ValueError:
            raise InputError("The graph must be a square array, a networkx graph, or pairs of labels.") from None
        places = places_of(ends, variables)
        links[places[::2], places[1::2]] = True
    np.fill_diagonal(links, False)
    return links | links.T


def _axis(labels: Any, unnamed: Ints, variables: Sequence[Hashable]) -> Ints:
    """A frame's plain row or column numbers are no labels, unless the variables are such numbers too."""
    if list(labels) == list(range(len(variables))) and set(labels) != set(variables):
        return unnamed
    return unnamed if isinstance(labels, range) else np.array(places_of(labels, variables))


def _ends_in_table(source: Any, variables: Sequence[Hashable]) -> tuple[Ints, Ints]:
    """A saved fit serves as a graph. A row whose weight is 0 is no edge."""
    from cavity.formats.tables import read_table

    ends, weight = {"i": ("source", "from"), "j": ("target", "to")}, {"weight": ("value", "coupling", "strength")}
    table = read_table(source, ends, weight, idle=("error", "p_value", "lower", "upper"))
    i, j = (np.array(places_of(table.text(end).to_list(), variables), np.int64) for end in ends)
    kept = table.numbers("weight") != 0 if "weight" in table.cells else slice(None)
    return i[kept], j[kept]


def _listed(values: Any) -> list[Any]:
    return [] if values is None else [values] if isinstance(values, str) or not np.iterable(values) else list(values)


def _kept(table: Any, names: Sequence[Hashable], ignored: list[Hashable]) -> _Table:
    if len(names) > _MOST_COLUMNS:
        raise TooLarge(
            f"There are {len(names):,} columns and the limit is {_MOST_COLUMNS:,}. Is each row one observation?"
        )
    Variables(np.full(len(names), 2), names)
    remarks = (
        [] if isinstance(table, np.ndarray) else [k for k, name in enumerate(names) if _is_remarks(name, table[k])]
    )
    if ignored or remarks:
        kept = sorted(set(range(len(names))).difference(places_of(ignored, names), remarks))
        table = table[:, kept] if isinstance(table, np.ndarray) else [table[index] for index in kept]
        names = [names[index] for index in kept]
    rows = len(table) if isinstance(table, np.ndarray) else max(map(len, table), default=0)
    if rows < _LEAST_ROWS or len(names) < 2:
        raise InputError(
            f"There are too few rows or columns: {rows} rows of {len(names)} variables. Learning needs at least "
            f"{_LEAST_ROWS} rows, one for each observation, and 2 columns."
        )
    return table, names


def _is_remarks(name: Hashable, column: pl.Series) -> bool:
    """Words under such a heading that could be no variable: a single one, or hardly any twice."""
    if not is_for_remarks(name):
        return False
    values = [value for value in map(meaning, map(str, column.drop_nulls())) if value is not None]
    return not any(isinstance(value, float) for value in values) and not 1 < len(set(values)) < len(values) / 2


def _from_object(source: Any) -> _Table:
    # Polars takes a while to import, and an array of numbers has no need of it.
    if not (isinstance(source, np.ndarray) and source.dtype.kind in "biuf"):
        from cavity.formats.frames import columns_of, is_frame

        if is_frame(source):
            columns = columns_of(source)
            return [column for _, column in columns], [name for name, _ in columns]
    try:
        cells = np.ma.filled(source.astype(float), np.nan) if np.ma.isMaskedArray(source) else np.asarray(source)
    except ValueError:
        raise InputError("The rows of the samples differ in length.") from None
    if cells.ndim != 2:
        raise InputError(f"The samples must be observations x variables, not of the shape {cells.shape}.")
    return cells if cells.dtype.kind in "biuf" else _from_object(dict(enumerate(cells.T)))[0], range(cells.shape[1])


def _read_parquet(path: PathLike) -> _Table:
    from cavity.formats.tables import read_parquet

    return _from_object(read_parquet(path))


def _read_numpy(path: PathLike) -> _Table:
    with or_else("This is not a whole NumPy file of plain arrays. Save it with numpy.save."):
        if extension(path) == ".npy":
            return _from_object(open_memmap(path, "r"))
        tables = {name: array for name, array in read_arrays(path).items() if array.ndim == 2}
    if len(tables) != 1 and "samples" not in tables:
        raise InputError(f"The file has {len(tables)} two-dimensional arrays. Name the one to use 'samples'.")
    return _from_object(tables.get("samples", next(iter(tables.values()))))


def _read_text(path: PathLike) -> _Table:
    from cavity.formats.delimited import parse_grid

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
        return grid.get_columns(), range(grid.width)
    grid = grid.select(pl.all().str.strip_chars().replace("", None))
    filled = grid.select(pl.sum_horizontal(pl.all().is_not_null())).to_series()
    grid = grid.filter((filled > 0) & (filled > 1).cum_max())
    grid = grid[:, [index for index, column in enumerate(grid.iter_columns()) if column.count()]]
    if grid.is_empty():
        return grid.get_columns(), range(grid.width)
    below = {meaning(cell) for cell in pl.concat(grid[1:1000].get_columns()).drop_nulls().unique()}
    first = [meaning(cell or "") for cell in grid.row(0)]
    new = sum(value is not None and value not in below for value in first)
    # A row of data may begin with an id. Column numbers begin 0, 1, like data, but do not repeat.
    is_numbered = len(first) > 2 and first in ([*range(len(first))], [*range(1, len(first) + 1)])
    if not is_numbered and (not new or (new == 1 and len(set(first)) < len(first))):
        return grid.get_columns(), range(grid.width)
    return grid[1:].get_columns(), [cell or f"column {index + 1}" for index, cell in enumerate(grid.row(0))]
