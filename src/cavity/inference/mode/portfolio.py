"""Which solvers a model's structure calls for, in what order, and for how long. Work is in about nanoseconds."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import cycle, islice

import numpy as np

from cavity.errors import Infeasible
from cavity.inference.buckets.numbers import Potentials
from cavity.inference.buckets.passes import bytes_needed
from cavity.inference.exact.elimination import Elimination
from cavity.inference.mode import cuts, toulbar
from cavity.inference.mode.annealing import Annealer
from cavity.inference.mode.flow import Arcs
from cavity.inference.mode.incumbent import Incumbent, extremes, start, typical_range, until
from cavity.inference.mode.mini_buckets import MaximumBound, tree_within
from cavity.inference.mode.neighbourhoods import Neighbourhoods, entries_for, fuse, improve, narrow_order
from cavity.inference.mode.objective import weigh
from cavity.inference.mode.one_hot import Groups, one_hot_groups
from cavity.inference.mode.solve import LARGE, limits, plan, solve
from cavity.inference.mode.spins import ground_state, sweep_work
from cavity.inference.mode.trws import DualAscent
from cavity.inference.problem import Problem
from cavity.inference.reduction.constraints import CONTRADICTION, find_state
from cavity.inference.spins import Spins, as_spins
from cavity.model.factors import table_sizes
from cavity.numerics.arrays import Ints
from cavity.numerics.budget import seconds_left
from cavity.numerics.memory import fits_in_memory

_DUAL_ROUNDS, _MOST_DUAL_WORK = 400, 1e10
_IMAGE_ROUNDS, _IMAGE_CYCLES = 24, 4
# An image's search ends once the gap is below this share of the tables' ranges.
_SMALL_GAP = 0.005
# Unless it is a strip, for which one greedy order takes no more entries than this.
_WORTH_PLANNING = 2.0**34
# Many short runs, each renormalised with the best so far, beat a few long ones on planar and Chimera graphs. Cubic and
# complete ones want some long runs. The shortest gets this much for each spin, and at least so many sweeps.
_SPIN_LENGTHS, _SPIN_RUNS = (1, 2, 4, 10), 12
_WORK_PER_SPIN, _LEAST_SPIN_SWEEPS, _MOST_SPIN_WORK = 5e3, 100, 3e10
_ANNEALING_RUNS, _FEWEST_SWEEPS, _SWEEPS, _MOST_ANNEALING = 8, 100, 2000, 1.2e9
_SWEEPS_TO_QUENCH, _MOST_QUENCHING = 10, 6e8
_PATIENCE, _PATIENCE_IN_A_GLASS, _REOPTIMISED_ENTRIES = 20, 2, 3e8
_MATCHING_PASSES = 3
# Visiting a bucket takes as long as this many entries.
_ENTRIES_PER_BUCKET = 40
# Branch and bound runs before the search, after it, and for longest only if that closed this share of the gap.
_PROOF_WORK, _PROMISING = (3e8, 2e9, 1.5e10), 0.1
# Measured on the competition's tasks, for each root of the number of table entries.
_WORK_PER_BACKTRACK = 1200
# It is not tried on a gap of more than so many typical tables' ranges, except on a few spins.
_HOPELESS_FOR_SPINS, _HOPELESS, _FEW_SPINS = 12, 150, 64
_MOST_ELIMINATED = 2.0**42
_MOST_COPIED, _MOST_FACTORS_TO_PROVE = 2**24, 200_000
# About the most that a round takes at the effort of the default, which is 1.
_SECONDS_OF_A_ROUND = 10
# Of the seconds, where a mode may lie outside the groups.
_SHARE_OF_GROUPS = 0.7

_Solver = Callable[[Incumbent, int], None]


def softened(potentials: Potentials) -> Potentials:
    """With each zero so small a weight that a state which has it loses to any that has none."""
    (fields, factors, fixed), (lows, tops) = potentials, extremes(potentials)
    if tops.min() == -np.inf:
        raise Infeasible(CONTRADICTION)
    floor = lows.min() - (2 * (tops - lows).sum() or 1.0)
    soft = factors._replace(log_values=np.maximum(factors.log_values, floor))
    return Potentials(fields.holding(np.maximum(fields.values, floor)), soft, fixed)


class Portfolio:
    """The generators yield wherever the state may have been proved."""

    def __init__(self, best: Incumbent, seconds: float | None, rng: np.random.Generator) -> None:
        self._best, self._seconds, self._rng, potentials = best, seconds, rng, best.potentials
        self._first_effort = min((seconds or math.inf) / _SECONDS_OF_A_ROUND, 1.0)
        self._size, self._scopes = len(potentials.fixed), potentials.factors.scopes
        self._is_pairwise = len(self._scopes.values) == 2 * self._scopes.rows
        self._has_zeros = bool(potentials.factors.log_values.min(initial=0) == -np.inf)
        is_hard = self._has_zeros or potentials.fields.values.min(initial=0) == -np.inf
        self._soft = softened(potentials) if is_hard else potentials

    def run(self, elimination: Elimination | None) -> None:
        for _ in self._stages(elimination):
            if self._best.is_proved:
                return

    def _stages(self, elimination: Elimination | None) -> Iterator[None]:
        best, soft = self._best, self._soft
        expands = self._is_pairwise and cuts.suits_expansion(soft)
        if expands and soft.fields.starts[1] == 2:
            best.settle(cuts.minimum_cut(soft, self._arcs), "minimum cut")
            return
        start(best)
        yield
        is_image = expands and self._size >= LARGE
        if self._is_pairwise:
            rounds = _IMAGE_ROUNDS if is_image else min(_DUAL_ROUNDS, 4 + int(_MOST_DUAL_WORK / self._entries))
            self._dual.run(best, rounds)
            yield
        if expands:
            cuts.expand(best, soft, self._arcs, _IMAGE_CYCLES)
            yield
        if is_image and not self._seconds:
            is_close = best.gap <= _SMALL_GAP * np.ptp(extremes(best.potentials), axis=0).sum()
            if is_close and not narrow_order(best.potentials, _WORTH_PLANNING):
                return
        elimination = elimination or plan(best, self._seconds)
        order = np.append(elimination.order, elimination.sliced)
        if not elimination.obstacle:
            if elimination.entries > _PROOF_WORK[0]:
                yield from self._prove(_PROOF_WORK[0])
                if self._seconds:
                    # For a good state, should the elimination be cut short.
                    yield from self._round(self._first_effort, order)
            best.settle(elimination.mode(best.potentials), "elimination")
            return
        if self._has_zeros and self._entries <= _MOST_COPIED:
            best.offer(find_state(self._copied(best.potentials), soft.fields.values)[0], "constraint search")
            yield
        if self._spins and (groups := one_hot_groups(self._spins)):
            self._search_within(groups)
            if groups.holds_a_mode:
                return
        yield from self._rounds(order)

    def _rounds(self, order: Ints) -> Iterator[None]:
        if not self._seconds:
            yield from self._round(1.0, order)
            gap = self._best.gap
            yield from self._prove(_PROOF_WORK[1])
            if self._best.gap <= (1 - _PROMISING) * gap:
                yield from self._prove(_PROOF_WORK[2])
            return
        effort = self._first_effort
        while True:
            before = seconds_left()
            yield from self._round(effort, order)
            yield from self._prove(effort * _PROOF_WORK[1], patience=effort)
            if self._is_pairwise:
                self._dual.run(self._best, _IMAGE_ROUNDS * math.ceil(effort))
                yield
            if effort > 1:
                exact = replace(limits(None), max_entries=min(effort * limits(None).max_entries, _MOST_ELIMINATED))
                if not (elimination := exact.plan(self._soft.structure)).obstacle:
                    self._best.settle(elimination.mode(self._best.potentials), "elimination")
                    return
            # A run that the deadline cuts short finds little, so the rounds stop growing.
            effort *= float(np.clip(seconds_left() / (before - seconds_left() + 1e-3) / 2, 0.5, 2.0))

    def _round(self, effort: float, order: Ints) -> Iterator[None]:
        best, soft, spins = self._best, self._soft, self._spins
        if spins:
            yield from self._anneal_spins(spins, effort)
        self._bound(order, effort * entries_for(soft) / 2)
        yield
        # Fields as strong as the couplings are the mark of penalties, which single flips do not pass.
        is_glass = spins and 2 * abs(spins.fields).mean() < np.sqrt(2 * (spins.couplings**2).sum() / self._size)
        if not is_glass:
            yield from self._prove(effort * _PROOF_WORK[0])
            yield from self._anneal(effort)
        patience = math.ceil(effort * (_PATIENCE_IN_A_GLASS if is_glass else _PATIENCE))
        improve(
            best, soft, self._neighbourhoods, patience, math.ceil(effort * _REOPTIMISED_ENTRIES / entries_for(soft))
        )
        yield
        if not is_glass:
            yield from self._prove(effort * _PROOF_WORK[1] / 2, effort, toulbar.aim_high)

    def _anneal(self, effort: float) -> Iterator[None]:
        best, soft, sweep = self._best, self._soft, Annealer.sweep_work(self._soft)
        runs = int(np.clip(_MOST_ANNEALING / (_FEWEST_SWEEPS * sweep), 1, _ANNEALING_RUNS))
        for _ in range(runs):
            state = self._annealer.anneal(effort * min(_SWEEPS * sweep, _MOST_ANNEALING / runs), self._rng)
            fuse(best, soft, state, "annealing")
            yield
        quenches = int(effort * min(_MOST_QUENCHING / (_SWEEPS_TO_QUENCH * sweep), len(soft.fields.values)))
        for position in self._rng.integers(len(soft.fields.values), size=quenches).tolist():
            state = self._annealer.quench_around(best.found.state, position, _SWEEPS_TO_QUENCH * sweep, self._rng)
            best.offer(state, "quenching")
            yield

    def _anneal_spins(self, spins: Spins, effort: float) -> Iterator[None]:
        shortest = math.sqrt(effort) * max(_WORK_PER_SPIN * self._size, _LEAST_SPIN_SWEEPS * sweep_work(spins))
        left = effort * _MOST_SPIN_WORK
        for length in islice(cycle(_SPIN_LENGTHS), math.ceil(_SPIN_RUNS * math.sqrt(effort))):
            state = ground_state(spins, self._best.found.state, min(length * shortest, left), self._rng)
            self._best.offer(state, "annealing")
            yield
            if (left := left - length * shortest) < shortest:
                break

    def _search_within(self, groups: Groups) -> None:
        best, inner = self._best, Incumbent(groups.potentials)
        seconds = self._seconds and max(seconds_left() * (1 if groups.holds_a_mode else _SHARE_OF_GROUPS), 1e-3)
        start(inner)
        try:
            with until(seconds):
                solve(inner, seconds, int(self._rng.integers(2**62)))
        finally:
            best.offer(state := groups.binary(inner.found.state), f"{inner.found.source} within one-hot groups")
            if groups.holds_a_mode:
                bound = weigh(best.potentials, state)[0] + (0 if inner.is_proved else inner.gap)
                best.limit(bound, f"{inner.bound.source} within one-hot groups")

    def _bound(self, order: Ints, entries: float) -> None:
        best = self._best
        tree = tree_within(best.potentials.structure, order, entries)
        if tree.entries.sum() <= entries and fits_in_memory(bytes_needed(tree)):
            bound = MaximumBound(tree, best.potentials, np.ones(self._size, np.bool_))
            bound.cool(self._range, int(min(entries / _ENTRIES_PER_BUCKET / len(tree.variables), _MATCHING_PASSES)))
            best.limit(bound.bound, "mini-buckets")
            best.offer(bound.decode(), "mini-buckets")

    def _prove(self, work: float, patience: float = 1.0, solver: _Solver = toulbar.branch_and_bound) -> Iterator[None]:
        best, hopeless = self._best, _HOPELESS_FOR_SPINS if self._spins and self._size > _FEW_SPINS else _HOPELESS
        is_hopeless = best.found.log_weight > -np.inf and best.gap > max(patience, 1) * hopeless * self._range
        is_small = self._entries <= _MOST_COPIED and self._scopes.rows <= _MOST_FACTORS_TO_PROVE
        if is_small and not is_hopeless and toulbar.is_installed():
            solver(best, math.ceil(work / _WORK_PER_BACKTRACK / math.sqrt(self._entries)))
            yield

    def _copied(self, potentials: Potentials) -> Problem:
        return Problem(potentials.fields, potentials.factors.copied(potentials.fields.lengths))

    @cached_property
    def _entries(self) -> float:
        return float(table_sizes(self._soft.fields.lengths, self._scopes).sum() + len(self._soft.fields.values))

    @cached_property
    def _range(self) -> float:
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
