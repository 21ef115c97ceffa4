"""Random numbers for kernels. Each is a hash of a counter, so that loops over them vectorise."""

import numpy as np

from cavity.numerics.jit import inlined_in_order

_ONE_BITS = np.uint64(0x3FF0000000000000)


@inlined_in_order
def uniform(counter: int) -> float:
    """SplitMix64's output at this place in its sequence, strictly between 0 and 1."""
    bits = np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return np.uint64(_ONE_BITS | (bits >> np.uint64(12)) | np.uint64(1)).view(np.float64) - 1.0
