"""The loop that runs one chain: moves, exchanges between temperatures, and tallies."""

from typing import NamedTuple

import numpy as np

from cavity.inference.sampling.moves import Scratch, flip_cluster, sweep_spins, sweep_tables
from cavity.inference.sampling.system import System
from cavity.numerics.arrays import Floats, Ints, Offsets
from cavity.numerics.elementary import exp
from cavity.numerics.jit import inlined, kernel
from cavity.numerics.random import uniform


class Chain(NamedTuple):
    """One replica for each rung of a ladder of temperatures. Rung 0 is the model itself."""

    clusters: bool
    counter: Ints
    """The place in the random sequence, and the sweeps so far."""
    states: Ints
    entries: Offsets
    log_weights: Floats
    replica_at: Ints
    betas: Floats
    rejections: Floats
    """Of exchanges between each rung and the next, summed."""
    stones: Floats
    """For each rung, the log of the sum of exp((beta - next beta) log weight) over the next one's states."""
    scratch: Scratch


class Tally(NamedTuple):
    """Sums and records over the sweeps. Any array may be empty."""

    marginals: Floats
    factor_marginals: Floats
    draws: Ints
    thin: int


@kernel
def advance(system: System, chain: Chain, tally: Tally, sweeps: int) -> None:
    size = chain.states.shape[1]
    for sweep in range(sweeps):
        # Rung 0 goes last, so that the scratch holds its conditionals.
        for rung in range(len(chain.betas) - 1, -1, -1):
            replica, beta, counter = chain.replica_at[rung], chain.betas[rung], _reserve(chain, size)
            if system.is_spins:
                gain = sweep_spins(system.spins, chain.states[replica], beta, counter, chain.scratch)
            else:
                gain = sweep_tables(system, chain.states[replica], chain.entries[replica], beta, counter, chain.scratch)
            chain.log_weights[replica] += gain
        state = chain.states[chain.replica_at[0]]
        if chain.clusters and size:
            flip_cluster(system.spins, state, _reserve(chain, 2 + len(system.spins.weights)), chain.scratch)
        if len(tally.marginals):
            _count(system, state, chain.entries[chain.replica_at[0]], chain.scratch.conditionals, tally)
        if len(tally.draws) and (sweep + 1) % tally.thin == 0:
            draw = tally.draws[sweep // tally.thin]
            for variable in range(size):
                draw[variable] = state[variable]
        _exchange(chain)


@inlined
def _reserve(chain: Chain, numbers: int) -> int:
    chain.counter[0] += numbers
    return chain.counter[0] - numbers


@kernel
def _count(system: System, state: Ints, entries: Offsets, conditionals: Floats, tally: Tally) -> None:
    """Marginals add up conditional probabilities, which vary less than the states do."""
    if system.is_spins:
        for spin in range(len(state)):
            odds = exp(min(conditionals[spin], 700.0))
            down = 1.0 / (1.0 + odds)
            tally.marginals[2 * spin] += down
            tally.marginals[2 * spin + 1] += odds * down
        ends = system.factors.scopes.values
        for pair in range(len(tally.factor_marginals) // 4):
            entry = 4 * pair + 2 * state[np.uint64(ends[2 * pair])] + state[np.uint64(ends[2 * pair + 1])]
            tally.factor_marginals[np.uint64(entry)] += 1.0
        return
    for k in range(len(tally.marginals)):
        tally.marginals[k] += conditionals[k]
    for factor in range(len(entries) if len(tally.factor_marginals) else 0):
        tally.factor_marginals[entries[factor]] += 1.0


@inlined
def _exchange(chain: Chain) -> None:
    """Even and odd pairs of rungs take turns, so that replicas sweep along the ladder instead of diffusing."""
    chain.counter[1] += 1
    for rung in range(len(chain.betas) - 1):
        colder, hotter = chain.replica_at[rung], chain.replica_at[rung + 1]
        gap = chain.betas[rung] - chain.betas[rung + 1]
        chain.stones[rung] = np.logaddexp(chain.stones[rung], gap * chain.log_weights[hotter])
        chance = exp(min(gap * (chain.log_weights[hotter] - chain.log_weights[colder]), 0.0))
        chain.rejections[rung] += 1.0 - chance
        if (rung + chain.counter[1]) % 2 and uniform(_reserve(chain, 1)) < chance:
            chain.replica_at[rung], chain.replica_at[rung + 1] = hotter, colder
