"""What a comparison of methods returns."""

from dataclasses import dataclass
from typing import NamedTuple

from cavity.model.result import Result
from cavity.model.tabular import Columns, Tabular


class Trial(NamedTuple):
    """One method's run. The errors are None if it gave no answer, and `note` then says why."""

    method: str
    converged: bool
    seconds: float
    mean_error: float | None = None
    max_error: float | None = None
    """Both are of the probabilities of single variables."""
    factor_error: float | None = None
    """The mean error of the marginals of the factors on several variables."""
    log_z_error: float | None = None
    note: str = ""


@dataclass(frozen=True)
class Comparison(Tabular):
    truth: Result
    """If it was sampled, errors below its `error_estimate` cannot be told apart."""
    trials: list[Trial]

    def best_first(self) -> list[Trial]:
        def rank(trial: Trial) -> tuple[bool, bool, float]:
            return trial.mean_error is None, not trial.converged, (trial.mean_error or 0) + (trial.factor_error or 0)

        return sorted(self.trials, key=rank)

    def columns(self) -> Columns:
        return {name: [getattr(trial, name) for trial in self.best_first()] for name in Trial._fields}
