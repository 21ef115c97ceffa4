"""The ferromagnet on a lattice, against temperature."""

import numpy as np
from matplotlib.figure import Figure

from cavity.lattice import Ferromagnet
from cavity.plots.colours import colour_of


def plot_lattice(*ferromagnets: Ferromagnet) -> Figure:
    """Magnetisation and correlation in zero field. Unstable states are dashed."""
    figure = Figure((11, 4.5), layout="constrained")
    for axes, quantity in zip(figure.subplots(1, 2), ("magnetization", "correlation"), strict=True):
        for each in ferromagnets:
            colour = colour_of(each.closure)
            axes.plot([], [], color=colour, label=f"{each.closure}, {each.description}")
            for branch in (each.paramagnetic(), each.magnetised()):
                for is_shown, dashes in ((branch.stable, "-"), (~branch.stable, "--")):
                    axes.plot(branch.beta, np.where(is_shown, getattr(branch, quantity), np.nan), dashes, color=colour)
        axes.plot([], [], "--", color="grey", label="unstable")
        axes.set(xlabel="β", ylabel=quantity, xlim=(0, max(2.5 / each.neighbours for each in ferromagnets)))
        axes.legend()
    return figure
