"""exp and log in plain arithmetic, so that loops over them vectorise; libm's calls do not.

Both are good to a few units in the last place. Subnormal numbers count as zero.
"""

import math

import numpy as np

from cavity.numerics.arrays import Floats
from cavity.numerics.jit import inlined, inlined_in_order

_LOG2_HIGH = 6.93147180369123816490e-01
_LOG2_LOW = 1.90821492927058770002e-10
_INVERSE_LOG2 = 1 / math.log(2)
# Adding this rounds to an integer and leaves that integer in the low bits.
_ROUNDER = 1.5 * 2.0**52
_ROUNDER_BITS = int(np.float64(_ROUNDER).view(np.int64))
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_SMALLEST = float(np.finfo(np.float64).tiny)
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(12, -1, -1))
_ATANH_SERIES = tuple(1 / k for k in range(19, 0, -2))


@inlined_in_order
def exp(x: float) -> float:
    """e^x = 2^n e^r with |r| <= log(2) / 2, for x up to 709."""
    bounded = -708.0 if x < -708.0 else x
    shifted = bounded * _INVERSE_LOG2 + _ROUNDER
    n = shifted - _ROUNDER
    r = bounded - n * _LOG2_HIGH - n * _LOG2_LOW
    series = 0.0
    for coefficient in _EXP_SERIES:
        series = series * r + coefficient
    power = np.int64((np.float64(shifted).view(np.int64) + 1023) << 52).view(np.float64)
    return 0.0 if x < -708.0 else series * power


@inlined_in_order
def log(x: float) -> float:
    """log x = n log 2 + 2 atanh((m - 1) / (m + 1)) for x = 2^n m, with m near 1."""
    bits = np.float64(x).view(np.int64)
    exponent = (bits - _ROOT_HALF_BITS) >> 52
    m = np.int64(bits - (exponent << 52)).view(np.float64)
    n = np.int64(exponent + _ROUNDER_BITS).view(np.float64) - _ROUNDER
    ratio = (m - 1.0) / (m + 1.0)
    series = 0.0
    for coefficient in _ATANH_SERIES:
        series = series * (ratio * ratio) + coefficient
    value: float = n * _LOG2_HIGH + (2.0 * ratio * series + n * _LOG2_LOW)
    value = value if x < np.inf else x
    return -np.inf if x < _SMALLEST else value


@inlined
def largest(values: Floats) -> float:
    top = -np.inf
    for k in range(len(values)):
        top = values[k] if values[k] > top else top
    return top


@inlined
def normalise(values: Floats) -> float:
    """Scale `values` to sum to 1; return what they summed to."""
    total = 0.0
    for k in range(len(values)):
        total += values[k]
    scale = 1.0 / total
    for k in range(len(values)):
        values[k] *= scale
    return total


@inlined
def softmax(log_weights: Floats, probabilities: Floats) -> float:
    """Normalise exp(log_weights) into `probabilities`; return the log of the normaliser."""
    top = largest(log_weights)
    for k in range(len(log_weights)):
        probabilities[k] = exp(log_weights[k] - top)
    return top + log(normalise(probabilities))
