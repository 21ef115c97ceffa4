"""Published answers, and the errors of an independent prototype on the generated suite."""

import math

import numpy as np
import pytest

import cavity
from benchmarks.accuracy import LIBDAI_ON_SUITE
from cavity.methods import DC, BetheLR
from tests.models import DATA, needs_data
from tests.oracle import assert_exact, mean_error

pytestmark = needs_data

# The errors of bp, dc and bethe-lr, and the eta of the last two.
BETHE_ERRORS = {
    "glass-0.3": (4.8e-4, 2.5e-5, 2.3e-5, 1),
    "glass-0.5": (3.0e-3, 5.2e-4, 6.5e-4, 1),
    "glass-0.8": (1.4e-2, 2.9e-3, 3.0e-3, 0.9),
    "ferro-0.3": (6.9e-3, 4.9e-4, 3.4e-4, 1),
    "ferro-0.4": (1.5e-1, 4.8e-2, 2.7e-2, 0.9),
    "strong-fields": (1.9e-3, 2.9e-4, 1.3e-4, 1),
    "random-regular": (9.5e-3, 3.4e-4, 2.3e-4, 1),
    "cubic": (1.2e-3, 4.0e-5, 3.0e-5, 1),
    "triangular": (4.6e-3, 8.0e-5, 8.4e-5, 1),
    "potts-glass": (2.2e-3, 7.4e-4, 1.5e-4, 1),
    "potts-ferro": (2.1e-3, 7.6e-4, 1.9e-4, 1),
    "complete": (4.3e-3, 9.9e-4, 1.0e-3, 1),
    "3-sat": (2.2e-2, 2.1e-2, 2.1e-2, 0.8),
}
# The errors of cvm, cvm-dc and cvm-lr.
CVM_ERRORS = {
    "glass-0.3": (3.1e-6, 1.8e-7, 8.4e-8),
    "glass-0.5": (9.9e-5, 1.0e-5, 4.7e-6),
    "glass-0.8": (1.1e-3, 3.5e-4, 2.3e-4),
    "ferro-0.3": (7.6e-5, 3.3e-6, 4.1e-6),
    "ferro-0.4": (3.2e-3, 1.6e-4, 2.4e-4),
    "strong-fields": (1.7e-5, 5.1e-6, 1.3e-6),
    "random-regular": (5.9e-3, 1.0e-4, 1.5e-4),
    "triangular": (3.6e-5, 3.4e-6, 3.4e-6),
    "potts-glass": (6.6e-6, 2.4e-6, 1.0e-6),
    "potts-ferro": (1.4e-5, 4.8e-6, 1.1e-6),
    "3-sat": (1.2e-2, 7.5e-3, 6.9e-3),
}
OTHER_ERRORS = [
    ("cubic", "cvm", 4.0e-5),
    ("cubic", "cvm-lr", 1.3e-6),
    ("cubic", "lcbp", 7.5e-6),
    ("glass-0.5", "lcbp", 5.2e-5),
    ("random-regular", "lcbp", 3.1e-4),
    ("random-regular", "lcbp-lr", 6.4e-6),
]
# The linkage models take too long for a test; the benchmarks run them.
COMPETITION = sorted(path.stem for path in DATA.glob("uai/*.MAR") if not path.name.startswith("linkage"))


def suite_error(name, method):
    path = DATA / "suite" / f"{name}.uai"
    return mean_error(cavity.infer(cavity.read(path), method).marginals, cavity.read_marginals(f"{path}.MAR"))


@pytest.mark.parametrize("name", BETHE_ERRORS)
def test_the_bethe_columns_of_the_accuracy_table(name):
    *expected, eta = BETHE_ERRORS[name]
    errors = [suite_error(name, method) for method in ("bp", DC(eta=eta), BetheLR(eta=eta))]
    assert errors == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize("name", CVM_ERRORS)
def test_the_cvm_columns_of_the_accuracy_table(name):
    errors = [suite_error(name, method) for method in ("cvm", "cvm-dc", "cvm-lr")]
    assert errors == pytest.approx(CVM_ERRORS[name], rel=0.05)


@pytest.mark.parametrize(("name", "method", "error"), OTHER_ERRORS)
def test_the_other_published_errors(name, method, error):
    assert suite_error(name, method) == pytest.approx(error, rel=0.05)


@pytest.mark.parametrize("name", ["glass-0.8", "random-regular", "potts-glass", "complete"])
def test_approx_beats_libdai(name):
    assert suite_error(name, "approx") < LIBDAI_ON_SUITE[name][0] / 2


@pytest.mark.parametrize("name", COMPETITION)
def test_competition_models_with_default_settings(name):
    path = DATA / "uai" / name
    result = cavity.infer(cavity.read(path, evidence=f"{path}.evid"))
    np.testing.assert_allclose(
        result.marginals.flat.values, np.concatenate(cavity.read_marginals(f"{path}.MAR")), atol=1e-5, rtol=0
    )
    assert result.log_z == pytest.approx(cavity.read_log_z(f"{path}.PR"), rel=1e-5, abs=1e-4)


def test_satlib_formulas():
    assert math.exp(cavity.infer(cavity.read(DATA / "cnf" / "uf20-01.cnf")).log_z) == pytest.approx(8)
    for method in ("auto", "bp"):
        with pytest.raises(cavity.Infeasible):
            cavity.infer(cavity.read(DATA / "cnf" / "uuf50-01.cnf"), method)


def test_libdai_files():
    alarm = cavity.infer(cavity.read(DATA / "fg" / "alarm.fg"))
    # A Bayesian network has Z = 1, here to the few digits of its tables; hypovolemia has the prior 0.2.
    assert alarm.log_z == pytest.approx(0, abs=1e-3)
    np.testing.assert_allclose(alarm.marginals[3], [0.2, 0.8])
    for name in ("testfast.fg", "zeroes1.fg"):
        assert_exact(cavity.infer(cavity.read(DATA / "fg" / name)))
