"""The same methods on larger regions: `cvm`, `cvm-dc` and `cvm-lr`."""

from dataclasses import dataclass

from cavity.inference.bethe import BP, DC, BetheLR
from cavity.inference.regions.choice import RegionChoice


@dataclass(frozen=True, kw_only=True)
class CVM(BP):
    """The cluster variation method, by generalised BP with a double loop behind it."""

    name = "cvm"
    regions: RegionChoice = "loops"


@dataclass(frozen=True, kw_only=True)
class CVMDC(DC):
    """The cluster variation method, corrected by Density Consistency."""

    name = "cvm-dc"
    regions: RegionChoice = "loops"


@dataclass(frozen=True, kw_only=True)
class CVMLR(BetheLR):
    """The cluster variation method, made consistent with its own linear response."""

    name = "cvm-lr"
    regions: RegionChoice = "loops"
