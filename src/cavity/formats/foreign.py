"""Models from dimod, pgmpy and pyAgrum. They are known by their attributes, so no such library is imported."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from cavity.errors import InputError
from cavity.model.checks import as_finite, require_number
from cavity.model.factor_graph import FactorGraph
from cavity.model.factors import table_starts
from cavity.model.variables import SPIN_STATES, Variables
from cavity.numerics.arrays import Floats, Ints, equal_rows

_Batch = tuple[Ints, Floats]


def as_model(model: Any) -> FactorGraph:
    if isinstance(model, FactorGraph):
        return model
    libraries = {kind.__module__.partition(".")[0].lower() for kind in type(model).__mro__}
    for library, convert in {"dimod": from_dimod, "pgmpy": from_pgmpy, "pyagrum": from_pyagrum}.items():
        if library in libraries:
            return convert(model)  # type: ignore[operator]
    raise InputError(
        "This needs a model: make one with cavity.read, cavity.ising or cavity.FactorGraph, or give one of "
        "dimod's, pgmpy's or pyAgrum's."
    )


def from_dimod(model: Any, beta: float = 1.0) -> FactorGraph:
    """p ~ exp(-beta energy), offset included, so dimod's ground state is the mode.

    It takes a BinaryQuadraticModel or BinaryPolynomial, whose states are (-1, +1) or (0, 1) as its vartype says, or a
    DiscreteQuadraticModel.
    """
    require_number(beta, "beta")
    if hasattr(model, "num_cases"):
        variables = Variables.of({label: list(model.get_cases(label)) for label in model.variables})
        return _boltzmann(variables, _discrete_energies(model, variables), model.offset, beta)
    states = {"SPIN": SPIN_STATES, "BINARY": (0, 1)}.get(getattr(getattr(model, "vartype", None), "name", ""))
    if states is None or not (hasattr(model, "to_numpy_vectors") or hasattr(model, "to_hubo")):
        raise InputError(
            f"A {type(model).__name__} is not one of dimod's BinaryQuadraticModel, BinaryPolynomial and "
            "DiscreteQuadraticModel. Convert it to one of those."
        )
    is_polynomial = hasattr(model, "to_hubo")
    # A polynomial keeps its variables in a set, whose order changes from run to run.
    labels = sorted(model.variables, key=_sort_key) if is_polynomial else list(model.variables)
    variables = Variables(np.full(len(labels), 2), labels, [states] * len(labels))
    if is_polynomial:
        terms, offset = _polynomial_terms(model, variables), model.get((), 0)
    else:
        linear, (i, j, quadratic), offset = model.to_numpy_vectors(labels, sort_indices=True)
        terms = [(np.arange(len(labels))[:, None], linear), (np.column_stack([i, j]), quadratic)]
    return _boltzmann(variables, [_products(variables, states, *term) for term in terms], offset, beta)


def _sort_key(label: Hashable) -> tuple[bool, Any]:
    return (False, label) if isinstance(label, int) else (True, repr(label))


def _polynomial_terms(polynomial: Any, variables: Variables) -> list[_Batch]:
    by_degree: dict[int, list[tuple[list[int], float]]] = {}
    for term, bias in polynomial.items():
        by_degree.setdefault(len(term), []).append((sorted(map(variables.index, term)), bias))
    groups = (zip(*terms, strict=True) for degree, terms in sorted(by_degree.items()) if degree)
    return [(np.array(scopes), np.array(biases)) for scopes, biases in groups]


def _products(variables: Variables, states: tuple[int, int], scopes: Ints, biases: Any) -> _Batch:
    """Each bias times the product of its variables' values."""
    table_starts(variables, equal_rows(scopes.astype(np.int64)))
    # dimod may hold fractions and other objects.
    tables = as_finite(np.asarray(biases, float), "The biases")
    for _ in range(scopes.shape[1]):
        tables = np.multiply.outer(tables, states)
    return scopes, tables


def _discrete_energies(model: Any, variables: Variables) -> list[_Batch]:
    batches = []
    for index, label in enumerate(variables):
        batches.append((np.array([[index]]), model.get_linear(label)[None]))
        for other in sorted(map(variables.index, model.adj[label])):
            if other > index:
                table = np.zeros((1, *variables.cardinalities[[index, other]]))
                # These cases are numbers even where they have names.
                for (ours, theirs), bias in model.get_quadratic(label, variables[other]).items():
                    table[0, ours, theirs] = bias
                batches.append((np.array([[index, other]]), table))
    return batches


def _boltzmann(variables: Variables, energies: list[_Batch], offset: float, beta: float) -> FactorGraph:
    constant = [(np.empty((1, 0), np.int64), np.array([float(offset)]))] if offset else []
    return FactorGraph.from_batches(variables, [(scopes, -beta * tables) for scopes, tables in energies + constant])


def from_pgmpy(network: Any) -> FactorGraph:
    """From a discrete Bayesian network, Markov network, factor graph or junction tree, with its names of states."""
    tables = network.get_cpds() if hasattr(network, "get_cpds") else getattr(network, "factors", None)
    if tables is None or not all(hasattr(table, "state_names") and hasattr(table, "values") for table in tables):
        raise InputError(f"This {type(network).__name__} is not a network of discrete tables. Discretise it.")
    try:
        if hasattr(network, "get_cpds"):
            network.check_model()
    except ValueError as error:
        raise InputError(f"pgmpy finds fault with this network: {error}") from None
    names: dict[Hashable, list[Hashable]] = {}
    for table in tables:
        for label in table.variables:
            names.setdefault(label, table.state_names[label])
    # In a factor graph or a junction tree, some nodes are not variables.
    nodes = [node for node in network.nodes if node in names]
    for bare in () if hasattr(network, "get_factor_nodes") or not nodes else network.nodes - names.keys():
        raise InputError(f"The node {bare!r} has no factor, so its states are unknown. Give it a factor of ones.")
    variables = Variables.of(dict.fromkeys(nodes) | names)
    return FactorGraph(variables, [(table.variables, _in_order(table, names)) for table in tables])


def _in_order(table: Any, names: dict[Hashable, list[Hashable]]) -> Floats:
    """Two factors may list the states of one variable in different orders."""
    weights = np.asarray(table.values)
    for axis, label in enumerate(table.variables):
        if (own := table.state_names[label]) != names[label]:
            if set(own) != set(names[label]):
                raise InputError(
                    f"Variable {label!r} has the states {names[label]} in one factor and {own} in another."
                )
            weights = weights.take([own.index(name) for name in names[label]], axis)
    return weights


def from_pyagrum(network: Any) -> FactorGraph:
    """From a Bayesian network or a Markov random field, with its names of variables and of states.

    >>> import pyagrum
    >>> from_pyagrum(pyagrum.fastBN("rain{no|yes}->grass{dry|wet}")).variables.states(1)
    ('dry', 'wet')
    """
    if hasattr(network, "utility") or not (hasattr(network, "cpt") or hasattr(network, "factors")):
        raise InputError(f"A {type(network).__name__} is neither pyAgrum's BayesNet nor its MarkovRandomField.")
    nodes = sorted(network.nodes())
    tables = map(network.cpt, nodes) if hasattr(network, "cpt") else map(network.factor, network.factors())
    states = {network.variable(node).name(): network.variable(node).labels() for node in nodes}
    # In pyAgrum's tables the first variable runs fastest.
    return FactorGraph(states, [(table.names[::-1], table.toarray()) for table in tables])
