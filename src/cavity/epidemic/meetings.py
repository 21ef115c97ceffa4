"""The update for pairs who meet just once, as most do. Their G is 1 + a, plus lam (b - 1) while we are infectious."""

from cavity.epidemic.state import LEAST_WEIGHT, Meetings, Scratch
from cavity.numerics.jit import inlined

_MOST_LOAD = 100.0


@inlined
def clear(meetings: Meetings) -> None:
    meetings.ratios[:] = 1.0
    meetings.recovered[:], meetings.infected[:], meetings.loads[:] = 1.0, 0.0, 0.0


@inlined
def gather(meetings: Meetings, day: int, weight: float, a: float, b: float, most_chance: float) -> bool:
    """Multiply in one message, unless that might leave the range of floats. Returns whether it did."""
    load = meetings.loads[day] + a + most_chance * (b + 2.0)
    if most_chance > 0.5 or load > _MOST_LOAD:
        return False
    meetings.loads[day] = load
    meetings.recovered[day] *= 1.0 + a
    meetings.infected[day] += a * (1.0 + meetings.infected[day])
    ratios, infectivity, slope = meetings.ratios[day], meetings.infectivity[day], weight * (b - 1.0) / (1.0 + a)
    for row in range(day + 1):
        ratios[row] *= 1.0 + slope * infectivity[row]
    return True


@inlined
def summarise(scratch: Scratch) -> None:
    """Take from a person's belief what all their single meetings need."""
    meetings, end = scratch.meetings, scratch.table.shape[1]
    later = scratch.table[end - 1, 0]
    for day in range(end - 3, -1, -1):
        recovered = total = caused = 0.0
        for row in range(day + 1):
            meetings.infectious[day, row] = scratch.sums[1, row, day + 1]
            recovered += scratch.sums[0, row, day + 1]
        for column in range(day + 1, end):
            total += scratch.table[day + 1, column]
            caused += scratch.table[day + 1, column] * scratch.infected[day + 1, column]
        totals = meetings.totals[day]
        totals[0], totals[1], totals[2], totals[3] = recovered, later, total, caused
        later += scratch.sums[0, day + 1, end]


@inlined
def reply(
    meetings: Meetings, day: int, weight: float, a: float, b: float, outside: float
) -> tuple[float, float, float]:
    """The weights of our firing, of theirs, and of neither."""
    infectious, infectivity, totals = meetings.infectious[day], meetings.infectivity[day], meetings.totals[day]
    fired, unfired = 0.0, totals[0] / (1.0 + a)
    for row in range(day + 1):
        chance = min(weight * infectivity[row], 1.0)
        cavity = infectious[row] / max(a + chance * b + (1.0 - chance), LEAST_WEIGHT)
        fired += cavity * chance
        unfired += cavity * (1.0 - chance)
    by_others = max(totals[3] - a * totals[2], 0.0) / (1.0 + a)
    return fired, unfired + by_others + totals[2], unfired + by_others + outside * totals[2] + totals[1]
