"""What belief propagation keeps for everyone, and what it works in for one person.

A table has the line g + 1 for the last infectious day g, and along it the place t + 1 for the day of infection t.
A contact on day s belongs to line s + 1, the first in which the person is still infectious then.
"""

from typing import NamedTuple

import numpy as np

from cavity.epidemic.disease import Rates
from cavity.epidemic.past import Start
from cavity.numerics.arrays import Flags, Floats, Ints, Offsets, Ragged
from cavity.numerics.jit import inlined
from cavity.numerics.lanes import WIDTH, Lanes, aligned, padded

LEAST_WEIGHT = 1e-100
"""Dividing by this floor undoes multiplying by it exactly, which a zero would not allow."""


@inlined
def growing(chance: Lanes) -> Lanes:
    """The slope of min(chance, 1) by the log of the chance: the chance below 1, and 0 from there on."""
    return max(min(chance, (1.0 - chance) * 1e15), 0.0)


class Evidence(NamedTuple):
    start: Start
    start_rows: Ints
    """Of each person."""
    log_timing: Floats
    """What symptoms, or their absence, say of each day of infection, and last of never."""
    timing_rows: Ints
    test_days: Ragged
    """A row for each person."""
    log_likelihoods: Floats
    """Of each test in that order, for S, I and R."""


class Beliefs(NamedTuple):
    infections: Floats
    """P(t) for each person, and last that of never."""
    recoveries: Floats
    """P(g)."""
    log_z: Floats
    slopes: Floats
    """Of log_z: by the log of the infectivity, and by the outside probability on the day of infection."""
    stale: Flags
    """Whose messages have moved since their last update."""


class Sending(NamedTuple):
    mirrors: Offsets
    damping: float
    least_move: float
    """A message makes its receiver stale if it could move their belief by more than this."""
    needs_slopes: bool
    is_silent: bool
    """Update the beliefs, and send nothing."""


class Tables(NamedTuple):
    log_prior: Floats
    infectivity: Floats
    """On the day of each line."""
    is_after: Floats
    """1 where that day is after t, and otherwise 0."""
    otherwise: Floats
    """One line, with the weight of being infected by no neighbour: the outside probability, or 1 for a seed."""
    log_scale: Floats
    """Of the next two."""
    spared: Floats
    """prod G: the neighbours' weight if none of them fires on day t."""
    infected: Floats
    """prod (G + a(t)) - prod G: their weight if some do."""
    spare: Floats


class Meetings(NamedTuple):
    """For the neighbours who are met just once."""

    ratios: Floats
    """A table: their product of G when we are infectious on that line's day, over that when we have recovered."""
    infected: Floats
    """One line, with prod (1 + a(t)) - 1."""
    infectious: Floats
    """A table: the belief in being infectious on that line's day."""
    totals: Floats
    """Four lines, for the day t of each place: the beliefs in having recovered before it and in a later infection,
    and the sums over g of `spared` and `infected`."""


class Link(NamedTuple):
    """For a neighbour who is met more than once."""

    by_line: Floats
    """The weight, a, b, and 1 plus the sum of the later a. Between contacts the first three are 0."""
    steps: Floats
    """Lanes for each line: the cavity belief, and the chances of our firing then and of not having fired."""
    sums: Floats
    """Lanes for each line: the weights of our firing then, and of theirs."""


class Scratch(NamedTuple):
    tables: Tables
    meetings: Meetings
    link: Link
    outbox: Floats
    """The new messages of all the person's contacts, and the old ones."""


def scratch_for(rates: Rates, days: int, most_contacts: int) -> Scratch:
    lines, places = days + 2, padded(days + 2)
    log_prior, infectivity, is_after, log_scale, spared, infected, spare, ratios, infectious = aligned(9, lines, places)
    lasts = np.arange(lines)[:, None] - np.arange(places)
    infectivity[:], is_after[:], ratios[:] = rates.infectivity[lasts.clip(0)], lasts > 0, 1.0
    otherwise = np.where(np.arange(places) == 0, 1.0, rates.outside)[None]
    # The seeds' line is each person's own. The others' is the escape from outside infection, and the recovery.
    survival = rates.survival[lasts.clip(0)]
    prior = np.where(np.arange(lines)[:, None] <= days, survival - rates.survival[lasts.clip(0) + 1], survival)
    prior *= (lasts >= 0) * (np.arange(places) <= days) * (1 - rates.outside) ** (np.arange(places) - 1).clip(0)
    with np.errstate(divide="ignore"):
        log_prior[:] = np.log(prior)
    return Scratch(
        Tables(log_prior, infectivity, is_after, otherwise, log_scale, spared, infected, spare),
        Meetings(ratios, aligned(1, places), infectious, aligned(4, places)),
        Link(aligned(4, places), aligned(lines, 3 * WIDTH), aligned(lines, 2 * WIDTH)),
        np.empty((2, 2 * most_contacts)),
    )
