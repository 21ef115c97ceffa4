"""From a user's model to a `Problem`, and from its solution back."""

from cavity.inference.reduction.constraints import require_satisfiable
from cavity.inference.reduction.reduce import Reduction

__all__ = ["Reduction", "require_satisfiable"]
