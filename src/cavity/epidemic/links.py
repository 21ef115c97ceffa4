"""Pairs who meet more than once. Days between their contacts count as contacts of weight 0, so no loop branches."""

import numpy as np

from cavity.epidemic.network import Network
from cavity.epidemic.state import LEAST_WEIGHT, Link, Tables, growing
from cavity.numerics.jit import inlined
from cavity.numerics.lanes import WIDTH, Lanes, filled, load, store, total

_WEIGHT, _A, _B, _TAIL = range(4)
_CAVITY, _FIRING, _UNFIRED = range(0, 3 * WIDTH, WIDTH)
_OURS, _THEIRS = 0, WIDTH


@inlined
def unpack(network: Network, first: int, stop: int, link: Link) -> int:
    """Spread these contacts over the lines. Returns the end of the places that they bear on."""
    by_line = link.by_line
    for place in range(0, by_line.shape[1], WIDTH):
        for kind in (_WEIGHT, _A, _B):
            store(by_line, kind, place, 0.0)
    for k in range(np.uint64(first), np.uint64(stop)):
        line = np.uint64(network.days[k] + 1)
        by_line[_WEIGHT, line] = network.weights[k]
        by_line[_A, line], by_line[_B, line] = network.messages[k, 0], network.messages[k, 1]
    tail = 1.0
    for place in range(by_line.shape[1] - 1, -1, -1):
        by_line[_TAIL, np.uint64(place)] = tail
        tail += by_line[_A, np.uint64(place)]
    return network.days[stop - 1] + 2


@inlined
def _step(
    tables: Tables, link: Link, line: int, first: int, fired: Lanes, unfired: Lanes
) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Stay infectious for one more day. Returns G, the chance of firing first that day, and the two running sums."""
    at = np.uint64(line)
    chance = min(link.by_line[_WEIGHT, at] * load(tables.infectivity, line, first), 1.0)
    fired += unfired * (load(tables.is_after, line, first) * link.by_line[_A, at] + chance * link.by_line[_B, at])
    firing, unfired = unfired * chance, unfired * (1.0 - chance)
    return max(fired + unfired * link.by_line[_TAIL, at], LEAST_WEIGHT), firing, fired, unfired


@inlined
def gather(tables: Tables, link: Link, places: int) -> None:
    for first in range(0, places, WIDTH):
        fired, unfired, infecting = filled(0.0), filled(1.0), load(link.by_line, _A, first)
        for line in range(first, len(tables.spared)):
            weight, _, fired, unfired = _step(tables, link, line, first, fired, unfired)
            spared, infected = load(tables.spared, line, first), load(tables.infected, line, first)
            store(tables.infected, line, first, infected * (weight + infecting) + spared * infecting)
            store(tables.spared, line, first, spared * weight)


@inlined
def _slope(tables: Tables, link: Link, first: int) -> Lanes:
    """The cavity belief in `steps` times the slope of G by the log of the infectivity, summed over the lines."""
    slope, fired, unfired, before = filled(0.0), filled(0.0), filled(0.0), filled(1.0)
    for line in range(first, len(tables.spared)):
        # `fired` and `unfired` are here the slopes of the two running sums, and `rise` is that of firing today.
        at = np.uint64(line)
        chance = link.by_line[_WEIGHT, at] * load(tables.infectivity, line, first)
        rise, before = before * growing(chance) + unfired * min(chance, 1.0), load(link.steps, line, _UNFIRED)
        fired += unfired * load(tables.is_after, line, first) * link.by_line[_A, at] + rise * link.by_line[_B, at]
        unfired = unfired - rise
        slope += load(link.steps, line, _CAVITY) * (fired + unfired * link.by_line[_TAIL, at])
    return slope


@inlined
def reply(tables: Tables, link: Link, places: int, needs_slope: bool) -> tuple[float, float]:
    """Sum the belief without this neighbour by who fires when.

    Returns the weight of neither, within these places, and the belief's slope by the log of the infectivity.
    """
    lines, steps, sums = len(tables.spared), link.steps, link.sums
    for line in range(lines):
        store(sums, line, _OURS, 0.0)
        store(sums, line, _THEIRS, 0.0)
    neither, slope = filled(0.0), 0.0
    for first in range(0, places, WIDTH):
        fired, unfired, infecting = filled(0.0), filled(1.0), load(link.by_line, _A, first)
        recovered, any_cause, otherwise = filled(0.0), filled(0.0), load(tables.otherwise, 0, first)
        for line in range(first, lines):
            weight, firing, fired, unfired = _step(tables, link, line, first, fired, unfired)
            spared, infected = load(tables.spared, line, first), load(tables.infected, line, first)
            inverse = 1.0 / (weight * (weight + infecting))
            by_others = max(infected * weight - spared * infecting, 0.0)
            cavity = (by_others + otherwise * spared * (weight + infecting)) * inverse
            any_cause += (infected + spared) * (weight * inverse)
            store(steps, line, _CAVITY, cavity)
            store(steps, line, _FIRING, firing)
            store(steps, line, _UNFIRED, unfired)
            store(sums, line, _THEIRS, load(sums, line, _THEIRS) + recovered)
            recovered += cavity * unfired
        neither += recovered
        if needs_slope:
            slope += total(_slope(tables, link, first))
        infectious = filled(0.0)
        for line in range(lines - 1, first, -1):
            infectious += load(steps, line, _CAVITY)
            silent = infectious * load(steps, line, _UNFIRED) * load(tables.is_after, line, first)
            store(sums, line, _OURS, load(sums, line, _OURS) + infectious * load(steps, line, _FIRING))
            store(sums, line, _THEIRS, load(sums, line, _THEIRS) + silent)
        store(tables.spare, 0, first, any_cause)
    return total(neither), slope


@inlined
def replied(tables: Tables, link: Link, line: int) -> tuple[float, float]:
    """After `reply`, the weights of our firing on this line's day, and of theirs."""
    return total(load(link.sums, line, _OURS)), total(load(link.sums, line, _THEIRS)) + tables.spare[0, line]
