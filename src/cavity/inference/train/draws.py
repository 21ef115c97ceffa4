"""Joint states, drawn layer by layer given the frontier behind and the train of all that lies ahead."""

from typing import NamedTuple

import numpy as np

from cavity.errors import NotConverged
from cavity.inference.problem import Problem
from cavity.inference.train.cores import Cores, normalise
from cavity.inference.train.layers import Layers, Sites
from cavity.inference.train.sweeps import Sweep
from cavity.numerics.arrays import Floats, Ints
from cavity.numerics.gaussian.dense import PLAIN, TRANSPOSED, multiply
from cavity.numerics.jit import inlined, kernel
from cavity.numerics.progress import report
from cavity.numerics.random import uniform
from cavity.numerics.threads import run_over_range, serial_blas

# So many states are drawn side by side, which makes the products matrix products.
_BATCH = 32
# Under hard constraints a cut train can lead a draw into a dead end. It is then drawn again.
_MOST_ROUNDS = 20


class _Room(NamedTuple):
    side: Floats
    product: Floats
    saved: Floats
    chances: Floats
    carried: Ints


def draw(problem: Problem, layers: Layers, bond: int, count: int, rng: np.random.Generator) -> Ints:
    sites, _ = layers.weigh(problem)
    sweep = Sweep(layers, sites, bond, backward=True)
    with serial_blas:
        futures = [frontier.cores for frontier in sweep.frontiers(sweep.order)][::-1]
        found = np.empty((0, problem.size), np.int64)
        for _ in range(_MOST_ROUNDS):
            states = _draw_some(problem, layers, sites, futures, count - len(found), rng)
            found = np.concatenate([found, states[[problem.log_weight(state) > -np.inf for state in states]]])
            if len(found) == count:
                return found
    raise NotConverged("The train's draws keep breaking the model's constraints. Try a larger bond.")


def _draw_some(
    problem: Problem, layers: Layers, sites: Sites, futures: list[Cores], count: int, rng: np.random.Generator
) -> Ints:
    states = np.zeros((-(-count // _BATCH), _BATCH, problem.size), np.int64)
    counters, bond = rng.integers(2**62, size=len(states)), max(cores.bonds.max() for cores in futures)
    side = _BATCH * bond * int((np.maximum(sites.carried[:-1], sites.carried[1:]) * sites.states).max(initial=1))
    saved = _BATCH * bond * layers.largest_total(sites.carried[1:])

    def draw_batches(first: int, stop: int) -> None:
        room = _Room._make(
            [*map(np.empty, (side, side, saved, np.diff(sites.starts).max(initial=1))), np.empty(_BATCH, int)]
        )
        for batch in range(first, stop):
            report("Sampling", (batch - first) / (stop - first))
            for layer, future in enumerate(futures):
                _draw_layer(sites, layers.span(2 * layer), future, counters[batch], room, states[batch])

    run_over_range(draw_batches, len(states), float(count * len(sites.weights) * bond))
    return states.reshape(-1, problem.size)[:count]


@kernel
def _draw_layer(sites: Sites, span: tuple[int, int], future: Cores, counter: int, room: _Room, states: Ints) -> None:
    """Sum from the right, with the frontier behind held at its states. Then choose each site's entry from the left."""
    side, product, core, saved, width = room.side, room.product, len(future.starts), 0, 1
    for k in range(_BATCH):
        side[k] = 1.0
    for site in range(span[1] - 1, span[0] - 1, -1):
        left, right, after = sites.carried[site], sites.carried[site + 1], sites.after[site]
        wider, kept = width * sites.states[site] if after else width, room.saved[saved:]
        for k in range(_BATCH * right * width):
            kept[k] = side[k]
        saved, sums = saved + _BATCH * right * width, product if after else side
        for k in range(_BATCH * left * wider):
            sums[k] = 0.0
        for k in range(_BATCH):
            for entry in range(sites.starts[site], sites.starts[site + 1]):
                if _agrees(sites, site, entry, states[k]):
                    terms = kept[(k * right + sites.right[entry]) * width :]
                    line = sums[(k * left + sites.left[entry]) * wider + after * sites.own[entry] * width :]
                    for j in range(width):
                        line[j] += sites.weights[entry] * terms[j]
        if after:
            core -= 1
            values, width = future.values[future.starts[core] :], future.bonds[core]
            multiply((_BATCH * left, wider, width), 1.0, product, PLAIN, values, TRANSPOSED, 0.0, side)
        for k in range(_BATCH):
            normalise(side[k * left * width :], left * width)

    for k in range(_BATCH):
        side[k], room.carried[k] = 1.0, 0
    for site in range(*span):
        right, after, wider = sites.carried[site + 1], sites.after[site], width
        if after:
            values, wider = future.values[future.starts[core] :], sites.states[site] * future.bonds[core + 1]
            multiply((_BATCH, width, wider), 1.0, side, PLAIN, values, PLAIN, 0.0, product)
            width, core = future.bonds[core + 1], core + 1
        saved, lefts = saved - _BATCH * right * width, product if after else side
        entries = range(sites.starts[site], sites.starts[site + 1])
        for k in range(_BATCH):
            for entry in entries:
                overlap = 0.0
                if sites.left[entry] == room.carried[k] and _agrees(sites, site, entry, states[k]):
                    ours = lefts[k * wider + after * sites.own[entry] * width :]
                    theirs = room.saved[saved + (k * right + sites.right[entry]) * width :]
                    for j in range(width):
                        overlap += ours[j] * theirs[j]
                room.chances[entry - entries.start] = abs(sites.weights[entry] * overlap)
            chosen = entries.start + _choose(room.chances[: len(entries)], uniform(counter + site * _BATCH + k))
            states[k, sites.variables[site]], room.carried[k] = sites.own[chosen], sites.right[chosen]
            for j in range(width if after else 0):
                side[k * width + j] = product[k * wider + sites.own[chosen] * width + j]
            normalise(side[k * width :], width)


@inlined
def _agrees(sites: Sites, site: int, entry: int, state: Ints) -> bool:
    return not sites.before[site] or sites.own[entry] == state[sites.variables[site]]


@inlined
def _choose(chances: Floats, rest: float) -> int:
    normalise(chances, len(chances))
    chosen = 0
    for k in range(len(chances)):
        chosen = k if rest > 0 and chances[k] > 0 else chosen
        rest -= chances[k]
    return chosen
