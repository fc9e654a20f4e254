"""Refuses a run whose draws cannot fit, before any work is done."""

import os
import resource
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_GROUPS, _LIMITS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_MOST_BESIDE = 4  # Numbers stored with a draw: its log density, and its statistics.


def require_room(chains: int, draws: int | None, ess: float, width: int, dim: int) -> None:
    rows = draws * chains if draws else max(3 * ess, 64 * chains)
    needed = 8 * (rows * (width + _MOST_BESIDE) + 4 * chains * dim)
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
    for file in _limit_files():
        with suppress(OSError, ValueError):
            limits.append(int(file.read_text()))
    return min(limit for limit in limits if limit > 0)


def _limit_files() -> Iterator[Path]:
    """Of this process's control groups and their ancestors, in versions 2 and 1."""
    for line in _GROUPS.read_text().splitlines() if _GROUPS.exists() else []:
        _, controllers, name = line.split(":", 2)
        for group in (own := Path(name.lstrip("/"))), *own.parents:
            if not controllers:
                yield _LIMITS / group / "memory.max"
            elif "memory" in controllers.split(","):
                yield _LIMITS / "memory" / group / "memory.limit_in_bytes"
