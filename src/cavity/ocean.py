"""cavity as a sampler for programs written with D-Wave's Ocean. This module alone needs dimod."""

from typing import Any

import dimod
import numpy as np

from cavity.formats.foreign import from_dimod
from cavity.inference.mode.best_states import best_states


class Sampler(dimod.Sampler):  # type: ignore[misc]
    """The lowest states of a binary quadratic model, by `cavity.best_states`.

    >>> lowest = Sampler().sample_ising({"a": -0.5}, {("a", "b"): 1.0})
    >>> float(lowest.first.energy), lowest.info
    (-1.5, {'lower_bound': -1.5, 'optimal': True})
    """

    @property
    def parameters(self) -> dict[str, list[str]]:
        return {"num_reads": [], "time_limit": [], "seed": []}

    @property
    def properties(self) -> dict[str, Any]:
        return {}

    def sample(
        self, bqm: Any, num_reads: int = 1, time_limit: float | None = None, seed: int | None = None, **others: Any
    ) -> Any:
        """Up to `num_reads` different states, lowest first. They are no random draws.

        `time_limit` is in seconds. The sample set's `info` has a `lower_bound` on the energy, and whether the first
        state is proved `optimal`. Other samplers' options, such as `num_sweeps`, get dimod's usual warning.
        """
        self.remove_unknown_kwargs(**others)
        modes = best_states(from_dimod(bqm), num_reads, seconds=time_limit, seed=seed or 0)
        values = np.array(sorted(bqm.vartype.value), np.int8)[np.array([mode.state for mode in modes])]
        info = {"lower_bound": 0.0 - modes[0].upper_bound, "optimal": modes[0].optimal}
        return dimod.SampleSet.from_samples_bqm((values, list(modes[0].variables)), bqm, info=info)
