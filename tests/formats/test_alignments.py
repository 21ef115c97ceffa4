import gzip

import pandas as pd
import pytest
from Bio.Seq import Seq
from Bio.SeqRecord import SeqRecord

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
        ("a.a3m", "#5\t1\n" + A3M + "\0"),
        ("a.sto", "# STOCKHOLM 1.0\n#=GF CC\n#=GS a DE\na\tMK..LV\nb\tMR.ALV\nc\t.K.AL.\n//\n"),
        ("a.aln", "CLUSTAL W (1.83)\n\na  MK- 2\nb  MRA 3\nc  -KA 2\n    : \n\na  LV\nb  LV\nc  L-\n   *\n"),
        ("a.fasta", ">reference\nMK-LV\n>b\nmralv\n>c\n-kal-\n"),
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


def test_a_focus_named_in_several_ways(saved):
    path = saved("a.a3m", ">sp|P1|ONE_ECOLI/15-12\nMKLV\n>b\nMRLV\n\0>sp|P1|ONE_ECOLI/15-12\nMKLV\n")
    for focus in ("sp|P1|ONE_ECOLI/15-12", "one_ecoli", "P1"):
        alignment = cavity.read_alignment(path, focus)
        assert (alignment.positions.tolist(), alignment.columns_at([12, 14]).tolist()) == ([15, 14, 13, 12], [3, 1])


def test_sequences_in_other_libraries_objects():
    for source in (
        pd.Series(ROWS, list("abc")),
        [SeqRecord(Seq(row), name) for name, row in zip("abc", ROWS, strict=True)],
    ):
        assert cavity.read_alignment(source, "b").focus == 1
    with pytest.raises(cavity.InputError, match="column of sequences"):
        cavity.read_alignment(pd.DataFrame({"NAME": list("abc"), "SEQS": ROWS}))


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
        (STOCKHOLM * 2, None, "several families"),
        (STOCKHOLM.replace(".xx", ".x"), None, "RF has 6 columns"),
        (FASTA, "one", "'one/10-15' has 4 residues, and its range 6"),
        (A2M, "one/20-25", "No sequence is named"),
        ("MKLV\nMRLV\n", None, "No sequence was found"),
        (">one\nMKLV\n", None, "at least two"),
    ],
)
def test_faults_are_named(saved, text, focus, complaint):
    with pytest.raises(cavity.InputError, match=complaint):
        cavity.read_alignment(saved("a.fasta", text), focus)
