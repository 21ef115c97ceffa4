"""The joint distribution of a few variables, from whatever a method left."""

from contextlib import suppress

import numpy as np

from cavity.errors import Infeasible, NotConverged
from cavity.inference.problem import Method, Problem, Run, Solution
from cavity.inference.reduction import require_satisfiable
from cavity.inference.reduction.conditioning import Conditioner
from cavity.inference.reduction.reduce import Reduction
from cavity.numerics.arrays import Floats, Ints

# The states of all variables that are drawn for one table, and the fewest and most draws.
_DRAWN_STATES = 2e7
_DRAWS = (2000, 100_000)


def joint_of(problem: Problem, solution: Solution, variables: Ints, method: Method, run: Run) -> Floats:
    """By the method's own way, or its covariances, or its samples, or else by running it again with variables fixed."""
    marginals, shape = problem.fields.holding(solution.marginals), problem.cardinalities[variables]
    if len(variables) < 2:
        return marginals.row(variables[0]) if len(variables) else np.ones(())
    if solution.joint:
        return solution.joint(variables)
    if len(variables) == 2:
        first, second = variables
        covariance = solution.covariances(first)[:, marginals.starts[second] : marginals.starts[second + 1]]
        table = np.maximum(np.outer(marginals.row(first), marginals.row(second)) + covariance, 0)
    elif solution.draw:
        states = solution.draw(int(np.clip(_DRAWN_STATES / problem.size, *_DRAWS)), np.random.default_rng(run.seed))
        table = np.bincount(np.ravel_multi_index(states[:, variables].T, shape), minlength=shape.prod()).reshape(shape)
    else:
        table = np.zeros(shape)
        for state, weight, reduction, given in _conditionals(problem, solution, variables[0], method, run):
            numbers, kept = zip(*map(reduction.locate, variables[1:]), strict=True)
            rest = joint_of(reduction.problem, given, np.array([k for k in numbers if k >= 0], np.int64), method, run)
            table[state][np.ix_(*kept)] = weight * rest.reshape(list(map(len, kept)))
    return table / table.sum()


def _conditionals(
    problem: Problem, solution: Solution, variable: int, method: Method, run: Run
) -> list[tuple[int, float, Reduction, Solution]]:
    """Each possible state of a variable, its probability, and the solution given it."""
    conditioner, fixed, found = Conditioner(problem), np.full(problem.size, -1), []
    for state, weight in enumerate(problem.fields.holding(solution.marginals).row(variable)):
        fixed[variable] = state
        with suppress(Infeasible):
            require_satisfiable((reduction := conditioner.given(fixed)).problem)
            start = reduction.restrict(solution.marginals)
            given = method.solve(reduction.problem, Run(run.tol, run.max_iterations, start, seed=run.seed))
            if solution.converged and not given.converged and weight > run.tol:
                raise NotConverged(
                    f"{given.method} did not converge with one of these variables fixed. Try the method auto."
                )
            found.append((state, weight, reduction, given))
    return found


def covariances_by_fixing(problem: Problem, solution: Solution, method: Method, run: Run, variable: int) -> Floats:
    """As `Solution.covariances`, for a method that has no linear response here."""
    table = np.zeros((problem.cardinalities[variable], len(solution.marginals)))
    for state, weight, reduction, given in _conditionals(problem, solution, variable, method, run):
        table[state] = weight * reduction.marginals(given)
    return table - np.outer(problem.fields.holding(solution.marginals).row(variable), table.sum(axis=0))
