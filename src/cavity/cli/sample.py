"""`cavity sample`."""

from typing import Annotated

from typer import Option

import cavity
from cavity.cli import options
from cavity.cli.terminal import print_table, showing_progress
from cavity.text import printable

_MOST_SHOWN = 10


def sample(
    path: options.Model,
    n: Annotated[int, Option("-n", "--samples", help="How many joint states to draw.")] = 1000,
    evidence: options.Evidence = None,
    observe: options.Observe = None,
    beta: options.Beta = 1.0,
    seed: options.Seed = None,
    burn_in: Annotated[int, Option(help="Sweeps of each chain before the first draw.")] = 1000,
    thin: Annotated[int, Option(help="Sweeps between draws.")] = 10,
    move: Annotated[str, Option(help="auto is exact where it can be; or gibbs, wolff or tempering.")] = "auto",
    strict: Annotated[bool, Option(help="Fail rather than give draws from chains that disagree.")] = True,
    column: options.Column = None,
    json: options.Json = False,
    output: Annotated[options.Paths, options.output(".csv (names of states), or .npy or .json (their indices)")] = None,
) -> None:
    """Draw joint states from a model."""
    from cavity.cli.inputs import load_model
    from cavity.cli.outputs import Outputs
    from cavity.formats.states import format_samples_json, sample_formatter_for

    outputs = Outputs(output, sample_formatter_for, None, [path, evidence])
    with showing_progress():
        model = load_model(path, evidence, observe, beta, options.columns(column))
        samples = cavity.sample(model, n, seed or 0, burn_in, thin, move=move, strict=strict)
        outputs.write(model.variables, samples)
    if json:
        print(format_samples_json(model.variables, samples), end="")
        return
    print("Exact, independent samples." if samples.exact else f"Approximate samples, drawn by {samples.method}.")
    variables, corner = model.variables, samples[:_MOST_SHOWN, :_MOST_SHOWN].tolist()
    header = [printable(label, 12) for label in variables[:_MOST_SHOWN]]
    print_table([header, *([variables.states(k)[state] for k, state in enumerate(row)] for row in corner)])
    if max(samples.shape) > _MOST_SHOWN:
        print(f"... of {n:,} samples of {len(variables):,} variables. Write them all with -o FILE or --json.")
