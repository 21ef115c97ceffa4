"""What belief propagation keeps for everyone, and what it works in for one person.

In a table, row t + 1 is for the day of infection t, and column g + 1 for the last infectious day g.
"""

from typing import NamedTuple

import numpy as np

from cavity.epidemic.disease import Rates
from cavity.numerics.arrays import Floats

LEAST_WEIGHT = 1e-100
"""Dividing by this floor undoes multiplying by it exactly, which a zero would not allow."""


class Beliefs(NamedTuple):
    theirs: Floats
    """a, for each contact of the receiver."""
    ours: Floats
    """b."""
    infections: Floats
    """P(t) for each person, and last that of never."""
    recoveries: Floats
    """P(g)."""
    log_z: Floats


class Meetings(NamedTuple):
    """For the neighbours who are met just once. Each array has a row or an entry for each day."""

    infectivity: Floats
    """For each t."""
    ratios: Floats
    """Their product of G when we are infectious that day, over that when we have recovered, for each t."""
    recovered: Floats
    """Their product of G when we have recovered."""
    infected: Floats
    """Their D."""
    loads: Floats
    """A bound on the logs of those products."""
    infectious: Floats
    """The belief in being infectious that day, for each t."""
    totals: Floats
    """The beliefs in having recovered and in a later infection; and for infection that day, the sums of `table` and
    of `table` times D."""


class Scratch(NamedTuple):
    log_prior: Floats
    """Of each (t, g), and in the last row's first cell of never being infected."""
    table: Floats
    ratios: Floats
    """Of prod G between each g and the one before, as far as they are not yet in `table` as logs."""
    infected: Floats
    """D."""
    steps: Floats
    """G for a link and a t, after 0, 1, ... of its later contacts."""
    sums: Floats
    """The belief summed over the g below each column, and from each column on."""
    message: Floats
    meetings: Meetings


def scratch_for(rates: Rates, days: int) -> Scratch:
    size = days + 2
    table, ratios, infected, met_ratios, infectious = np.empty((5, size, size))
    steps, recovered, met_infected, loads = np.empty((4, size))
    infectivity = rates.infectivity[np.maximum(np.arange(size)[:, None] + 1 - np.arange(size), 0)]
    meetings = Meetings(infectivity, met_ratios, recovered, met_infected, loads, infectious, np.empty((size, 4)))
    sums, message = np.empty((2, size, size + 1)), np.empty((3, size))
    return Scratch(_log_prior(rates, days), table, ratios, infected, steps, sums, message, meetings)


def _log_prior(rates: Rates, days: int) -> Floats:
    """The chance of escaping outside infection until t, times that of the last infectious day g."""
    lasts = np.arange(days + 2) - np.arange(days + 2)[:, None]
    survival = rates.survival[np.maximum(lasts, 0)]
    prior = np.where(lasts >= 0, survival - rates.survival[np.maximum(lasts, 0) + 1], 0.0)
    prior[:, -1], prior[-1] = survival[:, -1], np.arange(days + 2) == 0
    escapes = np.append(rates.seed, (1 - rates.seed) * (1 - rates.outside) ** np.arange(days + 1))
    with np.errstate(divide="ignore"):
        return np.log(prior) + np.log(escapes)[:, None]
