"""Writes tables under build/bench. Run as a script, pastes them into docs/performance.md."""

import math
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from bench.harness import ROOT

OUTPUT = ROOT / "build" / "bench"
PAGE = ROOT / "docs" / "performance.md"
SLOT = re.compile(r"(<!-- table: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


@dataclass
class Table:
    name: str  # Of its slot in the page.
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def __str__(self) -> str:
        first, *rest = ("| " + " | ".join(row) + " |\n" for row in [self.header, *self.rows])
        return first + "|---" * len(self.header) + "|\n" + "".join(rest)


def figure(value: float, digits: int = 2) -> str:
    """Rounded to significant digits, with no exponent."""
    if not math.isfinite(value) or value == 0:
        return f"{value:g}"
    value = float(f"{value:.{digits}g}")
    return f"{value:,.{max(0, digits - 1 - math.floor(math.log10(abs(value))))}f}"


def setting(name: str, command: str, packages: Iterable[str]) -> Table:
    """What the other tables of a report were measured on. Read the load before measuring."""
    from hastings import instruction_set

    processor = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    installed = {package.name.lower(): package.version for package in metadata.distributions()}
    versions = ", ".join(f"{p} {installed[p]}" for p in packages if p in installed)
    machine = ", ".join([*processor[:1], f"{os.cpu_count()} cores", instruction_set])
    row = [f"`{command}`", machine, f"{os.getloadavg()[0]:.1f}", versions]
    return Table(name, ["Command", "Processor", "Load at the start", "Versions"], [row])


def write(report: str, tables: Iterable[Table]) -> Path:
    OUTPUT.mkdir(parents=True, exist_ok=True)
    path = OUTPUT / f"{report}.md"
    path.write_text("\n".join(f"<!-- table: {t.name} -->\n\n{t}\n<!-- end -->\n" for t in tables))
    return path


def pasted(page: str, reports: str) -> str:
    """`page`, with each slot that `reports` has too replaced by theirs."""
    fresh = {slot[2]: slot[0] for slot in SLOT.finditer(reports)}
    if homeless := fresh.keys() - {slot[2] for slot in SLOT.finditer(page)}:
        raise ValueError(f"The page has no slot for the tables {sorted(homeless)}. Add them.")
    return SLOT.sub(lambda slot: fresh.get(slot[2], slot[0]), page)


if __name__ == "__main__":
    reports = "".join(path.read_text() for path in OUTPUT.glob("*.md"))
    PAGE.write_text(pasted(PAGE.read_text(), reports))
    print(f"Pasted {len(SLOT.findall(reports))} tables into {PAGE.relative_to(ROOT)}")
