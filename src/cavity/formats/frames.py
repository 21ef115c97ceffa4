"""Tables that are already in memory, as Polars columns of their own types."""

import datetime
from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import polars as pl

from cavity.errors import InputError


def is_frame(source: Any) -> bool:
    """A pandas, Polars (also lazy) or Arrow table, a mapping of columns, a record array, or a list of mappings."""
    if isinstance(source, np.ndarray):
        return source.dtype.names is not None
    return isinstance(source, Mapping | pl.LazyFrame) or hasattr(source, "columns") or _is_records(source)


def columns_of(source: Any, *, index: bool = False) -> list[tuple[Hashable, pl.Series]]:
    """Each heading and its column. With `index`, the named levels of a pandas index are columns too."""
    if not is_frame(source):
        raise InputError("A table is a file's path, a data frame, or a mapping from names to columns.")
    if isinstance(source, pl.LazyFrame):
        source = source.collect()
    if _is_records(source):
        source = {key: [row.get(key) for row in source] for key in {key: 0 for row in source for key in row}}
    if isinstance(source, np.ndarray):
        source = {name: source[name] for name in source.dtype.names or ()}
    if hasattr(source, "items"):
        pairs = list(source.items())
        levels = getattr(getattr(source, "index", None), "names", ()) if index else ()
        pairs[:0] = [
            (name, source.index.get_level_values(name).to_series())
            for name in levels
            if name is not None and name not in source
        ]
    else:
        pairs = [(column.name, column) for column in pl.DataFrame(source)]
    columns = [(name, series_of(column)) for name, column in pairs]
    if len({len(column) for _, column in columns}) > 1:
        raise InputError("The columns differ in length.")
    return columns


def series_of(column: Any) -> pl.Series:
    """Numbers, booleans, dates, durations, text, or an Enum for an ordered categorical. Missing cells are null.

    A moment keeps the time that its own zone's clock showed.
    """
    if isinstance(column, pl.Series):
        if column.dtype == pl.Object or column.dtype.is_nested():
            return _from_objects(column.to_list())
        if column.dtype == pl.Datetime:
            return column.dt.replace_time_zone(None)
        return column.fill_nan(None) if column.dtype.is_float() else column
    dtype = getattr(column, "dtype", None)
    if getattr(dtype, "ordered", False):
        categorical = getattr(column, "array", column)
        names = pl.Series(list(map(str, categorical.categories)), dtype=pl.String)
        codes = pl.Series(categorical.codes, dtype=pl.Int64).replace(-1, None)
        return names.gather(codes).cast(pl.Enum(names.unique(maintain_order=True)))
    if getattr(dtype, "tz", None):
        column = getattr(column, "dt", column).tz_localize(None)
    # NumPy would make text of all the cells of a list that holds some, and floats of whole numbers beside a NaN.
    values = np.asarray(column, object if isinstance(column, list | tuple) else None)
    if values.ndim != 1:
        raise InputError("Each column must be a list of values.")
    missing = np.asarray(column.isna() if hasattr(column, "isna") else np.ma.getmask(column))
    if values.dtype.kind not in "biufmM":
        (cells := values.astype(object))[missing] = None
        return _from_objects(cells.tolist())
    native = {"m": "m8[us]", "M": "M8[us]", "g": "f8"}.get(values.dtype.char, values.dtype.newbyteorder("=").str)
    series = pl.Series(values.astype(native, copy=False), nan_to_null=True)
    return series.scatter(np.flatnonzero(missing), None) if missing.any() else series


def _from_objects(cells: list[Any]) -> pl.Series:
    kinds = set(map(type, cells)) - {type(None)}
    if kinds <= {str}:
        return pl.Series(cells, dtype=pl.String)
    if all(issubclass(kind, datetime.timedelta | np.timedelta64) for kind in kinds):
        return pl.Series(np.array(cells, "m8[us]"))
    if kinds <= {int, float, bool} or all(issubclass(kind, np.number | np.bool_) for kind in kinds):
        numbers = np.array([np.nan if cell is None else cell for cell in cells])
        # Floats hold whole numbers exactly only up to here.
        if numbers.dtype.kind in "biu" or (numbers.dtype.kind == "f" and not (abs(numbers) >= 2**53).any()):
            return pl.Series(numbers, nan_to_null=True)
    return pl.Series(list(map(_text, cells)), dtype=pl.String)


def _text(cell: Any) -> str | None:
    if isinstance(cell, str | None):
        return cell and str(cell)
    text = cell.decode(errors="backslashreplace") if isinstance(cell, bytes) else str(cell)
    return None if text in ("nan", "<NA>", "NaT") else text


def _is_records(source: Any) -> bool:
    return isinstance(source, list | tuple) and len(source) > 0 and all(isinstance(row, Mapping) for row in source)
