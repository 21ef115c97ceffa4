"""Draw joint states."""

import numpy as np

from cavity.errors import NotConverged
from cavity.inference.auto import Auto
from cavity.inference.problem import Problem, Run
from cavity.inference.queries.relevance import draw_children, without_barren
from cavity.inference.queries.whole import WholeModel
from cavity.inference.reduction import prepared, reduced
from cavity.inference.sampling.escalation import draw_from_chains, require_move
from cavity.model.checks import require_count
from cavity.model.factor_graph import Evidence, FactorGraph
from cavity.model.result import Samples
from cavity.numerics.arrays import Ints
from cavity.numerics.memory import require_memory
from cavity.numerics.progress import Listener, reporting_to

# Below the noise of any number of samples that fits in memory.
_TRAIN_ERROR = 1e-5
_TRAIN_WORK = 1e10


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
) -> Samples:
    """An (n, variables) array of state indices: exact and independent wherever elimination is affordable.

    The array's `method` says how they were drawn: "exact"; or "chains", by eight Markov chains one after another; or
    "train", where the chains do not mix and the graph is flat.

    Args:
        seed: The same seed gives the same samples, on any number of threads.
        burn_in: Sweeps of each chain before the first draw. From 200 up, they also check that the chains agree.
        thin: Sweeps between draws.
        move: "gibbs", "wolff" (Ising and Potts models) or "tempering". Naming one asks for chains.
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
    whole = model.decomposed
    require_memory(24.0 * n * len(whole.variables), "This many samples", "Draw fewer at a time, with different seeds.")
    with reporting_to(progress):
        states, method, mixed = _exactly(whole, n, seed) if move == "auto" else None, "exact", True
        if states is None:
            reduction = reduced(whole)
            states, mixed = draw_from_chains(reduction.problem, n, seed, burn_in, thin, move)
            method = "chains"
            if not mixed and move == "auto" and (train := _by_train(reduction.problem, n, seed)) is not None:
                states, method, mixed = train, "train", True
            states = reduction.states(states)
    samples = Samples(states[:, : len(model.variables)], method)
    if strict and not mixed:
        raise NotConverged(
            "The chains disagree, so their draws would misrepresent the model. Try a longer burn_in with "
            "move='tempering', or pass strict=False (--no-strict) to take the draws as they are.",
            samples,
        )
    return samples


def _exactly(model: FactorGraph, n: int, seed: int | np.random.Generator) -> Ints | None:
    # Barren variables are drawn from their own tables afterwards, however wide they would make the elimination.
    core, graph, barren = without_barren(model)
    whole, rng = WholeModel(core, Auto().exact, once=True), np.random.default_rng(seed)
    if whole.elimination.obstacle:
        return None
    states = whole.draw(n, rng)
    draw_children(graph, barren, states, int(rng.integers(2**62)))
    return states


def _by_train(problem: Problem, n: int, seed: int | np.random.Generator) -> Ints | None:
    from cavity.inference.train.method import train_within

    found = train_within(problem, Run(), _TRAIN_ERROR, _TRAIN_WORK)
    return found.draw(n, np.random.default_rng(seed)) if found and found.draw else None
