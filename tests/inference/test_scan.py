import numpy as np
import pytest

import cavity
from benchmarks import wide_models
from cavity import generators
from cavity.inference import scan as scanning
from cavity.inference.scan import scan
from cavity.model.scan import QUANTITIES
from cavity.numerics import threads
from tests.models import TREES, glass, random_model
from tests.oracle import Enumeration

BETAS = [0.7, 0.0, 1.5, 0.2, 0.7]
SMALL = {
    "spins": glass(3, 0.6, 0.3),
    "evidence": glass(3, 0.6, 0.3).given({0: 1, 4: [5, 0.5]}),
    "potts": cavity.potts(generators.lattice((2, 3)), [0.2, 0, 0]).given({1: [0, 1, 2]}),
    "mixed": random_model(4),
    "zeros": TREES["equality constraints"],
}


def by_definition(model, beta):
    """From the joint distribution at beta."""
    truth, size, states = Enumeration(model.at_beta(beta)), len(model.variables), max(model.cardinalities)
    possible = truth.probabilities > 0
    p, joint = truth.probabilities[possible], truth.states[possible]
    energies = -Enumeration(cavity.FactorGraph(model.variables, model.tables)).log_weights[possible]
    shares = np.array([(joint == state).mean(axis=1) for state in range(states)])
    m = abs(shares[1] - shares[0]) if states == 2 else np.sqrt(abs(states * (shares**2).sum(0) - 1) / (states - 1))
    return [
        truth.log_z,
        p @ energies / size,
        -p @ np.log(p) / size,
        beta**2 * (p @ energies**2 - (p @ energies) ** 2) / size,
        p @ m,
        beta * size * (p @ m**2 - (p @ m) ** 2),
        1 - p @ m**4 / (3 * (p @ m**2) ** 2),
    ]


@pytest.mark.parametrize("model", [*SMALL.values(), TREES["all observed"]], ids=[*SMALL, "all observed"])
def test_small_models_are_exact_in_the_order_asked(model):
    table = scan(model, BETAS)
    assert table["beta"].tolist() == BETAS
    assert not table.errors.any()
    np.testing.assert_allclose(table.values, [by_definition(model, beta) for beta in BETAS], atol=1e-7)


@pytest.mark.parametrize("name", SMALL)
def test_annealing_finds_the_same_within_its_errors(name, monkeypatch):
    exact = scan(SMALL[name], BETAS)
    monkeypatch.setattr(scanning, "_MOST_ENUMERATED", 1)
    table = scan(SMALL[name], BETAS, work=1e8)
    assert table.method == "annealing"
    assert (np.abs(table.values - exact.values) <= 5 * table.errors + 1e-6).all()
    assert table.errors.max() < 0.05


def test_a_torus_has_the_specific_heat_of_kaufman():
    betas = [0.3, 0.42, 0.44, 0.46, 0.6]
    table = scan(cavity.ising(generators.lattice((12, 12), periodic=True)), betas, target=0.01)
    log_z, energy, heat = np.transpose([wide_models.torus_thermodynamics(12, beta) for beta in betas])
    np.testing.assert_allclose(table["specific_heat"], heat, rtol=0.03)
    assert (abs(table["energy"] - energy) < 4 * table["energy_error"]).all()
    assert (abs(table["log_z"] - log_z) < 4 * table["log_z_error"]).all()
    assert table["binder"][2] == pytest.approx(0.61, abs=0.01)


def test_a_large_ferromagnet_needs_no_precise_log_z():
    table = scan(cavity.ising(generators.lattice((40, 40), periodic=True)), [0.3, 0.6], work=1e9)
    log_z, energy, _ = np.transpose([wide_models.torus_thermodynamics(40, beta) for beta in table.betas])
    assert (abs(table["energy"] - energy) < 4 * table["energy_error"]).all()
    assert (abs(table["log_z"] - log_z) < 4 * table["log_z_error"]).all()


def test_a_frozen_glass_is_reported():
    with pytest.raises(cavity.NotConverged, match="beta = 5") as raised:
        scan(glass(16, 1.0), [0.1, 5], work=1e8)
    assert not raised.value.result.converged


def test_the_table_has_every_column_and_threads_change_no_bit(monkeypatch):
    frames = []
    for count in (1, 2):
        monkeypatch.setattr(threads, "THREADS", count)
        frames.append(scan(glass(6), [0.5, 1], work=5e7).to_polars())
    assert frames[0].equals(frames[1])
    assert frames[0].columns == ["beta", *(name + end for name in QUANTITIES for end in ("", "_error"))]


@pytest.mark.parametrize("betas", [[], [-0.1], [np.nan], [[0.1, 0.2]], "hot", [1e200]])
def test_bad_betas(betas):
    with pytest.raises(cavity.InputError):
        scan(glass(3), betas)
