"""A first guess of the unknowns, from the daily counts alone.

If everyone mixed evenly, with c(d) the mean weight of a person's contacts on day d, the share infected then would be

    x(d) = S(d) [1 - (1 - outside) exp(-c(d) sum_k infectivity(k) survival(k) x(d - k))].

First positives then come from symptoms, by the detection, and from the day's tests, by the share that is infected.
"""

import numpy as np

from cavity.epidemic.disease import Rates
from cavity.epidemic.unknowns import Gaussian, Unknowns
from cavity.epidemic.window import Window
from cavity.model.tracing import NO_DAY
from cavity.numerics.arrays import Floats

# Real outbreaks vary more than Poisson's counts do, by about this factor in variance.
_OVERDISPERSION = 2.0
_LEAST_MESSAGE = 1e-8


def first_guess(window: Window, unknowns: Unknowns) -> Gaussian:
    """By least squares on Anscombe's roots of the counts, with the prior."""
    from scipy.optimize import least_squares

    size, days, mixing, found = window.people, window.days, _mixing(window), window.all_cases().found
    taken, positives = (np.bincount(each, minlength=days + 1) for each in (window.tests.days, found[found != NO_DAY]))
    # Where nearly all tests are positive, they were not of people at large.
    screened = np.minimum(taken, 2 * (taken - positives))

    def misfits(point: Floats) -> Floats:
        rates = unknowns.rates(point, days)
        shares = _shares(rates, mixing)
        ill, infected = (
            np.convolve(shares, curve[1 : days + 2])[: days + 1] for curve in (rates.detection, rates.survival)
        )
        expected = size * np.diff(ill, prepend=0).clip(0) + screened * infected
        return np.append(2 * (np.sqrt(expected + 0.375) - np.sqrt(positives + 0.375)) / np.sqrt(_OVERDISPERSION), point)

    # An outbreak that is over can explain a survey too, so begin at the right size, by the first unknown alone.
    starts = np.outer(np.linspace(-2, 3, 21), np.eye(len(unknowns.names))[0])
    start = min(starts, key=lambda point: np.square(misfits(point)).sum())
    fit = least_squares(misfits, start, bounds=(-8, 8), ftol=1e-3)
    return Gaussian(fit.x, fit.jac.T @ fit.jac)


def prime(window: Window, rates: Rates) -> None:
    """Give the messages the size that even mixing expects. From nothing, they overshoot for dozens of sweeps."""
    network, days = window.network, window.days
    pressures = np.convolve(_shares(rates, _mixing(window)), (rates.infectivity * rates.survival)[: days + 1])
    network.messages[:, 0] = (network.weights * pressures[1:][network.days]).clip(_LEAST_MESSAGE)
    network.messages[:, 1] = 1.0


def _mixing(window: Window) -> Floats:
    return np.bincount(window.network.days, window.network.weights, window.days) / window.people


def _shares(rates: Rates, mixing: Floats) -> Floats:
    """x for the day before the first, and for each day."""
    shares, susceptible, spreading = (
        np.full(len(mixing) + 1, rates.seed),
        1 - rates.seed,
        rates.infectivity * rates.survival,
    )
    for day, contacts in enumerate(mixing):
        pressure = contacts * (shares[: day + 1] @ spreading[day + 1 : 0 : -1])
        shares[day + 1] = susceptible * (1 - (1 - rates.outside) * np.exp(-pressure))
        susceptible -= shares[day + 1]
    return shares
