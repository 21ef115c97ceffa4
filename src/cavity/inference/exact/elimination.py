"""Exact elimination within a limit of memory: fix a few variables, solve each slice, and mix the slices by their Z."""

import math
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from cavity.inference.buckets.draws import GREEDY, draw_states
from cavity.inference.buckets.greedy import LAST, LEAST_FILL, Order, Rule, eliminate
from cavity.inference.buckets.numbers import Numbers, Potentials, load, numbers_for, read_marginals
from cavity.inference.buckets.order import find_order, improve
from cavity.inference.buckets.passes import bytes_needed, pass_down, pass_up
from cavity.inference.buckets.transitions import MAX_LOG_WEIGHT
from cavity.inference.buckets.tree import BucketTree, Structure
from cavity.numerics.arrays import Floats, Ints, stack
from cavity.numerics.memory import fits_in_memory
from cavity.numerics.progress import quietly, report

# Starting a slice takes as long as this many entries.
_ENTRIES_TO_START = 50_000
# States of particles that are drawn at once.
_DRAWN_AT_ONCE = 2**24
# Plain weights pay for themselves if the factors use each of them this often.
_LEAST_SHARING = 4


class Calibration(NamedTuple):
    log_z: float
    """-inf, with zeros for the marginals, if no state has weight."""
    marginals: Floats
    counts: Floats
    """The factors' marginals, summed where they share a table. Empty unless asked for."""


def mix(parts: Iterable[Calibration]) -> Calibration:
    total = next(parts := iter(parts))
    for part in parts:
        if part.log_z > -np.inf:
            log_z = float(np.logaddexp(total.log_z, part.log_z))
            old, new = (math.exp(-np.logaddexp(0, gap)) for gap in (part.log_z - total.log_z, total.log_z - part.log_z))
            total = Calibration(
                log_z, old * total.marginals + new * part.marginals, old * total.counts + new * part.counts
            )
    return total


