"""The methods `lcbp` and `lcbp-lr`."""

from dataclasses import dataclass

import numpy as np

from cavity.errors import TooLarge
from cavity.inference.bethe import BP, BetheLR
from cavity.inference.cavities.consistency import Consistency
from cavity.inference.cavities.tables import Cavities
from cavity.inference.problem import Method, Problem, Run, Solution
from cavity.inference.regions.choice import OnRegions
from cavity.inference.regions.sets import neighbourhoods
from cavity.model.checks import require_number
from cavity.model.factors import table_sizes
from cavity.numerics.arrays import Ragged, starts_of
from cavity.numerics.memory import require_memory

_ADVICE = "Use the method approx."


@dataclass(frozen=True)
class LCBP(Method):
    """Loop-corrected BP. It runs BP once for each joint state of each variable's neighbours, so it is quadratic."""

    name = "lcbp"

    max_work: float = 3e9
    """Raise TooLarge if the cavity runs, times the table entries of the model, are more."""

    def __post_init__(self) -> None:
        require_number(self.max_work, "max_work", 1, 1e15)

    def solve(self, problem: Problem, run: Run) -> Solution:
        blankets, neighbours = neighbourhoods(problem.factors.scopes, problem.size)
        sizes = table_sizes(problem.cardinalities, neighbours)
        if (work := cavity_work(problem, neighbours)) > self.max_work:
            raise TooLarge(
                f"{self.name} needs {sizes.sum():.2g} runs of the whole model, or {work:.2g} table entries, and the "
                f"limit is {self.max_work:.2g}. {_ADVICE}"
            )
        require_memory(sizes @ (problem.cardinalities * (64.0 + 4 * neighbours.lengths)), self.name, _ADVICE)

        whole, solvers = self._solvers(problem, run)
        cavities = Cavities(problem, neighbours, starts_of(sizes.astype(np.int64)))
        missing = neighbours.lengths > 1
        for solver in solvers:
            missing = cavities.fill(missing, solver, run.tol) if missing.any() else missing
        # Q / psi would be undefined at a zero.
        softened_tables = problem.soften(cavities.log_tables)
        consistency = Consistency(problem.softened(), blankets, neighbours, softened_tables)
        outcome = consistency.solve(run)
        return Solution(
            method=self.name,
            marginals=consistency.marginals(),
            factor_marginals=consistency.factor_marginals() * (problem.factors.log_tables.values > -np.inf),
            log_z=None,
            covariances=whole.covariances,
            converged=outcome.converged and not missing.any(),
            iterations=outcome.iterations,
            change=outcome.change,
            trouble=f"BP found no fixed point in the cavities of {missing.sum():,} variables" if missing.any() else "",
            eta=whole.eta,
        )

    def _solvers(self, problem: Problem, run: Run) -> tuple[Solution, list[OnRegions]]:
        """The whole model's solution, and what to try on each variable's cavity."""
        return BP().solve(problem, run), [BP()]


@dataclass(frozen=True)
class LCBPLR(LCBP):
    """Loop-corrected BP with its cavity tables from `bethe-lr`. A cavity where that fails gets a weaker correction."""

    name = "lcbp-lr"

    max_work: float = 2e8

    def _solvers(self, problem: Problem, run: Run) -> tuple[Solution, list[OnRegions]]:
        whole = BetheLR().solve(problem, run)
        if not whole.converged or whole.eta is None:
            return super()._solvers(problem, run)
        return whole, [BetheLR(eta=whole.eta), BetheLR(eta=0.8 * whole.eta), BP()]


def cavity_work(problem: Problem, neighbours: Ragged) -> float:
    runs = table_sizes(problem.cardinalities, neighbours).sum()
    return float(runs) * (len(problem.fields.values) + len(problem.factors.log_tables.values))
