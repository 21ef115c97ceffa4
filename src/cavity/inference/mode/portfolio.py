"""Which solvers a model's structure calls for, in what order, and for how long. Work is in about nanoseconds."""

from collections.abc import Iterator
from functools import cached_property
from itertools import count

import numpy as np

from cavity.errors import Infeasible
from cavity.inference.buckets.numbers import Potentials
from cavity.inference.exact.elimination import Elimination
from cavity.inference.mode import cuts, toulbar
from cavity.inference.mode.annealing import Annealer
from cavity.inference.mode.flow import Arcs
from cavity.inference.mode.incumbent import Incumbent, extremes, start, typical_range
from cavity.inference.mode.mini_buckets import MaximumBound, tree_within
from cavity.inference.mode.neighbourhoods import Neighbourhoods, entries_for, fuse, improve
from cavity.inference.mode.objective import weigh
from cavity.inference.mode.one_hot import one_hot_groups
from cavity.inference.mode.solve import LARGE, plan, solve
from cavity.inference.mode.spins import ground_state, sweep_work
from cavity.inference.mode.trws import DualAscent
from cavity.inference.problem import Problem
from cavity.inference.reduction.constraints import CONTRADICTION, find_state
from cavity.inference.spins import Spins, as_spins
from cavity.model.factors import table_sizes
from cavity.numerics.arrays import Floats
from cavity.numerics.budget import seconds_left

_DUAL_ROUNDS = 400
_IMAGE_ROUNDS, _IMAGE_CYCLES = 24, 4
# An image's search ends once the gap is below this share of the tables' ranges.
_SMALL_GAP = 0.005
_WORK_PER_SPIN, _LEAST_SWEEPS = 1.6e5, 3000
_MOST_WORK = 2e10
_ANNEALING_SWEEPS, _ANNEALING_RUNS, _MOST_ANNEALING = 4000, 6, 4e8
# Branch and bound is not tried by default on a gap of more than so many tables' typical ranges.
_HOPELESS_GAP = 25
_PROOF_WORK = 1e9
_MOST_COPIED = 2**24
_MATCHING_PASSES = 3
# Visiting a bucket takes as long as this many entries.
_ENTRIES_PER_BUCKET = 40


def softened(potentials: Potentials, ranges: Floats, least: float) -> Potentials:
    """With each zero so small a weight that a state which has it loses to any that has none."""
    fields, factors, fixed = potentials
    floor = least - (2 * ranges.sum() or 1.0)
    if fields.values.min(initial=0) == -np.inf:
        fields = fields.holding(np.maximum(fields.values, floor))
    if factors.log_values.min(initial=0) == -np.inf:
        factors = factors._replace(log_values=np.maximum(factors.log_values, floor))
    return Potentials(fields, factors, fixed)


