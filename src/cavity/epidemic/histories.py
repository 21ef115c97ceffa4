"""Whole outbreaks from the posterior.

A chain starts from decimation: draw people's days of infection from their beliefs, the likeliest cases first, and let
BP take in each draw. That is exact on a tree. Gibbs sampling then corrects it for loops, and gives the samples.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from cavity.epidemic.ensemble import Ensemble
from cavity.epidemic.gibbs import Chain, resample
from cavity.epidemic.propagation import Propagation
from cavity.model.checks import require_count
from cavity.numerics.arrays import Floats, Ints, read_only
from cavity.numerics.lanes import aligned, padded
from cavity.numerics.memory import require_memory
from cavity.numerics.progress import report

# Chains share this much work, in directed contacts or cells of one sweep each.
_WORK_FOR_STARTS, _LEAST_CHAINS = 1_500_000, 8
_BURN_IN, _THINNING = 30, 4
# So many people are drawn one by one, and the rest in batches that double.
_DRAWN_SINGLY, _SWEEPS_FOR_A_DRAW, _LEAST_MOVE = 16, 3, 1e-2
# Not -inf, since draws in one batch may contradict each other.
_LOG_UNDRAWN = -50.0


@dataclass(frozen=True, eq=False)
class Outbreak:
    people: Sequence[Hashable]
    days: int
    infection_day: Ints
    """-1 for a seed (or the day before a tracker's window), and `days` for someone never infected."""
    last_infectious_day: Ints

    @property
    def size(self) -> int:
        """How many were ever infected."""
        return int(np.count_nonzero(self.infection_day < self.days))

    def state(self, day: int | None = None) -> Ints:
        """0, 1 or 2 for S, I or R on that morning. None is the last."""
        require_count(day := self.days if day is None else day, "day", 0, self.days)
        return (day > self.infection_day).astype(np.int64) + (day > self.last_infectious_day)


def histories_in(ensemble: Ensemble, count: int, seed: int) -> list[Outbreak]:
    window, rng = ensemble.window, np.random.default_rng(seed)
    require_memory(count * (500 + 16.0 * window.people), "These samples", "Ask for fewer.")
    work = len(window.network.days) + window.people * (window.days + 2) * 4
    chains = min(count, max(_LEAST_CHAINS, _WORK_FOR_STARTS // work))
    # Systematic resampling gives each of the rates its share of the chains.
    owners = np.searchsorted(np.cumsum(ensemble.weights)[:-1], (rng.random() + np.arange(chains)) / chains)
    lengths, drawn = rng.permutation(np.diff(np.arange(chains + 1) * count // chains)), list[Outbreak]()
    for owner, run in enumerate(ensemble.runs()):
        run.log_likelihood()
        evidence, messages, infections = run.evidence, run.window.network.messages.copy(), run.beliefs.infections.copy()
        for length in lengths[owners == owner]:
            chain = _decimated(run, rng)
            run.evidence, run.window.network.messages[:], run.beliefs.infections[:] = evidence, messages, infections
            for sweeps in [_BURN_IN] + [_THINNING] * (length - 1):
                report("Drawing outbreaks", len(drawn) / count)
                resample(run.window.network, evidence, run.scratches[0].tables, chain, sweeps, int(rng.integers(2**62)))
                days = (read_only(cells + window.first_day - 1) for cells in (chain.places, chain.lines))
                drawn.append(Outbreak(ensemble.people, window.first_day + window.days, *days))
    return [drawn[k] for k in rng.permutation(count)]


def _decimated(run: Propagation, rng: np.random.Generator) -> Chain:
    beliefs, (size, lines) = run.beliefs, run.beliefs.infections.shape
    timing, places = aligned(size, padded(lines)), np.zeros(size, np.int64)
    timing[:] = run.evidence.log_timing[run.evidence.timing_rows]
    run.evidence = run.evidence._replace(log_timing=timing, timing_rows=np.arange(size))
    beliefs.stale[:], undrawn = False, np.arange(size)
    while len(undrawn):
        undrawn = undrawn[np.argsort(beliefs.infections[undrawn, -1], kind="stable")]
        batch, undrawn = np.split(undrawn, [max(1, size - len(undrawn) - _DRAWN_SINGLY)])
        places[batch], beliefs.stale[batch] = _draw(beliefs.infections[batch], rng), True
        timing[batch] += _LOG_UNDRAWN * (np.arange(timing.shape[1]) != places[batch, None])
        for _ in range(_SWEEPS_FOR_A_DRAW):
            if beliefs.stale.any():
                run.sweep(0.0, _LEAST_MOVE)
    lasts = np.maximum(_draw(beliefs.recoveries, rng), places)
    return Chain(places, lasts, run.mirrors, aligned(1, padded(lines)))


def _draw(weights: Floats, rng: np.random.Generator) -> Ints:
    """One column for each row."""
    sums = np.cumsum(weights, axis=1)
    return (sums < rng.random((len(sums), 1)) * sums[:, -1:]).sum(axis=1)
