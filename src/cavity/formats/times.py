"""A column of times: day numbers, seconds, or dates as people spell them."""

from typing import NamedTuple

import numpy as np
import polars as pl

from cavity.errors import InputError
from cavity.formats.labels import places
from cavity.formats.tables import Table
from cavity.numerics.arrays import Floats

DAY = 86_400.0
TIME_COLUMNS = {"day": ("day", "date"), "time": ("time", "timestamp", "datetime"), "seconds": ("seconds",)}
_MOST_DAYS = 20_000
# A spreadsheet counts days from 1899-12-30. These are 1970, 2000 and 2100.
_SERIAL_EPOCH, _FIRST_SERIAL, _LAST_SERIAL = 25_569, 36_526, 73_051
_MOST_SECONDS = 1e11
_NUMBER = r"^[-+]?\d*[.,]?\d+([eE][-+]?\d+)?$"
_ZONE = r"(Z|UTC|GMT)?([-+]\d\d(:?\d\d)?)?$"
_CLOCKS = ("%H:%M", "%H:%M:%S%.f", "%I:%M%p", "%I:%M:%S%.f%p")
_WEEKDAY = r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\W+"
_ORDERS = ("%Y %m %d", "%d %m %Y", "%d %B %Y", "%B %d %Y", "%d %m %y", "%d %B %y")
_MONTH_FIRST = ("%m %d %Y", "%m %d %y")
_ADVICE = "Write dates as 2024-03-31"


class Times(NamedTuple):
    seconds: Floats
    kind: str
    """"days" count from day 0, "seconds" from any midnight, and "dates" from 1970."""


def times_in(table: Table) -> Times:
    columns = [name for name in TIME_COLUMNS if name in table.cells.columns]
    if len(columns) != 1:
        raise InputError("The table needs one column of times: day or date, or else time, timestamp or seconds.")
    cells = table.text(column := columns[0])
    if cells.dtype in (pl.Date, pl.Datetime):
        moments = cells.cast(pl.Datetime) if cells.dtype == pl.Date else cells.dt.replace_time_zone(None)
        return Times(moments.dt.epoch("ms").to_numpy() / 1e3, "dates")
    if cells.dtype == pl.Duration:
        return Times(table.seconds(column), "days" if column == "day" else "seconds")
    first = cells.head(1).cast(pl.String)
    if not first.str.contains(_NUMBER).all() or (column == "day" and first.str.contains(r"^(19|20)\d{6}$").any()):
        return Times(_parse_moments(table, cells.cast(pl.String)), "dates")
    return _from_days(table) if column == "day" else Times(_seconds(table, column), "seconds")


def _are_serials(numbers: Floats) -> bool:
    return len(numbers) > 0 and numbers.min() >= _FIRST_SERIAL and numbers.max() < _LAST_SERIAL


def _from_days(table: Table) -> Times:
    if _are_serials(numbers := table.numbers("day")):
        return Times(np.round((numbers - _SERIAL_EPOCH) * DAY, 3), "dates")
    if (faulty := (numbers < 0) | (numbers > _MOST_DAYS)).any():
        raise table.fault(
            faulty.argmax(),
            f"{numbers[faulty.argmax()]:g} is not a day from 0 to {_MOST_DAYS:,}. {_ADVICE}, "
            "and head a column of seconds 'seconds'.",
        )
    return Times(numbers * DAY, "days")


def _seconds(table: Table, column: str) -> Floats:
    numbers = table.numbers(column)
    # As seconds, these would be half an hour of one day.
    if column == "time" and _are_serials(numbers) and 0 < np.ptp(numbers) < 2000:
        raise table.fault(
            0, f"{numbers[0]:g} could be seconds, or a spreadsheet's date. Head the column 'seconds' or 'date'."
        )
    # Thousands of years after 1970 are milliseconds, microseconds or nanoseconds.
    for _ in range(3):
        numbers = numbers / 1e3 if len(numbers) and numbers.min() > _MOST_SECONDS else numbers
    if (faulty := abs(numbers) > _MOST_SECONDS).any():
        raise table.fault(
            faulty.argmax(), f"{numbers[faulty.argmax()]:g} is too many seconds. Use one unit throughout."
        )
    return numbers


def _parse_moments(table: Table, cells: pl.Series) -> Floats:
    """Times are taken as written, in their own zone, since a day begins at the local midnight."""
    dates, clocks = cells.str.replace(r"[\sT,]+(\d\d?:)", "|$1").str.splitn("|", 2).struct.unnest()
    seconds = np.zeros(len(cells))
    for column, parse in ((dates, _parse_dates), (clocks.fill_null("0:00"), _parse_clocks)):
        values, cause = parse(distinct := column.unique(maintain_order=True))
        seconds += values.cast(pl.Float64).to_numpy()[places(column, distinct)]
        if np.isnan(seconds).any():
            row = int(np.isnan(seconds).argmax())
            raise table.fault(row, f"{cells[row]!r} {cause}. {_ADVICE}.")
    return seconds


def _parse_clocks(clocks: pl.Series) -> tuple[pl.Series, str]:
    """Seconds from midnight, and why some may be null."""
    text = clocks.str.to_uppercase().str.replace_all(r"\s", "").str.replace(r"\.M\.?", "M").str.replace(_ZONE, "")
    times = pl.select(pl.coalesce(text.str.to_time(each, strict=False) for each in _CLOCKS)).to_series()
    return (times.cast(pl.Int64) / 1e9).set(text.is_in(["24:00", "24:00:00"]), DAY), "has no valid time of day"


def _parse_dates(dates: pl.Series) -> tuple[pl.Series, str]:
    """Seconds from 1970, and why some may be null."""
    text = dates.str.replace(_WEEKDAY, "").str.replace(r"(?i)(\d)(st|nd|rd|th)\b", "$1")
    text = text.str.replace(r"^(\d{4})(\d\d)(\d\d)$", "$1 $2 $3").str.replace_all(r"[-/.,\s]+", " ").str.strip_chars()

    def reading(order: str) -> pl.Series:
        days = text.str.to_date(order, strict=False)
        # %Y would take a year of two digits for one of the first century.
        return days.cast(pl.Int64).set(~days.dt.year().is_between(1900, 2200).fill_null(False), None) * DAY

    # Those who write dates with points put the day first.
    readings = list(map(reading, _ORDERS + (() if dates.str.contains(r"\d\.\d").all() else _MONTH_FIRST)))
    best = min(readings, key=pl.Series.null_count)
    if best.null_count():
        return best, "is not a date, or not spelled like the others"
    for rival in (other for other in readings if not other.null_count() and not best.equals(other)):
        return best.set(best != rival, None), "could be day/month or month/day"
    if not (rival := reading("%y %m %d")).null_count() and np.ptp(rival.to_numpy()) < np.ptp(best.to_numpy()):
        return best.set(best != rival, None), "could begin or end with its year"
    return best, ""
