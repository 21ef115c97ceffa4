"""From a window of records to a posterior, with the disease given or learned."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from cavity.epidemic.disease import Disease, Rates
from cavity.epidemic.ensemble import Ensemble
from cavity.epidemic.estimation import Learner, Visit, measured
from cavity.epidemic.posterior import Period, Posterior
from cavity.epidemic.propagation import Propagation
from cavity.epidemic.renewal import first_guess, prime
from cavity.epidemic.unknowns import Estimate, Gaussian, Unknowns
from cavity.epidemic.window import Window
from cavity.errors import NotConverged
from cavity.model.checks import require_count, require_number
from cavity.model.tracing import NO_DAY
from cavity.numerics.arrays import Floats

LEARNING_TOL = 1e-2
"""Learned rates leave the risks far less certain than this."""
_LEAST_WEIGHT = 1e-3
# A climb may end early on a ridge, which shows when the curvature that the rule measures promises more than this.
_GAIN_TO_GO_ON, _MOST_CLIMBS, _GAIN_OF_FAILURE = 3.0, 3, 16.0


class Accuracy(NamedTuple):
    tol: float
    strict: bool
    max_iterations: int


class _Solution(NamedTuple):
    converged: bool
    log_likelihood: float
    beliefs: Sequence[Floats]
    """In t and in g."""
    rates: list[Rates]
    weights: Floats
    disease: Disease
    estimates: dict[str, Estimate]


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
    run = Propagation(window, past_rates := unknowns.rates(guess.mean, window.days), people)
    if unknowns.names:
        found = _learned(run, unknowns, guess, accuracy)
    else:
        outcome = run.converge(tol, max_iterations), run.log_likelihood(), run.beliefs[:2]
        found = _Solution(*outcome, [past_rates], np.ones(1), unknowns.centre, {})
    (infections, recoveries), cases = found.beliefs, window.all_cases()
    has_records = np.isin(np.arange(len(people)), window.tests.people) | (cases.onsets != NO_DAY)
    alone = np.flatnonzero(has_records & (np.diff(window.network.first_links) == 0))
    posterior = Posterior(
        people,
        period,
        "bp",
        found.converged,
        run.sweeps,
        None if period.first_day else found.log_likelihood,
        susceptible=np.cumsum(infections[:, :0:-1], axis=1)[:, ::-1],
        recovered=np.cumsum(recoveries[:, :-1], axis=1),
        known_positive=cases.found != NO_DAY,
        without_contacts=tuple(people[k] for k in alone.tolist()),
        disease=found.disease,
        estimates=found.estimates,
        ensemble=Ensemble(window, tuple(people), past_rates, found.rates, found.weights, tol, max_iterations),
    )
    if strict and not found.converged:
        raise NotConverged(
            f"Belief propagation did not converge in {run.sweeps:,} sweeps. Try a larger tol or the method mf, "
            "or pass strict=False (--no-strict) for the last iterate.",
            posterior,
        )
    return posterior


def _learned(run: Propagation, unknowns: Unknowns, guess: Gaussian, accuracy: Accuracy) -> _Solution:
    learner = Learner(run, unknowns, accuracy.max_iterations)
    for _ in range(_MOST_CLIMBS):
        guess = learner.gaussian(guess)
        visits, weights, log_likelihood, beliefs = _average(run, learner, guess, accuracy.tol)
        mean, precision = weights @ [visit.point for visit in visits], measured(guess, visits)
        guess = Gaussian(mean, (precision + guess.precision) / 2)
        if (gain := float(visits[0].slopes @ np.linalg.solve(guess.precision, visits[0].slopes))) < _GAIN_TO_GO_ON:
            break
    # A point without a fixed point only leaves the rule coarser, but the centre is needed.
    is_whole = visits[0].converged and sum(visit.converged for visit in visits) > len(visits) / 2
    # Where contacts become certain, the top may be a corner, with a steep slope right beside it.
    has_corner = max(visit.rates.infectivity.max() for visit in visits) * run.window.network.weights.max(initial=0) > 1
    kept = [0, *(np.flatnonzero(weights[1:] > _LEAST_WEIGHT) + 1)]
    members = [visits[k].rates for k in kept], weights[kept] / weights[kept].sum()
    learned = unknowns.disease(mean), unknowns.estimates(mean, precision)
    return _Solution(
        is_whole and bool(has_corner or gain < _GAIN_OF_FAILURE), log_likelihood, list(beliefs), *members, *learned
    )


def _average(
    run: Propagation, learner: Learner, guess: Gaussian, tol: float
) -> tuple[list[Visit], Floats, float, Floats]:
    """The visits and their weights, log P(tests) at the first, and the mean beliefs in t and g."""
    visits, logs, log_likelihoods, mean = [], list[float](), [], np.zeros((2, *run.beliefs.infections.shape))
    for visit, log_weight in learner.around(guess, tol):
        visits.append(visit)
        if logs and not visit.converged:
            logs.append(-np.inf)
            continue
        log_likelihoods.append(run.log_likelihood())
        logs.append(log_weight + log_likelihoods[-1])
        mean += np.exp(logs[-1] - np.logaddexp.reduce(logs)) * (np.array(run.beliefs[:2]) - mean)
    return visits, np.exp(logs - np.logaddexp.reduce(logs)), log_likelihoods[0], mean
