"""Contacts and tests, from files, frames or mappings of columns."""

import os
from collections.abc import Hashable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from cavity.errors import InputError, TooLarge
from cavity.formats.contact_tables import merged, read_contacts, read_sociopatterns, strengths_in
from cavity.formats.files import about
from cavity.formats.headings import Renames, require_headings
from cavity.formats.labels import Labels, labels_in, lookalikes
from cavity.formats.line_lists import onsets_in, read_line_list, results_in
from cavity.formats.tables import Table
from cavity.formats.times import DAY, TIME_COLUMNS, Times, times_in
from cavity.model.checks import one_of, require_count, require_number
from cavity.model.tracing import NO_DAY, Tracing
from cavity.numerics.arrays import Ints
from cavity.numerics.progress import report

MOST_DAYS = 2000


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
    columns: Renames | None = None,
) -> Tracing:
    """Each of the two is a CSV or Parquet file, a pandas or Polars frame, or a mapping of columns.

    Args:
        contacts: Columns i, j and a time, and perhaps weight, duration (seconds), minutes or hours.
        tests: Columns person, a time, and result: positive or negative, or the certain S, I or R. Perhaps also
            onset, the day on which symptoms began.
        days: The last morning. None is the first that follows every contact and no test follows.
        step: The length of a time step, in days.
        saturation: A pair's d seconds together in one step get the weight 1 - exp(-d / saturation).
        contacts_format: "sociopatterns" for a file of `seconds i j`, with a row for each 20 seconds.
        columns: Maps headings of either table to these names, or to None to ignore them.

    Raises:
        InputError: A column is unknown, or a cell is faulty or ambiguous.

    >>> met = {"from": ["al"], "to": ["bo"], "day": [3], "room": ["lab"]}
    >>> read_tracing(met, columns={"from": "i", "to": "j", "room": None}).days
    4
    """
    require_number(step, "step", 1e-4, 365)
    require_number(saturation, "saturation", 1e-3)
    is_list = one_of(contacts_format, ("table", "sociopatterns"), "format of contacts") == "sociopatterns"
    records, _ = read_more(contacts, tests, None, columns, step=step, saturation=saturation, is_list=is_list)
    if days is None:
        return records
    require_count(days, f"days, for records that reach the morning of day {records.days},", records.days)
    _require_few(days)
    return replace(records, days=int(days))


def read_more(
    contacts: Any,
    tests: Any,
    so_far: SoFar | None,
    columns: Renames | None,
    *,
    step: float = 1.0,
    saturation: float,
    is_list: bool = False,
) -> tuple[Tracing, Calendar]:
    """Records that may continue earlier ones. If they do, a table may be None, or have no times and be of today."""
    report("Reading the records")
    if so_far and contacts is None:
        contacts = {"i": [], "j": []}
    with _reading(contacts, "contacts"):
        met = (read_sociopatterns if is_list else read_contacts)(contacts, columns)
        met_at, strengths = _times(met, so_far), strengths_in(met)
        ids = [labels_in(met, "i"), labels_in(met, "j")]
    with _reading(tests, "tests"):
        taken, ill = read_line_list(tests, columns)
        taken_at, results = _times(taken, so_far), results_in(taken)
        ill_at = onsets_in(ill, taken, taken_at)
        ids += [labels_in(taken, "person"), labels_in(ill, "person")]
    require_headings(columns, [*met.headings, *taken.headings])

    people, (i, j, tested, fell_ill) = _number(ids, so_far.people if so_far else [])
    if (i == j).any():
        with _reading(contacts, "contacts"):
            raise met.fault((i == j).argmax(), "A person is in contact with themselves.")
    calendar = _calendar(met_at, taken_at, so_far or SoFar([], Calendar("days", 0.0), 0))
    contact_days, test_days, onset_days = (_bin(times, calendar, step) for times in (met_at, taken_at, ill_at))
    with _reading(tests, "tests"):
        if ill_at.kind not in ("days", calendar.kind):
            raise InputError(f"The onsets are dates, and the other times {calendar.kind}. Use the same.")
        onsets = _onsets(ill, fell_ill, onset_days, len(people))
    days = int(max(contact_days.max(initial=-1) + 1, test_days.max(initial=0), onset_days.max(initial=0)))
    _require_few(days - (so_far.days if so_far else 0))
    pairs, contact_days, amounts = merged(i, j, met_at.seconds, contact_days, strengths)
    weights = -np.expm1(-amounts / saturation) if strengths.are_seconds else amounts
    findings = tested, test_days, results, onsets
    return Tracing(people, days, float(step), calendar.start, pairs, contact_days, weights, *findings), calendar


def _onsets(ill: Table, people: Ints, days: Ints, size: int) -> Ints:
    onsets = np.full(size, NO_DAY)
    onsets[people[::-1]] = days[::-1].clip(1 - NO_DAY)
    if (differs := onsets[people] != days.clip(1 - NO_DAY)).any():
        raise ill.fault(differs.argmax(), "This person has another onset above. Keep that of this illness.")
    return onsets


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


def _calendar(contacts: Times, tests: Times, so_far: SoFar) -> Calendar:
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
    return calendar


def _bin(times: Times, calendar: Calendar, step: float) -> Ints:
    steps = (times.seconds - calendar.origin * (times.kind != "days")) / (DAY * step)
    return np.floor(np.minimum(steps, 1e15) + 1e-9).astype(np.int64)
