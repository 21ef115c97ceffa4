"""From a user's model to a `Problem`, and from its solution back."""

from cavity.inference.reduction.constraints import require_satisfiable
from cavity.inference.reduction.reduce import Reduction
from cavity.inference.reduction.shortcut import Unchanged
from cavity.model.factor_graph import FactorGraph

__all__ = ["Reduced", "reduced", "require_satisfiable"]

Reduced = Reduction | Unchanged


def reduced(model: FactorGraph) -> Reduced:
    return Unchanged(model) if Unchanged.suits(model) else Reduction(model)
