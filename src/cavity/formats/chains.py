"""The polymer chains of a PDB or mmCIF file's first model."""

import io
from collections.abc import Iterator
from itertools import groupby, pairwise, starmap
from typing import NamedTuple

import numpy as np

from cavity.errors import InputError
from cavity.formats.files import or_else
from cavity.model.checks import as_finite
from cavity.numerics.arrays import Floats

_DAMAGED = "No whole structure was found in this file."
# The atoms that join a residue to the next, and their greatest distance in angstrom. The later pairs serve models
# that hold only a trace of the backbone.
_LINKS = (("C", "N", 2.0), ("O3'", "P", 2.4), ("CA", "CA", 4.3), ("P", "P", 8.0), ("C1'", "C1'", 9.0))
_FORCE_FIELDS = {"H": "HID HIE HIP HSD HSE HSP", "C": "CYX CYM", "D": "ASH", "E": "GLH", "K": "LYN"}
_BASES = {"ADE": "A", "CYT": "C", "GUA": "G", "URA": "U", "THY": "U", "GTP": "G", "GDP": "G", "ATP": "A"}
_LONGEST_LOOP = 300


class Residue(NamedTuple):
    name: str
    number: int
    is_hetero: bool
    atoms: dict[str, Floats]
    """Without hydrogens."""


class Chain(NamedTuple):
    letters: str
    """X is a residue of unknown kind, and a space one that is missing."""
    atoms: list[Floats]
    """Of each letter."""


def parse_chains(text: str, is_cif: bool, is_rna: bool) -> dict[str, Chain]:
    """The chains of nucleotides, or else those of amino acids."""
    found: dict[str, list[Residue]] = {}
    with or_else(_DAMAGED), np.errstate(over="ignore"):
        for name, residue in (_cif_residues if is_cif else _pdb_residues)(io.StringIO(text)):
            if residue.atoms.keys() & (("C1'", "P") if is_rna else ("CA",)):
                found.setdefault(name, []).append(residue)
    as_finite([xyz for each in found.values() for one in each for xyz in one.atoms.values()], "The atoms' coordinates")
    return {name: _chain(polymer, is_rna) for name, each in found.items() if (polymer := _without_ligands(each))}


def _pdb_residues(file: io.StringIO) -> Iterator[tuple[str, Residue]]:
    from Bio.PDB import PDBParser

    for each in PDBParser(QUIET=True).get_structure("", file).child_list[0].get_residues():
        atoms = {atom.id.replace("*", "'"): atom.coord.astype(float) for atom in each if atom.element not in ("H", "D")}
        yield each.parent.id, Residue(each.resname.strip(), each.id[1], each.id[0] != " ", atoms)


def _cif_residues(file: io.StringIO) -> Iterator[tuple[str, Residue]]:
    """Biopython's own builder needs columns that predicted structures leave out."""
    from Bio.PDB.MMCIF2Dict import MMCIF2Dict

    table = {key.lower().removeprefix("_atom_site."): values for key, values in MMCIF2Dict(file).items()}
    places = np.array([table[f"cartn_{axis}"] for axis in "xyz"], float).T

    def column(*names: str, default: str = "") -> list[str]:
        given = (table[name] for name in names if set(table.get(name, "?")) - {"?", "."})
        return next(given, [default] * len(places))

    models, chains = column("pdbx_pdb_model_num"), column("auth_asym_id", "label_asym_id", default="A")
    kinds, names = column("label_comp_id", "auth_comp_id"), column("label_atom_id", "auth_atom_id")
    elements, groups, shares = column("type_symbol"), column("group_pdb"), column("occupancy")
    serials = column("label_seq_id")
    keys = list(zip(chains, column("auth_seq_id", "label_seq_id"), column("pdbx_pdb_ins_code"), serials, strict=True))
    if any(len(each) != len(places) for each in (models, kinds, names, elements, groups, shares)):
        raise InputError(_DAMAGED)
    first_model = (row for row, model in enumerate(models) if model == models[0])
    for (chain, number, _, serial), group in groupby(first_model, keys.__getitem__):
        # Of an atom's alternative places, the most occupied comes last and stays.
        rows = sorted(group, key=lambda row: (float((shares[row].strip("?.") and shares[row]) or 1), -row))
        atoms = {
            names[row].replace("*", "'"): places[row]
            for row in rows
            if kinds[row] == kinds[rows[-1]] and (elements[row] or names[row].lstrip("123")[0]) not in ("H", "D")
        }
        place = int(serial if serial.isdigit() else number.strip("?.") or 0)
        yield chain, Residue(kinds[rows[-1]], place, groups[rows[0]] == "HETATM", atoms)


def _are_linked(one: Residue, other: Residue) -> bool:
    for last, first, most in _LINKS:
        if last in one.atoms and first in other.atoms:
            return bool(np.linalg.norm(one.atoms[last] - other.atoms[first]) < most)
    return False


def _without_ligands(residues: list[Residue]) -> list[Residue]:
    """A modified residue lies among ordinary ones or is bonded to a neighbour. A ligand, however like one, is not."""
    links = [False, *starmap(_are_linked, pairwise(residues)), False]
    ordinary = [place for place, each in enumerate(residues) if not each.is_hetero] or [-1]
    return [
        each
        for place, each in enumerate(residues)
        if each.name != "CA" and (ordinary[0] <= place <= ordinary[-1] or links[place] or links[place + 1])
    ]


def _chain(residues: list[Residue], is_rna: bool) -> Chain:
    from Bio.Data.PDBData import nucleic_letters_3to1_extended, protein_letters_3to1_extended

    if is_rna:
        known = {name.strip(): letter.replace("T", "U") for name, letter in nucleic_letters_3to1_extended.items()}
        known |= _BASES | {f"{r}{base}{end}": base for r in ("", "R") for base in "ACGU" for end in ("", "3", "5")}
    else:
        known = protein_letters_3to1_extended | {n: k for k, names in _FORCE_FIELDS.items() for n in names.split()}
    breaks = [not _are_linked(*pair) for pair in pairwise(residues)]
    # Where most links look broken, the model is too coarse to show any.
    least = np.multiply(breaks, 2 * sum(breaks) < len(breaks))
    gaps = np.clip(np.diff([each.number for each in residues]) - 1, least, _LONGEST_LOOP).tolist()
    letters, atoms = "", list[Floats]()
    for missing, each in zip([0, *gaps], residues, strict=True):
        letters += " " * missing + known.get(each.name, "X")
        atoms += [*[np.empty((0, 3))] * missing, np.array(list(each.atoms.values()))]
    return Chain(letters, atoms)
