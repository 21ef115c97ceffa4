"""Models too wide to eliminate, and their exact answers by formulas that share nothing with our methods.

A planar graph comes as (points, edges), a drawing with straight edges that do not cross.
"""

from typing import NamedTuple

import numpy as np
import scipy

import cavity


class Planar(NamedTuple):
    points: np.ndarray
    edges: np.ndarray


class Truth(NamedTuple):
    log_z: float
    marginals: np.ndarray
    """(variables, 2)."""
    correlations: np.ndarray
    """<s_i s_j> on the edges, in their order."""


def _from_matrix(points, matrix):
    return Planar(points, np.transpose(scipy.sparse.triu(matrix).nonzero()))


def square(side):
    return _from_matrix(np.indices((side, side)).reshape(2, -1).T * 1.0, cavity.generators.lattice((side, side)))


def triangular(side):
    return _from_matrix(square(side).points, cavity.generators.triangular((side, side)))


def mesh(size, seed):
    """The Delaunay triangulation of random points in a square, with the long edges of its hull."""
    points = np.random.default_rng(seed).random((size, 2))
    sides = scipy.spatial.Delaunay(points).simplices[:, [[0, 1], [1, 2], [0, 2]]].reshape(-1, 2)
    return Planar(points, np.unique(np.sort(sides, axis=1), axis=0))


def chimera(side):
    """The edges of side x side cells K(4, 4). It is nearly flat, but not planar."""
    spins = np.arange(8 * side * side).reshape(side, side, 2, 4)
    inside = np.broadcast_arrays(spins[:, :, 0, :, None], spins[:, :, 1, None, :])
    pairs = inside, (spins[:-1, :, 0], spins[1:, :, 0]), (spins[:, :-1, 1], spins[:, 1:, 1])
    return np.concatenate([np.column_stack([first.ravel(), second.ravel()]) for first, second in pairs])


def shuffled(graph, seed):
    labels = np.random.default_rng(seed).permutation(len(graph.points))
    return Planar(graph.points[np.argsort(labels)], labels[graph.edges])


def coupling_matrix(edges, couplings):
    size = edges.max() + 1
    upper = scipy.sparse.coo_array((np.broadcast_to(couplings, len(edges)), edges.T), (size, size))
    return (upper + upper.T).tocsr()


def kac_ward(graph, couplings):
    """log Z at zero field and <s_i s_j> on the edges, from Z^2 = 4^n prod cosh(J)^2 det(1 - T).

    T steps from a directed edge e to one that follows it, with the weight tanh(J_e) exp(i turn / 2).
    Frustration with couplings much above 3 costs digits.
    """
    (points, edges), count = graph, len(graph.edges)
    tails, heads = np.concatenate([edges, edges[:, ::-1]]).T
    steps = (points[heads] - points[tails]) @ [1, 1j]
    ending, starting = (
        scipy.sparse.csr_array((np.ones(2 * count), (np.arange(2 * count), ends))) for ends in (heads, tails)
    )
    first, second = (ending @ starting.T).nonzero()
    first, second = first[abs(first - second) != count], second[abs(first - second) != count]
    turns = scipy.sparse.csc_array((np.exp(0.5j * np.angle(steps[second] / steps[first])), (first, second)))
    turns.resize(2 * count, 2 * count)
    tanh = np.tanh(couplings)
    matrix = scipy.sparse.eye_array(2 * count) - scipy.sparse.diags_array(np.tile(tanh, 2)) @ turns
    factors = scipy.sparse.linalg.splu(matrix.tocsc())
    log_z = len(points) * np.log(2) + np.log(np.cosh(couplings)).sum() + np.log(abs(factors.U.diagonal())).sum() / 2
    # The two directions of an edge have conjugate terms in the derivative.
    returns = np.empty(count)
    for block in np.array_split(np.arange(count), count // 64 + 1):
        units = np.zeros((2 * count, len(block)), complex)
        units[block, np.arange(len(block))] = 1
        returns[block] = (turns[block] @ factors.solve(units)).diagonal().real
    return float(log_z), tanh - (1 - tanh**2) * returns


def planar_ising(graph, coupling=0.0, mean=0.0, seed=0):
    """A model with J ~ N(mean, coupling^2) and no field, and its `Truth`."""
    couplings = np.random.default_rng(seed).normal(mean, coupling, len(graph.edges))
    log_z, correlations = kac_ward(graph, couplings)
    model = cavity.ising(coupling_matrix(graph.edges, couplings))
    return model, Truth(log_z, np.full((len(graph.points), 2), 0.5), correlations)


def edge_correlations(result, edges):
    """A result's <s_i s_j>, in the order of `edges`."""
    means = result.magnetizations
    return np.array([result.correlations[i, j] + means[i] * means[j] for i, j in edges.tolist()])


def kaufman(side, beta):
    """log Z of the ferromagnet on the side x side torus (Kaufman 1949)."""
    levels = np.arccosh(np.cosh(2 * beta) / np.tanh(2 * beta) - np.cos(np.pi * np.arange(1, 2 * side) / side))
    halves = side / 2 * np.append(2 * beta + np.log(np.tanh(beta)), levels)
    terms = []
    for part in (halves[1::2], halves[::2]):
        log_coshes = np.logaddexp(part, -part).sum()
        terms.append((log_coshes, 1 + np.tanh(part).prod()))
    logs, weights = zip(*terms, strict=True)
    return float(side**2 / 2 * np.log(2 * np.sinh(2 * beta)) - np.log(2) + scipy.special.logsumexp(logs, b=weights))


def torus_thermodynamics(side, beta, step=1e-4):
    """log Z, and the energy and specific heat of one spin."""
    below, at, above = (kaufman(side, beta + shift) for shift in (-step, 0, step))
    return at, (below - above) / (2 * step * side**2), (beta / step / side) ** 2 * (below - 2 * at + above)


def torus(side, beta):
    """The ferromagnet on a square torus, and its `Truth`."""
    log_z, energy, _ = torus_thermodynamics(side, beta)
    model = cavity.ising(cavity.generators.lattice((side, side), periodic=True), beta=beta)
    return model, Truth(log_z, np.full((side**2, 2), 0.5), np.full(2 * side**2, -energy / 2))
