import itertools
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.stats import chisquare
from sklearn.linear_model import LogisticRegression

import cavity
from cavity.learning.potts.counts import sequence_weights
from cavity.model.alignment import PROTEIN, RNA
from tests.models import DATA, needs_data
from tests.oracle import Enumeration

PLANTED = {(1, 9), (3, 14), (6, 12)}


def family(alphabet=RNA, count=400, length=16, seed=0):
    rng = np.random.default_rng(seed)
    codes = rng.integers(len(alphabet), size=(count, length))
    for i, j in PLANTED if length >= 14 else {(1, 2)}:
        codes[:, j - 1] = np.where(rng.random(count) < 0.6, (codes[:, i - 1] + 1) % len(alphabet), codes[:, j - 1])
    return ["".join(alphabet[code] for code in row) for row in codes]


def one_hot(fit):
    return np.eye(len(fit.alignment.alphabet))[fit.alignment.codes]


@pytest.mark.parametrize(("count", "length"), [(3, 5), (700, 65), (1100, 130)])
def test_weights_count_neighbours(count, length):
    rng = np.random.default_rng(0)
    codes = np.where(rng.random((count, length)) < 0.11, rng.integers(21, size=(count, length)), 20).astype(np.uint8)
    neighbours = [np.sum(5 * (codes == row).sum(axis=1) >= 4 * length) for row in codes]
    np.testing.assert_allclose(1 / sequence_weights(codes, 0.8), neighbours)


@pytest.mark.parametrize("alphabet", [RNA, PROTEIN])
@pytest.mark.parametrize("method", ["auto", "mf", "loop-corrected", "pseudolikelihood"])
@pytest.mark.parametrize("score", ["auto", "di"])
def test_planted_pairs_come_first(alphabet, method, score):
    contacts = cavity.learn_potts(family(alphabet), method).contacts(score)
    assert {(i, j) for i, j, _ in contacts[:3]} == PLANTED
    assert len(contacts) == 16 * 15 // 2


@pytest.mark.parametrize("pseudocount", [0.5, 0.01])
def test_mean_field_is_minus_the_inverse_covariance(pseudocount):
    fit = cavity.learn_potts(family(), "mf", identity=1, pseudocount=pseudocount)
    x = one_hot(fit)
    sites = (1 - pseudocount) * x.mean(axis=0) + pseudocount / 5
    pairs = (1 - pseudocount) * np.einsum("nia,njb->iajb", x, x) / len(x) + pseudocount / 25
    pairs[range(16), :, range(16)] = sites[:, None] * np.eye(5)
    inverse = np.linalg.inv((pairs - np.multiply.outer(sites, sites))[:, 1:, :, 1:].reshape(64, 64)).reshape(
        16, 4, 16, 4
    )
    inverse[range(16), :, range(16)] = 0
    np.testing.assert_allclose(fit.J[:, :, 1:, 1:], -inverse.transpose(0, 2, 1, 3), atol=1e-4)
    fields = np.exp(fit.h + np.einsum("ijab,jb->ia", fit.J, sites))
    np.testing.assert_allclose(fields / fields.sum(axis=1, keepdims=True), sites, atol=1e-5)


def test_the_whole_loop_correction_is_exact_for_two_columns():
    fit = cavity.learn_potts(family(length=2), "loop-corrected", identity=1, correction=1)
    x, weights = one_hot(fit), sequence_weights(fit.alignment.codes, 1)
    logs = np.log(0.5 * (x[:, 0].T * weights) @ x[:, 1] / weights.sum() + 0.5 / 25)
    np.testing.assert_allclose(fit.J[0, 1], logs - logs[:1] - logs[:, :1] + logs[0, 0], atol=1e-4)


