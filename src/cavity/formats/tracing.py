"""Contacts and tests, from files, frames or mappings of columns."""

import os
from collections.abc import Hashable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from cavity.errors import InputError, TooLarge
from cavity.formats.files import about, extension, or_else, read_text
from cavity.formats.labels import Labels, labels_in, lookalikes
from cavity.formats.tables import Columns, Table, parse_table, table_of
from cavity.formats.times import DAY, TIME_COLUMNS, Times, times_in
from cavity.model.checks import one_of, require_count, require_number
from cavity.model.tracing import RESULTS, Tracing
from cavity.numerics.arrays import Floats, Ints
from cavity.numerics.memory import require_memory
from cavity.numerics.progress import report

MOST_DAYS = 2000
_PAIR = {"i": ("i", "source", "person1", "person_1", "id1"), "j": ("j", "target", "person2", "person_2", "id2")}
_STRENGTHS = {
    "weight": ("weight", "w"),
    "duration": ("duration", "duration_s", "duration_seconds"),
    "minutes": ("minutes", "duration_min", "duration_minutes"),
}
_TEST = {"person": ("person", "id", "i"), "result": ("result", "state", "outcome")}
_SPELLINGS = dict(zip(RESULTS, range(5), strict=True)) | {"susceptible": 0, "infected": 1, "recovered": 2}
_SPELLINGS |= dict.fromkeys(("pos", "+", "true", "detected"), 3) | dict.fromkeys(
    ("neg", "-", "false", "not detected"), 4
)
_SOCIOPATTERNS_SECONDS, _BYTES_FOR_A_ROW, _MOST_AMOUNT = 20, 150, 1e30


class Calendar(NamedTuple):
    kind: str
    """As in `Times`."""
    origin: float
    """The second at which day 0 begins."""

    @property
    def start(self) -> datetime | None:
        return datetime(1970, 1, 1) + timedelta(seconds=self.origin) if self.kind == "dates" else None


class SoFar(NamedTuple):
    people: Sequence[Hashable]
    calendar: Calendar
    days: int


def read_tracing(
    contacts: Any,
    tests: Any = None,
    *,
    days: int | None = None,
    step: float = 1.0,
    saturation: float = 900.0,
    contacts_format: str = "table",
) -> Tracing:
    """Each of the two is a CSV or Parquet file, a pandas or Polars frame, or a mapping of columns.

    Args:
        contacts: Columns i, j and a time, and perhaps weight, duration (seconds) or minutes. A row serves both ways.
        tests: Columns person, a time, and result: positive or negative, or the certain S, I or R.
        days: The last morning. None is the first that follows every contact and no test follows.
        step: The length of a time step, in days.
        saturation: A pair's d seconds together in one step get the weight 1 - exp(-d / saturation).
        contacts_format: "sociopatterns" for a file of `seconds i j`, with a row for each 20 seconds.
    """
    require_number(step, "step", 1e-4, 365)
    require_number(saturation, "saturation", 1e-3)
    is_list = one_of(contacts_format, ("table", "sociopatterns"), "format of contacts") == "sociopatterns"
    records, _ = read_more(contacts, tests, None, step=step, saturation=saturation, is_list=is_list)
    if days is None:
        return records
    require_count(days, f"days, for records that reach the morning of day {records.days},", records.days)
    _require_few(days)
    return replace(records, days=int(days))


