import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from distributed import Client, LocalCluster

import cavity
from cavity import epidemic, generators
from cavity.formats.outcomes import write_outcome
from cavity.numerics.executors import InThisThread, cluster
from cavity.numerics.identity import digest

HERE = InThisThread()


def glass_energy():
    """Workers cannot import this file, and a nested function travels by value."""

    def energy(beta, seed, kill_once=None):
        if kill_once and beta == 0.2 and not kill_once.exists():
            kill_once.write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        result = cavity.infer(generators.spin_glass(generators.lattice((4, 4)), beta, 0.2, seed=seed), "bp")
        return {"energy": result.energy, "magnetizations": result.magnetizations}

    return energy


TASKS = cavity.grid(beta=[0.1, 0.1, 0.2, 0.3, 0.4, 0.5])


def test_results_do_not_depend_on_the_executor_or_the_order():
    expected = cavity.sweep(glass_energy(), TASKS, executor=HERE).results
    assert expected[0]["energy"] != expected[1]["energy"]
    with ThreadPoolExecutor(3) as threads:
        for executor in (None, threads):
            np.testing.assert_equal(cavity.sweep(glass_energy(), TASKS, executor=executor).results, expected)
    np.testing.assert_equal(cavity.sweep(glass_energy(), TASKS[:1:-1], executor=HERE).results, expected[:1:-1])


def test_a_dask_cluster_survives_losing_a_worker(tmp_path):
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options, local_directory=tmp_path) as workers, cluster(workers.scheduler_address) as executor:
        pids = {worker.pid for worker in workers.workers.values()}
        done = cavity.sweep(partial(glass_energy(), kill_once=tmp_path / "killed"), TASKS, executor=executor)
    assert int((tmp_path / "killed").read_text()) in pids
    np.testing.assert_equal(done.results, cavity.sweep(glass_energy(), TASKS, executor=HERE).results)


def test_a_crashed_process_fails_only_its_own_task(tmp_path):
    done = cavity.sweep(partial(glass_energy(), kill_once=tmp_path / "killed"), TASKS, strict=False)
    assert list(done.failures) == [2]
    assert [result is None for result in done.results] == [False, False, True, False, False, False]


def test_a_failure_is_reported_after_the_rest_are_kept(tmp_path):
    def inverse(x):
        return 1 / x

    with pytest.raises(cavity.TasksFailed, match=r"1 of 3 tasks .*'x': 0.*ZeroDivisionError") as raised:
        cavity.sweep(inverse, cavity.grid(x=[1, 0, 4]), executor=HERE, store=tmp_path)
    assert raised.value.result.results == [1, None, 0.25]
    assert cavity.sweep(inverse, cavity.grid(x=[4, 2, 1]), executor=HERE, store=tmp_path).reused == 2


def test_an_interrupted_sweep_resumes_and_mends_a_damaged_result(tmp_path):
    def interrupt(_, fraction):
        if fraction >= 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cavity.sweep(glass_energy(), TASKS, executor=HERE, store=tmp_path, progress=interrupt)
    damaged, *whole = tmp_path.iterdir()
    damaged.write_bytes(damaged.read_bytes()[:100])
    resumed = cavity.sweep(glass_energy(), TASKS, executor=HERE, store=tmp_path)
    assert resumed.reused == len(whole) == 3
    np.testing.assert_equal(resumed.results, cavity.sweep(glass_energy(), TASKS, executor=HERE).results)


def test_another_function_does_not_reuse_the_store(tmp_path):
    for power in (2, 3):
        raised = cavity.sweep(partial(pow, exp=power), [{"base": 2}], executor=HERE, store=tmp_path)
        assert raised.results == [2**power]


def test_epidemic_scenarios_are_tasks(tmp_path):
    tasks = cavity.grid(scenario=[epidemic.Scenario(300, 12, seed=seed) for seed in (1, 2)], ranker=["tracing"])
    for reused in (0, 2):
        done = cavity.sweep(epidemic.simulate, tasks, executor=HERE, store=tmp_path)
        assert done.reused == reused
        np.testing.assert_equal(done.results[1]["infected"], epidemic.simulate(**tasks[1]).infected)


def test_a_result_that_is_not_plain_data_is_a_failure():
    with pytest.raises(cavity.TasksFailed, match="Return numbers"):
        cavity.sweep(lambda: object(), [{}], executor=HERE)


