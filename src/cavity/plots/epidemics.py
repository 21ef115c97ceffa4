"""The curves of a simulated epidemic."""

from matplotlib.figure import Figure

from cavity.epidemic.simulation.scenario import Simulation
from cavity.plots.colours import colour_of
from cavity.text import printable


def plot_simulation(*simulations: Simulation) -> Figure:
    """Those infected now and so far, with a line for each simulation."""
    figure = Figure((11, 4.5), layout="constrained")
    for axes, curve, label in zip(
        figure.subplots(1, 2), ("infected", "cumulative"), ("infected", "infected so far"), strict=True
    ):
        for simulation in simulations:
            axes.plot(
                getattr(simulation, curve), label=printable(simulation.ranker, 30), color=colour_of(simulation.ranker)
            )
        for start in {each.scenario.start for each in simulations if each.ranker != "none"}:
            axes.axvline(start, color="grey", linestyle=":", label="testing starts")
        axes.set(xlabel="day", ylabel=label, yscale="symlog", ylim=(0, None))
        axes.legend()
    return figure
