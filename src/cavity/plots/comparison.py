"""Methods side by side."""

from matplotlib.figure import Figure

from cavity.model.comparison import Comparison

_LEAST_SECONDS = 1e-5
_LEAST_ERROR = 1e-12


def plot_comparison(comparison: Comparison) -> Figure:
    """Each method's errors and time, best first. Those that gave no answer are left out."""
    trials = [trial for trial in comparison.best_first() if trial.mean_error is not None]
    figure = Figure((9, 1.8 + 0.28 * len(trials)), layout="constrained")
    errors, times = figure.subplots(1, 2, sharey=True, width_ratios=(2, 1))
    rows = range(len(trials))
    errors.plot([max(trial.mean_error or 0, _LEAST_ERROR) for trial in trials], rows, "o", label="variables")
    errors.plot([max(trial.factor_error or 0, _LEAST_ERROR) for trial in trials], rows, "x", label="factors")
    if noise := comparison.truth.error_estimate:
        errors.axvline(noise, color="grey", linestyle="--", label="noise of the sampled truth")
    seconds = [max(trial.seconds, _LEAST_SECONDS) for trial in trials]
    times.plot(seconds, rows, "s", color="dimgrey")
    errors.set_yticks(rows, [trial.method + ("" if trial.converged else " (not converged)") for trial in trials])
    errors.set(xlabel="mean absolute error of the marginals", ylim=(max(len(trials), 1) - 0.5, -0.5))
    times.set(xlabel="seconds")
    for axes in (errors, times):
        axes.set_xscale("log")
        axes.grid(alpha=0.3)
        axes.tick_params(which="minor", labelbottom=False)
    # Wide enough to hold two labelled powers of ten.
    times.set_xlim(min(seconds, default=1) / 10, max(seconds, default=1) * 10)
    errors.legend(loc="upper right")
    figure.suptitle(
        f"Against {'sampling' if noise else 'the exact answer'}, on {len(comparison.truth.variables):,} variables"
    )
    return figure
