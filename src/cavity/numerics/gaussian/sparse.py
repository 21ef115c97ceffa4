"""A Gaussian whose precision matrix has a fixed sparse pattern."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cavity.errors import TooLarge
from cavity.numerics.arrays import Floats, Ints, starts_of
from cavity.numerics.fixed_point import StepRejected
from cavity.numerics.gaussian.ordering import choose_order
from cavity.numerics.gaussian.supernodal import Panels, Scratch, factor_nodes, invert_nodes, solve_in_place
from cavity.numerics.gaussian.symbolic import Analysis, add_to_parents, analyse
from cavity.numerics.memory import require_memory
from cavity.numerics.progress import report
from cavity.numerics.threads import run_together, serial_blas, threads_for

MAX_FLOPS = 1e14
"""The default limit for one factorisation and selected inversion: about an hour on one core."""

# Covariances decay exponentially with distance, and subnormal numbers slow BLAS many times over.
# Filling the panels with this instead of zero puts a floor under them, far below rounding error.
_FLOOR = 1e-40
_FLOPS_PER_SIMPLE_OPERATION = 100
_SUBTREES_PER_THREAD = 8
_ADVICE = "The graph is too densely connected for its size; use the method bp."


class NotPositiveDefinite(StepRejected):
    """The matrix is no precision or covariance."""


class _Share(NamedTuple):
    """Supernodes that one thread handles."""

    nodes: Ints
    panel_starts: Ints
    """As in the analysis, except that updates to the shared top of the tree go to the thread's own copy."""


class SparseGaussian:
    """Orders and analyses a symmetric pattern once, then factors any matrix on it.

    A matrix is given by its values at (rows, columns), which list one triangle and the whole diagonal.
    """

    def __init__(self, size: int, rows: Ints, columns: Ints, max_flops: float = MAX_FLOPS) -> None:
        report("Ordering the Gaussian")
        # A factor with more entries than this takes more flops than allowed, however they are spread.
        most_entries = min(math.sqrt(max_flops * max(size, 1) / 3), max_flops ** (2 / 3) + 200 * size)
        tree = choose_order(size, rows, columns, most_entries)
        if tree is None or tree.flops > max_flops:
            raise TooLarge(f"The Gaussian needs more than the limit of {max_flops:.1g} flops a step. {_ADVICE}")
        require_memory(32 * float(tree.heights.sum()), "The Gaussian", _ADVICE)
        self.analysis = analyse(tree, rows, columns)
        self.top, self.shares = _divide(self.analysis)
        self.top_flops = float(self.analysis.costs[self.top].sum())
        self.spent: list[Floats] = []
        supernodes = self.analysis.supernodes
        self._scratch_sizes = (
            int((np.diff(supernodes.first_columns) * supernodes.below.lengths).max(initial=0)),
            int((np.diff(supernodes.landing_starts) * supernodes.target_widths).max(initial=0)),
        )

    def take_panels(self) -> Floats:
        """A spent factor's memory if there is one, since fresh pages cost as much as the arithmetic."""
        size = (self.shares[-1] if self.shares else self.analysis).panel_starts[-1]
        try:
            values = self.spent.pop()
        except IndexError:
            values = np.empty(size)
        values.fill(_FLOOR)
        return values

    def scratch(self) -> Scratch:
        return Scratch(*(np.empty(size) for size in self._scratch_sizes))

    def factor(self, precision: Floats) -> Factor:
        return Factor(self, precision)


class Factor:
    """A factored precision matrix K."""

    def __init__(self, gaussian: SparseGaussian, precision: Floats) -> None:
        self._gaussian = gaussian
        analysis, top = gaussian.analysis, gaussian.top
        starts = analysis.panel_starts
        values = gaussian.take_panels()
        values[analysis.entry_slots] = precision
        self._panels, pivots = Panels(starts, values), np.empty(len(analysis.position))

        def factor_share(share: _Share) -> float:
            panels = Panels(share.panel_starts, values)
            return factor_nodes(analysis.supernodes, share.nodes, panels, gaussian.scratch(), pivots)

        self.log_determinant = sum(_run_shares(factor_share, gaussian.shares))
        for share in gaussian.shares[1:]:
            for node in top:
                panel = values[starts[node] : starts[node + 1]]
                panel += values[share.panel_starts[node] :][: len(panel)]
        if not math.isnan(self.log_determinant):
            with serial_blas.except_for(gaussian.top_flops):
                self.log_determinant += factor_share(_Share(top, starts))
        if not math.isfinite(self.log_determinant):
            raise NotPositiveDefinite
        self.pivots = pivots[analysis.position]
        """One for each row. Over a connected component, their product is its determinant."""

    def solve(self, vector: Floats) -> Floats:
        """K^-1 vector."""
        analysis = self._gaussian.analysis
        permuted = np.empty(len(vector))
        permuted[analysis.position] = vector
        solve_in_place(analysis.supernodes, self._panels, permuted, np.empty(len(vector)))
        return permuted[analysis.position]

    def into_selected_inverse(self) -> Floats:
        """K^-1 on the pattern. It is computed in the factor's memory, so the factor is spent."""
        gaussian, panels = self._gaussian, self._panels
        del self._panels

        def invert(nodes: Ints) -> None:
            invert_nodes(gaussian.analysis.supernodes, nodes, panels, gaussian.scratch())

        with serial_blas.except_for(gaussian.top_flops):
            invert(gaussian.top)
        _run_shares(lambda share: invert(share.nodes), gaussian.shares)
        inverse = panels.values[gaussian.analysis.entry_slots]
        gaussian.spent.append(panels.values)
        return inverse


def _divide(analysis: Analysis) -> tuple[Ints, list[_Share]]:
    """Deal whole subtrees to threads. The large supernodes above them are left to the threads of BLAS."""
    count, total = len(analysis.parents), analysis.costs.sum()
    threads = threads_for(total / _FLOPS_PER_SIMPLE_OPERATION)
    if threads == 1:
        return np.arange(count), []
    subtree_costs = np.append(analysis.costs, 0.0)
    add_to_parents(analysis.parents, subtree_costs)
    in_top = subtree_costs > total / (_SUBTREES_PER_THREAD * threads)
    top, rest = np.flatnonzero(in_top[:-1]), np.flatnonzero(~in_top[:-1])
    if not len(rest):
        return top, []
    subtree_ends = np.flatnonzero(in_top[analysis.parents[rest]])
    cost_so_far = np.cumsum(analysis.costs[rest])[subtree_ends]
    cuts = subtree_ends[np.searchsorted(cost_so_far, cost_so_far[-1] * np.arange(1, threads) / threads)] + 1

    copy_starts = starts_of(np.diff(analysis.panel_starts)[top])
    shares = [_Share(nodes, analysis.panel_starts.copy()) for nodes in np.split(rest, cuts)]
    for earlier, share in enumerate(shares[1:]):
        placed = analysis.panel_starts[-1] + earlier * copy_starts[-1] + copy_starts
        share.panel_starts[top], share.panel_starts[-1] = placed[:-1], placed[-1]
    return top, shares


def _run_shares[Outcome](function: Callable[[_Share], Outcome], shares: list[_Share]) -> list[Outcome]:
    if not shares:
        return []
    with serial_blas:
        return run_together(function, shares)
