"""A family's fit as an archive's header and arrays."""

from typing import Any

import numpy as np

from cavity.formats.archives import Arrays
from cavity.formats.families import MIXED, Chain, Complex
from cavity.learning.potts.fit import PottsFit
from cavity.model.alignment import PROTEIN, RNA, Alignment


def packed(fit: PottsFit) -> tuple[dict[str, Any], Arrays]:
    family = fit.alignment
    header = {"method": fit.method, "effective_sequences": fit.effective_sequences, "names": list(family.names)}
    header |= {"alphabet": family.alphabet, "match_columns": family.match_columns, "focus": family.focus}
    if isinstance(family, Complex):
        header["chains"] = [(name, kind, columns.start, columns.stop) for name, kind, columns in family.chains]
    arrays = {"J": fit.J[np.triu_indices(len(fit.h), 1)], "h": fit.h, "frequencies": fit.frequencies}
    return header, arrays | {"codes": family.codes, "columns": family.columns, "positions": family.positions}


def unpacked(header: dict[str, Any], arrays: Arrays) -> PottsFit:
    h, codes, columns, positions = (arrays[name] for name in ("h", "codes", "columns", "positions"))
    (length, states), alphabet = h.shape, header["alphabet"]
    is_whole = alphabet in (PROTEIN, RNA, MIXED) and states == len(alphabet) and codes.max() < states
    is_whole &= (
        columns.shape == positions.shape == codes.shape[1:] == (length,) and arrays["frequencies"].shape == h.shape
    )
    if not (is_whole and np.isfinite(arrays["J"].sum() + h.sum()) and header["focus"] in (None, *range(len(codes)))):
        raise ValueError
    parts = header["names"], codes, alphabet, columns, header["match_columns"], positions, header["focus"]
    chains = tuple(Chain(name, kind, range(first, stop)) for name, kind, first, stop in header.get("chains", ()))
    J, (i, j) = np.zeros((length, states, length, states), np.float32).transpose(0, 2, 1, 3), np.triu_indices(length, 1)
    J[i, j], J[j, i] = arrays["J"], arrays["J"].mT
    family = Complex(*parts, chains) if chains else Alignment(*parts)
    return PottsFit(header["method"], header["effective_sequences"], family, J, h, arrays["frequencies"])
