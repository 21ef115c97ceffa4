"""Pairs who meet just once, as most do. Their G is 1 + a once we have recovered, and a + lam b + 1 - lam before."""

from cavity.epidemic.state import LEAST_WEIGHT, Meetings, Tables, growing
from cavity.numerics.jit import inlined
from cavity.numerics.lanes import WIDTH, filled, load, store, total


@inlined
def gather(tables: Tables, meetings: Meetings, line: int, weight: float, a: float, b: float) -> None:
    meetings.infected[0, line] += a * (1.0 + meetings.infected[0, line])
    scale = 1.0 / (1.0 + a)
    for first in range(0, line, WIDTH):
        chance = min(weight * load(tables.infectivity, line, first), 1.0)
        ratio = max(a + chance * b + (1.0 - chance), LEAST_WEIGHT) * scale
        store(meetings.ratios, line, first, load(meetings.ratios, line, first) * ratio)


@inlined
def fold(tables: Tables, meetings: Meetings) -> None:
    """Multiply what has been gathered into the tables, and forget it."""
    lines, places = tables.spared.shape
    later = 1.0
    for place in range(places - 1, -1, -1):
        tables.spare[0, place] = later
        later *= 1.0 + meetings.infected[0, place]
    for first in range(0, places, WIDTH):
        product, share = load(tables.spare, 0, first), load(meetings.infected, 0, first)
        store(meetings.infected, 0, first, 0.0)
        for line in range(first, lines):
            product *= load(meetings.ratios, line, first)
            store(meetings.ratios, line, first, 1.0)
            spared, infected = load(tables.spared, line, first), load(tables.infected, line, first)
            store(tables.infected, line, first, product * (infected + share * (infected + spared)))
            store(tables.spared, line, first, product * spared)


@inlined
def reply(
    tables: Tables, meetings: Meetings, line: int, weight: float, a: float, b: float
) -> tuple[float, float, float]:
    """The weights of our firing, of theirs, and of neither."""
    fired = unfired = filled(0.0)
    for first in range(0, line, WIDTH):
        chance = min(weight * load(tables.infectivity, line, first), 1.0)
        cavity = load(meetings.infectious, line, first) / max(a + chance * b + (1.0 - chance), LEAST_WEIGHT)
        fired += cavity * chance
        unfired += cavity * (1.0 - chance)
    totals = meetings.totals
    recovered, later, spared, infected = totals[0, line], totals[1, line], totals[2, line], totals[3, line]
    silent = total(unfired) + (recovered + max(infected - a * spared, 0.0)) / (1.0 + a)
    return total(fired), silent + spared, silent + tables.otherwise[0, line] * spared + later


@inlined
def still_growing(tables: Tables, meetings: Meetings, line: int, weight: float, a: float, b: float) -> float:
    """The weight of our firing, without the ages at which it is certain already."""
    fired = filled(0.0)
    for first in range(0, line, WIDTH):
        chance = growing(weight * load(tables.infectivity, line, first))
        fired += chance * load(meetings.infectious, line, first) / max(a + chance * b + (1.0 - chance), LEAST_WEIGHT)
    return total(fired)
