"""The loops that run blocks of replicas: along a ladder of temperatures that exchange, or while beta changes."""

from typing import NamedTuple

import numpy as np

from cavity.inference.sampling.moves import Scratch, flip_cluster, relabel, sweep_spins, sweep_states, weigh
from cavity.inference.sampling.system import System
from cavity.inference.sampling.tally import Tally, add_moments, count_entries
from cavity.numerics.arrays import Floats, Ints
from cavity.numerics.elementary import exp
from cavity.numerics.jit import inlined, kernel
from cavity.numerics.lanes import WIDTH, Lanes, filled, load, store
from cavity.numerics.random import uniform

# Metropolis's rule moves spins twice as fast as the heat bath, but at high temperature it only flips them to and fro.
# So every fourth sweep of spins is the heat bath's, and only that one is tallied.
SPIN_PERIOD = 4


class Jumps(NamedTuple):
    """The sweeps from one move of many variables to the next, or 0 for none."""

    cluster: int = 0
    relabelling: int = 0


class Blocks(NamedTuple):
    """Replicas in blocks of eight, with one random sequence."""

    states: Floats
    """(blocks, variables, 8)."""
    log_weights: Floats
    counter: Ints
    """The place in the random sequence, and the sweeps so far."""
    jumps: Jumps
    scratch: Scratch


class Ladder(NamedTuple):
    """Eight chains, with a block at each beta. Rung 0 is the model itself."""

    blocks: Blocks
    betas: Floats
    rejections: Floats
    """Of exchanges between each rung and the next, summed."""
    stones: Floats
    """(rungs - 1, 8): the log of the sum of exp((beta - next beta) log weight) over the next rung's states."""
    is_fresh: Floats
    """1 for a replica that has been at the last rung since it was at the first."""
    arrivals: Floats
    """Of fresh replicas at the first rung, in each lane."""


@kernel
def advance(system: System, ladder: Ladder, tally: Tally, sweeps: int) -> None:
    blocks, draws = ladder.blocks, tally.draws
    for rung in range(len(ladder.betas)):
        weigh(system, blocks.states[rung], blocks.log_weights, rung)
    for sweep in range(sweeps):
        blocks.counter[1] += 1
        for rung in range(len(ladder.betas)):
            _step(system, blocks, rung, ladder.betas[rung], sweeps - 1 - sweep, tally, rung == 0)
        if draws.shape[1] and (sweep + 1) % tally.thin == 0:
            for lane in range(WIDTH):
                draw = draws[lane, sweep // tally.thin]
                for variable in range(len(draw)):
                    draw[variable] = blocks.states[0, variable, lane]
        if len(ladder.betas) > 1:
            _exchange(ladder)


@kernel
def ramp(system: System, blocks: Blocks, leg: tuple[float, float, int], tally: Tally, log_ratios: Floats) -> None:
    """Along the leg (first beta, last beta, sweeps). Each replica's log ratio is the integral of its log weight."""
    first, last, sweeps = leg
    rise, before = (last - first) / sweeps, blocks.counter[1]
    for block in range(len(blocks.states)):
        weigh(system, blocks.states[block], blocks.log_weights, block)
        total, blocks.counter[1] = filled(0.0), before
        for left in range(sweeps - 1, -1, -1):
            total += load(blocks.log_weights, block, 0)
            blocks.counter[1] += 1
            _step(system, blocks, block, last - left * rise, left, tally, rise == 0)
        store(log_ratios, block, 0, rise * total)


@kernel
def _step(system: System, blocks: Blocks, block: int, beta: float, left: int, tally: Tally, counts: bool) -> None:
    """A sweep, with `left` to follow, and whatever else is due."""
    state, log_weights, jumps, scratch = blocks.states[block], blocks.log_weights, blocks.jumps, blocks.scratch
    if jumps.cluster and blocks.counter[1] % jumps.cluster == 0 and len(state):
        for lane in range(WIDTH):
            flip_cluster(system, state, lane, beta, _reserve(blocks, 3 + len(system.link_factors)), scratch)
        weigh(system, state, log_weights, block)
    if jumps.relabelling and blocks.counter[1] % jumps.relabelling == 0 and len(state):
        relabel(system, state, log_weights, block, beta, _reserve(blocks, 2 + WIDTH), scratch)
        store(log_weights, block, 0, load(log_weights, block, 0) + load(scratch.gain, 0, 0))

    is_heat_bath, counter = not system.is_spins or left % SPIN_PERIOD == 0, _reserve(blocks, WIDTH * len(state))
    counts = counts and is_heat_bath
    marginals = tally.marginals[: len(tally.marginals) * counts]
    if system.is_spins:
        sweep_spins(system, state, beta, is_heat_bath, counter, marginals, scratch)
    else:
        sweep_states(system, state, beta, counter, marginals, scratch)
    store(log_weights, block, 0, load(log_weights, block, 0) + load(scratch.gain, 0, 0))
    if counts and len(tally.factor_marginals):
        count_entries(system, state, tally.factor_marginals, scratch.gain)
    if counts and len(tally.moments):
        add_moments(system, state, log_weights[block], tally)


@inlined
def _reserve(blocks: Blocks, numbers: int) -> int:
    blocks.counter[0] += numbers
    return blocks.counter[0] - numbers


@inlined
def _exchange(ladder: Ladder) -> None:
    """Even and odd pairs of rungs take turns, so that replicas sweep along the ladder instead of diffusing."""
    blocks, log_weights, is_fresh = ladder.blocks, ladder.blocks.log_weights, ladder.is_fresh
    swaps = blocks.scratch.gain
    for rung in range(len(ladder.betas) - 1):
        gap = ladder.betas[rung] - ladder.betas[rung + 1]
        for lane in range(WIDTH):
            ladder.stones[rung, lane] = np.logaddexp(ladder.stones[rung, lane], gap * log_weights[rung + 1, lane])
            chance = exp(min(gap * (log_weights[rung + 1, lane] - log_weights[rung, lane]), 0.0))
            ladder.rejections[rung] += 1.0 - chance
            swaps[0, lane] = uniform(_reserve(blocks, 1)) < chance
        if (rung + blocks.counter[1]) % 2:
            where = load(swaps, 0, 0)
            for variable in range(blocks.states.shape[1]):
                _swap(blocks.states[rung], variable, blocks.states[rung + 1], variable, where)
            _swap(log_weights, rung, log_weights, rung + 1, where)
            _swap(is_fresh, rung, is_fresh, rung + 1, where)
    for lane in range(WIDTH):
        ladder.arrivals[lane] += is_fresh[0, lane]
        is_fresh[0, lane], is_fresh[-1, lane] = 0.0, 1.0


@inlined
def _swap(ours: Floats, our_line: int, theirs: Floats, their_line: int, where: Lanes) -> None:
    one, other = load(ours, our_line, 0), load(theirs, their_line, 0)
    store(ours, our_line, 0, where * other + (1.0 - where) * one)
    store(theirs, their_line, 0, where * one + (1.0 - where) * other)
