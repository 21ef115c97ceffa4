"""Algorithm 3.1 of the thesis, transcribed directly: dense, damped and for spins only.

It shares no code with the package. The tests compare against it, and the benchmarks time it.
"""

import itertools

import numpy as np


def close(closure, m, covariance, eta):
    """The Gaussian's means and covariances from the tilted ones: (3.34), (3.54) or (3.55)."""
    variance = 1 - m**2
    mean, sigma = m, variance
    if closure == "density":
        sigma = np.divide(m, np.arctanh(m), out=np.ones_like(m), where=m != 0)
    elif closure == "variance":
        mean = variance * np.arctanh(m)
    scale = np.sqrt(sigma / variance)
    identity = np.eye(m.shape[1])
    return mean, covariance * scale[:, :, None] * scale[:, None] * (eta + (1 - eta) * identity)


def density_consistency(n, scopes, log_tables, closure="density", eta=1.0, damping=0.9, tol=1e-7):
    """For factors of one arity. Returns the magnetisations, each factor's covariances, and the steps taken."""
    count, arity = scopes.shape
    spins = np.array(list(itertools.product([-1.0, 1.0], repeat=arity)))
    rows, columns = scopes[:, :, None], scopes[:, None, :]
    gamma, big_gamma = np.zeros((count, arity)), np.tile(np.eye(arity), (count, 1, 1))
    m, second = np.zeros_like(gamma), np.zeros_like(big_gamma)
    for step in range(1, 20_000):
        precision = np.zeros((n, n))  # (3.11)
        np.add.at(precision, (rows, columns), big_gamma)
        sigma = np.linalg.inv(precision)
        mu = sigma @ np.bincount(scopes.ravel(), gamma.ravel(), n)

        block = np.linalg.inv(sigma[rows, columns])
        s = block - big_gamma  # (3.20)
        w = np.einsum("aij,aj->ai", block, mu[scopes]) - gamma  # (3.21)

        log_tilted = log_tables.reshape(count, -1) + w @ spins.T - np.einsum("xi,aij,xj->ax", spins, s, spins) / 2
        tilted = np.exp(log_tilted - log_tilted.max(axis=1, keepdims=True))
        tilted /= tilted.sum(axis=1, keepdims=True)
        new_m, new_second = tilted @ spins, np.einsum("ax,xi,xj->aij", tilted, spins, spins)  # (3.23), (3.24)
        change = np.max(np.abs(new_m - m).max(axis=1) + np.abs(new_second - second).max(axis=(1, 2)))  # (3.66)
        m, second = new_m, new_second
        covariance = second - m[:, :, None] * m[:, None]
        if change < tol:
            magnetizations = np.zeros(n)
            magnetizations[scopes] = m
            return magnetizations, covariance, step

        mean, target = close(closure, m, covariance, eta)
        inverse = np.linalg.inv(target)
        big_gamma = damping * big_gamma + (1 - damping) * (inverse - s)  # (3.40), (3.67)
        gamma = damping * gamma + (1 - damping) * (np.einsum("aij,aj->ai", inverse, mean) - w)  # (3.41)
    raise RuntimeError("Algorithm 3.1 did not converge")


def ising_factors(J, h):
    """Equation (4.3): a factor for each edge of a sparse J, with each field spread over its spin's edges."""
    i, j = J.nonzero()
    edges = np.column_stack([i, j])[i < j]
    share = h / np.bincount(edges.ravel(), minlength=len(h))
    spin = np.array([-1.0, 1.0])
    couplings = np.asarray(J[edges[:, 0], edges[:, 1]]).reshape(-1, 1, 1)
    fields = share[edges[:, 0], None, None] * spin[:, None] + share[edges[:, 1], None, None] * spin
    return edges, couplings * np.outer(spin, spin) + fields