def test_pseudolikelihood_is_softmax_regression():
    fit = cavity.learn_potts(family(length=30), "pseudolikelihood", identity=1, l2=2.0, tol=1e-5)
    x, expected = one_hot(fit), np.zeros_like(fit.J)
    for site in range(30):
        others = np.arange(30) != site
        regression = LogisticRegression(alpha=4, tol=1e-9, max_iter=2000)
        regression.fit(x[:, others].reshape(len(x), -1), fit.alignment.codes[:, site])
        expected[site, others] = regression.coef_.reshape(5, 29, 5).transpose(1, 0, 2)
    np.testing.assert_allclose(fit.J, (expected + expected.transpose(1, 0, 3, 2)) / 2, atol=1e-3)


def test_scores_mutations_and_the_model_agree():
    sequences = ["AAAAA", "AC-GU", *family(length=5)]
    fit, wild_type = cavity.learn_potts(sequences, focus="2"), sequences[1].replace("-", "")
    effects, base = fit.mutations(), fit.score(wild_type)[0]
    for site, (state, letter) in itertools.product(range(len(wild_type)), enumerate(RNA)):
        assert fit.score([wild_type[:site] + letter + wild_type[site + 1 :]]) - base == pytest.approx(
            effects[site, state], abs=1e-6
        )
    assert cavity.infer(
        fit.model, evidence=dict(zip(fit.model.variables, wild_type, strict=True))
    ).log_z == pytest.approx(base)
    with pytest.raises(cavity.InputError, match="Sequence 2"):
        fit.score([wild_type, "A"])


def test_an_alignment_that_cannot_fit_is_refused_with_the_figure():
    with pytest.raises(cavity.TooLarge, match=r"40,000 columns needs 9.17e\+03 GB"):
        cavity.learn_potts(["MK" * 20_000] * 2)


@needs_data
@pytest.mark.parametrize(
    ("name", "focus", "mean_field", "plmc"),
    [
        ("DHFR.a2m", "DYR_ECOLI", 0.91, 0.93),
        ("PF00014.fasta.gz", None, 0.98, 0.96),
        ("RF00167.fasta", None, 0.70, 0.63),
    ],
)
def test_published_precisions(name, focus, mean_field, plmc):
    alignment = cavity.read_alignment(DATA / "alignments" / name, focus)
    distances = cavity.read_distances(DATA / "alignments" / f"{name.partition('.')[0]}.contacts.csv", alignment)
    assert cavity.learn_potts(alignment, "mf").precision(distances) == pytest.approx(mean_field, abs=0.005)
    assert cavity.learn_potts(alignment).precision(distances) >= plmc


def related(count=300, length=40, seed=0):
    """Proteins that each differ from the first at about a third of their places."""
    rng = np.random.default_rng(seed)
    codes = rng.integers(1, 21, size=(count, length))
    return ["".join(PROTEIN[code] for code in row) for row in np.where(rng.random(codes.shape) < 0.35, codes, codes[0])]


def paired(count=400):
    """The third residue of a protein of 8 goes with the second nucleotide of an RNA of 6."""
    rng = np.random.default_rng(0)
    protein, rna = rng.integers(1, 21, size=(count, 8)), rng.integers(1, 5, size=(count, 6))
    rna[:, 1] = 1 + protein[:, 2] % 4
    return {
        name: ["".join(letters[code] for code in row) for row in codes]
        for name, letters, codes in (("protein", PROTEIN, protein), ("rna", RNA, rna))
    }


def test_smoothing_lifts_the_pairs_beside_a_contact_but_not_across_an_insert():
    rows = [row[:3] + "a" + row[3:] for row in family()]
    fit = cavity.learn_potts(["ACGaUACGUACGUACGU", *rows], focus="1")
    plain, raised = fit.pair_scores("frobenius"), fit.pair_scores()
    assert (raised >= plain).all()
    assert raised[1, 13] > 0.25 * plain[2, 13] > raised[3, 13]


