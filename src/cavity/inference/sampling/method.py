"""The method `gibbs`."""

import math
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from itertools import count

import numpy as np

from cavity.inference.attempts import Attempt, Refinable, refine
from cavity.inference.problem import Problem, Run, Solution
from cavity.inference.sampling.chains import Chains
from cavity.inference.sampling.covariances import FromDraws
from cavity.inference.sampling.escalation import Escalation, Round, require_move, standard_errors
from cavity.model.checks import require_count, require_number
from cavity.numerics.arrays import Floats, Ints

_FIRST_SWEEPS = 800
_GROWTH = 3
_THIN = 10


@dataclass(frozen=True, kw_only=True)
class Gibbs(Refinable):
    """Averages over Markov chains, with standard errors. It has converged if the chains agree."""

    name = "gibbs"

    sweeps: int | None = None
    """Of each chain, after the burn-in. None begins with 800, and goes on until `target` or `work` is reached."""
    burn_in: int | None = None
    """None is a quarter of the sweeps."""
    chains: int = 16
    move: str = "auto"
    """"gibbs", "wolff" (Ising and Potts models) or "tempering", which also gives log Z.

    "auto" tries each until the chains agree, and begins with tempering if there are hard constraints.
    """
    seed: int | None = None
    """None is the seed of the call."""
    target: float = 1e-3
    """The mean error of the marginals at which it stops."""
    work: float = 3e10
    """The most to spend, in counted units of about a nanosecond, unless `sweeps` is given."""

    def __post_init__(self) -> None:
        require_count(1 if self.sweeps is None else self.sweeps, "sweeps", 1, 1e12)
        require_count(self.burn_in or 0, "burn_in", 0, 1e12)
        require_count(self.chains, "chains", 2, 1024)
        require_count(self.seed or 0, "seed")
        require_number(self.target, "target", 0, 1)
        require_number(self.work, "work", 0)
        require_move(self.move)

    def attempts(self, problem: Problem, run: Run) -> Iterator[Attempt]:
        seed = run.seed if self.seed is None else self.seed
        escalation = Escalation(problem, self.move, self.chains, seed, self.sweeps or _FIRST_SWEEPS)
        lengths = (
            [self.sweeps] * len(escalation.moves) if self.sweeps else (_FIRST_SWEEPS * _GROWTH**k for k in count())
        )

        def solve(each: Round) -> Solution:
            each.run()
            return _summarise(escalation.chains, escalation.trouble, seed)

        for each in escalation.rounds((k // 4 if self.burn_in is None else self.burn_in, k) for k in lengths):
            yield Attempt(f"{each.move}, {each.sweeps:,} sweeps", each.work, partial(solve, each))

    def solve(self, problem: Problem, run: Run) -> Solution:
        target, work = (math.inf, math.inf) if self.sweeps else (self.target, self.work)
        solution = refine(self.attempts(problem, run), target, work)
        assert solution is not None
        return solution


def mean_error(errors: Floats) -> float:
    """The mean size of a normal error is sqrt(2 / pi) times its standard deviation."""
    return math.sqrt(2 / math.pi) * float(errors.sum()) / max(len(errors), 1)


def _summarise(chains: Chains, trouble: str, seed: int) -> Solution:
    marginals, factor_marginals = chains.averages
    # The mean of chains that have not mixed is no better than any one of them.
    errors = [
        standard_errors(each) * (math.sqrt(len(each)) if trouble else 1) for each in (marginals, factor_marginals)
    ]
    log_z, log_z_error = (not trouble and chains.log_z) or (None, None)
    draw = partial(_draw, chains)
    return Solution(
        method=Gibbs.name,
        details="" if chains.move == "gibbs" else chains.move,
        marginals=marginals.mean(axis=0),
        factor_marginals=factor_marginals.mean(axis=0),
        log_z=log_z,
        log_z_error=log_z_error,
        covariances=FromDraws(chains.problem, draw, seed),
        draw=draw,
        converged=not trouble,
        iterations=chains.sweeps,
        trouble=trouble,
        error_estimate=mean_error(errors[0]),
        factor_error_estimate=mean_error(errors[1]),
        standard_errors=errors[0],
    )


def _draw(chains: Chains, n: int, rng: np.random.Generator) -> Ints:
    """From a copy, so that the same seed gives the same draws. They span no less than the run that showed mixing."""
    copied = deepcopy(chains, {id(shared): shared for shared in (chains.problem, chains.system)})
    copied.reseed(rng)
    return copied.draw(n, max(_THIN, chains.count * chains.sweeps // max(n, 1)))
