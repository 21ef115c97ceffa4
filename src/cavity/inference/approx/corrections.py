"""Message passing as attempts for the default: BP, its loop corrections from small regions to large, and clamping.

A correction's error is taken to be a share of how far it moved the method that it corrects.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import scipy

from cavity.inference.approx.errors import Errors, distance, with_errors
from cavity.inference.attempts import Attempt, worst_error
from cavity.inference.bethe import BP, BetheLR
from cavity.inference.cavities.method import LCBP, LCBPLR, cavity_work
from cavity.inference.clamping import best_to_clamp, solve_clamped
from cavity.inference.cvm import CVM, CVMLR
from cavity.inference.problem import Method, Problem, Run, Solution
from cavity.inference.regions.choice import fitting, windows
from cavity.inference.regions.sets import HUB_DEGREE, neighbourhoods
from cavity.inference.regions.short_loops import short_loops
from cavity.inference.spins import as_spins
from cavity.model.factors import table_sizes
from cavity.numerics.arrays import Floats, Ints, Ragged, stack

# Measured on random models: for pairs at eta = 1, and otherwise.
_SHARE_AT_FULL_STRENGTH, _SHARE_OTHERWISE = 0.18, 0.9
# Of BP with nothing to compare it with. Few marginals are worse than this.
_UNKNOWN = 0.1
# Work for each table entry, for each region, and for each run. Spins have kernels of their own, and take half.
_BP_WORK, _CORRECTION_WORK, _CAVITY_WORK, _REGION_WORK, _RUN_WORK = 400, 6e3, 1.5e3, 2.5e5, 3e6
# A correction takes some 25 steps at some 25 flops a unit, and may have half the budget.
_FLOPS_PER_WORK = 0.5
# For each variable. Kikuchi regions pay when short loops are the rule, and not too many overlap.
_FEWEST_ON_LOOPS, _MOST_LOOPS, _MOST_FACTORS, _MOST_FACTORS_FOR_CYCLES = 0.5, 5, 30, 3.5
_CLAMPED = (3, 5, 7, 9)
# Other phases are only looked for, not solved.
_SEARCH = Run(tol=1e-4, max_iterations=200)


class Corrections:
    def __init__(self, problem: Problem, run: Run, budget: float) -> None:
        self._problem, self._run, self._flops = problem, run, max(_FLOPS_PER_WORK * budget, 1.0)
        self._is_pairwise = problem.factors.scopes.lengths.max() == 2
        self._speed = 2 if as_spins(problem) else 1
        self._bp: Solution | None = None
        self._phases = Errors(0.0, 0.0, 0.0)
        self._solved: list[tuple[Solution, Method, Method, float]] = []

    @property
    def _entries(self) -> float:
        return (len(self._problem.factors.log_tables.values) + len(self._problem.fields.values)) / self._speed

    def on_regions(self) -> Iterator[Attempt]:
        yield Attempt("bp", _RUN_WORK + _BP_WORK * self._entries, self._solve_bp)
        yield self._attempt(BP(), BetheLR(max_flops=self._flops), _RUN_WORK + _CORRECTION_WORK * self._entries)
        for name, regions in self._regions():
            entries = table_sizes(self._problem.cardinalities, regions).sum()
            work = 4 * _RUN_WORK + _REGION_WORK * regions.rows + _CORRECTION_WORK * entries
            count = len(self._solved)
            yield self._attempt(CVM(regions=name), CVMLR(regions=name, max_flops=self._flops), work)
            if len(self._solved) == count:
                return

    def on_cavities(self) -> Iterator[Attempt]:
        scopes = self._problem.factors.scopes
        if np.bincount(scopes.values).max() < HUB_DEGREE:
            work = (
                _CAVITY_WORK / self._speed * cavity_work(self._problem, neighbourhoods(scopes, self._problem.size)[1])
            )
            yield Attempt(LCBPLR.name, 4 * _RUN_WORK + work, partial(self._correct, LCBP(), LCBPLR(), None))

    def clamped(self) -> Iterator[Attempt]:
        """Around the best correction so far, for as long as each round halves the error."""
        # With several phases, each branch may miss one, plain and corrected alike, and the estimate would not show it.
        if not self._solved or any(self._phases):
            return
        best, plain, corrected, work = min(self._solved, key=lambda each: worst_error(each[0], np.inf))
        order, before = best_to_clamp(self._problem, min(_CLAMPED[-1], self._problem.size // 3)), best
        for count in (count for count in _CLAMPED if count <= len(order)):
            found: list[Solution] = []

            def solve(chosen: Ints = order[:count], found: list[Solution] = found) -> Solution:
                found.append(self._correct(plain, corrected, chosen, best.marginals))
                return found[0]

            # A correction that needed a lower eta tried several.
            runs = self._problem.cardinalities[order[:count]].prod(dtype=np.float64) * (1 if best.eta == 1 else 4)
            yield Attempt(f"{best.method}, {count} clamped", work * runs, solve)
            if not found[0].converged or worst_error(found[0], np.inf) > 0.6 * worst_error(before, np.inf):
                return
            before = found[0]

    def _attempt(self, plain: Method, corrected: BetheLR, work: float) -> Attempt:
        def solve() -> Solution:
            solution = self._correct(plain, corrected, None)
            if solution.converged:
                self._solved.append((solution, plain, corrected, work))
            return solution

        return Attempt(", ".join(filter(None, [corrected.name, corrected.details])), work, solve)

    def _solve_bp(self) -> Solution:
        """Also from the first states of all variables and from the last, which finds the phases of an ordered model."""
        problem, fields = self._problem, self._problem.fields
        found = [BP().solve(problem, self._run)]
        for states in (fields.starts[:-1], fields.starts[1:] - 1):
            start = np.bincount(states, minlength=len(fields.values)) * 0.99 + 0.01 / fields.spread(fields.lengths)
            other = BP().solve(problem, replace(_SEARCH, start_marginals=start))
            if other.converged and all(distance(other, each).marginals > 100 * _SEARCH.tol for each in found):
                found.append(other)
        best = found[0]
        if len(phases := [each for each in found if each.converged]) > best.converged:
            log_zs = np.array([each.log_z for each in phases])
            best, shares = phases[log_zs.argmax()], scipy.special.softmax(log_zs)
            apart = shares @ np.array([distance(best, each) for each in phases])
            self._phases = Errors(apart[0], apart[1], -np.log(shares.max()))
            best = BP().solve(problem, replace(self._run, start_marginals=best.marginals))
        self._bp = best
        # Marginals that are nearly certain are either nearly right or in the wrong phase, and chains can tell which.
        unknown = min(_UNKNOWN, 4 * float(np.mean(best.marginals * (1 - best.marginals))) + self._run.tol)
        guess = Errors(unknown, unknown, unknown * problem.size)
        return replace(with_errors(best, guess.at_least(self._phases)), source=BP())

    def _correct(self, plain: Method, corrected: Method, clamped: Ints | None, whole: Floats | None = None) -> Solution:
        def solve(method: Method, start: Solution | None) -> Solution:
            if clamped is not None:
                return solve_clamped(self._problem, method, clamped, self._run, whole)
            marginals = start.marginals if start and start.converged else self._run.start_marginals
            return method.solve(self._problem, replace(self._run, start_marginals=marginals, restart=None))

        is_known = self._bp and plain == BP() and clamped is None
        first = self._bp if self._bp and is_known else solve(plain, self._bp if any(self._phases) else None)
        second = solve(corrected, first)
        is_full = self._is_pairwise and (second.eta or 0) > 0.95
        moved = Errors(*np.multiply(distance(first, second), _SHARE_AT_FULL_STRENGTH if is_full else _SHARE_OTHERWISE))
        moved = moved.at_least(self._phases)
        # At zero field symmetry makes every method's marginals right, and only the factors show the error.
        error = max(moved.marginals, moved.factors, self._run.tol / 10)
        return replace(with_errors(second, Errors(error, error, max(moved.log_z, error))), source=corrected)

    def _regions(self) -> Iterator[tuple[str, Ragged]]:
        problem, size, scopes, most = self._problem, self._problem.size, self._problem.factors.scopes, CVM.max_entries
        loops = fitting(short_loops(problem), problem, most)
        if loops.rows > _MOST_LOOPS * size:
            return
        on_loops = np.count_nonzero(np.bincount(loops.values)) >= _FEWEST_ON_LOOPS * size
        if on_loops or (not self._is_pairwise and len(scopes.values) < _MOST_FACTORS * size):
            yield "loops", stack(loops, scopes.take(np.flatnonzero(scopes.lengths > 2)))
        if not self._is_pairwise and len(scopes.values) < _MOST_FACTORS_FOR_CYCLES * size:
            yield "cycles", stack(fitting(short_loops(problem, through_all_factors=True), problem, most), scopes)
        elif on_loops and (large := fitting(every := windows(problem, loops), problem, most)).rows >= 0.9 * every.rows:
            yield "windows", large