def read_more(
    contacts: Any, tests: Any, so_far: SoFar | None, *, step: float = 1.0, saturation: float, is_list: bool = False
) -> tuple[Tracing, Calendar]:
    """Records that may continue earlier ones. If they do, a table may be None, or have no times and be of today."""
    report("Reading the records")
    if so_far and contacts is None:
        contacts = {"i": [], "j": []}
    with _reading(contacts, "contacts"):
        met = _sociopatterns(contacts) if is_list else _table(contacts, _PAIR, TIME_COLUMNS | _STRENGTHS)
        met_at, (amounts, are_seconds) = _times(met, so_far), _amounts(met)
        firsts, seconds = _ids(met, "i"), _ids(met, "j")
    with _reading(tests, "tests"):
        taken = _table({"person": [], "day": [], "result": []} if tests is None else tests, _TEST, TIME_COLUMNS)
        taken_at, results, tested = _times(taken, so_far), _results(taken), _ids(taken, "person")

    people, (i, j, tested_numbers) = _number([firsts, seconds, tested], so_far.people if so_far else [])
    if (i == j).any():
        with _reading(contacts, "contacts"):
            raise met.fault((i == j).argmax(), "A person is in contact with themselves.")
    calendar, contact_days, test_days = _bin(met_at, taken_at, step, so_far or SoFar([], Calendar("days", 0.0), 0))
    days = int(max(contact_days.max(initial=-1) + 1, test_days.max(initial=0)))
    _require_few(days - (so_far.days if so_far else 0))
    pairs, contact_days, amounts = _merge(i, j, met_at.seconds, contact_days, amounts)
    weights = -np.expm1(-amounts / saturation) if are_seconds else amounts
    taken_tests = tested_numbers, test_days, results
    return Tracing(people, days, float(step), calendar.start, pairs, contact_days, weights, *taken_tests), calendar


def _require_few(days: int) -> None:
    if days > MOST_DAYS:
        raise TooLarge(
            f"The records span {days:,} steps and the limit is {MOST_DAYS:,}. Check the dates, or use a longer step."
        )


def _times(table: Table, so_far: SoFar | None) -> Times:
    if so_far and not TIME_COLUMNS.keys() & table.cells.columns:
        return Times(np.full(len(table.cells), so_far.days * DAY), "days")
    return times_in(table)


def _reading(source: Any, name: str) -> AbstractContextManager[None]:
    return about(source if isinstance(source, str | os.PathLike) else f"The {name}")


def _table(source: Any, required: Columns, optional: Columns) -> Table:
    if not isinstance(source, str | os.PathLike):
        return table_of(source, required, optional)
    if extension(source) not in (".parquet", ".pq"):
        return parse_table(read_text(source), required, optional)
    with or_else("This is not a whole Parquet file."):
        table = pl.scan_parquet(Path(source).read_bytes())
        require_memory(_BYTES_FOR_A_ROW * table.select(pl.len()).collect().item(), "This table", "Use fewer days.")
        frame = table.collect()
    return table_of(frame, required, optional)


def _sociopatterns(path: Any) -> Table:
    if not isinstance(path, str | os.PathLike):
        raise InputError("The format sociopatterns is that of a file. Give its path.")
    fields = pl.Series([read_text(path)]).str.split("\n").explode().str.extract_all(r"[^\s,;]+")
    cells = pl.DataFrame({name: fields.list.get(k, null_on_oob=True) for k, name in enumerate(("seconds", "i", "j"))})
    cells = cells.with_row_index("line", 1).filter(~pl.col("seconds").str.starts_with("#"))
    # Titles and a header are the lines before the first that looks like the last.
    is_timed, is_numbered = (pl.col(name).str.contains(r"^[\d.]+$") for name in ("seconds", "i"))
    cells = cells.filter((is_timed & (is_numbered | ~is_numbered.last().fill_null(False))).fill_null(False).cum_max())
    if cells.is_empty():
        raise InputError("There is no row of `seconds i j`.")
    return Table(cells.with_columns(duration=_SOCIOPATTERNS_SECONDS), " ")


def _amounts(contacts: Table) -> tuple[Floats, bool]:
    """Weights, or else seconds."""
    columns = [name for name in _STRENGTHS if name in contacts.cells.columns]
    if len(columns) > 1:
        raise InputError(f"There are both {columns[0]} and {columns[1]}. Keep one.")
    amounts = contacts.numbers(columns[0]) if columns else np.ones(len(contacts.cells))
    if (faulty := (amounts < 0) | (amounts > _MOST_AMOUNT)).any():
        raise contacts.fault(faulty.argmax(), f"The {columns[0]} is negative, or beyond {_MOST_AMOUNT:g}.")
    return amounts * (60 if columns == ["minutes"] else 1), columns not in ([], ["weight"])


