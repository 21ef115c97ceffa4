"""Learning the unknowns, and averaging the risks over what remains uncertain of them.

Quasi-Newton steps climb log P(tests) + log prior, with a run of BP for each. Around the top, the posterior is taken to
be near a Gaussian, and is integrated on that Gaussian's centre and on two points along each of its axes, with weights
that correct for the difference. Large records get the corners of a simplex one standard deviation out instead.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg import helmert

from cavity.epidemic.disease import Rates
from cavity.epidemic.propagation import Propagation
from cavity.epidemic.unknowns import Gaussian, Unknowns
from cavity.errors import Infeasible
from cavity.numerics.arrays import Floats
from cavity.numerics.progress import quietly, report

_STAGE = "Learning the disease"
# On the way up, rough slopes do.
_ROUGH_TOL, _HEIGHT_ERROR = 1e-2, 1.0
# For a step of the climb, for a point of the rule, and for the first run.
_ROUGH_SWEEPS, _POINT_SWEEPS, _MOST_SWEEPS = 60, 80, 300
# The climb ends when it promises less than this, in log probability. A step is in standard deviations of the prior.
_LEAST_GAIN, _LONGEST_STEP, _MOST_STEPS, _FURTHEST = 0.1, 1.5, 40, 12.0
# The prior's curvature is 1, and records that favour the tails take away only so much of it.
_LEAST_CURVATURE = 0.7
# From this many directed contacts on, the rule is the cheaper one.
_LEAST_LARGE = 1_000_000


class Visit(NamedTuple):
    point: Floats
    rates: Rates
    slopes: Floats
    converged: bool


class Learner:
    def __init__(self, propagation: Propagation, unknowns: Unknowns, max_iterations: int = _MOST_SWEEPS) -> None:
        """A run of BP that the answer cannot do without may take `max_iterations` sweeps."""
        self._propagation, self._unknowns, self._max_iterations = propagation, unknowns, max_iterations
        self._messages, self._is_near, propagation.needs_slopes = propagation.window.network.messages, False, True
        self._is_large = len(self._messages) >= _LEAST_LARGE

    def _visit(self, point: Floats, tol: float, max_iterations: int) -> Visit:
        """Leaves the propagation at this point. Where it fails to converge, the slopes mean nothing."""
        report(_STAGE)
        propagation, unknowns = self._propagation, self._unknowns
        propagation.use(unknowns.rates(point, propagation.window.days))
        with quietly():
            converged = propagation.converge(tol, min(max_iterations, self._max_iterations), self._is_near)
        self._is_near = True
        return Visit(point, propagation.rates, unknowns.slopes(point, propagation) - point, converged)

    def _try(self, point: Floats, tol: float = _ROUGH_TOL, max_iterations: int = _ROUGH_SWEEPS) -> Visit:
        """Far out, contacts become certain to transmit, and the tests may then be impossible."""
        try:
            return self._visit(point, tol, max_iterations)
        except Infeasible:
            self._propagation.beliefs.infections[:] = self._propagation.beliefs.log_z[:] = 0
            return Visit(point, self._propagation.rates, 0 * point, False)

    def _height(self, point: Floats) -> float:
        return self._propagation.log_likelihood() - point @ point / 2

    def climb(self, guess: Gaussian) -> tuple[Visit, Floats]:
        """The top and a guess of the precision there."""
        here, reach = self._visit(guess.mean, _ROUGH_TOL, _MOST_SWEEPS), _LONGEST_STEP
        height, kept = self._height(guess.mean), self._messages.copy()
        # A steep slope in the log of a rate comes with as much curvature.
        precision = guess.precision + np.diag(abs(here.slopes))
        for _ in range(_MOST_STEPS):
            step = _newton_step(precision, here.slopes, reach)
            step = (here.point + step).clip(-_FURTHEST, _FURTHEST) - here.point
            if step @ here.slopes < _LEAST_GAIN:
                break
            there = self._try(here.point + step)
            reach = float(np.linalg.norm(step)) / 3
            if not there.converged:
                self._propagation.restore(kept)
                continue
            precision = _updated(precision, step, here.slopes - there.slopes)
            # Slopes judge a short step more exactly than heights do.
            rise, by_slopes = self._height(there.point) - height, step @ (here.slopes + there.slopes) / 2
            is_short = step @ here.slopes < _HEIGHT_ERROR
            if by_slopes > 0 if is_short or abs(rise) < _HEIGHT_ERROR else rise > 0:
                here, height, reach, kept[:] = there, height + rise, min(9 * reach, _LONGEST_STEP), self._messages
        return here, precision

    def gaussian(self, guess: Gaussian) -> Gaussian:
        """Laplace's, with the curvature measured by a step along each axis, unless the records are large."""
        top, precision = self.climb(guess)
        guess, visits, kept = Gaussian(top.point, _with_floor(precision)), [top], self._messages.copy()
        if self._is_large:
            return guess
        for step in guess.axes:
            visits.append(self._try(top.point + step))
            self._propagation.restore(kept, has_failed=not visits[-1].converged)
        precision = measured(guess, visits)
        return Gaussian(top.point + _newton_step(precision, top.slopes, _LONGEST_STEP / 3), precision)

    def around(self, gaussian: Gaussian, tol: float) -> Iterator[tuple[Visit, float]]:
        """The points of the rule, each with the log of its weight but for P(tests).

        The centre comes first, and its messages are those that stay.
        """
        count, centre = len(gaussian.mean), gaussian.mean
        if self._is_large:
            offsets, log_centre = helmert(count + 1).T * np.sqrt(1 + 1 / count), 0.0
        else:
            offsets, log_centre = np.sqrt(count + 1) * np.kron(np.eye(count), [[1], [-1]]), np.log(2)
        yield self._visit(centre, tol, self._max_iterations), log_centre - centre @ centre / 2
        kept = self._messages.copy()
        for offset, point in zip(offsets, centre + offsets @ gaussian.axes, strict=True):
            visit = self._try(point, tol, _POINT_SWEEPS if tol > _ROUGH_TOL / 10 else self._max_iterations)
            yield visit, (offset @ offset - point @ point) / 2
            self._propagation.restore(kept, has_failed=not visit.converged)


