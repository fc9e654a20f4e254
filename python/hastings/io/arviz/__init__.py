"""A result as ArviZ's groups of labelled arrays."""

from typing import Any

from hastings import __version__
from hastings.io.arviz.datasets import Labeller
from hastings.io.arviz.groups import gather
from hastings.results.result import Result


def convert(result: Result, log_likelihood: Any, observed_data: Any, coords: Any, dims: Any) -> Any:
    try:
        import arviz
        import xarray
    except ImportError as error:
        raise ImportError(
            "to_arviz needs ArviZ. Install it with: pip install 'hastings[arviz]'"
        ) from error

    if not result.log_density.size:
        raise ValueError("There are no draws to convert: the run stopped before it made any.")
    groups, seen = gather(result, log_likelihood, observed_data)
    labeller = Labeller(groups, seen, coords, dims)
    attributes = {
        "inference_library": "hastings",
        "inference_library_version": __version__,
        "tuning_steps": result.plan.warmup,
        "thin": result.plan.thin,
        "evaluations": result.evaluations,
        "problems": "\n".join(result.problems),
    }
    datasets = {}
    for group, arrays in groups.items():
        if arrays:
            datasets[group] = xarray.Dataset(*labeller.label(group), attributes)
    # ArviZ 0.x can build a DataTree too, but most of its functions refuse one.
    if arviz.__version__.startswith("0."):
        return arviz.InferenceData(**datasets)
    return xarray.DataTree.from_dict(datasets)
