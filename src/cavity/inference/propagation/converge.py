"""Choose a kernel, start it, and run it to a fixed point."""

from dataclasses import dataclass

import numpy as np

from cavity.inference.problem import Run
from cavity.inference.propagation.double_loop import DoubleLoop
from cavity.inference.propagation.messages import Messages
from cavity.inference.propagation.pairs import PairMessages
from cavity.inference.propagation.spins import SpinMessages
from cavity.inference.propagation.tables import TableMessages
from cavity.inference.regions.graph import RegionGraph
from cavity.numerics.arrays import Floats, Ragged
from cavity.numerics.fixed_point import FixedPoint, Iteration, find_fixed_point, try_in_turn

# A warm start must be able to revive a state that the earlier result had ruled out.
_LEAST_START = 1e-12
_PATIENCE = 100
_IN_PLACE = np.empty(0)


@dataclass(frozen=True)
class Restart:
    kernel: type[Messages]
    links: Ragged
    state: Floats

    def fits(self, graph: RegionGraph) -> bool:
        return self.links is graph.links or all(map(np.array_equal, self.links, graph.links, strict=True))


def start_messages(graph: RegionGraph, run: Run) -> Messages:
    """An earlier run's messages if they fit; else flat ones, with beliefs from earlier marginals or the fields."""
    kernels = (SpinMessages, PairMessages, DoubleLoop)
    messages = next((kernel for kernel in kernels if kernel.suits(graph)), TableMessages)(graph)
    earlier = run.restart
    if isinstance(earlier, Restart) and earlier.kernel is type(messages) and earlier.fits(graph):
        messages.load(earlier.state)
        return messages
    log_beliefs = graph.inner.log_tables.values.copy()
    if run.start_marginals is not None:
        log_beliefs = graph.inner_sums(np.log(np.maximum(run.start_marginals, _LEAST_START)))
    messages.seed(log_beliefs)
    return messages


def converge(messages: Messages, run: Run, damping: float | None = None) -> FixedPoint:
    """Sweep until nothing moves, trying the kernel's strategies in turn. Leaves `messages` at the last iterate."""

    def sweep_in_place(state: Floats) -> tuple[Floats, float]:
        return state, messages.sweep()

    def sweep(state: Floats) -> tuple[Floats, float]:
        messages.load(state)
        change = messages.sweep()
        return messages.state(), change

    def attempt(strategy: tuple[float, int], left: int) -> FixedPoint:
        kept, depth = strategy
        patience = _PATIENCE if damping is None else left
        plan = Iteration("Message passing", run.tol, left, patience, depth, kept, only_forwards=True)
        if not (kept or depth):
            return find_fixed_point(sweep_in_place, _IN_PLACE, plan)
        outcome = find_fixed_point(sweep, messages.state(), plan)
        if not outcome.converged:
            messages.load(outcome.state)
        return outcome

    return try_in_turn(attempt, messages.strategies() if damping is None else [(damping, 0)], run.max_iterations)
