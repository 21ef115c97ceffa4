"""Write the bundled examples. All are made up, like clinic.bif and patients.csv, which are typed."""

from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse

import cavity
from cavity import epidemic, generators

HERE = Path(__file__).parent


def glass():
    """A 14 x 14 spin glass, as an edge list."""
    rng = np.random.default_rng(14)
    J = generators.random_couplings(generators.lattice((14, 14)), 0.45, seed=rng)
    both = sparse.triu(J + sparse.diags_array(rng.normal(0, 0.2, 196))).tocoo()
    rows = "".join(f"{i},{j},{value:.3f}\n" for i, j, value in zip(both.row, both.col, both.data, strict=True))
    (HERE / "glass.csv").write_text("i,j,value\n" + rows)


def answers():
    """Each question is coupled to the next."""
    questions = ["stress", "worry", "insomnia", "fatigue", "apathy", "sadness"]
    spins = cavity.sample(cavity.ising(0.5 * generators.lattice((6,)), -0.2), 300)
    pl.DataFrame(np.array(["no", "yes"])[spins], questions).with_row_index("id", 1).write_csv(HERE / "answers.csv")


def family():
    """A hairpin of RNA: each of the first six columns mostly pairs with its mirror image."""
    rng = np.random.default_rng(0)
    bases = rng.integers(4, size=(150, 18))
    bases[:, :11:-1] = np.where(rng.random((150, 6)) < 0.85, 3 - bases[:, :6], bases[:, :11:-1])
    rows = np.array(list("ACGU"))[bases]
    (HERE / "family.fasta").write_text("".join(f">s{k}\n{''.join(row)}\n" for k, row in enumerate(rows, 1)))


def office():
    """Forty people for two weeks, of whom twelve are tested."""
    rng, first_day = np.random.default_rng(1), np.datetime64("2024-03-04")
    names, i = np.array([f"p{k:02}" for k in range(40)]), rng.integers(40, size=300)
    contacts = {"i": names[i], "j": names[(i + rng.integers(1, 6, 300)) % 40]}
    contacts |= {"date": first_day + np.sort(rng.integers(14, size=300)), "minutes": rng.integers(5, 90, 300)}
    truth = epidemic.outbreak(contacts, epidemic.Disease(seed_probability=0.08).scaled(6), seed=2)
    tested, days = rng.choice(40, 12, replace=False), np.sort(rng.integers(5, 14, 12))
    is_infected = [truth.state(int(day))[person] == 1 for person, day in zip(tested, days, strict=True)]
    tests = {"person": names[tested], "date": first_day + days, "result": np.where(is_infected, "positive", "negative")}
    pl.DataFrame(contacts).write_csv(HERE / "contacts.csv")
    pl.DataFrame(tests).write_csv(HERE / "tests.csv")


def survey():
    """A chain of four questions with 5, 4, 2 and 3 answers. At the second site, its first link is absent."""
    answers = {"worry": [1, 2, 3, 4, 5], "tired": ["never", "sometimes", "often", "always"]}
    answers |= {"smokes": ["no", "yes"], "work": ["office", "outdoors", "shifts"]}
    shared = [(["tired", "smokes"], [[6, 1], [4, 2], [2, 3], [1, 4]]), (["smokes", "work"], [[4, 1, 1], [1, 1, 3]])]
    trend, sites = np.exp(0.3 * np.outer(np.arange(5) - 2, np.arange(4) - 1.5)), []
    for seed, (site, table) in enumerate((("north", trend), ("south", trend**0))):
        states = cavity.sample(cavity.FactorGraph(answers, [*shared, (["worry", "tired"], table)]), 250, seed)
        columns = {name: np.array(each)[states[:, k]] for k, (name, each) in enumerate(answers.items())}
        sites.append(pl.DataFrame(columns).with_columns(site=pl.lit(site)))
    pl.concat(sites).write_csv(HERE / "survey.csv")


for write in (glass, answers, family, office, survey):
    write()
