"""From a user's model to a `Problem`, and from its solution back."""

from cavity.errors import InputError
from cavity.inference.reduction.constraints import require_satisfiable
from cavity.inference.reduction.reduce import Reduction
from cavity.inference.reduction.shortcut import Unchanged
from cavity.model.factor_graph import Evidence, FactorGraph

__all__ = ["Reduced", "prepared", "reduced", "require_satisfiable"]

Reduced = Reduction | Unchanged


def prepared(model: FactorGraph, evidence: Evidence | None) -> FactorGraph:
    if not isinstance(model, FactorGraph):
        raise InputError("This needs a model: make one with cavity.read, cavity.ising or cavity.FactorGraph.")
    return model if evidence is None else model.given(evidence)


def reduced(model: FactorGraph) -> Reduced:
    return Unchanged(model) if Unchanged.suits(model) else Reduction(model, model.log_evidence)
