"""Who is probably infected, given contacts and tests (thesis, chapter 7 and appendices D and E)."""

from cavity.epidemic.disease import Disease
from cavity.epidemic.histories import Outbreak
from cavity.epidemic.mean_field import MeanField
from cavity.epidemic.outbreaks import outbreak
from cavity.epidemic.posterior import Posterior
from cavity.epidemic.risks import fit_transmission, risk
from cavity.epidemic.simulation.parameters import Parameters
from cavity.epidemic.simulation.rankers import Briefing, Day, Ranker
from cavity.epidemic.simulation.run import simulate
from cavity.epidemic.simulation.scenario import Scenario, Simulation
from cavity.epidemic.tracker import Tracker
from cavity.epidemic.transmissions import Transmissions
from cavity.epidemic.unknowns import Estimate
from cavity.formats.tracing import read_tracing

__all__ = [
    "Briefing",
    "Day",
    "Disease",
    "Estimate",
    "MeanField",
    "Outbreak",
    "Parameters",
    "Posterior",
    "Ranker",
    "Scenario",
    "Simulation",
    "Tracker",
    "Transmissions",
    "fit_transmission",
    "outbreak",
    "read_tracing",
    "risk",
    "simulate",
]
