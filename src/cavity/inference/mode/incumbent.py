"""The best state and the best bound so far, which all the solvers share."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

import numpy as np

from cavity.errors import Infeasible, NotConverged, TooLarge
from cavity.inference.buckets.numbers import Potentials
from cavity.inference.mode.objective import Objective, weigh
from cavity.inference.reduction.constraints import CONTRADICTION
from cavity.model.factor_graph import FactorGraph
from cavity.model.mode import Mode
from cavity.model.variables import Variables
from cavity.numerics.arrays import Floats, Ints, row
from cavity.numerics.budget import seconds_left, within
from cavity.numerics.jit import kernel

PRECISION = 1e-11
"""Log weights count as equal within this share of the sizes of their terms."""


class Found(NamedTuple):
    state: Ints
    log_weight: float
    magnitude: float
    source: str


class Bound(NamedTuple):
    value: float
    source: str


class Incumbent:
    """Each record is replaced in one step, so that Ctrl-C never leaves half of one."""

    def __init__(self, potentials: Potentials) -> None:
        self.potentials, self.is_exact = potentials, False
        self.found = Found(np.maximum(potentials.fixed, 0), -math.inf, 0.0, "")
        self.bound = Bound(math.inf, "")

    @property
    def gap(self) -> float:
        return self.bound.value - self.found.log_weight

    @property
    def tolerance(self) -> float:
        return PRECISION * self.found.magnitude

    @property
    def is_proved(self) -> bool:
        return self.gap <= self.tolerance

    def offer(self, state: Ints, source: str) -> bool:
        """Keep a copy if it is better, and say so."""
        return self.record(Found(state, *weigh(self.potentials, state), source))

    def record(self, found: Found) -> bool:
        # Rounding must not pass for progress.
        if is_better := found.log_weight > self.found.log_weight + self.tolerance / 100:
            self.found = found._replace(state=found.state.copy())
        return is_better

    def limit(self, value: float, source: str) -> None:
        """No state's log weight passes this."""
        if value == -math.inf:
            raise Infeasible(CONTRADICTION)
        if value < self.bound.value:
            self.bound = Bound(value, source)

    def settle(self, state: Ints | None, source: str) -> None:
        """With the answer of an exact method, which is None if no state has weight."""
        if state is not None:
            self.offer(state, source)
        self.limit(self.found.log_weight, source)
        self.is_exact = True

    def as_mode(self, model: FactorGraph, objective: Objective, variables: Variables, chosen: Ints | slice) -> Mode:
        found, bound, is_proved = self.found, self.bound, bool(self.is_proved)
        if found.log_weight == -math.inf:
            raise NotConverged(
                "The search found no state of positive weight. There may be none; or allow more seconds."
            )
        how = f"found by {found.source}, {'proved' if is_proved else 'bounded'} by {bound.source}"
        method, details = "exact" if is_proved else "search", bound.source if self.is_exact else how
        log_weight = float(found.log_weight + objective.constant)
        upper_bound = log_weight if is_proved else float(bound.value + objective.constant)
        state = objective.states(found.state)[chosen]
        return Mode(model, method, details, variables, state, log_weight, upper_bound, is_proved)


def start(best: Incumbent) -> None:
    """With what takes no time: each field's favourite state, and each table's largest entry."""
    best.offer(best.potentials.fields.argmax(), "the fields")
    best.limit(float(extremes(best.potentials)[1].sum()), "the largest entries")


def extremes(potentials: Potentials) -> Floats:
    """The least finite entry and the largest, as two rows, of each field and then of each factor."""
    found = np.empty((2, potentials.fields.rows + len(potentials.factors.starts)))
    _find_extremes(potentials, found[0], found[1])
    return found


def typical_range(potentials: Potentials) -> float:
    """Of a factor's finite entries or, if all factors are constraints, of a field's."""
    lows, tops = extremes(potentials)
    for first in (len(potentials.fixed), 0):
        if (varies := tops[first:] > lows[first:]).any():
            return float(np.median(tops[first:][varies] - lows[first:][varies]))
    return 0.0


@kernel
def _find_extremes(potentials: Potentials, lows: Floats, tops: Floats) -> None:
    fields, factors, size = potentials.fields, potentials.factors, len(potentials.fixed)
    for table in range(len(tops)):
        factor = table - size
        if factor > 0 and factors.starts[factor] == factors.starts[factor - 1]:
            lows[table], tops[table] = lows[table - 1], tops[table - 1]
            continue
        if factor < 0:
            values = row(fields, table)
        else:
            entries = 1
            for variable in row(factors.scopes, factor):
                entries *= len(row(fields, variable))
            values = factors.log_values[factors.starts[factor] :][:entries]
        low, top = np.inf, -np.inf
        for value in values:
            low, top = min(low, value if value > -np.inf else low), max(top, value)
        lows[table], tops[table] = min(low, top), top


@contextmanager
def until(seconds: float | None) -> Iterator[None]:
    """The block ends quietly when the seconds are up, if there are any."""
    with within(seconds or math.inf):
        try:
            yield
        except TooLarge:
            if seconds_left() > 0:
                raise


@contextmanager
def anytime(potentials: Potentials, seconds: float | None) -> Iterator[Incumbent]:
    """With `seconds`, there is a state from the start, and Ctrl-C too ends the block quietly."""
    best = Incumbent(potentials)
    if seconds:
        start(best)
    with suppress(*[KeyboardInterrupt] * bool(seconds)), until(seconds):
        yield best
