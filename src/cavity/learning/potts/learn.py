"""The entry point for Potts models."""

from typing import Any

import numpy as np

from cavity.errors import InputError
from cavity.formats.families import read_family
from cavity.learning.potts.blend import blended
from cavity.learning.potts.counts import sequence_weights, site_frequencies
from cavity.learning.potts.fit import PottsFit
from cavity.learning.potts.mean_field import mean_field
from cavity.learning.potts.pseudolikelihood import pseudolikelihood
from cavity.model.alignment import PROTEIN
from cavity.model.checks import one_of, require_number
from cavity.numerics.memory import require_memory
from cavity.numerics.progress import Listener, reporting_to

# Each method's bytes for an entry of J.
_BYTES = {"auto": 13.0, "mf": 8.5, "loop-corrected": 17.0, "pseudolikelihood": 5.0}
_BYTES_PER_RESIDUE = 60.0
_PENALTY_PER_COUPLING = 0.005
_USERS = {"l2": ("auto", "pseudolikelihood"), "tol": ("auto", "pseudolikelihood"), "correction": ("loop-corrected",)}


def learn_potts(
    alignment: Any,
    method: str = "auto",
    *,
    focus: str | None = None,
    alphabet: str = "auto",
    identity: float = 0.8,
    pseudocount: float = 0.5,
    l2: float | None = None,
    correction: float | None = None,
    tol: float | None = None,
    progress: Listener | None = None,
) -> PottsFit:
    """A Potts model of an alignment, for contacts and for scoring and drawing sequences.

    Args:
        alignment: What `read_alignment` takes; or a frame with a column for each chain, or for each position.
        method: "mf", "loop-corrected" or "pseudolikelihood". "auto" is the last, which for a protein it blends with
            mean field and a substitution matrix, and it smooths the contact scores.
        focus: A sequence's name. Only its columns are kept, and they take its residue numbers.
        alphabet: "protein", "rna" or "auto", which also finds an RNA that is joined to a protein.
        identity: Sequences that agree in this share of the columns share one unit of weight.
        pseudocount: The uniform share of the frequencies, in "mf", "loop-corrected" and direct information.
        l2: For pseudolikelihood, the weight of each squared coupling; 0.005 (columns - 1) (letters - 1) by default.
        correction: The share of the loop correction that "loop-corrected" adds; 0.1 by default.
        tol: Pseudolikelihood stops when a step would move no parameter by more than this; 0.01 by default.

    Raises:
        InputError: The sequences are not aligned, or the method has no use for an option.
        TooLarge: The couplings would not fit in memory.

    >>> learn_potts(["GACAC", "CAAAG", "AAGAU", "UAUAA", "GAUAC", "CAGAG", "AACAU", "UAAAA"]).contacts()[0][:2]
    (1, 5)
    """
    method = one_of(method, _BYTES, "method")
    for name, value in (("l2", l2), ("tol", tol), ("correction", correction)):
        if value is not None and method not in _USERS[name]:
            raise InputError(f"The method {method} takes no {name}. That is for {', '.join(_USERS[name])}.")
    correction, tol = 0.1 if correction is None else correction, 1e-2 if tol is None else tol
    require_number(identity, "identity", 0.01, 1)
    require_number(pseudocount, "pseudocount", 1e-6, 0.999)
    require_number(1 if l2 is None else l2, "l2", 1e-3, 1e9)
    require_number(correction, "correction", 0, 1)
    require_number(tol, "tol", 1e-5, 1)
    with reporting_to(progress):
        family = read_family(alignment, focus, alphabet)
        codes, length, states = (
            np.require(family.codes, requirements=["C", "W"]),
            len(family.columns),
            len(family.alphabet),
        )
        size = (
            _BYTES[method] * (length * states) ** 2 * (2 if pseudocount < 0.1 else 1) + _BYTES_PER_RESIDUE * codes.size
        )
        require_memory(size, f"A model of {length:,} columns", "Use a focus, or cut the alignment to one domain.")
        weights = sequence_weights(codes, identity)
        sites = site_frequencies(codes, weights, states)
        if method in ("mf", "loop-corrected"):
            J, h = mean_field(codes, weights, sites, pseudocount, 0.0 if method == "mf" else correction)
        else:
            penalty = _PENALTY_PER_COUPLING * (length - 1) * (states - 1) if l2 is None else l2
            J, h = pseudolikelihood(codes, weights, sites, penalty, tol)
        if method == "auto" and family.alphabet == PROTEIN:
            J, h = blended(J, h, codes, weights, sites)
    frequencies = (1 - pseudocount) * sites + pseudocount / states
    return PottsFit(method, float(weights.sum()), family, J.transpose(0, 2, 1, 3), h, frequencies)
