"""Generalised BP that converges: entropies with a negative counting number are linearised at the last beliefs.

With c_r + d_r in place of c_r, and d_r log b_r added to region r's table, the fixed points stay the same. If every
c_r + d_r >= 0 the inner problem is convex and bounds the free energy, so solving it again and again descends.
"""

from collections.abc import Iterator

import numpy as np

from cavity.inference.propagation.tables import TableMessages
from cavity.inference.regions.graph import RegionGraph
from cavity.numerics.arrays import Floats

_DEPTH = 15


class DoubleLoop(TableMessages):
    sweeps_per_step = 6

    @staticmethod
    def suits(graph: RegionGraph) -> bool:
        """Whether regions nest. Otherwise this is ordinary BP with regions for variables."""
        return not graph.meets_in_variables and not np.array_equal(graph.inner.counting, 1 - graph.arrivals.lengths)

    def __init__(self, graph: RegionGraph) -> None:
        super().__init__(graph)
        self._linearise(0.5, 1)

    def _linearise(self, share: float, inner_sweeps: int) -> None:
        """Linearise this share of each negative entropy, and renew that after so many sweeps."""
        counting, arrivals = self.graph.inner.counting, self.graph.arrivals.lengths
        linearised = np.maximum(share * np.maximum(-counting, 0), 1 - counting - arrivals)
        self._linearised, self._inner_sweeps = self.graph.inner.log_tables.spread(linearised), inner_sweeps
        self._network.powers[:] = 1 / (counting + linearised + arrivals)

    def strategies(self) -> Iterator[tuple[float, int]]:
        """From what is nearly a single loop, and quickest, to the convex double loop."""
        start = self.state()
        yield 0.0, _DEPTH
        for inner_sweeps, depth in ((3, _DEPTH), (10, 0)):
            self._linearise(1.0, inner_sweeps)
            self.load(start)
            yield 0.0, depth

    def set_tables(self, outer: Floats, inner: Floats) -> None:
        super().set_tables(outer, inner)
        self._fields = inner

    def sweep(self) -> float:
        network, sweep = self._network, super().sweep
        np.add(self._fields, self._linearised * network.log_beliefs, out=network.log_fields.values)
        changes = [sweep() for _ in range(self._inner_sweeps)]
        return max(changes) if np.isfinite(sum(changes)) else np.nan
