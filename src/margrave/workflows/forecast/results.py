"""A forecast, and pictures of forecasts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from margrave.arrays import Array, Indices, Vector
from margrave.runtime.plots import PLAIN, new_figure

COLUMNS = ("time", "forecast", "lower", "upper")
LIBRARIES = ("pandas", "polars")
# A long forecast prints this many steps at each end.
PRINTED = 10
# A picture shows `CONTEXT` steps of the past for each one forecast, and at least `MIN_SHOWN`.
CONTEXT = 3
MIN_SHOWN = 48


@dataclass(frozen=True, repr=False)
class Forecast:
    """For each step ahead: its time, the forecast, and the bounds that hold the truth with the chance `level`.

    A forecast of many series has the steps of each in turn, and says whose each is in `ids`.
    """

    times: Array
    values: Vector
    lower: Vector
    upper: Vector
    level: float
    ids: Array | None = None
    id_name: str = "id"
    # The library of the frame that the forecaster was fitted on, if it was one.
    library: str | None = None

    def __getitem__(self, rows: slice | Indices) -> "Forecast":
        parts = {name: getattr(self, name) for name in ("times", "values", "lower", "upper", "ids")}
        return replace(self, **{name: part[rows] for name, part in parts.items() if part is not None})

    def columns(self) -> dict[str, Array]:
        ids = {} if self.ids is None else {self.id_name: self.ids}
        return ids | dict(zip(COLUMNS, (self.times, self.values, self.lower, self.upper), strict=True))

    def to_frame(self, library: str | None = None) -> Any:
        """A frame with any id, `time`, `forecast`, `lower` and `upper`.

        `library` is "pandas" or "polars". By default it is that of the frame that was fitted, or else pandas if that
        is installed.
        """
        library = library or self.library or ("pandas" if find_spec("pandas") else "polars")
        if library not in LIBRARIES:
            raise ValueError(f"library={library!r}, but it must be 'pandas' or 'polars'.")
        cells = {name: one.tolist() if one.dtype == object else one for name, one in self.columns().items()}
        return import_module(library).DataFrame(cells)

    def __repr__(self) -> str:
        count = len(self.values)
        shown = self[np.r_[:PRINTED, count - PRINTED : count]] if count > 3 * PRINTED else self
        rows = zip(shown.times.tolist(), shown.values, shown.lower, shown.upper, strict=True)
        bounds = "".join(f"{f'{side} {self.level:.0%}':>13}" for side in ("lower", "upper"))
        lines = [f"{'time':<26}{'forecast':>13}{bounds}"]
        lines += [f"{time!s:<26}" + "".join(f"{number:>13.6g}" for number in numbers) for time, *numbers in rows]
        if shown.ids is not None:
            names = [self.id_name, *map(str, shown.ids)]
            lines = [name.ljust(max(map(len, names)) + 2) + line for name, line in zip(names, lines, strict=True)]
        if shown is not self:
            lines.insert(PRINTED + 1, "...")
        return "\n".join(lines)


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
