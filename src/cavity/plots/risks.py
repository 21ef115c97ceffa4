"""An epidemic as the tests reveal it."""

import numpy as np
from matplotlib.figure import Figure

from cavity.epidemic.posterior import Posterior
from cavity.plots.pictures import legible
from cavity.text import printable

_MOST_PEOPLE = 25


def plot_risk(posterior: Posterior) -> Figure:
    """The expected number infected on each morning, and the course of those with the highest scores."""
    figure, top = Figure((11, 5.5), layout="constrained"), np.argsort(-posterior.score(), kind="stable")[:_MOST_PEOPLE]
    totals, courses = figure.subplots(1, 2, width_ratios=(2, 3))
    mornings = np.arange(posterior.first_day, posterior.days + 1)
    totals.plot(mornings, posterior.infected.sum(axis=0), label="infected")
    totals.plot(mornings, posterior.recovered.sum(axis=0), label="recovered")
    totals.set(xlabel="morning", ylabel=f"expected number, of {len(posterior.people):,} people")
    totals.legend()
    image = courses.pcolormesh(mornings, range(len(top)), posterior.infected[top], cmap="Reds", vmin=0, vmax=1)
    courses.invert_yaxis()
    courses.set_yticks(range(len(top)), [printable(posterior.people[person], 20) for person in top], parse_math=False)
    courses.set(xlabel="morning", title="Highest scores" + ("" if posterior.converged else " (not converged)"))
    figure.colorbar(image, label="P(infected)")
    return legible(figure)
