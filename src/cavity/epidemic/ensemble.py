"""What a posterior keeps for later questions: the records, their messages, and the rates that it averages over."""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cavity.epidemic.disease import Rates
from cavity.epidemic.propagation import Propagation
from cavity.epidemic.window import Window
from cavity.errors import Infeasible, InputError, NotConverged
from cavity.numerics.arrays import Floats


@dataclass(frozen=True, eq=False)
class Ensemble:
    window: Window
    """Its messages are those of the first rates, and never change."""
    people: Sequence[Hashable]
    past_rates: Rates
    """Those of the days that have left the window."""
    rates: list[Rates]
    weights: Floats
    tol: float
    max_iterations: int

    def central(self) -> Propagation:
        network = self.window.network._replace(messages=self.window.network.messages.copy())
        propagation = Propagation(self.window._replace(network=network), self.past_rates, self.people)
        propagation.use(self.rates[0])
        return propagation

    def runs(self) -> Iterator[Propagation]:
        """One propagation, at the fixed point of each of the rates in turn."""
        yield (propagation := self.central())
        for rates in self.rates[1:]:
            propagation.restore(self.window.network.messages)
            propagation.use(rates)
            propagation.converge(self.tol, self.max_iterations, is_near=True)
            yield propagation

    def chance_of_no_seed(self) -> float:
        """P(tests | no seed) P(no seed) / P(tests), for each of the rates."""
        if self.window.first_day:
            raise InputError("The tracker's window has moved on, and no longer holds the first day.")
        chances = []
        for run in self.runs():
            log_whole, rates = run.log_likelihood(), run.rates
            try:
                run.use(rates._replace(seed=0.0))
                if not run.converge(self.tol, self.max_iterations):
                    raise NotConverged("Belief propagation did not converge without seeds. Try a larger tol.")
                chances.append(
                    math.exp(min(run.log_likelihood() - log_whole, 700)) * (1 - rates.seed) ** len(self.people)
                )
            except Infeasible:
                chances.append(0.0)
        return float(np.minimum(chances, 1) @ self.weights)
