"""A column of times: day numbers, seconds, or dates as people spell them."""

from typing import NamedTuple

import numpy as np
import polars as pl

from cavity.errors import InputError
from cavity.formats.tables import Table
from cavity.numerics.arrays import Floats

DAY = 86_400.0
_DATES = (
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%d.%m.%Y",
    "%d/%m/%Y",
    "%m/%d/%Y",
    "%d-%m-%Y",
    "%m-%d-%Y",
    "%d %b %Y",
    "%d-%b-%Y",
    "%b %d, %Y",
)
_CLOCKS = ("", " %H:%M:%S%.f", " %H:%M", " %I:%M:%S %p", " %I:%M %p")
_ZONE = r"(?:Z|[+-]\d\d:?\d\d)$"
_MOST_DAYS = 20_000


class Times(NamedTuple):
    seconds: Floats
    kind: str
    """"days" count from day 0, "seconds" from any midnight, and "dates" from 1970."""


def times_in(table: Table) -> Times:
    """From the column "day", of day numbers or dates, or "time", of seconds or dates."""
    columns = [name for name in ("day", "time") if name in table.cells.columns]
    if len(columns) != 1:
        raise InputError("The table needs one column of times: day or date, or else time, timestamp or seconds.")
    cells = table.text(column := columns[0])
    if cells.dtype.is_temporal():
        return _dated(cells.cast(pl.Datetime) if cells.dtype == pl.Date else cells.dt.replace_time_zone(None))
    if (
        cells.dtype == pl.String
        and len(cells)
        and not cells.head(1).str.contains(r"^[-+]?\d*[.,]?\d+([eE][-+]?\d+)?$").all()
    ):
        return _dated(_parse_dates(table, cells))
    numbers = table.numbers(column)
    if column == "time":
        return Times(numbers, "seconds")
    if (faulty := (numbers < 0) | (numbers > _MOST_DAYS)).any():
        raise table.fault(
            faulty.argmax(),
            f"{numbers[faulty.argmax()]:g} is not a day from 0 to {_MOST_DAYS:,}. Write dates as 2024-03-31, "
            "and head a column of seconds 'time'.",
        )
    return Times(numbers * DAY, "days")


def _dated(moments: pl.Series) -> Times:
    return Times(moments.dt.epoch("ms").to_numpy() / 1e3, "dates")


def _parse_dates(table: Table, cells: pl.Series) -> pl.Series:
    """Times are taken as written, in their own zone, since a day begins at the local midnight."""
    text = cells.str.replace(r"(\d)T(\d)", "$1 $2")
    text = text.zip_with(~text.str.contains(":", literal=True), text.str.replace(_ZONE, ""))
    distinct, readings = text.unique(maintain_order=True), []
    for date in _DATES:
        attempts = [pl.lit(distinct).str.to_datetime(date + clock, time_unit="ms", strict=False) for clock in _CLOCKS]
        moments = pl.select(pl.coalesce(attempts)).to_series()
        # A year of two digits would be read as one of the first century.
        readings.append(moments.set((moments.dt.year() < 1900).fill_null(False), None))
    best = min(readings, key=pl.Series.null_count)
    rivals = [best != other for other in readings if not other.null_count() and not best.equals(other)]
    if best.null_count() or rivals:
        value = distinct.filter(rivals[0] if rivals else best.is_null())[0]
        cause = "could be day/month or month/day" if rivals else "is not a date, or not spelled like the others"
        raise table.fault(int(np.argmax((text == value).to_numpy())), f"{value!r} {cause}. Write dates as 2024-03-31.")
    return text.replace_strict(distinct, best)
