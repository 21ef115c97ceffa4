"""Refuse work that cannot fit, before allocating for it."""

import psutil

from cavity.errors import TooLarge

# Asking the system takes longer than a job this small.
_ALWAYS_FITS = 2**27


def require_memory(size: float, purpose: str, advice: str, limit: float | None = None) -> None:
    """Raise TooLarge unless `size` bytes fit within `limit` and within the memory that is free."""
    room = float("inf") if size <= _ALWAYS_FITS else psutil.virtual_memory().available
    reason = "is free"
    if limit is not None and limit < room:
        room, reason = limit, "is allowed"
    if size > room:
        raise TooLarge(f"{purpose} needs {size / 1e9:.3g} GB of memory and {room / 1e9:.3g} GB {reason}. {advice}")
