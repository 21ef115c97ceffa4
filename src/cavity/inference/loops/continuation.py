"""Solve the scheme at a given eta, or at the largest that converges."""

from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np

from cavity.errors import InputError, TooLarge
from cavity.inference.loops import retreat
from cavity.inference.loops.closures import Closure
from cavity.inference.loops.pattern import RegionPattern
from cavity.inference.loops.response import LinearResponse
from cavity.inference.loops.scheme import Iterate, Scheme
from cavity.inference.problem import Run, Solution
from cavity.inference.propagation.converge import Restart, converge, start_messages
from cavity.inference.propagation.messages import Messages
from cavity.inference.regions.choice import OnRegions
from cavity.inference.regions.graph import RegionGraph
from cavity.model.checks import require_count, require_number
from cavity.numerics.arrays import Floats
from cavity.numerics.fixed_point import FixedPoint, Iteration, find_fixed_point
from cavity.numerics.gaussian.sparse import MAX_FLOPS

ETAS = (0.5, 0.6, 0.7, 0.8, 0.9, 1.0)
_PATIENCE = 25
_MOST_SEQUENTIAL_REGIONS = 2000
# The uncorrected solution is only a starting point.
_START_TOLERANCE = 1e-4
_START_SWEEPS = 200


@dataclass(frozen=True)
class _GaussianRestart(Restart):
    pattern: RegionPattern
    precision: Floats
    scheme: type[Scheme]


class _Attempt(NamedTuple):
    eta: float
    outcome: FixedPoint
    last: Iterate | None


@dataclass(frozen=True, kw_only=True)
class LoopCorrection(OnRegions):
    """The options that all loop corrections share."""

    scheme: ClassVar[type[Scheme]] = Scheme

    eta: float | None = None
    """From 0, the uncorrected method, to 1. None tries 1, and failing that climbs from 0.5 in steps of 0.1."""
    sequential: bool = False
    """Renew the Gaussian after every factor. That costs as many times more, so it is for small models."""
    damping: float = 0.0
    """The share of the old state that each step keeps."""
    depth: int = 10
    """How many earlier steps Anderson acceleration mixes; 0 turns it off."""
    max_flops: float = MAX_FLOPS
    """Raise TooLarge if one step of the Gaussian would take more."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.eta is not None:
            require_number(self.eta, "eta", 0, 1)
        require_number(self.damping, "damping", 0, 0.999)
        require_count(self.depth, "depth", 0, 100)
        require_number(self.max_flops, "max_flops", 1)

    def correct(self, graph: RegionGraph, closure: Closure, run: Run) -> Solution:
        self._require_suitable(graph, closure)
        earlier = run.restart if isinstance(run.restart, _GaussianRestart) else None
        if earlier and not (earlier.scheme is self.scheme and earlier.fits(graph)):
            earlier = None
        pattern = earlier.pattern if earlier else RegionPattern(graph, self.max_flops)
        messages = start_messages(graph, run)
        if earlier is None:
            converge(messages, replace(run, tol=_START_TOLERANCE, max_iterations=_START_SWEEPS))
        start = np.concatenate([earlier.precision if earlier else pattern.identity, messages.state()])
        search = _Search(self, pattern, messages, closure, run)
        best = search.largest_eta(start) if self.eta is None else search.attempt(self.eta, start)
        pattern.gaussian.spent.clear()

        last = best.last or _uncorrected(pattern, start_messages(graph, run), run)
        marginals, log_z = graph.marginals(last.inner_beliefs), last.log_z(graph)
        precision, state = np.split(best.outcome.state, [len(last.loops)])
        restart = _GaussianRestart(type(messages), graph.links, state, pattern, precision, self.scheme)
        return Solution(
            method=self.name,
            details=self.details,
            marginals=marginals,
            factor_marginals=graph.factor_marginals(last.outer_beliefs),
            log_z=log_z.sum(),
            log_z_of_copies=log_z,
            covariances=LinearResponse(graph, marginals, last.outer_beliefs, last.loops, pattern),
            converged=best.outcome.converged,
            iterations=search.iterations,
            change=best.outcome.change,
            eta=best.eta,
            restart=restart if best.outcome.converged else None,
        )

    def _require_suitable(self, graph: RegionGraph, closure: Closure) -> None:
        if closure.spins_only and (graph.cardinalities != 2).any():
            raise InputError("This closure is defined for two-state variables only. Use the closure 'density'.")
        if self.sequential and graph.outer.scopes.rows > _MOST_SEQUENTIAL_REGIONS:
            raise TooLarge(
                f"The sequential update takes at most {_MOST_SEQUENTIAL_REGIONS:,} factors and this model has "
                f"{graph.outer.scopes.rows:,}. Use the parallel one, which has the same fixed points."
            )


def _uncorrected(pattern: RegionPattern, messages: Messages, run: Run) -> Iterate:
    """What there is to show when not even the first step was valid."""
    converge(messages, replace(run, tol=_START_TOLERANCE, max_iterations=_START_SWEEPS))
    blocks, beliefs = pattern.blocks, (messages.inner_beliefs(), messages.outer_beliefs())
    nothing = np.zeros(len(blocks.rows))
    return Iterate(*beliefs, nothing, np.ones(blocks.size), np.zeros(blocks.slots.rows), nothing)


@dataclass
class _Search:
    options: LoopCorrection
    pattern: RegionPattern
    messages: Messages
    closure: Closure
    run: Run
    iterations: int = 0

    def attempt(self, eta: float | Floats, state: Floats, patience: int = _PATIENCE) -> _Attempt:
        options, run, mean_eta = self.options, self.run, float(np.mean(eta))
        scheme = options.scheme(self.pattern, self.messages, self.closure, eta)
        stage, patience = f"{options.name}, eta {mean_eta:.3g}", round(patience / (1 - options.damping))
        plan = Iteration(stage, run.tol, run.max_iterations, patience, options.depth, options.damping)
        outcome = find_fixed_point(scheme.sequential_step if options.sequential else scheme.step, state, plan)
        self.iterations += outcome.iterations
        return _Attempt(mean_eta, outcome, scheme.last)

    def largest_eta(self, start: Floats) -> _Attempt:
        best = self._retreat_locally(start) or self.attempt(1.0, start)
        if best.outcome.converged:
            return best
        best = self.attempt(ETAS[0], start)
        for eta in ETAS[1:]:
            if not best.outcome.converged or not (higher := self.attempt(eta, best.outcome.state)).outcome.converged:
                break
            best = higher
        return best

    def _retreat_locally(self, state: Floats) -> _Attempt | None:
        graph = self.messages.graph
        etas: Floats | None = np.ones(graph.outer.scopes.rows)
        for rounds in range(retreat.MOST_ROUNDS if graph.outer.scopes.rows >= retreat.LEAST_REGIONS else 0):
            if etas is None:
                break
            latest = self.attempt(etas, state, retreat.PATIENCE + rounds)
            if latest.outcome.converged:
                return latest
            state, etas = (
                latest.outcome.state,
                latest.last and retreat.lowered(graph, self.pattern, etas, latest.last.moved),
            )
        return None
