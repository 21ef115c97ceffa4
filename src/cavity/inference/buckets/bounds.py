"""Bounds on log Z from weighted mini-buckets (Liu and Ihler, 2011).

By Hölder's inequality, a variable's mini-buckets bound log Z from above if their weights are positive and add to 1, and
from below if only one is positive. Moving log weight between their fields leaves the model as it is. The bound is
tightest where they agree on the variable's marginal and on its conditional entropy.
"""

from typing import NamedTuple

import numpy as np

from cavity.inference.buckets.numbers import Potentials, load, numbers_for, read_marginals
from cavity.inference.buckets.passes import bytes_needed, pass_down, pass_up
from cavity.inference.buckets.tree import BucketTree
from cavity.numerics.arrays import Floats, ranges
from cavity.numerics.memory import require_memory
from cavity.numerics.progress import quietly, report

# Probabilities below this do not ask to be matched.
_NEGLIGIBLE = 1e-10
# Both are safer the smaller the step; a step that gains grows, and one that loses is taken back.
_FIRST_STEP, _GROWTH, _RETREAT = 0.5, 1.25, 0.4
_LEAST_WEIGHT = 1e-3


class _Parameters(NamedTuple):
    shifts: Floats
    """Added to the fields of the split buckets."""
    weights: Floats


class MiniBuckets:
    """One bound, and the means to tighten it."""

    def __init__(self, tree: BucketTree, potentials: Potentials, is_upper: bool = True) -> None:
        require_memory(bytes_needed(tree), "This size of mini-buckets", "Lower max_entries.")
        self.tree, self.numbers = tree, numbers_for(tree, potentials.factors)
        self._potentials, self._sign = potentials, 1 if is_upper else -1
        parts = np.diff(tree.first_buckets)
        self._split = np.flatnonzero(parts[tree.variables] > 1)
        self._variables = variables = tree.variables[self._split]
        states = tree.cardinalities[variables]
        self._fields = ranges(self.numbers.starts[tree.factors + 2 * self._split], states)
        self._states = ranges(potentials.fields.starts[tree.order[variables]], states).values
        # The positive weight of a lower bound goes to the variable's largest mini-bucket.
        by_size = np.lexsort((-tree.entries[self._split], variables))
        self._leaders = by_size[np.searchsorted(variables, variables)]
        self._best = _Parameters(np.zeros(len(self._states)), self._normalised(self._sign / parts[variables]))
        self.bound = self._evaluate(self._best)

    def _normalised(self, weights: Floats) -> Floats:
        if self._sign > 0:
            return weights / np.bincount(self._variables, weights)[self._variables]
        is_leader = self._leaders == np.arange(len(weights))
        return np.where(is_leader, 1 - np.bincount(self._variables, weights * ~is_leader)[self._variables], weights)

    def _evaluate(self, parameters: _Parameters) -> float:
        """This leaves the messages in `numbers`."""
        constant = load(self.tree, self.numbers, self._potentials)
        self.numbers.pool[self._fields.values] += parameters.shifts
        self.numbers.weights[self._split] = parameters.weights
        with quietly():
            return constant + pass_up(self.tree, self.numbers)

    def tighten(self, passes: int) -> None:
        """Afterwards `numbers` holds the messages of the best bound."""
        step, gained = _FIRST_STEP, True
        for done in range(passes if self.tree.is_split and self.bound > -np.inf else 0):
            report("Tightening the bound", done / passes)
            if gained:
                shifts, slopes = self._direction()
            weights = self._best.weights * np.exp(step * slopes)
            weights = self._normalised(self._sign * np.maximum(abs(weights), _LEAST_WEIGHT))
            trial = _Parameters(self._best.shifts + step * shifts, weights)
            bound = self._evaluate(trial)
            if gained := self._sign * bound < self._sign * self.bound:
                self._best, self.bound = trial, bound
            step = min(step * _GROWTH, 1.0) if gained else step * _RETREAT
            if self.bound == -np.inf:
                break
        if not gained:
            self._evaluate(self._best)

    def _direction(self) -> tuple[Floats, Floats]:
        """Towards the weighted geometric mean of the marginals, and along the slope of the log weights."""
        with quietly():
            entropies = pass_down(self.tree, self.numbers)[self._split]
        weights = self._best.weights
        logs, each = np.log(self.numbers.pool[self._fields.values] + _NEGLIGIBLE), self._fields.spread(weights)
        shifts = each * (np.bincount(self._states, each * logs)[self._states] - logs)
        if self._sign < 0:
            return shifts / self._fields.spread(weights[self._leaders] ** 2), entropies[self._leaders] - entropies
        return shifts, np.bincount(self._variables, weights * entropies)[self._variables] - entropies

    def marginals(self) -> tuple[Floats, Floats]:
        """Those of the variables and of the factors that the bound stands for. This uses up the messages."""
        marginals = self._potentials.fields.holding(np.zeros(len(self._potentials.fields.values)))
        numbers = self.numbers._replace(counts=np.zeros(len(self.numbers.log_tables)))
        pass_down(self.tree, numbers)
        read_marginals(self.tree, numbers, self._potentials.fixed, marginals)
        return marginals.values, numbers.counts
