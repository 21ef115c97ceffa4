"""How the error estimate of `approx` compares with its true error, on random and real models."""

import time

import numpy as np

import cavity
from benchmarks import ensemble
from tests.oracle import mean_error

# Below the tolerance of the iterations, neither an error nor its estimate means anything.
_FLOOR = 1e-8


def _models(options):
    yield from map(ensemble.draw, range(*options.seeds or (1000, 1180)))
    for path in sorted(options.data.glob("*/*.uai.MAR")) if options.data else ():
        evidence = path.with_suffix(".evid")
        model = cavity.read(path.with_suffix(""), evidence if evidence.exists() else None)
        yield path.stem, model, cavity.infer(model, "exact")


def _factor_error(result, exact):
    several = result.model.tables.log_tables.spread(result.model.tables.scopes.lengths > 1)
    return np.abs(result.factor_marginals.flat.values - exact.factor_marginals.flat.values)[several].mean()


def calibration(options):
    rows = []
    for name, model, exact in _models(options):
        start = time.perf_counter()
        result = cavity.infer(model, "approx", strict=False)
        true = mean_error(result.marginals, exact.marginals), _factor_error(result, exact)
        rows.append((*true, result.error_estimate or 0, result.factor_error_estimate or 0))
        how = f"{result.method} {result.details}{'' if result.converged else ' (not converged)'}"
        figures = "marginals {0:.1e} ({2:.1e})  factors {1:.1e} ({3:.1e})".format(*rows[-1])
        print(f"{name:32} {figures} {time.perf_counter() - start:5.1f} s  {how}", flush=True)
    summarise(np.array(rows))


def summarise(rows):
    for kind, true, estimate in zip(("marginals", "factors"), rows.T[:2], rows.T[2:], strict=True):
        ratios = np.maximum(true, _FLOOR) / np.maximum(estimate, _FLOOR)
        print(
            f"{kind}, {len(rows)} models: the error is within 3 times the estimate in {np.mean(ratios <= 3):.1%} "
            f"(target 90%), and at worst {ratios.max():.0f} times it; the median estimate is "
            f"{1 / np.median(ratios[true > _FLOOR]):.1f} times the error (target 30)"
        )
