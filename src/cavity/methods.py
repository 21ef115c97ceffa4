"""The methods with their options: `cavity.infer(model, cavity.methods.DC(eta=0.9))`."""

from cavity.inference.auto import Auto
from cavity.inference.bethe import BP, DC, BetheLR
from cavity.inference.exact.method import Exact
from cavity.inference.problem import Method
from cavity.inference.table import METHODS

__all__ = ["BP", "DC", "METHODS", "Auto", "BetheLR", "Exact", "Method"]
