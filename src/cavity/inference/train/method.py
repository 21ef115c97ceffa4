"""The method `train`."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from cavity.errors import TooLarge
from cavity.inference.attempts import Attempt, Refinable, refine, worst_error
from cavity.inference.problem import Problem, Run, Solution
from cavity.inference.train import sweeps
from cavity.inference.train.draws import draw
from cavity.inference.train.gauge import balanced
from cavity.inference.train.layers import Layers
from cavity.inference.train.schedule import may_be_flat, schedule
from cavity.model.checks import require_count, require_number
from cavity.numerics.arrays import Floats, Ragged
from cavity.numerics.memory import fits_in_memory, require_memory

_BONDS = (8, 16, 32, 48, 64, 96, 128, 192, 256, 384, 512)
# A cut disturbs the marginals in several layers, and log Z by its effect on a whole frontier. These multiples of what
# one layer shows were fitted on glasses and ferromagnets, critical ones among them.
_PER_SPREAD, _PER_LOSS = 8.0, 4.0
_ROUNDING = 1e-14
# Beyond this the two sweeps contradict each other, and the estimates mean nothing.
_MOST_ERROR = 0.02
# With no target of its own, a run that has spent its work is still accepted within so many times `tol`.
_LENIENCE = 100
# After so many bonds in a row that gain nothing, rounding is the limit.
_MOST_STALLS = 2
# Beyond so many variables, drawing the graph is part of the first attempt, at so much work for each.
_QUICK_TO_PLAN, _PLANNING_WORK = 20_000, 20_000
_NOT_FLAT = "This model's graph is far from flat, so train cannot sweep it. Try annealing, or auto."


@dataclass(frozen=True, kw_only=True)
class Train(Refinable):
    """Elimination across a nearly flat graph, with the function of the frontier kept as a tensor train.

    >>> import cavity
    >>> ferromagnet = cavity.ising(cavity.generators.lattice((30, 30)), beta=0.8)
    >>> round(cavity.infer(ferromagnet, Train(bond=16)).log_z, 6)
    1395.574919
    """

    name = "train"

    bond: int | None = None
    """The largest rank that a cut of the frontier keeps. None raises it from 8 until the target is met."""
    target: float | None = None
    """For the mean error of the marginals; log Z may err by 100 times as much. Missing it is not converging.

    None aims at `tol` and accepts 100 times that. With a bond, None accepts any error that can be estimated.
    """
    work: float = 6e10
    """The most to spend on raising the bond, in counted units of about a nanosecond."""

    def __post_init__(self) -> None:
        require_count(1 if self.bond is None else self.bond, "bond", 1, 4096)
        require_number(self.target or 0, "target", 0, 1)
        require_number(self.work, "work", 0)

    def attempts(self, problem: Problem, run: Run) -> Iterator[Attempt]:
        if not may_be_flat(problem):
            return
        series = _Series(problem)
        for asked in _BONDS if self.bond is None else [self.bond]:
            if not series.count and problem.size > _QUICK_TO_PLAN:
                work = sweeps.typical_work(problem, asked) + _PLANNING_WORK * problem.size
            elif series.fits(asked):
                work = sweeps.work(series.layers, asked)
            else:
                return
            yield Attempt(f"train, bond {asked}", work, partial(series.solve, asked))
            if not series.may_gain:
                return

    def solve(self, problem: Problem, run: Run) -> Solution:
        aim = run.tol if self.target is None else self.target
        solution = refine(islice(self.attempts(problem, run), run.max_iterations), aim, self.work)
        if solution is None:
            if not may_be_flat(problem):
                raise TooLarge(_NOT_FLAT)
            # This refuses, and says whether for the graph or for the memory.
            solution = _Series(problem).solve(self.bond or _BONDS[0])
        accepted = self.target if self.target is not None else math.inf if self.bond else _LENIENCE * aim
        if solution.converged and worst_error(solution) > accepted:
            trouble = f"its error at {solution.details} was about {worst_error(solution):.0e}, above {accepted:.0e}"
            return replace(solution, converged=False, trouble=trouble)
        return solution


def train_within(problem: Problem, run: Run, target: float, work: float) -> Solution | None:
    """None unless the graph is flat and this much work meets the target."""
    if not (may_be_flat(problem) and _Series(problem).fits(_BONDS[0])):
        return None
    solution = refine(Train().attempts(problem, run), target, work)
    return solution if solution and solution.converged and worst_error(solution) <= target else None


class _Best(NamedTuple):
    own_error: float
    solution: Solution


class _Series:
    """Contractions at growing bonds, each of which checks the estimates of the next."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self._stalls, self._was_cut, self.count = problem, 0, True, 0
        self.best: _Best | None = None

    @property
    def may_gain(self) -> bool:
        return self._was_cut and self._stalls < _MOST_STALLS

    @cached_property
    def _layers(self) -> Layers | None:
        return None if (dealt := schedule(self._problem)) is None else Layers(self._problem, dealt)

    @property
    def layers(self) -> Layers:
        if self._layers is None:
            raise TooLarge(_NOT_FLAT)
        return self._layers

    @cached_property
    def _balanced(self) -> Problem:
        return balanced(self._problem)

    def _bytes(self, bond: int) -> float:
        return sweeps.memory(self.layers, sweeps.useful_bond(self.layers, bond))

    def fits(self, bond: int) -> bool:
        return self._layers is not None and fits_in_memory(self._bytes(bond))

    def solve(self, bond: int) -> Solution:
        """The best solution so far, which on a very cold model is not always the last."""
        require_memory(self._bytes(bond), f"A train of bond {bond}", "Use a smaller bond, or the method auto.")
        problem, bond = self._balanced, sweeps.useful_bond(self.layers, bond)
        found = sweeps.sweep_both_ways(problem, self.layers, bond)
        error, before = _own_error(found, problem.size), self.best
        self.count, self._stalls, self._was_cut = self.count + 1, self._stalls + 1, found.was_cut
        if before is None or error < before.own_error:
            self.best, self._stalls = _Best(error, self._solution(problem, bond, found, error)), 0
        assert self.best is not None
        return replace(self.best.solution, iterations=self.count)

    def _solution(self, problem: Problem, bond: int, found: sweeps.Contraction, error: float) -> Solution:
        is_sound, factor_error = error <= _MOST_ERROR, error
        log_z_error = float(np.abs(found.losses).sum()) / 2 + _ROUNDING * (1 + abs(found.log_z))
        if is_sound and self.best is not None and (before := self.best.solution).log_z is not None:
            # The change is the last bond's error, and this one's is less in proportion.
            gain = error / self.best.own_error
            error = max(error, gain * _distance(found.marginals, before.marginals))
            factor_error = max(factor_error, gain * _distance(found.factor_marginals, before.factor_marginals))
            log_z_error = max(log_z_error, gain * abs(found.log_z - before.log_z))
        return Solution(
            method=Train.name,
            details=f"bond {bond}",
            marginals=_as_probabilities(problem.fields.holding(found.marginals)),
            factor_marginals=_as_probabilities(problem.factors.log_tables.holding(found.factor_marginals)),
            log_z=float(found.log_z) if is_sound else None,
            covariances=partial(_covariances, problem, self.layers, bond, found.marginals),
            converged=is_sound,
            trouble="" if is_sound else "its two sweeps disagreed: the bond is too small, or the model too cold",
            error_estimate=min(error, 0.5),
            factor_error_estimate=min(factor_error, 0.5),
            log_z_error=log_z_error if is_sound else None,
            draw=partial(draw, problem, self.layers, bond),
        )


