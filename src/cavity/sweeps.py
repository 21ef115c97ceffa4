"""The one resumable map over an executor."""

import hashlib
import inspect
import itertools
import json
import traceback
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle

from cavity.errors import InputError, TasksFailed
from cavity.formats.files import PathLike, about
from cavity.formats.outcomes import plain, read_outcome, write_outcome
from cavity.model.tabular import Columns, Tabular
from cavity.numerics.executors import InThisThread, LocalProcesses
from cavity.numerics.progress import Listener, quietly, report, reporting_to

Task = Mapping[str, Any]
_MOST_WAITING = 2000


class Failure(NamedTuple):
    kind: str
    message: str
    traceback: str


@dataclass(frozen=True, eq=False)
class Sweep(Tabular):
    _summary = ("reused",)

    tasks: list[Task]
    """With the seeds that they were given."""
    results: list[Any]
    """In the same order, with None where a task failed."""
    failures: dict[int, Failure]
    """By the task's place."""
    reused: int
    """How many results came from the store."""

    @property
    def complaint(self) -> str:
        """Empty if no task failed."""
        if not self.failures:
            return ""
        place, (kind, message, _) = min(self.failures.items())
        return (
            f"{len(self.failures):,} of {len(self.tasks):,} tasks failed, and the others are done. The first, "
            f"{self.tasks[place]!r:.300}, raised {kind}: {message}"
        )

    def columns(self) -> Columns:
        """A row for each task: its arguments, and its `result` or, if that is a dictionary, its items."""
        rows = [
            {**task, **(result if isinstance(result, dict) else {} if result is None else {"result": result})}
            for task, result in zip(self.tasks, self.results, strict=True)
        ]
        return {name: [row.get(name) for row in rows] for name in dict.fromkeys(itertools.chain(*rows))}


def grid(**values: Iterable[Any]) -> list[Task]:
    """A task for each combination.

    >>> grid(beta=[0.1, 0.2], seed=range(1))
    [{'beta': 0.1, 'seed': 0}, {'beta': 0.2, 'seed': 0}]
    """
    return [dict(zip(values, each, strict=True)) for each in itertools.product(*values.values())]


def sweep(
    function: Callable[..., Any],
    tasks: Iterable[Task],
    *,
    executor: Executor | None = None,
    store: PathLike | None = None,
    strict: bool = True,
    progress: Listener | None = None,
) -> Sweep:
    """Call `function(**task)` for each task. If it takes a `seed` and a task has none, one is made from the task.

    Args:
        function: It returns numbers, text or arrays, or lists, dictionaries or dataclasses of them.
        executor: Any `concurrent.futures.Executor`. None is a process for each core.
        store: A folder that keeps each result as it arrives. The same function and task are then never run again.
        strict: If any task fails, raise TasksFailed once the others are done, rather than return None for it.
    """
    seeded, results = _seeded(function, tasks), {}
    failures: dict[int, Failure] = {}
    paths = _paths(Path(store), function, seeded) if store is not None else None
    with reporting_to(progress), ExitStack() as cleanup:
        for place, path in enumerate(paths or ()):
            # A file that is missing, or was cut short by a crash of the machine, is only work to do.
            with suppress(InputError):
                results[place] = read_outcome(path)
        reused, pool = len(results), executor or cleanup.enter_context(LocalProcesses())
        left = (place for place in range(len(seeded)) if place not in results)
        running: dict[Future[Any], int] = {}
        cleanup.callback(lambda: [future.cancel() for future in running])
        most = 1 if isinstance(pool, InThisThread) else _MOST_WAITING
        while True:
            for place in itertools.islice(left, most - len(running)):
                running[pool.submit(_attempt, function, seeded[place])] = place
            if not running:
                break
            report("Running the tasks", (len(results) + len(failures)) / len(seeded))
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                place, error = running.pop(future), future.exception()
                if isinstance(outcome := _failure(error) if error else future.result(), Failure):
                    failures[place] = outcome
                    continue
                results[place] = outcome
                if paths:
                    write_outcome(paths[place], outcome)
    done = Sweep(seeded, [results.get(place) for place in range(len(seeded))], dict(sorted(failures.items())), reused)
    if strict and done.failures:
        raise TasksFailed(done.complaint, done)
    return done


def _attempt(function: Callable[..., Any], task: Task) -> Any:
    try:
        with quietly():
            return plain(function(**task))
    except Exception as error:
        return _failure(error)


def _failure(error: BaseException) -> Failure:
    return Failure(type(error).__name__, str(error), "".join(traceback.format_exception(error)))


def _seeded(function: Callable[..., Any], tasks: Iterable[Task]) -> list[Task]:
    tasks = list(tasks)
    if not (callable(function) and all(isinstance(task, Mapping) for task in tasks)):
        raise InputError(
            "A sweep takes a function, and tasks that map its arguments' names to values. See cavity.grid."
        )
    if "seed" not in inspect.signature(function).parameters or "seed" in getattr(function, "keywords", {}):
        return tasks
    # Equal tasks are replicates, so each counts those before it.
    counts: dict[str, Any] = {}
    seeds = (_digest([key, next(counts.setdefault(key, itertools.count()))]) for key in map(_digest, tasks))
    return [{**task, "seed": task.get("seed", int(seed[:8], 16))} for seed, task in zip(seeds, tasks, strict=True)]


def _paths(store: Path, function: Callable[..., Any], tasks: list[Task]) -> list[Path]:
    """A result is reused only for the same task, the same text of the function, and the same version of cavity."""
    with about(store):
        store.mkdir(parents=True, exist_ok=True)
    source = ""
    with suppress(OSError, TypeError):
        source = inspect.getsource(getattr(function, "func", function))
    code = _digest([function, source, _version()])
    return [store / f"{_digest([code, task])[:32]}.npz" for task in tasks]


_version = cache(lambda: version("cavity"))


def _digest(value: Any) -> str:
    def otherwise(part: Any) -> Any:
        return (
            part.item() if getattr(part, "shape", None) == () else hashlib.sha256(cloudpickle.dumps(part)).hexdigest()
        )

    return hashlib.sha256(json.dumps(value, sort_keys=True, default=otherwise).encode()).hexdigest()
