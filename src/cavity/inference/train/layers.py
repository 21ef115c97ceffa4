"""Each layer as a chain of sparse tensors, which takes a function of one frontier to a function of the next.

A site is a variable in one layer. Its tensor W[l, x, r] joins what is carried on its left, its own state, and what is
carried on its right, and holds the factors that it hosts. It has an entry for each joint state of the variables that
are present there. The factors are in the even layers; the odd ones are the frontiers between, and change nothing.
"""

from typing import NamedTuple

import numpy as np

from cavity.inference.problem import Problem
from cavity.inference.train.schedule import Schedule
from cavity.model.factors import table_sizes
from cavity.numerics.arrays import Flags, Floats, Ints, Offsets, Ragged, add_axis, group_by, ranges, row, starts_of
from cavity.numerics.jit import kernel
from cavity.numerics.memory import require_memory


class Sites(NamedTuple):
    variables: Ints
    states: Ints
    carried: Ints
    """The joint states carried into each site from the left, and a last 1."""
    before: Flags
    after: Flags
    """Whether the variable is in the frontier before the layer, and after it."""
    starts: Ints
    """Of each site's entries, which the rest describe."""
    left: Offsets
    own: Offsets
    right: Offsets
    weights: Floats

    def reversed(self) -> Sites:
        """For the sweep that runs the other way."""
        return self._replace(before=self.after, after=self.before)


class Layers:
    """All that depends on the graph alone."""

    def __init__(self, problem: Problem, schedule: Schedule) -> None:
        scopes, cardinalities = problem.factors.scopes, problem.cardinalities
        met = scopes.spread(2 * schedule.layers)
        first, last = np.full(problem.size, met.max(initial=0)), np.zeros(problem.size, np.int64)
        np.minimum.at(first, scopes.values, met)
        np.maximum.at(last, scopes.values, met)
        # A variable in no factor has a site in layer 0.
        first = np.minimum(first, last)
        stays = ranges(first, last - first + 1)
        order = np.lexsort((stays.spread(schedule.across), stays.values))
        variables, layers, site_of = stays.owners()[order], stays.values[order], np.argsort(order)
        self.starts = starts_of(np.bincount(layers, minlength=1))
        """Of each layer's sites."""

        hosts = site_of[(stays.starts[:-1] - first)[schedule.hosts] + 2 * schedule.layers]
        mentioned, sites = site_of[(stays.starts[:-1] - first)[scopes.values] + met], np.arange(len(order))
        leftmost, rightmost = sites.copy(), sites.copy()
        np.minimum.at(leftmost, mentioned, scopes.spread(hosts))
        np.maximum.at(rightmost, mentioned, scopes.spread(hosts))
        reaches = ranges(leftmost, rightmost - leftmost + 1)
        grouped = group_by(reaches.values, len(sites))
        visitors, visited = reaches.owners()[grouped.values], grouped.owners()
        present = grouped.holding(variables[visitors])
        on_left, on_right = present.where(leftmost[visitors] < visited), present.where(rightmost[visitors] > visited)
        sizes = table_sizes(cardinalities, present)
        require_memory(60.0 * (sizes.sum() + sizes[hosts].sum()), "The train's layers", "Use the method auto.")
        sizes = sizes.astype(np.int64)

        def positions(tables: Ragged, at: Ints) -> Offsets:
            found = np.zeros(sizes[at].sum(), np.uint32)
            _list_positions(tables, at, present, cardinalities, found)
            return found

        self.sites = Sites(
            variables=variables,
            states=cardinalities[variables],
            carried=np.append(table_sizes(cardinalities, on_left), 1).astype(np.int64),
            before=layers > first[variables],
            after=layers < last[variables],
            starts=starts_of(sizes),
            left=positions(on_left, sites),
            own=positions(Ragged(np.arange(len(sites) + 1), variables), sites),
            right=positions(on_right, sites),
            weights=np.empty(0),
        )
        # For each entry of each factor's host: its number, and the factor's entry among all the tables.
        self._hosted = ranges(self.sites.starts[hosts], sizes[hosts])
        self._in_tables = positions(scopes, hosts) + self._hosted.spread(problem.factors.log_tables.starts[:-1])
        self._site_states = ranges(problem.fields.starts[variables], self.sites.states)
        self._in_site_states = self.sites.own + np.repeat(self._site_states.starts[:-1], sizes)
        self._is_frontier = self._site_states.spread(layers % 2 == 1)

    @property
    def count(self) -> int:
        return len(self.starts) - 1

    def span(self, layer: int) -> tuple[int, int]:
        return int(self.starts[layer]), int(self.starts[layer + 1])

    def largest_total(self, per_site: Ints) -> int:
        """Of any one layer."""
        return int(np.diff(starts_of(per_site)[self.starts]).max())

    def weigh(self, problem: Problem) -> tuple[Sites, float]:
        """The sites with this problem's weights, and the log of the constant that was taken out of them.

        Half of a field comes in with its variable and half as it leaves, so that the two sweeps see it alike.
        """
        sites, states = self.sites, self._site_states
        shares = states.spread(1 - sites.before / 2 - sites.after / 2)
        logs = (shares * problem.fields.values[states.values])[self._in_site_states]
        logs += np.bincount(self._hosted.values, problem.factors.log_tables.values[self._in_tables], len(logs))
        entries = Ragged(sites.starts, logs)
        tops = np.nan_to_num(entries.reduce(np.maximum), neginf=0.0)
        return sites._replace(weights=np.exp(logs - entries.spread(tops))), float(tops.sum())

    def marginals(self, probabilities: Floats) -> tuple[Floats, Floats]:
        """From the entries' probabilities: the marginals, and how far each differs from one layer to another."""
        seen, states = np.bincount(self._in_site_states, probabilities), self._site_states.values
        counted = ~self._is_frontier
        means = np.bincount(states, seen * counted) / np.bincount(states, counted)
        spreads = np.zeros(len(means))
        np.maximum.at(spreads, states, np.abs(seen - means[states]))
        return means, spreads

    def factor_marginals(self, probabilities: Floats) -> Floats:
        return np.bincount(self._in_tables, probabilities[self._hosted.values])


@kernel
def _list_positions(tables: Ragged, sites: Ints, present: Ragged, cardinalities: Ints, found: Offsets) -> None:
    """For each table, on some of the variables present at its site: its position at each of the site's entries."""
    start = 0
    for table in range(len(sites)):
        size = 1
        for variable in row(present, sites[table]):
            stride = 0
            for member in row(tables, table):
                stride = 1 if member == variable else stride * cardinalities[member]
            size = add_axis(found[start:], size, cardinalities[variable], stride)
        start += size
