import numpy as np
import pytest
from Bio.SeqUtils import seq3

import cavity

PROTEIN = "MKWLGSGTGVDEFHYAARN"
RNA = "".join(np.random.default_rng(0).choice(list("ACGU"), 70))


def atoms_of(chain, residues, is_rna=False):
    """Residue k has heavy atoms from 4k to 4k + 2.5 along a line, and a hydrogen beyond them."""
    backbone = (("P", 0), ("C1'", 1), ("O3'", 2.5)) if is_rna else (("N", 0), ("CA", 1), ("C", 2.5))
    for k, number, name in residues:
        record = "ATOM" if name in "ACGU" or name.title() in map(seq3, PROTEIN) else "HETATM"
        yield from ((record, atom, name, chain, number, 4 * k + x) for atom, x in (*backbone, ("H", 3)))


def amino_acids(places, numbers=None):
    return [(k, number, seq3(PROTEIN[k]).upper()) for k, number in zip(places, numbers or places, strict=True)]


@pytest.fixture(params=["s.pdb", "s.cif"])
def saved(request, tmp_path):
    """The mmCIF file has only the columns that a prediction program writes."""

    def save(*chains):
        atoms = [atom for chain in chains for atom in chain]
        columns = [
            "group_PDB",
            "label_atom_id",
            "label_comp_id",
            "label_asym_id",
            "label_seq_id",
            "Cartn_x",
            "Cartn_y",
            "Cartn_z",
        ]
        cif = "data_s\nloop_\n" + "".join(f"_atom_site.{name}\n" for name in columns)
        cif += "".join('{} "{}" {} {} {} {} 0 0\n'.format(*atom) for atom in atoms)
        pdb = "".join(
            f"{record:<6}{k:5d}  {atom:<3} {name:>3} {chain}{number:4d}    {x:8.3f}{0:8.3f}{0:8.3f}"
            f"  1.00  0.00           {atom[0]}\n"
            for k, (record, atom, name, chain, number, x) in enumerate(atoms, 1)
        )
        (path := tmp_path / request.param).write_text(cif if "cif" in request.param else pdb)
        return path

    return save


def assert_placed(distances, places):
    expected = np.full(distances.shape, np.nan)
    expected[np.ix_(places, places)] = np.maximum(4 * abs(np.subtract.outer(places, places)) - 2.5, 0)
    np.testing.assert_allclose(distances, expected)


def test_the_chain_must_be_chosen_and_of_the_family(saved):
    places = list(range(2, 19))
    path = saved(*(atoms_of(chain, amino_acids(places, range(52, 69))) for chain in "AB"))
    assert_placed(cavity.read_distances(path, cavity.read_alignment([PROTEIN] * 2), "B"), places)
    with pytest.raises(cavity.InputError, match="A, B"):
        cavity.read_distances(path, cavity.read_alignment([PROTEIN] * 2))
    with pytest.raises(cavity.InputError, match="shares only"):
        cavity.read_distances(path, cavity.read_alignment(["PPPPQQQQ"] * 2), "A")


@pytest.mark.parametrize("lost", [(5, 6, 7, 8), (4, 5, 6, 7), (4, 5, 7, 8)])
def test_residues_beside_a_missing_loop(saved, lost):
    places = [k for k in range(19) if k not in lost]
    for numbers in (None, range(1, 16))[: 1 + (6 in lost)]:
        path = saved(atoms_of("A", amino_acids(places, numbers)))
        assert_placed(cavity.read_distances(path, cavity.read_alignment([PROTEIN] * 2)), places)


def test_residues_beside_an_insert_of_the_focus(saved):
    alignment = cavity.read_alignment([PROTEIN.replace("GSGT", "gsgt")] * 2, "1")
    distances = cavity.read_distances(saved(atoms_of("A", amino_acids(range(19)))), alignment)
    assert (distances[3, 4], distances[4, 5]) == (17.5, 1.5)


def test_modified_nucleotides_count_and_ligands_do_not(saved):
    modified = {"U": "PSU", "G": "7MG", "A": "1MA", "C": "OMC"}
    residues = [(k, k, modified[base] if k % 3 == 0 else base) for k, base in enumerate(RNA[:-1])]
    path = saved(atoms_of("R", [*residues, (90, 69, "GTP")], is_rna=True), atoms_of("A", amino_acids(range(9))))
    assert_placed(cavity.read_distances(path, cavity.read_alignment([RNA] * 2)), list(range(69)))


def test_an_unrelated_rna_chain_is_refused(saved):
    other = np.random.default_rng(1).choice(list("ACGU"), 70)
    path = saved(atoms_of("A", [(k, k, base) for k, base in enumerate(other)], is_rna=True))
    with pytest.raises(cavity.InputError, match="unrelated"):
        cavity.read_distances(path, cavity.read_alignment([RNA] * 2))


def test_distances_from_a_table(tmp_path):
    alignment, path = cavity.read_alignment([PROTEIN] * 2), tmp_path / "d.csv"
    path.write_text("i,j,d\n1,7,5.5\n")
    assert cavity.read_distances(path, alignment, columns={"d": "distance"})[6, 0] == 5.5
    path.write_text("i,j,distance\n0,7,5.5\n")
    with pytest.raises(cavity.InputError, match="Line 2"):
        cavity.read_distances(path, alignment)
