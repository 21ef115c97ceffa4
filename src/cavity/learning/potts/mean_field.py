"""Couplings from one matrix inverse: J = -C^-1, in the gauge where the gap has none."""

import numpy as np
from scipy import linalg

from cavity.errors import InputError
from cavity.learning.potts.counts import pair_frequencies
from cavity.model.alignment import Codes
from cavity.numerics.arrays import Floats
from cavity.numerics.jit import kernel
from cavity.numerics.progress import report

# Below this pseudocount the covariance is too near singular for single precision.
_LEAST_IN_SINGLE = 0.1


def mean_field(
    codes: Codes, weights: Floats, sites: Floats, pseudocount: float, correction: float = 0.0
) -> tuple[Floats, Floats]:
    """J[i, a, j, b] and h[i, a]. `correction` is the share of the slides' loop correction that is added."""
    (length, states), dtype = sites.shape, np.float32 if pseudocount >= _LEAST_IN_SINGLE else np.float64
    sites = (1 - pseudocount) * sites + pseudocount / states
    couplings = pair_frequencies(codes, weights, states, dtype)
    covariance = np.zeros((length, states - 1, length, states - 1), dtype)
    _covariance(couplings, sites, pseudocount, covariance)
    extra = _loop_terms(couplings, sites) if correction else None

    report("Inverting the covariance")
    # LAPACK sees our lower triangle as its upper one, and works in place.
    matrix = covariance.reshape(length * (states - 1), -1).T
    factorise, invert = linalg.get_lapack_funcs(("potrf", "potri"), (matrix,))
    if factorise(matrix, overwrite_a=True, clean=False)[1]:
        raise InputError("The covariance of the columns has no inverse. Use a larger pseudocount.")
    invert(matrix, overwrite_c=True)
    _negate_into(covariance, couplings)
    if extra is not None:
        couplings += correction * extra
    couplings = couplings.astype(np.float32, copy=False)
    pulls = couplings.reshape(sites.size, -1) @ sites.ravel().astype(np.float32)
    return couplings, np.log(sites / sites[:, :1]) - pulls.reshape(sites.shape)


@kernel
def _covariance(pairs: Floats, sites: Floats, pseudocount: float, covariance: Floats) -> None:
    """Add the pseudocount to `pairs`, and take the lower triangle of the covariance from them."""
    length, states = sites.shape
    for i in range(length):
        for a in range(states):
            for j in range(i):
                own = pairs[i, a, j]
                for b in range(states):
                    own[b] = (1 - pseudocount) * own[b] + pseudocount / states**2
                for b in range(1, states if a else 0):
                    covariance[i, a - 1, j, b - 1] = own[b] - sites[i, a] * sites[j, b]
            for b in range(1, states if a else 0):
                covariance[i, a - 1, i, b - 1] = sites[i, a] * ((a == b) - sites[i, b])


@kernel
def _negate_into(precision: Floats, couplings: Floats) -> None:
    length, states = couplings.shape[:2]
    for i in range(length):
        for j in range(i + 1):
            for a in range(states):
                for b in range(states):
                    value = -precision[i, a - 1, j, b - 1] if a and b and i != j else 0.0
                    couplings[i, a, j, b] = couplings[j, b, i, a] = value


def _loop_terms(pairs: Floats, sites: Floats) -> Floats:
    """Each pair's own log odds, less the mean-field coupling that it would have alone."""
    terms, states = np.zeros_like(pairs), sites.shape[1]
    own = sites[:, 1:, None] * (np.eye(states - 1) - sites[:, None, 1:])
    for i in range(1, len(sites)):
        report("Correcting for loops", (i / len(sites)) ** 2)
        tables = pairs[i, :, :i].transpose(1, 0, 2).astype(np.float64)
        logs, across = np.log(tables), (tables - sites[i, :, None] * sites[:i, None])[:, 1:, 1:]
        block = logs - logs[:, :1] - logs[:, :, :1] + logs[:, :1, :1]
        # The corner of the inverse of [[A, X], [X', B]] is -A^-1 X (B - X' A^-1 X)^-1.
        scaled = np.linalg.solve(own[i], across)
        block[:, 1:, 1:] -= np.linalg.solve(own[:i] - across.mT @ scaled, scaled.mT).mT
        terms[i, :, :i], terms[:i, :, i] = block.transpose(1, 0, 2), block.mT
    return terms
