"""Timing and reporting that all benchmarks share."""

import time

import numpy as np


def timed(function, seconds=3.0):
    """The least time over repeats that fill these seconds, and the outcome. That leaves compilation out."""
    times = []
    while len(times) < 2 or sum(times[1:]) < seconds:
        start = time.perf_counter()
        outcome = function()
        times.append(time.perf_counter() - start)
    return min(times), outcome


def side_by_side(work, ours, peer, theirs, target, agreement):
    """Time two calls that return marginals. They must agree, or they did not do the same work."""
    (our_time, our_marginals), (their_time, their_marginals) = timed(ours), timed(theirs)
    np.testing.assert_allclose(our_marginals, their_marginals, atol=agreement, rtol=0)
    print_ratio(work, our_time, peer, their_time, target)


def print_ratio(work, our_time, peer, their_time, target):
    print(
        f"{work:34} {1e3 * our_time:9.3f} ms   {peer:14} {1e3 * their_time:9.3f} ms   "
        f"{their_time / our_time:7.1f}x (target {target}x)",
        flush=True,
    )


def peak_gigabytes():
    """Of this process so far, on Linux."""
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
