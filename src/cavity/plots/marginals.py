"""The marginals of a result."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cavity.model.result import Result
from cavity.plots.pictures import legible
from cavity.text import printable

_MOST_BARS = 50
_MOST_COLOURS = 10


def plot_marginals(result: Result) -> Figure:
    """A bar for each variable of a small model; histograms of the marginals and correlations of a large one."""
    size = len(result.variables)
    figure = Figure((8, 1.8 + 0.22 * size if size <= _MOST_BARS else 3.6), layout="constrained")
    log_z = "" if result.log_z is None else f", log Z = {result.log_z:.6g}"
    figure.suptitle(f"{size:,} variables by {result.method}{log_z}{'' if result.converged else ' (not converged)'}")
    if size <= _MOST_BARS:
        _draw_bars(figure.add_subplot(), result)
    elif result.magnetizations is None or result.correlations is None:
        _draw_histogram(figure.add_subplot(), result.marginals.flat.reduce(np.maximum), 0, "variables")
        figure.axes[0].set_xlabel("probability of the likeliest state")
    else:
        spins, edges = figure.subplots(1, 2)
        _draw_histogram(spins, result.magnetizations, -1, "variables")
        _draw_histogram(edges, result.correlations.array, -1, "edges")
        spins.set_xlabel("magnetisation")
        edges.set_xlabel("connected correlation")
    return legible(figure)


def _draw_histogram(axes: Axes, values: np.ndarray, least: float, counted: str) -> None:
    axes.hist(values.clip(least, 1), 61, range=(least, 1))
    axes.set_ylabel(counted)


def _draw_bars(axes: Axes, result: Result) -> None:
    variables, table = result.variables, np.asarray(result.marginals)
    names = {tuple(variables.states(k)[:_MOST_COLOURS]) for k in range(len(variables))}
    shared = names.pop() if len(names) == 1 else range(table.shape[1])
    labels = [f"state {printable(name, 20)}" for name in shared[:_MOST_COLOURS]]
    if table.shape[1] > _MOST_COLOURS:
        table = np.add.reduceat(table, np.arange(_MOST_COLOURS), axis=1)
        labels[-1] = "later states"
    rows, lefts = np.arange(len(table)), table.cumsum(axis=1) - table
    for state, label in enumerate(labels):
        axes.barh(rows, table[:, state], left=lefts[:, state], color=colormaps["tab10"](state), label=label)
    axes.set_yticks(rows, [printable(label, 30) for label in variables], parse_math=False)
    axes.set(xlim=(0, 1), ylim=(max(len(table), 1) - 0.4, -0.6), xlabel="probability", ylabel="variable")
    if labels:
        for text in axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False).get_texts():
            text.set_parse_math(False)
