"""One question to a compiled model: by the least elimination that answers it, or else by an approximation."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cavity.errors import Infeasible, UnknownVariable
from cavity.inference.buckets.numbers import Potentials, as_evidence
from cavity.inference.exact.method import Exact, exact_joint
from cavity.inference.problem import Method, Run
from cavity.inference.queries.relevance import Dependencies, answer_quickly, dependencies_of, relevant_part
from cavity.inference.queries.whole import WholeModel
from cavity.inference.reduction.constraints import CONTRADICTION
from cavity.inference.solve import solve
from cavity.model.evidence import observe
from cavity.model.factor_graph import Evidence, FactorGraph
from cavity.model.result import LogZ, Result
from cavity.model.variables import Variables
from cavity.model.views import Marginals
from cavity.numerics.arrays import Floats, Ints, ranges

# The pass up, as a share of both passes.
_ONLY_UP = 1 / 3
_NO_TARGETS = np.empty(0, np.int64)


class _TargetVariables(Variables):
    def index(self, label: Any, *_: int) -> int:
        if label not in self:
            raise UnknownVariable(f"{label!r} was not among the targets. Name it there, or leave the targets out.")
        return super().index(label)


class Targets(NamedTuple):
    variables: Variables
    indices: Ints
    states: Ints | slice
    """Theirs, among all the model's."""

    @classmethod
    def of(cls, variables: Variables, chosen: Sequence[int]) -> Targets:
        indices = np.array(chosen, np.int64)
        counts, labels, names = (
            variables.cardinalities[indices],
            [variables[k] for k in chosen],
            map(variables.states, chosen),
        )
        return cls(
            _TargetVariables(counts, labels, list(names)),
            indices,
            ranges(variables.state_starts[indices], counts).values,
        )


@dataclass(frozen=True, eq=False)
class Answers:
    """Evidence here is log weights on all states of the decomposed model, on top of the model's own."""

    model: FactorGraph
    method: Method
    run: Run
    strict: bool = True
    start: Result | None = None
    once: bool = False
    """Whether only one question will come."""
    earlier: WholeModel | None = None

    @cached_property
    def decomposed(self) -> FactorGraph:
        return self.model.decomposed

    @cached_property
    def exact(self) -> Exact | None:
        """The limits within which the method eliminates, if it ever does."""
        return self.method if isinstance(self.method, Exact) else getattr(self.method, "exact", None)

    @cached_property
    def dependencies(self) -> Dependencies:
        return dependencies_of(self.decomposed)

    @cached_property
    def _whole(self) -> WholeModel | None:
        return WholeModel(self.decomposed, self.exact, self.earlier, self.once) if self.exact else None

    @property
    def exact_whole(self) -> WholeModel | None:
        return self._whole if self._whole and not self._whole.elimination.obstacle else None

    @cached_property
    def everything(self) -> Targets:
        variables = self.model.variables
        return Targets(variables, np.arange(len(variables)), slice(variables.state_starts[-1]))

    def with_model(self, model: FactorGraph) -> Answers:
        return replace(self, model=model, earlier=self._whole)

    def log_weights(self, evidence: Evidence | None) -> Floats:
        log_weights = np.zeros(self.decomposed.variables.state_starts[-1])
        observe(self.model.variables, {} if evidence is None else evidence, log_weights)
        return log_weights

    def with_own(self, evidence: Floats) -> Floats:
        return evidence if self.decomposed.log_evidence is None else evidence + self.decomposed.log_evidence

    def part_for(self, evidence: Floats, targets: Ints, for_log_z: bool) -> Potentials:
        return relevant_part(self.dependencies, self.with_own(evidence), targets, for_log_z)

    def as_model(self, part: Potentials) -> FactorGraph:
        """A part of the model as a model, in which the fixed variables are observed."""
        fields, factors, fixed = part
        return FactorGraph(self.decomposed.variables, factors).with_log_evidence(
            fields.values + as_evidence(fields, fixed)
        )

    def solve(self, evidence: Floats, targets: Ints | None, for_log_z: bool = False) -> tuple[float, Floats] | Result:
        """Exact log Z and marginals, or else an approximation. With targets, either is of the part that they need."""
        if targets is None and (whole := self.exact_whole):
            return whole.solve(evidence)
        if targets is None or not self.exact:
            model = self.decomposed.with_log_evidence(
                self.with_own(evidence) if evidence.any() else self.decomposed.log_evidence
            )
            return solve(
                model, self.method, self.run, self.strict, self.start if self.decomposed is self.model else None
            )
        marginals = np.zeros(len(evidence))
        log_z = answer_quickly(tuple(self.dependencies), self.with_own(evidence), targets, for_log_z, marginals)
        if log_z == -math.inf:
            raise Infeasible(CONTRADICTION)
        if not math.isnan(log_z):
            return log_z, marginals
        part = self.part_for(evidence, targets, for_log_z)
        if (elimination := self.exact.plan(part.structure, _ONLY_UP if len(targets) == 1 else 1)).obstacle:
            return solve(self.as_model(part), self.method, self.run, self.strict)
        if len(targets) == 1:
            elimination = elimination.ending_in(part.structure, targets[0])
        return self.exact.calibrate(elimination, part)[:2]

    def result(self, evidence: Floats, targets: Targets | None, for_log_z: bool = False) -> Result:
        found = self.solve(evidence, targets and targets.indices, for_log_z)
        if isinstance(found, Result) and not targets and self.decomposed is self.model:
            return found
        variables, _, states = targets or self.everything
        model = self.model.with_log_evidence(self.with_own(evidence)[: self.model.variables.state_starts[-1]])
        later = _Question(self, model, evidence, found if for_log_z or not targets else None)
        if not isinstance(found, Result):
            return Result(model, Exact.name, Marginals(variables, found[1][states]), later)
        # An estimate is a mean over all states, most of which may have been fixed only to set them aside.
        uncertain = int(np.count_nonzero(found.marginals.flat.values % 1)) or 1
        errors = found.standard_errors and Marginals(variables, found.standard_errors.flat.values[states])
        return replace(
            found,
            model=model,
            marginals=Marginals(variables, found.marginals.flat.values[states]),
            standard_errors=errors,
            error_estimate=found.error_estimate and min(found.error_estimate * len(evidence) / uncertain, 1.0),
            solved=later,
        )


