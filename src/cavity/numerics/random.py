"""Random numbers for kernels. Each is a hash of a counter, so that loops over them vectorise."""

import numpy as np

from cavity.numerics.jit import inlined_in_order

ONE_BITS = 0x3FF0000000000000
SPLITMIX_STEP = 0x9E3779B97F4A7C15 - 2**64
SPLITMIX_ROUNDS = ((30, 0xBF58476D1CE4E5B9 - 2**64), (27, 0x94D049BB133111EB - 2**64))


@inlined_in_order
def random_bits(counter: int) -> np.uint64:
    """SplitMix64's output at this place in its sequence."""
    bits = np.uint64(counter) * np.uint64(SPLITMIX_STEP)
    for shift, multiplier in SPLITMIX_ROUNDS:
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(multiplier)
    return bits ^ (bits >> np.uint64(31))


@inlined_in_order
def uniform(counter: int) -> float:
    """Strictly between 0 and 1."""
    bits = random_bits(counter)
    return np.uint64(np.uint64(ONE_BITS) | (bits >> np.uint64(12)) | np.uint64(1)).view(np.float64) - 1.0
