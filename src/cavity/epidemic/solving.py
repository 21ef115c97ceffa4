"""From a window of records to a posterior, with the disease given or learned."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from cavity.epidemic.ensemble import Ensemble
from cavity.epidemic.estimation import Learner, Visit, measured
from cavity.epidemic.posterior import Period, Posterior
from cavity.epidemic.propagation import Propagation
from cavity.epidemic.renewal import first_guess, prime
from cavity.epidemic.unknowns import Gaussian, Unknowns
from cavity.epidemic.window import Window
from cavity.errors import NotConverged
from cavity.model.checks import require_count, require_number
from cavity.model.tracing import NO_DAY
from cavity.numerics.arrays import Floats

LEARNING_TOL = 1e-2
"""Learned rates leave the risks far less certain than this."""
_LEAST_WEIGHT = 1e-3
# A climb may end early on a ridge, which shows when the curvature that the rule measures promises more than this.
_GAIN_TO_GO_ON, _MOST_CLIMBS = 3.0, 3


class Accuracy(NamedTuple):
    tol: float
    strict: bool
    max_iterations: int


def solve(
    window: Window, people: Sequence[Hashable], period: Period, unknowns: Unknowns, guess: Gaussian, accuracy: Accuracy
) -> Posterior:
    """Updates the window's messages, which the posterior keeps. The guess serves a window that has moved on."""
    tol, strict, max_iterations = accuracy
    require_number(tol, "tol", 1e-15, 0.1)
    require_count(max_iterations, "max_iterations", 1)
    if unknowns.names and not window.first_day:
        guess = first_guess(window, unknowns)
        prime(window, unknowns.rates(guess.mean, window.days))
    past_rates = unknowns.rates(guess.mean, window.days)
    run = Propagation(window, past_rates, people)
    if unknowns.names:
        learner = Learner(run, unknowns, max_iterations)
        for _ in range(_MOST_CLIMBS):
            guess = learner.gaussian(guess)
            visits, weights, log_likelihood, (infections, recoveries) = _average(run, learner, guess, tol)
            mean, precision = weights @ [visit.point for visit in visits], measured(guess, visits)
            guess = Gaussian(mean, (precision + guess.precision) / 2)
            if visits[0].slopes @ np.linalg.solve(guess.precision, visits[0].slopes) < _GAIN_TO_GO_ON:
                break
        # A point without a fixed point only leaves the rule coarser, but the centre is needed.
        converged = visits[0].converged and sum(visit.converged for visit in visits) > len(visits) / 2
        rates, disease, estimates = (
            [visit.rates for visit in visits],
            unknowns.disease(mean),
            unknowns.estimates(mean, precision),
        )
    else:
        converged, rates, weights = run.converge(tol, max_iterations), [past_rates], np.ones(1)
        log_likelihood, (infections, recoveries) = run.log_likelihood(), run.beliefs[:2]
        disease, estimates = unknowns.centre, {}
    susceptible, recovered = np.cumsum(infections[:, :0:-1], axis=1)[:, ::-1], np.cumsum(recoveries[:, :-1], axis=1)
    kept = np.flatnonzero((weights > _LEAST_WEIGHT) | (np.arange(len(weights)) == 0))
    members = [rates[k] for k in kept], weights[kept] / weights[kept].sum()
    outcome = converged, run.sweeps, None if period.first_day else log_likelihood
    has_records = np.isin(np.arange(len(people)), window.tests.people) | (window.all_cases().onsets != NO_DAY)
    alone = has_records & (np.diff(window.network.first_links) == 0)
    findings = window.all_cases().found != NO_DAY, tuple(people[k] for k in np.flatnonzero(alone).tolist())
    ensemble = Ensemble(window, people, past_rates, *members, tol, max_iterations)
    posterior = Posterior(
        people, period, "bp", *outcome, susceptible, recovered, *findings, disease, estimates, ensemble
    )
    if strict and not converged:
        raise NotConverged(
            f"Belief propagation did not converge in {run.sweeps:,} sweeps. Try a larger tol or the method mf, "
            "or pass strict=False (--no-strict) for the last iterate.",
            posterior,
        )
    return posterior


def _average(
    run: Propagation, learner: Learner, guess: Gaussian, tol: float
) -> tuple[list[Visit], Floats, float, Floats]:
    """The visits and their weights, log P(tests) at the first, and the mean beliefs in t and g."""
    visits, logs, log_likelihoods, mean = [], list[float](), [], np.zeros((2, *run.beliefs.infections.shape))
    for visit, log_weight in learner.around(guess, tol):
        visits.append(visit)
        log_likelihoods.append(run.log_likelihood())
        logs.append(log_weight + log_likelihoods[-1] if visit.converged or not logs else -np.inf)
        mean += np.exp(logs[-1] - np.logaddexp.reduce(logs)) * (np.array(run.beliefs[:2]) - mean)
    return visits, np.exp(logs - np.logaddexp.reduce(logs)), log_likelihoods[0], mean
