"""A region graph as the Gaussian sees it: states - 1 features for each variable, and a block for each region."""

from functools import cached_property

import numpy as np

from cavity.inference.loops import region_kernels as kernels
from cavity.inference.loops.closures import FeatureLayout
from cavity.inference.regions.graph import RegionGraph
from cavity.numerics.arrays import Floats, Ints, Ragged, ranges, stack, starts_of
from cavity.numerics.gaussian import BlockPattern, SparseGaussian
from cavity.numerics.memory import require_memory
from cavity.numerics.threads import run_over_range

# Slots, temporaries and Anderson's history, for each entry of a block.
_BYTES_PER_ENTRY = 200.0


class RegionPattern:
    """Everything that depends on the shape of the region graph and not on its tables."""

    def __init__(self, graph: RegionGraph, max_flops: float) -> None:
        features = graph.cardinalities - 1
        self.first_features = starts_of(features)
        scopes = stack(graph.outer.scopes, graph.inner.scopes)
        listed = ranges(self.first_features[scopes.values], features[scopes.values])
        members = listed._replace(starts=listed.starts[scopes.starts])
        entries = float(np.square(members.lengths, dtype=np.float64).sum()) / 2
        require_memory(_BYTES_PER_ENTRY * entries, "The loop correction", "Use the method bp.")
        size = int(self.first_features[-1])
        self.blocks = BlockPattern(size, members, np.concatenate([graph.outer.counting, graph.inner.counting]))
        self.gaussian = SparseGaussian(size, self.blocks.rows, self.blocks.columns, max_flops)
        self.features = FeatureLayout(graph.cardinalities)

        self._regions = graph.outer.scopes.rows
        self.outer_slots = self.blocks.slots.between(0, self._regions)
        self._inner_slots = self.blocks.slots.values[len(self.outer_slots.values) :]
        # An entry of L that several outer regions hold is split evenly among them.
        self._shares = 1 / np.maximum(self.blocks.add_up(np.ones(len(self.outer_slots.values))), 1)
        self.identity = self.blocks.identity()
        self._inner_identity = self.identity[self._inner_slots]
        self._meets_in_variables = graph.meets_in_variables
        # A region on no loop has no correction. Leaving it out lets it be deterministic, with a singular C.
        on_loops = graph.schedule.on_loops
        self.on_loops = on_loops if graph.meets_in_variables else on_loops | on_loops.any()

        self._projections = None if graph.is_spin_pairs else graph.variable_projections
        self._layout = kernels.Layout(
            cardinalities=graph.cardinalities,
            feature_starts=self.features.starts,
            scopes=graph.outer.scopes,
            table_starts=graph.outer.log_tables.starts,
            block_starts=self.outer_slots.starts,
        )
        self._scratch_shape = (3, int(graph.cardinalities.max(initial=0)) ** 2)

    @cached_property
    def own_blocks(self) -> tuple[BlockPattern, Ints]:
        """The blocks of single variables, and where their entries lie on the pattern."""
        firsts = self.first_features
        blocks = BlockPattern(self.blocks.size, Ragged(firsts, np.arange(firsts[-1])), np.ones(len(firsts) - 1))
        return blocks, self._inner_slots[: len(blocks.rows)]

    def tilted(self, log_tables: Floats, features: Floats, loops: Floats) -> Floats:
        """The outer log tables of the model times exp(-v' L v / 2)."""
        shared = (loops * self._shares)[self.outer_slots.values]
        tilt = kernels.Tilt(log_tables, features, shared, np.empty_like(log_tables))

        def tilt_some(first: int, stop: int) -> None:
            if self._projections is None:
                kernels.tilt_pairs(self._layout, tilt, first, stop)
            else:
                kernels.tilt_tables(self._layout, self._projections, tilt, first, stop, np.empty(self._scratch_shape))

        run_over_range(tilt_some, self._regions, self._work(log_tables))
        return tilt.tilted

    def pair_terms(self, features: Floats, matrix: Floats) -> Floats:
        """Tables of the sum of u_i' X_ij u_j over the pairs of variables in each outer region."""
        between = matrix / self._shares
        between[self.own_blocks[1]] = 0.0
        return self.tilted(np.zeros(self._layout.table_starts[-1]), features, -between)

    def correlations(self, outer_beliefs: Floats, etas: Floats) -> Floats:
        """C_R for every region, packed."""
        packed = np.empty(len(self.blocks.slots.values))
        outer, inner = np.split(packed, [len(self.outer_slots.values)])
        moments = kernels.Moments(outer_beliefs, etas, outer)

        def correlate_some(first: int, stop: int) -> None:
            if self._projections is None:
                kernels.correlate_pairs(moments, first, stop)
            else:
                scratch = np.empty(self._scratch_shape)
                kernels.correlate_tables(self._layout, self._projections, moments, first, stop, scratch)

        run_over_range(correlate_some, self._regions, self._work(outer_beliefs))
        inner[:] = self._inner_identity
        if not self._meets_in_variables:
            # At a fixed point the outer regions agree on the entries off the diagonal.
            inner += (1 - inner) * (self.blocks.add_up(outer) * self._shares)[self._inner_slots]
        return packed

    def _work(self, tables: Floats) -> float:
        return len(tables) * (1 if self._projections is None else 10)
