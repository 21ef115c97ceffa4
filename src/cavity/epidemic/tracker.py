"""Risks that are kept up to date, a day at a time."""

from collections.abc import Hashable, Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from cavity.epidemic.disease import Disease
from cavity.epidemic.network import Contacts, extended
from cavity.epidemic.posterior import Period, Posterior
from cavity.epidemic.propagation import Propagation
from cavity.epidemic.risks import disease_of, tests_in
from cavity.epidemic.storage import arrays_of, window_from
from cavity.epidemic.window import Tests, Window, empty_window
from cavity.errors import InputError
from cavity.formats.archives import reading_archive, write_archive
from cavity.formats.files import PathLike
from cavity.formats.tracing import MOST_DAYS, Calendar, SoFar, read_more
from cavity.model.checks import require_count, require_number
from cavity.model.tracing import Tracing
from cavity.numerics.arrays import group_by
from cavity.numerics.progress import report

_KIND, _VERSION = "tracker", 1


class Tracker:
    """Belief propagation on the last `window` days. Earlier days remain as each person's state when the window begins.

    A call that fails changes nothing.

    >>> tracker = Tracker(Disease(seed_probability=0.05))
    >>> tracker.add_day({"i": ["ann"], "j": ["bob"], "weight": [10]})
    >>> tracker.add_day({"i": ["bob"], "j": ["cy"]}, {"person": ["ann"], "result": ["positive"]})
    >>> tracker.days, tracker.risk().state().shape
    (2, (3, 3))
    """

    def __init__(self, disease: Disease | None = None, window: int = 21, saturation: float = 900.0) -> None:
        require_count(window, "window", 10, MOST_DAYS)
        require_number(saturation, "saturation", 1e-3)
        self.disease, self.window, self.saturation = disease_of(disease), int(window), float(saturation)
        self.people: Sequence[Hashable] = []
        """In the order in which they first appeared."""
        self._rates, self._calendar = self.disease.rates(0, self.window), Calendar("days", 0.0)
        self._kept = empty_window(self._rates)

    @property
    def days(self) -> int:
        """How many have been added. It is also the number of the next day, and of the last morning."""
        return self._kept.first_day + self._kept.days

    def add_day(self, contacts: Any, tests: Any = None) -> None:
        """The next day's contacts and its morning's tests, as for `read_tracing` but needing no column of times.

        With times, the contacts may cover several days, and the tests may be from any morning of the window.
        """
        records, calendar, window, taken = self._read(contacts, tests)
        if len(records.weights) and records.contact_days.min() < self.days:
            raise InputError(
                f"{records.describe(int(records.contact_days.argmin()))} is not new: the next day is {self.days}. "
                "Add each day's contacts once, and in order."
            )
        by_day = group_by(records.contact_days - self.days, max(records.days - self.days, 1))
        for offset, day in enumerate(range(self.days, self.days + by_day.rows)):
            report("Adding the days", offset / by_day.rows)
            met, people = by_day.row(offset), len(records.people)
            window = window.with_day(self._rates, self.window, people, records.pairs[met], records.weights[met])
            window = window.with_tests(taken.where(taken.days == day + 1))
            Propagation(window, self._rates, records.people).catch_up()
        self.people, self._calendar, self._kept = records.people, calendar, window

    def add_tests(self, tests: Any) -> None:
        """Results from the last morning or, with a column of times, from any in the window. No day passes."""
        records, calendar, window, _ = self._read(None, tests)
        if records.days > self.days:
            raise InputError(f"A test is from the morning of day {records.days}. Add the days before it first.")
        none = Contacts(records.pairs, records.contact_days, records.weights)
        window = window._replace(network=extended(window.network, len(records.people), none))
        Propagation(window, self._rates, records.people).catch_up()
        self.people, self._calendar, self._kept = records.people, calendar, window

    def _read(self, contacts: Any, tests: Any) -> tuple[Tracing, Calendar, Window, Tests]:
        """The window that it returns has the tests up to the last morning."""
        so_far = SoFar(self.people, self._calendar, self.days)
        records, calendar = read_more(contacts, tests, so_far, saturation=self.saturation)
        self.disease.require_probabilities(self._rates, records)
        window, taken = self._kept, tests_in(records, self.disease)
        if len(taken.days) and taken.days.min() < window.first_day:
            raise InputError(
                f"A test of {records.people[taken.people[taken.days.argmin()]]!r} is from day {taken.days.min()}, and "
                f"the window begins on day {window.first_day}. Leave it out, or track with a longer window."
            )
        if not self.people:
            window = empty_window(self.disease.rates(len(records.people), self.window))
        return records, calendar, window.with_tests(taken.where(taken.days <= self.days)), taken

    def risk(self, *, tol: float = 1e-4, strict: bool = True, max_iterations: int = 2000) -> Posterior:
        """Sweep on from the present messages until they converge. The options are those of `risk`."""
        if not self.people:
            raise InputError("The tracker is empty. Add a day first.")
        period = Period(self._kept.first_day, self.days, 1.0, self._calendar.start)
        return Propagation(self._kept, self._rates, self.people).solve(period, tol, strict, max_iterations)

    def save(self, path: PathLike) -> None:
        """The file holds the ids, contacts and tests of the window, so keep it as private as they are."""
        disease = {each.name: np.asarray(getattr(self.disease, each.name)).tolist() for each in fields(Disease)}
        header = {"disease": disease, "window": self.window, "saturation": self.saturation}
        header |= {"people": self.people, "calendar": self._calendar}
        write_archive(path, _KIND, _VERSION, header, arrays_of(self._kept))

    @classmethod
    def load(cls, path: PathLike) -> Tracker:
        with reading_archive(path, _KIND, _VERSION) as (header, arrays):
            tracker = cls(Disease(**header["disease"]), header["window"], header["saturation"])
            tracker.people, tracker._calendar = header["people"], Calendar(*header["calendar"])
            tracker._kept = window_from(arrays, tracker._rates, tracker.window)
            if len(set(tracker.people)) != tracker._kept.people or len(tracker.people) != tracker._kept.people:
                raise ValueError("people")
        return tracker
