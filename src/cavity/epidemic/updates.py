"""The update of one person in belief propagation.

A person has t, the day of the infecting contact (-1 for a seed), and g >= t, the last infectious day. One person
"fires" at another on the first contact that would transmit. For each of their contact days s, a neighbour's message
gives the weight of their side if they fire then (a), or if we do and they do not (b); that of neither ever firing is 1.
With lam(s) our chance to transmit and u(s) that of not having fired before s, a neighbour weighs (t, g) by

    G = sum_{s > t} u(s) [a(s) + lam(s) b(s)] + u(end)

and the belief is W prod G (D + 1 - keep), where W is the prior times the tests, D = prod (1 + a(t) / G) - 1 is for
being infected by some neighbour, and 1 - keep is for outside infection, or 1 for a seed. G changes with g only on
contact days, so a pair costs its contacts times the days, and the table of (t, g) is built once for all neighbours.
"""

import numpy as np

from cavity.epidemic import meetings
from cavity.epidemic.disease import Rates
from cavity.epidemic.network import Network
from cavity.epidemic.state import LEAST_WEIGHT, Beliefs, Scratch
from cavity.numerics.arrays import Floats, Ints
from cavity.numerics.elementary import exp, largest, log
from cavity.numerics.jit import inlined, kernel

# Messages are scaled by the weight of neither firing, which may be zero.
_LEAST_NEITHER = 1e-40
_SAFE_RANGE = 1e120


@inlined
def _weigh_link(network: Network, rates: Rates, beliefs: Beliefs, first: int, stop: int, t: int, steps: Floats) -> int:
    """Fill `steps`, and return the link's first contact after day t."""
    while first < stop and network.days[first] <= t:
        first += 1
    tail = 1.0
    for k in range(stop - 1, first - 1, -1):
        steps[k - first + 1] = tail
        tail += beliefs.theirs[k]
    steps[0], fired, unfired = tail, 0.0, 1.0
    for k in range(first, stop):
        chance = min(network.weights[k] * rates.infectivity[network.days[k] - t], 1.0)
        fired += unfired * (beliefs.theirs[k] + chance * beliefs.ours[k])
        unfired *= 1.0 - chance
        steps[k - first + 1] = max(fired + unfired * steps[k - first + 1], LEAST_WEIGHT)
    return first


@inlined
def _segment(network: Network, later: int, stop: int, step: int, t: int, end: int) -> tuple[int, int]:
    """The columns in which just `step` of the contacts from `later` on are infectious."""
    return network.days[later + step - 1] + 1 if step else t + 1, network.days[
        later + step
    ] + 1 if later + step < stop else end


@inlined
def _multiply(scratch: Scratch, row: int, column: int, ratio: float) -> None:
    product = scratch.ratios[row, column] * ratio
    if not 1 / _SAFE_RANGE < product < _SAFE_RANGE:
        scratch.table[row, column] += log(product)
        product = 1.0
    scratch.ratios[row, column] = product


