"""Annealing for any factors. Where a move would break one factor, another variable of that factor may give way.

That exchanges two values of a permutation, and passes a penalty or a zero without paying it. Each temperature is the
one at which a set share of the moves that were just tried would pass, so no scale of the model needs to be known.
"""

from typing import NamedTuple

import numpy as np

from cavity.inference.buckets.numbers import Potentials
from cavity.inference.mode.objective import entry_of
from cavity.numerics.arrays import Floats, Ints, Ragged, group_by, row
from cavity.numerics.elementary import exp
from cavity.numerics.jit import inlined, kernel
from cavity.numerics.progress import report
from cavity.numerics.random import uniform

_STEPS = 60
# The shares of the losing moves that pass at first and, for each state of the model, at last.
_FIRST_SHARE, _LAST_SHARE, _LEAST_SHARE = 0.3, 0.05, 1e-4
# Losses are counted by the 11 bits of their exponent and 1 of their mantissa.
_DROPPED_BITS = 51
_LOSSES = ((np.arange(4094) << _DROPPED_BITS) + (1 << _DROPPED_BITS - 1)).view(np.float64)
# A proposal costs as much as this many entries.
_WORK_TO_PROPOSE = 20
_WORK_PER_REPORT = 2e7


class _Walk(NamedTuple):
    soft: Potentials
    mentions: Ragged
    """Each variable's positions among all the scopes."""
    owners: Ints
    strides: Ints
    """The factor of each position, and its stride there."""
    state: Ints
    entries: Ints
    """Of each factor at the state."""
    local: Floats
    """For each state of each variable, the log weight of its field and factors given the others."""
    losses: Ints
    best: Ints
    heights: Floats
    """The log weights of the state and of the best, from that of the start."""


class Annealer:
    def __init__(self, soft: Potentials) -> None:
        scopes, size = soft.factors.scopes, len(soft.fixed)
        state, best, strides, entries = (
            np.zeros(count, np.int64) for count in (size, size, len(scopes.values), scopes.rows)
        )
        mentions, local, losses = group_by(scopes.values, size), soft.fields.values.copy(), np.zeros(4096, np.int64)
        self._walk = _Walk(soft, mentions, scopes.owners(), strides, state, entries, local, losses, best, np.zeros(2))
        self._rounding = 1e-13 * float(np.median(abs(soft.factors.log_values)))

    @staticmethod
    def sweep_work(soft: Potentials) -> float:
        """Of trying each state of each variable once."""
        states = soft.fields.lengths
        return float(states @ (_WORK_TO_PROPOSE + states) + 2 * states[soft.factors.scopes.values].sum())

    def anneal(self, work: float, rng: np.random.Generator) -> Ints:
        """The best state on one way down from a random one."""
        self._begin(rng.integers(self._walk.soft.fields.lengths))
        beta, last = 0.0, max(_LAST_SHARE / len(self._walk.local), _LEAST_SHARE)
        for step, share in enumerate(np.geomspace(_FIRST_SHARE, last, _STEPS)):
            self._stay(beta, work / _STEPS, rng, step / _STEPS)
            beta = self._beta_for(share) or beta
        self._stay(np.inf, work / _STEPS, rng, 1.0)
        return self._walk.best.copy()

    def quench_around(self, state: Ints, position: int, work: float, rng: np.random.Generator) -> Ints:
        """Set the state at this position of the fields, let the neighbours suit it alone, and make no move that loses.

        In a dense model this reaches basins that are too narrow to be found while hot.
        """
        walk, variable = self._walk, self._walk.soft.fields.owner(position)
        self._begin(state)
        walk.state[variable] = position - walk.soft.fields.starts[variable]
        _prepare(walk)
        _pull_of(walk, variable)
        pulls = walk.soft.fields.holding(walk.local)
        self._begin(
            np.where(
                pulls.reduce(np.maximum) > pulls.values[pulls.starts[:-1] + walk.state], pulls.argmax(), walk.state
            )
        )
        self._stay(np.inf, work, rng, None)
        return walk.best.copy()

    def _begin(self, state: Ints) -> None:
        self._walk.state[:] = self._walk.best[:] = state
        self._walk.heights[:] = 0

    def _stay(self, beta: float, work: float, rng: np.random.Generator, done: float | None) -> None:
        self._walk.losses[:] = 0
        # Anew, since a penalty that came and went leaves its rounding behind.
        _prepare(self._walk)
        for _ in range(parts := int(work / _WORK_PER_REPORT) + 1):
            report("Annealing", done)
            _wander(self._walk, beta, int(work / parts), int(rng.integers(2**62)))

    def _beta_for(self, share: float) -> float:
        counts = self._walk.losses[: len(_LOSSES)]
        seen = np.flatnonzero((counts > 0) & (self._rounding + 1e-250 < _LOSSES))
        if not len(seen):
            return 0.0
        losses, counts = _LOSSES[seen], counts[seen] / counts[seen].sum()
        betas = np.geomspace(0.1 / losses[-1], 20 / losses[0], 2 + int(16 * np.log(200 * losses[-1] / losses[0])))
        passing = np.einsum("bl,l->b", np.exp(-np.outer(betas, losses)), counts)
        return float(betas[min(int((passing > share).sum()), len(betas) - 1)])


@inlined
def _states(walk: _Walk, variable: int) -> int:
    return walk.soft.fields.starts[variable + 1] - walk.soft.fields.starts[variable]


