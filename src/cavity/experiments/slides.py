"""The claims of Raymond's slides. They state no sizes, so the models are our own choice of their kinds."""

import numpy as np
from scipy.special import entr

import cavity
from cavity.experiments.ensembles import FERROMAGNET, GLASS, Draw, Ensemble, attempt, error
from cavity.experiments.experiment import Experiment, Points, points, steps
from cavity.plots.panels import Panel
from cavity.sweeps import grid

_RANDOM_FIELDS = Ensemble("square", 6, FERROMAGNET, Draw(0, 3, "uniform"))
_KINDS = {
    "Random-field ferromagnet": _RANDOM_FIELDS,
    "Spin glass": Ensemble("square", 6, GLASS, Draw(0, 1, "uniform")),
    "Random regular glass": Ensemble("regular", 40, GLASS, Draw(0, 1, "uniform"), degree=3),
}
_ZERO_FIELD = {
    "Square ferromagnet": Ensemble("square", 8, FERROMAGNET),
    "Triangular antiferromagnet": Ensemble("triangular", 6, Draw(-1)),
}
_COMPARED = ["bp", "trw", "cvm", "lcbp", "i-susp", "bethe-lr", "cvm-lr"]
_CONSTRAINED = ["bp", "bethe-lr", "cvm", "cvm-lr"]


def weak_coupling(scale: float, seed: int) -> Points:
    """The fields stay fixed as the couplings shrink."""
    J, h = Ensemble("complete", 6, Draw(0, 1, "normal"), Draw(0, 1, "uniform")).draw(seed)
    model = cavity.ising(scale * J, h)
    truth, found = cavity.infer(model, "exact"), []
    for name in ("mf", "adaptive-tap", "bp", "susceptibility", "bethe-lr"):
        result = attempt(model, name, tol=1e-13)
        for quantity in ("magnetizations", "correlations")[name == "susceptibility" :]:
            found += points(quantity.capitalize(), name, scale, error(result, truth, quantity))
    return found


def temperatures(panel: str, ensemble: Ensemble, names: list[str], quantity: str, beta: float, seed: int) -> Points:
    model = ensemble.model(beta, seed)
    truth = cavity.infer(model, "exact")
    # Below this the iterations' own tolerance shows.
    found = [
        p
        for name in names
        for p in points(panel, name, beta, np.maximum(error(attempt(model, name), truth, quantity), 1e-10))
    ]
    if quantity == "entropy":
        degrees = (ensemble.draw(seed)[0] != 0).sum(axis=0)
        pairs = sum(entr(table).sum() for table in truth.factor_marginals if table.ndim == 2)
        bethe = pairs + (1 - degrees) @ entr(np.asarray(truth.marginals)).sum(axis=1)
        found += points(panel, "bp", beta, abs(bethe - truth.entropy), "at the exact marginals")
    return found


def _figure(
    title: str, kinds: dict[str, Ensemble], names: list[str], quantity: str, betas: list[float], seeds: int
) -> Experiment:
    return Experiment(
        title,
        temperatures,
        lambda full: [
            {"panel": panel, "ensemble": ensemble, "names": names, "quantity": quantity, **task}
            for panel, ensemble in kinds.items()
            for task in grid(beta=betas, seed=range(seeds * (4 if full and seeds > 1 else 1)))
        ],
        dict.fromkeys(kinds, Panel("β", f"error of the {quantity}", "log" if betas[-1] > 2 else "linear", "log")),
        len(kinds),
    )


EXPERIMENTS: dict[str, Experiment] = {
    "weak-coupling": Experiment(
        "Orders of the error, on six fully connected spins",
        weak_coupling,
        lambda full: grid(scale=[0.005, 0.01, 0.02, 0.04, 0.08, 0.16], seed=range(20 if full else 5)),
        dict.fromkeys(("Magnetizations", "Correlations"), Panel("size of the couplings", "error", "log", "log")),
    ),
    "low-temperature": _figure(
        "A curve ends where most instances have no solution",
        {
            "Random-field ferromagnet": _RANDOM_FIELDS,
            "Square ferromagnet": Ensemble("square", 6, FERROMAGNET, Draw(0.05)),
        },
        _CONSTRAINED,
        "magnetizations",
        [0.1, 0.2, 0.3, 0.4, 0.5, 0.7, 1, 1.5, 2.5, 4],
        5,
    ),
    "entropy": _figure("The error of the entropy", _ZERO_FIELD, _CONSTRAINED, "entropy", steps(0.05, 0.35, 7), 1),
    "comparison": _figure("Beside other algorithms", _KINDS, _COMPARED, "magnetizations", steps(0.1, 0.7, 7), 5),
}