@dataclass(frozen=True, eq=False)
class Elimination:
    """An order, and the variables to slice on.

    It serves any numbers on its structure, with any more variables fixed.
    """

    order: Ints
    sliced: Ints
    entries: float
    """Of all the slices."""
    obstacle: str = ""
    """Which limit it passes. It can be run only if this is empty."""
    search_work: float = 0.0
    only_last: bool = False
    """Whether the last variable's marginal is the only one wanted."""

    def ending_in(self, structure: Structure, target: int) -> Elimination:
        """As cheap an order that eliminates this variable last, so that nothing need come down the tree.

        The graph with an order's fill is chordal, and so has an order without fill that ends anywhere.
        """
        if len(self.sliced) or target not in self.order:
            return self
        separators, size = structure.tree(self.order).separators, len(self.order)
        filled = stack(structure.scopes, separators.holding(self.order[separators.values]))
        rule = Rule(LEAST_FILL, np.ones(size), np.where(self.order == target, LAST, np.arange(size) / size))
        order = eliminate(structure.cardinalities, filled, self.order, rule, math.inf).variables
        return replace(self, order=order, only_last=True) if order[-1] == target else self

    def slices(self, potentials: Potentials) -> range:
        return range(math.prod(potentials.fields.lengths[self._open(potentials)].tolist()))

    def _open(self, potentials: Potentials) -> Ints:
        return self.sliced[potentials.fixed[self.sliced] < 0]

    def _passed_up(
        self, potentials: Potentials, slices: Iterable[int], weight: float = 1.0, counts: bool = False
    ) -> Iterator[tuple[float, BucketTree, Numbers, Ints]]:
        """Each slice's log Z, with its messages, which last until the next, and its fixed states."""
        sliced, structure, values = self._open(potentials), potentials.structure, potentials.factors.log_values
        tree = structure.tree(self.order[potentials.fixed[self.order] < 0])
        numbers = numbers_for(tree, potentials.factors)
        numbers.weights[:] = weight
        is_shared = tree.extents[: tree.factors].sum() > _LEAST_SHARING * len(values)
        if is_shared and not counts and values.max() < MAX_LOG_WEIGHT:
            numbers = numbers._replace(tables=np.exp(values))
        for number in slices:
            states = np.unravel_index(number, (*structure.cardinalities[sliced], 1))[:-1]
            own = potentials.given(sliced, np.array(states, np.int64))
            with self._reporting(potentials, number):
                log_z = load(tree, numbers, own) + pass_up(tree, numbers)
            yield log_z, tree, numbers, own.fixed

    def _reporting(self, potentials: Potentials, number: int | None = None) -> AbstractContextManager[None]:
        """Progress is that of the passes if there is one slice, and else that of the slices."""
        count = len(self.slices(potentials))
        if count > 1 and number is not None:
            report("Eliminating in slices", number / count)
        return quietly() if count > 1 else nullcontext()

    def calibrate(self, potentials: Potentials, counts: bool = False, slices: range | None = None) -> Calibration:
        def finish(log_z: float, tree: BucketTree, numbers: Numbers, fixed: Ints) -> Calibration:
            marginals = potentials.fields.holding(np.zeros(len(potentials.fields.values)))
            numbers = numbers._replace(counts=np.zeros(len(numbers.log_tables) * counts))
            if log_z > -np.inf:
                with self._reporting(potentials):
                    pass_down(tree, numbers, max(len(tree.order) - 1, 0) if self.only_last else 0)
                read_marginals(tree, numbers, fixed, marginals)
            return Calibration(log_z, marginals.values, numbers.counts)

        return mix(finish(*each) for each in self._passed_up(potentials, slices or self.slices(potentials), 1, counts))

    def mode(self, potentials: Potentials) -> Ints | None:
        """None if no state has weight."""
        best, state = -np.inf, None
        for log_weight, tree, numbers, fixed in self._passed_up(potentials, self.slices(potentials), 0.0):
            if log_weight > best:
                best, state = log_weight, draw_states(tree, numbers, fixed, 1, GREEDY)[0]
        return state

    def draw(self, potentials: Potentials, count: int, rng: np.random.Generator) -> Ints | None:
        """Independent samples, or None if no state has weight. Each slice replaces its share of those so far."""
        states, total = np.empty((count, len(potentials.fixed)), np.int64), -np.inf
        step = max(_DRAWN_AT_ONCE // max(len(self.order), 1), 1)
        for log_z, tree, numbers, fixed in self._passed_up(potentials, self.slices(potentials)):
            total = np.logaddexp(total, log_z)
            rows = np.flatnonzero(rng.random(count) < (math.exp(log_z - total) if log_z > -np.inf else 0))
            for first in range(0, len(rows), step):
                some = rows[first : first + step]
                states[some] = draw_states(tree, numbers, fixed, len(some), int(rng.integers(2**62)))
        return states if total > -np.inf else None


def plan_elimination(structure: Structure, most_entries: float, runs: float = 1.0) -> Elimination:
    order, sliced, slices = find_order(structure, most_entries, runs), list[int](), 1.0
    work = order.work
    while (entries := slices * (order.entries + _ENTRIES_TO_START * bool(sliced))) <= most_entries:
        tree = structure.tree(order.variables)
        if fits_in_memory(bytes_needed(tree)):
            return Elimination(order.variables, np.array(sliced, np.int64), entries, "", work)
        if not tree.separators.values.size:
            break
        sliced.append(variable := _best_to_slice(tree))
        structure, rest = structure._replace(free=structure.free[structure.free != variable]), tree.order != variable
        slices *= structure.cardinalities[variable]
        cost = float(structure.tree(tree.order[rest]).entries.sum())
        order = improve(structure, Order(tree.order[rest], cost, 0), most_entries / slices)
        work += order.work
    obstacle = (
        f"needs at least {entries:.2g} table entries in the best order found, and the limit is {most_entries:.2g}"
    )
    if sliced or entries <= most_entries:
        obstacle = f"does not fit in memory, even in as many slices as {most_entries:.2g} table entries allow"
    return Elimination(order.variables, np.array(sliced, np.int64), entries, obstacle, work)


def _best_to_slice(tree: BucketTree) -> int:
    """The variable that saves the most memory for the time that it adds."""
    separators, states, entries = tree.separators, tree.cardinalities, tree.entries
    sizes = tree.message_sizes.astype(np.float64)
    in_memory = np.bincount(separators.values, separators.spread(sizes), len(states)) / sizes.sum()
    in_time = np.bincount(separators.values, separators.spread(entries), len(states))
    in_time = (in_time + np.bincount(tree.variables, entries)) / entries.sum()
    saved, added = -np.log1p(in_memory * (1 / states - 1)), np.log(states - in_time * (states - 1))
    return int(tree.order[(saved / (added + 1e-3)).argmax()])
