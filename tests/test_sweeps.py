import os
import signal
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from distributed import LocalCluster

import cavity
from cavity import epidemic, generators
from cavity.numerics.executors import InThisThread, cluster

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
    assert resumed.reused == len(whole) == 2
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
