"""Learning couplings: figures 5.1 to 5.5."""

import itertools
import math
from typing import Any

import numpy as np

import cavity
from cavity.experiments.ensembles import FERROMAGNET, GLASS, Draw, Ensemble, observed
from cavity.experiments.experiment import Experiment, Points, points, steps
from cavity.numerics.arrays import Floats
from cavity.plots.panels import Panel
from cavity.sweeps import grid

_CLOSED_FORMS = ["independent-pair", "mf", "tap", "bethe", "sessak-monasson", "dc"]
_COMPLETE = {
    f"Fields up to {top} β": Ensemble("complete", 20, Draw(0, 20**-0.5), Draw(top / 2, top / 2, "uniform"))
    for top in (0.1, 0.5)
}
_SMALL = {
    "Random": Ensemble("random", 20, Draw(0, 1, "normal"), Draw(1), degree=3),
    "Diluted square": Ensemble("diluted", 4, Draw(0.5, 0.5, "uniform"), Draw(0, 0.5)),
    "Random regular": Ensemble("regular", 20, FERROMAGNET, Draw(0.1)),
    "Triangular": Ensemble("triangular", 4, Draw(-1), Draw(0, 0.6)),
}
_LARGE = {
    "Scale-free": Ensemble("scale-free", 50, GLASS, Draw(0.7)),
    "Square": Ensemble("square", 7, GLASS, Draw(0.5)),
    "Random regular": Ensemble("regular", 50, GLASS, Draw(0, 0.3)),
    "Random": Ensemble("random", 50, FERROMAGNET, Draw(0.15, 0.15, "uniform")),
}
_MEASURES = {"couplings": "coupling_error", "fields": "field_error", "AUC": "auc"}
_BETAS = (0.2, 0.4, 0.6)


def _recovered(data: Any, method: str, J: Any, h: Floats, measure: list[str]) -> list[float]:
    try:
        # As in the thesis: no penalty, and the default pseudocount of 1 / rows.
        fit = cavity.learn_ising(data, method, 0 if method == "pseudolikelihood" else None)
    except cavity.InputError, cavity.NotConverged:
        return [math.nan] * len(measure)
    return [getattr(fit.against(J, h), _MEASURES[name]) for name in measure]


def _exact_moments(J: Any, h: Floats) -> cavity.Moments:
    result, size = cavity.infer(cavity.ising(J, h), "exact"), len(h)
    covariance = np.eye(size) * 1e-10
    for a, b in itertools.product(range(size), repeat=2):
        covariance[a, b] += result.correlation(a, b)
    return cavity.Moments(observed(result, "magnetizations"), covariance)


def recovery(panel: str, ensemble: Ensemble, names: list[str], rows: int | None, beta: float, seed: int) -> Points:
    """From so many samples, or from exact moments."""
    J, h = (beta * each for each in ensemble.draw(seed))
    data = cavity.sample(cavity.ising(J, h), rows, seed, thin=_thin(rows)) if rows else _exact_moments(J, h)
    measures, found = ["couplings", "fields"], []
    for name in names:
        for measure, y in zip(measures, _recovered(data, name, J, h, measures), strict=True):
            found += points(f"{panel}: {measure}", name, beta, y)
    return found


def _thin(rows: int) -> int:
    return 100 if rows >= 100_000 else 10


def sample_sizes(ensemble: Ensemble, rows: int, beta: float, seed: int) -> Points:
    J, h = (beta * each for each in ensemble.draw(seed))
    data, measures, found = cavity.sample(cavity.ising(J, h), rows, seed, thin=_thin(rows)), ["couplings", "AUC"], []
    for count, name in itertools.product(
        [100, 300, 1000, 3000, 10_000, 30_000, 100_000], [*_CLOSED_FORMS, "pseudolikelihood"]
    ):
        for measure, y in zip(
            measures, _recovered(data[:count], name, J, h, measures) if count <= rows else (), strict=False
        ):
            found += points(f"β = {beta}: {measure}", name, count, y)
    return found


def _against_beta(
    title: str, cases: dict[str, Ensemble], names: list[str], last: float, seeds: tuple[int, int]
) -> Experiment:
    def tasks(full: bool) -> list[Any]:
        rows = (100_000 if full else 20_000) if "pseudolikelihood" in names else None
        return [
            {"panel": panel, "ensemble": ensemble, "names": names, "rows": rows, **task}
            for panel, ensemble in cases.items()
            for task in grid(beta=steps(last / 8, last, 8), seed=range(seeds[full]))
        ]

    label = Panel("β", "relative error (5.73)", y_scale="log")
    panels = {f"{panel}: {measure}": label for measure in ("couplings", "fields") for panel in cases}
    return Experiment(title, recovery, tasks, panels, len(cases))


def _against_rows(title: str, ensemble: Ensemble, spins: int) -> Experiment:
    couplings = math.comb(spins, 2)
    panels = {
        f"β = {beta}: couplings": Panel("samples", "relative error", "log", "log", mark=couplings) for beta in _BETAS
    }
    panels |= {f"β = {beta}: AUC": Panel("samples", "AUC of the edges", "log", mark=couplings) for beta in _BETAS}

    def tasks(full: bool) -> list[Any]:
        return grid(ensemble=[ensemble], rows=[100_000 if full else 30_000], beta=_BETAS, seed=range(20 if full else 4))

    return Experiment(f"{title}; the dotted line is the number of couplings", sample_sizes, tasks, panels, 3)


EXPERIMENTS: dict[str, Experiment] = {
    "5.1": _against_beta(
        "A complete graph, from exact moments", _COMPLETE, ["ep", "sessak-monasson", "dc"], 1.6, (4, 30)
    ),
    "5.2": _against_beta("Sparse graphs, from exact moments", _SMALL, _CLOSED_FORMS, 0.8, (8, 50)),
    "5.3": _against_beta("Sparse graphs, from samples", _LARGE, [*_CLOSED_FORMS, "pseudolikelihood"], 0.56, (4, 20)),
    "5.4": _against_rows("A scale-free graph", _LARGE["Scale-free"], 50),
    "5.5": _against_rows("A square lattice", _LARGE["Square"], 49),
}
