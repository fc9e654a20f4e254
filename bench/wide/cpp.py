"""The C++ library on its own, through the programs of bench/cpp."""

import math
import subprocess

from bench.harness import ROOT
from bench.report import OUTPUT, Table, figure


def tables() -> list[Table]:
    rows = []
    for source in sorted((ROOT / "bench" / "cpp").glob("*.cpp")):
        printed = subprocess.check_output(OUTPUT / f"bench_{source.stem}", text=True)
        for what, value in (line.split("\t") for line in printed.splitlines()):
            rows.append([what, "no" if math.isnan(float(value)) else figure(float(value))])
    return [Table("cpp", ["Work", "Time"], rows)]
