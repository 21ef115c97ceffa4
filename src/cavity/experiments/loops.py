"""How much loops matter and where DC stops: figures 4.3, 4.5 and 4.8 to 4.10."""

import itertools

import numpy as np

import cavity
from cavity import generators, methods
from cavity.experiments.ensembles import FERROMAGNET, GLASS, UNEVEN, Ensemble, attempt, error, observed, sampled
from cavity.experiments.experiment import Experiment, Points, points, steps
from cavity.experiments.instances import REGULAR
from cavity.numerics.arrays import Floats
from cavity.plots.panels import Panel
from cavity.sweeps import grid

_ETAS = [0, 0.2, 0.4, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.99, 1]
_CUBIC, _RATIO, _SCATTER, _SMALL_GLASS = _ETA_PANELS = (
    "Cubic ferromagnet: error",
    "Cubic ferromagnet: size",
    "Random regular ferromagnet, β = 0.3",
    "4 x 4 spin glass",
)
_ERROR = "error of the correlations"


def cavity_couplings(size: int, beta: float, seed: int) -> Points:
    """In zero field a pair's correlation is tanh(beta J - S)."""
    correlations = observed(attempt(REGULAR._replace(size=size).model(beta, seed), methods.DC(eta=1)), "correlations")
    return points("Random regular ferromagnets", "dc", size, np.mean(np.arctanh(correlations)) - beta, f"β = {beta}")


def strengths(panel: str, beta: float, seed: int, full: bool) -> Points:
    ensembles = {
        _CUBIC: Ensemble("cubic", 6, FERROMAGNET),
        _SCATTER: REGULAR,
        _SMALL_GLASS: Ensemble("square", 4, GLASS),
    }
    model = ensembles[panel].model(beta, seed)
    truth = cavity.infer(model, "exact") if panel == _SMALL_GLASS else sampled(model, full)
    results = {eta: attempt(model, methods.DC(eta=eta)) for eta in ([0, 0.9, 0.98, 1] if panel == _SCATTER else _ETAS)}
    if panel == _SCATTER:
        curves = {eta: observed(result, "correlations") for eta, result in results.items()}
        return [
            p for eta in curves for p in points(panel, "dc", observed(truth, "correlations"), curves[eta], f"η = {eta}")
        ]
    found = points(panel, "dc", _ETAS, [error(result, truth) for result in results.values()], f"β = {beta}")
    sizes = np.array([np.mean(observed(result, "correlations")) for result in results.values()])
    return found + (points(_RATIO, "dc", _ETAS, sizes / sizes[-1], f"β = {beta}") if panel == _CUBIC else [])


def plaquettes(panel: str, side: int, beta: float, seed: int) -> Points:
    model = Ensemble("square", side, UNEVEN if panel == "Ferromagnet" else GLASS).model(beta, seed)
    truth = cavity.infer(model, "exact")
    found = [p for name in ("bp", "cvm") for p in points(panel, name, beta, error(attempt(model, name), truth))]
    for eta in [0.99] if panel == "Ferromagnet" else [1, 0.9]:
        for name, regions in (("dc", "bethe"), ("plaquette dc", "chessboard")):
            result = attempt(model, methods.DC(eta=eta, regions=regions))
            found += points(panel, name, beta, error(result, truth), f"η = {eta}")
    return found


def breakdown(beta: float) -> Points:
    """(4.26) to (4.28), for the bond between sites 0 and 1 and their plaquette."""
    J = generators.lattice((5, 5), periodic=True).toarray()
    whole, plaquette = cavity.ising(J, 0, beta), [0, 1, 6, 5]
    J[0, 1] = J[1, 0] = 0
    bond = np.exp(beta * np.outer([-1, 1], [-1, 1]))
    factors = [(plaquette, np.ones([2] * 4)), *((pair, bond) for pair in np.argwhere(np.triu(J)).tolist())]
    rest = cavity.infer(cavity.FactorGraph([2] * 25, factors), "exact")
    C = np.array([[rest.correlation(a, b) for b in range(25)] for a in range(25)])
    couplings = np.triu(-np.linalg.inv(C) / beta, 1)
    fourth = _moment(rest.factor_marginals[0], range(4)) - C[0, 1] * C[6, 5] - C[0, 6] * C[1, 5] - C[0, 5] * C[1, 6]
    dc = np.mean(observed(attempt(whole, methods.DC(eta=1)), "correlations"))
    measures = (
        ("truth", "w (4.26)", abs(couplings[J == 0].sum()) / (J.sum() / 2)),
        ("truth", "r4 (4.27)", abs(fourth)),
        ("dc", "error (4.28)", abs(dc / cavity.infer(whole, "exact").correlation(0, 1) - 1)),
    )
    return [p for method, variant, y in measures for p in points("5 x 5 ferromagnet", method, beta, y, variant)]


