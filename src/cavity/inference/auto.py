"""The method `auto`."""

from dataclasses import dataclass, replace

from cavity.inference.approx.method import WORK_PER_SECOND, Approx
from cavity.inference.attempts import worst_error
from cavity.inference.buckets.order import find_order
from cavity.inference.exact.method import WORK_PER_ENTRY, Exact
from cavity.inference.problem import Problem, Run, Solution
from cavity.inference.reduction import require_satisfiable
from cavity.model.result import Step

# Some ten seconds. Below this, nothing else is worth a look.
_QUICK_ENTRIES = 2.0**30
_MOST_ENTRIES = 2.0**46


@dataclass(frozen=True, kw_only=True)
class Auto(Approx):
    """Exact if that fits the budget, in slices if need be. Otherwise `approx`."""

    name = "auto"
    finds_contradictions = True

    max_entries: float | None = None
    """The limit for exact inference, in table entries. None is what the budget allows."""

    @property
    def exact(self) -> Exact:
        """Within the limit up to which nothing else is tried first."""
        asked = self.work or (self.seconds and WORK_PER_SECOND * self.seconds)
        by_budget = min(max(asked / WORK_PER_ENTRY, 1), _MOST_ENTRIES) if asked else _QUICK_ENTRIES
        return Exact(by_budget if self.max_entries is None else self.max_entries, self.max_memory)

    def wants_pruning(self, problem: Problem) -> bool:
        return find_order(problem.structure, _QUICK_ENTRIES, runs=0).entries > _QUICK_ENTRIES

    def solve(self, problem: Problem, run: Run) -> Solution:
        by_budget = min(max(self.budget(problem) / WORK_PER_ENTRY, 1), _MOST_ENTRIES)
        exact = Exact(by_budget if self.max_entries is None else self.max_entries, self.max_memory)
        elimination = exact.plan(problem.structure)
        work = WORK_PER_ENTRY * elimination.entries
        if elimination.obstacle:
            require_satisfiable(problem)
            solution = super().solve(problem, run)
            return replace(solution, trace=(Step(exact.name, 0.0, None, elimination.obstacle), *solution.trace))
        if elimination.entries > self.exact.max_entries and (flat := self._by_train(problem, run, work / 4)):
            return flat
        step = Step(exact.name, work, 0.0, f"chosen: it takes {elimination.entries:.2g} table entries")
        return replace(exact.solve_by(elimination, problem.potentials), trace=(step,))

    def _by_train(self, problem: Problem, run: Run, work: float) -> Solution | None:
        """On a flat graph, train reaches the target far sooner than a long elimination ends."""
        from cavity.inference.train.method import train_within

        target = run.tol if self.target is None else self.target
        if not (solution := train_within(problem, run, target, work)):
            return None
        name, why = f"train, {solution.details}", "chosen: it met the target in under a quarter of the work of exact"
        return replace(solution, trace=(Step(name, work, worst_error(solution), why),))