@kernel
def _gather(network: Network, rates: Rates, beliefs: Beliefs, person: int, scratch: Scratch) -> None:
    """Leave log prod G in `table`, and D in `infected`."""
    rows, end = len(scratch.table) - 1, scratch.table.shape[1]
    for row in range(rows + 1):
        for column in range(end):
            scratch.table[row, column], scratch.ratios[row, column], scratch.infected[row, column] = 0.0, 1.0, 0.0
    met, peak = scratch.meetings, largest(rates.infectivity)
    meetings.clear(met)
    for link in range(network.first_links[person], network.first_links[person + 1]):
        first, stop = network.first_contacts[link], network.first_contacts[link + 1]
        day, weight = network.days[first], network.weights[first]
        if stop == first + 1 and meetings.gather(
            met, day, weight, beliefs.theirs[first], beliefs.ours[first], weight * peak
        ):
            continue
        for t in range(-1, network.days[stop - 1] + 1):
            later = _weigh_link(network, rates, beliefs, first, stop, t, scratch.steps)
            _multiply(scratch, t + 1, t + 1, scratch.steps[0])
            for k in range(later, stop):
                _multiply(scratch, t + 1, network.days[k] + 1, scratch.steps[k - later + 1] / scratch.steps[k - later])
            for step in range(stop - later + 1 if later > first and network.days[later - 1] == t else 0):
                share, infected = beliefs.theirs[later - 1] / scratch.steps[step], scratch.infected[t + 1]
                for column in range(*_segment(network, later, stop, step, t, end)):
                    infected[column] = min(infected[column] + share * (1.0 + infected[column]), 1e200)
    for day in range(rows - 1):
        for row in range(day + 1):
            _multiply(scratch, row, row, met.recovered[day])
            _multiply(scratch, row, day + 1, met.ratios[day, row])
        for column in range(day + 1, end):
            scratch.infected[day + 1, column] += met.infected[day] * (1.0 + scratch.infected[day + 1, column])
    for row in range(rows):
        total = 0.0
        for column in range(row, end):
            total += scratch.table[row, column] + log(scratch.ratios[row, column])
            scratch.table[row, column] = total


@kernel
def _believe(network: Network, rates: Rates, beliefs: Beliefs, person: int, scratch: Scratch) -> float:
    """Leave W prod G / Z in `table` and store the person's beliefs. Returns their largest change."""
    table, rows, end = scratch.table, len(scratch.table) - 1, scratch.table.shape[1]
    for test in range(network.test_days.starts[person], network.test_days.starts[person + 1]):
        day, likelihoods = network.test_days.values[test], network.likelihoods[test]
        logs = log(likelihoods[0]), log(likelihoods[1]), log(likelihoods[2])
        table[rows, 0] += logs[0]
        for row in range(rows):
            for column in range(row, end):
                table[row, column] += logs[0] if day < row else logs[1] if day < column else logs[2]
    top = table[rows, 0] + scratch.log_prior[rows, 0]
    for row in range(rows):
        for column in range(row, end):
            cause = scratch.infected[row, column] + (rates.outside if row else 1.0)
            top = max(top, table[row, column] + scratch.log_prior[row, column] + log(cause))
    if top == -np.inf:
        beliefs.log_z[person] = top
        return np.nan

    total = table[rows, 0] = exp(table[rows, 0] + scratch.log_prior[rows, 0] - top)
    for row in range(rows):
        below, onward, otherwise = scratch.sums[0, row], scratch.sums[1, row], rates.outside if row else 1.0
        below[row] = onward[end] = 0.0
        for column in range(row, end):
            table[row, column] = exp(min(table[row, column] + scratch.log_prior[row, column] - top, 400.0))
            onward[column] = table[row, column] * (scratch.infected[row, column] + otherwise)
            below[column + 1] = below[column] + onward[column]
        total += below[end]
    beliefs.log_z[person] = top + log(total)

    change, infections, recoveries = 0.0, beliefs.infections[person], beliefs.recoveries[person]
    recoveries[:] = 0.0
    for row in range(rows + 1):
        probability = (scratch.sums[0, row, end] if row < rows else table[rows, 0]) / total
        change, infections[row] = max(change, abs(probability - infections[row])), probability
        for column in range(end - 1, row - 1 if row < rows else end, -1):
            recoveries[column] += scratch.sums[1, row, column] / total
            scratch.sums[1, row, column] += scratch.sums[1, row, column + 1]
    return change