def _moment(table: Floats, axes: range | tuple[int, ...]) -> float:
    return float((table * (2 * np.indices(table.shape)[list(axes)] - 1).prod(axis=0)).sum())


def satisfiability(k: int, alpha: float, seed: int) -> Points:
    """Errors relative to the size of the truth. A formula without solutions has no points."""
    model = generators.random_sat(20, round(20 * alpha), k, seed=seed)

    def moments(result: cavity.Result | None) -> list[Floats]:
        tables = result.factor_marginals if result else [np.full([2] * k, np.nan)]
        pairs = [_moment(table, pair) for table in tables for pair in itertools.combinations(range(k), 2)]
        return [observed(result, "magnetizations"), np.array(pairs) if result else np.array(np.nan)]

    try:
        truth, found = moments(cavity.infer(model, "exact")), []
    except cavity.Infeasible:
        return []
    for method in (methods.BP(), methods.DC(eta=0.85), methods.DC(eta=0.95)):
        variant = f"η = {method.eta}" if isinstance(method, methods.DC) else ""
        for order, ours, exact in zip(("first", "second"), moments(attempt(model, method)), truth, strict=True):
            distance = np.linalg.norm(ours - exact) / np.linalg.norm(exact)
            found += points(f"{k}-SAT, {order} moments", method.name, alpha, distance, variant)
    return found


EXPERIMENTS: dict[str, Experiment] = {
    "4.3": Experiment(
        "Cavity couplings fade as a random graph grows",
        cavity_couplings,
        lambda full: grid(
            size=[50, 100, 200, 400, 800] + [1600, 3200] * full,
            beta=[0.1, 0.2, 0.25, 0.3],
            seed=range(20 if full else 5),
        ),
        {"Random regular ferromagnets": Panel("spins", "mean cavity coupling", "log", "log")},
        columns=1,
    ),
    "4.5": Experiment(
        "The strength η of the correction",
        strengths,
        lambda full: (
            grid(panel=[_CUBIC], beta=[0.05, 0.1, 0.15, 0.2, 0.215], seed=[0], full=[full])
            + grid(panel=[_SCATTER], beta=[0.3], seed=[0], full=[full])
            + grid(panel=[_SMALL_GLASS], beta=[0.1, 0.2, 0.3, 0.4, 0.5], seed=range(20 if full else 8), full=[full])
        ),
        {
            _CUBIC: Panel("η", _ERROR, y_scale="log"),
            _RATIO: Panel("η", "correlation, over that at η = 1"),
            _SCATTER: Panel("correlations, Monte Carlo", "estimate", is_scatter=True),
            _SMALL_GLASS: Panel("η", _ERROR, y_scale="log"),
        },
    ),
    "4.8": Experiment(
        "Plaquettes on the periodic square lattice",
        plaquettes,
        lambda full: [
            {"panel": panel, "side": 10 if full else 8, **task}
            for panel, last in (("Ferromagnet", 0.45), ("Spin glass", 0.8))
            for task in grid(beta=steps(0.1, last, 8), seed=range(20 if full else 5))
        ],
        dict.fromkeys(("Ferromagnet", "Spin glass"), Panel("β", _ERROR, y_scale="log")),
    ),
    "4.9": Experiment(
        "DC's error grows as the cavity stops being Gaussian",
        breakdown,
        lambda _: grid(beta=steps(0.1, 0.45, 15)),
        {"5 x 5 ferromagnet": Panel("β", "size of each measure", y_scale="log", mark=0.440687)},
        columns=1,
    ),
    "4.10": Experiment(
        "Random formulas on 20 variables",
        satisfiability,
        lambda full: [
            task
            for k, last in ((3, 3.5), (4, 7))
            for task in grid(k=[k], alpha=steps(last / 7, last, 7), seed=range(40 if full else 6))
        ],
        {
            f"{k}-SAT, {order} moments": Panel("clauses for each variable", "relative error", y_scale="log")
            for k in (3, 4)
            for order in ("first", "second")
        },
    ),
}
