"""The most probable state against annealing, graph cuts and toulbar2. Times are CPU seconds, subprocesses included."""

import json
import os
import subprocess
import sys
import time

import numpy as np
import scipy

import cavity
from benchmarks.timing import peak_gigabytes
from cavity import generators

TOULBAR_SECONDS = 15
_TOULBAR = f"""
import json, sys, time, pytoulbar2
network, began = pytoulbar2.CFN(resolution=7), time.process_time()
network.Read(sys.argv[1])
found = network.Solve(timeLimit={TOULBAR_SECONDS})
seconds = time.process_time() - began
proved = seconds < {TOULBAR_SECONDS} - 0.5 and not network.Option.limited
json.dump(dict(state=found and list(found[0]), seconds=seconds, proved=proved), open(sys.argv[2], "w"))
"""


def cpu_timed(function, repeats=1):
    def now():
        return time.process_time() + sum(os.times()[2:4])

    times = []
    for _ in range(repeats):
        began, outcome = now(), function()
        times.append(now() - began)
    return min(times), outcome


def chimera(side):
    cells = np.arange(side * side * 8).reshape(side, side, 2, 4)
    inside = np.broadcast_arrays(cells[:, :, 0, :, None], cells[:, :, 1, None, :])
    pairs = [inside, (cells[:-1, :, 0], cells[1:, :, 0]), (cells[:, :-1, 1], cells[:, 1:, 1])]
    return np.concatenate([np.stack(pair, -1).reshape(-1, 2) for pair in pairs])


def triangular(side):
    sites = np.arange(side * side).reshape(side, side)
    shifted = [np.roll(sites, shift, (0, 1)) for shift in ((1, 0), (0, 1), (1, 1))]
    return np.concatenate([np.stack([sites, other], -1).reshape(-1, 2) for other in shifted])


def glasses(seed):
    graphs = {
        "cubic 12^3": np.transpose(scipy.sparse.triu(generators.lattice((12, 12, 12), periodic=True)).nonzero()),
        "triangular 45 x 45": triangular(45),
        "complete 250": np.transpose(np.triu_indices(250, 1)),
        "Chimera C16": chimera(16),
    }
    for name, edges in graphs.items():
        signs, size = np.random.default_rng(seed).choice([-1.0, 1.0], len(edges)), edges.max() + 1
        yield name, edges, signs, size


def ground_states(options):
    import dimod
    from dwave.samplers import SimulatedAnnealingSampler

    cavity.most_probable(cavity.ising(-generators.random_regular(400, 7)))
    for seed in range(*options.seeds or (100, 103)):
        for name, edges, signs, size in glasses(seed):
            model = dimod.BQM.from_numpy_vectors(np.zeros(size), (*edges.T, signs), 0, "SPIN")
            ours, mode = cpu_timed(lambda model=model: cavity.most_probable(model))
            theirs, found = cpu_timed(
                lambda model=model: SimulatedAnnealingSampler().sample(model, num_reads=4, num_sweeps=20_000, seed=1)
            )
            print(
                f"{name:19} seed {seed}: {-mode.log_weight:7.0f} (bound {-mode.upper_bound:7.0f}) in {ours:.2f} s   "
                f"dwave-samplers {found.first.energy:7.0f} in {theirs:.2f} s   {theirs / ours:.1f}x (target 2x)",
                flush=True,
            )


def noisy_image(side, labels, seed):
    """The costs of each label, for smooth patches seen through noise."""
    rng = np.random.default_rng(seed)
    smooth = scipy.ndimage.gaussian_filter(rng.normal(size=(side, side)), 8)
    clean = np.digitize(smooth, np.quantile(smooth, np.arange(1, labels) / labels))
    noise = 0.8 if labels == 2 else 2.0
    return ((clean + rng.normal(0, noise, clean.shape))[..., None] - np.arange(labels)) ** 2 / (2 * noise**2)


