"""Branch and bound, by toulbar2.

It runs in a process of its own, because it keeps global state, holds the GIL and cannot be stopped. Its costs are whole
numbers. Ours are rounded down, so that its lower bounds hold for the model itself.
"""

import math
import pickle
import re
import subprocess
import sys
from collections.abc import Generator
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from queue import Empty, SimpleQueue
from tempfile import TemporaryFile
from threading import Thread

import numpy as np

from cavity.inference.mode.incumbent import Incumbent, extremes
from cavity.model.factors import Factors, join
from cavity.numerics.arrays import equal_rows
from cavity.numerics.progress import report

# Floats hold whole numbers up to here, and toulbar2 can add a hundred of them.
_LARGEST_COST = 2.0**52
_SECONDS_BETWEEN_REPORTS = 0.05
_BOUND = re.compile(r"Optimality gap: \[ *(\d+),")
# The share of the gap that a bold search allows: under half, so that of two penalties neither can be paid.
_AIM = 0.4
_SOURCE = "toulbar2"


def is_installed() -> bool:
    return find_spec("pytoulbar2") is not None and bool(sys.executable)


def branch_and_bound(best: Incumbent, backtracks: int) -> None:
    """Look for a state that is better by more than the tolerance."""
    # The costs are finer from a better state, so a search that ended short of a proof by its rounding is repeated.
    former = -math.inf
    while (
        _search(best, backtracks, best.found.log_weight + best.tolerance / 2)
        and not best.is_proved
        and best.found.log_weight > former
    ):
        former = best.found.log_weight


def aim_high(best: Incumbent, backtracks: int) -> None:
    """Look only for a far better state, or lower the bound. Penalties then act as constraints, which propagate."""
    if best.found.log_weight > -math.inf:
        _search(best, backtracks, best.bound.value - _AIM * best.gap)


def _search(best: Incumbent, backtracks: int, floor: float) -> bool:
    """For the best state above this log weight. Returns whether it ran to its end."""
    (fields, shared, _), (lows, tops) = best.potentials, extremes(best.potentials)
    scopes, tables = join(Factors(equal_rows(np.arange(fields.rows)), fields), shared.copied(fields.lengths))
    top, worst = math.fsum(tops), float((tops - lows).sum())
    span = top - floor if floor > -math.inf else 2 * worst or 1.0
    scale = _LARGEST_COST / span
    costs = tables.holding((np.minimum(tables.spread(tops) - tables.values, span) * scale).astype(np.int64))
    costs.values[tables.spread(tops) - tables.values >= span] = ceiling = int(_LARGEST_COST)
    functions = [(scopes.row(k).tolist(), costs.row(k).tobytes()) for k in range(scopes.rows)]
    request = fields.lengths.tolist(), functions, ceiling, best.found.state.tolist(), backtracks

    least, previous = ceiling, ""
    with closing(_lines(pickle.dumps(request))) as lines:
        for line in lines:
            if previous.startswith("New solution:"):
                least = int(previous.split()[2])
                best.offer(np.array(line.split(), np.int64), _SOURCE)
            elif match := _BOUND.match(line):
                best.limit(top - int(match[1]) / scale, _SOURCE)
            elif line.strip() == "Exhausted":
                best.limit(top - least / scale if floor > -math.inf or least < ceiling else -math.inf, _SOURCE)
                return True
            previous = line
    return False


def _lines(request: bytes) -> Generator[str]:
    """What the process prints. It is ended when they are no longer wanted."""
    command = [sys.executable, "-P", str(Path(__file__).with_name("toulbar_process.py"))]
    lines: SimpleQueue[str] = SimpleQueue()
    with TemporaryFile() as source:
        source.write(request)
        source.seek(0)
        process = subprocess.Popen(command, stdin=source, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)

    def listen() -> None:
        with process:
            for line in process.stdout or ():
                lines.put(line)
        lines.put("")

    (listener := Thread(target=listen, daemon=True)).start()
    try:
        while True:
            report("Branch and bound")
            try:
                line = lines.get(timeout=_SECONDS_BETWEEN_REPORTS)
            except Empty:
                continue
            if not line.endswith("\n"):
                return
            yield line
    finally:
        process.kill()
        listener.join()
