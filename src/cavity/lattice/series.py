"""The expansion of DC's critical point in 1 / d, in exact fractions."""

from fractions import Fraction
from math import factorial
from typing import Any

import numpy as np

from cavity.model.checks import require_count

_Series = Any
"""Coefficients from the constant up, in an array of fractions."""


def critical_series(order: int = 5) -> list[Fraction]:
    """The coefficients of d^0 to d^-order in 1 / (2 d beta_p) on the hypercubic lattice: (4.60) from (4.58).

    >>> print(*critical_series(3))
    1 -1/2 -1/3 -13/24
    """
    require_count(order, "order", 0, 20)
    size, one = order + 2, [Fraction(1)] * (order + 2)
    returns = _returns(size)
    k = -_compose(one, -_without_constant(returns))
    k[0] += 1
    # atanh k - k / (1 - k^2), and then P / 2d.
    beta = _compose([Fraction(1 - n, n) if n % 2 else Fraction(0) for n in range(size)], k)
    scaled = 2 * beta[1:] + returns[:-1]
    return list(_compose(one, -_without_constant(scaled)))


def _returns(size: int) -> _Series:
    """P(1), the integral of exp(-t) I_0(t / d)^d. In I_0^d, the term in (I_0 - 1)^j has the factor C(d, j)."""
    length = 2 * size
    excess = np.array([Fraction(n > 0, 4**n * factorial(n) ** 2) for n in range(length)])
    returns, power, binomial = np.zeros(size, object), np.array([Fraction(1)]), np.array([Fraction(1)])
    for j in range(size):
        for n in range(j, len(power)):
            for degree in range(max(0, 2 * n - size + 1), j + 1):
                returns[2 * n - degree] += factorial(2 * n) * power[n] * binomial[degree]
        power, binomial = np.convolve(power, excess)[:length], np.convolve(binomial, [-j, 1]) / (j + 1)
    return returns


def _without_constant(series: _Series) -> _Series:
    return np.append(Fraction(0), series[1:])  # type: ignore[call-overload]


def _compose(outer: list[Fraction], inner: _Series) -> _Series:
    result = np.zeros(len(inner), object)
    for coefficient in reversed(outer):
        result = np.convolve(result, inner)[: len(inner)]
        result[0] += coefficient
    return result
