"""A figure of panels, from a table with the columns panel, method, variant, x, y and error."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cavity.plots.colours import colour_of

_DASHES = ("-", "--", ":", "-.", (0, (5, 1, 1, 1, 1, 1)), (0, (8, 4)))
_MARKERS = "o^sDvP"
_MOST_MARKED_POINTS, _MOST_SHARED_LABELS = 25, 10
_LEGEND: dict[str, Any] = {"fontsize": 9, "frameon": False, "handlelength": 3, "markerscale": 1.5}


class Panel(NamedTuple):
    x: str
    y: str
    x_scale: str = "linear"
    y_scale: str = "linear"
    is_scatter: bool = False
    """Of estimates against the truth."""
    y_range: tuple[float | None, float | None] = (None, None)
    mark: float | None = None
    """An x to draw a line at."""


def plot_panels(title: str, panels: dict[str, Panel], columns: int, table: pl.DataFrame) -> Figure:
    """A method has one colour, and variants differ in their dashes and markers. Legends stand clear of the curves."""
    rows, is_shared = -(-len(panels) // columns), table.n_unique(["method", "variant"]) <= _MOST_SHARED_LABELS
    figure = Figure((max(4.3 * columns, 7), (3.4 if is_shared else 4.2) * rows + 0.9), layout="constrained")
    lines = {}
    for place, (name, panel) in enumerate(panels.items(), 1):
        axes, own = figure.add_subplot(rows, columns, place), table.filter(panel=name)
        axes.set(title=name, xlabel=panel.x, ylabel=panel.y, xscale=panel.x_scale, yscale=panel.y_scale)
        axes.title.set_fontsize(10)
        variants = sorted((table if is_shared else own)["variant"].unique(maintain_order=True), key=bool)
        for (method, variant), curve in own.group_by("method", "variant", maintain_order=True):
            label = ", ".join(filter(None, (str(method), str(variant))))
            _draw(axes, panel, curve, variants.index(variant), {"label": label, "color": colour_of(str(method))})
            lines[label] = axes.lines[-1]
        if panel.is_scatter and len(own):
            axes.axline((own["x"][0], own["x"][0]), slope=1, color="black", linewidth=0.6)
        if panel.mark is not None:
            axes.axvline(panel.mark, color="black", linestyle=":", linewidth=0.8)
        axes.set_ylim(*panel.y_range)
        axes.grid(alpha=0.25)
        if len(own) and not is_shared:
            axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.2), ncols=2, **_LEGEND)
    if lines and is_shared:
        figure.legend(handles=lines.values(), loc="outside lower center", ncols=max(4, 2 * columns), **_LEGEND)
    figure.suptitle(title, wrap=True)
    return figure


def _draw(axes: Axes, panel: Panel, curve: pl.DataFrame, style: int, look: dict[str, Any]) -> None:
    x, y, error = (curve[name].to_numpy() for name in ("x", "y", "error"))
    marker = _MARKERS[style % len(_MARKERS)]
    if panel.is_scatter:
        axes.plot(x, y, marker, markersize=3.5, alpha=0.7, markeredgewidth=0, **look)
        return
    dashes: Any = _DASHES[style % len(_DASHES)]
    axes.plot(x, y, linestyle=dashes, marker=marker if len(x) <= _MOST_MARKED_POINTS else "", markersize=3, **look)
    low = np.maximum(y - error, y / 4) if panel.y_scale != "linear" else y - error
    axes.fill_between(x, low, y + error, color=axes.lines[-1].get_color(), alpha=0.15, linewidth=0)
