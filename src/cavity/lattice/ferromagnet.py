"""States, branches and critical points of p ~ exp(beta (sum_<ij> s_i s_j + h sum_i s_i))."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq, minimize_scalar

from cavity.errors import InputError, NotConverged, TooLarge
from cavity.lattice.closures import CLOSURES, Conditions
from cavity.lattice.greens import BONDS, Green
from cavity.model.checks import one_of, require_count, require_number
from cavity.numerics.arrays import Flags, Floats, read_only

_MOST_DIMENSIONS, _MOST_SIDE, _MOST_SUMMED_SITES = 1000, 10_000, 2_100_000
# y = atanh m stays above 0, where DC's variance is 0 / 0, and below where exp(2 y) overflows.
_LEAST_Y, _MOST_Y, _LEAST_LOGIT = 1e-7, 300.0, -690.0
_LOGITS = np.append(np.linspace(_LEAST_LOGIT, -12, 20), np.arange(-11.75, 60, 0.125))
_YS = np.concatenate(
    [np.geomspace(_LEAST_Y, 0.05, 80), np.linspace(0.05, 3, 200)[1:], np.geomspace(3, _MOST_Y, 60)[1:]]
)


class State(NamedTuple):
    magnetization: float
    correlation: float
    """<s_i s_j> - m^2, between neighbours."""
    stable: bool
    """Whether m rises with the field."""


class Branch(NamedTuple):
    """States at zero field, in order along a curve."""

    beta: Floats
    magnetization: Floats
    correlation: Floats
    stable: Flags
    r: Floats
    """The thesis's normalised coupling of the Gaussian."""


class Critical(NamedTuple):
    """Each is None where there is no transition."""

    beta_p: float | None
    """The largest beta with a stable unmagnetised state."""
    beta_m: float | None
    """The least with a stable magnetised one."""


