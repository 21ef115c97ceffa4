"""The likely chains of an outbreak."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from cavity.epidemic.posterior import Posterior
from cavity.epidemic.transmissions import OUTSIDE, Transmissions
from cavity.numerics.arrays import Ints, first_occurrences
from cavity.plots.pictures import legible
from cavity.text import printable

_MOST_PEOPLE, _LEAST_INFECTED, _LEAST_DRAWN = 45, 0.25, 0.1
_CASE, _HIDDEN, _ARROW = "#b2182b", "#ef8a62", "#2b4c7e"


def plot_transmissions(posterior: Posterior, transmissions: Transmissions | None = None) -> Figure:
    """A line for each likely case on their days of infection, and an arrow from each source of probability 0.1 or more.

    Args:
        transmissions: What `posterior.transmissions()` gave, to save working it out again.
    """
    table, ever = transmissions or posterior.transmissions(_LEAST_DRAWN), 1 - posterior.susceptible[:, -1]
    likely = np.flatnonzero(ever >= min(_LEAST_INFECTED, ever.max()))
    mornings = np.arange(posterior.first_day - 1, posterior.days)
    shares = np.cumsum(posterior.infection_day[:, :-1], axis=1) / ever.clip(1e-300)[:, None]
    low, middle, high = (mornings[(shares >= share).argmax(axis=1)] for share in (0.1, 0.5, 0.9))
    shown = likely[np.argsort(middle[likely], kind="stable")[:_MOST_PEOPLE]]
    is_drawn = (table.probabilities >= _LEAST_DRAWN) & np.isin(table.infectees, shown)
    drawn = np.flatnonzero(is_drawn & np.isin(table.sources, [OUTSIDE, *shown]))
    order = _by_chain(shown, table.infectees[drawn], table.sources[drawn])
    heights = {OUTSIDE: 0} | {person: row for row, person in enumerate(order, 1)}

    figure = Figure((10, 2.2 + 0.22 * len(order)), layout="constrained")
    axes, rows = figure.subplots(), np.arange(1, len(order) + 1)
    colours = np.where(posterior.known_positive[order], _CASE, _HIDDEN).tolist()
    axes.hlines(rows, low[order], high[order], colours, linewidth=5, alpha=0.3)
    axes.scatter(middle[order], rows, 70 * ever[order], colours, zorder=3)
    for row in drawn:
        person, source, chance = table.infectees[row], table.sources[row], table.probabilities[row]
        tail = middle[person if source == OUTSIDE else source], heights[source]
        style = {"arrowstyle": "-|>", "color": _ARROW, "alpha": 0.15 + 0.85 * chance, "linewidth": 0.4 + 2 * chance}
        axes.annotate("", (middle[person], heights[person]), tail, arrowprops=style | {"shrinkA": 4, "shrinkB": 4})
    names = ["from outside", *(printable(posterior.people[person], 20) for person in order)]
    axes.set_yticks(range(len(names)), names, parse_math=False)
    axes.axhline(0, color="grey", linestyle=":")
    title = "Likely chains" + f": the first {len(order)} of {len(likely):,} likely cases" * (len(likely) > len(order))
    axes.set(xlabel=f"day of infection, with its 80% interval ({mornings[0]} is any earlier day)", title=title)
    axes.set(ylim=(len(names) - 0.3, -0.7), xlim=(mornings[0] - 1, posterior.days))
    keys = [Line2D([], [], color=colour, marker="o", linestyle="") for colour in (_CASE, _HIDDEN)]
    labels = ["tested positive", "inferred; the area is its probability", "darker is likelier"]
    figure.legend([*keys, Line2D([], [], color=_ARROW)], labels, loc="outside lower center", ncols=3, frameon=False)
    return legible(figure)


def _by_chain(people: Ints, infectees: Ints, sources: Ints) -> list[int]:
    """Each comes below their likeliest source. `people` are in order of time, and each one's likeliest row is first."""
    likeliest = first_occurrences(infectees)
    source_of, paths = dict(zip(infectees[likeliest], sources[likeliest], strict=True)), dict[int, list[int]]()
    for rank, person in enumerate(people):
        paths[person] = [*paths.get(source_of.get(person, OUTSIDE), []), rank]
    return sorted(paths, key=paths.__getitem__)
