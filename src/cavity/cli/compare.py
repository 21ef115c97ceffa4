"""`cavity compare`."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

import cavity
from cavity.cli import options
from cavity.cli.terminal import print_table, showing_progress

if TYPE_CHECKING:
    from cavity.model.comparison import Comparison


def compare(
    path: options.Model,
    evidence: options.Evidence = None,
    observe: options.Observe = None,
    methods: Annotated[
        list[str] | None, Option("--method", "--methods", metavar="M,M", help="The methods to run; by default all.")
    ] = None,
    beta: options.Beta = 1.0,
    seconds: Annotated[float, Option(help="The most time for each method, and the time for a sampled truth.")] = 15.0,
    column: options.Column = None,
    json: options.Json = False,
    output: Annotated[options.Paths, options.output(".csv or .json")] = None,
    plot: options.Plot = None,
) -> None:
    """Each method's error, time and convergence on a model, against exact or sampled truth."""
    from cavity.cli.inputs import load_model
    from cavity.cli.outputs import Outputs
    from cavity.formats.records import Records, format_records_json, records_formatter_for
    from cavity.model.comparison import Trial

    outputs = Outputs(output, records_formatter_for, plot, [path, evidence])
    with showing_progress():
        names = ",".join(methods).split(",") if methods else None
        comparison = cavity.compare(
            load_model(path, evidence, observe, beta, options.columns(column)), names, seconds=seconds
        )
        truth = {"method": comparison.truth.method, "error_estimate": comparison.truth.error_estimate}
        records = Records("methods", Trial._fields, comparison.best_first(), {"truth": truth})
        outputs.write(records, draw=lambda: cavity.plot_comparison(comparison))
    if json:
        print(format_records_json(records), end="")
    else:
        _print_comparison(comparison)


def _print_comparison(comparison: Comparison) -> None:
    noise = comparison.truth.error_estimate
    print(f"Against sampling, whose own mean error is about {noise:.1e}" if noise else "Against the exact answer")
    rows = [["method", "converged", "seconds", "mean error", "max error", "factor error", "log Z error", ""]]
    for trial in comparison.best_first():
        errors = trial.mean_error, trial.max_error, trial.factor_error, trial.log_z_error
        figures = ("-" if error is None else f"{error:.1e}" for error in errors)
        rows.append([trial.method, "yes" if trial.converged else "no", f"{trial.seconds:.3f}", *figures, trial.note])
    print_table(rows)
