"""How the entries of a table map to those of a table on some of its variables."""

from typing import NamedTuple

import numpy as np

from cavity.inference.reduction.hosts import first_equal
from cavity.model.factors import table_sizes
from cavity.numerics.arrays import Floats, Ints, Offsets, Ragged, add_axis, row, starts_of
from cavity.numerics.jit import kernel
from cavity.numerics.memory import require_memory


class Projections(NamedTuple):
    """For each link, the small table's entry that agrees with each entry of the large. Like links share a list."""

    starts: Ints
    entries: Offsets


def project(cardinalities: Ints, large: Ragged, small: Ragged) -> Projections:
    """Link k goes from the scope `large.row(k)` to `small.row(k)`. Both are ascending."""
    # A link's shape is its large scope's state counts, negated for the variables that the small one lacks.
    shapes = large.holding(cardinalities[large.values])
    _negate_absent(large, small, shapes.values)
    firsts = first_equal(shapes)
    is_first = firsts == np.arange(len(firsts))
    starts = starts_of(table_sizes(cardinalities, large).astype(np.int64) * is_first)
    require_memory(4.0 * starts[-1], "Message passing on tables this wide", "Split the widest factors.")
    entries = np.zeros(starts[-1], np.uint32)
    _list_entries(shapes, np.flatnonzero(is_first), starts, entries)
    return Projections(starts[firsts], entries)


def project_on_variables(cardinalities: Ints, scopes: Ragged) -> Projections:
    """One link for each variable of each scope."""
    singles = Ragged(np.arange(len(scopes.values) + 1), scopes.values)
    return project(cardinalities, scopes.take(scopes.owners()), singles)


def sum_over_scopes(cardinalities: Ints, scopes: Ragged, per_state: Floats) -> Floats:
    """Tables on `scopes` whose entries add up a number for each of their variables' states."""
    sums = np.zeros(int(table_sizes(cardinalities, scopes).sum()))
    _sum_states(Ragged(starts_of(cardinalities), per_state), scopes, sums)
    return sums


@kernel
def _sum_states(per_state: Ragged, scopes: Ragged, sums: Floats) -> None:
    for index in range(len(scopes.starts) - 1):
        size = 1
        for variable in row(scopes, index)[::-1]:
            own = row(per_state, variable)
            for state in range(len(own) - 1, -1, -1):
                for k in range(size):
                    sums[state * size + k] = sums[k] + own[state]
            size *= len(own)
        sums = sums[size:]


@kernel
def _negate_absent(members: Ragged, kept: Ragged, shapes: Ints) -> None:
    for link in range(len(members.starts) - 1):
        found = kept.starts[link]
        for position in range(members.starts[link], members.starts[link + 1]):
            if found < kept.starts[link + 1] and kept.values[found] == members.values[position]:
                found += 1
            else:
                shapes[position] = -shapes[position]


@kernel
def _list_entries(shapes: Ragged, links: Ints, starts: Ints, entries: Offsets) -> None:
    for link in links:
        size = stride = 1
        for states in row(shapes, link)[::-1]:
            size = add_axis(entries[starts[link] :], size, abs(states), stride if states > 0 else 0)
            stride *= max(states, 1)
