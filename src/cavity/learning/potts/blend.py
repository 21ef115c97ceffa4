"""A protein's default model. Its three parts err differently, so their sum ranks mutants better than any of them."""

import numpy as np

from cavity.learning.potts.mean_field import mean_field
from cavity.model.alignment import PROTEIN, Codes
from cavity.numerics.arrays import Floats

# Chosen on scans other than those that docs/contacts.md reports. Mean field's effects are twice as large, so the first
# two parts weigh the same.
_PSEUDOLIKELIHOOD, _MEAN_FIELD, _SUBSTITUTION = 0.5, 0.25, 0.2
_PSEUDOCOUNT = 0.8


def blended(J: Floats, h: Floats, codes: Codes, weights: Floats, sites: Floats) -> tuple[Floats, Floats]:
    """From those of pseudolikelihood. J is overwritten."""
    other_J, other_h = mean_field(codes, weights, sites, _PSEUDOCOUNT)
    J *= _PSEUDOLIKELIHOOD
    J += np.multiply(other_J, _MEAN_FIELD, out=other_J)
    return J, _PSEUDOLIKELIHOOD * h + _MEAN_FIELD * other_h + _SUBSTITUTION * _likeness(sites)


def _likeness(sites: Floats) -> Floats:
    """Each residue's mean BLOSUM62 score with the residues of each column, which ranks those that it never shows."""
    from Bio.Align import substitution_matrices

    scores = np.pad(substitution_matrices.load("BLOSUM62").select(PROTEIN[1:]), (1, 0))
    return sites @ scores / np.maximum(1 - sites[:, :1], 1e-9)
