import numpy as np
import pytest

import cavity
from cavity import generators
from cavity.methods import Approx, Auto
from cavity.numerics import budget
from tests.models import glass, with_random_tables
from tests.oracle import mean_error

TRIPLES = [np.random.default_rng(k).choice(24, 3, replace=False).tolist() for k in range(24)]


@pytest.mark.parametrize(
    ("model", "most"),
    [
        (glass(10, 0.5), 1e-6),
        (generators.spin_glass(generators.random_regular(40, 3), 0.5, 0.2), 1e-4),
        (generators.spin_glass(generators.fully_connected(16), 0.15, 0.2), 5e-4),
        (with_random_tables([2] * 24, TRIPLES, 0.5), 1e-3),
        # Message passing settles in one of two phases here.
        (cavity.ising(0.8 * generators.lattice((10, 10)), 0.003), 3e-3),
        (cavity.ising(0.2 * generators.fully_connected(16), 0.02), 3e-3),
    ],
)
def test_accurate_and_knows_it(model, most, monkeypatch):
    exact = cavity.infer(model, "exact")
    result = cavity.infer(model, Approx(seconds=30, target=1e-3))
    error = mean_error(result.marginals, exact.marginals)
    assert error < most
    assert error / 5 - 1e-6 < result.error_estimate < max(100 * error, 1e-6)
    assert result.log_z == pytest.approx(exact.log_z, abs=0.15)


def test_at_zero_field_it_chooses_by_the_factors():
    model = glass(10, 0.5, 0.0)
    result, exact = cavity.infer(model, "approx"), cavity.infer(model, "exact")
    error = np.abs(result.correlations.array - exact.correlations.array).mean() / 4
    assert error / 5 < result.factor_error_estimate < 1e-5
    assert error < 1e-6


def test_auto_is_exact_while_it_can_be():
    assert cavity.infer(glass(8)).method == "exact"
    result = cavity.infer(glass(8), Auto(max_entries=100))
    assert (result.method, result.details) == ("cvm-lr", "regions: windows")


def test_a_small_budget_stops_lower_on_the_ladder():
    assert cavity.infer(glass(60), Approx(seconds=1)).method == "bethe-lr"


def test_a_memory_budget_leaves_out_what_does_not_fit():
    assert cavity.infer(glass(12), Approx(max_memory=2e6)).details == ""


def test_work_past_its_deadline_stops(monkeypatch):
    ticks = iter(range(10**6))
    monkeypatch.setattr(budget, "clock", lambda: next(ticks))
    with pytest.raises(cavity.TooLarge, match="seconds"):
        cavity.infer(glass(12), Approx(seconds=2))
