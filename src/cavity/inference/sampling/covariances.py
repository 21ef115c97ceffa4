"""Covariances of distant variables, for a solution that can draw joint states."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from cavity.inference.problem import Problem
from cavity.numerics.arrays import Floats, Ints

_DRAWS = (100, 40_000)
_MOST_DRAWN_STATES = 2e7


@dataclass(frozen=True)
class FromDraws:
    problem: Problem
    draw: Callable[[int, np.random.Generator], Ints]
    seed: int

    @cached_property
    def _states(self) -> Ints:
        """Numbered as in the flat marginals."""
        count = int(np.clip(_MOST_DRAWN_STATES / self.problem.size, *_DRAWS))
        return self.draw(count, np.random.default_rng(self.seed)) + self.problem.fields.starts[:-1]

    def __call__(self, variable: int) -> Floats:
        starts, states = self.problem.fields.starts, self._states
        own = range(starts[variable], starts[variable + 1])
        joint = np.array([np.bincount(states[states[:, variable] == x].ravel(), minlength=starts[-1]) for x in own])
        marginals = joint.sum(axis=0) / len(states)
        return joint / len(states) - np.outer(marginals[own], marginals)
