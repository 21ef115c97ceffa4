"""Expectation propagation for y = F x + noise, with an independent prior on each x_i (thesis 2.4)."""

from cavity.linear.estimation import Estimate, estimate
from cavity.linear.priors import Binary, Gaussian, Interval, Prior, SpikeAndSlab

__all__ = ["Binary", "Estimate", "Gaussian", "Interval", "Prior", "SpikeAndSlab", "estimate"]
