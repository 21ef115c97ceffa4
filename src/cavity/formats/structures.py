"""Known distances between an alignment's columns, from a structure or a table."""

import numpy as np

from cavity.errors import InputError
from cavity.formats.chains import Chain, parse_chains
from cavity.formats.files import PathLike, about, extension, for_extension, read_text
from cavity.formats.headings import Renames
from cavity.formats.profiles import match
from cavity.model.alignment import RNA, Alignment
from cavity.numerics.arrays import Floats

_COLUMNS = {"i": ("i",), "j": ("j",), "distance": ("distance", "dist", "min_heavy")}
_OTHER_MEASURES = ("ca", "cb", "wc_pair")
# Unrelated RNA chains agree in half their letters once aligned, so identity alone serves only for a near copy,
# which may be too short to stand out from its shuffles.
_NEAR_COPY, _LEAST_FRAGMENT = 0.75, 0.4
# Of some 380 wrong pairs of real RNA chains and families, at most one passed these.
_LEAST_SIGNIFICANCE, _LEAST_WITH_A_FOCUS = 6.0, 9.0


def read_distances(
    path: PathLike, alignment: Alignment, chain: str | None = None, *, columns: Renames | None = None
) -> Floats:
    """The least heavy-atom distance in angstrom between each two kept columns, and NaN where it is unknown.

    Args:
        path: A .pdb or .cif file, or a table of i, j and distance that numbers the alignment's match columns from 1.
        chain: Needed if a structure has several chains of the alignment's kind. It is aligned to the family.
        columns: Maps a table's headings to those three, or to None to ignore them.

    Raises:
        InputError: The file is damaged, or the chain is not of this family.
    """
    readers = dict.fromkeys((".pdb", ".ent", ".cif", ".mmcif"), True) | dict.fromkeys((".csv", ".tsv", ".txt"), False)
    is_structure = for_extension(path, readers, "a structure")
    with about(path):
        if columns if is_structure else chain is not None:
            raise InputError("Only a structure has chains, and only a table has columns to map.")
        if not is_structure:
            return _from_table(path, alignment, columns)
        chains = parse_chains(read_text(path), "cif" in extension(path), alignment.alphabet == RNA)
        if chain not in chains and (chain is not None or len(chains) != 1):
            kind = "RNA" if alignment.alphabet == RNA else "protein"
            raise InputError(
                f"Choose a chain with chain= (--chain). Of {kind} there is: {', '.join(chains) or 'none'}."
            )
        return _from_chain(chains[chain] if chain else next(iter(chains.values())), alignment)


def _from_table(path: PathLike, alignment: Alignment, columns: Renames | None) -> Floats:
    from cavity.formats.tables import read_table

    table, size = read_table(path, _COLUMNS, columns=columns, idle=_OTHER_MEASURES), alignment.match_columns
    ends, values = np.array([table.numbers("i"), table.numbers("j")]), table.numbers("distance")
    if (faulty := ((ends < 1) | (ends > size) | (ends != np.floor(ends))).any(axis=0) | (values < 0)).any():
        raise table.fault(
            faulty.argmax(), f"i and j must be match columns, from 1 to {size}, and a distance not negative."
        )
    if not len(values):
        raise InputError("The table has no rows.")
    distances = np.full((size, size), np.nan)
    np.fmin.at(distances, tuple(ends.astype(np.int64) - 1), values)
    return np.fmin(distances, distances.T)[np.ix_(alignment.columns, alignment.columns)]


def _from_chain(chain: Chain, alignment: Alignment) -> Floats:
    from scipy.spatial.distance import cdist

    columns, residues, significance = match(chain.letters, alignment)
    ours = alignment.spelled(alignment.reference)
    same = sum(ours[column] == chain.letters[residue] for column, residue in zip(columns, residues, strict=True))
    length = len(chain.letters.replace(" ", ""))
    is_near_copy = same >= _NEAR_COPY * max(len(ours), length) or same == length >= _LEAST_FRAGMENT * len(ours)
    least = _LEAST_SIGNIFICANCE if alignment.focus is None else _LEAST_WITH_A_FOCUS
    if len(columns) < 2 or not (is_near_copy or significance >= least):
        raise InputError(
            f"The chain shares only {same} residues with the alignment, as an unrelated one might. "
            "Check the chain and the focus."
        )
    atoms = [chain.atoms[residue] for residue in residues]
    every, starts = np.concatenate(atoms), np.cumsum([0, *map(len, atoms[:-1])])
    distances = np.full((len(ours), len(ours)), np.nan)
    distances[np.ix_(columns, columns)] = [np.minimum.reduceat(cdist(own, every).min(axis=0), starts) for own in atoms]
    return distances
