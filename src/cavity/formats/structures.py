"""Known distances between an alignment's columns, from a structure or a table."""

import io
from typing import Any

import numpy as np

from cavity.errors import InputError
from cavity.formats.files import PathLike, about, extension, for_extension, or_else, read_text
from cavity.model.alignment import RNA, Alignment
from cavity.model.checks import as_finite
from cavity.numerics.arrays import Floats

_COLUMNS = {"i": ("i",), "j": ("j",), "distance": ("distance", "dist", "min_heavy")}
_LEAST_IDENTITY = 0.3


def read_distances(path: PathLike, alignment: Alignment, chain: str | None = None) -> Floats:
    """The least heavy-atom distance in angstrom between each two kept columns, and NaN where it is unknown.

    A .pdb or .cif file's chain is aligned to the focus, or else to the consensus. A table has the columns i, j and
    distance, and numbers the alignment's match columns from 1.
    """
    readers = dict.fromkeys((".pdb", ".ent", ".cif", ".mmcif"), True) | dict.fromkeys((".csv", ".tsv", ".txt"), False)
    is_structure = for_extension(path, readers, "a structure")
    with about(path):
        text = read_text(path)
        return (
            _from_residues(_chain(text, "cif" in extension(path), chain), alignment)
            if is_structure
            else _from_table(text, alignment)
        )


def _from_table(text: str, alignment: Alignment) -> Floats:
    from cavity.formats.tables import parse_table

    table, size = parse_table(text, _COLUMNS, idle=("cb", "wc_pair")), alignment.match_columns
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


def _chain(text: str, is_cif: bool, wanted: str | None) -> list[Any]:
    from Bio.PDB import MMCIFParser, PDBParser

    parser = (MMCIFParser if is_cif else PDBParser)(QUIET=True)
    with or_else("No whole structure was found in this file."), np.errstate(over="ignore"):
        first_model = parser.get_structure("", io.StringIO(text)).child_list[0]
    as_finite([atom.coord for atom in first_model.get_atoms()], "The atoms' coordinates")
    # A residue of a polymer has a backbone, which water and ligands lack.
    polymers = {
        chain.id: [
            each
            for each in chain
            if ("CA" in each and "N" in each) or (each.id[0] == " " and {"CA", "C1'"} & each.child_dict.keys())
        ]
        for chain in first_model
    }
    polymers = {name: residues for name, residues in polymers.items() if residues}
    if wanted not in polymers and (wanted is not None or len(polymers) != 1):
        raise InputError(f"Choose a chain with chain= (--chain). This structure has: {', '.join(polymers) or 'none'}.")
    return polymers[wanted] if wanted else next(iter(polymers.values()))


def _from_residues(residues: list[Any], alignment: Alignment) -> Floats:
    from Bio.Align import PairwiseAligner
    from Bio.SeqUtils import seq1
    from scipy.spatial.distance import cdist

    names = (residue.get_resname().strip() for residue in residues)
    theirs = "".join(
        name[-1].replace("T", "U") if alignment.alphabet == RNA else seq1(name, {"MSE": "M"})[:1] or "X"
        for name in names
    )
    ours = alignment.spelled(alignment.reference).replace("-", "X")
    aligner = PairwiseAligner(
        match_score=2, mismatch_score=-0.5, open_gap_score=-4, extend_gap_score=-0.3, end_gap_score=0
    )
    columns, matched = (indices := aligner.align(ours, theirs)[0].indices)[:, (indices >= 0).all(axis=0)]
    same = sum(ours[column] == theirs[residue] for column, residue in zip(columns, matched, strict=True))
    if same < max(2, _LEAST_IDENTITY * min(len(ours), len(theirs))):
        raise InputError(f"The chain shares only {same} residues with the alignment. Check the chain and the focus.")

    atoms = [np.array([atom.coord for atom in residues[k] if atom.element not in ("H", "D")]) for k in matched]
    every, starts = np.concatenate(atoms), np.cumsum([0, *map(len, atoms[:-1])])
    distances = np.full((len(ours), len(ours)), np.nan)
    distances[np.ix_(columns, columns)] = [np.minimum.reduceat(cdist(own, every).min(axis=0), starts) for own in atoms]
    return distances
