"""A window as named arrays, and back."""

from typing import Any

import numpy as np

from cavity.epidemic.cases import Cases, Tests, no_cases
from cavity.epidemic.disease import Rates
from cavity.epidemic.network import Network, mirrors_of
from cavity.epidemic.past import Past
from cavity.epidemic.window import Window, empty_window
from cavity.formats.archives import Arrays
from cavity.model.tracing import NO_DAY
from cavity.numerics.arrays import Floats, Ints

_PARTS: dict[str, Any] = {"network": Network, "tests": Tests, "past": Past, "cases": Cases}


def arrays_of(window: Window) -> Arrays:
    arrays = {f"{part}.{name}": array for part in _PARTS for name, array in getattr(window, part)._asdict().items()}
    return {"period": np.array([window.first_day, window.days]), **arrays}


def window_from(arrays: Arrays, rates: Rates, length: int) -> Window:
    """Raises ValueError unless the kernels can follow every index in it."""
    if "cases.found" not in arrays:
        arrays = {**arrays, **{f"cases.{name}": array for name, array in no_cases()._asdict().items()}}
    for name, like in arrays_of(empty_window(rates)).items():
        if (arrays[name].dtype, arrays[name].ndim) != (like.dtype, like.ndim) or not arrays[name].flags.c_contiguous:
            raise ValueError(name)
    network, tests, past, cases = (
        kind(*(arrays[f"{part}.{name}"] for name in kind._fields)) for part, kind in _PARTS.items()
    )
    first_day, days = map(int, arrays["period"])
    window, sides = Window(first_day, days, network, tests, past, cases), len(network.days)
    is_whole = (
        first_day >= 0
        and 0 <= days <= length
        and _divides(network.first_links, len(network.others), 0)
        and _divides(network.first_contacts, sides, 1)
        and len(network.first_contacts) == len(network.others) + 1
        and (network.weights.shape, network.messages.shape) == ((sides,), (sides, 2))
        and tests.likelihoods.shape == (len(tests.people), 3) == (len(tests.days), 3)
        and 0 < len(past.susceptible) == len(past.infected) == len(past.recovered) <= window.people + 1
        and 0 < past.infected.shape[1] <= len(rates.survival) - length - 2
        and all(map(_within, (network.others, tests.people), [window.people] * 2, strict=True))
        and _within(network.days, days)
        and _within(tests.days, days + 1)
        and all(_within(values, np.inf) for values in (network.weights, network.messages, tests.likelihoods, *past))
        and len(cases.found) == len(cases.screening) == len(cases.onsets) <= window.people
        and _within(cases.found, NO_DAY + 1)
        and _within(abs(cases.onsets), NO_DAY + 1)
        and bool(((cases.screening > 0) & (cases.screening <= 1)).all())
        and _within(mirrors_of(network), sides)
    )
    if not is_whole:
        raise ValueError("window")
    return window


def _divides(starts: Ints, size: int, least: int) -> bool:
    in_order = (starts[1:] > starts[:-1] if least else starts[1:] >= starts[:-1]).all()
    return bool(starts[0] == 0 and starts[-1] == size and in_order)


def _within(values: Floats, stop: float) -> bool:
    return not values.size or bool(values.min() >= 0 and values.max() < stop)