@inlined
def _add_line(walk: _Walk, position: int, entry: int, sign: float) -> None:
    """To a variable's local log weights, the line of a table through this entry."""
    variable, stride = walk.soft.factors.scopes.values[position], walk.strides[position]
    first, entry = walk.soft.fields.starts[variable], entry - stride * walk.state[variable]
    for x in range(_states(walk, variable)):
        walk.local[np.uint64(first + x)] += sign * walk.soft.factors.log_values[np.uint64(entry + x * stride)]


@kernel
def _prepare(walk: _Walk) -> None:
    scopes = walk.soft.factors.scopes
    for k in range(len(walk.local)):
        walk.local[k] = walk.soft.fields.values[k]
    for factor in range(len(walk.entries)):
        walk.entries[factor], stride = entry_of(walk.soft, factor, walk.state), 1
        for position in range(scopes.starts[factor + 1] - 1, scopes.starts[factor] - 1, -1):
            walk.strides[position], stride = stride, stride * _states(walk, scopes.values[position])
            _add_line(walk, position, walk.entries[factor], 1.0)


@kernel
def _pull_of(walk: _Walk, variable: int) -> None:
    """Leave in `local` only what this variable's factors give the others."""
    scopes = walk.soft.factors.scopes
    for k in range(len(walk.local)):
        walk.local[k] = 0.0
    for own in row(walk.mentions, variable):
        for position in range(scopes.starts[walk.owners[own]], scopes.starts[walk.owners[own] + 1]):
            if position != own:
                _add_line(walk, position, walk.entries[walk.owners[own]], 1.0)


@inlined
def _move(walk: _Walk, variable: int, new: int) -> int:
    """Returns the work."""
    scopes, first, shift, work = (
        walk.soft.factors.scopes,
        walk.soft.fields.starts[variable],
        new - walk.state[variable],
        0,
    )
    walk.heights[0] += walk.local[first + new] - walk.local[first + walk.state[variable]]
    for mention in range(walk.mentions.starts[variable], walk.mentions.starts[variable + 1]):
        own = walk.mentions.values[mention]
        factor = walk.owners[own]
        old = walk.entries[factor]
        walk.entries[factor] += shift * walk.strides[own]
        for position in range(scopes.starts[factor], scopes.starts[factor + 1]):
            if position != own:
                _add_line(walk, position, old, -1.0)
                _add_line(walk, position, walk.entries[factor], 1.0)
                work += 6 + 2 * _states(walk, scopes.values[position])
    walk.state[variable] = new
    return work


@inlined
def _giving_way(walk: _Walk, variable: int, shift: int, counter: int) -> tuple[int, int, float]:
    """Another variable of the factor that the move hurts most, its best other state after that, and what it gains."""
    values, scopes, hurt, worst = walk.soft.factors.log_values, walk.soft.factors.scopes, -1, 0.0
    for mention in range(walk.mentions.starts[variable], walk.mentions.starts[variable + 1]):
        own = walk.mentions.values[np.uint64(mention)]
        entry = walk.entries[np.uint64(walk.owners[np.uint64(own)])]
        change = values[np.uint64(entry + shift * walk.strides[np.uint64(own)])] - values[np.uint64(entry)]
        hurt, worst = (own, change) if change < worst else (hurt, worst)
    if hurt < 0:
        return variable, 0, -np.inf
    factor = walk.owners[hurt]
    position = scopes.starts[factor] + int(uniform(counter) * (scopes.starts[factor + 1] - scopes.starts[factor] - 1))
    position += position >= hurt
    other, stride = scopes.values[position], walk.strides[position]
    first, old = walk.soft.fields.starts[other], walk.state[other]
    before = walk.entries[factor] - old * stride
    after, choice, top, kept = before + shift * walk.strides[hurt], old, -np.inf, 0.0
    for x in range(_states(walk, other)):
        height = walk.local[np.uint64(first + x)] + values[np.uint64(after + x * stride)]
        height -= values[np.uint64(before + x * stride)]
        kept = height if x == old else kept
        choice, top = (x, height) if height > top and x != old else (choice, top)
    return other, choice, top - kept


@kernel
def _wander(walk: _Walk, beta: float, work: int, counter: int) -> None:
    """Metropolis's rule, for the better of a single move and that move with a variable giving way."""
    size = len(walk.state)
    variable = int(uniform(counter) * size)
    while work > 0:
        variable, counter, work = variable + 1 if variable + 1 < size else 0, counter + 3, work - _WORK_TO_PROPOSE
        first, states, old = walk.soft.fields.starts[variable], _states(walk, variable), walk.state[variable]
        if states == 1:
            continue
        new = int(uniform(counter) * (states - 1))
        new += new >= old
        gain, other, choice, more = walk.local[first + new] - walk.local[first + old], variable, 0, 0.0
        if gain < 0:
            other, choice, more = _giving_way(walk, variable, new - old, counter + 1)
            gain += max(more, 0.0)
            work -= 2 * (walk.mentions.starts[variable + 1] - walk.mentions.starts[variable]) + _states(walk, other)
        if gain < 0:
            walk.losses[np.float64(-gain).view(np.int64) >> _DROPPED_BITS] += 1
            if uniform(counter + 2) >= exp(max(beta * gain, -700.0)):
                continue
        for part in range(1 + (more > 0)):
            work -= _move(walk, other if part else variable, choice if part else new)
        # A copy pays only once moves are rare, or for a small model.
        if walk.heights[0] > walk.heights[1] and (size < 500 or variable == 0):
            work -= _keep(walk)
    if walk.heights[0] > walk.heights[1]:
        _keep(walk)


@inlined
def _keep(walk: _Walk) -> int:
    walk.heights[1] = walk.heights[0]
    for variable in range(len(walk.state)):
        walk.best[variable] = walk.state[variable]
    return len(walk.state) // 4