def test_mutants_score_as_their_sequences_do():
    wild_type = (sequences := related())[0]
    fit = cavity.learn_potts({f"s{k}/11-50": each for k, each in enumerate(sequences)}, focus="s0")
    mutants, spelled = ["WT"], [wild_type]
    for places in ([3], [0, 39], [20, 5, 7]):
        mutants.append(":".join(f"{wild_type[k]}{k + 11}W" for k in places))
        spelled.append("".join("W" if k in places else letter for k, letter in enumerate(wild_type)))
    np.testing.assert_allclose(fit.effects(mutants), fit.score(spelled) - fit.score(wild_type), atol=1e-5)
    np.testing.assert_array_equal(fit.score(mutants), fit.score(spelled))
    assert fit.effects([mutants[1], "A5G", f"{wild_type[0]}11*"], strict=False).mask.tolist() == [False, True, True]
    other = "A" if wild_type[0] != "A" else "C"
    for mutant, complaint in (
        (f"{other}11W", "the focus has"),
        ("A5G", "no column"),
        (f"{mutants[1]}:{mutants[1]}", "once"),
        ("23G", "like A23G"),
    ):
        with pytest.raises(cavity.InputError, match=complaint):
            fit.effects(mutant)


def test_full_length_sequences_score_as_their_aligned_parts():
    rows = [f"{row[:20]}{'...' if k else 'gsg'}{row[20:]}" for k, row in enumerate(related())]
    fit, (first, second) = cavity.learn_potts(rows, focus="1"), related()[:2]
    mutant = f"W{first[1:19]}WW{first[21:]}"
    cases = {
        f"MKT{first[:20]}GSG{first[20:]}HHHHHH": first,
        f"MKT{mutant[:20]}GSG{mutant[20:]}": mutant,
        f"{first[:10]}{first[13:20]}GSG{first[20:]}AAAA": f"{first[:10]}---{first[13:]}",
        rows[1]: second,
    }
    np.testing.assert_allclose(fit.score(cases.keys()), fit.score(cases.values()))
    with pytest.raises(cavity.InputError, match="too unlike"):
        fit.score("P" * 70)


@pytest.mark.parametrize("temperature", [1, 0.5])
def test_drawn_sequences_follow_the_model(temperature):
    fit = cavity.learn_potts(family(length=3), identity=1, l2=10)
    truth = Enumeration(fit.model.at_beta(1 / temperature))
    counts = Counter(fit.sample(20_000, temperature=temperature, sweeps=30))
    found = [counts["".join(RNA[state] for state in states)] for states in truth.states]
    assert chisquare(found, 20_000 * truth.probabilities).pvalue > 1e-3


@pytest.mark.parametrize(
    "form", [pd.DataFrame, pl.LazyFrame, dict, lambda chains: list(map("".join, zip(*chains.values(), strict=True)))]
)
def test_a_protein_with_its_rna(form):
    fit = cavity.learn_potts(form(paired()))
    assert fit.contacts(min_separation=10)[0][:2] == (3, 10)
    assert [(chain.kind, len(chain.columns)) for chain in fit.chains] == [("protein", 8), ("rna", 6)]
    assert fit.alignment.spelled(fit.alignment.codes[5]) == paired()["protein"][5] + paired()["rna"][5]
    assert all("U" not in each[:8] and set(each[8:]) <= set(RNA) for each in fit.sample(50, temperature=5))


def test_frames_of_one_chain():
    rows, names = family(), [f"s{k}" for k in range(400)]
    expected = cavity.learn_potts(dict(zip(names, rows, strict=True)), "mf", focus="s3").contacts()
    by_position = pd.DataFrame(list(map(list, rows)), index=names)
    for frame in (pl.DataFrame({"Name": names, "seq": rows}), pd.DataFrame({"seq": rows}, index=names), by_position):
        assert cavity.learn_potts(frame, "mf", focus="s3").contacts() == expected
    with pytest.raises(cavity.InputError, match="'weight'"):
        cavity.learn_potts(pl.DataFrame({"seq": rows, "weight": range(400)}))


def test_options_that_would_do_nothing_are_refused_and_a_fit_is_read_only():
    for method, option in (("mf", "l2"), ("mf", "tol"), ("auto", "correction")):
        with pytest.raises(cavity.InputError, match=option):
            cavity.learn_potts(family(), method, **{option: 0.1})
    fit = cavity.learn_potts(family(), "mf")
    assert not any(array.flags.writeable for array in (fit.J, fit.h, fit.frequencies, fit.alignment.codes))
