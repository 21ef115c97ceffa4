"""Reading Bayesian networks, beside pyAgrum."""

from functools import partial

import cavity
from benchmarks.timing import print_ratio, timed


def reading(options):
    """Of each unzipped .bif file in the data's folder networks/."""
    import pyagrum

    for path in sorted((options.data / "networks").glob("*.bif")):
        our_time, model = timed(partial(cavity.read, path), 0.5)
        their_time, network = timed(partial(pyagrum.loadBN, str(path)), 0.5)
        assert set(model.variables) == network.names()
        print_ratio(f"Reading {path.name}", our_time, "pyAgrum", their_time, 1)
