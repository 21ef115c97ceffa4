"""Single instances against Monte Carlo: figures 4.1, 4.2, 4.4 and 4.6."""

from cavity.experiments.ensembles import FERROMAGNET, GLASS, UNEVEN, Draw, Ensemble, attempt, observed, sampled
from cavity.experiments.experiment import Experiment, Points, points
from cavity.plots.panels import Panel

REGULAR = Ensemble("regular", 300, FERROMAGNET)
_CUBIC_GLASS = Ensemble("cubic", 6, GLASS)


def scatter(panel: str, ensemble: Ensemble, beta: float, names: list[str], quantity: str, full: bool) -> Points:
    model = ensemble.model(beta)
    truth, found = observed(sampled(model, full), quantity), []
    for name in names:
        result = attempt(model, name)
        variant = f"η = {result.eta:g}" if result and result.eta not in (None, 1) else ""
        found += points(panel, name, truth, observed(result, quantity), variant)
    return found


def _figure(title: str, names: list[str], quantity: str, *cases: tuple[str, Ensemble, float]) -> Experiment:
    tasks = [{"panel": f"{name}, β = {beta}", "ensemble": ensemble, "beta": beta} for name, ensemble, beta in cases]
    return Experiment(
        title,
        scatter,
        lambda full: [task | {"names": names, "quantity": quantity, "full": full} for task in tasks],
        {str(task["panel"]): Panel(f"{quantity}, Monte Carlo", "estimate", is_scatter=True) for task in tasks},
        columns=3 if len(cases) == 3 else 2,
        is_averaged=False,
    )


# The thesis gives no beta for its two scale-free graphs.
EXPERIMENTS: dict[str, Experiment] = {
    "4.1": _figure(
        "Ferromagnets in zero field",
        ["bp", "dc"],
        "correlations",
        ("Random regular, 300 spins", REGULAR, 0.3),
        ("Square, 10 x 10", Ensemble("square", 10, UNEVEN), 0.35),
        ("Scale-free, 100 spins", Ensemble("scale-free", 100, UNEVEN), 0.2),
        ("Cubic, side 6", Ensemble("cubic", 6, UNEVEN), 0.21),
    ),
    "4.2": _figure(
        "Spin glasses in zero field",
        ["bp", "dc"],
        "correlations",
        ("Scale-free, 100 spins", Ensemble("scale-free", 100, GLASS), 0.3),
        ("Random regular, 100 spins", Ensemble("regular", 100, GLASS), 0.4),
        ("Cubic, side 6", _CUBIC_GLASS, 0.2),
    ),
    "4.4": _figure(
        "DC beside susceptibility propagation",
        ["bp", "susceptibility", "dc"],
        "correlations",
        ("Random regular ferromagnet", REGULAR, 0.3),
        ("Cubic spin glass", _CUBIC_GLASS, 0.2),
    ),
    "4.6": _figure(
        "DC beside loop-corrected BP, in random fields",
        ["bp", "lcbp", "dc"],
        "magnetizations",
        ("Random regular ferromagnet", REGULAR._replace(fields=Draw(0, 0.3)), 0.35),
        ("Triangular antiferromagnet", Ensemble("triangular", 10, Draw(-1), Draw(0, 0.2)), 0.52),
    ),
}
