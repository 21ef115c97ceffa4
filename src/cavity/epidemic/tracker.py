"""Risks that are kept up to date, a day at a time."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import fields, replace
from typing import Any, NamedTuple

import numpy as np

from cavity.epidemic.cases import Tests
from cavity.epidemic.custody import Custody
from cavity.epidemic.disease import Disease, Rates
from cavity.epidemic.estimation import Learner
from cavity.epidemic.network import Contacts, extended
from cavity.epidemic.posterior import Period, Posterior
from cavity.epidemic.propagation import Propagation
from cavity.epidemic.renewal import first_guess
from cavity.epidemic.risks import Learn, disease_of, tests_in
from cavity.epidemic.solving import LEARNING_TOL, Accuracy, solve
from cavity.epidemic.storage import arrays_of, window_from
from cavity.epidemic.unknowns import UNKNOWN_DISEASE, Gaussian, Unknowns, names_of
from cavity.epidemic.window import Window, empty_window
from cavity.errors import InputError
from cavity.formats.archives import archived, reading_archive
from cavity.formats.files import Content, PathLike
from cavity.formats.headings import Renames
from cavity.formats.tracing import MOST_DAYS, Calendar, SoFar, read_more
from cavity.model.checks import require_count, require_number
from cavity.model.tracing import NO_DAY, Tracing
from cavity.numerics.arrays import group_by
from cavity.numerics.progress import report

_KIND, _VERSION = "tracker", 2


class _State(NamedTuple):
    people: Sequence[Hashable]
    calendar: Calendar
    window: Window
    learned: dict[str, float]
    """The coordinates of the unknowns when a day last left the window."""


class Tracker:
    """Belief propagation on the last `window` days. Earlier days remain as each person's state when the window begins.

    The `disease` and `learn` are as for `risk`. A call that fails changes nothing.

    >>> tracker = Tracker(Disease(seed_probability=0.05))
    >>> tracker.add_day({"i": ["ann"], "j": ["bob"], "weight": [10]})
    >>> tracker.add_day({"i": ["bob"], "j": ["cy"]}, {"person": ["ann"], "result": ["positive"]})
    >>> tracker.days, tracker.risk().state().shape
    (2, (3, 3))
    """

    def __init__(
        self, disease: Disease | None = None, window: int = 21, saturation: float = 900.0, *, learn: Learn = None
    ) -> None:
        require_count(window, "window", 10, MOST_DAYS)
        require_number(saturation, "saturation", 1e-3)
        self.disease, self.learn = disease_of(disease, UNKNOWN_DISEASE), names_of(learn, disease is not None)
        self.window, self.saturation, self._custody = int(window), float(saturation), Custody()
        self._state = _State([], Calendar("days", 0.0), empty_window(self.disease.rates(0, self.window)), {})

    @property
    def people(self) -> Sequence[Hashable]:
        """In the order in which they first appeared."""
        return list(self._state.people)

    @property
    def days(self) -> int:
        """How many have been added. It is also the number of the next day, and of the last morning."""
        return self._state.window.first_day + self._state.window.days

    def add_day(self, contacts: Any, tests: Any = None, *, columns: Renames | None = None) -> None:
        """The next day's contacts and its morning's tests, as for `read_tracing` but needing no column of times.

        With times, the contacts may cover several days, and the tests may be from any morning of the window.
        """
        records, state, taken = self._read(contacts, tests, columns)
        if len(records.pairs) and records.contact_days.min() < self.days:
            raise InputError(
                f"{records.describe(int(records.contact_days.argmin()))} is not new: the next day is {self.days}. "
                "Add each day's contacts once, and in order."
            )
        by_day = group_by(records.contact_days - self.days, max(records.days - self.days, 1))
        for offset, day in enumerate(range(self.days, self.days + by_day.rows)):
            report("Adding the days", offset / by_day.rows)
            if self.learn and state.window.days == self.window:
                state = self._relearned(state)
            met, rates = by_day.row(offset), self._rates(state)
            window = state.window.with_day(rates, self.window, len(state.people), records.pairs[met], records.ways[met])
            state = state._replace(window=window.with_tests(window.unheard(taken.where(taken.days == day + 1))))
            Propagation(state.window, rates, state.people).catch_up()
        self._state = state

    def add_tests(self, tests: Any, *, columns: Renames | None = None) -> None:
        """Results from the last morning or, with a column of times, from any in the window. No day passes.

        A result that the tracker has already, for that person and morning, is not counted again.
        """
        records, state, _ = self._read(None, tests, columns)
        if records.days > self.days:
            raise InputError(f"A test or an onset is from day {records.days}. Add the days before it first.")
        Propagation(state.window, self._rates(state), state.people).catch_up()
        self._state = state

    def _read(self, contacts: Any, tests: Any, columns: Renames | None) -> tuple[Tracing, _State, Tests]:
        """The state that it returns has its own messages, the newcomers, and the tests up to the last morning."""
        so_far = SoFar(self._state.people, self._state.calendar, self.days)
        records, calendar = read_more(contacts, tests, so_far, columns, saturation=self.saturation)
        window, taken, size = self._state.window, tests_in(records, self.disease), len(records.people)
        self.disease.require_possible(self.disease.rates(size, self.window), records)
        if len(taken.days) and taken.days.min() < window.first_day:
            raise InputError(
                f"A test of {records.people[taken.people[taken.days.argmin()]]!r} is from day {taken.days.min()}, and "
                f"the window begins on day {window.first_day}. Leave it out, or track with a longer window."
            )
        cases = window.cases.of(size)
        if (clashes := (records.onsets != NO_DAY) & (cases.onsets != NO_DAY) & (records.onsets != cases.onsets)).any():
            person = int(clashes.argmax())
            raise InputError(f"{records.people[person]!r} has an onset already, on day {cases.onsets[person]}.")
        none = Contacts(records.pairs[:0], records.contact_days[:0], records.ways[:0])
        onsets = np.minimum(cases.onsets, records.onsets)
        window = window._replace(network=extended(window.network, size, none), cases=cases._replace(onsets=onsets))
        window = window.with_tests(window.unheard(taken.where(taken.days <= self.days)))
        state = _State(records.people, calendar, window, self._state.learned)
        if self.disease.seed_probability is None and size > len(self._state.people):
            state = state._replace(window=window.with_newcomers(self._rates(state)))
        return records, state, taken

    def _unknowns(self, state: _State) -> tuple[Unknowns, Gaussian]:
        """And what was last learned of them. The seeds are settled once their day has left the window."""
        names = tuple(name for name in self.learn if name != "seeds" or not state.window.first_day)
        unknowns = Unknowns(self.disease, names, len(state.people)).suited_to(state.window)
        return unknowns, unknowns.prior._replace(mean=np.array([state.learned.get(name, 0.0) for name in names]))

    def _rates(self, state: _State) -> Rates:
        unknowns = Unknowns(self.disease, tuple(state.learned), len(state.people))
        if state.learned:
            unknowns = unknowns.suited_to(state.window)
        return unknowns.rates(np.array(list(state.learned.values())), self.window)

    def _relearned(self, state: _State) -> _State:
        """A day that leaves the window keeps the rates that it leaves with, so they must be the best known."""
        unknowns, guess = self._unknowns(state)
        if not unknowns.names:
            return state
        guess = guess if state.window.first_day else first_guess(state.window, unknowns)
        top, _ = Learner(Propagation(state.window, self._rates(state), state.people), unknowns).climb(guess)
        return state._replace(learned=state.learned | dict(zip(unknowns.names, top.point.tolist(), strict=True)))

    def risk(self, *, tol: float | None = None, strict: bool = True, max_iterations: int = 2000) -> Posterior:
        """Sweep on until the messages converge. The options are those of `risk`, but for a tol of 1e-4."""
        people, calendar, window, _ = self._state
        if not people:
            raise InputError("The tracker is empty. Add a day first.")
        unknowns, guess = self._unknowns(self._state)
        window = window._replace(network=window.network._replace(messages=window.network.messages.copy()))
        accuracy = Accuracy((LEARNING_TOL if unknowns.names else 1e-4) if tol is None else tol, strict, max_iterations)
        period = Period(window.first_day, self.days, 1.0, calendar.start)
        posterior = solve(window, people, period, unknowns, guess, accuracy)
        self._state = self._state._replace(window=window)
        return posterior

    def save(self, path: PathLike, *, along_with: Mapping[PathLike, Content] | None = None) -> None:
        """Only its owner can read the file, which holds ids, contacts and tests.

        Args:
            along_with: Other files' contents. They are written if and only if the state is.

        Raises:
            InputError: Another update has changed the file since this tracker loaded or saved it.
        """
        disease = {each.name: np.asarray(getattr(self.disease, each.name)).tolist() for each in fields(Disease)}
        header = {"disease": disease, "window": self.window, "saturation": self.saturation, "learn": self.learn}
        header |= {"people": self._state.people, "calendar": self._state.calendar, "learned": self._state.learned}
        self._custody.write(path, archived(_KIND, _VERSION, header, arrays_of(self._state.window)), along_with or {})

    @classmethod
    def load(cls, path: PathLike) -> Tracker:
        """Raises InputError if the file is damaged, or from a later version."""
        (custody := Custody()).note(path)
        with reading_archive(path, _KIND, _VERSION) as (header, arrays):
            disease, people = Disease(**header["disease"]), header["people"]
            tracker = cls(disease, header["window"], header["saturation"], learn=header.get("learn"))
            window = window_from(arrays, disease.rates(0, tracker.window), tracker.window)
            learned = {name: float(header["learned"][name]) for name in tracker.learn if name in header["learned"]}
            if not len(set(people)) == len(people) == window.people or not np.isfinite(list(learned.values())).all():
                raise ValueError("people")
            if header["version"] == 1 and disease.seed_probability is None and people:
                # Format 1 fixed the seeds' chance on the first day. The row of anybody else still tells it.
                escape = (1 - disease.outside_probability) ** window.first_day
                seed = 1 - window.past.susceptible[-1] / max(escape, 1e-300)
                tracker.disease = replace(disease, seed_probability=float(np.clip(seed, 0, 1)))
            tracker._state, tracker._custody = _State(people, Calendar(*header["calendar"]), window, learned), custody
        return tracker
