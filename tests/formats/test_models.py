import gzip

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cavity
from cavity.formats.uai_answers import read_evidence_rows
from tests.models import TREES, random_model
from tests.oracle import Enumeration

UAI = "MARKOV\n2\n2 3\n1\n2 1 0\n6\n1 2 3 4 5 0\n"
FG = "# comment\n1\n\n2\n7 4\n3 2\n5\n0 1\n1 3\n2 5\n3 2\n4 4\n"
TABLE = [[1, 2], [3, 4], [5, 0]]


@pytest.fixture
def read(tmp_path):
    def read_text(name, text, **options):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return cavity.read(tmp_path / name, **options)

    return read_text


@pytest.mark.parametrize(
    ("name", "text", "scope"),
    [
        ("m.uai", UAI, (1, 0)),
        ("M.UAI", "\ufeff" + UAI.replace("\n", "\r\n").replace(" ", "\t").replace("MARKOV", "bayes"), (1, 0)),
        ("m.uai", UAI.replace("\n", " ").replace(" 4 ", " 4.0e-000 "), (1, 0)),
        ("m.uai.gz", gzip.compress(UAI.encode()), (1, 0)),
        ("m.fg", FG, (7, 4)),
    ],
)
def test_which_variable_runs_fastest(read, name, text, scope):
    (factor,) = read(name, text).factors
    assert factor.scope == scope
    np.testing.assert_allclose(factor.weights, TABLE)


@pytest.mark.parametrize("name", ["m.uai", "m.fg", "m.uai.gz"])
@given(model=st.one_of(st.integers(0, 999).map(random_model), st.sampled_from(list(TREES.values()))))
def test_round_trip(tmp_path_factory, name, model):
    path = tmp_path_factory.mktemp("models") / name
    cavity.write(model, path)
    np.testing.assert_allclose(Enumeration(cavity.read(path)).log_weights, Enumeration(model).log_weights, atol=1e-12)


@pytest.mark.parametrize(("name", "text"), [("m.uai", UAI), ("m.fg", FG), ("m.cnf", "p cnf 3 2\n1 -2 0\n2 3 0\n")])
def test_every_truncation_is_refused(read, name, text):
    for length in range(len(text.rstrip())):
        with pytest.raises(cavity.InputError, match=name):
            read(name, text[:length])


@pytest.mark.parametrize(
    ("name", "text", "complaint"),
    [
        ("m.uai", UAI.replace(" 4 ", " -4 "), "Line 7: Factor 0 has the weight -4"),
        ("m.uai", UAI.replace(" 4 ", " 4,5 "), "Line 7: '4,5' is not a number"),
        ("m.uai", UAI.replace("2 1 0", "2 2 0"), "Line 5"),
        ("m.uai", UAI.replace("\n6\n", "\n5\n"), "Line 6"),
        ("m.uai", UAI + "7\n", "Line 8"),
        ("m.uai", UAI.encode("utf-16"), "UTF-8"),
        ("m.uai.gz", gzip.compress(UAI.encode())[:-9], "cut short"),
        ("m.fg", FG.replace("4 4", "3 4"), "twice"),
        ("m.fg", FG.replace("4 4", "6 4"), "from 0 to 5"),
        ("m.cnf", "p cnf 2 1\n1 3 0\n", "Line 2"),
        ("m.cnf", "p cnf 2 1\nc p show 1 0\n1 0\n", "projected"),
        ("m.cnf", "p cnf 2 1\n1 0\n%\n2 0\n", "Line 3: There is more"),
        ("m.cnf", "c MUST MULTIPLY BY 2**3\np cnf 1 0\n", "scales"),
        ("m.cnf", "c weights 0.5 0.5\np cnf 2 0\n", "Line 1: There must be 4 weights"),
        ("m.cnf", "p cnf 1 0\nc p weight 1 3 0\n", "Line 2: Give the weights of both"),
        ("m.cnf", "p cnf 1 0\nc p weight 1 -0.3 0\n", "not negative"),
        ("m.cnf", "p cnf 1 0\nc p weight 1 half 0\n", "only numbers"),
        ("m.cnf", "p cnf 1 0\nw 1 0.3\nw 1 0.4\n", "Line 3: .* another weight"),
        ("m.cnf", "p cnf 1 0\nw 2 0.3\n", "from -1 to 1"),
        ("m.wcnf", "p wcnf 2 1\n2 1 0\n", "MaxSAT"),
        ("m.uai", UAI.replace(" 4 ", " -1e-400 "), "not negative"),
        ("m.uai", "BAYES 2 2 2 2 1 0 2 0 1 2 0.5 0.5 4 0.9 0.2 0.1 0.8", "other order"),
        ("m.xyz", UAI, r"\.uai, \.fg"),
    ],
)
def test_faults_are_named(read, name, text, complaint):
    with pytest.raises(cavity.InputError, match=complaint):
        read(name, text)


def test_a_huge_declaration_is_refused_at_once(read):
    with pytest.raises(cavity.TooLarge):
        read("m.cnf", "p cnf 60 1\n" + " ".join(map(str, range(1, 61))) + " 0\n")