@kernel
def _reply(network: Network, rates: Rates, beliefs: Beliefs, link: int, scratch: Scratch) -> float:
    """The person's belief without this neighbour, summed by who fires when. Returns the weight of neither."""
    first, stop = network.first_contacts[link], network.first_contacts[link + 1]
    rows, end, steps = len(scratch.table) - 1, scratch.table.shape[1], scratch.steps
    we_fire, they_fire, cavity = scratch.message[0], scratch.message[1], scratch.message[2]
    for k in range(stop - first):
        we_fire[k] = they_fire[k] = 0.0
    neither = scratch.table[rows, 0]
    for row in range(network.days[stop - 1] + 2, rows):
        neither += scratch.sums[0, row, end]
    for t in range(-1, network.days[stop - 1] + 1):
        later = _weigh_link(network, rates, beliefs, first, stop, t, steps)
        count, meet = stop - later, later > first and network.days[later - 1] == t
        for step in range(count + 1):
            low, high = _segment(network, later, stop, step, t, end)
            if not meet and (step == 0 or step == count):
                cavity[step] = (scratch.sums[1, t + 1, low] if step else scratch.sums[0, t + 1, high]) / steps[step]
                continue
            share, total, any_cause = beliefs.theirs[later - 1] / steps[step] if meet else 0.0, 0.0, 0.0
            for column in range(low, high):
                others = max(scratch.infected[t + 1, column] - share, 0.0) / (1.0 + share)
                total += scratch.table[t + 1, column] * (others + (rates.outside if t >= 0 else 1.0))
                any_cause += scratch.table[t + 1, column] * (others + 1.0)
            cavity[step] = total / steps[step]
            if meet:
                they_fire[later - 1 - first] += any_cause / steps[step]

        # From here `steps` holds the weight of staying infectious through each contact.
        infectious = 0.0
        for step in range(count, 0, -1):
            infectious += cavity[step]
            steps[step] = infectious
        recovered, unfired = cavity[0], 1.0
        for step in range(1, count + 1):
            k = later + step - 1
            chance = min(network.weights[k] * rates.infectivity[network.days[k] - t], 1.0)
            we_fire[k - first] += steps[step] * unfired * chance
            unfired *= 1.0 - chance
            they_fire[k - first] += recovered + steps[step] * unfired
            recovered += cavity[step] * unfired
        neither += recovered
    return neither


@kernel
def _send(network: Network, rates: Rates, beliefs: Beliefs, person: int, damping: float, scratch: Scratch) -> None:
    we_fire, they_fire = scratch.message[0], scratch.message[1]
    meetings.summarise(scratch)
    for link in range(network.first_links[person], network.first_links[person + 1]):
        first, stop = network.first_contacts[link], network.first_contacts[link + 1]
        if stop == first + 1:
            day, weight, a, b = network.days[first], network.weights[first], beliefs.theirs[first], beliefs.ours[first]
            we_fire[0], they_fire[0], neither = meetings.reply(scratch.meetings, day, weight, a, b, rates.outside)
        else:
            neither = _reply(network, rates, beliefs, link, scratch)
        for k in range(stop - first):
            neither = max(neither, _LEAST_NEITHER * (we_fire[k] + they_fire[k]), 1e-300)
        for k in range(stop - first):
            mirror = network.mirrors[first + k]
            beliefs.theirs[mirror] = _damped(beliefs.theirs[mirror], we_fire[k] / neither, damping)
            beliefs.ours[mirror] = _damped(beliefs.ours[mirror], they_fire[k] / neither, damping)


@inlined
def _damped(old: float, new: float, damping: float) -> float:
    """In logs, since messages span many orders of magnitude."""
    return exp(damping * log(old) + (1 - damping) * log(new)) if damping and old > 0 and new > 0 else new


@kernel
def update(network: Network, rates: Rates, beliefs: Beliefs, people: Ints, damping: float, scratch: Scratch) -> float:
    """Returns the largest change in a belief, or NaN at a person whose tests are impossible."""
    change = 0.0
    for person in people:
        _gather(network, rates, beliefs, person, scratch)
        moved = _believe(network, rates, beliefs, person, scratch)
        if np.isnan(moved):
            return np.nan
        change = max(change, moved)
        _send(network, rates, beliefs, person, damping, scratch)
    return change
