"""What every message-passing kernel offers."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np

from cavity.inference.regions.graph import RegionGraph
from cavity.numerics.arrays import Floats, Ints, ranges, starts_of
from cavity.numerics.threads import run_over_range


class Messages(ABC):
    """The messages m from outer regions a to inner regions r, and the inner beliefs b, of (generalised) BP:

        m_ar(x_r) ~ sum over the rest of x_a of table_a^(1 / c_a) prod_{s in a, s != r} b_s / m_as
        b_r       ~ (table_r prod_a m_ar^c_a)^(1 / (c_r + sum_a c_a))

    The state is one vector of logs: the messages by link, then the beliefs.
    """

    sweeps_per_step = 3
    """Of a loop correction. Its solution can be an unstable fixed point of BP, so BP must not converge inside it."""

    @staticmethod
    def suits(graph: RegionGraph) -> bool:
        return True

    def __init__(self, graph: RegionGraph, widths: Ints) -> None:
        self.graph = graph
        self._message_starts = starts_of(widths[graph.links.values])
        self._belief_starts = self._message_starts[-1] + starts_of(widths)

    @abstractmethod
    def set_tables(self, outer: Floats, inner: Floats) -> None:
        """Use these log tables in place of the graph's own."""

    @abstractmethod
    def state(self) -> Floats: ...

    @abstractmethod
    def load(self, state: Floats) -> None: ...

    @abstractmethod
    def seed(self, log_beliefs: Floats) -> None:
        """Start from flat messages and these inner beliefs, which need not be normalised."""

    @abstractmethod
    def inner_beliefs(self) -> Floats: ...

    @abstractmethod
    def outer_beliefs(self) -> Floats: ...

    @abstractmethod
    def _update(self, regions: Ints) -> float:
        """Renew the messages into these inner regions, in turn. Returns the largest change in a probability."""

    def strategies(self) -> Iterator[tuple[float, int]]:
        """The damping and Anderson depth to try in turn. Plain sweeps lead, as they find only stable fixed points."""
        yield from ((0.0, 0), (0.5, 0), (0.5, 10))

    def sweep(self) -> float:
        """Renew every message. Returns the largest change in a probability."""
        changes = [0.0]
        for blocks in self.graph.schedule.stages:
            changes += self._update_blocks(blocks)
        return math.nan if math.isnan(sum(changes)) else max(changes)

    def _update_blocks(self, blocks: list[Ints]) -> list[float]:
        work = math.inf if len(blocks) > 1 else 0
        shares = run_over_range(lambda first, stop: list(map(self._update, blocks[first:stop])), len(blocks), work)
        return [change for share in shares for change in share]

    def positions_of(self, outer: int) -> Ints:
        """Where an outer region's messages and its inner regions' beliefs lie in the state."""
        links, starts = self.graph.links, self._belief_starts
        inner = links.row(outer)
        messages = np.arange(*self._message_starts[links.starts[outer : outer + 2]])
        return np.concatenate([messages, ranges(starts[inner], starts[inner + 1] - starts[inner]).values])
