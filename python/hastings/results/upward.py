"""The one place that calls the layers above, for the methods of `Result` that need them.

Those layers import `Result`, so they are imported here only when they are called.
"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hastings.results.result import Result


def extend(result: "Result", draws: int | None, ess: float | None, **controls: Any) -> "Result":
    from hastings.run import request, sample

    return sample.extend(result, draws, ess, request.Controls.of(**controls))


def save(result: "Result", path: Path) -> None:
    from hastings.io.storage import results

    results.save(result, path)


def to_arviz(
    result: "Result", log_likelihood: Any, observed_data: Any, coords: Any, dims: Any
) -> Any:
    from hastings.io import arviz

    return arviz.convert(result, log_likelihood, observed_data, coords, dims)
