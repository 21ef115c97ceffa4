"""Mini-buckets that maximise some variables and sum the others (Ping, Liu and Ihler, 2015)."""

import numpy as np

from cavity.inference.buckets.bounds import MiniBuckets, _Parameters
from cavity.inference.buckets.draws import GREEDY, draw_states
from cavity.inference.buckets.numbers import Potentials
from cavity.inference.buckets.tree import BucketTree, Structure
from cavity.numerics.arrays import Flags, Floats, Ints

# A maximum has no slope to follow, so the fields are matched at these shares of a typical table's range first.
_TEMPERATURES = (0.12, 0.04, 0.012)
_LARGEST_TABLE = 2.0**22


def tree_within(structure: Structure, order: Ints, most_entries: float) -> BucketTree:
    """With about the largest mini-buckets whose entries add up to no more, or else with the smallest."""
    limit = min(max(4 * most_entries / max(len(order), 1), 4.0), _LARGEST_TABLE)
    while (tree := structure.tree(order, limit)).entries.sum() > most_entries and limit > 4:
        limit /= max(2.0, tree.entries.sum() / most_entries)
    return tree


class MaximumBound(MiniBuckets):
    """Each weight of a maximised variable is multiplied by a temperature, which ends at 0."""

    def __init__(self, tree: BucketTree, potentials: Potentials, is_maximised: Flags) -> None:
        self._is_cooled, self._temperature = np.append(is_maximised[tree.order], False)[tree.variables], 0.0
        super().__init__(tree, potentials)

    def _scales(self) -> Floats:
        return np.where(self._is_cooled, self._temperature, 1.0)

    def _evaluate(self, parameters: _Parameters) -> float:
        self.numbers.weights[:] = scales = self._scales()
        return super()._evaluate(parameters._replace(weights=parameters.weights * scales[self._split]))

    def _direction(self) -> tuple[Floats, Floats]:
        shifts, slopes = super()._direction()
        return shifts * self._fields.spread(self._scales()[self._split]), slopes

    def cool(self, spread: float, passes: int) -> None:
        """`spread` is a typical table's range. Afterwards `bound` is that of the maximum itself."""
        for share in (*_TEMPERATURES, 0.0) if self.tree.is_split and spread > 0 and passes else ():
            self._temperature = share * spread
            self.bound = self._evaluate(self._best)
            self.tighten(passes if share else 0)

    def decode(self) -> Ints:
        return draw_states(self.tree, self.numbers, self._potentials.fixed, 1, GREEDY)[0]
