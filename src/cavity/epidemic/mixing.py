"""Anderson acceleration of messages, in place and in their logs.

An outbreak that rests on a few first cases makes plain sweeps swing for ever. The driver's own acceleration would cure
that with fifteen copies of the messages. This keeps float32 differences, finds its coefficients on a sample, and
carries what it has learned over to the next rates.
"""

import numpy as np
from numpy.typing import NDArray

from cavity.numerics.arrays import Floats
from cavity.numerics.elementary import exp, log
from cavity.numerics.jit import kernel

_DEPTH, _MOST_SAMPLED, _RIDGE = 8, 20_000, 1e-6
BYTES_FOR_A_CONTACT = 2 * (8 + 4 * _DEPTH)
# Smaller messages vary wildly in their logs and hardly move a belief. Larger ones are near the end of float32.
_NEGLIGIBLE, _MOST_MESSAGE, _MOST_SHIFT = 1e-12, 1e30, 3.0


class Mixer:
    """With g the logs after a sweep and f their change in it, go on from g - dG c, where c minimises |f - dF c|."""

    def __init__(self, messages: Floats) -> None:
        self._messages, self._sample = messages.reshape(-1), messages[:: 1 + len(messages) // _MOST_SAMPLED]
        self._logs, self._log_steps = np.zeros(messages.size), np.zeros((_DEPTH, messages.size), np.float32)
        self._change_steps, self._stored = np.zeros((_DEPTH, self._sample.size)), 0
        self.restart()

    def restart(self, forgetting: bool = False) -> None:
        """After anything but a sweep has changed the rates or the messages."""
        self._before: Floats | None = None
        self._change: Floats | None = None
        self._stored *= not forgetting

    def mix(self) -> None:
        """Call this before each sweep."""
        if self._before is not None:
            change, slot = self._sampled() - self._before, -1
            if self._change is not None:
                slot, self._stored = self._stored % _DEPTH, self._stored + 1
                self._change_steps[slot] = change - self._change
            self._change, steps = change, self._change_steps[: self._stored]
            # Not BLAS, whose sums depend on its threads.
            gram, overlaps = np.einsum("ik,jk->ij", steps, steps), np.einsum("ik,k->i", steps, change)
            shares = np.zeros(_DEPTH, np.float32)
            shares[: len(steps)] = np.linalg.solve(gram + np.diag(_RIDGE * gram.diagonal() + 1e-300), overlaps)
            _mix(self._messages, self._logs, self._log_steps, slot, shares)
        self._before = self._sampled()

    def residual(self) -> float:
        """How far the last sweep moved the logs, on average and with their signs."""
        moves = self._sampled() - (0 if self._before is None else self._before)
        return float(abs(moves.reshape(-1, 2).sum(axis=0)).max() / max(len(self._sample), 1))

    def _sampled(self) -> Floats:
        return np.log(self._sample + np.float64(_NEGLIGIBLE)).ravel()


@kernel
def _mix(messages: Floats, logs: Floats, steps: NDArray[np.float32], slot: int, shares: NDArray[np.float32]) -> None:
    """Messages are scaled, so a zero stays zero."""
    newest = steps[slot]
    if slot >= 0:
        for k in range(len(logs)):
            value = log(messages[k] + _NEGLIGIBLE)
            newest[k], logs[k] = value - logs[k], value
    else:
        for k in range(len(logs)):
            logs[k] = log(messages[k] + _NEGLIGIBLE)
    for k in range(len(logs)):
        shift = np.float32(0)
        for earlier in range(_DEPTH):
            shift -= shares[earlier] * steps[earlier, k]
        messages[k] *= exp(max(min(np.float64(shift), _MOST_SHIFT * (messages[k] < _MOST_MESSAGE)), -_MOST_SHIFT))