def _results(tests: Table) -> Ints:
    text = tests.text("result").cast(pl.String)
    codes = text.str.normalize("NFKC").str.to_lowercase().str.strip_chars_end(".")
    codes = codes.replace_strict(_SPELLINGS, default=None, return_dtype=pl.Int64)
    if codes.null_count():
        row = codes.is_null().arg_true()[0]
        raise tests.fault(row, f"The result {text[row]!r} must be positive or negative, or the certain S, I or R.")
    return codes.to_numpy()


def _ids(table: Table, column: str) -> Labels:
    names, rows = labels_in(table, column)
    return Labels(names.str.normalize("NFKC"), rows)


def _number(columns: list[Labels], known: Sequence[Hashable]) -> tuple[Sequence[Hashable], list[Ints]]:
    """New ids are sorted, so that the order of the rows changes nothing. All stay text unless all are whole numbers."""
    distinct = pl.concat([pl.Series(known).cast(pl.String), *(ids.names for ids in columns)]).unique(
        maintain_order=True
    )
    if not len(distinct):
        raise InputError("The records name nobody.")
    numbers = distinct.cast(pl.Int64, strict=False)
    people = numbers if numbers.cast(pl.String).equals(distinct) else distinct
    if people is distinct and (alike := lookalikes(distinct)):
        raise InputError(f"The ids {alike[0]!r} and {alike[1]!r} look alike. Spell one person the same, or two apart.")
    people = pl.concat([people[: len(known)], people[len(known) :].sort()])
    return people.to_list(), [ids.places_in(people.cast(pl.String)) for ids in columns]


def _bin(contacts: Times, tests: Times, step: float, so_far: SoFar) -> tuple[Calendar, Ints, Ints]:
    """Timestamps count from the midnight before the first contact, or before an earlier test."""
    if len(tests.seconds) and len(contacts.seconds) and tests.kind not in ("days", contacts.kind):
        raise InputError(
            f"The contacts are timed in {contacts.kind} and the tests in {tests.kind}. Use the same, or day numbers."
        )
    calendar = so_far.calendar
    stamped = [times for times in (contacts, tests) if times.kind != "days" and len(times.seconds)]
    if stamped and calendar.kind != stamped[0].kind:
        if calendar.kind != "days" or so_far.days:
            raise InputError(
                f"These times are {stamped[0].kind}, and the earlier ones were {calendar.kind}. Use the same."
            )
        calendar = Calendar(stamped[0].kind, float(min(times.seconds.min() // DAY * DAY for times in stamped)))
    origin = calendar.origin
    contact_days, test_days = (
        np.floor(np.minimum((times.seconds - origin * (times.kind != "days")) / (DAY * step), 1e15) + 1e-9).astype(
            np.int64
        )
        for times in (contacts, tests)
    )
    return calendar, contact_days, test_days


def _merge(i: Ints, j: Ints, moments: Floats, days: Ints, amounts: Floats) -> tuple[Ints, Ints, Floats]:
    """Rows for one moment in opposite directions are two reports of one contact. Other repeats within a day add up."""
    pairs, (distinct_moments, ranks) = (
        np.minimum(i, j) << 32 | np.maximum(i, j),
        np.unique(moments, return_inverse=True),
    )
    keys = np.unique(pairs, return_inverse=True)[1] * len(distinct_moments) + ranks
    order = np.argsort(keys)
    firsts = np.flatnonzero(np.diff(keys[order], prepend=-1))
    once = np.maximum(*(np.add.reduceat((amounts * direction)[order], firsts) for direction in (i < j, i > j)))
    pairs, days = pairs[order[firsts]], days[order[firsts]]
    firsts = np.flatnonzero(np.diff(pairs, prepend=-1) | np.diff(days, prepend=0))
    return np.column_stack(np.divmod(pairs[firsts], 1 << 32)), days[firsts], np.add.reduceat(once, firsts)
