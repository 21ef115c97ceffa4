"""From a user's model to a `Problem`, and from its solution back."""

from typing import Any

import numpy as np

from cavity.formats.foreign import as_model
from cavity.inference.reduction.constraints import require_satisfiable
from cavity.inference.reduction.reduce import Reduction
from cavity.inference.reduction.satisfiability import possible_states
from cavity.inference.reduction.shortcut import Unchanged
from cavity.model.factor_graph import Evidence, FactorGraph

__all__ = ["Reduced", "prepared", "pruned", "reduced", "require_satisfiable"]

Reduced = Reduction | Unchanged


def prepared(model: Any, evidence: Evidence | None) -> FactorGraph:
    return as_model(model) if evidence is None else as_model(model).given(evidence)


def reduced(model: FactorGraph) -> Reduced:
    return Unchanged(model) if Unchanged.suits(model) else Reduction(model, model.log_evidence)


def pruned(model: FactorGraph, reduction: Reduced) -> Reduced:
    """Reduced further, by the states that a SAT solver finds in no solution."""
    if (is_possible := possible_states(reduction.problem)).all():
        return reduction
    size = model.variables.state_starts[-1]
    evidence = np.zeros(size) if model.log_evidence is None else model.log_evidence.copy()
    evidence[reduction.restrict(np.arange(size))[~is_possible]] = -np.inf
    return Reduction(model, evidence)
