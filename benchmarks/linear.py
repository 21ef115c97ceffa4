"""Compressed sensing by expectation propagation, beside scikit-learn's L1 solver."""

from functools import partial

import numpy as np

from benchmarks.timing import timed
from cavity.linear import SpikeAndSlab, estimate

_DENSITY = 0.2


def _least_l1(F, y):
    """The end of the lasso's path is the exact solution of least L1 norm."""
    from sklearn.linear_model import lars_path

    return lars_path(F, y, method="lasso", max_iter=20 * len(y), return_path=False)[2]


def _propagated(F, y):
    return estimate(F, y, SpikeAndSlab(_DENSITY), noise=0).means


def sensing(_):
    """L1 needs about 0.51 measurements for each unknown at this density."""
    for size, rate in ((400, 0.43), (400, 0.6), (2000, 0.43), (2000, 0.6)):
        rng = np.random.default_rng(size)
        x = rng.normal(size=size) * (rng.permutation(size) < _DENSITY * size)
        F = rng.normal(size=(round(rate * size), size)) / size**0.5
        print(f"{size:5} unknowns, {len(F):5} measurements", end="")
        for name, solve in (("EP", _propagated), ("L1", _least_l1)):
            seconds, found = timed(partial(solve, F, F @ x))
            print(f"   {name} {seconds:7.3f} s, error {np.linalg.norm(found - x) / np.linalg.norm(x):.0e}", end="")
        print(flush=True)