class _Question:
    """Works out the rest of a result when it is asked for."""

    def __init__(
        self, answers: Answers, model: FactorGraph, evidence: Floats, found: tuple[float, Floats] | Result | None
    ) -> None:
        self._answers, self._model, self._evidence, self._found = answers, model, evidence, found

    def __getstate__(self) -> dict[str, Any]:
        """An executor cannot be pickled, and all that was prepared need not be."""
        method = self._answers.method
        portable = replace(method, executor=None) if isinstance(method, Exact) else method
        return vars(self) | {"_answers": replace(self._answers, method=portable, earlier=None)}

    @cached_property
    def _in_full(self) -> Result:
        return solve(self._model, self._answers.method, self._answers.run, self._answers.strict)

    def log_z(self) -> LogZ:
        found = self._found or self._answers.solve(self._evidence, _NO_TARGETS, for_log_z=True)
        return found.solved.log_z() if isinstance(found, Result) else LogZ(found[0], 0.0, (found[0], found[0]))

    def energy(self) -> float | None:
        answers = self._answers
        if answers.decomposed is not answers.model:
            # The mean log of a noisy-MAX takes its whole table.
            return None
        return whole.energy(self._evidence) if (whole := answers.exact_whole) else self._in_full.energy

    def factor_marginals(self, by_response: bool = False) -> Floats:
        return self._in_full.solved.factor_marginals(by_response)

    def covariance(self, first: int, second: int) -> Floats:
        table = np.diag(self.joint([first])) if first == second else self.joint([first, second])
        return table - np.outer(table.sum(axis=1), table.sum(axis=0))

    def joint(self, variables: list[int]) -> Floats:
        answers, indices = self._answers, np.array(variables)
        if not answers.exact:
            return (self._found if isinstance(self._found, Result) else self._in_full).solved.joint(variables)
        part = answers.part_for(self._evidence, indices, for_log_z=False)
        if not answers.exact.plan(part.structure).obstacle:
            return exact_joint(part, indices)
        return solve(answers.as_model(part), answers.method, answers.run, answers.strict).solved.joint(variables)
