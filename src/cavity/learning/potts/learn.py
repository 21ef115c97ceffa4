"""The entry point for Potts models."""

from typing import Any

from cavity.formats.alignments import read_alignment
from cavity.learning.potts.counts import sequence_weights, site_frequencies
from cavity.learning.potts.fit import PottsFit
from cavity.learning.potts.mean_field import mean_field
from cavity.learning.potts.pseudolikelihood import pseudolikelihood
from cavity.learning.potts.scores import average_product_corrected, frobenius
from cavity.model.checks import one_of, require_number
from cavity.numerics.memory import require_memory
from cavity.numerics.progress import Listener, reporting_to

# Each method's bytes for an entry of J.
_BYTES = {"auto": 20.0, "mf": 8.5, "loop-corrected": 17.0, "pseudolikelihood": 5.0}
_BYTES_PER_RESIDUE = 60.0
_PENALTY_PER_COUPLING = 0.005


def learn_potts(
    alignment: Any,
    method: str = "auto",
    *,
    focus: str | None = None,
    alphabet: str = "auto",
    identity: float = 0.8,
    pseudocount: float = 0.5,
    l2: float | None = None,
    correction: float = 0.1,
    tol: float = 1e-2,
    progress: Listener | None = None,
) -> PottsFit:
    """A Potts model of an alignment, for contacts and for scoring sequences.

    Args:
        alignment: A FASTA, A2M, A3M or Stockholm file, a list of aligned sequences, or a mapping from their names.
        method: "mf", "loop-corrected" or "pseudolikelihood". "auto" fits the last, and ranks contacts by all three.
        focus: A sequence's name. Only its columns are kept, and they take its residue numbers.
        alphabet: "protein", "rna" or "auto".
        identity: Sequences that agree in this share of the columns share one unit of weight.
        pseudocount: For mean field, the share of the uniform distribution that is mixed into the frequencies.
        l2: For pseudolikelihood, the weight of each squared coupling. None is 0.005 (columns - 1) (letters - 1).
        correction: The share of the slides' loop correction that "loop-corrected" adds. All of it makes contacts worse.
        tol: Pseudolikelihood stops when a step would move no parameter by more than this.
    """
    method = one_of(method, _BYTES, "method")
    require_number(identity, "identity", 0.01, 1)
    require_number(pseudocount, "pseudocount", 1e-6, 0.999)
    require_number(1 if l2 is None else l2, "l2", 1e-3, 1e9)
    require_number(correction, "correction", 0, 1)
    require_number(tol, "tol", 1e-5, 1)
    with reporting_to(progress):
        family = read_alignment(alignment, focus, alphabet)
        codes, length, states = family.codes, len(family.columns), len(family.alphabet)
        size = (
            _BYTES[method] * (length * states) ** 2 * (2 if pseudocount < 0.1 else 1) + _BYTES_PER_RESIDUE * codes.size
        )
        require_memory(size, f"A model of {length:,} columns", "Use a focus, or cut the alignment to one domain.")
        weights = sequence_weights(codes, identity)
        sites, others = site_frequencies(codes, weights, states), []
        for share in (0.0, correction) if method == "auto" else ():
            others.append(
                average_product_corrected(frobenius(mean_field(codes, weights, sites, pseudocount, share)[0]))
            )
        if method in ("mf", "loop-corrected"):
            J, h = mean_field(codes, weights, sites, pseudocount, 0.0 if method == "mf" else correction)
        else:
            penalty = _PENALTY_PER_COUPLING * (length - 1) * (states - 1) if l2 is None else l2
            J, h = pseudolikelihood(codes, weights, sites, penalty, tol)
    frequencies = (1 - pseudocount) * sites + pseudocount / states
    return PottsFit(method, float(weights.sum()), family, J.transpose(0, 2, 1, 3), h, frequencies, tuple(others))
