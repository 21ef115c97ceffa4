"""Epidemic BP beside sib, the simulator beside OpenABM-Covid19, and the rankers against each other."""

import csv
import subprocess
import sys
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.timing import print_ratio, timed
from cavity import epidemic
from cavity.epidemic.risks import propagation_for
from cavity.epidemic.simulation.control import Control
from cavity.epidemic.simulation.world import World

_DAYS = 21


def simulated_records(size):
    """Three weeks of the simulator's contacts, and the states of one person in a hundred on the last morning."""
    scenario = epidemic.Scenario(size, initial=size // 500)
    world = World(size, scenario.initial, epidemic.Parameters.read(), seed=0)
    control = Control(world, scenario)
    days = [control.seen(day, *world.step(day)) for day in range(_DAYS)]
    (i, j), tested = np.concatenate([day.pairs for day in days]).T, np.arange(0, size, 100)
    contacts = {"i": i, "j": j, "weight": np.concatenate([day.weights for day in days])}
    contacts["day"] = np.repeat(np.arange(_DAYS), [len(day.weights) for day in days])
    results = np.array(["S", "I", "R"])[world.states(tested, _DAYS - 1)]
    return epidemic.read_tracing(contacts, {"person": tested, "day": [_DAYS] * len(tested), "result": results})


def full_sweep(propagation, damping=0.0):
    propagation.beliefs.stale[:] = True
    propagation.sweep(damping, 0.0)


def risk(options):
    """sib's model equals ours with these priors and a dummy test each morning. Both must reach the same marginals."""
    if not options.sib:
        return print("risk: give --sib to time it beside sib")
    sys.path.insert(0, options.sib)
    import sib

    records, disease = simulated_records(5000), epidemic.Disease(seed_probability=0.002)
    size, seed, heaviest = len(records.people), 0.002 / (2 - 0.002), records.weights.max()
    curves = (sib.PiecewiseLinear(sib.RealParams(list(c))) for c in (heaviest * disease.infectivity, disease.survival))
    graph = sib.FactorGraph(sib.Params(*curves, seed, (1 - seed) / 2, disease.outside_probability))
    found = dict(zip(records.tested.tolist(), records.results.tolist(), strict=True))
    for day in range(_DAYS + 1):
        for person in range(size):
            graph.append_observation(person, found.get(person, -1) if day == _DAYS else -1, day)
        met = records.contact_days == day
        for (i, j), weight in zip(records.pairs[met].tolist(), records.weights[met] / heaviest, strict=True):
            graph.append_contact(i, j, day, weight, weight)
    theirs, _ = timed(partial(graph.update, damping=0.0, learn=False))
    graph.iterate(maxit=60, tol=1e-4, callback=None)
    expected = [sib.marginal_t(node, _DAYS) for node in graph.nodes]
    np.testing.assert_allclose(epidemic.risk(records, disease=disease).state(), expected, atol=2e-3)
    ours, _ = timed(partial(full_sweep, propagation_for(records, disease)))
    print_ratio(f"sweep, {2 * len(records.weights):,} contacts", ours, "sib", theirs, 30)
    return None


def risk_scaling(_):
    """Bytes are all that BP allocates and keeps, and its peak while it is set up."""
    for size in (5000, 50_000, 200_000):
        records = simulated_records(size)
        sides = 2 * len(records.weights)
        full_sweep(propagation_for(records, epidemic.Disease()))
        tracemalloc.start()
        propagation = propagation_for(records, epidemic.Disease())
        kept, peak = (amount / sides for amount in tracemalloc.get_traced_memory())
        tracemalloc.stop()
        plain, damped = (1e9 * timed(partial(full_sweep, propagation, each))[0] / sides for each in (0.0, 0.5))
        print(
            f"{size:8,} people, for a directed contact: {plain:.1f} ns, {damped:.1f} ns damped, "
            f"{kept:.1f} bytes, {peak:.1f} at the peak",
            flush=True,
        )


def simulator(options):
    """Both build the population, and list every contact on each of 100 days."""
    for size in (50_000, 500_000):
        ours, outcome = timed(partial(epidemic.simulate, epidemic.Scenario(size, 101, 10), "none"))
        theirs = _time_openabm(size, *options.openabm) if options.openabm else np.nan
        print_ratio(f"{size:,} people, {outcome.cumulative[-1] / size:.0%} infected", ours, "OpenABM", theirs, 3)


def _time_openabm(size, program, parameters, households):
    """It would write every person and contact at the end, so the clock stops at its last day."""
    settings = next(csv.DictReader(Path(parameters).read_text().splitlines()))
    settings |= {"n_total": size, "end_time": 100, "n_seed_infection": 10}
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "parameters.csv")).write_text(
            f"{','.join(settings)}\n{','.join(map(str, settings.values()))}\n"
        )
        began, command = time.perf_counter(), ["stdbuf", "-oL", program, path, "1", folder, households]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            next(line for line in process.stdout if line.startswith("100,"))
            seconds = time.perf_counter() - began
            process.kill()
    return seconds


def rankers(options):
    """Total infections in the default scenario, with cohabitants tested and not."""
    for policy in ("test_households", "households"):
        for ranker in ("random", "tracing", "mf", "bp"):
            began = time.perf_counter()
            scenarios = (epidemic.Scenario(seed=seed, **{policy: True}) for seed in range(*options.seeds or (0, 10)))
            totals = [int(epidemic.simulate(scenario, ranker).cumulative[-1]) for scenario in scenarios]
            print(
                f"{policy:16} {ranker:8} {sum(totals):6} {(time.perf_counter() - began) / len(totals):5.1f} s", totals
            )
