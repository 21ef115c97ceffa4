"""Made-up contacts and tests."""

import numpy as np


def columns(names, rows):
    return {name: [row[k] for row in rows] for k, name in enumerate(names.split())}


def random_contacts(size, days, per_day, seed=0):
    rng = np.random.default_rng(seed)
    i = rng.integers(size, size=days * per_day)
    return {"i": i, "j": (i + rng.integers(1, size, len(i))) % size, "day": np.repeat(np.arange(days), per_day)}


def some_tests(truth, count, seed=0):
    rng = np.random.default_rng(seed)
    who, when = rng.integers(len(truth.people), size=count), rng.integers(truth.days + 1, size=count)
    results = ["SIR"[truth.state(day)[person]] for person, day in zip(who, when.tolist(), strict=True)]
    return {"person": np.array(truth.people)[who], "day": when, "result": np.array(results)}
