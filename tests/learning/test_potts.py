import itertools

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import cavity
from cavity.learning.potts.counts import sequence_weights
from cavity.model.alignment import PROTEIN, RNA
from tests.models import DATA, needs_data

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
