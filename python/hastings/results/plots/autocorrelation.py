"""How quickly the chains forget where they were."""

from typing import TYPE_CHECKING

import numpy as np

from hastings._common.checks import Floats
from hastings.results.plots.canvas import COLOURS, GREY, Names, legend, panels, remark, ticks
from hastings.results.plots.quantities import Quantity

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_GREY = 16
_MOST_POINTS = 500
_FEWEST_LAGS = 20


def draw(quantities: list[Quantity], names: Names) -> "Figure":
    reasons = [
        q.why_flat or (None if np.isfinite(q.values).all() else "not always finite")
        for q in quantities
    ]
    curves = {k: correlations(q.values) for k, q in enumerate(quantities) if not reasons[k]}
    decay = max((_lag_of_decay(pooled) for pooled, _ in curves.values()), default=0)
    last = min(max(_FEWEST_LAGS, 2 * decay), quantities[0].values.shape[1] // 2)
    lags = np.arange(0, last + 1, 1 + last // _MOST_POINTS)
    lowest = min((pooled[lags].min() for pooled, _ in curves.values()), default=0.0)

    figure, axes = panels(len(quantities), "lag, in draws")
    for k, (ax, quantity, reason) in enumerate(zip(axes, quantities, reasons, strict=True)):
        names.write(ax.set_title, quantity.label, fontsize="medium")
        ax.set(xlim=(0, max(last, 1)), ylim=(min(-0.25, lowest - 0.05), 1.05))
        ticks(ax.xaxis, 4, whole=True)
        ticks(ax.yaxis, 4)
        if reason:
            remark(ax, reason)
            continue
        pooled, each = curves[k]
        ax.plot(lags, each[:, lags].T, color=GREY, linewidth=0.5)
        ax.axhline(0, color="black", linewidth=0.6)
        ax.plot(lags, pooled[lags], color=COLOURS[0], linewidth=1.6)
    figure.supylabel("autocorrelation", fontsize="medium")
    legend(figure, {"all chains": {"color": COLOURS[0]}, "one chain": {"color": GREY}})
    return figure


def correlations(values: Floats) -> tuple[Floats, Floats]:
    """Up to half the chains' length: that of all chains together, and that of the first few alone.

    Differences between the chains' means count as correlation that never decays, as in the ESS.
    """
    from scipy import fft

    draws = values.shape[1]
    scaled = (values - values.mean()) / np.ptp(values)  # Or the squares could overflow.
    means = scaled.mean(axis=1, keepdims=True)
    size = fft.next_fast_len(draws + draws // 2, real=True)
    power = np.abs(fft.rfft(scaled - means, size)) ** 2
    covariances = fft.irfft(power, size)[:, : draws // 2 + 1] / draws
    pooled = covariances.mean(axis=0) + means.var()
    # A chain that never moved is perfectly correlated with itself.
    moved = np.ptp(values[:_MOST_GREY], axis=1, keepdims=True) > 0
    first = covariances[:_MOST_GREY]
    return pooled / pooled[0], np.divide(first, first[:, :1], np.ones_like(first), where=moved)


def _lag_of_decay(correlation: Floats) -> int:
    (small,) = np.nonzero(correlation < 0.05)
    return int(small[0]) if small.size else len(correlation)