def _own_error(found: sweeps.Contraction, size: int) -> float:
    if not math.isfinite(found.log_z):
        return math.inf
    return float(max(_PER_SPREAD * found.spread, _PER_LOSS * np.abs(found.losses).sum() / max(size, 1), _ROUNDING))


def _distance(ours: Floats, theirs: Floats) -> float:
    return float(np.abs(ours - theirs).sum() / max(len(ours), 1))


def _as_probabilities(tables: Ragged) -> Floats:
    """A cut train can dip below zero."""
    clipped = tables.holding(tables.values.clip(0))
    clipped.values[tables.spread(clipped.reduce(np.add) == 0)] = 1.0
    return clipped.values / tables.spread(clipped.reduce(np.add))


def _covariances(problem: Problem, layers: Layers, bond: int, marginals: Floats, variable: int) -> Floats:
    """Doubling the weight of x_i = s moves p(x_j) by exactly their covariance over 1 + p(x_i = s)."""
    fields, rows = problem.fields, []
    for state in range(fields.starts[variable] + 1, fields.starts[variable + 1]):
        tilted = fields.holding(fields.values.copy())
        tilted.values[state] += math.log(2)
        moved = sweeps.sweep_both_ways(Problem(tilted, problem.factors), layers, bond).marginals
        rows.append((moved - marginals) * (1 + marginals[state]))
    return np.array([-sum(rows), *rows])
