"""Our times beside the fastest peer's. Ours include building the model; the peers' do not."""

import os
from functools import partial

import numpy as np

import cavity
from benchmarks import peers
from benchmarks.timing import peak_gigabytes, print_ratio, side_by_side, timed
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
    side_by_side(
        "dc, glass 32", solving(J, h, "dc", 1e-7), "algorithm 3.1", peers.thesis_algorithm(J, h, 1e-7), 300, 1e-5
    )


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


def _beside_libdai(options, peer, targets):
    if not options.libdai:
        print(f"{', '.join(targets)}: skipped; pass --libdai")
        return
    J, h = glass(16)
    their_time, theirs = peers.libdai(options.libdai, cavity.ising(J, h), peers.LIBDAI[peer])
    for method, target in targets.items():
        our_time, ours = timed(solving(J, h, method))
        # libDAI prints four digits.
        np.testing.assert_allclose(ours, theirs, atol=5e-4, rtol=0)
        print_ratio(f"{method}, glass 16", our_time, f"libDAI {peer}", their_time, target)


def cvm(options):
    _beside_libdai(options, "GBP", {"cvm": 50, "cvm-lr": 10})


def lcbp(options):
    _beside_libdai(options, "LCBP", {"lcbp": 30})


def gibbs(_):
    (J, h), sweeps = glass(100), 1000
    ours, _ = timed(lambda: cavity.sample(cavity.ising(J, h), 8, burn_in=0, thin=sweeps // 2, move="gibbs"))
    theirs, _ = timed(peers.dwave_gibbs(J, h, sweeps))
    print_ratio("Gibbs, 4e7 spin updates", ours, "dwave-samplers", theirs, 3)


def cvm_scaling(_):
    _scaling("cvm-lr", (100, 316))


def scaling(_):
    _scaling("dc", (100, 316, 1000))


def _scaling(method, sides):
    before = None
    for side in sides:
        seconds, steps = timed(partial(_solve, *glass(side), method))
        peak = peak_gigabytes()
        growth = f"{seconds / before:.1f}x the time of the last (target 25x)" if before else ""
        print(f"{method}, glass {side:<5}{seconds:8.2f} s {steps:3} steps {peak:5.2f} GB   {growth}", flush=True)
        before = seconds


def _solve(J, h, method):
    return cavity.infer(cavity.ising(J, h), method, tol=1e-7).iterations
