"""Two sweeps through the layers, one from each end, and what their trains say where they meet."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cavity.inference.problem import Problem
from cavity.inference.train.cores import Cores, Room, absorb, contract, rows_for
from cavity.inference.train.layers import Layers, Sites
from cavity.numerics.arrays import Floats
from cavity.numerics.progress import report
from cavity.numerics.threads import run_over_range, serial_blas

_LAPACK_BLOCK = 40
# Nanoseconds for a layer's calls, for a site's, and for each term of the sums in `work`. Fitted from bond 4 to 96.
_LAYER_WORK, _SITE_WORK, _ENTRY_WORK, _SQUARE_WORK, _CUBE_WORK = 30_000, 1500, 0.5, 24, 0.15


class Contraction(NamedTuple):
    marginals: Floats
    factor_marginals: Floats
    log_z: float
    spread: float
    """The mean over the marginals of how far the layers disagree on each."""
    losses: Floats
    """What each cut of either sweep did to log Z, as the other sweep sees it."""
    was_cut: bool


class Frontier(NamedTuple):
    cores: Cores
    log_scale: float


def _bounds(layers: Layers, bond: int) -> Floats:
    """The widest that a bond on the left of each site can be, in the frontier before it or after it."""
    sites, counts, widest = layers.sites, np.diff(layers.starts), []
    for inside in (sites.before, sites.after):
        logs = np.append(0, np.cumsum(inside * np.log(sites.states)))
        left, right = (
            logs[:-1] - np.repeat(logs[layers.starts[:-1]], counts),
            np.repeat(logs[layers.starts[1:]], counts),
        )
        widest.append(np.minimum(left, right - logs[:-1]))
    return np.exp(np.minimum(np.maximum(*widest), math.log(bond))).round()


def useful_bond(layers: Layers, bond: int) -> int:
    return int(_bounds(layers, bond).max(initial=1))


def work(layers: Layers, bond: int) -> float:
    sites, bonds = layers.sites, _bounds(layers, bond)
    cut = np.repeat(np.arange(layers.count) % 2 == 0, np.diff(layers.starts)) * (sites.before + 0.0 + sites.after)
    sizes = sites.states * sites.carried[1:] * bonds**2
    entries = _ENTRY_WORK * np.diff(sites.starts) @ bonds**2
    algebra = cut @ (sizes * (_SQUARE_WORK + _CUBE_WORK * sites.states * bonds))
    return float(_LAYER_WORK * layers.count + _SITE_WORK * len(bonds) + entries + algebra)


def typical_work(problem: Problem, bond: int) -> float:
    """Before the layers are known: each variable has three sites and is cut twice, and two are carried past it."""
    states = problem.cardinalities.astype(np.float64)
    return float((3 * _SITE_WORK + 2 * states**3 * bond**2 * (_SQUARE_WORK + _CUBE_WORK * states * bond)).sum())


def _room_sizes(layers: Layers, bond: int) -> tuple[int, int]:
    """Of one side, and of all that a layer saves."""
    sites, rows = layers.sites, rows_for(bond)
    widest = np.maximum(np.maximum(sites.carried[:-1], sites.carried[1:]) * bond, rows)
    return int((widest * sites.states).max(initial=1)) * rows, layers.largest_total(widest) * rows


def memory(layers: Layers, bond: int) -> float:
    side, saved = _room_sizes(layers, bond)
    trains = (layers.sites.states * layers.sites.after) @ _bounds(layers, bond) ** 2 / 2
    return 8.0 * (trains + 2 * (4 * side + 2 * saved) + 4 * layers.sites.starts[-1])


class Sweep:
    """The function of each frontier that sums over all that lies behind it."""

    def __init__(self, layers: Layers, sites: Sites, bond: int, backward: bool) -> None:
        self._layers, self._sites, self._bond = layers, sites.reversed() if backward else sites, bond
        self.order = range(0, layers.count, 2)[:: -1 if backward else 1]
        self.frontier = Frontier(Cores(np.ones(1, np.int64), np.empty(0, np.int64), np.empty(0)), 0.0)
        self.was_cut = False
        side, saved = _room_sizes(layers, bond)
        longest, rows = int(np.diff(layers.starts).max()), side // rows_for(bond)
        self.room = Room._make(
            [
                *(np.empty(size) for size in (side, side, side, side, saved)),
                np.empty(longest, np.int64),
                np.empty(rows, np.int32),
                np.empty(rows),
                np.empty(_LAPACK_BLOCK * (rows + 1)),
            ]
        )
        self._values = np.empty(layers.largest_total(sites.states) * bond**2)

    def absorb(self, layer: int) -> Frontier:
        span = self._layers.span(layer)
        length = np.count_nonzero(self._sites.after[slice(*span)])
        new = Cores(np.empty(length + 1, np.int64), np.empty(length, np.int64), self._values)
        log_norm, was_cut = absorb(self._sites, span, self.frontier.cores, new, self._bond, self.room)
        first = new.starts[0] if length else len(self._values)
        cores = Cores(new.bonds, new.starts - first, self._values[first:].copy())
        self.frontier, self.was_cut = Frontier(cores, self.frontier.log_scale + log_norm), self.was_cut or was_cut
        return self.frontier

    def frontiers(self, order: range) -> Iterator[Frontier]:
        """The frontier before each of these layers, as it absorbs them."""
        for done, layer in enumerate(order):
            report("Sweeping", done / len(order))
            yield self.frontier
            self.absorb(layer)


def sweep_both_ways(problem: Problem, layers: Layers, bond: int) -> Contraction:
    """Each sweep keeps its frontiers as far as the middle, and from there on uses up the other's."""
    sites, log_constant = layers.weigh(problem)
    sweeps = [Sweep(layers, sites, bond, backward) for backward in (False, True)]
    middle = len(sweeps[0].order) // 2
    halves = middle, len(sweeps[0].order) - middle
    kept: list[list[Frontier]] = [[], []]
    probabilities, log_sums = np.empty(len(sites.weights)), np.empty(layers.count)

    def to_the_middle(first: int, stop: int) -> None:
        for way in range(first, stop):
            kept[way] = list(sweeps[way].frontiers(sweeps[way].order[: halves[way]]))

    def meet(way: int, layer: int, ours: Frontier, theirs: Frontier) -> None:
        past, future = (theirs, ours) if way else (ours, theirs)
        log_sum = contract(sites, layers.span(layer), past.cores, future.cores, sweeps[way].room, probabilities)
        log_sums[layer] = log_sum + past.log_scale + future.log_scale

    def to_the_end(first: int, stop: int) -> None:
        for way in range(first, stop):
            sweep, order = sweeps[way], sweeps[way].order[halves[way] :]
            for done, layer in enumerate(order):
                report("Finding marginals", done / len(order))
                theirs = kept[1 - way].pop()
                meet(way, layer, sweep.frontier, theirs)
                if layer != order[-1]:
                    meet(way, layer + order.step // 2, sweep.absorb(layer), theirs)

    cost = work(layers, bond)
    with serial_blas:
        run_over_range(to_the_middle, 2, cost)
        if middle:
            meet(0, 2 * middle - 1, sweeps[0].frontier, sweeps[1].frontier)
        run_over_range(to_the_end, 2, cost)

    marginals, spreads = layers.marginals(probabilities)
    # Where nothing is left of a train, its log is -inf.
    with np.errstate(invalid="ignore"):
        losses = np.diff(log_sums)
        # A frontier's sum differs from a neighbouring layer's by one cut. Undoing each leaves a second-order error.
        log_z = log_sums[0] + losses[1::2].sum() + log_constant
    was_cut = any(sweep.was_cut for sweep in sweeps)
    return Contraction(
        marginals, layers.factor_marginals(probabilities), log_z, spreads.sum() / max(len(spreads), 1), losses, was_cut
    )
