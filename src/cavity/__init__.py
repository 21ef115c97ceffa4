"""Inference on discrete graphical models beyond belief propagation.

>>> import cavity
>>> result = cavity.infer(cavity.ising([[0, 0.5], [0.5, 0]], h=[0.3, 0]))
>>> result.method, result.magnetizations.round(3).tolist()
('exact', [0.291, 0.135])
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cavity.errors import CavityError, Infeasible, InputError, NotConverged, TooLarge

if TYPE_CHECKING:
    from cavity import generators, methods
    from cavity.formats.models import read, write
    from cavity.formats.results import write_result
    from cavity.formats.uai_answers import read_evidence, read_log_z, read_marginals, write_evidence
    from cavity.inference.compare import compare
    from cavity.inference.infer import infer
    from cavity.inference.mode.most_probable import most_probable
    from cavity.inference.sampling.sample import sample
    from cavity.model.factor_graph import FactorGraph
    from cavity.model.pairwise import ising, potts
    from cavity.model.result import Mode, Result
    from cavity.plots.comparison import plot_comparison
    from cavity.plots.marginals import plot_marginals

__all__ = [
    "CavityError",
    "FactorGraph",
    "Infeasible",
    "InputError",
    "Mode",
    "NotConverged",
    "Result",
    "TooLarge",
    "compare",
    "generators",
    "infer",
    "ising",
    "methods",
    "most_probable",
    "plot_comparison",
    "plot_marginals",
    "potts",
    "read",
    "read_evidence",
    "read_log_z",
    "read_marginals",
    "sample",
    "write",
    "write_evidence",
    "write_result",
]

# Names load on first use, so that `cavity --help` imports no numerical library.
_NAMES_BY_MODULE = {
    "formats.models": ("read", "write"),
    "formats.results": ("write_result",),
    "formats.uai_answers": ("read_evidence", "read_log_z", "read_marginals", "write_evidence"),
    "inference.compare": ("compare",),
    "plots.comparison": ("plot_comparison",),
    "inference.infer": ("infer",),
    "inference.mode.most_probable": ("most_probable",),
    "inference.sampling.sample": ("sample",),
    "model.factor_graph": ("FactorGraph",),
    "model.pairwise": ("ising", "potts"),
    "model.result": ("Mode", "Result"),
    "plots.marginals": ("plot_marginals",),
}


def __getattr__(name: str) -> Any:
    if name in ("generators", "methods"):
        return import_module(f"cavity.{name}")
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(import_module(f"cavity.{module}"), name)
    raise AttributeError(f"module 'cavity' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
