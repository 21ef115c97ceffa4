"""Couplings and fields in closed form, from the means m and the covariance C. Sums run over a spin's links."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import linalg

from cavity.errors import InputError, NotConverged
from cavity.learning.networks.task import Estimate, Settings, Task
from cavity.numerics.arrays import Flags, Floats
from cavity.numerics.fixed_point import FixedPoint, Iteration, StepRejected, find_fixed_point, try_in_turn

_OTHERWISE = "Use a larger pseudocount, or the method pseudolikelihood."


class _Terms:
    def __init__(self, task: Task, settings: Settings) -> None:
        self._task, self._method, self.links = task, settings.method, task.links
        self._moments = task.moments.softened(settings.pseudocount, 1 / (1 + 2 * settings.l2))
        self.m, self.variances = self._moments.means, 1 - self._moments.means**2
        self.free_fields, self.degrees = np.arctanh(self.m), self.links.sum(axis=1)
        self.covariance = self._moments.covariance * self.links + np.diag(self.variances)

    @cached_property
    def precision(self) -> Floats:
        """C^-1; on a known graph, the matrix on it whose inverse equals C there."""
        deviations = np.outer(np.sqrt(self.variances), np.sqrt(self.variances))
        if self._task.rows <= len(self.m) and self._task.is_complete:
            raise InputError(
                f"There are too few rows for {self._method}: {self._task.rows:,.0f}, for {len(self.m):,} variables. "
                "Use the method pseudolikelihood or auto."
            )
        correlation = self.covariance / deviations
        try:
            return (
                _inverse(correlation) if self._task.is_complete else _completion(correlation, self.links)
            ) / deviations
        except StepRejected:
            twins = self._task.named_pairs(abs(correlation) > 1 - 1e-9)
            cause = f"the pairs {twins} are copies" if twins else "some columns follow from others"
            raise InputError(f"The covariance matrix has no inverse: {cause}. {_OTHERWISE}") from None

    @cached_property
    def pairs(self) -> tuple[Floats, Floats]:
        """Each pair's coupling on its own (5.28), and the sum of the fields that a spin has in its pairs (5.29)."""
        self._task.require_seen(self._moments, _OTHERWISE)
        up_up, up_down, down_down = (
            np.log(np.where(self.links, self._moments.pair_probabilities(*states), 1.0))
            for states in ((1, 1), (1, -1), (-1, -1))
        )
        return (up_up + down_down - (up_down + up_down.T)) / 4, (up_up - down_down + up_down - up_down.T).sum(
            axis=1
        ) / 4

    def root(self, squares: Floats) -> Floats:
        self.require_real(squares < 0)
        return np.sqrt(np.where(self.links, squares, 1.0))

    def require_real(self, failing: Flags) -> None:
        if pairs := self._task.named_pairs(failing):
            raise InputError(f"{self._method} has no real solution for the pairs {pairs}. Use sessak-monasson or auto.")


def _inverse(matrix: Floats) -> Floats:
    factor, failed = linalg.lapack.dpotrf(matrix)
    if failed or factor.diagonal().min() < 1e-6:
        raise StepRejected
    upper = np.triu(linalg.lapack.dpotri(factor)[0])
    return upper + np.triu(upper, 1).T


def _bethe_sum(covariance: Floats, links: Flags) -> Floats:
    """B[X]: the inverse blocks of the pairs, less degree - 1 times those of the single spins."""
    own = covariance.diagonal()
    determinants = np.where(links, np.outer(own, own) - covariance**2, np.inf)
    return np.diag((own / determinants).sum(axis=1) - (links.sum(axis=1) - 1) / own) - covariance / determinants


