"""Every method, by name."""

from cavity.inference.approx.method import Approx
from cavity.inference.auto import Auto
from cavity.inference.bethe import BP, DC, BetheLR
from cavity.inference.cavities.method import LCBP, LCBPLR
from cavity.inference.cvm import CVM, CVMDC, CVMLR
from cavity.inference.exact.method import Exact
from cavity.inference.mean_field.adaptive import AdaptiveTAP
from cavity.inference.mean_field.plefka import MF, TAP
from cavity.inference.problem import Method
from cavity.inference.sampling.method import Gibbs
from cavity.inference.susceptibility import ISusp, Susceptibility
from cavity.inference.trw import TRW
from cavity.model.checks import one_of

_IN_ORDER = (
    Auto,
    Exact,
    Approx,
    MF,
    TAP,
    AdaptiveTAP,
    BP,
    TRW,
    Susceptibility,
    ISusp,
    DC,
    BetheLR,
    CVM,
    CVMDC,
    CVMLR,
    LCBP,
    LCBPLR,
    Gibbs,
)
METHODS: dict[str, type[Method]] = {method.name: method for method in _IN_ORDER}


def method_named(name: str) -> type[Method]:
    return METHODS[one_of(name, METHODS, "method")]
