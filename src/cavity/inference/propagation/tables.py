"""BP on any region graph.

Messages are kept as logs, so that no product overflows. The sums over tables run on plain weights, which is much
faster, and are done again in logs where they come out too small to trust.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from cavity.inference.problem import total_range
from cavity.inference.propagation.messages import Messages
from cavity.inference.regions.graph import RegionGraph
from cavity.inference.regions.projections import Projections
from cavity.numerics.arrays import Floats, Ints, Ragged, row
from cavity.numerics.elementary import exp, largest, log, normalise, softmax
from cavity.numerics.jit import inlined, kernel
from cavity.numerics.threads import run_over_range

_TRUSTED = 1e-200


class _Network(NamedTuple):
    maximise: bool
    meets_in_variables: bool
    links: Ragged
    arrivals: Ragged
    outer_of_link: Ints
    projections: Projections
    counting: Floats
    powers: Floats
    """1 / (c_r + sum_a c_a) for each inner region."""
    log_floor: float
    """Around loops of hard constraints a log message can fall without end. No tree could take it below this."""
    log_tables: Ragged
    """The outer tables to the power 1 / c_a, scaled so that the largest entry of each is 1."""
    tables: Floats
    log_fields: Ragged
    log_messages: Ragged
    log_beliefs: Floats
    cavities: Floats
    """b_r / m_ar for each link, normalised."""
    beliefs: Floats


class _Scratch(NamedTuple):
    table: Floats
    sums: Floats
    logs: Floats


class TableMessages(Messages):
    def __init__(self, graph: RegionGraph, maximise: bool = False) -> None:
        """With `maximise` this is max-product."""
        outer, inner = graph.outer.log_tables, graph.inner.log_tables
        super().__init__(graph, inner.lengths)
        outer_of_link = graph.links.owners()
        arriving_counts = np.bincount(graph.links.values, graph.outer.counting[outer_of_link], inner.rows)
        counting = graph.inner.counting + arriving_counts
        messages = self._message_starts[-1]
        self._logs = np.empty(self._belief_starts[-1])
        self._network = _Network(
            maximise=maximise,
            meets_in_variables=graph.meets_in_variables,
            links=graph.links,
            arrivals=graph.arrivals,
            outer_of_link=outer_of_link,
            projections=graph.projections,
            counting=graph.outer.counting,
            powers=1 / np.where(counting == 0, 1, counting),
            log_floor=-(1000.0 + (total_range(outer) + total_range(inner)) / graph.outer.counting.min(initial=1)),
            log_tables=outer.holding(np.empty_like(outer.values)),
            tables=np.empty_like(outer.values),
            log_fields=inner.holding(np.empty_like(inner.values)),
            log_messages=Ragged(self._message_starts, self._logs[:messages]),
            log_beliefs=self._logs[messages:],
            cavities=np.zeros(messages),
            beliefs=np.zeros_like(inner.values),
        )
        arriving = int(((graph.arrivals.lengths + 1) * inner.lengths).max(initial=0))
        self._scratch_sizes = (int(outer.lengths.max(initial=0)), arriving, arriving)
        self.set_tables(outer.values, inner.values)

    def _scratch(self) -> _Scratch:
        return _Scratch(*map(np.empty, self._scratch_sizes))

    def set_tables(self, outer: Floats, inner: Floats) -> None:
        self._network.log_fields.values[:] = inner
        _scale_tables(self._network, outer)

    def state(self) -> Floats:
        return self._logs.copy()

    def load(self, state: Floats) -> None:
        self._logs[:] = state
        _derive_all(self._network, self._scratch())

    def seed(self, log_beliefs: Floats) -> None:
        messages = self._network.log_messages
        self.load(np.concatenate([messages.spread(-np.log(messages.lengths)), log_beliefs]))

    def inner_beliefs(self) -> Floats:
        return self._network.beliefs.copy()

    def outer_beliefs(self) -> Floats:
        beliefs = np.empty_like(self._network.tables)
        run_over_range(partial(_outer_beliefs, self._network, beliefs), self.graph.links.rows, len(beliefs))
        return beliefs

    def _update(self, regions: Ints) -> float:
        return _update_regions(self._network, regions, self._scratch())


@kernel
def _scale_tables(network: _Network, log_tables: Floats) -> None:
    starts, scaled = network.log_tables
    for outer in range(len(starts) - 1):
        given, own = log_tables[starts[outer] : starts[outer + 1]], scaled[starts[outer] :]
        top, power = largest(given), 1 / network.counting[outer]
        for k in range(len(given)):
            own[k] = (given[k] - top) * power
    for k in range(len(scaled)):
        network.tables[k] = exp(scaled[k])


@kernel
def _log_product(network: _Network, outer: int, omitted: int, product: Floats) -> None:
    """The outer region's log table plus the log cavities of all its links but one."""
    table = row(network.log_tables, outer)
    for k in range(len(table)):
        product[k] = table[k]
    for link in range(network.links.starts[outer], network.links.starts[outer + 1]):
        if link != omitted:
            belief = network.log_beliefs[network.log_fields.starts[network.links.values[link]] :]
            message = row(network.log_messages, link)
            entries = network.projections.entries[network.projections.starts[link] :]
            for k in range(len(table)):
                product[k] += belief[entries[k]] - message[entries[k]]


