"""How the default spends its work.

1. Each method offers attempts with their cost. The next to run is the one with the least cost times the root of its
   method's error, so cheap methods are tried first and the accurate ones get most of the budget.
2. A method stops once the best answer is within its target, or once it is forecast not to overtake that answer.
3. Message passing can be confidently wrong, so chains must check it before it is accepted.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from cavity.errors import NotConverged, TooLarge
from cavity.inference.approx.corrections import Corrections
from cavity.inference.approx.errors import Errors, checked, distance, with_errors
from cavity.inference.attempts import Attempt, worst_error
from cavity.inference.guided.method import Guided
from cavity.inference.joints import covariances_by_fixing
from cavity.inference.mini_bucket import bounds_within
from cavity.inference.problem import Problem, Run, Solution
from cavity.inference.reduction.constraints import has_zeros
from cavity.inference.sampling.annealing import Annealing
from cavity.inference.sampling.method import Gibbs
from cavity.inference.train.method import Train
from cavity.model.result import Step
from cavity.numerics.arrays import Floats

SAMPLING_TARGET = 3e-4
"""Where sampling and clamping stop. Each further digit would cost them a hundredfold."""
# log Z may err by this many times the target of one probability; in a large model, by the target for every 30
# variables.
_LOG_Z_ALLOWANCE, _VARIABLES_PER_TARGET = 50, 30
# An error this large deserves the whole budget. A method that challenges a smaller one gets a share that falls with its
# root.
_LARGE_ERROR, _LEAST_SHARE = 1e-2, 0.1
# Message passing with a larger error than this has the wrong picture of the model, and its log Z is not vouched for.
_MOST_ERROR_FOR_LOG_Z = 0.02
# Of eight chains, these take about a quarter of the usual first attempt.
_SHORT_SWEEPS = 400
# An attempt that did not converge counts as this many times worse than it says.
_UNSOUND = 4
# Of the work so far, for the bounds on log Z.
_BOUNDS_SHARE, _LEAST_FOR_BOUNDS = 0.1, 5e7


@dataclass(eq=False)
class _Candidate:
    attempts: Iterator[Attempt]
    target: float
    guesses: bool = False
    """Whether it is message passing, which only guesses its error."""
    waiting: Attempt | None = None
    spent: float = 0.0
    error: float | None = None
    """Its own estimate after its last attempt."""
    history: list[tuple[float, float]] = field(default_factory=list)
    """The work so far and the error, after each attempt that converged."""
    answers: list[Solution] = field(default_factory=list)

    def forecast(self, left: float) -> float:
        """Its error after this much more work: it falls by the power that it has shown, and at least by the root."""
        if self.guesses or self.error is None:
            return 0.0
        if not self.history:
            # One that has yet to converge may do so suddenly.
            return self.error * self.spent / (self.spent + left)
        (earlier_work, earlier), (work, error) = self.history[-2:][0], self.history[-1]
        power = math.log(earlier / error) / math.log(work / earlier_work) if work > earlier_work else 0.5
        return error * (work / (work + left)) ** max(power, 0.5)


class Selection:
    def __init__(self, problem: Problem, run: Run, budget: float, target: float | None) -> None:
        self._problem, self._run, self._budget, self._spent = problem, run, budget, 0.0
        self._allowance = max(_LOG_Z_ALLOWANCE, problem.size / _VARIABLES_PER_TARGET)
        fine, coarse = (run.tol, SAMPLING_TARGET) if target is None else (target, target)
        corrections = Corrections(problem, run, budget)
        self._regions = _Candidate(corrections.on_regions(), fine, guesses=True)
        self._clamping = _Candidate(corrections.clamped(), coarse if _is_pairwise(problem) else fine, guesses=True)
        self._candidates = [
            self._regions,
            _Candidate(corrections.on_cavities(), fine, guesses=True),
            _Candidate(Train().attempts(problem, run), fine),
            _Candidate(Guided().attempts(problem, run), coarse),
            _Candidate(Annealing().attempts(problem, run), coarse),
        ]
        self._chains: Solution | None = None
        self._is_checked = False
        self._failure: Solution | None = None
        self._answers: list[tuple[_Candidate, Solution]] = []
        self.trace: list[Step] = []

    def spend(self) -> None:
        self._fetch(self._regions)
        self._attempt(self._regions)
        while True:
            if self._regions.waiting is None and not self._fetch(self._regions):
                self._offer_clamping()
            if candidate := self._most_promising():
                self._attempt(candidate)
            elif not self._is_checked and (not self._answers or self._best()[0].guesses):
                self._run_chains()
            elif not self._offer_clamping():
                return

    def _offer_clamping(self) -> bool:
        """Once, and only around a correction that has the best marginals but misses the target."""
        if self._clamping in self._candidates or not self._answers:
            return False
        leader, best = self._best()
        if is_wanted := leader.guesses and worst_error(best, math.inf) > self._clamping.target:
            self._candidates.append(self._clamping)
        return is_wanted

    def _error(self, solution: Solution) -> float:
        return max(worst_error(solution, self._allowance), 1e-300)

    def _best(self) -> tuple[_Candidate, Solution]:
        return min(self._answers, key=lambda answer: worst_error(answer[1], math.inf))

    def _leaders(self) -> tuple[float, list[_Candidate]]:
        """The error of the best marginals and the best log Z together, and whose they are."""
        if not self._answers:
            return 1.0, []
        (first, best), with_log_z = self._best(), [each for each in self._answers if each[1].log_z_error is not None]
        second, counted = min(with_log_z, key=lambda each: each[1].log_z_error or 0, default=(first, None))
        log_z_error = (counted.log_z_error or 0) / self._allowance if counted else 1.0
        return min(max(worst_error(best, math.inf), log_z_error), 1.0), [first, second]

    def _most_promising(self) -> _Candidate | None:
        (error, leaders), left = self._leaders(), self._budget - self._spent
        share = max(math.sqrt(error / _LARGE_ERROR), _LEAST_SHARE)
        best, least = None, math.inf
        for candidate in self._candidates:
            leads = candidate in leaders and not candidate.guesses
            room = left if leads else min(left, share * self._budget - candidate.spent)
            if error <= candidate.target or not (attempt := self._fetch(candidate)) or attempt.work > room:
                continue
            if not leads and candidate.forecast(room) >= error:
                continue
            own = error if candidate.guesses or candidate.error is None else candidate.error
            if (priority := (candidate.spent + attempt.work) * math.sqrt(own)) < least:
                best, least = candidate, priority
        return best

    def _fetch(self, candidate: _Candidate) -> Attempt | None:
        try:
            candidate.waiting = candidate.waiting or next(candidate.attempts, None)
        except TooLarge as refusal:
            self.trace.append(Step("regions", 0.0, None, str(refusal)))
        return candidate.waiting

    def _solve(self, attempt: Attempt) -> Solution | None:
        """A method may refuse the model once it sees what it would take, and then the trace has its words."""
        self._spent += attempt.work
        try:
            solution = attempt.solve()
        except TooLarge as refusal:
            self._spent -= attempt.work
            self.trace.append(Step(attempt.name, 0.0, None, f"refused: {str(refusal).partition('. ')[0]}"))
            return None
        outcome = "converged" if solution.converged else f"did not converge: {solution.trouble or 'no fixed point'}"
        self.trace.append(
            Step(attempt.name, float(attempt.work), self._error(solution) if solution.converged else None, outcome)
        )
        if not solution.converged:
            # An iterate that has not settled has no estimate worth the name, and a sampler has.
            failures = filter(None, [self._failure, solution])
            self._failure = min(failures, key=lambda each: (each.source is not None, worst_error(each, math.inf)))
        return solution

    def _attempt(self, candidate: _Candidate) -> None:
        assert candidate.waiting
        attempt, candidate.waiting = candidate.waiting, None
        candidate.spent += attempt.work
        if (solution := self._solve(attempt)) is None:
            candidate.attempts = iter(())
            return
        candidate.error = min(self._error(solution) * (1 if solution.converged else _UNSOUND), 1.0)
        if not candidate.guesses:
            # Each attempt includes the earlier ones, and may find that they were not sound.
            candidate.answers.clear()
        if solution.converged:
            candidate.answers.append(solution)
            candidate.history.append((candidate.spent, self._error(solution)))
        self._judge()

    def _run_chains(self) -> None:
        self._is_checked, room = True, max(self._budget - self._spent, _LEAST_SHARE * self._budget)
        attempt = next(Gibbs(move="gibbs").attempts(self._problem, self._run))
        if attempt.work > room / 2:
            sweeps = int(_SHORT_SWEEPS * room / attempt.work)
            attempt = next(Gibbs(move="gibbs", chains=8, sweeps=max(sweeps, 50)).attempts(self._problem, self._run))
        self._chains = self._solve(attempt)
        self._judge()

    def _judge(self) -> None:
        """Methods that measure their error check those that guess it, and each other. Plain chains come last."""
        judges = [each for candidate in self._candidates if not candidate.guesses for each in candidate.answers]
        guesses = [
            (candidate, each) for candidate in self._candidates if candidate.guesses for each in candidate.answers
        ]
        chains, self._answers = self._chains, []
        is_sharper = chains and chains.converged and not has_zeros(self._problem.factors)
        for candidate, answer in ((owner, each) for owner in self._candidates for each in owner.answers):
            if candidate.guesses:
                answer = self._beside_better_guesses(answer, [each for _, each in guesses])
            sharpest = min((each for each in judges if each is not answer), key=self._error, default=None)
            if candidate.guesses and chains and (is_sharper or not sharpest):
                answer = checked(answer, chains, True) if chains.converged else self._doubted(answer, chains)
            if sharpest:
                answer = checked(answer, sharpest, candidate.guesses)
            self._answers.append((candidate, answer))
        if chains and is_sharper:
            sharpest = min(judges, key=self._error, default=None)
            self._answers.append((_Candidate(iter(()), 0.0), checked(chains, sharpest, False) if sharpest else chains))

    def _beside_better_guesses(self, answer: Solution, guesses: list[Solution]) -> Solution:
        """Two answers that are further apart than their errors allow are both in doubt, the cruder one in full."""
        errors = Errors.of(answer)
        for other in guesses[guesses.index(answer) + 1 :]:
            errors = errors.at_least(Errors(*np.subtract(distance(answer, other), np.multiply(Errors.of(other), 1.5))))
        return with_errors(answer, errors)

    def _doubted(self, answer: Solution, chains: Solution) -> Solution:
        """Chains that have not mixed still count, unless all states of their weight would together fall short of Z."""
        log_z = max((each.log_z for each in self._regions.answers if each.log_z is not None), default=-math.inf)
        if np.log(self._problem.cardinalities).sum() - self._problem.energy(chains) < log_z:
            return answer
        marginals, factors, _ = distance(answer, chains)
        return with_errors(answer, Errors.of(answer).at_least(Errors(marginals, factors, factors * self._problem.size)))

    def conclusion(self) -> Solution:
        if not self._answers and self._failure is None:
            raise TooLarge("No method fits in the time and the memory allowed. Allow more.")
        best = self._best()[1] if self._answers else self._failure
        assert best
        low, high = bounds_within(self._problem, best.marginals, max(_BOUNDS_SHARE * self._spent, _LEAST_FOR_BOUNDS))
        for _, each in self._answers:
            low, high = (
                max(low, (each.log_z_bounds or (low, high))[0]),
                min(high, (each.log_z_bounds or (low, high))[1]),
            )
        energy, reasons = self._problem.energy(best), {}
        with_log_z = [(candidate, each) for candidate, each in self._answers if each.log_z is not None]
        for candidate, each in sorted(with_log_z, key=lambda answer: answer[1].log_z_error or 0):
            assert each.log_z is not None
            slack, error = 3 * (each.log_z_error or 0) + 1e-7 * (1 + abs(each.log_z)), worst_error(each, math.inf)
            if not max(low, -energy) - slack <= each.log_z <= high + slack:
                reasons[each] = "which lies outside the bounds or makes the entropy negative"
            elif candidate.guesses and error > _MOST_ERROR_FOR_LOG_Z:
                reasons[each] = f"but its marginals are off by about {error:.0e}"
            else:
                best = replace(best, log_z=each.log_z, log_z_error=each.log_z_error)
                break
        else:
            told = (f"{each.method} gave log Z = {each.log_z:.6g}, {why}." for each, why in reasons.items())
            best = replace(
                best, log_z=None, log_z_error=None, withheld=next(told, "No method that gives log Z converged.")
            )
        why = "the least error after the checks" if self._answers else "nothing converged, and this came nearest"
        name = ", ".join(filter(None, [best.method, best.details]))
        self.trace.append(Step(name, 0.0, self._error(best), f"chosen: {why}"))
        covariances = (
            partial(_covariances, self._problem, best, replace(self._run, locate=int))
            if best.source
            else best.covariances
        )
        return replace(best, log_z_bounds=(low, high), covariances=covariances, trace=tuple(self.trace))


def _is_pairwise(problem: Problem) -> bool:
    """On wider factors the Gaussian gains little, and clamping has to make up for it."""
    return bool(problem.factors.scopes.lengths.max() == 2)


def _covariances(problem: Problem, solution: Solution, run: Run, variable: int) -> Floats:
    """By linear response where that is stable and affordable."""
    try:
        return solution.covariances(variable)
    except NotConverged, TooLarge:
        assert solution.source
        return covariances_by_fixing(problem, replace(solution, converged=False), solution.source, run, variable)
