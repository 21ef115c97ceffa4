"""The one fixed-point driver: damping, acceleration, step rejection, the stopping rule and progress."""

import math
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cavity.numerics.anderson import Anderson
from cavity.numerics.arrays import Floats
from cavity.numerics.progress import report
from cavity.numerics.threads import serial_blas

Step = Callable[[Floats], tuple[Floats, float]]
"""Maps a state to its image and the size of the change, in the units that the tolerance is meant in."""

_MOST_HALVINGS = 8
# A change counts as progress when it is this far below the last one that did.
_PROGRESS = 0.8


class StepRejected(ArithmeticError):
    """Raised by a step whose state lies outside its domain, such as a precision that is not positive."""


@dataclass(frozen=True)
class Iteration:
    """How to iterate. With no depth and no damping the state is never copied, so a step may work in place."""

    stage: str
    tol: float
    max_iterations: int
    patience: int
    """Give up after this many steps without progress."""
    depth: int = 0
    """How many earlier steps Anderson acceleration mixes."""
    damping: float = 0.0
    """The share of the old state that a step keeps."""
    only_forwards: bool = False
    """Never accelerate against the step. That is how acceleration reaches unstable points, and the wrong phase."""


class FixedPoint(NamedTuple):
    state: Floats
    """The image of the last step that was not rejected."""
    converged: bool
    iterations: int
    change: float


def find_fixed_point(step: Step, start: Floats, plan: Iteration) -> FixedPoint:
    """Iterate `step` from `start`. A rejected step is tried again half way back to the last accepted state."""
    # Acceleration makes small calls to BLAS between the steps.
    with serial_blas if plan.depth else nullcontext():
        return _iterate(step, start, plan)


def _iterate(step: Step, start: Floats, plan: Iteration) -> FixedPoint:
    mixer = Anderson(len(start), plan.depth, plan.damping, plan.only_forwards) if plan.depth or plan.damping else None
    state = image = start
    accepted: Floats | None = None
    change = first_change = record = math.inf
    iteration = record_iteration = halvings = 0

    while iteration < plan.max_iterations and iteration - record_iteration < plan.patience:
        iteration += 1
        try:
            image, change = _attempt(step, state)
        except StepRejected:
            halvings += 1
            if accepted is None or accepted is state or halvings > _MOST_HALVINGS:
                break
            state = (state + accepted) / 2
            if mixer:
                mixer.forget()
            continue
        if change <= plan.tol:
            return FixedPoint(image, True, iteration, change)
        if accepted is None:
            first_change = change
        if change < _PROGRESS * record:
            record, record_iteration = change, iteration
        report(plan.stage, math.log(first_change / record) / math.log(first_change / plan.tol))
        accepted, halvings = state, 0
        state = mixer.propose(state, image) if mixer else image
    return FixedPoint(image, False, iteration, change)


def try_in_turn[Setting](
    attempt: Callable[[Setting, int], FixedPoint], settings: Iterable[Setting], budget: int
) -> FixedPoint:
    """Call `attempt(setting, iterations left)` until one converges or the budget of iterations is spent."""
    iterations = 0
    for setting in settings:
        outcome = attempt(setting, budget - iterations)
        iterations += outcome.iterations
        if outcome.converged or iterations >= budget:
            break
    return outcome._replace(iterations=iterations)


def _attempt(step: Step, state: Floats) -> tuple[Floats, float]:
    # A wild proposal may overflow. That shows in the change, and is a rejection like any other.
    with np.errstate(all="ignore"):
        image, change = step(state)
    if not math.isfinite(change):
        raise StepRejected
    return image, change
