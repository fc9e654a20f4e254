"""Times each part of the library, in a process of its own."""

import sys

from bench import report
from bench.harness import isolated
from bench.options import parser

PARTS = ["everyday", "kernels", "builtins", "instruction_sets", "tracing", "sweeps", "scans"]
PARTS += ["engine", "results", "long_runs", "coverage", "hard_targets", "theory", "cpp"]


def main() -> None:
    parts = parser("bench.wide", __doc__, PARTS).parse_args().only
    tables = [report.setting("wide_setting", "make bench-wide", ["numpy", "scipy", "numba"])]
    for part in parts:
        print(f"Timing {part}", file=sys.stderr)
        tables += isolated(f"bench.wide.{part}:tables")
    path = report.write("wide", tables)
    print(f"{path.read_text()}\nWrote {path}.")


if __name__ == "__main__":
    main()
