"""From a user's model to a `Problem`, and from its solution back."""

from typing import Any

from cavity.formats.foreign import as_model
from cavity.inference.reduction.constraints import require_satisfiable
from cavity.inference.reduction.reduce import Reduction
from cavity.inference.reduction.shortcut import Unchanged
from cavity.model.factor_graph import Evidence, FactorGraph

__all__ = ["Reduced", "prepared", "reduced", "require_satisfiable"]

Reduced = Reduction | Unchanged


def prepared(model: Any, evidence: Evidence | None) -> FactorGraph:
    return as_model(model) if evidence is None else as_model(model).given(evidence)


def reduced(model: FactorGraph) -> Reduced:
    return Unchanged(model) if Unchanged.suits(model) else Reduction(model, model.log_evidence)
