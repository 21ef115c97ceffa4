"""Inference on discrete graphical models beyond belief propagation.

>>> import cavity
>>> result = cavity.infer(cavity.ising([[0, 0.5], [0.5, 0]], h=[0.3, 0]))
>>> result.method, result.magnetizations.round(3).tolist()
('exact', [0.291, 0.135])
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cavity.errors import CavityError, Infeasible, InputError, NotConverged, TasksFailed, TooLarge

if TYPE_CHECKING:
    from cavity import epidemic, generators, lattice, linear, methods
    from cavity.experiments.run import reproduce
    from cavity.formats.alignments import read_alignment
    from cavity.formats.foreign import from_dimod, from_pgmpy
    from cavity.formats.models import read, write
    from cavity.formats.results import write_result
    from cavity.formats.structures import read_distances
    from cavity.formats.uai_answers import read_evidence, read_log_z, read_marginals, write_evidence
    from cavity.inference.compare import compare
    from cavity.inference.infer import infer
    from cavity.inference.mode.most_probable import most_probable
    from cavity.inference.sampling.sample import sample
    from cavity.learning.ising.fit import IsingFit
    from cavity.learning.ising.learn import learn_ising
    from cavity.learning.ising.saving import write_fit
    from cavity.learning.potts.fit import PottsFit
    from cavity.learning.potts.learn import learn_potts
    from cavity.model.factor_graph import FactorGraph
    from cavity.model.observations import Moments
    from cavity.model.pairwise import ising, potts
    from cavity.model.result import Mode, Result
    from cavity.plots.comparison import plot_comparison
    from cavity.plots.epidemics import plot_simulation
    from cavity.plots.families import plot_contacts, plot_mutations
    from cavity.plots.lattices import plot_lattice
    from cavity.plots.marginals import plot_marginals
    from cavity.plots.networks import plot_fit
    from cavity.plots.risks import plot_risk
    from cavity.sweeps import Sweep, grid, sweep

__all__ = [
    "CavityError",
    "FactorGraph",
    "Infeasible",
    "InputError",
    "IsingFit",
    "Mode",
    "Moments",
    "NotConverged",
    "PottsFit",
    "Result",
    "Sweep",
    "TasksFailed",
    "TooLarge",
    "compare",
    "epidemic",
    "from_dimod",
    "from_pgmpy",
    "generators",
    "grid",
    "infer",
    "ising",
    "lattice",
    "learn_ising",
    "learn_potts",
    "linear",
    "methods",
    "most_probable",
    "plot_comparison",
    "plot_contacts",
    "plot_fit",
    "plot_lattice",
    "plot_marginals",
    "plot_mutations",
    "plot_risk",
    "plot_simulation",
    "potts",
    "read",
    "read_alignment",
    "read_distances",
    "read_evidence",
    "read_log_z",
    "read_marginals",
    "reproduce",
    "sample",
    "sweep",
    "write",
    "write_evidence",
    "write_fit",
    "write_result",
]

# Names load on first use, so that `cavity --help` imports no numerical library.
_NAMES_BY_MODULE = {
    "experiments.run": ("reproduce",),
    "formats.alignments": ("read_alignment",),
    "formats.foreign": ("from_dimod", "from_pgmpy"),
    "formats.models": ("read", "write"),
    "formats.results": ("write_result",),
    "formats.structures": ("read_distances",),
    "formats.uai_answers": ("read_evidence", "read_log_z", "read_marginals", "write_evidence"),
    "inference.compare": ("compare",),
    "inference.infer": ("infer",),
    "inference.mode.most_probable": ("most_probable",),
    "inference.sampling.sample": ("sample",),
    "learning.ising.fit": ("IsingFit",),
    "learning.ising.learn": ("learn_ising",),
    "learning.ising.saving": ("write_fit",),
    "learning.potts.fit": ("PottsFit",),
    "learning.potts.learn": ("learn_potts",),
    "model.factor_graph": ("FactorGraph",),
    "model.observations": ("Moments",),
    "model.pairwise": ("ising", "potts"),
    "model.result": ("Mode", "Result"),
    "plots.comparison": ("plot_comparison",),
    "plots.epidemics": ("plot_simulation",),
    "plots.families": ("plot_contacts", "plot_mutations"),
    "plots.lattices": ("plot_lattice",),
    "plots.marginals": ("plot_marginals",),
    "plots.risks": ("plot_risk",),
    "plots.networks": ("plot_fit",),
    "sweeps": ("Sweep", "grid", "sweep"),
}


def __getattr__(name: str) -> Any:
    if name in ("epidemic", "generators", "lattice", "linear", "methods"):
        return import_module(f"cavity.{name}")
    for module, names in _NAMES_BY_MODULE.items():
        if name in names:
            return getattr(import_module(f"cavity.{module}"), name)
    raise AttributeError(f"module 'cavity' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
