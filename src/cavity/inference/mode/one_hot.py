"""Binary variables of which penalties allow only one to be on, as the states of one variable."""

from typing import NamedTuple

import numpy as np

from cavity.inference.buckets.numbers import Potentials
from cavity.inference.spins import Spins
from cavity.model.factors import SharedFactors
from cavity.numerics.arrays import Ints, Ragged, equal_rows, starts_of

# Two variables exclude each other if having both loses this share of what the lesser gains alone.
_EXCLUDING = 0.7
_LEAST_GROUP = 3
_LEAST_COVERED = 0.5
# Finding the groups keeps a bit for each pair.
_MOST_VARIABLES = 30_000
_MOST_ENTRIES = 2**25
_SEEDS = 8
_ROUNDING = 1e-13


class Groups(NamedTuple):
    potentials: Potentials
    """State 0 of a group has none of its members on. It leaves out the log weight of all being off."""
    groups: Ints
    places: Ints
    """Each binary variable's group, and the state of that in which it is on."""
    holds_a_mode: bool
    """Whether it is certain that some mode has at most one member of each group on."""

    def binary(self, state: Ints) -> Ints:
        return (state[self.groups] == self.places).astype(np.int64)


def one_hot_groups(spins: Spins) -> Groups | None:
    """None unless most variables are in such groups. State 1 is on."""
    size, (i, j), pairs = len(spins.fields), spins.edges.T, 4 * spins.couplings
    alone = 2 * (spins.fields - np.bincount(spins.edges.ravel(), np.repeat(spins.couplings, 2), size))
    lesser = np.minimum(alone[i], alone[j])
    excludes = (lesser > 0) & (-pairs >= _EXCLUDING * lesser)
    degrees = np.bincount(spins.edges[excludes].ravel(), minlength=size)
    if size > _MOST_VARIABLES or np.mean(degrees >= _LEAST_GROUP - 1) < _LEAST_COVERED:
        return None
    groups, places = _cliques(spins.edges[excludes], size)
    states = np.bincount(groups) + 1
    if np.mean(states[groups] > _LEAST_GROUP) < _LEAST_COVERED:
        return None

    fields = Ragged(starts_of(states), np.zeros(states.sum()))
    fields.values[fields.starts[groups] + places] = alone
    # Switching off a variable then never loses, whatever else is on.
    most = alone + np.bincount(spins.edges.ravel(), np.repeat(np.maximum(pairs, 0), 2), size)
    inside = groups[i] == groups[j]
    holds_a_mode = bool((-pairs * (1 + _ROUNDING) >= np.minimum(most[i], most[j]))[inside].all())
    i, j = np.where(groups[i] < groups[j], [i, j], [j, i])[:, ~inside]
    keys, factors = np.unique(groups[i] * len(states) + groups[j], return_inverse=True)
    scopes = np.column_stack(np.divmod(keys, len(states)))
    starts = starts_of(states[scopes].prod(axis=1))
    if starts[-1] > _MOST_ENTRIES:
        return None
    values = np.zeros(starts[-1])
    np.add.at(values, starts[factors] + places[i] * states[groups[j]] + places[j], pairs[~inside])
    potentials = Potentials(fields, SharedFactors(equal_rows(scopes), starts[:-1], values), np.full(len(states), -1))
    return Groups(potentials, groups, places, holds_a_mode)


def _cliques(edges: Ints, size: int) -> tuple[Ints, Ints]:
    """Cover the graph greedily. The largest of several tries keeps to rows, once a row has shortened the columns."""
    bits = np.zeros((size, -(-size // 8)), np.uint8)
    for one, other in (edges.T, edges.T[::-1]):
        np.bitwise_or.at(bits, (one, other // 8), (1 << other % 8).astype(np.uint8))
    neighbours = [int.from_bytes(line.tobytes(), "little") for line in bits]
    groups, places, left, count = np.empty(size, np.int64), np.empty(size, np.int64), (1 << size) - 1, 0
    while left:
        first = _lowest(left)
        largest, untried = [first], neighbours[first] & left
        for _ in range(_SEEDS):
            clique, common, choices = [first], neighbours[first] & left, untried
            while choices:
                clique.append(member := _lowest(choices))
                choices = common = common & neighbours[member]
                untried &= ~(1 << member)
            largest = max(largest, clique, key=len)
        groups[largest], places[largest], count = count, np.arange(len(largest)) + 1, count + 1
        left -= sum(1 << member for member in largest)
    return groups, places


def _lowest(members: int) -> int:
    return (members & -members).bit_length() - 1
