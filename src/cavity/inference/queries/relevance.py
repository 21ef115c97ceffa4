"""The part of a model that a question needs.

A variable is barren if nothing is asked or known of it, and its only factor sums to 1 over it, as a leaf's does in a
Bayesian network. Both then go, which may leave others barren. A part is separated if fixed variables cut it off from
the targets. It only scales their marginals, provided that it has any state of positive weight.
"""

from typing import NamedTuple

import numpy as np

from cavity.inference.buckets.chunks import scratch_for
from cavity.inference.buckets.greedy import LAST, LEAST_WEIGHTED_FILL, Rule, eliminate
from cavity.inference.buckets.numbers import Potentials, fixed_by, load, numbers_for, read_marginals
from cavity.inference.buckets.passes import Share, room_for_sums, send_down, send_up
from cavity.inference.buckets.tree import UNSPLIT, build_tree
from cavity.inference.reduction.hosts import first_equal
from cavity.model.checks import ROUNDING_OF_TABLES
from cavity.model.factor_graph import FactorGraph
from cavity.model.factors import SharedFactors
from cavity.numerics.arrays import Floats, Ints, Ragged, floats, integers, row, rows_on
from cavity.numerics.jit import allocating, inlined, kernel
from cavity.numerics.random import uniform

# Beyond this, a search for a better order pays.
_QUICK_ENTRIES = 2.0**18
_ATTEMPTS_AT_A_STATE = 16
_DROPPED, _SEPARATED, _NEEDED = range(3)


class Dependencies(NamedTuple):
    """Flat, because Numba checks the type of each argument at each call."""

    state_starts: Ints
    scope_starts: Ints
    scope_values: Ints
    table_starts: Ints
    log_values: Floats
    weights: Floats
    mention_starts: Ints
    mentions: Ints
    """The factors on each variable."""
    conditional_axes: Ints
    """For each factor, a bit for each of its variables over which it sums to 1."""
    ancestral_order: Ints
    """The factors that can never be barren, and then the others, each after those of its parents."""
    children: Ints
    """The variable with which each factor would go, or -1."""


def dependencies_of(model: FactorGraph) -> Dependencies:
    (scopes, starts, log_values), counts = model.shared, model.variables.cardinalities
    shapes = Ragged(
        scopes.starts + np.arange(scopes.rows + 1), np.insert(counts[scopes.values], scopes.starts[:-1], starts)
    )
    # A weight above 1 is no probability anyway.
    weights, axes = np.exp(np.minimum(log_values, 1.0)), np.zeros(scopes.rows, np.int64)
    _find_conditional_axes(shapes, first_equal(shapes), weights, axes)
    order, children = np.empty(scopes.rows, np.int64), np.full(scopes.rows, -1)
    graph = Dependencies(
        model.variables.state_starts,
        *scopes,
        starts,
        log_values,
        weights,
        *rows_on(scopes, len(counts)),
        axes,
        order,
        children,
    )
    dropped = _drop_barren(graph, np.zeros(len(counts), np.int64), np.ones(scopes.rows, np.int64))
    children[dropped[1::2]] = dropped[::2]
    order[:] = np.append(np.flatnonzero(children < 0), dropped[::-2])
    return graph


@kernel
def _find_conditional_axes(shapes: Ragged, firsts: Ints, weights: Floats, axes: Ints) -> None:
    """A row of `shapes` is where a table starts, and then its variables' state counts."""
    for factor in range(len(axes)):
        shape, size = row(shapes, factor), 1
        axes[factor] = axes[firsts[factor]]
        for states in shape[1:]:
            size *= states
        stride = size
        for axis in range(min(len(shape) - 1, 62) if firsts[factor] == factor else 0):
            states, line, sums_to_1 = shape[axis + 1], 0, True
            stride //= states
            while sums_to_1 and line < size // states:
                start, total = shape[0] + line // stride * stride * states + line % stride, 0.0
                for x in range(states):
                    total += weights[start + x * stride]
                sums_to_1, line = abs(total - 1) <= ROUNDING_OF_TABLES, line + 1
            axes[factor] |= sums_to_1 << axis


