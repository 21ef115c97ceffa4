"""Belief propagation on the contacts."""

from collections.abc import Hashable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from cavity.epidemic.disease import Rates
from cavity.epidemic.evidence import Findings
from cavity.epidemic.levels import levels_of, set_levels
from cavity.epidemic.mixing import BYTES_FOR_A_CONTACT, Mixer
from cavity.epidemic.network import mirrors_of, strangers_in
from cavity.epidemic.state import Beliefs, Sending, scratch_for
from cavity.epidemic.updates import log_pair_weights, update
from cavity.epidemic.window import Window
from cavity.errors import Infeasible
from cavity.numerics.arrays import Floats, Ints
from cavity.numerics.fixed_point import FixedPoint, Iteration, find_fixed_point, try_in_turn
from cavity.numerics.memory import require_memory
from cavity.numerics.progress import report
from cavity.numerics.threads import run_together, threads_for


class _Strategy(NamedTuple):
    patience: int
    damping: float = 0.0
    level_damping: float = 0.0
    is_mixed: bool = False


_STRATEGIES = (
    _Strategy(4),
    _Strategy(20, is_mixed=True),
    _Strategy(30, level_damping=0.5),
    _Strategy(80, damping=0.5),
    _Strategy(260, damping=0.85),
)
# Beyond this many directed contacts, mixing would take gigabytes.
_MOST_MIXED = 40_000_000
# It needs messages of about the right size, which these sweeps make.
_FIRST_SWEEPS, _FIRST_DAMPING = 8, 0.3
# A small change of the rates moves little, and that little must still be followed until this share of it is left.
_SHARE_OF_RESPONSE = 0.2
_DAILY_DAMPINGS = (0.0, 0.0, 0.3, 0.3)
_DAILY_LEAST_MOVE = 1e-3
# A person has many neighbours, each of whom may leave this share of the tolerance unsent.
_LEAST_MOVE = 1e-2
# The floors under the messages leave an impossible record about this much, and no possible one so little.
_LEAST_LOG_PROBABILITY = -200.0
_WORK_FOR_A_CONTACT = 30
_STAGE = "Belief propagation"


