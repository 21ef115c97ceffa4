"""Refuse work that cannot fit, before allocating for it."""

import psutil

from cavity.errors import TooLarge
from cavity.numerics.budget import memory_allowed

# Asking the system takes longer than a job this small.
_ALWAYS_FITS = 2**27


def require_memory(size: float, purpose: str, advice: str) -> None:
    """Raise TooLarge unless `size` bytes fit within the budget and within the memory that is free."""
    room = float("inf") if size <= _ALWAYS_FITS else psutil.virtual_memory().available
    reason = "is free"
    if memory_allowed() < room:
        room, reason = memory_allowed(), "is allowed"
    if size > room:
        raise TooLarge(f"{purpose} needs {size / 1e9:.3g} GB of memory and {room / 1e9:.3g} GB {reason}. {advice}")
