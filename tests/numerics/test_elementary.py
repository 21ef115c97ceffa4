import numba
import numpy as np

from cavity.numerics.elementary import exp, log


@numba.njit
def both(values):
    return np.array([exp(value) for value in values]), np.array([log(np.exp(value)) for value in values])


def test_exp_and_log_equal_numpys():
    values = np.append(np.random.default_rng(0).uniform(-700, 700, 5000), [0, 1e-9, -np.inf])
    exps, logs = both(values)
    np.testing.assert_allclose(exps, np.exp(values), rtol=1e-15)
    np.testing.assert_allclose(logs, values, rtol=1e-15, atol=1e-15)