def _completion(correlation: Floats, links: Flags) -> Floats:
    """By the loop correction's own step, K <- K + B[C] - B[K^-1]."""
    if (abs(correlation[links]) > 1 - 1e-9).any():
        raise StepRejected
    on_pattern, wanted = np.nonzero(links | np.eye(len(links), dtype=np.bool_)), _bethe_sum(correlation, links)
    precision = np.eye(len(links))

    def step(state: Floats) -> tuple[Floats, float]:
        precision[on_pattern] = state
        covariance = _inverse(precision)
        change = float(abs(covariance - correlation)[on_pattern].max())
        return state + (wanted - _bethe_sum(covariance, links))[on_pattern], change

    def attempt(damping: float, left: int) -> FixedPoint:
        plan = Iteration("Completing the covariance", 1e-12, left, 100, 10, damping)
        return find_fixed_point(step, np.eye(len(links))[on_pattern], plan)

    if try_in_turn(attempt, (0.0, 0.8), 4000).converged:
        return precision
    raise NotConverged(f"No Gaussian on this graph was found to have these correlations. {_OTHERWISE}")


def mean_field(terms: _Terms) -> Estimate:
    """J = -C^-1 and h = atanh m - J m."""
    J = -terms.precision * terms.links
    return Estimate(J, terms.free_fields - J @ terms.m)


def tap(terms: _Terms) -> Estimate:
    """(5.23), rationalised so that m = 0 is no special case, and (5.24)."""
    c, m = terms.precision * terms.links, terms.m
    J = -2 * c / (1 + terms.root(1 - 8 * np.outer(m, m) * c))
    return Estimate(J, terms.free_fields - J @ m + m * (J**2 @ terms.variances))


def independent_pair(terms: _Terms) -> Estimate:
    """(5.28) and (5.31)."""
    J, fields = terms.pairs
    return Estimate(J, fields - (terms.degrees - 1) * terms.free_fields)


def bethe(terms: _Terms) -> Estimate:
    """(5.37) and (5.34) rationalised, with h_i = atanh m_i - sum_j atanh f(m_j, m_i, t_ij); (5.38) has a stray t."""
    c, own, other = terms.precision * terms.links, terms.m[:, None], terms.m
    b = np.sqrt(1 + 4 * np.outer(terms.variances, terms.variances) * c**2) - 2 * np.outer(other, other) * c
    t = -2 * c / (b + terms.root(b**2 - 4 * c**2))
    f = (
        2
        * t
        * (other - t * own)
        / (1 - t**2 + terms.root((1 - t**2) ** 2 - 4 * t * (other - t * own) * (own - t * other)))
    )
    terms.require_real((abs(t) >= 1) | (abs(f) >= 1))
    return Estimate(np.arctanh(t), terms.free_fields - np.arctanh(f).sum(axis=1))


def _pairs_less_cavities(terms: _Terms, scales: Floats) -> Estimate:
    """(5.61) and (5.63), for the Gaussian with the mean m and the covariance scales_i C_ij scales_j."""
    (J, fields), m, outer = terms.pairs, terms.m, np.outer(scales, scales)
    sigma, precision = terms.covariance * outer, terms.precision / outer
    loops = _bethe_sum(sigma, terms.links) - precision
    return Estimate(J + loops * terms.links, fields - loops @ m - (terms.degrees - 1) * m / sigma.diagonal())


def expectation_propagation(terms: _Terms) -> Estimate:
    """(5.67) and (5.68)."""
    return _pairs_less_cavities(terms, np.ones(len(terms.m)))


def sessak_monasson(terms: _Terms) -> Estimate:
    """(5.41) and (5.72): the inverse of `bethe-lr`."""
    J, h, *_ = expectation_propagation(terms)
    return Estimate(J, h + (terms.degrees - 1) * (terms.m / terms.variances - terms.free_fields))


def density_consistency(terms: _Terms) -> Estimate:
    """(5.69) and (5.70), where the Gaussian's variances are m / atanh m."""
    variances = np.divide(terms.m, terms.free_fields, out=np.ones_like(terms.m), where=terms.m != 0)
    return _pairs_less_cavities(terms, np.sqrt(variances / terms.variances))


CLOSED_FORMS: dict[str, Callable[[_Terms], Estimate]] = {
    "mf": mean_field,
    "tap": tap,
    "independent-pair": independent_pair,
    "bethe": bethe,
    "sessak-monasson": sessak_monasson,
    "ep": expectation_propagation,
    "dc": density_consistency,
}


def closed_form(task: Task, settings: Settings) -> Estimate:
    return CLOSED_FORMS[settings.method](_Terms(task, settings))
