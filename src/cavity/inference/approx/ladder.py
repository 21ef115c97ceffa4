"""The answers so far, and the steps that add to them."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from cavity.errors import TooLarge
from cavity.inference.approx.judge import Errors, Referee, badness, distance, errors_of, with_errors
from cavity.inference.approx.rungs import Rung
from cavity.inference.clamping import best_to_clamp, solve_clamped
from cavity.inference.problem import Method, Problem, Run, Solution
from cavity.inference.reduction.constraints import has_zeros
from cavity.inference.sampling.chains import Chains, moves_for, sweep_work
from cavity.inference.sampling.system import lay_out
from cavity.numerics.arrays import Floats, Ints
from cavity.numerics.budget import seconds_left, within

# A correction's error as a share of how far it moved its witness, measured on random models.
_AT_FULL_STRENGTH = 0.18
_OTHERWISE = 0.9
_UNKNOWN = Errors(0.1, 0.1)
_MOST_STEPS = 300
_CHAINS = 8
_PILOT_SWEEPS = (100, 1500)
_PILOT_SHARE = 0.05


class Ladder:
    def __init__(self, problem: Problem, run: Run) -> None:
        self._problem, self._run = problem, Run(run.tol, min(run.max_iterations, _MOST_STEPS), run.start_marginals)
        self._answers: list[tuple[Rung, Solution]] = []
        self._failure: Solution | None = None
        self._referee: Referee | None = None
        self._on_pairs = problem.factors.scopes.lengths.max() == 2

    @property
    def best(self) -> Solution | None:
        """Of those that converged, if any did."""
        answers = [solution for _, solution in self._judged()]
        if self._referee and self._referee.chains.are_feasible:
            # Chains that do not mix may still be nearer the truth than a fixed point, and their estimate says how near.
            answers.append(replace(own := self._referee.own, converged=own.converged or bool(answers)))
        answers.sort(key=badness)
        log_z = next((answer.log_z for answer in answers if answer.log_z is not None), None)
        return replace(answers[0], log_z=log_z) if answers else self._failure

    @property
    def error(self) -> float:
        return badness(best) if (best := self.best) and best.converged else math.inf

    def _judged(self) -> list[tuple[Rung, Solution]]:
        return [(rung, self._referee.revise(answer) if self._referee else answer) for rung, answer in self._answers]

    def climb(self, rung: Rung, clamped: Ints | None = None, whole: Floats | None = None) -> Solution | None:
        """Run a witness and its correction, in at most half the time left. Returns the last that converged."""

        def solve(method: Method, start: Floats | None) -> Solution:
            if clamped is not None:
                return solve_clamped(self._problem, method, clamped, self._run, whole)
            return method.solve(self._problem, replace(self._run, start_marginals=start))

        witness = corrected = None
        with suppress(TooLarge), within(seconds_left() * (0.5 if self._answers else 0.8)):
            witness = solve(rung.witness, self._run.start_marginals)
            corrected = solve(rung.method, witness.marginals if witness.converged else None)
        if witness and corrected and corrected.converged and any(moved := distance(witness, corrected)):
            share = _AT_FULL_STRENGTH if self._on_pairs and (corrected.eta or 0) > 0.95 else _OTHERWISE
            return self._add(rung, with_errors(corrected, Errors(*(share * each for each in moved))))
        if witness and witness.converged:
            nearest = min((distance(witness, answer) for _, answer in self._answers), key=sum, default=_UNKNOWN)
            return self._add(
                rung._replace(method=rung.witness), with_errors(witness, nearest if any(nearest) else _UNKNOWN)
            )
        self._failure = self._failure or witness
        return None

    def _add(self, rung: Rung, new: Solution) -> Solution:
        """An earlier answer is at least as wrong as its distance from a later one cannot be blamed on the later."""
        for k, (earlier, answer) in enumerate(self._answers):
            floors = np.subtract(distance(answer, new), np.multiply(errors_of(new), 1.5))
            self._answers[k] = earlier, with_errors(answer, Errors(*np.maximum(errors_of(answer), floors)))
        self._answers.append((rung, new))
        return new

    def clamp(self, seconds: float, target: float) -> None:
        """Clamp more and more variables around the best rung, for as long as that pays."""
        judged = [(rung, answer) for rung, answer in self._judged() if answer.log_z is not None]
        if not judged:
            return
        rung, answer = min(judged, key=lambda pair: badness(pair[1]))
        order = best_to_clamp(self._problem, min(9, self._problem.size // 3))
        # A correction that needed a lower eta tried several.
        cost = rung.seconds * (1 if (answer.eta or 0) > 0.95 else 4)
        for count in range(min(3, len(order)), len(order) + 1, 2):
            before, forecast = self.error, cost * self._problem.cardinalities[order[:count]].prod(dtype=np.float64)
            if count == 0 or before <= target or forecast > seconds:
                return
            seconds -= forecast
            if not self.climb(rung, order[:count], answer.marginals) or self.error > 0.6 * before:
                return

    def check(self, seconds: float) -> None:
        """Run short chains from far-apart starts, with stronger moves until they agree."""
        system, mixed = lay_out(self._problem), None
        for move in moves_for(system):
            sweep = 1.25e-9 * _CHAINS * sweep_work(system, move)
            sweeps = int(np.clip(_PILOT_SHARE * seconds / sweep, *_PILOT_SWEEPS))
            if sweeps * sweep > seconds / (1 if move == "gibbs" else 4):
                continue
            with suppress(TooLarge):
                chains = Chains(self._problem, system, move, _CHAINS, 0)
                chains.burn_in(sweeps // 4)
                chains.measure(sweeps)
                self._referee, guess = Referee(chains), min((badness(each) for _, each in self._answers), default=0)
                if self._referee.own.converged and self.error > guess and sweeps * sweep < seconds / 8:
                    # An alarm leads to long work, so make sure of it.
                    chains.measure(2 * sweeps)
                    self._referee = Referee(chains)
            # Constraints can hide states from every chain alike, so only tempering can clear the cheaper move.
            if self._referee and mixed and self._referee.own.converged and not self._referee.refutes(mixed):
                self._referee = mixed
            if self._referee and self._referee.own.converged:
                mixed = self._referee
                if not has_zeros(self._problem.factors):
                    return

    def sample(self, seconds: float, target: float) -> None:
        """Run the chains on, while they may yet beat the best answer or show it wrong."""
        while self._referee and self.error > target:
            chains, own = self._referee.chains, self._referee.own
            affordable = int(min(seconds, 0.9 * seconds_left()) / (1e-9 * chains.work))
            reach = badness(own) * math.sqrt(chains.sweeps / (chains.sweeps + max(affordable, 0)))
            if affordable < chains.sweeps / 2 or (own.converged and reach > self.error):
                return
            needed = chains.sweeps * (1.2 * (badness(own) / target) ** 2 - 1)
            sweeps = int(min(affordable, 5 * chains.sweeps, max(needed, chains.sweeps / 2)))
            seconds -= 1e-9 * chains.work * sweeps
            with suppress(TooLarge):
                if not own.converged:
                    chains.forget()
                chains.measure(sweeps)
            if chains.sweeps:
                self._referee = Referee(chains)
            if seconds_left() <= 0:
                return
