"""A model as the function to maximise."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cavity.errors import Infeasible
from cavity.inference.buckets.numbers import Potentials, fixed_by
from cavity.inference.reduction import reduced
from cavity.inference.reduction.constraints import CONTRADICTION
from cavity.model.factor_graph import FactorGraph
from cavity.model.factors import SharedFactors
from cavity.numerics.arrays import Floats, Ints, Ragged, row
from cavity.numerics.jit import inlined, kernel


class Objective(NamedTuple):
    """The model's log weight is that of `potentials`, whose factors have two variables or more, plus `constant`."""

    potentials: Potentials
    constant: float
    states: Callable[[Ints], Ints]
    """From states of the potentials to the model's."""
    restrict: Callable[[Floats], Floats]
    """From an array over the model's states to one like the fields."""


def objective_of(model: FactorGraph) -> Objective:
    """Shared tables stay shared. Raises Infeasible where that is plain to see."""
    if not model.is_compact:
        reduction = reduced(model)
        return Objective(reduction.problem.potentials, reduction.log_constant, reduction.states, reduction.restrict)
    starts, factors = model.variables.state_starts, model.shared
    fields = Ragged(starts, np.zeros(starts[-1]) if model.log_evidence is None else model.log_evidence.copy())
    constant, is_joint = _add_small_factors(factors, fields), factors.scopes.lengths > 1
    if constant == -np.inf:
        raise Infeasible(CONTRADICTION)
    first = len(is_joint) - int(np.count_nonzero(is_joint))
    if is_joint[first:].all():
        joint = SharedFactors(factors.scopes.between(first, len(is_joint)), factors.starts[first:], factors.log_values)
    else:
        joint = factors.take(np.flatnonzero(is_joint))
    return Objective(Potentials(fields, joint, fixed_by(fields)), constant, np.asarray, np.asarray)


@kernel
def _add_small_factors(factors: SharedFactors, fields: Ragged) -> float:
    """Those on one variable go to its field. Returns the sum of those on none, or -inf if a field allows nothing."""
    constant = 0.0
    for factor in range(len(factors.starts)):
        scope, start = row(factors.scopes, factor), factors.starts[factor]
        if len(scope) == 0:
            constant += factors.log_values[start]
        elif len(scope) == 1:
            field, top = row(fields, scope[0]), -np.inf
            for x in range(len(field)):
                field[x] += factors.log_values[start + x]
                top = max(top, field[x])
            constant = constant if top > -np.inf else top
    return constant


@inlined
def entry_of(potentials: Potentials, factor: int, state: Ints) -> int:
    """The position in `log_values` that a state selects."""
    entry, starts = 0, potentials.fields.starts
    for variable in row(potentials.factors.scopes, factor):
        entry = entry * (starts[variable + 1] - starts[variable]) + state[variable]
    return potentials.factors.starts[factor] + entry


@kernel
def weigh(potentials: Potentials, state: Ints) -> tuple[float, float]:
    """A state's log weight, and the sum of the sizes of its terms, which sets the rounding error."""
    fields, total, magnitude = potentials.fields, 0.0, 0.0
    for variable in range(len(state)):
        term = fields.values[fields.starts[variable] + state[variable]]
        total, magnitude = total + term, magnitude + abs(term)
    for factor in range(len(potentials.factors.starts)):
        term = potentials.factors.log_values[entry_of(potentials, factor, state)]
        total, magnitude = total + term, magnitude + abs(term)
    return total, magnitude
