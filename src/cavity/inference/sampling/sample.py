"""Draw joint states."""

import numpy as np

from cavity.errors import NotConverged
from cavity.inference.reduction import prepared, reduced
from cavity.inference.sampling.chains import Chains
from cavity.inference.sampling.method import escalating, require_move
from cavity.inference.sampling.system import lay_out
from cavity.model.checks import require_count
from cavity.model.factor_graph import Evidence, FactorGraph
from cavity.numerics.arrays import Ints
from cavity.numerics.memory import require_memory
from cavity.numerics.progress import Listener, reporting_to

_CHAINS = 4
# Chains that have run for less than this differ whether or not they mix.
_LEAST_TO_CHECK = 200


def sample(
    model: FactorGraph,
    n: int,
    seed: int | np.random.Generator = 0,
    burn_in: int = 1000,
    thin: int = 10,
    *,
    evidence: Evidence | None = None,
    move: str = "auto",
    strict: bool = True,
    progress: Listener | None = None,
) -> Ints:
    """An (n, variables) array of state indices, from four Markov chains, one after another.

    Args:
        seed: The same seed gives the same samples, on any number of threads.
        burn_in: Sweeps of each chain before the first draw. From 200 up, they also check that the chains agree.
        thin: Sweeps between draws.
        move: "gibbs", "wolff" (spins) or "tempering". "auto" tries each in turn until the chains agree.
        strict: If the chains disagree, raise NotConverged rather than return their draws.

    >>> from cavity import ising
    >>> spins = 2 * sample(ising([[0, 0.7], [0.7, 0]]), 10_000) - 1
    >>> round(float(spins.prod(axis=1).mean()), 1)
    0.6
    """
    model = prepared(model, evidence)
    require_count(n, "n")
    require_count(burn_in, "burn_in", 0, 1e12)
    require_count(thin, "thin", 1, 1e9)
    require_move(move)
    if not isinstance(seed, np.random.Generator):
        require_count(seed, "seed")
    require_memory(16.0 * n * len(model.variables), "This many samples", "Draw fewer at a time, with different seeds.")
    checked = burn_in // 2 if burn_in >= _LEAST_TO_CHECK else 0

    with reporting_to(progress):
        reduction = reduced(model)
        system = lay_out(reduction.problem)
        for chosen in escalating(reduction.problem, system, move, _CHAINS * burn_in + n * thin):
            chains = Chains(reduction.problem, system, chosen, _CHAINS, seed)
            chains.burn_in(burn_in - checked)
            chains.measure(checked, factors=False)
            if mixed := chains.agree if checked else chains.are_feasible:
                break
        if not chains.are_feasible:
            raise NotConverged(
                "The sampler found no state of positive weight. There may be none; try a longer burn_in."
            )
        draws = reduction.states(chains.draw(n, thin))
    if strict and not mixed:
        raise NotConverged(
            "The chains disagree, so their draws would misrepresent the model. Try a longer burn_in with "
            "move='tempering', or pass strict=False (--no-strict) to take the draws as they are.",
            draws,
        )
    return draws
