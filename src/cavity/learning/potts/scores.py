"""One number for each pair of columns, from its block of couplings."""

import numpy as np

from cavity.errors import NotConverged
from cavity.numerics.arrays import Flags, Floats, read_only
from cavity.numerics.jit import kernel

_MOST_SCALINGS = 2000
# Chosen on families other than those that docs/contacts.md reports.
_OWN_SHARE, _SHARE_BESIDE = 0.5, 0.35


def frobenius(couplings: Floats) -> Floats:
    """The norm of each block without the gap's row and column, in the gauge where its rows and columns sum to 0."""
    norms = np.zeros((len(couplings), len(couplings)))
    _centred_norms(read_only(couplings), norms, np.empty(couplings.shape[1]))
    return norms + norms.T


@kernel
def _centred_norms(couplings: Floats, norms: Floats, column_sums: Floats) -> None:
    residues = couplings.shape[1] - 1
    for i in range(len(couplings)):
        for j in range(i):
            column_sums[:] = 0.0
            squares = total = 0.0
            for a in range(1, residues + 1):
                row_sum, values = 0.0, couplings[i, a, j]
                for b in range(1, residues + 1):
                    row_sum += values[b]
                    column_sums[b] += values[b]
                    squares += np.float64(values[b]) ** 2
                squares, total = squares - row_sum**2 / residues, total + row_sum
            for b in range(1, residues + 1):
                squares -= column_sums[b] ** 2 / residues
            norms[i, j] = np.sqrt(max(squares + (total / residues) ** 2, 0.0))


def average_product_corrected(scores: Floats) -> Floats:
    """Less mean_i mean_j / mean, the part that two columns' variability and ancestry explain."""
    means = scores.sum(axis=0) / (len(scores) - 1)
    corrected = scores - np.outer(means, means) / max(means.mean(), 1e-300)
    np.fill_diagonal(corrected, 0)
    return corrected


def smoothed(scores: Floats, is_bonded: Flags) -> Floats:
    """Residues that touch bring their neighbours close, so a pair gains from (i +- 1, j) and (i, j +- 1).

    No pair loses, which keeps a strong lone pair near the top. `is_bonded` says which columns follow one another.
    """
    beside = np.zeros_like(scores)
    beside[1:] += scores[:-1] * is_bonded[:, None]
    beside[:-1] += scores[1:] * is_bonded[:, None]
    raised = np.maximum(scores, _OWN_SHARE * scores + _SHARE_BESIDE * (beside + beside.T))
    np.fill_diagonal(raised, 0)
    return raised


def direct_information(couplings: Floats, sites: Floats) -> Floats:
    """The mutual information of two columns that have their own coupling alone, and the frequencies `sites`."""
    information = np.zeros((len(sites), len(sites)))
    for i in range(1, len(sites)):
        weights = np.exp(couplings[i, :, :i].transpose(1, 0, 2), dtype=np.float64)
        theirs = np.ones_like(sites[:i])
        for _ in range(_MOST_SCALINGS):
            ours = sites[i] / np.matvec(weights, theirs)
            reached = np.vecmat(ours, weights)
            if abs(theirs * reached - sites[:i]).max() < 1e-8:
                break
            theirs = sites[:i] / reached
        else:
            raise NotConverged("These couplings are too strong for direct information. Use the Frobenius score.")
        joint = weights * ours[:, :, None] * theirs[:, None]
        information[i, :i] = np.sum(joint * np.log(joint / (sites[i, :, None] * sites[:i, None])), axis=(1, 2))
    return information + information.T