class Ferromagnet:
    """
    Args:
        lattice: The dimension of a hypercubic lattice, or "triangular", "bcc" or "fcc".
        side: The number of cells along each periodic axis. None is infinite.
        closure: "dc", "variance" (3.54), "ep" (3.55), "univariate-ep", "bethe" or "mean-field".

    >>> round(Ferromagnet(3).critical().beta_p, 6)
    0.222223
    """

    def __init__(self, lattice: int | str = 3, side: int | None = None, closure: str = "dc") -> None:
        if isinstance(lattice, str):
            self.kind = one_of(lattice, BONDS, "lattice")
            self.dimension = BONDS[self.kind].shape[1]
        else:
            require_count(lattice, "The dimension", 1, _MOST_DIMENSIONS)
            self.kind, self.dimension = "hypercubic", int(lattice)
        if side is not None:
            require_count(side, "side", 3, _MOST_SIDE)
            if self.kind in BONDS and side**self.dimension > _MOST_SUMMED_SITES:
                raise TooLarge(
                    f"A finite {self.kind} lattice may have {_MOST_SUMMED_SITES:,} sites. Leave out the side."
                )
        self.side, self.closure = side, one_of(closure, CLOSURES, "closure")
        self._green = Green(self.kind, self.dimension, side)
        self.neighbours = self._green.neighbours
        self._logits = np.append(_LOGITS[self._green.most_logit > _LOGITS], self._green.most_logit)

    @property
    def description(self) -> str:
        return f"{self.kind}, d = {self.dimension}, " + (f"side {self.side}" if self.side else "infinite")

    def _at(self, y: Floats | float, logit: Floats | float) -> Conditions:
        with np.errstate(over="ignore", invalid="ignore"):
            return CLOSURES[self.closure](np.asarray(y), self._green.at(np.asarray(logit)), self.neighbours)

    def _first_root(self, excess: Callable[[Conditions], Floats], y: Floats) -> Floats:
        """For each y, the least logit of x at which `excess` rises to 0, or NaN."""
        rows, logits = np.arange(len(y)), np.broadcast_to(self._logits, (len(y), len(self._logits)))
        low, high = np.full((2, len(y)), np.nan)
        # A peak may rise above 0 between two points of the grid, so look closer around the highest.
        for _ in range(3):
            values = np.nan_to_num(excess(self._at(y[:, None], logits)), nan=-np.inf)
            first, top, last = (values >= 0).argmax(axis=1), values.argmax(axis=1), logits.shape[1] - 1
            is_new = np.isnan(high) & (values[rows, first] >= 0)
            low[is_new], high[is_new] = logits[rows, (first - 1).clip(0)][is_new], logits[rows, first][is_new]
            logits = np.linspace(logits[rows, (top - 1).clip(0)], logits[rows, (top + 1).clip(0, last)], 33, axis=1)
        for _ in range(52):
            middle = (low + high) / 2
            is_past = excess(self._at(y, middle)) >= 0
            low, high = np.where(is_past, low, middle), np.where(is_past, middle, high)
        return high

    def _is_stable(self, y: Floats, logit: Floats) -> Flags:
        """beta rises with x, and at constant beta the field rises with m (C.6)."""
        along_y = np.subtract(self._at(y * (1 + 1e-4), logit)[:2], self._at(y * (1 - 1e-4), logit)[:2])
        along_x = np.subtract(self._at(y, logit + 1e-4)[:2], self._at(y, logit - 1e-4)[:2])
        return (
            (along_x[0] >= 0)
            & (along_y[1] * along_x[0] >= along_y[0] * along_x[1])
            & ((y > _LEAST_Y) | (along_y[1] > 0))
        )

    def _branch(self, y: Floats, logit: Floats) -> Branch:
        beta, _, pearson = self._at(y, logit)
        magnetization, r = np.tanh(y) * (y > _LEAST_Y), -self._green.at(logit).x
        return Branch(*map(read_only, (beta, magnetization, pearson / np.cosh(y) ** 2, self._is_stable(y, logit), r)))

    def paramagnetic(self) -> Branch:
        """m = 0, from beta = 0 for as long as the Gaussian exists (4.57)."""
        logits = np.append(np.log(np.arange(1, 200) / np.arange(199, 0, -1)), np.linspace(5.4, 14, 60))
        logits = logits[logits <= self._green.most_logit]
        return self._branch(np.full(len(logits), _LEAST_Y), logits)

    def _magnetised_at(self, y: Floats) -> Branch:
        return self._branch(y, self._first_root(lambda at: -at.field, y))

    @cached_property
    def _magnetised(self) -> tuple[Floats, Branch]:
        ys = _YS[(_YS > 2e-3) & (_YS < 6)]
        branch = self._magnetised_at(ys)
        exists = branch.beta > 1e-12
        return ys[exists], Branch(*(read_only(values[exists]) for values in branch))

    def magnetised(self) -> Branch:
        """m > 0, in order of m, with the unstable part."""
        return self._magnetised[1]

    def critical(self) -> Critical:
        if self.neighbours == 2 and (self.closure == "bethe" or (self.closure == "dc" and self.side is None)):
            return Critical(None, None)
        return Critical(self._beta_p(), self._beta_m())

    def _beta_p(self) -> float | None:
        """Where the susceptibility diverges, or else the largest beta that the Gaussian reaches."""
        if self.closure in ("bethe", "mean-field"):
            return math.atanh(1 / (self.neighbours - 1)) if self.closure == "bethe" else 1 / self.neighbours
        betas = self._at(_LEAST_Y, self._logits).beta
        if (top := int(betas.argmax())) == len(betas) - 1 and betas[-1] > betas[-9] + 1e-6:
            return None
        bounds = self._logits[top - 1], self._logits[min(top + 1, len(betas) - 1)]
        return -float(minimize_scalar(lambda logit: -self._at(_LEAST_Y, logit).beta, bounds=bounds).fun)

    def _beta_m(self) -> float | None:
        """Where the magnetised branch becomes stable. From three dimensions up that is its least beta (C.5)."""
        ys, branch = self._magnetised
        if not branch.stable.any():
            return None
        if (first := int(np.argmin(np.where(branch.stable, branch.beta, np.inf)))) == 0:
            return self._beta_p()
        for _ in range(4):
            ys = np.linspace(ys[max(first - 1, 0)], ys[min(first + 1, len(ys) - 1)], 33)
            branch = self._magnetised_at(ys)
            first = int(np.argmin(np.where(branch.stable, branch.beta, np.inf)))
        return float(branch.beta[first])

    def states(self, beta: float, field: float = 0.0) -> list[State]:
        """Every solution whose Gaussian is joined to that at beta = 0: stable ones first, and most aligned first."""
        require_number(beta, "beta", 0, 100)
        require_number(field, "field")
        target = beta * abs(field)
        if beta * self.neighbours + target > 0.9 * _MOST_Y:
            raise InputError(
                f"beta (neighbours + |field|) must be under {0.9 * _MOST_Y:g}. The spins are frozen by then."
            )

        def logits(y: Floats) -> Floats:
            return self._first_root(lambda at: at.beta - beta, y)

        def fields(y: Floats) -> Floats:
            return self._at(y, logits(y)).field

        ys = self._with_edges(_YS, logits)
        on_grid, found = fields(ys), []
        # The field is odd in m, and linear below the least y.
        if abs(on_grid[0]) >= target:
            found.append((_LEAST_Y, _LEAST_Y * target / (on_grid[0] or 1)))
        for sign in (1, -1):
            excess = on_grid - sign * target
            for k in np.flatnonzero(np.sign(excess[:-1]) * np.sign(excess[1:]) < 0):
                y = brentq(lambda y, sign=sign: fields(np.array([y]))[0] - sign * target, ys[k], ys[k + 1], xtol=1e-14)
                found.append((y, sign * math.tanh(y)))
        sizes, magnetizations = np.reshape(found, (-1, 2)).T
        branch, direction = self._branch(sizes, logits(sizes)), -1 if field < 0 else 1
        states = map(
            State,
            (direction * magnetizations + 0.0).tolist(),
            branch.correlation.tolist(),
            branch.stable.tolist(),
            strict=True,
        )
        return sorted(states, key=lambda state: (not state.stable, -direction * state.magnetization))

    @staticmethod
    def _with_edges(ys: Floats, logits: Callable[[Floats], Floats]) -> Floats:
        """Finer where the isotherm ends, since a state may lie just inside."""
        for _ in range(5):
            edges = np.flatnonzero(np.diff(np.isnan(logits(ys))))
            ys = np.union1d(ys, np.linspace(ys[edges], ys[edges + 1], 17))
        return ys

    def solve(self, beta: float, field: float = 0.0) -> State:
        """The stable state that is most aligned with the field. Between beta_m and beta_p, m = 0 is stable too."""
        states = self.states(beta, field)
        if not states or not states[0].stable:
            raise NotConverged(
                f"The closure {self.closure} has no stable solution at beta = {beta:g} and field {field:g} on this "
                "lattice. Near a transition in two dimensions, use cavity.infer with the method cvm."
            )
        return states[0]