@allocating
def _drop_barren(graph: Dependencies, matters: Ints, status: Ints) -> Ints:
    """Mark the barren factors in `status`. Returns each variable that went, followed by its factor."""
    size = len(matters)
    degrees, waiting, dropped, count, gone = integers(size, 0), integers(size, 0), integers(2 * size, 0), 0, 0
    for variable in range(size):
        degrees[variable] = graph.mention_starts[variable + 1] - graph.mention_starts[variable] + 2 * matters[variable]
        waiting[count] = variable
        count += degrees[variable] == 1
    while count:
        count -= 1
        variable, factor = waiting[count], -1
        for k in range(graph.mention_starts[variable], graph.mention_starts[variable + 1]):
            factor = factor if status[graph.mentions[k]] == _DROPPED else graph.mentions[k]
        if factor < 0:
            continue
        first, stop, is_barren = graph.scope_starts[factor], graph.scope_starts[factor + 1], False
        for k in range(first, min(stop, first + 62)):
            is_barren |= graph.scope_values[k] == variable and (graph.conditional_axes[factor] >> (k - first)) & 1 == 1
        if is_barren:
            status[factor], dropped[gone], dropped[gone + 1] = _DROPPED, variable, factor
            gone += 2
            for k in range(first, stop):
                degrees[graph.scope_values[k]] -= 1
                waiting[count] = graph.scope_values[k]
                count += degrees[graph.scope_values[k]] == 1
    return dropped[:gone]


@inlined
def _mark_connected(graph: Dependencies, targets: Ints, fixed: Ints, status: Ints, reached: Ints, queue: Ints) -> None:
    done = found = 0
    for target in targets:
        if fixed[target] < 0 and not reached[target]:
            reached[target], queue[found] = 1, target
            found += 1
    while done < found:
        for mention in range(graph.mention_starts[queue[done]], graph.mention_starts[queue[done] + 1]):
            factor = graph.mentions[mention]
            if status[factor] == _SEPARATED:
                status[factor] = _NEEDED
                for k in range(graph.scope_starts[factor], graph.scope_starts[factor + 1]):
                    other = graph.scope_values[k]
                    if fixed[other] < 0 and not reached[other]:
                        reached[other], queue[found] = 1, other
                        found += 1
        done += 1


@kernel
def _draws_a_state(graph: Dependencies, fields: Floats, factors: Ints, state: Ints, counter: int) -> bool:
    """Draw each child given its parents. Whether that gave these factors, in ancestral order, a positive weight."""
    for factor in factors:
        child, entry, stride = graph.children[factor], 0, 0
        for k in range(graph.scope_starts[factor], graph.scope_starts[factor + 1]):
            variable = graph.scope_values[k]
            states = graph.state_starts[variable + 1] - graph.state_starts[variable]
            entry = entry * states + (0 if variable == child else state[variable])
            stride = 1 if variable == child else stride * states
        entry += graph.table_starts[factor]
        if child < 0:
            if graph.log_values[entry] == -np.inf:
                return False
            continue
        first, total = graph.state_starts[child], 0.0
        for x in range(graph.state_starts[child + 1] - first):
            weight = graph.weights[entry + x * stride] if fields[first + x] > -np.inf else 0.0
            total += weight
            if weight > 0 and uniform(counter + first + x) * total < weight:
                state[child] = x
        if total == 0:
            return False
    return True


def without_barren(model: FactorGraph) -> tuple[FactorGraph, Dependencies, Ints]:
    """The model with its barren variables in no factor, and their factors in ancestral order."""
    graph, status = dependencies_of(model), np.full(model.shared.scopes.rows, _NEEDED)
    evidence = np.zeros(graph.state_starts[-1]) if model.log_evidence is None else model.log_evidence
    matters = (Ragged(graph.state_starts, evidence).where(evidence != 0).lengths > 0).astype(np.int64)
    dropped = _drop_barren(graph, matters, status)
    if len(dropped):
        model = FactorGraph(model.variables, model.shared.take(np.flatnonzero(status))).with_log_evidence(
            model.log_evidence
        )
    graph.children[dropped[1::2]] = dropped[::2]
    return model, graph, dropped[::-2].copy()


def draw_children(graph: Dependencies, factors: Ints, states: Ints, seed: int) -> None:
    """In each row of `states`, draw the children of these factors, which are in ancestral order."""
    _draw_rows(graph, np.zeros(graph.state_starts[-1]), factors, states, seed)


@kernel
def _draw_rows(graph: Dependencies, fields: Floats, factors: Ints, states: Ints, seed: int) -> None:
    for k in range(len(states)):
        _draws_a_state(graph, fields, factors, states[k], seed + k * len(fields))


