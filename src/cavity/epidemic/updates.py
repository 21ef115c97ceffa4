"""The update of one person in belief propagation.

A person has t, the day of the infecting contact (-1 for a seed), and g >= t, the last infectious day. One person
"fires" at another on the first contact that would transmit. For each of their contact days s, a neighbour's message
gives the weight of their side if they fire then (a), or if we do and they do not (b); that of neither ever firing is 1.
With lam(s) our chance to transmit and u(s) that of not having fired before s, a neighbour weighs (t, g) by

    G = sum_{s > t} u(s) [a(s) + lam(s) b(s)] + u(end)

and the belief is W [prod (G + a(t)) - prod G + (1 - keep) prod G], where W is the prior times the tests, and 1 - keep
is for outside infection, or 1 for a seed. The difference is built up a factor at a time, so nothing cancels.
"""

import numpy as np

from cavity.epidemic import links, meetings
from cavity.epidemic.network import Network
from cavity.epidemic.state import LEAST_WEIGHT, Beliefs, Evidence, Scratch, Sending, Tables
from cavity.numerics.arrays import Floats, Ints
from cavity.numerics.elementary import exp, largest, log
from cavity.numerics.jit import inlined, kernel
from cavity.numerics.lanes import WIDTH, filled, load, store, total

# Messages are scaled by the weight of neither firing, which may be zero. This keeps them within float32.
_LEAST_NEITHER = 1e-38
# One more neighbour can take the products from here to 1e+-200 at most.
_MOST_SPAN = 1e60


@kernel
def begin(evidence: Evidence, person: int, tables: Tables) -> float:
    """Put log W in `log_scale`, and return it for never being infected."""
    (lines, places), start, log_scale = tables.log_prior.shape, evidence.start, tables.log_scale
    own, row = evidence.start_rows[person], evidence.timing_rows[person]
    susceptible = start.log_weights[own, lines]
    for line in range(lines):
        for first in range(0, places, WIDTH):
            timing = load(evidence.log_timing, row, first)
            store(log_scale, line, first, load(tables.log_prior, line, first) + timing + susceptible)
            store(tables.spared, line, first, 1.0)
            store(tables.infected, line, first, 0.0)
    for line in range(lines):
        log_scale[line, 0] = start.log_weights[own, line] + evidence.log_timing[row, 0]
        tables.infectivity[line, 0] = start.infectivity[own, line]
    never = susceptible + evidence.log_timing[row, lines - 1]
    never += log(1.0 - tables.otherwise[0, 1]) * (lines - 2) if lines > 2 else 0.0
    for test in range(evidence.test_days.starts[person], evidence.test_days.starts[person + 1]):
        day, logs = evidence.test_days.values[test], evidence.log_likelihoods[test]
        never += logs[0]
        for line in range(lines):
            for place in range(line + 1):
                log_scale[line, place] += logs[0 if day < place else 1 if day < line else 2]
    return never


@kernel
def _rescale(scratch: Scratch) -> None:
    """Move the size of the belief into `log_scale`."""
    tables = scratch.tables
    meetings.fold(tables, scratch.meetings)
    for first in range(0, tables.spare.shape[1], WIDTH):
        otherwise = max(load(tables.otherwise, 0, first), LEAST_WEIGHT)
        for line in range(len(tables.spare)):
            spared, infected = load(tables.spared, line, first), load(tables.infected, line, first)
            size = infected + otherwise * spared
            store(tables.spare, line, first, size)
            store(tables.spared, line, first, spared * (1.0 / size))
            store(tables.infected, line, first, infected * (1.0 / size))
    log_scale, sizes = tables.log_scale.flat, tables.spare.flat
    for cell in range(tables.spare.size):
        log_scale[cell] += log(sizes[cell])