@inlined
def _sum_weights(network: _Network, link: int, sums: Floats, product: Floats) -> None:
    """The message along `link`, unnormalised."""
    outer = network.outer_of_link[link]
    first, stop = network.links.starts[outer], network.links.starts[outer + 1]
    table = network.tables[network.log_tables.starts[outer] : network.log_tables.starts[outer + 1]]
    starts = network.log_messages.starts
    for x in range(len(sums)):
        sums[x] = 0.0
    if stop - first == 2 and network.meets_in_variables:
        # On two variables the message is a matrix times a vector.
        other = 2 * first + 1 - link
        cavity = network.cavities[starts[other] : starts[other + 1]]
        if link == first:
            for x in range(len(sums)):
                weights, total = table[x * len(cavity) :], 0.0
                for y in range(len(cavity)):
                    total += weights[y] * cavity[y]
                sums[x] = total
        else:
            for y in range(len(cavity)):
                weights, scale = table[y * len(sums) :], cavity[y]
                for x in range(len(sums)):
                    sums[x] += weights[x] * scale
        return
    for k in range(len(table)):
        product[k] = table[k]
    for other in range(first, stop):
        if other != link:
            cavity = network.cavities[starts[other] :]
            entries = network.projections.entries[network.projections.starts[other] :]
            for k in range(len(table)):
                product[k] *= cavity[entries[k]]
    entries = network.projections.entries[network.projections.starts[link] :]
    for k in range(len(table)):
        sums[entries[k]] += product[k]


@kernel
def _sum_in_logs(network: _Network, link: int, sums: Floats, product: Floats) -> None:
    """Store the log message along `link`, whatever the range of its weights."""
    outer, message = network.outer_of_link[link], row(network.log_messages, link)
    entries = network.projections.entries[network.projections.starts[link] :]
    size = len(row(network.log_tables, outer))
    _log_product(network, outer, link, product)
    for x in range(len(message)):
        message[x], sums[x] = -1e300, 0.0
    for k in range(size):
        message[entries[k]] = max(message[entries[k]], product[k])
    if not network.maximise:
        for k in range(size):
            sums[entries[k]] += exp(product[k] - message[entries[k]])
        for x in range(len(message)):
            message[x] += log(sums[x])
    log_total = softmax(message, sums)
    for x in range(len(message)):
        message[x] = max(message[x] - log_total, network.log_floor)


@kernel
def _derive(network: _Network, inner: int, scratch: _Scratch) -> float:
    """Normalise an inner region's log belief, and renew its belief and cavities. Returns their largest change."""
    arrivals, start = row(network.arrivals, inner), network.log_fields.starts[inner]
    width = network.log_fields.starts[inner + 1] - start
    log_belief, logs, weights = network.log_beliefs[start : start + width], scratch.logs, scratch.sums
    # The cavities and then the belief lie side by side, so that one long loop exponentiates them all.
    top = 0.0
    for index in range(len(arrivals) + 1):
        own = logs[index * width : (index + 1) * width]
        if index < len(arrivals):
            message = row(network.log_messages, arrivals[index])
            for x in range(width):
                own[x] = log_belief[x] - message[x]
        else:
            for x in range(width):
                own[x] = log_belief[x]
        top = largest(own)
        for x in range(width):
            own[x] -= top
    for k in range((len(arrivals) + 1) * width):
        weights[k] = exp(logs[k])
    change = total = 0.0
    for index in range(len(arrivals) + 1):
        new = weights[index * width : (index + 1) * width]
        total = normalise(new)
        is_cavity = index < len(arrivals)
        old = network.cavities[network.log_messages.starts[arrivals[index]] :] if is_cavity else network.beliefs[start:]
        for x in range(width):
            change = max(change, abs(new[x] - old[x]))
            old[x] = new[x]
    log_total = top + log(total)
    for x in range(width):
        log_belief[x] -= log_total
    return change if np.isfinite(log_total) else np.inf


@kernel
def _derive_all(network: _Network, scratch: _Scratch) -> None:
    for inner in range(len(network.powers)):
        _derive(network, inner, scratch)


@kernel
def _update_regions(network: _Network, regions: Ints, scratch: _Scratch) -> float:
    change = 0.0
    for inner in regions:
        arrivals, field = row(network.arrivals, inner), row(network.log_fields, inner)
        width = len(field)
        for index in range(len(arrivals)):
            sums = scratch.sums[index * width : (index + 1) * width]
            trusted = not network.maximise
            if trusted:
                _sum_weights(network, arrivals[index], sums, scratch.table)
            for x in range(width):
                trusted &= sums[x] > _TRUSTED
            if trusted:
                normalise(sums)
            else:
                sums[0] = 0.0
        for k in range(len(arrivals) * width):
            scratch.logs[k] = log(scratch.sums[k])

        log_belief = network.log_beliefs[network.log_fields.starts[inner] :]
        for x in range(width):
            log_belief[x] = field[x] * network.powers[inner]
        for index in range(len(arrivals)):
            link, logs = arrivals[index], scratch.logs[index * width :]
            message = row(network.log_messages, link)
            if logs[0] > -np.inf:
                for x in range(width):
                    message[x] = logs[x]
            else:
                _sum_in_logs(network, link, scratch.sums[:width], scratch.table)
            power = network.counting[network.outer_of_link[link]] * network.powers[inner]
            for x in range(width):
                log_belief[x] += power * message[x]
        change = max(change, _derive(network, inner, scratch))
    return change


@kernel
def _outer_beliefs(network: _Network, beliefs: Floats, first: int, stop: int) -> None:
    for outer in range(first, stop):
        belief = beliefs[network.log_tables.starts[outer] : network.log_tables.starts[outer + 1]]
        _log_product(network, outer, -1, belief)
        softmax(belief, belief)