SCRIPT = """
import dataclasses, enum, sys
from cavity.numerics.executors import InThisThread
from cavity.sweeps import grid, sweep

class Kind(enum.Enum):
    WARM = "warm"

@dataclasses.dataclass(frozen=True)
class Setting:
    names: frozenset
    kind: Kind = Kind.WARM
    def again(self):
        return Setting(self.names)

def measure(what, seed):
    return seed + ("a" in {"a", "b", "c"}) + len(Setting(frozenset()).names)

names = {"ann", "bob", "cy", "di", "eve"}
tasks = grid(what=[names, Setting, Setting(frozenset(names)), {(1, 2): [names]}, lambda: names]) + grid(what=names)
done = sweep(measure, tasks, executor=InThisThread(), store=sys.argv[1])
print(done.reused, *done.results)
"""


def test_sets_and_classes_name_the_same_task_in_every_process(tmp_path):
    def run(number):
        (script := tmp_path / f"copy{number}.py").write_text("\n" * number + SCRIPT)
        command, environment = [sys.executable, script, tmp_path / "s"], os.environ | {"PYTHONHASHSEED": str(number)}
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout.split()

    (fresh, *first), (reused, *second) = run(1), run(2)
    assert (fresh, reused, second, len(set(first))) == ("0", "10", first, 10)


def test_identity_follows_what_a_function_holds_and_not_what_an_object_cached():
    def adding(step):
        return lambda x: x + step

    assert digest(adding({1})) == digest(adding({1})) != digest(adding({2}))
    model = cavity.FactorGraph([2, 2])
    before = digest(model)
    with pytest.raises(KeyError):
        model.variables.index("absent")
    assert digest(model) == before


def test_what_the_first_release_stored_is_found(tmp_path):
    """The seed and the file's name are those of version 0.2.0."""
    assert cavity.sweep(lambda x, seed: seed, [{"x": 1}], executor=HERE).results == [154000339]
    write_outcome(tmp_path / "c38b94e29715d8fa7cd25fd96c67f112.npz", "stored")
    assert cavity.sweep(pow, [{"base": 2, "exp": 3}], executor=HERE, store=tmp_path).results == ["stored"]


def test_an_exit_fails_only_its_own_task():
    for executor in (HERE, None):
        done = cavity.sweep(lambda x: x or sys.exit(3), cavity.grid(x=[0, 1]), executor=executor, strict=False)
        assert (done.results, done.failures[0].kind) == ([None, 1], "SystemExit")


def test_a_dask_client_and_a_cancelled_future(tmp_path):
    options = {"n_workers": 1, "threads_per_worker": 2, "host": "127.0.0.1", "dashboard_address": None}
    with Client(processes=False, protocol="tcp", local_directory=tmp_path, **options) as client:
        futures, original = [], client.submit

        def submit(*arguments, **options):
            futures.append(original(*arguments, **options))
            return futures[-1]

        def nap(x):
            return time.sleep(x) or x

        client.submit, tasks = submit, cavity.grid(x=[0, 1])
        done = cavity.sweep(nap, tasks, executor=client, strict=False, progress=lambda *_: futures[1].cancel())
    assert (done.results, done.failures[1].kind) == ([0, None], "CancelledError")


def test_a_pool_that_is_shut_down_keeps_what_was_done():
    pool, is_shut = ThreadPoolExecutor(1), threading.Event()

    def shut(*_):
        has_begun.wait()
        pool.shutdown(wait=False, cancel_futures=True)
        is_shut.set()

    def task(x):
        has_begun.set()
        return is_shut.wait() and x

    has_begun = threading.Event()
    assert cavity.sweep(task, cavity.grid(x=[5, 6]), executor=pool, strict=False, progress=shut).results == [5, None]


def test_only_the_drafts_of_killed_runs_are_cleared(tmp_path):
    kept = {f".{os.getpid()}-0123abcd.part", "film.part", ".notes.part"}
    for name in (*kept, ".0123456789abcdef.part", ".999999999-0123abcd.part"):
        (tmp_path / name).touch()
    cavity.sweep(abs, [], store=tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == kept


def test_replicates_keep_their_own_read_only_arrays(tmp_path):
    for _ in range(2):
        done = cavity.sweep(np.random.default_rng(0).random, [{"size": 1}] * 2, executor=HERE, store=tmp_path)
        assert done.results[0] != done.results[1]
        assert not done.results[0].flags.writeable
    assert done.reused == 2