@kernel
def gather(network: Network, person: int, peak: float, scratch: Scratch) -> None:
    """Multiply in all neighbours. `most` and `least` bound their products since the last rescaling."""
    most = least = 1.0
    for link in range(network.first_links[person], network.first_links[person + 1]):
        first, stop = network.first_contacts[link], network.first_contacts[link + 1]
        highest = lowest = 1.0
        if stop == first + 1:
            weight, a, b = network.weights[first], network.messages[first, 0], network.messages[first, 1]
            meetings.gather(scratch.tables, scratch.meetings, network.days[first] + 1, weight, a, b)
            highest, lowest = 1.0 + a + peak * weight * b, 1.0 - peak * weight
        else:
            links.gather(scratch.tables, scratch.link, links.unpack(network, first, stop, scratch.link))
            for k in range(first, stop):
                highest += network.messages[k, 0] + peak * network.weights[k] * network.messages[k, 1]
                lowest *= max(1.0 - peak * network.weights[k], 0.0)
        most, least = most * highest, least * lowest
        if most > _MOST_SPAN * least:
            _rescale(scratch)
            most = least = 1.0
    _rescale(scratch)


@kernel
def believe(beliefs: Beliefs, person: int, log_never: float, scratch: Scratch) -> tuple[float, float]:
    """Store the person's beliefs, and leave what the replies need. Returns the largest change, and the tables' sum."""
    tables, totals, (lines, places) = scratch.tables, scratch.meetings.totals, scratch.tables.spare.shape
    tops = filled(log_never)
    for first in range(0, places, WIDTH):
        for line in range(first, lines):
            tops = max(tops, load(tables.log_scale, line, first))
    store(tables.spare, 0, 0, tops)
    top, scales = largest(tables.spare[0, :WIDTH]), tables.log_scale.flat
    for cell in range(lines * places):
        scales[cell] = exp(scales[cell] - top)

    for line in range(lines):
        store(tables.spare, line, 0, 0.0)
    for first in range(0, places, WIDTH):
        onward, all_spared, all_infected = filled(0.0), filled(0.0), filled(0.0)
        for line in range(lines - 1, first - 1, -1):
            scale = load(tables.log_scale, line, first)
            spared, infected = scale * load(tables.spared, line, first), scale * load(tables.infected, line, first)
            belief = infected + load(tables.otherwise, 0, first) * spared
            onward, all_spared, all_infected = onward + belief, all_spared + spared, all_infected + infected
            store(tables.spared, line, first, spared)
            store(tables.infected, line, first, infected)
            store(scratch.meetings.infectious, line, first, onward * load(tables.is_after, line, first))
            store(tables.spare, line, 0, load(tables.spare, line, 0) + belief)
        store(totals, 1, first, onward)
        store(totals, 2, first, all_spared)
        store(totals, 3, first, all_infected)

    totals[1, lines - 1] = exp(log_never - top)
    z = totals[1, :lines].sum()
    beliefs.log_z[person] = top + log(z) if z > 0 else -np.inf
    beliefs.slopes[person, 1] = totals[2, 1:lines].sum() / z
    change = recovered = later = 0.0
    for line in range(lines):
        place, ending = lines - 1 - line, total(load(tables.spare, line, 0))
        probability = totals[1, place] / z
        change = max(change, abs(probability - beliefs.infections[person, place]))
        beliefs.infections[person, place], beliefs.recoveries[person, line] = probability, ending / z
        totals[0, line], recovered = recovered, recovered + ending
        totals[1, place], later = later, later + totals[1, place]
    return change if z > 0 else np.nan, z


