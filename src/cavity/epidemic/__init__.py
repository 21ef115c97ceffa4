"""Who is probably infected, given contacts and tests (thesis, chapter 7 and appendices D and E)."""

from cavity.epidemic.disease import Disease
from cavity.epidemic.mean_field import MeanField
from cavity.epidemic.outbreaks import Outbreak, outbreak
from cavity.epidemic.posterior import Posterior
from cavity.epidemic.risks import fit_transmission, risk
from cavity.formats.tracing import read_tracing

__all__ = ["Disease", "MeanField", "Outbreak", "Posterior", "fit_transmission", "outbreak", "read_tracing", "risk"]
