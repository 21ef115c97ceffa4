import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cavity
from cavity import generators
from cavity.inference.guided.checked import draw_checked
from cavity.inference.guided.particles import draw_batch
from cavity.inference.mini_bucket import tightened
from cavity.inference.reduction import pruned, reduced
from cavity.methods import Guided
from tests.models import latin_squares, random_model
from tests.oracle import Enumeration, mean_error


@pytest.mark.parametrize("seed", range(4))
def test_errors_are_as_stated(seed):
    model = generators.random_sat(24, 75, seed=seed)
    exact, result = cavity.infer(model), cavity.infer(model, Guided(max_entries=8, target=3e-3))
    assert mean_error(result.marginals, exact.marginals) < 3 * result.error_estimate < 0.01
    assert abs(result.log_z - exact.log_z) < 4 * result.log_z_error
    assert exact.log_z <= result.log_z_bounds[1]


@pytest.mark.parametrize(("with_solver", "particles"), [(False, 30), (True, 3)])
def test_even_a_few_particles_count_without_bias(with_solver, particles):
    problem, rng = reduced(latin_squares(4)).problem, np.random.default_rng(0)
    tree = problem.structure.tree(np.arange(16), 16.0)
    arguments = tree, tightened(tree, problem, 2).numbers, particles, rng
    counts = np.exp(
        [(draw_checked(problem, *arguments) if with_solver else draw_batch(*arguments))[0] for _ in range(200)]
    )
    assert counts.mean() == pytest.approx(576, abs=4 * counts.std() / 200**0.5 + 1e-6)
    assert counts.std() < 576
    assert not with_solver or counts.min() > 0


@given(st.integers(0, 10**6))
def test_the_solver_leaves_just_the_possible_states(seed):
    model = random_model(seed, factors=12, zeros=0.2)
    truth = Enumeration(model)
    if truth.log_z == -np.inf:
        with pytest.raises(cavity.Infeasible):
            pruned(model, reduced(model))
        return
    counts = [np.count_nonzero(truth.marginal(label)) for label in model.variables]
    assert pruned(model, reduced(model)).problem.cardinalities.tolist() == [count for count in counts if count > 1]