@kernel
def _reply(network: Network, person: int, peak: float, needs_slope: bool, scratch: Scratch) -> float:
    """Fill the outbox. Returns the slope of the tables' sum by the log of the infectivity, if that is needed."""
    tables, outbox, size, slope = scratch.tables, scratch.outbox[0], np.uint64(0), 0.0
    for link in range(network.first_links[person], network.first_links[person + 1]):
        first, stop = network.first_contacts[link], network.first_contacts[link + 1]
        if stop == first + 1:
            weight, a, b = network.weights[first], network.messages[first, 0], network.messages[first, 1]
            ours, theirs, neither = meetings.reply(tables, scratch.meetings, network.days[first] + 1, weight, a, b)
            scale = 1.0 / max(neither, _LEAST_NEITHER * (ours + theirs), 1e-300)
            outbox[size], outbox[size + np.uint64(1)] = ours * scale, theirs * scale
            if needs_slope and weight * peak > 1:
                ours = meetings.still_growing(tables, scratch.meetings, network.days[first] + 1, weight, a, b)
            size, slope = size + np.uint64(2), slope + ours * (b - 1.0)
            continue
        places, message = links.unpack(network, first, stop, scratch.link), outbox[size:]
        # The reply covers whole lanes. Infections after those, and never, are the same with or without this neighbour.
        covered = min(-(-places // WIDTH) * WIDTH, len(tables.spare) - 1)
        neither, rise = links.reply(tables, scratch.link, places, needs_slope)
        neither, slope = max(neither + scratch.meetings.totals[1, covered - 1], 1e-300), slope + rise
        for k in range(stop - first):
            ours, theirs = links.replied(tables, scratch.link, network.days[first + k] + 1)
            message[2 * k], message[2 * k + 1] = ours, theirs
            neither = max(neither, _LEAST_NEITHER * (ours + theirs))
        for k in range(np.uint64(2) * (stop - first)):
            message[k] *= 1.0 / neither
        size += np.uint64(2) * (stop - first)
    return slope


@inlined
def _damp(new: Floats, old: Floats, damping: float) -> None:
    """In logs, since messages span many orders of magnitude."""
    for k in range(len(new)):
        new[k] = new[k] * exp(damping * log(old[k] / new[k])) if min(old[k], new[k]) > 1e-250 else new[k]


@kernel
def _send(network: Network, beliefs: Beliefs, person: int, sending: Sending, outbox: Floats) -> None:
    link, stop = network.first_links[person], network.first_contacts[network.first_links[person + 1]]
    first, messages = network.first_contacts[link], network.messages
    mirrors, received = sending.mirrors[first:stop], messages[first:stop]
    new, old = outbox[0, : 2 * len(mirrors)], outbox[1]
    # A loop of its own, so that the cache misses overlap.
    for k in range(len(mirrors)):
        old[2 * k], old[2 * k + 1] = messages[mirrors[k], 0], messages[mirrors[k], 1]
    if sending.damping:
        _damp(new, old, sending.damping)
    beliefs.stale[person] = False
    for k in range(len(mirrors)):
        a, b, our_a, our_b = np.float64(received[k, 0]), received[k, 1], new[2 * k], new[2 * k + 1]
        messages[mirrors[k], 0], messages[mirrors[k], 1] = our_a, our_b
        # The pair's belief has the terms 1, a b', a' b and a a'.
        move = abs(our_a - old[2 * k]) * (a + b) + abs(our_b - old[2 * k + 1]) * a
        if move > sending.least_move * (1.0 + min(our_a * (a + b) + our_b * a, move)):
            while network.first_contacts[link + 1] <= first + k:
                link += 1
            beliefs.stale[network.others[link]] = True
            beliefs.stale[person] |= sending.damping > 0


@kernel
def update(
    network: Network, evidence: Evidence, beliefs: Beliefs, people: Ints, sending: Sending, scratch: Scratch
) -> float:
    """Update the stale among these people. Returns the largest change in a belief, or NaN at impossible tests."""
    change, peak = 0.0, evidence.start.peak_infectivity
    for person in people:
        if not beliefs.stale[person]:
            continue
        log_never = begin(evidence, person, scratch.tables)
        gather(network, person, peak, scratch)
        moved, z = believe(beliefs, person, log_never, scratch)
        if np.isnan(moved):
            return np.nan
        change = max(change, moved)
        if sending.is_silent:
            continue
        beliefs.slopes[person, 0] = _reply(network, person, peak, sending.needs_slopes, scratch) / z
        _send(network, beliefs, person, sending, scratch.outbox)
    return change


@kernel
def log_pair_weights(network: Network, mirrors: Ints) -> float:
    """The sum over pairs of log (1 + sum_s [a b' + a' b + a a']), which log P(tests) counts twice in the people's Z."""
    messages, logs, product = network.messages, 0.0, 1.0
    for link in range(len(network.others)):
        first, weight = network.first_contacts[link], 1.0
        if mirrors[first] < first:
            continue
        for k in range(first, network.first_contacts[link + 1]):
            a, b = np.float64(messages[k, 0]), messages[k, 1]
            weight += a * messages[mirrors[k], 1] + messages[mirrors[k], 0] * (a + b)
        product *= weight
        if product > _MOST_SPAN:
            logs, product = logs + log(product), 1.0
    return logs + log(product)
