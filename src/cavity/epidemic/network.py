"""Contacts laid out for message passing: each once for each of its two people, with the message that it receives."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cavity.errors import TooLarge
from cavity.numerics.arrays import Floats, Ints, Offsets, Ragged, group_by
from cavity.numerics.jit import inlined, kernel
from cavity.numerics.memory import require_memory

_MOST_CONTACTS = 2 * 10**9
# Not zero, which would claim that nobody can have infected anybody.
_FIRST_MESSAGE = 1e-8


class Network(NamedTuple):
    """A link is one person's side of a pair: a run of contacts, by day. A person's links go by the other's number."""

    first_links: Ints
    """Of each person."""
    others: Offsets
    first_contacts: Offsets
    """Of each link."""
    days: NDArray[np.int16]
    weights: NDArray[Any]
    """From this person to the other."""
    messages: NDArray[Any]
    """A row (a, b) for each contact. It and the weights are float64, or float32 to save memory."""


class Contacts(NamedTuple):
    pairs: Ints
    """The lower number first. Sorted by pair and then by day, with no repeats."""
    days: Ints
    ways: Floats
    """The weight from the first to the second, and back."""


def empty_network(precision: type) -> Network:
    links = np.zeros(1, np.int64), np.zeros(0, np.uint32), np.zeros(1, np.uint32)
    return Network(*links, np.zeros(0, np.int16), np.zeros(0, precision), np.zeros((0, 2), precision))


def extended(old: Network, people: int, new: Contacts, dropped_days: int = 0) -> Network:
    """Without the first days and with later contacts, whose days count from the first that is kept."""
    sides, precision = len(old.days) + 2 * len(new.days), old.weights.dtype
    if sides > 2 * _MOST_CONTACTS:
        raise TooLarge(f"There are {sides // 2:,} contacts and the limit is {_MOST_CONTACTS:,}.")
    require_memory(sides * (14 + 3 * precision.itemsize), "Belief propagation", "Use fewer days or people.")
    later_pairs = np.count_nonzero((np.diff(new.pairs[:, 0]) != 0) | (np.diff(new.pairs[:, 1]) != 0))
    others, first_contacts = np.empty((2, len(old.others) + 2 * later_pairs + 3), np.uint32)
    contacts = np.empty(sides, np.int16), np.empty(sides, precision), np.empty((sides, 2), precision)
    room = Network(np.zeros(people + 1, np.int64), others, first_contacts, *contacts)
    # Grouping keeps the order of the pairs, which for each person is that of the others.
    _merge(old, dropped_days, new, group_by(new.pairs.ravel(), people), room)
    links = room.first_links[-1]
    kept = (array[: first_contacts[links]] for array in contacts)
    return Network(room.first_links, others[:links], first_contacts[: links + 1], *kept)


@inlined
def _put(network: Network, place: np.uint64, day: int, weight: float, a: float, b: float) -> np.uint64:
    network.days[place], network.weights[place] = day, weight
    network.messages[place, 0], network.messages[place, 1] = a, b
    return place + np.uint64(1)


@kernel
def _merge(old: Network, dropped_days: int, new: Contacts, sides: Ragged, merged: Network) -> None:
    people, ends, weights = len(merged.first_links) - 1, new.pairs.flat, new.ways.flat
    link, side, links, place = 0, 0, 0, np.uint64(0)
    merged.first_contacts[0] = 0
    for person in range(people):
        link_stop, side_stop = old.first_links[min(person + 1, len(old.first_links) - 1)], sides.starts[person + 1]
        while link < link_stop or side < side_stop:
            other = ends[sides.values[side] ^ 1] if side < side_stop else people
            if link < link_stop and old.others[link] <= other:
                other = np.int64(old.others[link])
                for k in range(old.first_contacts[link], old.first_contacts[link + 1]):
                    day = old.days[k] - dropped_days
                    if day >= 0:
                        place = _put(merged, place, day, old.weights[k], old.messages[k, 0], old.messages[k, 1])
                link += 1
            while side < side_stop and ends[sides.values[side] ^ 1] == other:
                contact = sides.values[side] // 2
                place = _put(merged, place, new.days[contact], weights[sides.values[side]], _FIRST_MESSAGE, 1.0)
                side += 1
            if place > merged.first_contacts[links]:
                merged.others[links], merged.first_contacts[links + 1] = other, place
                links += 1
        merged.first_links[person + 1] = links


def mirrors_of(network: Network) -> Offsets:
    """For each contact, its place on the other side."""
    mirrors = np.empty(len(network.days), np.uint32)
    _pair_up(network, network.first_contacts[network.first_links], mirrors)
    return mirrors


@kernel
def _pair_up(network: Network, cursors: Offsets, mirrors: Offsets) -> None:
    for person in range(len(cursors) - 1):
        for link in range(network.first_links[person], network.first_links[person + 1]):
            other, first, stop = network.others[link], network.first_contacts[link], network.first_contacts[link + 1]
            for k in range(first, stop):
                mirrors[k] = cursors[other] + k - first
            cursors[other] += stop - first


def strangers_in(network: Network) -> Ragged:
    """Everyone, in groups within which nobody meets. A group can be updated in any order, or by several threads."""
    people = len(network.first_links) - 1
    groups = np.zeros(people, np.int32)
    _colour(network, groups, np.full(people + 1, -1))
    return group_by(groups.astype(np.int64), int(groups.max(initial=0)) + 1)


@kernel
def _colour(network: Network, groups: Ints, barred_for: Ints) -> None:
    for person in range(len(groups)):
        for other in network.others[network.first_links[person] : network.first_links[person + 1]]:
            if other > person:
                break
            barred_for[groups[other]] = person
        while barred_for[groups[person]] == person:
            groups[person] += 1
