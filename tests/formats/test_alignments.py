import gzip

import numpy as np
import pytest
from Bio.PDB import MMCIFIO, PDBParser
from Bio.SeqUtils import seq3

import cavity

ROWS = ["MK-LV", "MRALV", "-KAL-"]
FASTA = ">one/10-15\nMK-LV\n>two x\nMRA\nLV\n\n>three\n.KALX\n"
A2M = ">one/10-15\nMK-pqLV\n>two\nMRA..LV\n>three\n-KAw.L-\n"
A3M = "#A3M#\n>ss_pred\nCCHHC\n>one/10-15\nMK-pqLV\n>two\nMRALV\n>three\n-KAwL-\n"
STOCKHOLM = """# STOCKHOLM 1.0
one/10-15 MK.P
two       MRA.
three     .KAW
#=GC RF   xxx.

one/10-15 QLV
two       .LV
three     .L.
#=GC RF   .xx
//
"""


@pytest.fixture
def saved(tmp_path):
    def save(name, text):
        (tmp_path / name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.fasta", FASTA),
        ("a.fa.gz", FASTA.lower().replace("\n", "\r\n")),
        ("a.a2m", A2M),
        ("a.a3m", A3M),
        ("a.txt", A3M),
        ("a.sto", STOCKHOLM),
    ],
)
def test_every_format_gives_the_match_columns(saved, name, text):
    alignment = cavity.read_alignment(saved(name, text))
    assert list(map(alignment.spelled, alignment.codes)) == ROWS
    assert alignment.positions.tolist() == [1, 2, 3, 4, 5]


@pytest.mark.parametrize(("name", "text"), [("a.a2m", A2M), ("a.a3m", A3M), ("a.sto", STOCKHOLM)])
def test_the_focus_counts_its_inserted_residues(saved, name, text):
    alignment = cavity.read_alignment(saved(name, text), focus="ONE")
    assert (alignment.spelled(alignment.reference), alignment.positions.tolist()) == ("MKLV", [10, 11, 14, 15])


def test_rna_is_detected_with_t_or_u():
    alignment = cavity.read_alignment(["ACGT", "ACGU", "NC-U"])
    assert list(map(alignment.spelled, alignment.codes)) == ["ACGU", "ACGU", "-C-U"]
    assert len(cavity.read_alignment(["ACGT", "ACGT"], alphabet="protein").alphabet) == 21


@pytest.mark.parametrize(
    ("text", "focus", "complaint"),
    [
        (FASTA[:-3], None, "'three' has 2 columns"),
        (FASTA.replace("MRA", "MR1"), None, "'two' has '1'"),
        (FASTA, "four", "No sequence is named"),
        (FASTA.replace("two", "one/20-24"), "one", "could be"),
        (STOCKHOLM[:-4], None, "truncated"),
        ("MKLV\nMRLV\n", None, "No sequence was found"),
        (">one\nMKLV\n", None, "at least two"),
    ],
)
def test_faults_are_named(saved, text, focus, complaint):
    with pytest.raises(cavity.InputError, match=complaint):
        cavity.read_alignment(saved("a.fasta", text), focus)


def test_distances_from_structures_and_tables(saved, tmp_path):
    sequence = "MKWLVDEFHY"
    alignment = cavity.read_alignment([sequence, sequence])
    # The chain lacks the first two residues. Residue k has atoms at 4k and 4k + 1, and a hydrogen.
    atoms = [(chain, k, *atom) for chain in "AB" for k in range(2, 10) for atom in (("N", 0), ("CA", 1), ("H", 3))]
    pdb = "".join(
        f"ATOM  {number:5d}  {name:<3} {seq3(sequence[k]).upper()} {chain}{k + 50:4d}    "
        f"{4 * k + x:8.3f}{0:8.3f}{0:8.3f}  1.00  0.00           {name[0]}\n"
        for number, (chain, k, name, x) in enumerate(atoms, 1)
    )
    writer = MMCIFIO()
    writer.set_structure(PDBParser().get_structure("s", saved("s.pdb", pdb)))
    writer.save(str(tmp_path / "s.cif"))
    for name in ("s.pdb", "s.cif"):
        distances = cavity.read_distances(tmp_path / name, alignment, "B")
        assert (distances[2, 3], distances[9, 4]) == (3, 19)
        assert np.isnan(distances[:2]).all()
    with pytest.raises(cavity.InputError, match="A, B"):
        cavity.read_distances(tmp_path / "s.pdb", alignment)
    with pytest.raises(cavity.InputError, match="shares only"):
        cavity.read_distances(tmp_path / "s.pdb", cavity.read_alignment(["PPPPQQQQ"] * 2), "A")
    assert cavity.read_distances(saved("d.csv", "i,j,distance\n1,7,5.5\n"), alignment)[6, 0] == 5.5
    with pytest.raises(cavity.InputError, match="Line 2"):
        cavity.read_distances(saved("d.csv", "i,j,distance\n0,7,5.5\n"), alignment)
