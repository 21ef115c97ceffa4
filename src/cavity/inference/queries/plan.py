"""`compile`: do the work that depends on structure once, and ask many questions."""

from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from cavity.errors import InputError
from cavity.formats.foreign import as_model
from cavity.formats.headings import Renames
from cavity.inference.problem import Method, Run
from cavity.inference.queries.answers import Answers, Targets
from cavity.inference.queries.many import answer_rows
from cavity.inference.table import as_method
from cavity.model.cases import Results
from cavity.model.checks import require_count, require_number
from cavity.model.factor_graph import Evidence, FactorGraph
from cavity.model.result import Result
from cavity.numerics.progress import Listener, reporting_to

_MOST_REMEMBERED = 10_000


def compile(
    model: FactorGraph, method: str | Method = "auto", *, tol: float = 1e-8, strict: bool = True, seed: int = 0
) -> Plan:
    """A plan that answers many questions about one model, each far sooner than `infer` would.

    Args:
        model: Ours, or one of pgmpy, pyAgrum or dimod.
        method: "auto" is exact wherever a question allows, and else the default approximation. "exact" raises TooLarge
            instead. Any other method is simply run for each question.
        tol, strict, seed: As for `infer`, where the answer is not exact.

    >>> from cavity import FactorGraph
    >>> lawn = FactorGraph(
    ...     {"rain": ["no", "yes"], "grass": ["dry", "wet"]},
    ...     [(["rain"], [0.8, 0.2]), (["rain", "grass"], [[0.9, 0.1], [0.2, 0.8]])],
    ... )
    >>> plan = compile(lawn)
    >>> print(f"{plan.infer({'grass': 'wet'}, targets=['rain']).marginals['rain']['yes']:.3f}")
    0.667
    >>> plan.infer_many([{"grass": "wet"}, {"grass": None}]).marginals["rain"]["yes"].round(3)
    array([0.667, 0.2  ])
    """
    require_number(tol, "tol", 1e-15, 0.1)
    require_count(seed, "seed")
    return Plan(Answers(as_model(model), as_method(method), Run(tol, seed=seed), strict))


class Plan:
    """What `compile` returns. Each kind of question prepares what it needs when it is first asked."""

    def __init__(self, answers: Answers) -> None:
        self._answers = answers
        self._targets: dict[tuple[int, ...], Targets] = {}

    def __repr__(self) -> str:
        return f"Plan({self.model!r})"

    @property
    def model(self) -> FactorGraph:
        return self._answers.model

    @property
    def is_exact(self) -> bool:
        """Whether all marginals are exact under any evidence. If not, evidence or targets may still make them so."""
        return self._answers.exact_whole is not None

    def infer(self, evidence: Evidence | None = None, targets: Iterable[Hashable] | None = None) -> Result:
        """As `cavity.infer`. With `targets` the result has their marginals only, and works out the rest when asked.

        Raises Infeasible if the evidence has probability zero.
        """
        return self._answers.result(self._answers.log_weights(evidence), self._targets_of(targets))

    def infer_many(
        self,
        rows: Any,
        targets: Iterable[Hashable] | None = None,
        *,
        columns: Renames | None = None,
        progress: Listener | None = None,
    ) -> Results:
        """The marginals and log Z of each row of evidence. An impossible row is marked, and spoils no other.

        Args:
            rows: A pandas or Polars frame with a column for each observed variable, a list of mappings, or the path of
                a table or of a UAI evidence file. Any cell may be missing.
            targets: The variables whose marginals are wanted; all by default.
            columns: Maps a heading to a variable's label, or to None to ignore it. Other unknown headings are refused.
            progress: Called with the name of a stage and the fraction of it that is done.
        """
        from cavity.formats.cases import read_cases

        with reporting_to(progress):
            return answer_rows(self._answers, read_cases(rows, self.model, columns), self._targets_of(targets))

    def with_model(self, model: FactorGraph) -> Plan:
        """A plan for other numbers on the same variables and scopes.

        It keeps this one's order, unless new zeros change it.
        """
        ours, theirs = self.model.decomposed, (model := as_model(model)).decomposed
        shapes = ((each.cardinalities, *each.shared.scopes) for each in (ours, theirs))
        if ours.variables != theirs.variables or not all(map(np.array_equal, *shapes, strict=True)):
            raise InputError("This model has other variables or scopes than the plan's. Use cavity.compile for it.")
        return Plan(self._answers.with_model(model))

    def _targets_of(self, labels: Iterable[Hashable] | None) -> Targets | None:
        if labels is None:
            return None
        is_one = isinstance(labels, str) or not np.iterable(labels)
        key = (labels,) if is_one else tuple(labels)
        indices = tuple(dict.fromkeys(map(self.model.variables.index, key)))
        if indices not in self._targets:
            if len(self._targets) > _MOST_REMEMBERED:
                self._targets.clear()
            self._targets[indices] = Targets.of(self.model.variables, indices)
        return self._targets[indices]
