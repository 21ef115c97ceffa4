"""Many rows of evidence: side by side on a circuit where that is cheaper, and else one at a time."""

from contextlib import suppress
from functools import partial

import numpy as np

from cavity.errors import Infeasible
from cavity.inference.queries.answers import Answers, Targets
from cavity.inference.queries.whole import WholeModel
from cavity.model.cases import Cases, Results, RowMarginals
from cavity.model.result import Result
from cavity.numerics import lanes
from cavity.numerics.arrays import Floats, read_only
from cavity.numerics.memory import require_memory
from cavity.numerics.progress import quietly, report
from cavity.numerics.threads import THREADS

_STAGE = "Answering the rows"
# Listing a circuit costs about as much as this many rows of the general kernel.
_LEAST_ROWS = 4
# A question about a few targets takes as long as a circuit of this many entries, and more for each factor of the model.
_ENTRIES_PER_QUESTION, _ENTRIES_PER_FACTOR = 2e5, 2e3
# Between batches we report progress and Python sees Ctrl-C.
_BATCH_TERMS, _BATCH_CELLS = 2**29, 2**20


def answer_rows(answers: Answers, cases: Cases, targets: Targets | None) -> Results:
    variables, _, states = targets or answers.everything
    require_memory(
        8.0 * len(cases) * variables.state_starts[-1], "This many rows", "Name targets, or give fewer rows at a time."
    )
    marginals, log_z = np.empty((len(cases), variables.state_starts[-1])), np.full(len(cases), np.nan)
    if len(cases) >= _LEAST_ROWS and (whole := _whole_for(answers, cases, targets)) and whole.circuit:
        size = answers.decomposed.variables.state_starts[-1]
        step = min(_BATCH_TERMS // len(whole.circuit.coefficients), _BATCH_CELLS // max(size, 1))
        step = max(step // (lanes.WIDTH * THREADS), 1) * lanes.WIDTH * THREADS
        spare: list[object] = []
        for first in range(0, len(cases), step):
            report(_STAGE, first / len(cases))
            rows = np.empty((min(step, len(cases) - first), size))
            log_z[first : first + step] = cases.fill_likelihoods(first, rows) + whole.solve_rows(rows, spare)
            marginals[first : first + step] = rows[:, states]

    infer_row, left = partial(_infer_row, answers, cases, targets), np.flatnonzero(np.isnan(log_z)).tolist()
    errors, approximate = np.zeros(len(cases)), {}
    for done, row in enumerate(left):
        report(_STAGE, done / len(left))
        log_z[row] = -np.inf
        with suppress(Infeasible), quietly():
            result = infer_row(row)
            marginals[row] = result.marginals.flat.values
            log_z[row], errors[row] = np.array([result.log_z, result.error_estimate], float)
            if result.method != "exact":
                approximate[row] = result
    marginals[log_z == -np.inf] = 0.0
    return Results(RowMarginals(variables, marginals), _masked(log_z), _masked(errors), approximate, infer_row)


def _infer_row(answers: Answers, cases: Cases, targets: Targets | None, row: int) -> Result:
    return answers.result(answers.log_weights(cases.evidence(row)), targets, for_log_z=True)


def _masked(values: Floats) -> Floats:
    unknown = np.isnan(values)
    return np.ma.array(read_only(values), mask=unknown, hard_mask=True) if unknown.any() else read_only(values)


def _whole_for(answers: Answers, cases: Cases, targets: Targets | None) -> WholeModel | None:
    """With targets, only the part that they and some row need."""
    if not (targets and answers.exact):
        return answers.exact_whole
    part = answers.part_for(answers.log_weights(None), np.union1d(targets.indices, cases.involved), for_log_z=True)
    whole = WholeModel(answers.as_model(part), answers.exact, once=True)
    is_cheaper = whole.elimination.entries < _ENTRIES_PER_QUESTION + _ENTRIES_PER_FACTOR * part.factors.scopes.rows
    return whole if is_cheaper else None
