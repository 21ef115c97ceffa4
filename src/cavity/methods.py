"""The methods with their options: `cavity.infer(model, cavity.methods.DC(eta=0.9))`."""

from cavity.inference.approx.method import Approx
from cavity.inference.auto import Auto
from cavity.inference.bethe import BP, DC, BetheLR
from cavity.inference.cavities.method import LCBP, LCBPLR
from cavity.inference.clamping import Clamped
from cavity.inference.cvm import CVM, CVMDC, CVMLR
from cavity.inference.exact.method import Exact
from cavity.inference.guided.method import Guided
from cavity.inference.mean_field.adaptive import AdaptiveTAP
from cavity.inference.mean_field.plefka import MF, TAP
from cavity.inference.mini_bucket import MiniBucket
from cavity.inference.problem import Method
from cavity.inference.sampling.annealing import Annealing
from cavity.inference.sampling.method import Gibbs
from cavity.inference.susceptibility import ISusp, Susceptibility
from cavity.inference.table import METHOD_PLACES, method_named
from cavity.inference.train.method import Train
from cavity.inference.trw import TRW

__all__ = [
    "BP",
    "CVM",
    "CVMDC",
    "CVMLR",
    "DC",
    "LCBP",
    "LCBPLR",
    "METHODS",
    "MF",
    "TAP",
    "TRW",
    "AdaptiveTAP",
    "Annealing",
    "Approx",
    "Auto",
    "BetheLR",
    "Clamped",
    "Exact",
    "Gibbs",
    "Guided",
    "ISusp",
    "Method",
    "MiniBucket",
    "Susceptibility",
    "Train",
]

METHODS = {name: method_named(name) for name in METHOD_PLACES}
