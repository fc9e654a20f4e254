"""A result as ArviZ's groups of labelled arrays."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hastings.result import Result


def convert(
    result: "Result", log_likelihood: Any, observed_data: Any, coords: Any, dims: Any
) -> Any:
    import arviz

    groups = {"posterior": dict(result), "sample_stats": {"lp": result.log_density}}
    if log_likelihood is not None:
        groups["log_likelihood"] = log_likelihood
    if observed_data is not None:
        groups["observed_data"] = observed_data
    if arviz.__version__.startswith("0."):
        return arviz.from_dict(**groups, coords=coords, dims=dims)
    return arviz.from_dict(groups, coords=coords, dims=dims)
