"""Many questions to one Bayesian network, beside pyAgrum. Our times include compiling the plan."""

import gzip
import os
import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import scipy

import cavity
from benchmarks.timing import print_ratio, side_by_side, timed

NETWORKS = (
    *("insurance", "alarm", "hailfinder", "hepar2", "win95pts", "water", "mildew", "barley", "pathfinder", "andes"),
    *("diabetes", "pigs", "munin2", "munin3", "munin4", "munin"),
)
# pyAgrum takes minutes for a row of link, so it is left out.
FINDINGS = 6


def _networks(count):
    """Those that come with pgmpy, each with rows of findings that were drawn from it."""
    import pyagrum

    pyagrum.setNumberOfThreads(int(os.environ["NUMBA_NUM_THREADS"]))
    folder = Path(find_spec("pgmpy").origin).parent / "utils" / "example_models"
    for seed, name in enumerate(NETWORKS):
        with tempfile.TemporaryDirectory() as scratch:
            (path := Path(scratch, "network.bif")).write_bytes(
                gzip.decompress((folder / f"{name}.bif.gz").read_bytes())
            )
            network = pyagrum.loadBN(str(path))
        model, rng = cavity.from_pyagrum(network), np.random.default_rng(seed)
        labels, rows, targets = model.variables, [], []
        for state in cavity.sample(model, count, seed):
            target, *seen = rng.choice(len(labels), 1 + FINDINGS, replace=False).tolist()
            rows.append({labels[k]: labels.states(k)[state[k]] for k in seen})
            targets.append(labels[target])
        yield name, pyagrum.LazyPropagation(network), model, rows, targets


def _all_marginals(name, engine, model, cases, _):
    def theirs():
        for row in cases[:8]:
            engine.setEvidence(row)
            engine.makeInference()
            yield np.concatenate([engine.posterior(label).toarray() for label in model.variables])

    their_time, their_marginals = timed(lambda: list(theirs()), 0.2)
    our_time, ours = timed(lambda: cavity.compile(model).infer_many(cases), 0.2)
    np.testing.assert_allclose(ours.marginals.flat[:8], their_marginals, atol=1e-5, rtol=0)
    print_ratio(f"{name}, each of {len(cases):,} rows", our_time / len(cases), "pyAgrum", their_time / 8, 10)
    return their_time / 8 / (our_time / len(cases))


def rows(_):
    print(f"Geometric mean {scipy.stats.gmean([_all_marginals(*each) for each in _networks(1000)]):.0f}x (target 50x)")


def _one_target(name, engine, model, cases, targets):
    def theirs():
        for row, label in zip(cases, targets, strict=True):
            engine.setTargets({label})
            engine.setEvidence(row)
            engine.makeInference()
            yield engine.posterior(label).toarray()

    def ours():
        plan = cavity.compile(model)
        return [plan.infer(row, [label]).marginals[label] for row, label in zip(cases, targets, strict=True)]

    (our_time, found), (their_time, expected) = timed(ours, 0.2), timed(lambda: list(theirs()), 0.2)
    np.testing.assert_allclose(np.concatenate(found), np.concatenate(expected), atol=1e-5, rtol=0)
    print_ratio(f"{name}, one target", our_time / len(cases), "pyAgrum", their_time / len(cases), 2)


def target(_):
    for each in _networks(200):
        _one_target(*each)


def _forward_backward(transitions, likelihoods):
    beliefs, message = likelihoods.copy(), np.ones(len(transitions))
    for step in range(1, len(beliefs)):
        beliefs[step] *= beliefs[step - 1] @ transitions
        beliefs[step] /= beliefs[step].sum()
    for step in range(len(beliefs) - 2, -1, -1):
        message = transitions @ (message * likelihoods[step + 1])
        message /= message.sum()
        beliefs[step] *= message
    return beliefs / beliefs.sum(axis=1, keepdims=True)


def _chain(states, length=100_000):
    rng, steps = np.random.default_rng(0), np.arange(length)[:, None]
    transitions, likelihoods = rng.dirichlet(np.ones(states), states), rng.random((length, states))

    def ours():
        batches = [(steps[1:] + np.array([-1, 0]), np.log(transitions)), (steps, np.log(likelihoods))]
        return cavity.infer(cavity.FactorGraph.from_batches([states] * length, batches)).marginals

    side_by_side(f"chain, {states} states", ours, "NumPy", lambda: _forward_backward(transitions, likelihoods), 1, 1e-9)


def chain(_):
    for states in (4, 20, 50, 100):
        _chain(states)
