"""Bounds on log Z that take one look at each table, for results whose method has none."""

import numpy as np

from cavity.inference.problem import Problem, mean_log_weight
from cavity.inference.reduction.constraints import find_state
from cavity.inference.regions.projections import sum_over_scopes
from cavity.numerics.arrays import Floats


def simple_bounds(problem: Problem, marginals: Floats) -> tuple[float, float]:
    """Below: one likely state, or independent variables with these marginals. Above: each factor at its largest."""
    if not problem.size:
        return 0.0, 0.0
    fields, (scopes, tables) = problem.fields, problem.factors
    p = fields.holding(np.maximum(marginals, 0.0))
    p = p.values / p.spread(p.reduce(np.add))
    with np.errstate(divide="ignore"):
        logs = np.log(p)
    products = np.exp(sum_over_scopes(problem.cardinalities, scopes, logs))
    independent = (
        mean_log_weight(p, fields.values) - mean_log_weight(p, logs) + mean_log_weight(products, tables.values)
    )
    low = max(independent, problem.log_weight(find_state(problem, p)[0]))
    high = float(fields.reduce(np.logaddexp).sum() + (tables.reduce(np.maximum).sum() if scopes.rows else 0))
    return min(low, high), high
