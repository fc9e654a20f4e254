"""Refuses a run whose draws cannot fit, before any work is done."""

import os
import resource
from contextlib import suppress
from pathlib import Path, PurePosixPath


def require_room(chains: int, draws: int | None, ess: float, width: int, dim: int) -> None:
    rows = draws * chains if draws else max(3 * ess, 64 * chains)
    needed = 8 * (rows * (width + 1) + 4 * chains * dim)
    if needed > 1e8 and needed > (available := _available()):
        raise MemoryError(
            f"The draws would take {needed / 1e9:,.1f} GB, and this process may use "
            f"{available / 1e9:,.1f}. Ask for fewer chains, draws or ess; use thin to run longer, "
            "and keep to store fewer variables."
        )


def _available() -> int:
    """Containers and batch schedulers allow far less than the machine has."""
    limits = [
        os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"),
        resource.getrlimit(resource.RLIMIT_AS)[0],
    ]
    with suppress(OSError):
        group = PurePosixPath(Path("/proc/self/cgroup").read_text().split(":")[-1].strip())
        for ancestor in group, *group.parents:
            with suppress(OSError, ValueError):
                limits.append(int(Path(f"/sys/fs/cgroup{ancestor}/memory.max").read_text()))
    return min(limit for limit in limits if limit > 0)