class Propagation:
    """Updates a window's messages in place. The outcome does not depend on the number of threads."""

    def __init__(self, window: Window, rates: Rates, people: Sequence[Hashable]) -> None:
        network, size, lines = window.network, window.people, window.days + 2
        need = 4.0 * len(network.days) + 48.0 * size * lines + 130.0 * lines**2
        require_memory(need, _STAGE, "Use fewer days or people.")
        self.window, self.people, self.mirrors = window, people, mirrors_of(network)
        self._groups, self.findings = strangers_in(network), Findings(window, rates)
        infections, recoveries = np.zeros((2, size, lines))
        self.beliefs = Beliefs(infections, recoveries, np.zeros(size), np.zeros((size, 2)), np.ones(size, np.bool_))
        self.needs_slopes, self.sweeps = False, 0
        self._most_contacts = int(np.diff(network.first_contacts[network.first_links]).max(initial=0))
        self._heaviest = network.weights.max(initial=0)
        self._strategies = [each for each in _STRATEGIES if len(network.days) <= _MOST_MIXED or not each.is_mixed]
        self._mixer: Mixer | None = None
        work = _WORK_FOR_A_CONTACT * len(network.days) + size * lines**2
        self._threads = threads_for(work / self._groups.rows / 4)
        self._is_small = len(network.days) + size * lines < 100_000
        self._rng = np.random.default_rng(window.first_day + window.days)
        self.use(rates)

    def use(self, rates: Rates) -> None:
        """Other rates from now on. The messages stay, as a start."""
        self.rates, (self.evidence, self._log_factor) = rates, self.findings.evidence(rates)
        self.scratches = [scratch_for(rates, self.window.days, self._most_contacts) for _ in range(self._threads)]
        self.beliefs.stale[:] = True

    def restore(self, messages: Floats, has_failed: bool = True) -> None:
        """A run that failed has taught the mixer nothing true."""
        self.window.network.messages[:] = messages
        if self._mixer:
            self._mixer.restart(forgetting=has_failed)

    def sweep(self, damping: float, least_move: float, shuffled: bool = True) -> float:
        """Update everyone whose messages have moved. Returns the largest change in a belief."""
        # In a fixed order, news would travel one way much faster than the other.
        order = self._groups.take(self._rng.permutation(self._groups.rows)) if shuffled else self._groups
        change = 0.0
        sending = Sending(self.mirrors, damping, least_move, self.needs_slopes, False)
        self.sweeps += 1
        for group in [order.values] if self._is_small else map(order.row, range(order.rows)):
            people = group if self._is_small else group[self.beliefs.stale[group]]
            shares = np.array_split(people, 1 if self._is_small or len(people) < 32 else self._threads)
            changes = run_together(partial(self._update, sending), list(enumerate(shares)))
            if np.isnan(changes).any():
                self._require_possible()
            change = max(change, *changes)
        return change

    def _update(self, sending: Sending, share: tuple[int, Ints]) -> float:
        thread, people = share
        return update(self.window.network, self.evidence, self.beliefs, people, sending, self.scratches[thread])

    def catch_up(self) -> None:
        """The few sweeps that bring yesterday's messages near enough to today's fixed point to rank people."""
        for damping in _DAILY_DAMPINGS:
            self.sweep(damping, _DAILY_LEAST_MOVE)

    def converge(self, tol: float, max_iterations: int, is_near: bool = False) -> bool:
        """Sweep until no belief moves by more than tol, and say whether that happened.

        Messages that are near the fixed point, as after a small change of the rates, are mixed at once.
        """
        strategies = self._strategies[int(is_near and self._strategies[1].is_mixed) :]
        converged = try_in_turn(partial(self._attempt, tol, is_near), strategies, max_iterations).converged
        self._require_possible()
        return converged

    def _attempt(self, tol: float, is_near: bool, strategy: _Strategy, left: int) -> FixedPoint:
        (patience, damping, of_levels, is_mixed), network = strategy, self.window.network
        first_sweeps = min(_FIRST_SWEEPS, left - 1) if is_mixed and not is_near else 0
        for _ in range(first_sweeps):
            report(_STAGE)
            self.sweep(_FIRST_DAMPING, _LEAST_MOVE * tol)
        if is_mixed and not self._mixer:
            require_memory(BYTES_FOR_A_CONTACT * len(network.days), _STAGE, "Use fewer days or people.")
            self._mixer = Mixer(network.messages)
        if self._mixer:
            self._mixer.restart(forgetting=not (is_near and is_mixed))

        changes: list[float] = []

        def step(levels: Floats) -> tuple[Floats, float]:
            if is_mixed and self._mixer:
                self._mixer.mix()
            if of_levels:
                set_levels(network, levels)
            self.beliefs.stale[:] |= is_mixed or of_levels > 0
            before = self.beliefs.infections[:, :-1].sum()
            change = self.sweep(damping, _LEAST_MOVE * plan.tol, shuffled=not is_mixed)
            # Many small moves in one direction can change the size of the whole outbreak.
            change = max(change, abs(self.beliefs.infections[:, :-1].sum() - before) / (1 + before))
            if is_near:
                # Mixing can stand still short of the fixed point, which only the messages then show.
                changes.append(change := max(change, self._mixer.residual() if is_mixed and self._mixer else 0))
                change /= np.clip(_SHARE_OF_RESPONSE * max(changes) / tol, _SHARE_OF_RESPONSE, 1)
            return levels_of(network) if of_levels else levels, change

        plan = Iteration(_STAGE, tol * (1 - damping - of_levels), left - first_sweeps, patience, damping=of_levels)
        outcome = find_fixed_point(step, levels_of(network) if of_levels else np.zeros(0), plan)
        return outcome._replace(iterations=outcome.iterations + first_sweeps)

    def log_likelihood(self) -> float:
        """log P(tests), in Bethe's approximation. Beliefs are renewed first, to make the error second order."""
        self.beliefs.stale[:] = True
        shares = np.array_split(np.arange(self.window.people), self._threads)
        run_together(partial(self._update, Sending(self.mirrors, 0.0, 0.0, False, True)), list(enumerate(shares)))
        return float(self.beliefs.log_z.sum() - log_pair_weights(self.window.network, self.mirrors)) + self._log_factor

    def _require_possible(self) -> None:
        log_z, is_certain = self.beliefs.log_z, self.rates.infectivity.max() * self._heaviest > 1 - 1e-12
        if log_z.min() == -np.inf or (is_certain and log_z.min() < _LEAST_LOG_PROBABILITY):
            raise Infeasible(
                f"The tests of {self.people[int(log_z.argmin())]!r}, or of their contacts, are impossible under this "
                "disease. Check them, or allow for error with positive and negative results and an outside_probability."
            )
