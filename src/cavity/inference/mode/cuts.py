"""Graph cuts: the exact mode of an attractive binary model, and expansion moves (Boykov, Veksler and Zabih, 2001)."""

import numpy as np

from cavity.inference.buckets.numbers import Potentials
from cavity.inference.mode.flow import SINK, Arcs, Network, saturate
from cavity.inference.mode.incumbent import Incumbent
from cavity.numerics.arrays import Ints
from cavity.numerics.jit import kernel
from cavity.numerics.progress import report

# A table that is a sum of two fields misses the condition by its rounding.
_ROUNDING = 1e-15


def suits_expansion(soft: Potentials) -> bool:
    """For a pairwise model: whether all variables have the same states, and every table prefers like ones."""
    states = soft.fields.lengths
    return bool(states.min() == states.max() > 1 and _prefers_like_states(soft, states[0]))


@kernel
def _prefers_like_states(soft: Potentials, states: int) -> bool:
    """T(a, a) + T(b, b) >= T(a, b) + T(b, a). With two states that is submodularity."""
    previous = -1
    for start in soft.factors.starts:
        table = soft.factors.log_values[start:]
        for a in range(states if start != previous else 0):
            for b in range(a):
                like, unlike = (
                    table[a * states + a] + table[b * states + b],
                    table[a * states + b] + table[b * states + a],
                )
                if like < unlike - _ROUNDING * (abs(table[a * states + a]) + abs(table[b * states + b])):
                    return False
        previous = start
    return True


def minimum_cut(soft: Potentials, arcs: Arcs) -> Ints:
    """The mode of a binary model that suits expansion."""
    report("Finding a minimum cut")
    state = np.zeros(len(soft.fixed), np.int64)
    _expand(soft, arcs, Network.on(arcs), state, 1)
    return state


def expand(best: Incumbent, soft: Potentials, arcs: Arcs, most_cycles: int) -> None:
    """Let each label in turn take over whatever set of variables gains most, until none gains."""
    state, network, labels, idle = best.found.state.copy(), Network.on(arcs), int(soft.fields.starts[1]), 0
    for move in range(most_cycles * labels):
        report("Expanding labels", move / (most_cycles * labels))
        is_better = _expand(soft, arcs, network, state, move % labels) and best.offer(state, "expansion moves")
        idle = 1 if is_better else idle + 1
        if idle == labels or best.is_proved:
            break


def _expand(soft: Potentials, arcs: Arcs, network: Network, state: Ints, label: int) -> bool:
    """Whether any variable took the label."""
    _set_capacities(soft, arcs, network, state, label)
    saturate(arcs, network)
    takes = network.trees == SINK
    state[takes] = label
    return bool(takes.any())


@kernel
def _set_capacities(soft: Potentials, arcs: Arcs, network: Network, state: Ints, label: int) -> None:
    """A cut costs the log weight that is lost if the variables on the sink's side take the label.

    A negative capacity, from a table that is no metric, is raised to 0. That overstates the loss, so no move loses.
    """
    fields, ends, values = soft.fields.values, soft.factors.scopes.values, soft.factors.log_values
    states, supplies = soft.fields.starts[1], network.supplies
    for node in range(len(state)):
        supplies[node] = fields[np.uint64(node * states + state[node])] - fields[np.uint64(node * states + label)]
    for edge in range(len(soft.factors.starts)):
        i, j, start = np.uint64(ends[2 * edge]), np.uint64(ends[2 * edge + 1]), soft.factors.starts[edge]
        kept, taken = start + state[i] * states, start + label * states
        neither, both = values[np.uint64(kept + state[j])], values[np.uint64(taken + label)]
        only_j, only_i = neither - values[np.uint64(kept + label)], both - values[np.uint64(taken + state[j])]
        lack_j, lack_i = min(only_j, 0.0), min(only_i, 0.0)
        supplies[i] += neither - both + lack_i - lack_j
        supplies[j] += lack_j - lack_i
        network.capacities[arcs.of_ends[2 * edge]] = max(max(only_j, 0.0) + lack_i, 0.0)
        network.capacities[arcs.of_ends[2 * edge + 1]] = max(max(only_i, 0.0) + lack_j, 0.0)
