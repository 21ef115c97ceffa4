"""Errors of the default methods, beside libDAI's best."""

import subprocess
import time
from contextlib import suppress

import numpy as np

import cavity
from benchmarks import peers
from benchmarks.timing import peak_gigabytes
from cavity import generators
from tests.models import edges, with_random_tables
from tests.oracle import mean_error

# The best of TreeEP, LCBP and double-loop CVM, each given 75 s on a 2.8 GHz Xeon: its error and its seconds.
LIBDAI_ON_SUITE = {
    "glass-0.3": (1.3e-6, 8.7),
    "glass-0.5": (5.2e-5, 12),
    "glass-0.8": (1.1e-3, 6.1),
    "ferro-0.3": (7.6e-5, 3.6),
    "ferro-0.4": (3.2e-3, 8.7),
    "strong-fields": (8.1e-6, 8.7),
    "random-regular": (3.1e-4, 3.4),
    "cubic": (7.5e-6, 3.2),
    "triangular": (3.6e-5, 14),
    "potts-glass": (6.6e-6, 2.0),
    "potts-ferro": (1.4e-5, 2.8),
    "complete": (3.5e-3, 0.08),
    "3-sat": (1.3e-3, 13),
}
_PEER_SECONDS = 20


def _beside(name, model, truth, their_error, their_seconds):
    cavity.infer(model, "approx")
    start = time.perf_counter()
    result = cavity.infer(model, "approx")
    seconds, error = time.perf_counter() - start, mean_error(result.marginals, truth)
    print(
        f"{name:22} {error:.1e} (estimate {result.error_estimate:.1e}) {seconds:5.2f} s   libDAI {their_error:.1e} "
        f"{their_seconds:5.2f} s {their_error / error:8.1f}x   {result.method} {result.details}",
        flush=True,
    )
    return their_error / error


def _summarise(gains):
    print(f"geometric mean {np.exp(np.mean(np.log(gains))):.0f}x (target 10x), least {min(gains):.1f}x (target 2x)")


def suite(options):
    if not options.data:
        return print("suite: skipped; pass --data")
    paths = {name: options.data / "suite" / f"{name}.uai" for name in LIBDAI_ON_SUITE}
    return _summarise(
        [
            _beside(name, cavity.read(path), cavity.read_marginals(f"{path}.MAR"), *LIBDAI_ON_SUITE[name])
            for name, path in paths.items()
        ]
    )


def _fresh_models(rng):
    def uneven(graph):
        couplings = generators.random_couplings(graph, 0.45, seed=rng)
        couplings.data *= np.abs(couplings.data) + 0.5
        return cavity.ising(couplings, rng.normal(0, 0.3, graph.shape[0]))

    def on_triples(size, count):
        scopes = [[k] for k in range(size)] + [rng.choice(size, 3, replace=False).tolist() for _ in range(count)]
        return with_random_tables([2] * size, scopes, 0.5, seed=rng)

    yield "glass 20 x 20", generators.spin_glass(generators.lattice((20, 20)), 0.5, 0.2, seed=rng)
    yield "ferromagnet 20 x 20", generators.spin_glass(generators.lattice((20, 20)), 0.0, 0.05, mean=0.35, seed=rng)
    yield "Erdos-Renyi 80", uneven(generators.erdos_renyi(80, 3, seed=rng))
    yield "Barabasi-Albert 60", uneven(generators.barabasi_albert(60, 2, seed=rng))
    yield "regular 50, degree 4", uneven(generators.random_regular(50, 4, seed=rng))
    yield "3-state Potts 9 x 9", with_random_tables([3] * 81, edges(generators.lattice((9, 9))), 0.7, seed=rng)
    yield "three-body 40", on_triples(40, 36)
    yield "three-body 70", on_triples(70, 55)
    yield "3-SAT 30", generators.random_sat(30, 40, seed=rng)


def _libdai_errors(testdai, model, truth):
    for peer in ("TreeEP", "LCBP", "CVM"):
        with suppress(subprocess.SubprocessError):
            seconds, marginals = peers.libdai(testdai, model, peers.LIBDAI[peer], _PEER_SECONDS)
            # It prints four digits. Against a truth rounded alike, the mean difference is unbiased, though noisy.
            rounded = [float(f"{probability:.3e}") for probability in truth.flat.values]
            errors = np.abs(np.concatenate(marginals or [[np.nan]]) - rounded)
            if np.isfinite(errors).all():
                yield errors.mean(), seconds


def fresh(options):
    if not options.libdai:
        return print("fresh: skipped; pass --libdai")
    gains = []
    for name, model in _fresh_models(np.random.default_rng(options.seeds[0])):
        truth = cavity.infer(model, "exact").marginals
        gains.append(_beside(name, model, truth, *min(_libdai_errors(options.libdai, model, truth))))
    return _summarise(gains)


def competition(options):
    """Every model in the folder uai/, by `exact` with its default limits."""
    if not options.data:
        print("competition: skipped; pass --data")
    solved, paths = 0, sorted(options.data.glob("uai/*.uai")) if options.data else ()
    for path in paths:
        start, answer = time.perf_counter(), path.with_suffix(".uai.MAR")
        try:
            result = cavity.infer(cavity.read(path, f"{path}.evid"), "exact")
        except cavity.TooLarge as refusal:
            print(f"{path.stem:20} {refusal}", flush=True)
            continue
        seconds, peak, solved = time.perf_counter() - start, peak_gigabytes(), solved + 1
        error = f"{mean_error(result.marginals, cavity.read_marginals(answer)):.1e}" if answer.exists() else "-"
        print(f"{path.stem:20} {error:8} {seconds:6.2f} s   peak so far {peak:.1f} GB   {result.details}", flush=True)
    print(f"{solved} of {len(paths)} exact")
