"""What an experiment declares."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from cavity.plots.panels import Panel
from cavity.sweeps import Task

Points = list[tuple[str, str, str, float, float]]
"""Panel, method, variant, x and y. A y of NaN is a method that had no answer."""


class Experiment(NamedTuple):
    title: str
    measure: Callable[..., Points]
    tasks: Callable[[bool], list[Task]]
    """At the papers' sizes, or not."""
    panels: dict[str, Panel]
    columns: int = 2
    is_averaged: bool = True
    """Whether points at one x are instances of an ensemble."""


def points(panel: str, method: str, x: Any, y: Any, variant: str = "") -> Points:
    pairs: Iterable[Any] = zip(*np.broadcast_arrays(np.atleast_1d(x), np.array(y, float)), strict=True)
    return [(panel, method, variant, float(across), float(up)) for across, up in pairs]


def steps(first: float, last: float, count: int) -> list[float]:
    return np.linspace(first, last, count).round(6).tolist()
