"""A good joint state of a model that is too wide to solve: decimation and annealing, and then local search."""

from contextlib import suppress

import numpy as np

from cavity.errors import Infeasible
from cavity.inference.exact.method import Exact
from cavity.inference.problem import Problem, Run
from cavity.inference.propagation.converge import converge
from cavity.inference.propagation.tables import TableMessages
from cavity.inference.reduction.conditioning import Conditioner
from cavity.inference.regions.graph import bethe_regions
from cavity.inference.sampling.chains import Chains, sweep_work
from cavity.inference.sampling.system import lay_out
from cavity.numerics.arrays import Ints
from cavity.numerics.progress import quietly, report

_MAX_PRODUCT = Run(tol=1e-4, max_iterations=30)
_FIXED_EACH_ROUND = 0.25
_ANNEALING_WORK = 1e9
_ANNEALING_STEPS = 40
_ANNEALING_CHAINS = 8
# Local search ends after this many rounds without gain, or when it has been through this many table entries.
_PATIENCE = 40
_SEARCH_ENTRIES = 3e7
_ENTRIES_PER_VARIABLE = 400


def search(problem: Problem, seed: int) -> Ints:
    """It may have weight zero, if no other was found."""
    rng, soft = np.random.default_rng(seed), problem.softened()
    starts = [_decimate(Conditioner(problem), soft), *_anneal(problem, soft, rng)]
    best, *others = sorted(starts, key=soft.log_weight, reverse=True)
    for other in others:
        # The two differ in separate patches, and the better of each can be taken.
        if (crossed := _solve_rest(soft, np.where(best == other, best, -1))) is not None:
            best = crossed
    return _improve(soft, best, rng)


def _solve_rest(problem: Problem, state: Ints, whole: Problem | None = None) -> Ints | None:
    """With the best states for the variables that are -1. None unless that is cheap and has weight."""
    potentials = problem.potentials._replace(fixed=state)
    with quietly():
        elimination = _small_exact(whole or problem).plan(potentials.structure)
        return None if elimination.obstacle else elimination.mode(potentials)


def _small_exact(problem: Problem) -> Exact:
    return Exact(max_entries=2e4 + _ENTRIES_PER_VARIABLE * problem.size + 4.0 * len(problem.factors.log_tables.values))


def _decimate(conditioner: Conditioner, soft: Problem) -> Ints:
    """Run max-product, fix the variables that it is surest of, and repeat until the rest can be solved exactly."""
    state, guess = np.full(soft.size, -1), soft.fields.argmax()
    with suppress(Infeasible):
        while True:
            report("Decimating", float(np.mean(state >= 0)))
            reduction = conditioner.given(state)
            rest = reduction.problem
            if (solved := _solve_rest(rest, np.full(rest.size, -1), soft)) is not None:
                return reduction.states(solved)
            messages = TableMessages(graph := bethe_regions(rest), maximise=True)
            messages.seed(graph.inner.log_tables.values)
            with quietly():
                converge(messages, _MAX_PRODUCT, damping=0.3)
            beliefs = rest.fields.holding(messages.inner_beliefs())
            guess = reduction.states(beliefs.argmax())
            sureness = beliefs.reduce(np.maximum)
            # With nothing to choose between the states, fixing many variables at once would set them at odds.
            count = 1 if np.ptp(beliefs.values) < 1e-9 and (state < 0).all() else 1 + int(_FIXED_EACH_ROUND * rest.size)
            surest = reduction.originals[np.argsort(-sureness, kind="stable")[:count]]
            state[surest] = guess[surest]
    return guess


def _anneal(problem: Problem, soft: Problem, rng: np.random.Generator) -> list[Ints]:
    system, tables = lay_out(problem), problem.factors.log_tables
    chains = Chains(problem, system, "gibbs", _ANNEALING_CHAINS, rng)
    finite = tables.where(tables.values > -np.inf)
    spreads = finite.reduce(np.maximum) - finite.reduce(np.minimum)
    scale = float(np.mean(spreads)) or 1.0
    hottest = min(0.3 / scale, 1 / (1 + soft.weight_range)) if soft is not problem else 0.3 / scale
    sweeps = np.clip(_ANNEALING_WORK / (_ANNEALING_STEPS * _ANNEALING_CHAINS * sweep_work(system, "gibbs")), 2, 3000)
    for step, beta in enumerate(np.geomspace(hottest, 20 / scale, _ANNEALING_STEPS)):
        report("Annealing", step / _ANNEALING_STEPS)
        with quietly():
            chains.run(int(sweeps), beta)
    return chains.states


def _improve(problem: Problem, state: Ints, rng: np.random.Generator) -> Ints:
    """Free as many random variables as can be solved exactly, with the others fixed. That never loses."""
    exact, best, share, idle = _small_exact(problem), problem.log_weight(state), 0.6, 0
    rounds = max(8, int(_SEARCH_ENTRIES / exact.max_entries))
    for number in range(rounds):
        report("Local search", number / rounds)
        if (solved := _solve_rest(problem, np.where(rng.random(problem.size) < share, -1, state))) is None:
            share *= 0.85
            continue
        state = solved
        share, gain = min(1.0, 1.04 * share), problem.log_weight(state) - best
        best, idle = best + gain, 0 if gain > 1e-9 else idle + 1
        if idle == _PATIENCE:
            break
    return state
