"""Whatever is done to a file, it gives an answer or one of our errors."""

import io
import random
import re
from contextlib import suppress

import numpy as np
import polars as pl
import pytest

import cavity
from cavity import epidemic
from tests.formats.test_networks import BIF, XMLBIF

NUMBERS = "0 1 -1 2 7 0.5 1e400 -1e308 1e-320 nan inf 4294967296 99999999999999999999 1e15 1,5 1.234 2024-02-30"
INTRUDERS = [*NUMBERS.split(), *'#%>-.:=",;[\t\n\r \0é٣²\u2028', "", "//", "{}", "true", "'x'"]
FAMILY = ["ACDEFGHIK", "ACDEFGHIR", "MCDQFGHLK", "AC-EYGHIK"]
CONTACTS = {"i": [1, 2], "j": [2, 3], "day": [0, 3]}
ATOM = "ATOM  {0:5d}  CA  {1} A{0:4d}    {2:8.3f}   0.000   0.000  1.00  0.00           C\n"


def saved(write, *arguments, **options):
    write(file := io.BytesIO(), *arguments, **options)
    return file.getvalue()


def workbook(file):
    pl.DataFrame(BITS).write_excel(file)


def marginals(path):
    model = cavity.read(path)
    return model.cardinalities.sum() > 100 or cavity.infer(model, "exact").marginals.flat.values


def risks(*tables, **options):
    return epidemic.risk(epidemic.read_tracing(*tables, **options), strict=False, max_iterations=3).state()


def couplings(path):
    return cavity.learn_ising(path, "mf").J


def scores(path):
    return cavity.learn_potts(path, "mf").pair_scores()


def distances(path):
    return np.nan_to_num(cavity.read_distances(path, cavity.read_alignment(FAMILY)), posinf=np.inf)


def simulated(path):
    return epidemic.simulate(epidemic.Scenario(60, 4, start=1), "bp", epidemic.Parameters.read(path)).infected


BITS = np.random.default_rng(0).integers(2, size=(14, 3))
READERS = {
    "m.uai": ("MARKOV\n3\n2 3 2\n2\n2 0 1\n2 2 0\n6\n1 2 3 4 0 6\n4\n1 2 3 4\n", marginals),
    "m.fg": ("2\n\n2\n5 9\n2 3\n3\n0 1\n3 2\n5 0.5\n\n1\n9\n3\n2\n0 1\n2 4\n", marginals),
    "m.cnf": ("c note\np cnf 3 2\n1 -2 0\n2 3 0\n", marginals),
    "w.cnf": ("c weights 1 2 0.5 0.5\np cnf 2 1\nc p weight 1 1 0\nw -1 2\n1 -2 0\n", marginals),
    "b.uai": ("BAYES\n2\n2 2\n2\n1 0 # a\n2 0 1 # b\n2\n0.5 0.5\n4\n1 0 0.25 0.75\n", marginals),
    "m.bif": (BIF, marginals),
    "m.xmlbif": (XMLBIF, marginals),
    "m.csv": ("title\ni,j,value\n1,2,0.5\n2,3,-1\n3,3,0.25\n", marginals),
    "named.csv": ("a;b;0,5\nb;c;-1\nc;c;0,25\n", marginals),
    "m.evid": ("2 0 1 1 2\n", lambda path: cavity.FactorGraph([2, 3]).given(cavity.read_evidence(path)) and 0),
    "m.MAR": ("MAR\n2 2 0.5 0.5 1 1\n", lambda path: np.concatenate([[], *cavity.read_marginals(path)])),
    "m.PR": ("PR\n-2.5\n", lambda path: np.isnan(cavity.read_log_z(path)) and np.nan),
    "samples.csv": ("a,b,c\n" + pl.DataFrame(BITS).write_csv(include_header=False), couplings),
    "samples.npy": (saved(np.save, BITS), couplings),
    "samples.npz": (saved(np.savez_compressed, samples=BITS), couplings),
    "samples.xlsx": (saved(workbook), couplings),
    "a.fasta": ("".join(f">s{k}/3-11\n{row}\n" for k, row in enumerate(FAMILY)), scores),
    "a.sto": ("# STOCKHOLM 1.0\n" + "".join(f"s{k} {row}\n" for k, row in enumerate(FAMILY)) + "//\n", scores),
    "d.csv": ("i,j,distance\n1,7,5.5\n2,9,12\n", distances),
    "d.pdb": ("".join(ATOM.format(k, name, 3.8 * k) for k, name in enumerate(["ALA", "CYS", "ASP", "GLU"])), distances),
    "contacts.csv": ("i,j,day,minutes\n1,2,0,30\n2,3,4,5.5\n", risks),
    "dated.csv": ("i,j,time\na,b,2024-03-14 09:30:00\nb,c,2024-03-18 2:05 pm\n", risks),
    "tests.csv": ("person,day,result\n1,2,positive\n3,4,S\n", lambda path: risks(CONTACTS, path)),
    "contacts.dat": ("20 1 2\n90000 2 3\n", lambda path: risks(path, contacts_format="sociopatterns")),
    "contacts.parquet": (saved(pl.DataFrame(CONTACTS).write_parquet), risks),
    "disease.toml": (
        "infectivity = {mean = 6, sd = 2.5, scale = 0.25}\nsurvival = [1, 0.5, 0]\nfalse_negative = 0.1\n",
        lambda path: epidemic.risk(CONTACTS, None, epidemic.Disease.read(path)).state(),
    ),
    "world.toml": (
        "infectious_rate = 5\nwork_contacts = [4, 3, 2]\nrandom_contacts_sd = [2, 4, 3]\n"
        "time_to_recover = {mean = 12, sd = 5}\nhousehold_shares = [1, 2, 1, 1, 0, 0]\n",
        simulated,
    ),
}


def damaged(content, rng):
    is_text = isinstance(content, str)
    pieces = re.findall(r"[\w.]+|\W", content) if is_text else [bytes([byte]) for byte in content]
    for _ in range(rng.choice([1, 1, 2, 4])):
        start, intruder = rng.randrange(len(pieces) + 1), rng.choice(INTRUDERS) if is_text else rng.randbytes(1)
        pieces[start : start + rng.choice([0, 1, 1, 1, 1, 3, len(pieces)])] = rng.choice(
            [[intruder], [intruder], [intruder], [], pieces[start : start + 4] * 2]
        )
    return "".join(pieces).encode() if is_text else b"".join(pieces)


@pytest.mark.parametrize("name", READERS)
def test_a_damaged_file_gives_numbers_or_our_error(name, tmp_path):
    (content, use), path, rng = READERS[name], tmp_path / name, random.Random(0)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    assert np.isfinite(use(path)).all()
    for _ in range(60):
        path.write_bytes(damaged(content, rng))
        with suppress(cavity.CavityError):
            assert np.isfinite(use(path)).all(), path.read_bytes()
