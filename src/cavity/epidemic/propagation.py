"""Belief propagation on the contacts."""

from collections.abc import Hashable, Sequence
from functools import partial

import numpy as np

from cavity.epidemic.disease import Rates
from cavity.epidemic.levels import levels_of, set_levels
from cavity.epidemic.network import mirrors_of, strangers_in
from cavity.epidemic.posterior import Period, Posterior
from cavity.epidemic.state import Beliefs, Evidence, Sending, scratch_for
from cavity.epidemic.updates import log_pair_weights, update
from cavity.epidemic.window import Window
from cavity.errors import Infeasible, NotConverged
from cavity.model.checks import require_count, require_number
from cavity.numerics.arrays import Floats, Ints, group_by
from cavity.numerics.fixed_point import FixedPoint, Iteration, find_fixed_point, try_in_turn
from cavity.numerics.memory import require_memory
from cavity.numerics.threads import run_together, threads_for

# The damping of the messages, that of their daily levels, and the patience.
_STRATEGIES = ((0.0, 0.0, 4), (0.0, 0.5, 30), (0.5, 0.0, 80), (0.85, 0.0, 260))
_DAILY_DAMPINGS = (0.0, 0.0, 0.3, 0.3)
_DAILY_LEAST_MOVE = 1e-3
# A person has many neighbours, each of whom may leave this share of the tolerance unsent.
_LEAST_MOVE = 1e-2
# The floors under the messages leave an impossible record about this much, and no possible one so little.
_LEAST_LOG_PROBABILITY = -200.0
_WORK_FOR_A_CONTACT = 30


class Propagation:
    """Updates a window's messages in place. The outcome does not depend on the number of threads."""

    def __init__(self, window: Window, rates: Rates, people: Sequence[Hashable]) -> None:
        network, size, lines = window.network, window.people, window.days + 2
        need = 4.0 * len(network.days) + 48.0 * size * lines + 130.0 * lines**2
        require_memory(need, "Belief propagation", "Use fewer days or people.")
        self._window, self._people, self._mirrors = window, people, mirrors_of(network)
        self._groups, tests = strangers_in(network), group_by(window.tests.people, size)
        with np.errstate(divide="ignore"):
            logs = np.log(window.tests.likelihoods[tests.values])
        days = tests.holding(window.tests.days[tests.values])
        self._evidence = Evidence(window.past.start(rates, window.days), days, logs)
        self._is_certain = rates.infectivity.max() * network.weights.max(initial=0) > 1 - 1e-12
        infections, recoveries = np.zeros((2, size, lines))
        self.beliefs = Beliefs(infections, recoveries, np.zeros(size), np.ones(size, np.bool_))
        most_contacts = int(np.diff(network.first_contacts[network.first_links]).max(initial=0))
        threads = threads_for((_WORK_FOR_A_CONTACT * len(network.days) + size * lines**2) / self._groups.rows / 4)
        self._scratches = [scratch_for(rates, window.days, most_contacts) for _ in range(threads)]
        self._is_small = len(network.days) + size * lines < 100_000
        self._rng = np.random.default_rng(window.first_day + window.days)

    def sweep(self, damping: float, least_move: float) -> float:
        """Update everyone whose messages have moved. Returns the largest change in a belief."""
        # In a fixed order, news would travel one way much faster than the other.
        order, change = self._groups.take(self._rng.permutation(self._groups.rows)), 0.0
        sending = Sending(self._mirrors, damping, least_move)
        for group in [order.values] if self._is_small else map(order.row, range(order.rows)):
            people = group if self._is_small else group[self.beliefs.stale[group]]
            shares = np.array_split(people, 1 if self._is_small or len(people) < 32 else len(self._scratches))
            changes = run_together(partial(self._update, sending), list(enumerate(shares)))
            if np.isnan(changes).any():
                self._require_possible()
            change = max(change, *changes)
        return change

    def _update(self, sending: Sending, share: tuple[int, Ints]) -> float:
        thread, people = share
        return update(self._window.network, self._evidence, self.beliefs, people, sending, self._scratches[thread])

    def catch_up(self) -> None:
        """The few sweeps that bring yesterday's messages near enough to today's fixed point to rank people."""
        for damping in _DAILY_DAMPINGS:
            self.sweep(damping, _DAILY_LEAST_MOVE)

    def solve(self, period: Period, tol: float, strict: bool, max_iterations: int) -> Posterior:
        require_number(tol, "tol", 1e-15, 0.1)
        require_count(max_iterations, "max_iterations", 1)

        def attempt(strategy: tuple[float, float, int], left: int) -> FixedPoint:
            (damping, of_levels, patience), network = strategy, self._window.network

            def step(levels: Floats) -> tuple[Floats, float]:
                if of_levels:
                    set_levels(network, levels)
                    self.beliefs.stale[:] = True
                change = self.sweep(damping, _LEAST_MOVE * plan.tol)
                return levels_of(network) if of_levels else levels, change

            plan = Iteration("Belief propagation", tol * (1 - damping - of_levels), left, patience, damping=of_levels)
            return find_fixed_point(step, levels_of(network), plan)

        _, converged, iterations, _ = try_in_turn(attempt, _STRATEGIES, max_iterations)
        self._require_possible()
        log_z = float(self.beliefs.log_z.sum() - log_pair_weights(self._window.network, self._mirrors))
        susceptible = np.cumsum(self.beliefs.infections[:, :0:-1], axis=1)[:, ::-1]
        recovered = np.cumsum(self.beliefs.recoveries[:, :-1], axis=1)
        outcome = converged, iterations, None if period.first_day else log_z
        posterior = Posterior(self._people, period, "bp", *outcome, susceptible, recovered)
        if strict and not converged:
            raise NotConverged(
                f"Belief propagation did not converge in {iterations:,} sweeps. Try a larger tol or the method mf, "
                "or pass strict=False (--no-strict) for the last iterate.",
                posterior,
            )
        return posterior

    def _require_possible(self) -> None:
        log_z = self.beliefs.log_z
        if log_z.min() == -np.inf or (self._is_certain and log_z.min() < _LEAST_LOG_PROBABILITY):
            raise Infeasible(
                f"The tests of {self._people[int(log_z.argmin())]!r}, or of their contacts, are impossible under this "
                "disease. Check them, or allow for error with positive and negative results and an outside_probability."
            )
