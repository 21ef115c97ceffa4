import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import brentq

import cavity
from cavity import generators
from cavity.inference.propagation.tables import TableMessages
from cavity.inference.regions.graph import RegionGraph
from cavity.methods import BP
from tests.models import glass, potts_glass


def test_the_bethe_lattice_ferromagnet():
    coupling, field, degree = 0.7, 0.05, 3

    def message(cavity_field):
        return np.arctanh(np.tanh(coupling) * np.tanh(cavity_field))

    cavity_field = brentq(lambda x: field + (degree - 1) * message(x) - x, 0.1, 10)
    result = cavity.infer(cavity.ising(coupling * generators.random_regular(50, degree), field), "bp", tol=1e-12)
    np.testing.assert_allclose(result.magnetizations, np.tanh(field + degree * message(cavity_field)))


@pytest.mark.parametrize("model", [glass(6), potts_glass(generators.lattice((4, 4)), states=8)])
def test_log_z_has_the_energy_as_its_derivative(model):
    step = 1e-4
    above, below = (cavity.infer(model.at_beta(1 + shift), "bp", tol=1e-12).log_z for shift in (step, -step))
    assert (above - below) / (2 * step) == pytest.approx(-cavity.infer(model, "bp").energy, rel=1e-6)


@pytest.mark.parametrize("model", [glass(6, 0.4), potts_glass(generators.lattice((4, 5)))])
@pytest.mark.parametrize("method", ["bp", "dc", "bethe-lr"])
def test_the_pair_kernels_equal_the_general_ones(method, model, monkeypatch):
    special = cavity.infer(model, method, tol=1e-11)
    assert special.solved.solution.restart.kernel is not TableMessages
    monkeypatch.setattr(RegionGraph, "is_pairwise_bethe", False)
    general = cavity.infer(model, method, tol=1e-11)
    assert general.solved.solution.restart.kernel is TableMessages
    np.testing.assert_allclose(general.factor_marginals.flat.values, special.factor_marginals.flat.values, atol=1e-9)
    assert general.log_z == pytest.approx(special.log_z, abs=1e-8)


def test_a_hub_whose_product_of_messages_overflows():
    leaves = 3000
    J = np.zeros((leaves + 1, leaves + 1))
    J[0, 1:] = J[1:, 0] = 2.0
    h = np.append(0.3, np.repeat([2.0, -2.0], leaves // 2))
    assert cavity.infer(cavity.ising(J, h), "bp").magnetizations[0] == pytest.approx(np.tanh(0.3), abs=1e-7)


def test_a_sweep_in_blocks_solves_a_large_model():
    # Disjoint copies of one small lattice must all get its answer.
    small = generators.random_couplings(generators.lattice((5, 5)), 0.4)
    h = np.random.default_rng(0).normal(0, 0.3, 25)
    copies = cavity.ising(sparse.kron(small, sparse.eye_array(2000)), np.repeat(h, 2000))
    expected = cavity.infer(cavity.ising(small, h), "bp").magnetizations
    np.testing.assert_allclose(cavity.infer(copies, "bp").magnetizations, np.repeat(expected, 2000), atol=1e-7)


def test_damping_keeps_the_fixed_point():
    model = potts_glass(generators.lattice((4, 4)))
    damped, plain = cavity.infer(model, BP(damping=0.6)), cavity.infer(model, "bp")
    assert damped.iterations > plain.iterations
    np.testing.assert_allclose(damped.marginals, plain.marginals, atol=1e-6)


def test_missing_the_tolerance_is_an_error_that_holds_the_last_iterate():
    with pytest.raises(cavity.NotConverged, match="strict=False") as caught:
        cavity.infer(glass(6), "bp", max_iterations=2)
    lenient = cavity.infer(glass(6), "bp", max_iterations=2, strict=False)
    assert not lenient.converged
    np.testing.assert_array_equal(caught.value.result.marginals, lenient.marginals)
