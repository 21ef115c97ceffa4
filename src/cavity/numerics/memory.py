"""Refuse work that cannot fit, before allocating for it."""

from cavity.errors import TooLarge
from cavity.numerics.budget import memory_allowed
from cavity.numerics.quota import memory_left

# Asking the system takes longer than a job this small.
_ALWAYS_FITS = 2**27


def fits_in_memory(size: float) -> bool:
    """Whether `size` bytes fit within the budget and within the memory that is free."""
    return size <= memory_allowed() and (size <= _ALWAYS_FITS or size <= free_memory())


def require_memory(size: float, purpose: str, advice: str) -> None:
    if not fits_in_memory(size):
        room, reason = min((free_memory(), "is free"), (memory_allowed(), "is allowed"))
        raise TooLarge(f"{purpose} needs {size / 1e9:.3g} GB of memory and {room / 1e9:.3g} GB {reason}. {advice}")


def free_memory() -> float:
    import psutil

    rooms: list[float] = [psutil.virtual_memory().available]
    if psutil.LINUX:
        process = psutil.Process()
        used = process.memory_info()
        limits = (process.rlimit(psutil.RLIMIT_AS)[0], used.vms), (process.rlimit(psutil.RLIMIT_DATA)[0], used.data)
        rooms += [limit - taken for limit, taken in limits if limit >= 0]
        rooms += [memory_left()]
    return max(min(rooms), 0)
