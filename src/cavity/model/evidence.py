"""What was observed of one variable, as log weights on its states."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from cavity.errors import InputError
from cavity.model.checks import as_floats
from cavity.model.factors import logarithms
from cavity.model.variables import Variables
from cavity.numerics.arrays import Floats, equal_rows

Evidence = Mapping[Any, Any]
"""Maps a label to a state, to None, or to a weight for each state (a list, or a mapping from their names)."""


def findings_of(evidence: Any) -> Iterable[tuple[Any, Any]]:
    """A pandas row is no Mapping, but has items. A frame has them too."""
    if not hasattr(evidence, "items") or hasattr(evidence, "columns"):
        raise InputError(
            "Evidence must map labels to states. For a file use cavity.read(model, evidence=...), and for a table of "
            "cases cavity.compile(model).infer_many(table)."
        )
    return evidence.items()


def interpret(variables: Variables, index: int, observation: Any) -> int | Floats | None:
    """A state's index, log weights on all the states, or None if nothing was observed."""
    names = variables.states(index)
    if isinstance(observation, str | int) or (isinstance(observation, tuple | frozenset) and observation in names):
        return variables.state_index(index, observation)
    if not np.iterable(observation):
        state = observation.item() if isinstance(observation, np.generic | np.ndarray) else observation
        is_missing = str(state) in ("None", "nan", "<NA>", "NaT") and not any(name is state for name in names)
        return None if is_missing else variables.state_index(index, state)
    subject = f"The soft evidence on variable {variables[index]!r}"
    if hasattr(observation, "items"):
        by_index = {variables.state_index(index, state): weight for state, weight in observation.items()}
        observation = [by_index[state] for state in sorted(by_index)]
    weights = as_floats(observation, subject)
    if weights.shape != (len(names),):
        raise InputError(f"{subject} needs {len(names)} weights, one for each state.")
    return logarithms(equal_rows(weights[None]), lambda _: subject).values


def observe(variables: Variables, evidence: Any, log_weights: Floats) -> list[int]:
    """Add the evidence to log weights on all states of all variables. Returns the variables that it is about."""
    observed, starts = [], variables.state_starts
    for label, observation in findings_of(evidence):
        finding = interpret(variables, index := variables.index(label), observation)
        own = log_weights[starts[index] : starts[index + 1]]
        if isinstance(finding, int):
            own[:], own[finding] = -np.inf, own[finding]
        elif finding is not None:
            own += finding
        observed += [index] * (finding is not None)
    return observed
