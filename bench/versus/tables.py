"""Lays out the scores."""

import math

import numpy as np

from bench.report import Table, figure
from bench.scoring import show_gap
from bench.versus.matches import BLACK_BOX_MEAN_FLOOR, COLD_FLOOR, MEAN_GOAL, Match
from bench.versus.scores import Comparison, Score, compare, geometric_mean, headline, values


def spread(numbers: list[float], unit: float = 1) -> str:
    """The median, and the range if there are several."""
    middle, low, high = (
        figure(number / unit, 3) if 0 < number < math.inf else "no convergence"
        for number in (np.median(numbers), min(numbers), max(numbers))
    )
    return middle if len(numbers) == 1 or low == high else f"{middle} ({low} to {high})"


def verdict(ratio: float, floor: float) -> list[str]:
    if math.isnan(ratio):
        return ["", f"{floor:g}×"]
    return [f"{figure(ratio, 3)}×", f"{floor:g}×, " + ("met" if ratio >= floor else "**missed**")]


def versus(
    name: str,
    heading: str,
    unit: float,
    rows: dict[str, tuple[Comparison, float]],
    mean_floor: float | None = None,
) -> Table:
    """`rows` maps a workload to its comparison and its floor."""
    lines = []
    for workload, (c, floor) in rows.items():
        theirs = [c.peer, spread(c.theirs, unit)] if c.peer else ["skipped", ""]
        lines.append([f"`{workload}`", spread(c.ours, unit), *theirs, *verdict(c.ratio, floor)])
    ratios = [c.ratio for c, _ in rows.values() if not math.isnan(c.ratio)]
    if mean_floor and ratios:
        mean = verdict(geometric_mean(ratios), mean_floor)
        lines.append([f"Geometric mean of {len(ratios)}", "", "", "", *mean])
    return Table(name, ["Workload", heading, "Best peer", "The peer's", "Ratio", "Aim"], lines)


def every_sampler(scores: list[Score], matches: dict[str, Match]) -> Table:
    rows = []
    for name, match in matches.items():
        for sampler in match.samplers:
            cold, megabytes, gaps = (
                values(scores, name, sampler.label, measure)
                for measure in ("cold", "megabytes", "disagreement")
            )
            if not cold:
                cells = [f"skipped: needs {', '.join(sampler.missing)}", "", ""]
            else:
                gap = max((gap for gap in gaps if gap is not None), default=None)
                cells = [
                    "" if match.score == "steps" else spread([np.median(cold)], 1e-3),
                    figure(np.median(megabytes)),
                    show_gap(gap),
                ]
            rows.append([f"`{name}`", sampler.label, *cells])
    header = ["Workload", "Sampler", "Cold, ms", "Peak MB", "Largest gap, in errors"]
    return Table("samplers", header, rows)


def tables(scores: list[Score], matches: dict[str, Match]) -> list[Table]:
    speed, cold, counts = {}, {}, {}
    for name, match in matches.items():
        rows = counts if match.score == "evaluations" else speed
        rows[name] = headline(scores, name, match), match.floor
        if match.score == "ess":
            cold[name] = compare(scores, name, match.peers, "cold"), COLD_FLOOR
    every = [
        versus("speed", "Thousands a second", 1e3, speed, MEAN_GOAL),
        versus("cold", "Milliseconds", 1e-3, cold),
        versus("evaluations", "Evaluations", 1, counts, BLACK_BOX_MEAN_FLOOR),
        every_sampler(scores, matches),
    ]
    return [table for table in every if table.rows]