class Portfolio:
    def __init__(self, best: Incumbent, seconds: float | None, rng: np.random.Generator, proves: bool) -> None:
        self._best, self._seconds, self._rng = best, seconds, rng
        self._proves = proves
        self._soft = potentials = best.potentials
        self._size, self._scopes = len(potentials.fixed), potentials.factors.scopes
        self._is_pairwise = bool((self._scopes.lengths == 2).all())
        self._has_zeros = bool(potentials.factors.log_values.min(initial=0) == -np.inf)
        if self._has_zeros or potentials.fields.values.min(initial=0) == -np.inf:
            lows, tops = extremes(potentials)
            if tops.min() == -np.inf:
                raise Infeasible(CONTRADICTION)
            self._soft = softened(potentials, tops - lows, lows.min())

    def run(self, elimination: Elimination | None) -> None:
        for _ in self._stages(elimination):
            if self._best.is_proved:
                return

    def _stages(self, elimination: Elimination | None) -> Iterator[None]:
        """It yields wherever the state may have been proved."""
        best, soft = self._best, self._soft
        expands = self._is_pairwise and cuts.suits_expansion(soft)
        if expands and soft.fields.starts[1] == 2:
            best.settle(cuts.minimum_cut(soft, self._arcs), "minimum cut")
            yield
        start(best)
        yield
        is_image = expands and self._size >= LARGE
        if self._is_pairwise:
            self._dual.run(best, _IMAGE_ROUNDS if is_image else _DUAL_ROUNDS)
            yield
        if expands:
            cuts.expand(best, soft, self._arcs, _IMAGE_CYCLES)
            yield
        if is_image and self._seconds is None and best.gap <= _SMALL_GAP * self._ranges.sum():
            return
        elimination = elimination or plan(best, self._seconds)
        if not elimination.obstacle:
            if elimination.entries > 100 * entries_for(soft):
                yield from self._prove(elimination.entries / 100)
            best.settle(elimination.mode(best.potentials), "elimination")
            yield
        self._order = np.append(elimination.order, elimination.sliced)
        if self._has_zeros and self._entries <= _MOST_COPIED:
            best.offer(find_state(self._copied(best.potentials), soft.fields.values)[0], "constraint search")
            yield
        yield from self._through_groups()
        if self._seconds is None:
            yield from self._round(1.0)
            return
        for doublings in count():
            # A round that the deadline cuts short finds little, so they stop growing.
            yield from self._round(min(2.0 ** min(doublings - 2, 30), max(self._rate * seconds_left() / 3, 0.25)))

    _rate = np.inf

    def _round(self, effort: float) -> Iterator[None]:
        best, soft, began = self._best, self._soft, seconds_left()
        if spins := self._spins:
            work = effort * min(max(_WORK_PER_SPIN * self._size, _LEAST_SWEEPS * sweep_work(spins)), _MOST_WORK)
            best.offer(ground_state(spins, best.found.state, work, self._rng), "annealing")
            yield
        self._bound(effort * entries_for(soft) / 2)
        yield
        is_glass = spins and 2 * abs(spins.fields).mean() < np.sqrt(2 * (spins.couplings**2).sum() / self._size)
        if not is_glass:
            yield from self._prove(effort * _PROOF_WORK / 30)
            work = effort * min(_ANNEALING_SWEEPS * Annealer.sweep_work(soft), _MOST_ANNEALING)
            for _ in range(_ANNEALING_RUNS):
                fuse(best, soft, self._annealer.run(work, self._rng), "annealing")
                yield
        patience = 1 + int(effort * (2 if is_glass else 20))
        improve(best, soft, self._neighbourhoods, patience, 20 * patience)
        yield
        yield from self._prove(effort * _PROOF_WORK)
        if self._seconds:
            self._rate = effort / max(began - seconds_left(), 1e-3)

    def _through_groups(self) -> Iterator[None]:
        if not (self._spins and (groups := one_hot_groups(self._spins))):
            return
        best, inner = self._best, Incumbent(groups.potentials)
        try:
            solve(inner, None, int(self._rng.integers(2**62)))
        finally:
            best.offer(groups.binary(inner.found.state), f"{inner.found.source} within one-hot groups")
        if groups.holds_a_mode:
            reached = weigh(best.potentials, groups.binary(inner.found.state))[0]
            best.limit(reached + (0 if inner.is_proved else inner.gap), f"{inner.bound.source} within one-hot groups")
        yield

    def _bound(self, entries: float) -> None:
        best = self._best
        tree = tree_within(best.potentials.structure, self._order, entries)
        if tree.entries.sum() <= entries:
            bound = MaximumBound(tree, best.potentials, np.ones(self._size, np.bool_))
            bound.cool(self._spread, int(min(entries / _ENTRIES_PER_BUCKET / len(tree.variables), _MATCHING_PASSES)))
            best.limit(bound.bound, "mini-buckets")
            best.offer(bound.decode(), "mini-buckets")

    def _prove(self, work: float) -> Iterator[None]:
        best = self._best
        is_hopeless = self._spins and best.gap > _HOPELESS_GAP * self._spread
        if not is_hopeless and self._entries <= min(work, _MOST_COPIED) and self._proves and toulbar.is_installed():
            toulbar.branch_and_bound(best, int(work / self._entries * 30) + 1)
            yield

    def _copied(self, potentials: Potentials) -> Problem:
        return Problem(potentials.fields, potentials.factors.copied(potentials.fields.lengths))

    @cached_property
    def _entries(self) -> float:
        return float(table_sizes(self._soft.fields.lengths, self._scopes).sum() + len(self._soft.fields.values))

    @cached_property
    def _ranges(self) -> Floats:
        lows, tops = extremes(self._best.potentials)
        return tops - lows

    @cached_property
    def _spread(self) -> float:
        return typical_range(self._best.potentials)

    @cached_property
    def _spins(self) -> Spins | None:
        is_binary = self._is_pairwise and (self._soft.fields.lengths == 2).all()
        return as_spins(self._copied(self._soft)) if is_binary and not self._has_zeros else None

    @cached_property
    def _arcs(self) -> Arcs:
        return Arcs.between(self._scopes.values, self._size)

    @cached_property
    def _dual(self) -> DualAscent:
        return DualAscent(self._soft, self._arcs)

    @cached_property
    def _annealer(self) -> Annealer:
        return Annealer(self._soft)

    @cached_property
    def _neighbourhoods(self) -> Neighbourhoods:
        return Neighbourhoods(self._soft, self._rng)
