"""The one resumable map over an executor."""

import inspect
import itertools
import traceback
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import Executor, Future
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from pickle import PicklingError
from queue import SimpleQueue
from typing import Any, NamedTuple

import numpy as np

from cavity.errors import InputError, TasksFailed
from cavity.formats.files import PathLike, about, clear_drafts
from cavity.formats.outcomes import plain, read_outcome, write_outcome
from cavity.model.tabular import Columns, Tabular
from cavity.numerics.arrays import read_only
from cavity.numerics.executors import InThisThread, LocalProcesses, as_executor
from cavity.numerics.identity import digest, plain_digest
from cavity.numerics.progress import Listener, quietly, report, reporting_to

Task = Mapping[str, Any]
Digest = Callable[[Any], str]
_MOST_WAITING = 2000
_FIRST_RELEASE = "0.2.0"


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
    """In the same order, with None where a task failed. Their arrays are read-only."""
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
    for name, each in values.items():
        if isinstance(each, str) or not np.iterable(each):
            raise InputError(f"grid takes a list of values for each argument: {name}=[{each!r}].")
    ordered = (_in_order(each) if isinstance(each, set | frozenset) else each for each in values.values())
    return [dict(zip(values, each, strict=True)) for each in itertools.product(*ordered)]


def _in_order(values: Iterable[Any]) -> list[Any]:
    values = sorted(values, key=digest)
    with suppress(TypeError):
        return sorted(values)
    return values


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
        executor: Any `concurrent.futures.Executor`, or a Dask client. None is a process for each core.
        store: A folder that keeps each result as it arrives. The same function and task are then never run again.
        strict: If any task fails, raise TasksFailed once the others are done, rather than return None for it.

    Raises:
        TasksFailed: A task raised an error, exited, crashed or was cancelled. Its `result` is the sweep.
    """
    tasks = list(tasks)
    if not (callable(function) and all(isinstance(task, Mapping) for task in tasks)):
        raise InputError(
            "A sweep takes a function, and tasks that map its arguments' names to values. See cavity.grid."
        )
    given = as_executor(executor)
    try:
        seeded = _seeded(function, tasks, digest)
        paths = [] if store is None else _paths(Path(store), function, seeded)
    except (TypeError, PicklingError) as error:
        raise InputError(f"Seeds and stores need a function and tasks that can be pickled: {error}.") from None
    outcomes: dict[int, Any] = {}

    def keep(place: int, outcome: Any) -> None:
        outcomes[place] = outcome if isinstance(outcome, Failure) else _frozen(outcome)
        if paths and not isinstance(outcome, Failure):
            write_outcome(paths[place], outcome)

    with reporting_to(progress), ExitStack() as cleanup:
        for place, task, path in () if store is None else _stored(Path(store), function, tasks, seeded, paths):
            # A file that was cut short by a crash of the machine is only work to do.
            with suppress(InputError):
                outcomes[place], seeded[place] = _frozen(read_outcome(path)), task
        reused = len(outcomes)
        left = {place: task for place, task in enumerate(seeded) if place not in outcomes}
        _run(function, left, given or cleanup.enter_context(LocalProcesses()), keep, len(seeded))
    failures = {place: each for place, each in sorted(outcomes.items()) if isinstance(each, Failure)}
    done = Sweep(seeded, [None if k in failures else outcomes[k] for k in range(len(seeded))], failures, reused)
    if strict and done.failures:
        raise TasksFailed(done.complaint, done)
    return done


def _run(
    function: Callable[..., Any], tasks: dict[int, Task], pool: Executor, keep: Callable[[int, Any], None], total: int
) -> None:
    left, running, count = iter(tasks), dict[Future[Any], int](), total - len(tasks)
    # Unlike `concurrent.futures.wait`, a callback also hears of a future that was cancelled before it began.
    finished: SimpleQueue[Future[Any]] = SimpleQueue()
    most = 1 if isinstance(pool, InThisThread) else _MOST_WAITING
    try:
        while count < total:
            for place in itertools.islice(left, most - len(running)):
                running[future := _submit(pool, function, tasks[place])] = place
                future.add_done_callback(finished.put)
            report("Running the tasks", count / total)
            future, count = finished.get(), count + 1
            keep(running.pop(future), _outcome(future))
    finally:
        # An interruption loses nothing that is finished.
        for future in [future for future in running if not future.cancel() and future.done()]:
            keep(running[future], _outcome(future))


def _submit(pool: Executor, function: Callable[..., Any], task: Task) -> Future[Any]:
    try:
        return pool.submit(_attempt, function, task)
    except Exception as error:
        return InThisThread().submit(_failure, error)


def _attempt(function: Callable[..., Any], task: Task) -> Any:
    try:
        with quietly():
            return plain(function(**task))
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        return _failure(error)


def _outcome(future: Future[Any]) -> Any:
    if future.cancelled():
        return Failure("CancelledError", "The executor cancelled it.", "")
    return _failure(error) if (error := future.exception()) else future.result()


def _failure(error: BaseException) -> Failure:
    return Failure(type(error).__name__, str(error), "".join(traceback.format_exception(error)))


def _frozen(value: Any) -> Any:
    """Arrays are copied, since a task may fill the same one again."""
    if isinstance(value, np.ndarray):
        return read_only(value.copy())
    if isinstance(value, dict):
        return {key: _frozen(each) for key, each in value.items()}
    return list(map(_frozen, value)) if isinstance(value, list) else value


def _replicates(keys: Iterable[str]) -> Iterator[tuple[str, int]]:
    """Equal tasks are replicates, so each counts those before it."""
    counts = Counter[str]()
    for key in keys:
        yield key, counts[key]
        counts[key] += 1


def _seeded(function: Callable[..., Any], tasks: list[Task], digest: Digest) -> list[Task]:
    if "seed" not in inspect.signature(function).parameters or "seed" in getattr(function, "keywords", {}):
        return [dict(task) for task in tasks]
    seeds = map(digest, _replicates(digest(dict(task)) for task in tasks))
    return [{**task, "seed": task.get("seed", int(seed[:8], 16))} for seed, task in zip(seeds, tasks, strict=True)]


def _paths(store: Path, function: Callable[..., Any], tasks: list[Task]) -> list[Path]:
    """A result is reused only for the same task, the same text of the function, and the same version of cavity."""
    with about(store):
        store.mkdir(parents=True, exist_ok=True)
    clear_drafts(store)
    code = digest([function, _source(function), _version()])
    return [store / f"{digest([code, *key])[:32]}.npz" for key in _replicates(map(digest, tasks))]


def _stored(
    store: Path, function: Callable[..., Any], tasks: list[Task], seeded: list[Task], paths: list[Path]
) -> Iterator[tuple[int, Task, Path]]:
    """The tasks that have a file. One that the first release stored has its name and seed from then."""
    present = set(store.iterdir())
    found = {place: (seeded[place], path) for place, path in enumerate(paths) if path in present}
    # Our own functions give other results in another version, whatever their text.
    is_ours = str(getattr(getattr(function, "func", function), "__module__", "")).startswith("cavity.")
    if len(found) < min(len(paths), len(present)) and not is_ours:
        code = plain_digest([function, _source(function), _FIRST_RELEASE])
        for place, task in enumerate(_seeded(function, tasks, plain_digest)):
            if (path := store / f"{plain_digest([code, task])[:32]}.npz") in present:
                found.setdefault(place, (task, path))
    return ((place, *each) for place, each in found.items())


def _source(function: Callable[..., Any]) -> str:
    with suppress(OSError, TypeError):
        return inspect.getsource(getattr(function, "func", function))
    return ""


_version = cache(lambda: version("cavity"))