@allocating
def relevant_part(graph: Dependencies, log_evidence: Floats, targets: Ints, for_log_z: bool) -> Potentials:
    """With the other variables fixed and in no factor. Only `for_log_z` are the separated parts sure to be kept."""
    fields, size, count = Ragged(graph.state_starts, log_evidence), len(graph.state_starts) - 1, len(graph.children)
    fixed, matters, allowed, status = (
        fixed_by(fields),
        integers(size, 0),
        integers(size, 0),
        integers(count, _SEPARATED),
    )
    for variable in range(size):
        for state in range(fields.starts[variable], fields.starts[variable + 1]):
            if log_evidence[state] != 0:
                matters[variable] = 1
                allowed[variable] += (
                    fields.starts[variable] + allowed[variable] == state and log_evidence[state] == -np.inf
                )
        allowed[variable] = min(allowed[variable], fields.starts[variable + 1] - fields.starts[variable] - 1)
    for target in targets:
        matters[target] = 1
    dropped, reached = _drop_barren(graph, matters, status), integers(size, 0)
    for k in range(0, len(dropped), 2):
        fixed[dropped[k]] = 0

    _mark_connected(graph, targets, fixed, status, reached, matters)
    separated, found, is_possible = integers(count + 1, 0), 0, False
    for factor in graph.ancestral_order:
        separated[found] = factor
        found += status[factor] == _SEPARATED
    for attempt in range(0 if for_log_z else _ATTEMPTS_AT_A_STATE):
        is_possible = _draws_a_state(graph, log_evidence, separated[:found], allowed, attempt * len(log_evidence))
        if is_possible:
            break
    for variable in range(size if is_possible else 0):
        if fixed[variable] < 0 and not reached[variable]:
            fixed[variable] = allowed[variable]

    scopes, starts, kept = Ragged(integers(count + 1, 0), integers(len(graph.scope_values), 0)), integers(count, 0), 0
    for factor in range(count):
        if status[factor] >= (_NEEDED if is_possible else _SEPARATED):
            starts[kept], used = graph.table_starts[factor], scopes.starts[kept]
            for k in range(graph.scope_starts[factor], graph.scope_starts[factor + 1]):
                scopes.values[used] = graph.scope_values[k]
                used += 1
            kept += 1
            scopes.starts[kept] = used
    scopes = Ragged(scopes.starts[: kept + 1], scopes.values[: scopes.starts[kept]])
    return Potentials(fields, SharedFactors(scopes, starts[:kept], graph.log_values), fixed)


@allocating
def answer_quickly(
    arrays: tuple[Ints, ...], log_evidence: Floats, targets: Ints, for_log_z: bool, marginals: Floats
) -> float:
    """Prune, order and eliminate in one call. Returns the part's log Z, or NaN if this order is too costly.

    `arrays` is a `Dependencies` as a plain tuple, which Numba is quicker to take. Of `marginals`, which must hold
    zeros, only the targets' mean anything.
    """
    potentials = relevant_part(Dependencies(*arrays), log_evidence, targets, for_log_z)
    (fields, factors, fixed), size = potentials, 0
    cardinalities, free, shifts = integers(len(fixed), 0), integers(len(fixed) + 1, 0), floats(len(fixed) + 1, 0.0)
    for variable in range(len(fixed)):
        cardinalities[variable], free[size] = len(row(fields, variable)), variable
        # A single target goes last, and then nothing need come down the tree.
        shifts[size] = LAST if len(targets) == 1 and variable == targets[0] else 0.0
        size += fixed[variable] < 0
    rule = Rule(LEAST_WEIGHTED_FILL, floats(size, 1.0), shifts[:size])
    order = eliminate(cardinalities, factors.scopes, free[:size], rule, _QUICK_ENTRIES)
    if order.entries > _QUICK_ENTRIES:
        return np.nan
    tree = build_tree(cardinalities, factors.scopes, order.variables, UNSPLIT)
    numbers, scratch, buckets = numbers_for(tree, factors), scratch_for(tree), len(tree.variables)
    log_z = load(tree, numbers, potentials) + send_up(tree, numbers, Share(0, buckets, 0, 1), scratch)
    if len(targets) and log_z > -np.inf:
        first = max(size - 1, 0) if len(targets) == 1 else 0
        send_down(
            tree, numbers, Share(first, buckets, 0, 1), scratch, floats(room_for_sums(tree), 0.0), floats(buckets, 0.0)
        )
        read_marginals(tree, numbers, fixed, Ragged(fields.starts, marginals))
    return log_z
