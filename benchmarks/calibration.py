"""How the default's estimates of its errors compare with its true errors.

Even seeds draw a model that can be eliminated, for `approx`; odd ones draw a wide one with a known answer, for `auto`.
"""

import time
from itertools import product

import numpy as np
import scipy

import cavity
from benchmarks import ensemble, wide_models
from tests.oracle import mean_error

# Below the tolerance of the iterations, neither an error nor its estimate means anything.
_FLOOR = 1e-8


def _planar(rng):
    side, seed = int(rng.integers(30, 42)), int(rng.integers(2**31))
    kind = rng.choice(["square", "triangular", "mesh"])
    graph = wide_models.mesh(3 * side**2 // 2, seed) if kind == "mesh" else getattr(wide_models, kind)(side)
    critical = 0.44 if kind == "square" else 0.275
    coupling, mean = (rng.uniform(0.3, 1.5), 0) if rng.random() < 0.6 else (0.05, critical * rng.uniform(0.7, 1.3))
    graph = wide_models.shuffled(graph, seed)
    couplings = rng.normal(mean, coupling, len(graph.edges))
    return f"{kind} {side}, {mean:.2f} +- {coupling:.2f}", *_zero_field(
        wide_models.coupling_matrix(graph.edges, couplings), wide_models.kac_ward(graph, couplings)[0]
    )


def _zero_field(J, log_z):
    return cavity.ising(J), np.full((J.shape[0], 2), 0.5), log_z


def _torus(rng):
    side, beta = int(rng.integers(18, 30)), rng.uniform(0.3, 0.6)
    model, truth = wide_models.torus(side, beta)
    return f"torus {side}, {beta:.2f}", model, truth.marginals, truth.log_z


def _blocks(rng):
    """A complete graph of three kinds of spin, whose weight depends only on each kind's total."""
    counts, strength = rng.integers(16, 40, 3), rng.uniform(0.5, 3)
    couplings, fields = rng.normal(0, strength / counts.sum(), (3, 3)), rng.normal(0, rng.choice([0.02, 0.2]), 3)
    couplings, kinds = couplings + couplings.T, np.repeat(np.arange(3), counts)
    ups = np.array(list(product(*(range(count + 1) for count in counts))))
    totals = 2 * ups - counts
    logs = (np.einsum("ka,ab,kb->k", totals, couplings, totals) - couplings.diagonal() @ counts) / 2 + totals @ fields
    logs += np.log(scipy.special.comb(counts, ups)).sum(axis=1)
    up = (scipy.special.softmax(logs) @ ups / counts)[kinds]
    model = cavity.ising(couplings[np.ix_(kinds, kinds)] * (1 - np.eye(len(kinds))), fields[kinds])
    return f"complete {len(kinds)}, {strength:.1f}", model, np.column_stack([1 - up, up]), scipy.special.logsumexp(logs)


def _network(rng):
    """A random Bayesian network without evidence, so Z = 1. Its marginals are not known."""
    size, sharpness = int(rng.integers(250, 400)), rng.choice([0.3, 1.0])
    scopes = [[*rng.choice(k, min(k, 2), replace=False), k] for k in range(size)]
    tables = (rng.dirichlet([sharpness] * 2, [2] * (len(scope) - 1)) for scope in scopes)
    model = cavity.FactorGraph([2] * size, zip(scopes, tables, strict=True))
    return f"network {size}, {sharpness}", model, None, 0.0


def _models(seeds):
    for seed in seeds:
        if seed % 2 == 0:
            name, model, exact = ensemble.draw(seed)
            yield name, cavity.methods.Approx, model, exact.marginals, exact.log_z
        else:
            rng = np.random.default_rng(seed)
            name, *known = rng.choice([_planar, _planar, _torus, _blocks, _network])(rng)
            yield name, cavity.methods.Auto, *known


def calibration(options):
    rows = []
    for name, method, model, marginals, log_z in _models(range(*options.seeds or (1000, 1200))):
        start = time.perf_counter()
        result = cavity.infer(model, method(work=options.work), strict=False)
        error = np.nan if marginals is None else mean_error(result.marginals, marginals)
        gap = np.nan if result.log_z is None else abs(result.log_z - log_z)
        rows.append(
            (error, result.error_estimate, gap, result.log_z_error or 0, result.method == "exact", result.converged)
        )
        how = f"{result.method} {result.details}{'' if result.converged else ' (not converged)'}"
        figures = "marginals {:.1e} ({:.1e})  log Z {:.1e} ({:.1e})".format(*rows[-1])
        print(f"{name:32} {figures} {time.perf_counter() - start:5.1f} s  {how}", flush=True)
    summarise(np.array(rows))


def summarise(rows):
    print(f"{len(rows)} models: {rows[:, 4].sum():.0f} exact, {len(rows) - rows[:, 5].sum():.0f} not converged")
    for kind, true, estimate in (("marginals", *rows.T[:2]), ("log Z", *rows.T[2:4])):
        known = ~np.isnan(true)
        ratios = np.maximum(true[known], _FLOOR) / np.maximum(estimate[known], _FLOOR)
        print(
            f"{kind}, {known.sum()} models: the error is within 3 times the estimate in {np.mean(ratios <= 3):.1%} "
            f"(target 95%), and at worst {ratios.max():.0f} times it; the median estimate is "
            f"{1 / np.median(ratios[true[known] > _FLOOR]):.1f} times the error"
        )
