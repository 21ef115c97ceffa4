"""L-BFGS for many convex problems at once, one in each row.

SciPy's takes no preconditioner, no single precision and no L1 penalty, and needs the function's value. This one
searches along a line by the slope alone, which keeps its digits when the value has lost them.
"""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cavity.numerics.arrays import Floats
from cavity.numerics.progress import report

# A step may end past the minimum along its line, by this share of the slope that it began with.
_OVERSHOOT = 0.5
_MOST_TRIALS = 25


@dataclass(frozen=True)
class Descent:
    stage: str
    gradient: Callable[[Floats], Floats]
    precondition: Callable[[Floats], Floats]
    """Multiplies by a guess at the inverse Hessian. With an L1 penalty it must be diagonal."""
    tol: float
    """A row is done when no step would move any of its entries by more."""
    l1: Floats | None = None
    """The weight of each entry's absolute value."""
    max_iterations: int = 500
    longest_step: float = 2.0
    depth: int = 10


class Minimum(NamedTuple):
    point: Floats
    converged: bool
    iterations: int


def _dot(a: Floats, b: Floats) -> Floats:
    return np.vecdot(a, b)[:, None]


def _ratio(a: Floats, b: Floats, otherwise: float) -> Floats:
    return np.divide(a, b, out=np.full_like(a, otherwise), where=b > np.finfo(b.dtype).tiny ** 0.5)


def _largest(values: Floats) -> Floats:
    return np.maximum(values.max(axis=1, initial=0), -values.min(axis=1, initial=0))[:, None]


class _Curvature:
    def __init__(self, plan: Descent) -> None:
        self._precondition = plan.precondition
        self._pairs: deque[tuple[Floats, Floats, Floats]] = deque(maxlen=plan.depth)
        self._scale: Floats | float = 1.0

    def learn(self, step: Floats, change: Floats) -> None:
        overlap = _dot(step, change)
        self._pairs.append((step, change, _ratio(np.ones_like(overlap), overlap, 0.0)))
        self._scale = np.where(overlap > 0, _ratio(overlap, _dot(change, self._precondition(change)), 1.0), 1.0)

    def direction(self, slope: Floats) -> Floats:
        direction, weights, spare = -slope, [], np.empty_like(slope)
        for step, change, inverse in reversed(self._pairs):
            weights.append(inverse * _dot(step, direction))
            direction -= np.multiply(weights[-1], change, out=spare)
        direction = self._precondition(direction)
        direction *= self._scale
        for step, change, inverse in self._pairs:
            direction += np.multiply(weights.pop() - inverse * _dot(change, direction), step, out=spare)
        return direction


def minimise(start: Floats, plan: Descent) -> Minimum:
    point, gradient, curvature, first = start, plan.gradient(start), _Curvature(plan), 0.0
    for iteration in range(plan.max_iterations):
        slope, signs = _steepest(point, gradient, plan.l1)
        direction = curvature.direction(slope)
        if signs is not None:
            direction *= (direction * signs > 0) | (point != 0)
        sizes = _largest(direction)
        worst = float(sizes.max(initial=0))
        if worst <= plan.tol or not math.isfinite(worst):
            return Minimum(point, worst <= plan.tol, iteration)
        first = max(first, worst)
        report(plan.stage, math.log(first / worst) / math.log(first / plan.tol))

        lengths = np.where(sizes > plan.tol, plan.longest_step / np.maximum(sizes, plan.longest_step), 0)
        for _ in range(_MOST_TRIALS):
            step = lengths * direction
            if signs is not None:
                # No entry crosses zero, where the penalty bends.
                step = np.where(((point + step) * signs < 0) & (plan.l1 != 0), -point, step)
            moved = point + step
            new_gradient = plan.gradient(moved)
            change = new_gradient - gradient
            before = _dot(slope, step)
            after = before + _dot(change, step)
            too_far = (after > _OVERSHOOT * abs(before)) & (lengths * sizes > plan.tol)
            if not too_far.any():
                break
            lengths = np.where(too_far, lengths * np.clip(_ratio(-before, after - before, 0.5), 0.1, 0.7), lengths)
        curvature.learn(step, change if signs is None else change * (step != 0))
        point, gradient = moved, new_gradient
    return Minimum(point, False, plan.max_iterations)


def _steepest(point: Floats, gradient: Floats, l1: Floats | None) -> tuple[Floats, Floats | None]:
    """The least subgradient, and the sign that each entry has or is about to take."""
    if l1 is None:
        return gradient, None
    slope = np.where(point != 0, gradient + l1 * np.sign(point), np.sign(gradient) * np.maximum(abs(gradient) - l1, 0))
    return slope, np.where(point != 0, np.sign(point), -np.sign(slope))
