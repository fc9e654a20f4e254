import sys
import time
from typing import Any


class ProgressBar:
    """By default it appears after a second, and only in a terminal or a notebook."""

    def __init__(self, wanted: bool | None) -> None:
        watched = "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
        delay = 0.0 if wanted else 1.0 if wanted is None and watched else float("inf")
        self._due = time.monotonic() + delay
        self._bar: Any = None

    def update(self, warming_up: bool, fraction: float, evaluations: int) -> None:
        if time.monotonic() < self._due:
            return
        if self._bar is None:
            from tqdm import tqdm

            self._bar = tqdm(
                total=1.0, bar_format="{desc} {percentage:3.0f}%|{bar}| {elapsed}{postfix}"
            )
        self._bar.n = fraction
        self._bar.set_description_str("warm-up " if warming_up else "sampling", refresh=False)
        self._bar.set_postfix_str(f"{evaluations:,} evaluations")
        self._due = time.monotonic() + 0.2

    def close(self, evaluations: int | None) -> None:
        """`evaluations` is None if the run did not finish."""
        if evaluations is not None and (self._bar is not None or time.monotonic() >= self._due):
            self._due = 0.0
            self.update(False, 1.0, evaluations)
        if self._bar is not None:
            self._bar.close()
