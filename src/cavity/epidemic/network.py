"""Records laid out for message passing: each contact once for each of its two people."""

from typing import NamedTuple

import numpy as np

from cavity.model.tracing import Tracing
from cavity.numerics.arrays import Floats, Ints, Ragged, group_by, starts_of


class Network(NamedTuple):
    """A link is one person's side of a pair: a run of contacts, by day."""

    first_links: Ints
    """Of each person."""
    first_contacts: Ints
    """Of each link."""
    days: Ints
    weights: Floats
    mirrors: Ints
    """The same contact on the other side."""
    test_days: Ragged
    likelihoods: Floats
    """Of each test in that order, for S, I and R."""


def lay_out(records: Tracing, likelihoods: Floats) -> Network:
    size, ends = len(records.people), records.pairs.ravel()
    # The records are sorted by pair and day, and grouping keeps that order within a person.
    sides = group_by(ends, size)
    people, others, places = ends[sides.values], ends[sides.values ^ 1], np.empty(len(ends), np.int64)
    places[sides.values] = np.arange(len(ends))
    opens_link = (np.diff(people, prepend=-1) != 0) | (np.diff(others, prepend=-1) != 0)
    tests = group_by(records.tested, size)
    return Network(
        first_links=starts_of(opens_link)[sides.starts],
        first_contacts=np.append(np.flatnonzero(opens_link), len(ends)),
        days=records.contact_days[sides.values // 2].astype(np.int16),
        weights=records.weights[sides.values // 2],
        mirrors=places[sides.values ^ 1],
        test_days=tests.holding(records.test_days[tests.values]),
        likelihoods=likelihoods[records.results[tests.values]],
    )
