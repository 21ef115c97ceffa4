"""What is known of each person on the first morning of the records: the prior, or what a sliding window has left."""

from typing import NamedTuple

import numpy as np

from cavity.epidemic.disease import Rates
from cavity.numerics.arrays import Floats, Ints

# Those infected so long ago that they are less likely than this to be still infectious count as recovered.
_LEAST_SURVIVAL = 1e-7


class Start(NamedTuple):
    """The same as the kernels need it."""

    log_weights: Floats
    """Of an earlier infection with each last infectious day from -1, and last of being susceptible."""
    infectivity: Floats
    """After an earlier infection, on each day from -1."""
    peak_infectivity: float


class Past(NamedTuple):
    """Weights, with a row for each person and a last one for anybody else."""

    susceptible: Floats
    infected: Floats
    """Column k is for an infection on day -1 - k, of which the share Q(k + 1) has not yet ended."""
    recovered: Floats

    def start(self, rates: Rates, days: int) -> Start:
        ages = np.arange(self.infected.shape[1])[:, None] + np.arange(days + 2)
        survival = rates.survival[ages]
        endings = np.column_stack([-np.diff(survival, axis=1), survival[:, -1], 0 * survival[:, 0]])
        weights, infectivity = self.infected @ endings, self.infected @ (survival * rates.infectivity[ages])
        weights[:, 0], weights[:, -1] = self.recovered, self.susceptible
        infectivity /= (self.infected @ survival).clip(1e-300)
        infectivity[:, 0] = 0.0
        with np.errstate(divide="ignore"):
            return Start(np.log(weights, out=weights), infectivity, float(rates.infectivity.max()))

    def given(self, timing: Floats | float) -> Past:
        """With these likelihoods of each column of `infected`."""
        return self._replace(infected=self.infected * timing)

    def of(self, people: int) -> Past:
        """With a row for each of so many."""
        rows = np.arange(people + 1).clip(max=len(self.susceptible) - 1)
        return self if len(rows) == len(self.susceptible) else Past(*(weights[rows] for weights in self))

    def next_morning(
        self, rates: Rates, tested: Ints, likelihoods: Floats, exposures: Floats, timing: Floats | float = 1.0
    ) -> Past:
        """After this morning's tests, and a day on which contacts infect each person with these odds.

        The recovered no longer have a day of infection, so they take with them what `timing` says of it.
        """
        factors = np.ones((len(self.susceptible), 3))
        np.multiply.at(factors, tested, likelihoods)
        ages = self.infected.shape[1]
        kept = min(ages, np.count_nonzero(rates.survival[2:] > _LEAST_SURVIVAL))
        today, tomorrow = rates.survival[1 : ages + 1], rates.survival[2 : ages + 2] * (np.arange(ages) < kept)
        susceptible, ill, recovered = factors.T * [self.susceptible, self.infected @ today, self.recovered]
        scale = 1 / (susceptible * (1 + exposures) + ill + recovered).clip(1e-300)
        infected = np.empty((len(scale), kept + 1))
        infected[:, 0] = scale * susceptible * (rates.outside + exposures)
        np.multiply(self.infected[:, :kept], (scale * factors[:, 1])[:, None], out=infected[:, 1:])
        recovered = scale * (recovered + factors[:, 1] * (self.given(timing).infected @ (today - tomorrow)))
        return Past(scale * susceptible * (1 - rates.outside), infected, recovered + infected[:, 0] * (1 - today[0]))


def prior(rates: Rates, timing: Floats | float = 1.0) -> Past:
    """With a row for each row of `timing`, the likelihoods of the seeds' ages. `infected` is yet to be given them."""
    ages = len(rates.seed_age)
    timing = np.ones((1, ages)) * timing
    seeds = np.tile(rates.seed * rates.seed_age, (len(timing), 1))
    return Past(np.full(len(timing), 1 - rates.seed), seeds, (seeds * timing) @ (1 - rates.survival[1 : ages + 1]))
