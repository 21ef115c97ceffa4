"""What Linux's control groups leave this process. Containers and batch systems set them below what the machine has."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_GROUPS, _ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def cores(groups: Path = _GROUPS, root: Path = _ROOT) -> int:
    """How many cores this process can keep busy."""
    allowed = [os.process_cpu_count() or 1]
    for folder, is_unified in _folders("cpu", groups, root):
        names = ["cpu.max"] if is_unified else ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        # No limit is spelled "max", or -1.
        with suppress(OSError, ValueError):
            quota, period = map(int, " ".join((folder / name).read_text() for name in names).split())
            allowed += [math.ceil(quota / period)] if quota > 0 else []
    return min(allowed)


def memory_left(groups: Path = _GROUPS, root: Path = _ROOT) -> float:
    """Bytes until a limit, counting all of a group's processes but not the file cache, which yields."""
    left = math.inf
    for folder, is_unified in _folders("memory", groups, root):
        limit, used = ("memory.max", "anon") if is_unified else ("memory.limit_in_bytes", "total_rss")
        with suppress(OSError, ValueError):
            usage = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
            left = min(left, int((folder / limit).read_text()) - int(usage.get(used, 0)))
    return left


def _folders(controller: str, groups: Path, root: Path) -> Iterator[tuple[Path, bool]]:
    """Those of this process's group and of the groups above it, and whether they are of version 2."""
    for line in groups.read_text().splitlines() if groups.exists() else ():
        _, controllers, group = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(group.lstrip("/"))
            yield from ((root / controllers / folder, not controllers) for folder in (own, *own.parents))
