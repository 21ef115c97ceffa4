"""The typical size of each day's messages.

Undamped, the size of the whole epidemic can swing for hundreds of sweeps. Damping these few numbers stops that, and
leaves everything else to converge at full speed.
"""

import numpy as np

from cavity.epidemic.network import Network
from cavity.numerics.arrays import Floats
from cavity.numerics.jit import kernel

_MOST_SAMPLED, _LEAST_MESSAGE, _MOST_SHIFT = 20_000, 1e-30, 3.0


def levels_of(network: Network) -> Floats:
    """The mean log of a and of b on each day, over a fixed sample of the contacts."""
    sample = slice(None, None, 1 + len(network.days) // _MOST_SAMPLED)
    days, logs = network.days[sample], np.log(network.messages[sample].clip(_LEAST_MESSAGE))
    return np.column_stack([np.bincount(days, side) / np.bincount(days).clip(1) for side in logs.T]).ravel()


def set_levels(network: Network, levels: Floats) -> None:
    _scale(network, np.exp((levels - levels_of(network)).clip(-_MOST_SHIFT, _MOST_SHIFT)).reshape(-1, 2))


@kernel
def _scale(network: Network, factors: Floats) -> None:
    for contact in range(len(network.days)):
        for side in range(2):
            if network.days[contact] < len(factors) and network.messages[contact, side] < 1 / _LEAST_MESSAGE:
                network.messages[contact, side] *= factors[network.days[contact], side]
