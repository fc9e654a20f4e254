"""Runs each workload beside its peers, and fails if they disagree on a posterior."""

import json
import math
import sys
from collections.abc import Iterator
from dataclasses import asdict

from bench import report, scoring
from bench.harness import isolated
from bench.options import parser
from bench.versus.matches import MATCHES, OURS
from bench.versus.plot import plot
from bench.versus.scores import Score, score
from bench.versus.tables import tables

PACKAGES = ["numpy", "numba", "jax", "blackjax", "nutpie", "emcee", "arviz"]


def play_round(name: str, seed: int) -> Iterator[Score]:
    """The samplers take turns, ours first, so that a slow spell of the machine hits them all."""
    match, ours = MATCHES[name], None
    for sampler in match.samplers:
        if sampler.missing:
            continue
        print(f"{name}, seed {seed}: {sampler.label}", file=sys.stderr)
        run = isolated("bench.versus.matches:play", name, sampler.function, seed)
        scored, moments = score(name, match, sampler.label, seed, run)
        if sampler.label == OURS:
            ours = moments
        elif ours is not None and moments is not None:
            scored.disagreement = scoring.disagreement(ours, moments)
        yield scored


def faults(scores: list[Score]) -> Iterator[str]:
    for s in scores:
        if s.sampler == OURS and not s.rate:
            yield f"{s.workload}, seed {s.seed}: our run did not converge."
        if s.disagreement is not None and s.disagreement > scoring.MOST_ERRORS:
            yield f"{s.workload}, seed {s.seed}: {s.sampler} is {s.disagreement:.1f} errors away."


def main() -> None:
    command = parser("bench.versus", __doc__, MATCHES)
    command.add_argument("--seeds", type=int, default=3)
    options = command.parse_args()
    if options.seeds < 1:
        command.error(f"--seeds must be at least 1; got {options.seeds}")

    setting = report.setting("setting", f"make bench SEEDS={options.seeds}", PACKAGES)
    seeds, matches = range(1, options.seeds + 1), {name: MATCHES[name] for name in options.only}
    scores = [s for seed in seeds for name in matches for s in play_round(name, seed)]

    path = report.write("versus", [setting, *tables(scores, matches)])
    records = [{k: None if v == math.inf else v for k, v in asdict(s).items()} for s in scores]
    path.with_suffix(".json").write_text(json.dumps(records, indent=1))
    plot(scores, matches, path.with_suffix(".png"))
    print(f"{path.read_text()}\nWrote {path}, with .json and .png beside it.")
    sys.exit("\n".join(faults(scores)) or None)


if __name__ == "__main__":
    main()
