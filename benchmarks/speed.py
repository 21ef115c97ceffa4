"""Our times beside the fastest peer's. Ours include building the model; the peers' do not."""

import os
import resource

import numpy as np

import cavity
from benchmarks import peers
from benchmarks.timing import side_by_side, timed
from cavity import generators

SPIN = np.array([-1.0, 1.0])


def glass(side, seed=0):
    rng = np.random.default_rng(seed)
    return generators.random_couplings(generators.lattice((side, side)), 0.3, seed=rng), rng.normal(0, 0.2, side**2)


def ising_tables(J, h):
    edges, couplings = peers.edges_of(J)
    return edges, couplings[:, None, None] * np.outer(SPIN, SPIN), np.outer(h, SPIN)


def solving(J, h, method, tol=1e-8):
    return lambda: cavity.infer(cavity.ising(J, h), method, tol=tol).marginals


def dc(_):
    J, h = glass(32)
    side_by_side("dc, glass 32", solving(J, h, "dc", 1e-7), "algorithm 3.1", peers.thesis_algorithm(J, h, 1e-7), 300, 1e-5)


def bp(_):
    J, h = glass(300)
    side_by_side("bp, glass 300", solving(J, h, "bp"), "PGMax", peers.pgmax(*ising_tables(J, h), 1e-8), 10, 1e-6)


def bp_potts(_):
    J, h = glass(50)[0], np.random.default_rng(1).normal(0, 0.2, (2500, 8))
    edges, couplings = peers.edges_of(J)
    theirs = peers.pgmax(edges, couplings[:, None, None] * np.eye(8), h, 1e-8)

    def ours():
        return cavity.infer(cavity.potts(J, h), "bp").marginals

    side_by_side("bp, 8-state Potts 50 x 50", ours, "PGMax", theirs, 5, 1e-6)


def exact(_):
    J, h = glass(16)
    theirs = peers.pyagrum(*ising_tables(J, h), int(os.environ["NUMBA_NUM_THREADS"]))
    side_by_side("exact, glass 16", solving(J, h, "exact"), "pyAgrum", theirs, 5, 1e-9)


def scaling(_):
    before = None
    for side in (100, 316, 1000):
        J, h = glass(side)
        seconds, result = timed(lambda J=J, h=h: cavity.infer(cavity.ising(J, h), "dc", tol=1e-7))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
        growth = f"{seconds / before:.1f}x the time of the last (target 25x)" if before else ""
        print(f"dc, glass {side:<5}{seconds:8.2f} s {result.iterations:3} steps {peak:5.2f} GB   {growth}", flush=True)
        before = seconds
        del result
