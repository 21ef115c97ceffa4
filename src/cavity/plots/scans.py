"""Thermodynamics against beta."""

import numpy as np
from matplotlib.figure import Figure

from cavity.model.scan import Scan

_TITLES = {
    "energy": "energy per variable",
    "entropy": "entropy per variable",
    "specific_heat": "specific heat",
    "magnetization": "magnetization, <|m|>",
    "susceptibility": "susceptibility",
    "binder": "Binder cumulant",
}


def plot_scan(*scans: Scan, labels: list[str] | None = None) -> Figure:
    """Six panels, with bars of one standard error. Scans of several sizes show where their cumulants cross."""
    figure = Figure((12, 6.5), layout="constrained")
    panels = figure.subplots(2, 3, sharex=True)
    for axes, (name, title) in zip(panels.flat, _TITLES.items(), strict=True):
        for scan in scans:
            order = np.argsort(scan.betas)
            axes.errorbar(scan.betas[order], scan[name][order], scan[f"{name}_error"][order], marker=".", capsize=2)
        axes.set(ylabel=title)
    for axes in panels[-1]:
        axes.set(xlabel="β")
    if labels:
        for text in panels[0, 0].legend(panels[0, 0].containers, labels).get_texts():
            text.set_parse_math(False)
    if not all(scan.converged for scan in scans):
        figure.suptitle("Not in equilibrium: the bars understate the errors")
    return figure
