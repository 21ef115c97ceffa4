"""Choose a kernel, start it, and run it to a fixed point."""

from dataclasses import dataclass, replace

import numpy as np

from cavity.inference.problem import Run
from cavity.inference.propagation.messages import Messages
from cavity.inference.propagation.pairs import PairMessages
from cavity.inference.propagation.spins import SpinMessages
from cavity.inference.propagation.tables import TableMessages
from cavity.inference.regions.graph import RegionGraph
from cavity.numerics.arrays import Floats
from cavity.numerics.fixed_point import FixedPoint, Iteration, find_fixed_point

# A warm start must be able to revive a state that the earlier result had ruled out.
_LEAST_START = 1e-12
_IN_PLACE = np.empty(0)


@dataclass(frozen=True)
class Restart:
    kernel: type[Messages]
    state: Floats


def start_messages(graph: RegionGraph, run: Run) -> Messages:
    """An earlier run's messages if they fit; else flat ones, with beliefs from earlier marginals or the fields."""
    messages = next((kernel for kernel in (SpinMessages, PairMessages) if kernel.suits(graph)), TableMessages)(graph)
    if isinstance(run.restart, Restart) and run.restart.kernel is type(messages):
        messages.load(run.restart.state)
        return messages
    log_beliefs = graph.inner.log_tables.values.copy()
    if run.start_marginals is not None:
        log_beliefs[: len(run.start_marginals)] = np.log(np.maximum(run.start_marginals, _LEAST_START))
    messages.seed(log_beliefs)
    return messages


def converge(messages: Messages, run: Run, damping: float | None = None) -> FixedPoint:
    """Sweep until nothing moves, leaving `messages` at the last iterate.

    Plain sweeps come first, because they find only stable fixed points. If they stall, they are damped, and then
    accelerated.
    """

    def sweep_in_place(state: Floats) -> tuple[Floats, float]:
        return state, messages.sweep()

    def sweep(state: Floats) -> tuple[Floats, float]:
        messages.load(state)
        change = messages.sweep()
        return messages.state(), change

    plain = Iteration("Belief propagation", run.tol, run.max_iterations, patience=100)
    if damping is None:
        plans = [plain, replace(plain, damping=0.5), replace(plain, damping=0.5, depth=10)]
    else:
        plans = [replace(plain, damping=damping, patience=run.max_iterations)]

    iterations = 0
    for plan in plans:
        plan = replace(plan, max_iterations=run.max_iterations - iterations)
        if plan.damping:
            outcome = find_fixed_point(sweep, messages.state(), plan)
            if not outcome.converged:
                messages.load(outcome.state)
        else:
            outcome = find_fixed_point(sweep_in_place, _IN_PLACE, plan)
        iterations += outcome.iterations
        if outcome.converged or iterations == run.max_iterations:
            break
    return outcome._replace(iterations=iterations)
