"""Train, annealing and scan on models too wide to eliminate. Times are CPU times, without compilation."""

import time
from functools import partial

import numpy as np

import cavity
from benchmarks import wide_models as wide
from cavity import generators
from cavity.inference.problem import Run
from cavity.inference.reduction import prepared, reduced
from cavity.methods import Annealing, Exact, Train

CRITICAL = np.log(1 + np.sqrt(2)) / 2
POTTS_CRITICAL = np.log(1 + np.sqrt(3))


def _timed(function):
    start = time.process_time()
    outcome = function()
    return time.process_time() - start, outcome


def _solve(model, method):
    """The seconds, the solution, and its log Z."""
    reduction = reduced(prepared(model, None))
    seconds, solution = _timed(partial(method.solve, reduction.problem, Run(1e-8, 100)))
    return seconds, solution, np.nan if solution.log_z is None else solution.log_z + reduction.log_constant


def _seeds(options, first, stop):
    return range(*(options.seeds or (first, stop)))


def train(options):
    """Against Kac and Ward at zero field. Otherwise against another run, on other labels and at a larger bond."""
    cavity.infer(cavity.ising(generators.lattice((4, 4))), Train())
    for seed in _seeds(options, 100, 101):
        planar = {
            "glass 50 x 50": (wide.square(50), 1.0, 0.0),
            "critical 50 x 50": (wide.square(50), 0.0, CRITICAL),
            "ordered 50 x 50": (wide.square(50), 0.0, 0.7),
            "triangular glass 50 x 50": (wide.triangular(50), 1.0, 0.0),
            "Delaunay glass 2,500": (wide.mesh(2500, seed), 1.0, 0.0),
            "Delaunay critical 2,500": (wide.mesh(2500, seed + 1), 0.0, 0.263),
        }
        for name, (graph, coupling, mean) in planar.items():
            graph = wide.shuffled(graph, seed)
            model, truth = wide.planar_ising(graph, coupling, mean, seed)
            seconds, result = _timed(partial(cavity.infer, model, Train(), strict=False))
            pairs = np.abs(wide.edge_correlations(result, graph.edges) - truth.correlations).mean() / 4
            _print_train(name, seconds, result, truth.marginals, truth.log_z, f"pairs {pairs:.0e}")

        rng = np.random.default_rng(seed)
        square, chimera = wide.square(50).edges, wide.chimera(12)
        others = {
            "glass 50 x 50 with fields": (cavity.ising, square, rng.normal(size=4900), rng.normal(0, 0.2, 2500)),
            "critical 3-state Potts 50 x 50": (cavity.potts, square, POTTS_CRITICAL, rng.normal(0, 0.01, (2500, 3))),
            "3-state Potts glass 50 x 50": (
                cavity.potts,
                square,
                rng.normal(0, 1.5, 4900),
                rng.normal(0, 0.2, (2500, 3)),
            ),
            "Chimera glass 1,152": (cavity.ising, chimera, rng.normal(0, 0.5, len(chimera)), rng.normal(0, 0.1, 1152)),
        }
        for name, (build, edges, couplings, fields) in others.items():
            labels = rng.permutation(len(fields))
            model = build(wide.coupling_matrix(labels[edges], couplings), fields[np.argsort(labels)])
            seconds, result = _timed(partial(cavity.infer, model, Train(), strict=False))
            larger = Train(bond=int(result.details.split()[-1]) * 4 // 3)
            other = cavity.infer(build(wide.coupling_matrix(edges, couplings), fields), larger, strict=False)
            _print_train(name, seconds, result, np.asarray(other.marginals)[np.argsort(labels)], other.log_z, "")


def _print_train(name, seconds, result, marginals, log_z, more):
    error = np.abs(np.asarray(result.marginals) - marginals).mean()
    print(
        f"{name:32}{result.details:9}{seconds:6.1f} s   marginals {error:.0e} (stated {result.error_estimate:.0e})   "
        f"log Z {abs(result.log_z - log_z):.0e}   {more}{'' if result.converged else 'not converged'}",
        flush=True,
    )


def train_speed(_):
    import quimb.tensor

    def ours(side):
        J = generators.random_couplings(generators.lattice((side, side)))
        return lambda: cavity.infer(cavity.ising(J), Train(bond=16)).log_z

    def theirs():
        network = quimb.tensor.TN2D_classical_ising_partition_function(
            48, 48, beta=1.0, j=lambda a, b: couplings[48 * a[0] + a[1], 48 * b[0] + b[1]]
        )
        mantissa, exponent = network.contract_boundary(max_bond=16, cutoff=0.0, strip_exponent=True, equalize_norms=1.0)
        return float(np.log(abs(mantissa)) + exponent * np.log(10))

    couplings = generators.random_couplings(generators.lattice((48, 48))).toarray()
    graph = wide.square(48)
    truth = wide.kac_ward(graph, couplings[tuple(graph.edges.T)])[0]
    (our_time, our_log_z), (their_time, their_log_z) = (
        min(_timed(run) for _ in range(4)) for run in (ours(48), theirs)
    )
    print(
        f"48 x 48 glass, bond 16: {our_time:.2f} s with all marginals, quimb {their_time:.2f} s, "
        f"{their_time / our_time:.1f}x (target 2x); log Z errs by {abs(our_log_z - truth):.0e} "
        f"and {abs(their_log_z - truth):.0e}"
    )
    for side in (48, 100, 200, 300):
        seconds, _ = _timed(ours(side))
        print(f"{side} x {side}: {seconds:.2f} s, {1e6 * seconds / side**2:.0f} us a spin", flush=True)


def annealing(options):
    _solve(cavity.ising(generators.lattice((4, 4))), Annealing(work=0))
    for seed in _seeds(options, 100, 101):
        for side, beta in [(24, CRITICAL), (32, 0.55), (40, 0.35), (40, CRITICAL), (40, 0.55)]:
            seconds, solution, log_z = _solve(wide.torus(side, beta)[0], Annealing(seed=seed))
            error = log_z - wide.kaufman(side, beta)
            print(
                f"torus {side}, beta {beta:.4f}: {seconds:4.0f} s, log Z {error:+.3f} ({solution.log_z_error:.3f})",
                flush=True,
            )
        cube = generators.lattice((10, 10, 10), periodic=True)
        for beta in (0.218, 0.2216, 0.225):
            seconds, result = _timed(partial(cavity.infer, cavity.ising(cube, beta=beta), Annealing(seed=seed)))
            print(
                f"10^3 ferromagnet, beta {beta}: {seconds:4.0f} s, energy {result.energy / beta / 1000:.4f}", flush=True
            )
        glass = generators.spin_glass(generators.lattice((8, 8, 8), periodic=True), 1.0, 0.1, seed=seed)
        (seconds, one, log_z), (_, other, other_log_z) = (_solve(glass, Annealing(seed=seed + k)) for k in (0, 1000))
        print(
            f"8^3 glass: {seconds:4.0f} s, two seeds differ by {np.abs(one.marginals - other.marginals).mean():.1e} "
            f"(each states {one.error_estimate:.1e}) "
            f"and in log Z by {abs(log_z - other_log_z):.3f} ({one.log_z_error:.3f})"
        )


def scan(options):
    betas = np.array([0.2, 0.3, 0.35, 0.4, 0.42, CRITICAL, 0.46, 0.5, 0.6])
    cavity.scan(cavity.ising(generators.lattice((6, 6))), betas, work=0, strict=False)
    for seed in _seeds(options, 100, 101):
        for side in (24, 40, 128):
            model = cavity.ising(generators.lattice((side, side), periodic=True))
            seconds, table = _timed(partial(cavity.scan, model, betas, seed=seed, strict=False))
            log_z, _, heat = np.transpose([wide.torus_thermodynamics(side, beta) for beta in betas])
            print(
                f"torus {side}, 9 betas: {seconds:.0f} s. At worst, the specific heat errs by "
                f"{np.abs(table['specific_heat'] / heat - 1).max():.1%} "
                f"(stated {(table['specific_heat_error'] / heat).max():.1%}) and log Z by "
                f"{np.abs(table['log_z'] - log_z).max():.3f} ({table['log_z_error'].max():.3f})"
                f"{'' if table.converged else ', not converged'}",
                flush=True,
            )


def _eliminable(rng, is_flat):
    """A random model that is hard for a short run, and that elimination can still check."""
    flat = [
        generators.lattice((17, 17)),
        generators.triangular((15, 15)),
        wide.coupling_matrix(wide.mesh(150, rng).edges, 1),
    ]
    others = [
        generators.lattice((4, 4, 4), periodic=True),
        generators.lattice((8, 8), periodic=True),
        generators.random_regular(70, 3, seed=rng),
        0.5 * generators.fully_connected(18),
    ]
    graph, kind = (flat if is_flat else others)[rng.integers(3 + (not is_flat))], rng.integers(4)
    if kind == 0:
        return generators.spin_glass(graph, rng.uniform(0.5, 2.5) * graph.max(), rng.choice([0, 0.3]), seed=rng)
    if kind == 1:
        return cavity.ising(graph, rng.choice([0, 0.1]) * rng.normal(size=graph.shape[0]), rng.uniform(0.25, 1))
    if kind == 2:
        lattice = generators.lattice((11, 11) if is_flat else (5, 5), periodic=not is_flat)
        return cavity.potts(lattice, 0.1 * rng.normal(size=(lattice.shape[0], 3)), rng.uniform(-2, 2))
    corners = np.arange(16 * 16).reshape(16, 16)[:-1, :-1].reshape(-1, 1)
    scopes = (
        corners + np.array([0, 1, 16]) if is_flat else np.array([rng.choice(24, 3, replace=False) for _ in range(60)])
    )
    return cavity.FactorGraph.from_batches(
        [2] * (scopes.max() + 1), [(scopes, rng.normal(size=(len(scopes), 2, 2, 2)))]
    )


def wide_calibration(options):
    """How often the truth lies within three of each estimate, where runs are cut short so that they err."""
    for name, is_flat in (("train", True), ("annealing", False)):
        ratios, seeds = [], _seeds(options, 1000, 1150)
        for seed in seeds:
            rng = np.random.default_rng(seed)
            model = _eliminable(rng, is_flat)
            method = Train(bond=int(rng.choice([4, 8, 12, 16]))) if is_flat else Annealing(work=2e8, seed=seed)
            (_, found, log_z), (_, truth, true_log_z) = _solve(model, method), _solve(model, Exact())
            if found.converged:
                errors = [
                    np.abs(getattr(found, part) - getattr(truth, part)).mean()
                    for part in ("marginals", "factor_marginals")
                ]
                stated = found.error_estimate, found.factor_error_estimate, found.log_z_error
                ratios.append(np.divide([*errors, abs(log_z - true_log_z)], stated))
        shares = ", ".join(f"{share:.1%}" for share in (np.array(ratios) <= 3).mean(axis=0))
        print(
            f"{name}: {len(ratios)} of {len(seeds)} converged. Marginals, factors and log Z within 3 estimates: "
            f"{shares}; median ratio {np.median(ratios, axis=0).round(3)}, worst {np.max(ratios, axis=0).round(1)}",
            flush=True,
        )
