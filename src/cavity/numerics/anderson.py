"""Anderson acceleration: step to the mixture of recent iterates whose residuals cancel best."""

import numpy as np

from cavity.numerics.arrays import Floats

# Relative to each column's own length, so that the small recent columns are not drowned.
_RIDGE = 1e-10


class Anderson:
    """With f = step(x) - x and g = x + (1 - damping) f, propose g - dG c where c minimises |f - dF c|.

    dF and dG hold the last `depth` differences of f and g. Depth 0 is plain damped iteration.
    """

    def __init__(self, size: int, depth: int, damping: float, only_forwards: bool = False) -> None:
        self._damping, self._only_forwards = damping, only_forwards
        self._residual_steps = np.empty((depth, size))
        self._target_steps = np.empty((depth, size))
        self._gram = np.zeros((depth, depth))
        self._overlaps = np.zeros(depth)
        self.forget()

    def forget(self) -> None:
        self._previous: tuple[Floats, Floats] | None = None
        self._stored = 0

    def propose(self, state: Floats, image: Floats) -> Floats:
        residual = image - state
        target = image - self._damping * residual if self._damping else image
        previous, self._previous = self._previous, (residual, target)
        depth = len(self._overlaps)
        if previous is None or depth == 0:
            return target

        slot = self._stored % depth
        self._stored += 1
        used = min(self._stored, depth)
        newest = np.subtract(residual, previous[0], out=self._residual_steps[slot])
        np.subtract(target, previous[1], out=self._target_steps[slot])
        products = self._residual_steps[:used] @ newest
        self._gram[slot, :used] = self._gram[:used, slot] = products
        # f grew by the newest column, so its overlaps follow without another pass over the history.
        self._overlaps[:used] += products
        self._overlaps[slot] = newest @ residual

        gram = self._gram[:used, :used]
        ridge = np.diag(_RIDGE * gram.diagonal() + 1e-300)
        proposal = target - np.linalg.solve(gram + ridge, self._overlaps[:used]) @ self._target_steps[:used]
        if self._only_forwards and (proposal - state) @ residual < 0:
            self.forget()
            return target
        return proposal
