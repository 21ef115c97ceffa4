"""The homogeneous ferromagnet on a periodic lattice, solved through its Green's function (thesis 4.3)."""

from cavity.lattice.closures import CLOSURES
from cavity.lattice.ferromagnet import Branch, Critical, Ferromagnet, State
from cavity.lattice.series import critical_series

__all__ = ["CLOSURES", "Branch", "Critical", "Ferromagnet", "State", "critical_series"]
