import numpy as np
import pytest
from scipy import sparse

from cavity import TooLarge, generators
from cavity.numerics.gaussian import NotPositiveDefinite, SparseGaussian

GRAPHS = {
    "one variable": generators.lattice([1]),
    "chain": generators.lattice([50]),
    "lattice": generators.lattice((20, 20)),
    "disconnected": generators.lattice((15, 15), dilution=0.6),
    "cubic, on threads": generators.lattice((13, 13, 13)),
    "random": generators.erdos_renyi(400, 6),
    "hub": sparse.block_array([[None, np.ones((1, 300))], [np.ones((300, 1)), None]]),
    "dense": generators.fully_connected(40),
}


def precision_on(graph):
    couplings = generators.random_couplings(graph)
    return sparse.tril(couplings + sparse.diags_array(abs(couplings).sum(axis=1) + 0.1)).tocoo()


def gaussian_for(lower, **limits):
    return SparseGaussian(lower.shape[0], lower.row.astype(np.int64), lower.col.astype(np.int64), **limits)


@pytest.mark.parametrize("name", GRAPHS)
def test_equals_dense_algebra(name):
    lower = precision_on(GRAPHS[name])
    dense = (lower + sparse.tril(lower, -1).T).toarray()
    factor, inverse = gaussian_for(lower).factor(lower.data), np.linalg.inv(dense)
    vector = np.random.default_rng(0).normal(size=len(dense))
    assert factor.log_determinant == pytest.approx(np.linalg.slogdet(dense)[1])
    np.testing.assert_allclose(factor.solve(vector), inverse @ vector, atol=1e-10)
    np.testing.assert_allclose(factor.into_selected_inverse(), inverse[lower.row, lower.col], atol=1e-10)


@pytest.mark.parametrize("name", ["lattice", "dense"])
def test_an_indefinite_matrix_is_rejected(name):
    lower = precision_on(GRAPHS[name])
    with pytest.raises(NotPositiveDefinite):
        gaussian_for(lower).factor(np.where(lower.row == lower.col, 0.5, lower.data))


def test_the_cost_is_known_first():
    with pytest.raises(TooLarge):
        gaussian_for(precision_on(GRAPHS["random"]), max_flops=1e4)
