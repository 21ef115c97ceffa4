"""A fitted network: its edges, its matrix, and its moments against the data's."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from cavity.learning.networks.checking import MomentCheck
from cavity.learning.networks.fit import NetworkFit
from cavity.learning.networks.groups import NetworkComparison
from cavity.plots.pictures import legible
from cavity.text import printable

_MOST_LABELS = 50
_EDGES_PER_VARIABLE = 2
_MOST_POINTS = 20_000


def plot_fit(fit: NetworkFit, check: MomentCheck | None = None) -> Figure:
    """The edges (of a dense fit, the strongest), the matrix of weights, and the outcome of `fit.check()` if given."""
    figure = Figure((16 if check else 11.5, 5.5), layout="constrained")
    network, matrix, *rest = figure.subplots(1, 3 if check else 2)
    labels, strongest = _labels(fit), float(abs(fit.J).max()) or 1.0
    _draw_network(network, fit.J / strongest, labels, None if fit.support else _EDGES_PER_VARIABLE * len(fit.h))
    image = matrix.imshow(fit.J, "RdBu_r", vmin=-strongest, vmax=strongest, aspect="auto")
    figure.colorbar(image, label="weight", shrink=0.7)
    matrix.set_title("All pairs")
    if labels:
        size = min(9, 300 / len(labels))
        matrix.set_xticks(range(len(labels)), labels, rotation=90, fontsize=size, parse_math=False)
        matrix.set_yticks(range(len(labels)), labels, fontsize=size, parse_math=False)
    if check:
        _draw_check(rest[0], check)
    figure.suptitle(f"{len(fit.h):,} variables by {fit.method}")
    return legible(figure)


def plot_groups(comparison: NetworkComparison) -> Figure:
    """Two groups' networks side by side, on one scale."""
    figure, strongest = Figure((11.5, 6), layout="constrained"), max(abs(fit.J).max() for fit in comparison.fits)
    for axes, group, fit in zip(figure.subplots(1, 2), comparison.groups, comparison.fits, strict=True):
        _draw_network(axes, fit.J / (strongest or 1.0), _labels(fit), None)
        axes.set_title(f"{printable(group, 30)}: {axes.get_title()}", parse_math=False)
    figure.suptitle(f"That the networks are the same: p = {comparison.p_value:.2g}")
    return legible(figure)


def _labels(fit: NetworkFit) -> list[str]:
    return [printable(label, 16) for label in fit.variables] if len(fit.h) <= _MOST_LABELS else []


def _draw_network(axes: Axes, couplings: np.ndarray, labels: list[str], most: int | None) -> None:
    size, pairs = len(couplings), np.column_stack(np.nonzero(np.triu(couplings)))
    pairs = pairs[np.argsort(abs(couplings[tuple(pairs.T)]))[-(most or _MOST_POINTS) :]]
    angles, values = 2 * np.pi * np.arange(size) / size, couplings[tuple(pairs.T)]
    places = np.column_stack([np.cos(angles), np.sin(angles)])
    colours = colormaps["RdBu_r"](0.5 + 0.4 * np.sign(values))
    axes.add_collection(
        LineCollection(list(places[pairs]), colors=colours, linewidths=0.3 + 4 * abs(values), alpha=0.8)
    )
    axes.scatter(places[:, 0], places[:, 1], min(40, 4000 / size), "dimgrey", zorder=2)
    for label, (x, y), angle in zip(labels, 1.06 * places, np.degrees(angles), strict=False):
        turned = {"rotation": angle + 180 * (x < 0), "ha": "right" if x < 0 else "left", "rotation_mode": "anchor"}
        axes.text(x, y, label, turned, va="center", fontsize=8, parse_math=False)
    shown = (
        f"{len(pairs):,} edges" if 2 * len(pairs) == np.count_nonzero(couplings) else f"The {len(pairs):,} strongest"
    )
    axes.set(xlim=(-1.5, 1.5), ylim=(-1.5, 1.5), aspect=1, title=f"{shown} (red: positive)")
    axes.set_axis_off()


def _draw_check(axes: Axes, check: MomentCheck) -> None:
    pairs = np.triu_indices(len(check.data.means), 1)
    shown = slice(None, None, 1 + len(pairs[0]) // _MOST_POINTS)
    axes.plot(check.data.covariance[pairs][shown], check.model.covariance[pairs][shown], ".", label="covariances")
    axes.plot(check.data.means, check.model.means, "x", label="means")
    axes.axline((0, 0), slope=1, color="grey", linewidth=0.8)
    verdict = "agrees with" if check.agrees else "misses"
    axes.set(xlabel="data", ylabel="model", title=f"The model {verdict} the data", box_aspect=1)
    axes.legend()
