"""A forecast, and pictures of forecasts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from margrave.arrays import Array, Indices, Vector
from margrave.runtime.plots import PLAIN, new_figure

# A long forecast prints this many steps at each end.
PRINTED = 10
# A picture shows `CONTEXT` steps of the past for each one forecast, and at least `MIN_SHOWN`.
CONTEXT = 3
MIN_SHOWN = 48


@dataclass(frozen=True, repr=False)
class Forecast:
    """For each step ahead: its time, the forecast, and the bounds that hold the truth with the chance `level`."""

    times: Array
    values: Vector
    lower: Vector
    upper: Vector
    level: float

    def __repr__(self) -> str:
        rows = zip(self.times.tolist(), self.values, self.lower, self.upper, strict=True)
        lines = [f"{time!s:<26}" + "".join(f"{number:>13.6g}" for number in numbers) for time, *numbers in rows]
        if len(lines) > 3 * PRINTED:
            lines[PRINTED:-PRINTED] = ["..."]
        bounds = "".join(f"{f'{side} {self.level:.0%}':>13}" for side in ("lower", "upper"))
        return "\n".join([f"{'time':<26}{'forecast':>13}{bounds}", *lines])


def shown_steps(count: int, horizon: int, seasons: Sequence[float]) -> Indices:
    """The last of `count` steps, as many as put a forecast in context."""
    shown = max(CONTEXT * horizon, round(CONTEXT * min(seasons, default=0)), MIN_SHOWN)
    return np.arange(max(count - shown, 0), count)


def plot_forecasts(times: Array, values: Vector, forecasts: Sequence[Forecast], name: str | None, ax: Any) -> Any:
    ax = ax or new_figure((9, 4)).subplots()
    handles = ax.plot(times, values, color="black", linewidth=1)
    for one in forecasts:
        alone = len(one.times) == 1  # A line of one point shows nothing.
        (line,) = ax.plot(one.times, one.values, color="tab:blue", marker="o" if alone else "", markersize=4)
        band = (ax.vlines if alone else ax.fill_between)(one.times, one.lower, one.upper, color="tab:blue", alpha=0.25)
    labels = ["actual", "forecast", f"{100 * forecasts[0].level:g}% interval"]
    ax.legend([*handles, line, band], labels, loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False)
    ax.set_ylabel(name or "", **PLAIN)
    if times.dtype.kind in "MO":
        from matplotlib.dates import ConciseDateFormatter

        zone = getattr(times[0], "tzinfo", None)
        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator(), zone))
    return ax
