"""Belief propagation on the contacts."""

from functools import partial

import numpy as np

from cavity.epidemic.disease import Disease, Rates
from cavity.epidemic.network import lay_out
from cavity.epidemic.posterior import Posterior
from cavity.epidemic.state import Beliefs, scratch_for
from cavity.epidemic.updates import update
from cavity.errors import Infeasible
from cavity.model.tracing import Tracing
from cavity.numerics.arrays import Floats
from cavity.numerics.fixed_point import FixedPoint, Iteration, find_fixed_point, try_in_turn
from cavity.numerics.memory import require_memory

_DAMPINGS = (0.0, 0.5, 0.85)
_PATIENCE = 40
# Not zero, which would claim that nobody can have infected anybody.
_FIRST_MESSAGE = 1e-4
# The floors under the messages leave an impossible record about this much, and no possible one so little.
_LEAST_LOG_PROBABILITY = -200.0


def propagate(records: Tracing, disease: Disease, tol: float, max_iterations: int) -> Posterior:
    size, days, sides = len(records.people), records.days, 2 * len(records.weights)
    require_memory(80.0 * sides + 48.0 * size * (days + 2), "Belief propagation", "Use fewer days or people.")
    rates, network = disease.rates_for(records), lay_out(records, disease.likelihoods)
    infections, recoveries = np.zeros((2, size, days + 2))
    beliefs = Beliefs(np.full(sides, _FIRST_MESSAGE), np.ones(sides), infections, recoveries, np.zeros(size))
    scratch = scratch_for(rates, days)
    # In a fixed order, news would travel one way much faster than the other.
    rng = np.random.default_rng(0)

    def sweep(damping: float, state: Floats) -> tuple[Floats, float]:
        return state, update(network, rates, beliefs, rng.permutation(size), damping, scratch)

    def attempt(damping: float, left: int) -> FixedPoint:
        plan = Iteration("Belief propagation", tol * (1 - damping), left, round(_PATIENCE / (1 - damping)))
        outcome = find_fixed_point(partial(sweep, damping), beliefs.log_z, plan)
        _require_possible(records, beliefs.log_z, rates)
        return outcome

    outcome = try_in_turn(attempt, _DAMPINGS, max_iterations)

    a, b = beliefs.theirs, beliefs.ours
    both = a * b[network.mirrors] + a[network.mirrors] * (a + b)
    pairs = np.log1p(np.add.reduceat(both, network.first_contacts[:-1])).sum() / 2
    susceptible = np.cumsum(beliefs.infections[:, :0:-1], axis=1)[:, ::-1]
    recovered = np.cumsum(beliefs.recoveries[:, :-1], axis=1)
    return Posterior(
        records, "bp", outcome.converged, outcome.iterations, float(beliefs.log_z.sum() - pairs), susceptible, recovered
    )


def _require_possible(records: Tracing, log_z: Floats, rates: Rates) -> None:
    is_certain = rates.infectivity.max() * records.weights.max(initial=0) > 1 - 1e-12
    if log_z.min() == -np.inf or (is_certain and log_z.min() < _LEAST_LOG_PROBABILITY):
        raise Infeasible(
            f"The tests of {records.people[int(log_z.argmin())]!r}, or of their contacts, are impossible under this "
            "disease. Check them, or allow for error with positive and negative results and an outside_probability."
        )
