"""The homogeneous ferromagnet: figures 4.12 to 4.14 and table 4.1."""

import numpy as np

from cavity import methods
from cavity.experiments.ensembles import FERROMAGNET, Ensemble, attempt, observed, sampled
from cavity.experiments.experiment import Experiment, Points, points
from cavity.lattice import Ferromagnet
from cavity.plots.panels import Panel
from cavity.sweeps import grid

# From table 4.1 of the thesis, for d = 2 to 6. We do not compute these.
_QUOTED = {
    "cvm": [0.412258, 0.216932, 0.148033, 0.113362, 0.092088],
    "lcbp": [np.nan, 0.238520, 0.151650, 0.114356, 0.092446],
    "best known": [0.440687, 0.221654, 0.14966, 0.11388, 0.0922530],
}
_SQUARE, _CUBIC = "Square, β = 0.3", "Cubic, β = 0.2"


def paramagnet(dimension: int) -> Points:
    branch = Ferromagnet(dimension).paramagnetic()
    return points("d up to 2" if dimension < 3 else "d from 3", "dc", branch.r, branch.beta, f"d = {dimension}")


def order_parameter(panel: str, closure: str) -> Points:
    beta, m, _, stable, _ = Ferromagnet(3, closure=closure).magnetised()
    low, high = (0.2, 0.24) if panel == "DC" else (0.18, 0.3)
    parts = (("", stable), ("unstable", ~stable))
    shown = [(variant, part & (beta > low) & (beta < high)) for variant, part in parts]
    return [p for variant, part in shown for p in points(panel, closure, beta[part], m[part], variant)]


def finite_size(panel: str, side: int, full: bool) -> Points:
    graph, dimension, beta = ("square", 2, 0.3) if panel == _SQUARE else ("cubic", 3, 0.2)
    model = Ensemble(graph, side, FERROMAGNET).model(beta)
    results = (
        ("truth", "Monte Carlo", sampled(model, full)),
        ("bp", "", attempt(model, "bp")),
        ("susceptibility", "", attempt(model, "susceptibility")),
        ("susceptibility", "normalised", attempt(model, methods.Susceptibility(normalised=True))),
    )
    found = [
        p
        for name, how, result in results
        for p in points(panel, name, side, observed(result, "correlations").mean(), how)
    ]
    for size, variant in ((side, ""), (None, "infinite")):
        states = [state.correlation for state in Ferromagnet(dimension, size).states(beta) if state.stable]
        found += points(panel, "dc", side, states[0] if states else np.nan, variant)
    return found


def critical_points(dimension: int) -> Points:
    betas = {(name, ""): Ferromagnet(dimension, closure=name).critical().beta_p for name in ("mean-field", "bethe")}
    betas["dc", "beta_p"], betas["dc", "beta_m"] = Ferromagnet(dimension).critical()
    betas |= {(name, "quoted"): values[dimension - 2] for name, values in _QUOTED.items()}
    found, best = [], _QUOTED["best known"][dimension - 2]
    for (name, variant), beta in betas.items():
        found += points("Critical points", name, dimension, beta, variant)
        if name != "best known":
            found += points("Their errors", name, dimension, abs((beta or np.nan) / best - 1), variant)
    return found


EXPERIMENTS: dict[str, Experiment] = {
    "4.12": Experiment(
        "The unmagnetised solution",
        paramagnet,
        lambda _: grid(dimension=range(1, 7)),
        {"d up to 2": Panel("r", "β", y_range=(0, 1)), "d from 3": Panel("r", "β")},
        is_averaged=False,
    ),
    "4.13": Experiment(
        "The magnetisation of the cubic lattice; the dotted line is the true transition",
        order_parameter,
        lambda _: [
            {"panel": "DC", "closure": "dc"},
            *grid(panel=["Other closures"], closure=["dc", "bethe", "univariate-ep", "ep", "variance"]),
        ],
        dict.fromkeys(("DC", "Other closures"), Panel("β", "m", mark=_QUOTED["best known"][1])),
        is_averaged=False,
    ),
    "4.14": Experiment(
        "Finite sides",
        finite_size,
        lambda full: (
            grid(panel=[_SQUARE], side=[4, 5, 6, 8, 10, 14, 20], full=[full])
            + grid(panel=[_CUBIC], side=[4, 5, 6, 8, 10] + [14] * full, full=[full])
        ),
        dict.fromkeys((_SQUARE, _CUBIC), Panel("side", "correlation of neighbours")),
    ),
    "table-4.1": Experiment(
        "Critical points of the hypercubic lattices",
        critical_points,
        lambda _: grid(dimension=range(2, 7)),
        {
            "Critical points": Panel("dimension", "β"),
            "Their errors": Panel("dimension", "relative error", y_scale="log"),
        },
    ),
}
