"""What people receive through a day's contacts."""

import numpy as np

from cavity.numerics.arrays import Floats, Ints
from cavity.numerics.jit import kernel


def exposure(pairs: Ints, weights: Floats, emissions: Floats) -> Floats:
    """For each person, the sum over their contacts of the weight times what the other emits.

    A contact has one weight, or a row with one for each way.
    """
    received = np.zeros(len(emissions))
    _add(pairs, weights.reshape(len(weights), weights.ndim), emissions, received)
    return received


@kernel
def _add(pairs: Ints, weights: Floats, emissions: Floats, received: Floats) -> None:
    for k in range(len(weights)):
        first, second = np.uint64(pairs[k, 0]), np.uint64(pairs[k, 1])
        if emissions[first] + emissions[second] > 0:
            received[first] += weights[k, -1] * emissions[second]
            received[second] += weights[k, 0] * emissions[first]
