"""The thresholds that decide spin flips. They are most of a sweep's work, so they are made in single precision."""

import math
from typing import NamedTuple

import numpy as np

from cavity.numerics.arrays import Floats, Ints
from cavity.numerics.jit import inlined_in_order, kernel
from cavity.numerics.lanes import WIDTH
from cavity.numerics.random import random_bits

# Few enough to stay in the first cache.
_SPINS = 128
_HALF, _ONE, _RANGE, _LOG_2 = map(np.float32, (0.5, 1, 2**31, math.log(2)))
_ROOT_HALF_BITS = np.float32(math.sqrt(0.5)).view(np.int32)
_ATANH_SERIES = tuple(np.float32(2 / k) for k in (7, 5, 3, 1))


class Noise(NamedTuple):
    """The first two share their memory, as do the last two."""

    bits: Ints
    halves: Ints
    singles: Floats
    thresholds: Floats
    """(spins, 8), of float32."""

    @classmethod
    def empty(cls) -> Noise:
        bits, singles = np.empty(_SPINS * WIDTH // 2, np.uint64), np.empty(_SPINS * WIDTH, np.float32)
        return cls(bits, bits.view(np.int32), singles, singles.reshape(_SPINS, WIDTH))

    def __reduce__(self) -> tuple[object, tuple[()]]:
        """Copies of views would no longer share their memory."""
        return Noise.empty, ()


@kernel
def renew(noise: Noise, spins: int, is_heat_bath: bool, counter: int) -> None:
    """log u gives Metropolis's rule and log(u / (1 - u)) the heat bath's, for u uniform to 31 bits."""
    for k in range(spins * WIDTH // 2):
        noise.bits[k] = random_bits(counter + k)
    for k in range(spins * WIDTH):
        whole = np.int32(noise.halves[k] & 0x7FFFFFFF)
        rest = np.float32(np.int32(0x7FFFFFFF - whole)) + _HALF if is_heat_bath else _RANGE
        noise.singles[k] = _log((np.float32(whole) + _HALF) / rest)


@inlined_in_order
def _log(x: np.float32) -> np.float32:
    """As `elementary.log`, to seven digits."""
    bits = np.float32(x).view(np.int32)
    exponent = np.int32(np.int32(bits - _ROOT_HALF_BITS) >> 23)
    m = np.int32(bits - (exponent << 23)).view(np.float32)
    ratio, series = (m - _ONE) / (m + _ONE), _ATANH_SERIES[0]
    for coefficient in _ATANH_SERIES[1:]:
        series = series * (ratio * ratio) + coefficient
    return np.float32(exponent) * _LOG_2 + ratio * series
