"""Every method, by name. Each is imported when it is first asked for."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cavity.inference.problem import Method

METHOD_PLACES = {
    "auto": "auto:Auto",
    "exact": "exact.method:Exact",
    "approx": "approx.method:Approx",
    "mf": "mean_field.plefka:MF",
    "tap": "mean_field.plefka:TAP",
    "adaptive-tap": "mean_field.adaptive:AdaptiveTAP",
    "bp": "bethe:BP",
    "trw": "trw:TRW",
    "susceptibility": "susceptibility:Susceptibility",
    "i-susp": "susceptibility:ISusp",
    "dc": "bethe:DC",
    "bethe-lr": "bethe:BetheLR",
    "cvm": "cvm:CVM",
    "cvm-dc": "cvm:CVMDC",
    "cvm-lr": "cvm:CVMLR",
    "lcbp": "cavities.method:LCBP",
    "lcbp-lr": "cavities.method:LCBPLR",
    "gibbs": "sampling.method:Gibbs",
    "train": "train.method:Train",
    "mini-bucket": "mini_bucket:MiniBucket",
    "guided": "guided.method:Guided",
    "annealing": "sampling.annealing:Annealing",
}


def method_named(name: str) -> type[Method]:
    from cavity.model.checks import one_of

    return resolve_name(f"cavity.inference.{METHOD_PLACES[one_of(name, METHOD_PLACES, 'method')]}")


def as_method(method: str | Method) -> Method:
    from cavity.inference.problem import Method

    return method if isinstance(method, Method) else method_named(method)()