def test_cnf_counts_solutions(read):
    model = read("m.cnf", "c a comment\np cnf 4 3\n1 -2\n 0 2 3 3 0\n1 -1 0\n%\n0\n")
    result = cavity.infer(model)
    assert np.exp(result.log_z) == pytest.approx(8)
    np.testing.assert_allclose(result.marginals[1], [0.25, 0.75])


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("c weights 0.9 0.1 0.25 0.75\np cnf 2 1\n", 0.925),
        ("c t wmc\np cnf 2 1\nc p show 2 1 0\nc p weight 1 9/10 0\nc p weight -2 0.75 0\n", 0.925),
        ("p cnf 2 1\nc p weight 1 3 0\nc p weight -1 1e0 0\n", 7),
        ("p wcnf 2 1\nw 1 3 0\nw -1 1 0\n", 7),
        ("p cnf 2 1\nw\t1\t0.9\nw 2 -1\n", 1.9),
        ("p cnf 2 1\nw 1 0.9\n", 0.95),
        ("c weights of 2 kinds were dropped\np cnf 2 1\n", 3),
    ],
)
def test_weighted_counting(read, text, count):
    assert np.exp(cavity.infer(read("m.cnf", text + "1 2 0\n")).log_z) == pytest.approx(count)


@pytest.mark.parametrize(
    ("word", "exponent"), [("1e-400", -400), ("1E+0999", 999), ("1e-322", -322), (f"0.{'0' * 399}1", -400)]
)
def test_weights_past_the_range_of_floats(read, word, exponent):
    for name, text in (("m.uai", f"MARKOV 1 2 1 1 0 2 {word} 0"), ("m.fg", f"1 1 0 2 1 0 {word}")):
        assert cavity.infer(read(name, text)).log_z == pytest.approx(exponent * np.log(10), rel=1e-13)


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("2\n1 1 2\n2 0 1 1 0\n", [{1: 2}, {0: 1, 1: 0}]),
        ("2\n1 0 1\n0\n", [{0: 1}, {}]),
        ("1 0 1\n1 1 0\n", [{0: 1}, {1: 0}]),
        ("2\n1 0\n0 1\n", [{1: 0, 0: 1}]),
        ("0", [{}]),
    ],
)
def test_samples_of_evidence(read, tmp_path, text, rows):
    (path := tmp_path / "e.evid").write_text(text)
    assert read_evidence_rows(path, read("m.uai", UAI)) == rows
    named = cavity.FactorGraph({"a": ["1", "0"], "b": ["x", "y", "z"]})
    spelled = [{"ab"[v]: ["10", "xyz"][v][state] for v, state in row.items()} for row in rows]
    assert read_evidence_rows(path, named) == spelled
    if len(rows) > 1:
        with pytest.raises(cavity.InputError, match=r"2 samples.*infer_many"):
            read("m.uai", UAI, evidence=path)


@pytest.mark.parametrize("text", ["1 1 2", "1\n1 1 2\n", "2 1 2 1 2"])
def test_evidence_files(read, tmp_path, text):
    (tmp_path / "e.evid").write_text(text)
    assert cavity.infer(read("m.uai", UAI, evidence=tmp_path / "e.evid")).log_z == pytest.approx(np.log(5))


@pytest.mark.parametrize(
    "text",
    [
        "i,j,value\na,b,0.5\nb,b,-1.25\n",
        "My model\n\nI;J;Value\r\na;b;0,5\r\n;;\r\nb;b;-1,25\r\n",
        "# spins\na b 0.5\n b  b\t-1.25\n",
        'note\tValue\tj\ti\nx\t"5E-1"\tb\ta\n\t\u22121.25\tb\tb\n',
        "i,j,value\na,b,0.5\nb,a,0.5\nb,b,-1.25\n",
    ],
)
def test_edge_lists_as_people_save_them(read, text):
    model = read("m.csv", text, beta=2)
    expected = cavity.ising([[0, 0.5], [0.5, 0]], [0, -1.25], beta=2)
    assert model.variables == ["a", "b"]
    np.testing.assert_allclose(Enumeration(model).log_weights, Enumeration(expected).log_weights)


@pytest.mark.parametrize(
    ("rows", "complaint"),
    [
        ("0,1,0.5\n1,0,0.7", "Line 3: This pair is also on line 2"),
        ("0,1,0,5", "Line 2: There are more than 3 cells"),
        ('0,1,"1,234"', "decimal or thousands"),
        ("0,1,big", "'big' is not a finite number"),
        ("Sox2,b,1\nSOX2,c,1", "'SOX2' and 'Sox2' look alike"),
        ("0,1,0.5\n1,2,1\nTotal,3,1.5", "Line 4: .* totals"),
        ("0,,1", "column j is empty"),
        ("", "no rows"),
    ],
)
def test_ambiguous_edge_lists(read, rows, complaint):
    with pytest.raises(cavity.InputError, match=complaint):
        read("m.csv", f"i,j,value\n{rows}\n")


def test_accents_have_one_spelling_and_fields_tell_cases_apart(read):
    model = read("m.csv", "i,j,value\nz,caf\u00e9,1\ncafe\u0301,A,1\nA,A,0\na,a,0\n")
    assert model.variables == ["z", "caf\u00e9", "A", "a"]