def measured(guess: Gaussian, visits: list[Visit]) -> Floats:
    """The precision that fits their slopes by least squares. The guess stands in directions that they leave out."""
    sound = [visit for visit in visits if visit.converged] or visits[:1]
    points, slopes = np.array([visit.point for visit in sound]), np.array([visit.slopes for visit in sound])
    steps = points - points.mean(axis=0)
    surplus = np.linalg.lstsq(steps, slopes.mean(axis=0) - slopes - steps @ guess.precision, rcond=1e-9)[0]
    # Slopes along a narrow axis are far less exact than along a wide one, so each pair is weighed by its widths.
    curvatures, directions = np.linalg.eigh(guess.precision)
    surplus = directions.T @ surplus @ directions * (curvatures[:, None] / np.add.outer(curvatures, curvatures))
    return _with_floor(guess.precision + directions @ (surplus + surplus.T) @ directions.T)


def _updated(precision: Floats, step: Floats, fall: Floats) -> Floats:
    """BFGS, with Powell's damping to keep it positive."""
    expected = precision @ step
    if (ratio := (fall @ step) / (expected @ step)) < 0.2:
        fall = expected + (fall - expected) * 0.8 / (1 - ratio)
    return precision + np.outer(fall, fall) / (fall @ step) - np.outer(expected, expected) / (expected @ step)


def _with_floor(precision: Floats) -> Floats:
    curvatures, directions = np.linalg.eigh(precision)
    return directions * curvatures.clip(_LEAST_CURVATURE) @ directions.T


def _newton_step(precision: Floats, slopes: Floats, reach: float) -> Floats:
    """With the precision raised until the step is within reach."""
    extra = 0.0
    while np.linalg.norm(step := np.linalg.solve(precision + extra * np.eye(len(slopes)), slopes)) > reach:
        extra = 1.3 * extra + 0.1
    return step
