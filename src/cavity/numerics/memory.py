"""Refuse work that cannot fit, before allocating for it."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from cavity.errors import TooLarge
from cavity.numerics.budget import memory_allowed

# Asking the system takes longer than a job this small.
_ALWAYS_FITS = 2**27


def require_memory(size: float, purpose: str, advice: str) -> None:
    """Raise TooLarge unless `size` bytes fit within the budget and within the memory that is free."""
    room = float("inf") if size <= _ALWAYS_FITS else _free()
    reason = "is free"
    if memory_allowed() < room:
        room, reason = memory_allowed(), "is allowed"
    if size > room:
        raise TooLarge(f"{purpose} needs {size / 1e9:.3g} GB of memory and {room / 1e9:.3g} GB {reason}. {advice}")


def _free() -> float:
    """Containers and batch systems kill a process that passes its control group's limit, whatever the machine has."""
    import psutil

    rooms = [psutil.virtual_memory().available]
    if psutil.LINUX:
        process = psutil.Process()
        used = process.memory_info()
        limits = (process.rlimit(psutil.RLIMIT_AS)[0], used.vms), (process.rlimit(psutil.RLIMIT_DATA)[0], used.data)
        rooms += [limit - taken for limit, taken in limits if limit >= 0]
        rooms += [limit - used.rss for limit in _group_limits()]
    return max(min(rooms), 0)


def _group_limits(groups: Path = Path("/proc/self/cgroup"), root: Path = Path("/sys/fs/cgroup")) -> Iterator[int]:
    for line in groups.read_text().splitlines() if groups.exists() else ():
        _, controller, group = line.split(":", 2)
        if name := {"": "memory.max", "memory": "memory.limit_in_bytes"}.get(controller):
            for folder in (own := Path(group.lstrip("/")), *own.parents):
                # No limit is spelled "max".
                with suppress(OSError, ValueError):
                    yield int((root / controller / folder / name).read_text())
