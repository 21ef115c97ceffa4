"""One step of the scheme that holds Density Consistency and the linear-response methods.

With B[X] = sum_R c_R (X_RR)^-1, and K the Gaussian's precision:

1. L = B[K^-1] - K is what the Gaussian sees of the loops that the regions miss.
2. Pass messages on the model times exp(-v' L v / 2), with v from the closure.
3. Take each region's correlations C from the new beliefs.
4. K <- B[C] - L.
"""

from typing import NamedTuple

import numpy as np

from cavity.inference.loops.closures import Closure
from cavity.inference.loops.pattern import RegionPattern
from cavity.inference.propagation.messages import Messages
from cavity.inference.regions.graph import RegionGraph
from cavity.numerics.arrays import Floats
from cavity.numerics.fixed_point import StepRejected


class Iterate(NamedTuple):
    inner_beliefs: Floats
    outer_beliefs: Floats
    loops: Floats
    """L."""
    pivots: Floats
    """Of K."""
    region_logs: Floats
    """c_R log det C_R."""
    moved: Floats
    """How far the step moved each entry of K."""

    def log_z(self, graph: RegionGraph) -> Floats:
        """The regions' estimate - (log det K + sum_R c_R log det C_R) / 2, of each copy."""
        terms = np.log(self.pivots), *np.split(self.region_logs, [graph.outer.scopes.rows])
        shift = sum(term.reshape(graph.copies, len(term) // graph.copies).sum(axis=1) for term in terms)
        return graph.log_z(self.outer_beliefs, self.inner_beliefs) - shift / 2


class Scheme:
    """The state is K on the pattern, followed by the state of the messages."""

    def __init__(self, pattern: RegionPattern, messages: Messages, closure: Closure, eta: float | Floats) -> None:
        self._pattern, self._messages, self._closure = pattern, messages, closure
        self._etas = eta * pattern.on_loops
        self._entries = len(pattern.blocks.rows)
        self.last: Iterate | None = None
        """From the last step that was not rejected."""

    def step(self, state: Floats) -> tuple[Floats, float]:
        pattern, messages, graph = self._pattern, self._messages, self._messages.graph
        precision = state[: self._entries]
        loops, pivots = self._loops(precision)

        messages.load(state[self._entries :])
        marginals, fields = graph.marginals(messages.inner_beliefs()), graph.inner.log_tables.values
        if self._closure.extra_field:
            fields = fields + self._closure.extra_field(marginals, graph.inner.counting)
        features = pattern.features.evaluate(self._closure, marginals)
        messages.set_tables(pattern.tilted(graph.outer.log_tables.values, features, loops), fields)
        changes = [messages.sweep() for _ in range(messages.sweeps_per_step)]

        inner, outer = messages.inner_beliefs(), messages.outer_beliefs()
        regional, region_logs = pattern.blocks.sum_of_inverses(pattern.correlations(outer, self._etas))
        image = np.concatenate([self._renewed(regional, loops), messages.state()])
        moved = np.abs(image[: self._entries] - precision) / np.maximum(np.abs(precision), 1)
        change = float(np.max([*changes, moved.max(initial=0)]))
        if not np.isfinite(change + image.sum()):
            raise StepRejected
        self.last = Iterate(inner, outer, loops, pivots, region_logs, moved)
        return image, change

    def sequential_step(self, state: Floats) -> tuple[Floats, float]:
        """The thesis's sequential update: the Gaussian is renewed after each region, in a fixed random order."""
        if not len(self._etas):
            return self.step(state)
        current, change = state.copy(), 0.0
        for region in np.random.default_rng(0).permutation(len(self._etas)):
            image, moved = self.step(current)
            own = np.append(self._pattern.outer_slots.row(region), self._entries + self._messages.positions_of(region))
            current[own], change = image[own], np.maximum(change, moved)
        return current, float(change)

    def _loops(self, precision: Floats) -> tuple[Floats, Floats]:
        """L, and the pivots of K."""
        blocks = self._pattern.blocks
        if np.array_equal(precision, self._pattern.identity):
            return np.zeros(len(precision)), np.ones(blocks.size)
        factor = self._pattern.gaussian.factor(precision)
        regional, _ = blocks.sum_of_inverses(factor.into_selected_inverse()[blocks.slots.values])
        return regional - precision, factor.pivots

    def _renewed(self, regional: Floats, loops: Floats) -> Floats:
        return regional - loops


class DiagonalScheme(Scheme):
    """L lies on each variable's own block, and moves by S_ii^-1 - I with S = (B[C] - L)^-1. The state is I + L."""

    def _loops(self, precision: Floats) -> tuple[Floats, Floats]:
        return precision - self._pattern.identity, np.ones(self._pattern.blocks.size)

    def _renewed(self, regional: Floats, loops: Floats) -> Floats:
        blocks, places = self._pattern.own_blocks
        inverse = self._pattern.gaussian.factor(regional - loops).into_selected_inverse()
        renewed = loops.copy()
        renewed[places] += blocks.sum_of_inverses(inverse[places])[0]
        return renewed
