import gzip

import numpy as np
import pyagrum
import pytest

import cavity

BIF = """network lawn {
}
variable wet {
  type discrete [ 2 ] { no, very wet };
}
variable rain {
  type discrete [ 3 ] { 0, <5, 5-12 };
}
variable hose {
  type discrete [ 2 ] { off, on };
}
probability ( rain ) {
  table 0.5, 0.3, 0.199;
}
probability ( hose ) {
  table 0.75, 0.25;
}
probability ( wet | rain, hose ) {
  (0, off) 1, 0;
  (<5, off) 0.6, 0.4;
  (5-12, off) 0.3, 0.7;
  (0, on) 0.2, 0.8;
  (<5, on) 0.1, 0.9;
  (5-12, on) 0.1, 0.9;
}
"""
JAVABAYES = """// A comment with "one quotation mark
network "lawn" { property "credal-set {1}"; }
variable "wet" { type discrete[2] { "no" "very wet" }; property url = http://example.org/ ; }
variable "rain" { /* three
states */ type discrete[3] { "0" "<5" "5-12" }; }
variable "hose" { property "position = (1, 2)" ; type discrete[2] { off on }; }
probability ( "wet" "rain" "hose" ) { table 1 0.2 0.6 0.1 0.3 0.1 0 0.8 0.4 0.9 0.7 0.9 ; }
probability ( "rain" ) { table 0.5 0.3 0.199; }
probability ( "hose" ) { default 0.75 0.25; }
"""
XMLBIF = """<?xml version="1.0" encoding="US-ASCII"?>
<!DOCTYPE BIF [<!ELEMENT BIF ( NETWORK )*>]>
<BIF VERSION="0.3"><NETWORK><NAME>lawn</NAME>
<VARIABLE TYPE="nature"><NAME>wet</NAME><OUTCOME>no</OUTCOME><OUTCOME>very wet</OUTCOME></VARIABLE>
<VARIABLE><NAME>rain</NAME><OUTCOME>0</OUTCOME><OUTCOME>&lt;5</OUTCOME><OUTCOME>5-12</OUTCOME></VARIABLE>
<VARIABLE><NAME> hose </NAME><OUTCOME>off</OUTCOME><OUTCOME>on</OUTCOME></VARIABLE>
<DEFINITION><FOR>rain</FOR><TABLE>0.5 0.3 0.199</TABLE></DEFINITION>
<DEFINITION><FOR>hose</FOR><TABLE>0.75 <!-- off --> 0.25</TABLE></DEFINITION>
<DEFINITION><FOR>wet</FOR><GIVEN>rain</GIVEN><GIVEN>hose</GIVEN>
<TABLE>1 0 0.2 0.8 0.6 0.4 0.1 0.9 0.3 0.7 0.1 0.9</TABLE></DEFINITION>
</NETWORK></BIF>
"""


@pytest.fixture
def read(tmp_path):
    def read_text(name, text):
        (tmp_path / name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
        return cavity.read(tmp_path / name)

    return read_text


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("n.bif", BIF),
        ("n.bif.gz", BIF.replace("(<5, on) 0.1, 0.9;\n  (5-12, on)", "default").replace("\n", "\r\n")),
        ("n.bif", JAVABAYES),
        ("n.xmlbif", XMLBIF),
        ("n.xml.gz", XMLBIF),
    ],
)
def test_names_and_numbers_as_written(read, name, text):
    model = read(name, text)
    assert [factor.scope for factor in model.factors] == [("rain", "hose", "wet"), ("rain",), ("hose",)]
    assert [model.variables.states(k) for k in range(3)] == [("no", "very wet"), ("0", "<5", "5-12"), ("off", "on")]
    np.testing.assert_allclose(model.factors[0].weights[..., 1], [[0, 0.8], [0.4, 0.9], [0.7, 0.9]])
    np.testing.assert_allclose(model.factors[1].weights, [0.5, 0.3, 0.199])


@pytest.mark.parametrize(("name", "text"), [("n.bif", BIF), ("n.xmlbif", XMLBIF)])
def test_every_truncation_is_refused(read, name, text):
    for length in range(len(text.rstrip())):
        with pytest.raises(cavity.InputError, match=name):
            read(name, text[:length])


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("[ 3 ]", "[ 4 ]", "Line 6: .* N states"),
        ("off, on", "on, on", "Line 9: .* distinct"),
        ("variable hose", "variable rain", "Line 9: .* of its own"),
        ("0.6, 0.4", "0.6, 0.04", "Line 20: .* adds up to 0.64"),
        ("0.6, 0.4", "1.6, -0.6", "Line 20: .* negative"),
        ("0.6, 0.4", "0,6, 0,4", "Line 20: There must be 2"),
        ("0.6, 0.4", "0.6, O.4", "Line 20: 'O.4' is not a number"),
        ("1, 0;", "1, 1e-400;", "Line 19: '1e-400'"),
        ("(0, on)", "(0, of)", "Line 22: The variable 'hose' has no state 'of'"),
        ("(0, on)", "(0, off)", "Line 22: .* given before"),
        ("  (0, on) 0.2, 0.8;\n", "", "Line 18: .* 5 of its 6 rows"),
        ("| rain, hose", "| rain, house", "Line 18: .*'house' is not declared"),
        ("( hose ) {\n  table", "( hose | wet ) {\n  default", "its own ancestor"),
        ("probability ( hose ) {\n  table 0.75,", "probability ( rain ) {\n  table 0.75, 0,", "Line 15: .* second"),
        ('TYPE="nature"', 'TYPE="decision"', "Line 4: .* decision"),
        ("0.5 0.3 0.199", "0.5 0.5", "Line 7: There must be 3"),
        ("<FOR>hose</FOR>", "", "Line 8: .* one FOR"),
    ],
)
def test_faults_are_named(read, old, new, complaint):
    name, text = ("n.bif", BIF) if old in BIF else ("n.xml", XMLBIF)
    with pytest.raises(cavity.InputError, match=complaint):
        read(name, text.replace(old, new))


@pytest.mark.parametrize("name", ["n.bif", "n.bifxml", "n.uai"])
def test_files_that_pyagrum_writes(tmp_path, name):
    pyagrum.initRandom(2)
    network = pyagrum.fastBN("z[2]<-b[3];a[4]->z;w[2]->z->y[3]<-a")
    pyagrum.saveBN(network, str(tmp_path / name))
    marginals = cavity.infer(cavity.read(tmp_path / name)).marginals
    for each in network.names():
        expected = pyagrum.getPosterior(network, target=each, evs={}).toarray()
        np.testing.assert_allclose(marginals[network.idFromName(each) if "uai" in name else each], expected, atol=1e-5)


def test_a_uai_file_that_may_be_pyagrums(read):
    text = "BAYES 3 2 2 2 3\n1 0 # a\n1 1 # b\n3 0 1 2 # c\n2 1 0 2 1 0 8 1 0 1 0 0 1 1 0"
    with pytest.raises(cavity.InputError, match="other order"):
        read("n.uai", text)
    assert read("n.uai", text.replace("# a", "")).factors[2].scope == (0, 1, 2)