def images(options):
    """The peer is PyMaxflow, which has to be built."""
    import maxflow

    def cut(costs, table):
        graph = maxflow.Graph[float]()
        nodes = graph.add_grid_nodes(costs.shape[:2])
        graph.add_grid_edges(nodes, table[0, 1], np.array([[0, 0, 0], [0, 0, 1], [0, 1, 0]]), symmetric=True)
        graph.add_grid_tedges(nodes, costs[..., 1], costs[..., 0])
        graph.maxflow()
        return graph.get_grid_segments(nodes).astype(int)

    steps = abs(np.subtract.outer(np.arange(16), np.arange(16)))
    tasks = {
        "256 x 256 x 2": (256, 1.0 - np.eye(2), cut),
        "128 x 128 x 16, Potts": (128, 1.0 * (steps > 0), maxflow.fastmin.aexpansion_grid),
        "128 x 128 x 16, truncated": (128, 0.5 * np.minimum(steps, 4), maxflow.fastmin.aexpansion_grid),
    }
    for name, (side, table, peer) in tasks.items():
        for seed in range(*options.seeds or (100, 102)):
            costs = noisy_image(side, len(table), seed)
            ours, mode = cpu_timed(lambda c=costs, t=table: cavity.most_probable(cavity.image_model(c, t)), 5)
            theirs, labels = cpu_timed(lambda c=costs, t=table, peer=peer: peer(c, t), 5)
            print(
                f"{name:26} cost {-mode.log_weight:.2f} (gap {mode.gap:.2f}) in {ours:.4f} s   PyMaxflow "
                f"{maxflow.fastmin.energy_of_grid_labeling(costs, table, labels):.2f} in {theirs:.4f} s   "
                f"{theirs / ours:.2f}x (target 1x)",
                flush=True,
            )


def large_image(options):
    costs = noisy_image(1000, 16, 100)
    ours, mode = cpu_timed(lambda: cavity.most_probable(cavity.image_model(costs, 1.0)))
    print(f"1000 x 1000 x 16: cost {-mode.log_weight:.1f}, gap {mode.gap:.1f}, {ours:.1f} s, {peak_gigabytes():.2f} GB")


def log_weight_of(model, state):
    if state is None or len(state) != len(model.variables):
        return -np.inf
    try:
        return cavity.infer(model.given(dict(enumerate(state)))).log_z
    except cavity.Infeasible:
        return -np.inf


def map_task(path):
    """toulbar2's answer is kept beside the task. NAME.uai.released.json may hold the `state` of another version."""
    kept, released = path.with_suffix(".uai.toulbar2.json"), path.with_suffix(".uai.released.json")
    if not kept.exists():
        subprocess.run([sys.executable, "-c", _TOULBAR, path, kept], check=True, capture_output=True)
    model, toulbar = cavity.read(path, path.with_suffix(".uai.evid")), json.loads(kept.read_text())
    seconds, mode = cpu_timed(lambda: cavity.most_probable(model))
    states = [cavity.read_state(path.with_suffix(".uai.MAP")).tolist(), toulbar["state"]]
    states.append(json.loads(released.read_text())["state"] if released.exists() else None)
    published, theirs, older = (round(log_weight_of(model, state) - mode.log_weight, 3) + 0 for state in states)
    print(
        f"| {path.stem} | {mode.log_weight:.3f} | {'proved' if mode.optimal else f'{mode.gap:.1f}'} | {seconds:.1f} | "
        f"{published:g} | {older:g} | {theirs:g}{f', proved in {toulbar["seconds"]:.1f} s' * toulbar['proved']} |",
        flush=True,
    )
    return mode


def map_tasks(options):
    """The last three columns are the others' log weights less ours."""
    print("| Task | Log weight | Gap | Seconds | Published | Released | toulbar2 |")
    for path in sorted((options.data / "MAP").glob("*.uai")) if options.data else ():
        map_task(path)
