"""`cavity infer --mode`."""

from collections.abc import Callable, Hashable
from functools import partial
from pathlib import Path

import cavity
from cavity.cli.inputs import label_in
from cavity.cli.outputs import Outputs
from cavity.cli.summaries import MOST_VARIABLES, print_by_variable
from cavity.cli.terminal import print_table, showing_progress
from cavity.errors import InputError
from cavity.formats.states import format_modes_json, modes_formatter_for
from cavity.formats.uai_answers import read_query
from cavity.model.factor_graph import FactorGraph
from cavity.model.mode import Mode

_MOST_STATES = 10


def find_modes(
    load: Callable[[], FactorGraph],
    inputs: list[Path | None],
    *,
    best: int | None,
    over: list[str] | None,
    query: Path | None,
    seconds: float | None,
    seed: int,
    json: bool,
    output: list[Path] | None,
) -> None:
    if sum(each is not None for each in (best, over or None, query)) > 1:
        raise InputError("Give only one of --best, --over and --query.")
    outputs = Outputs(output, partial(modes_formatter_for, is_marginal=bool(over or query)), None, [*inputs, query])
    found: Mode | list[Mode]
    with showing_progress():
        model = load()
        if best is None:
            labels = read_query(query, model) if query else [label_in(model, each) for each in over] if over else None
            found = cavity.most_probable(model, over=labels, seconds=seconds, seed=seed)
        else:
            found = cavity.best_states(model, best, seconds=seconds, seed=seed)
        outputs.write(found)
    if json:
        return print(format_modes_json(found), end="")
    return _print_mode(found) if isinstance(found, Mode) else _print_best(found)


def _gap(mode: Mode) -> str:
    return "0: proved optimal" if mode.optimal else f"{mode.gap:.6g}: a better state may exist"


def _names(mode: Mode) -> list[object]:
    return [mode.variables.states(k)[state] for k, state in enumerate(mode.state[:MOST_VARIABLES])]


def _print_mode(mode: Mode) -> None:
    rows = [("method", f"{mode.method}, {mode.details}"), ("log weight", f"{mode.log_weight:.10g}")]
    rows += [("upper bound", f"{mode.upper_bound:.10g}"), ("gap", _gap(mode))]
    print_by_variable(mode.model, mode.variables, rows, "state", _names(mode))


def _print_best(modes: list[Mode]) -> None:
    first, shown = modes[0], modes[:_MOST_STATES]
    cells: list[Hashable] = [" ".join(map(str, names)) for names in zip(*map(_names, shown), strict=True)]
    print_by_variable(first.model, first.variables, [("method", f"{first.method}, {first.details}")], "by rank", cells)
    print()
    ranks = [(rank, f"{mode.log_weight:.10g}", _gap(mode)) for rank, mode in enumerate(shown, 1)]
    print_table([("rank", "log weight", "gap"), *ranks])
    if len(modes) > len(shown):
        print(f"... and {len(modes) - len(shown):,} more. Write them all with -o FILE or --json.")
