"""Graphs and random models from the thesis's families. Every generator is seeded."""

from cavity.model.ensembles import random_couplings, random_sat, spin_glass
from cavity.model.graphs import barabasi_albert, erdos_renyi, fully_connected, lattice, random_regular, triangular

__all__ = [
    "barabasi_albert",
    "erdos_renyi",
    "fully_connected",
    "lattice",
    "random_couplings",
    "random_regular",
    "random_sat",
    "spin_glass",
    "triangular",
]
