"""A family's contact map, and its map of mutations."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from cavity.formats.families import letters_of
from cavity.learning.potts.fit import CONTACT_DISTANCE, LEAST_SEPARATION, Contact, separations
from cavity.model.alignment import Alignment
from cavity.numerics.arrays import Floats


def plot_contacts(contacts: Sequence[Contact], alignment: Alignment, distances: Floats | None = None) -> Figure:
    """The top L pairs at least 5 apart, over a known structure's contacts if its `distances` are given."""
    positions, figure = alignment.positions, Figure((7.5, 7.8), layout="constrained")
    pairs, axes = np.array([pair[:2] for pair in contacts], np.int64).reshape(-1, 2), figure.add_subplot()
    pairs = pairs[separations(alignment)[tuple(alignment.columns_at(pairs).T)] >= LEAST_SEPARATION][: len(positions)]
    area = min(60.0, (430 / (np.ptp(positions) + 1)) ** 2)

    def draw(chosen: Floats, label: str, colour: str, marker: str = "o", scale: float = 1.0) -> None:
        if len(chosen):
            axes.scatter(
                chosen.ravel(), chosen[:, ::-1].ravel(), scale * area, colour, marker=marker, label=label, linewidths=0
            )

    if distances is None:
        draw(pairs, "predicted", "tab:blue")
    else:
        draw(positions[np.argwhere(np.triu(distances < CONTACT_DISTANCE))], "in the structure", "lightgrey", "s", 1.1)
        known = distances[tuple(alignment.columns_at(pairs).T)]
        draw(pairs[known < CONTACT_DISTANCE], "predicted, right", "tab:blue")
        draw(pairs[known >= CONTACT_DISTANCE], "predicted, wrong", "tab:orange", "X", 1.6)
        draw(pairs[np.isnan(known)], "predicted, unknown", "black")
    name, ends = (
        "match column" if alignment.focus is None else "residue of the focus",
        (positions.min() - 1, positions.max() + 1),
    )
    axes.set(xlabel=name, ylabel=name, xlim=ends, ylim=ends[::-1], aspect=1, title=f"The top {len(pairs):,} pairs")
    if axes.collections:
        figure.legend(loc="outside lower center", ncols=4, frameon=False, markerscale=max(1, 6 / area**0.5))
    return figure


def plot_mutations(effects: Floats, alignment: Alignment) -> Figure:
    """The change in score for each position and residue."""
    figure, limit = (
        Figure((12, 2 + 0.16 * len(alignment.alphabet)), layout="constrained"),
        abs(effects[:, 1:]).max() or 1.0,
    )
    axes, positions = figure.add_subplot(), alignment.positions
    grid = np.full((len(alignment.alphabet) - 1, np.ptp(positions) + 1), np.nan)
    grid[:, positions - positions.min()] = np.where(letters_of(alignment), effects, np.nan)[:, 1:].T
    extent = (positions.min() - 0.5, positions.max() + 0.5, len(grid) - 0.5, -0.5)
    image = axes.imshow(
        grid, "RdBu", vmin=-float(limit), vmax=float(limit), aspect="auto", interpolation="none", extent=extent
    )
    axes.set_yticks(range(len(grid)), list(alignment.alphabet[1:]))
    axes.set(xlabel="position", ylabel="new residue")
    figure.colorbar(image, label="change in log weight")
    return figure
