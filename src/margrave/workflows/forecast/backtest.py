"""`backtest`: how a forecaster would have done, had it been fitted at earlier times."""

from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone

from margrave.arrays import Array, Indices, Mask, Vector
from margrave.estimators.validation.parameters import check_parameters
from margrave.runtime.messages import parameter
from margrave.runtime.threads import run_all
from margrave.workflows.forecast.drivers import Drivers
from margrave.workflows.forecast.forecaster import Forecaster, check_horizon, read_series
from margrave.workflows.forecast.history import MIN_VALUES, History
from margrave.workflows.forecast.preprocessing import ROUNDING
from margrave.workflows.forecast.results import Forecast, plot_forecasts, shown_steps
from margrave.workflows.forecast.seasons import naive_errors
from margrave.workflows.forecast.selection import threads_for

# Origins come closer together than a horizon, rather than leave the first fit less than this share of the series.
FIRST_SHARE = 0.5


@dataclass(frozen=True, repr=False)
class Backtest:
    """Errors are in units of seasonal naive's, one `season` ahead, on the values before each origin."""

    mase: float
    baseline_mase: float
    # The share of the values that fell within their interval of this `level`.
    coverage: float
    level: float
    season: int
    # The first step that was forecast from each origin, and the forecasts.
    origins: Indices
    forecasts: list[Forecast]
    # The series on its even steps, with NaN for gaps.
    history: History

    def __repr__(self) -> str:
        baseline = f"seasonal naive (season {self.season})" if self.season > 1 else "the last value"
        return (
            f"MASE {self.mase:.3f}, against {self.baseline_mase:.3f} for {baseline}\n"
            f"{100 * self.level:g}% intervals covered {self.coverage:.1%}, "
            f"over {len(self.origins)} origins of {len(self.forecasts[0].values)} steps"
        )

    def plot(self, *, ax: Any = None) -> Any:
        """Draw each origin's forecast and interval over what happened. Returns the axes."""
        values, first = self.history.values, int(self.origins[0])
        shown = np.arange(shown_steps(first, len(self.forecasts[0].values), [self.season])[0], len(values))
        ax = plot_forecasts(self.history.calendar.times(shown), values[shown], self.forecasts, self.history.name, ax)
        ax.set_title(f"MASE {self.mase:.2f}; naive {self.baseline_mase:.2f}", loc="right", fontsize="medium")
        return ax


def backtest(
    forecaster: Forecaster, series: Any, horizon: int, n_origins: int = 5, X: Any = None, *, level: float = 0.9
) -> Backtest:
    """Fit a copy of `forecaster` on the values before each of several origins, and score its forecasts.

    All choosing, scaling and tuning is done anew at each origin. The last forecast ends with the series, and each
    earlier one starts a horizon sooner, or less if the first fit would otherwise have under half of the series.

    Parameters
    ----------
    forecaster : Forecaster
    series, X
        As for `Forecaster.fit`. Each forecast is given the drivers' true values over its horizon.
    horizon, n_origins : int
        The steps in a forecast, and the number of forecasts.
    level : float, default=0.9
        The intervals whose coverage is measured.
    """
    if not isinstance(forecaster, Forecaster):
        raise TypeError(f"backtest takes a Forecaster first, not a {type(forecaster).__name__}.")
    check_parameters(forecaster)
    history, drivers = read_series(series, X)
    origins = _origins(history.values, check_horizon(horizon), n_origins)
    replay = partial(_replay, forecaster, history, drivers, horizon, level)
    replays = run_all(replay, origins.tolist(), threads_for(origins[0], forecaster.n_jobs))
    forecasts, seasons, errors, inside = zip(*replays, strict=True)
    (mase, baseline), coverage = np.hstack(errors).mean(axis=1).tolist(), float(np.hstack(inside).mean())
    return Backtest(mase, baseline, coverage, level, seasons[-1], origins, list(forecasts), history)


def _replay(
    forecaster: Forecaster, history: History, drivers: Drivers | None, horizon: int, level: float, origin: int
) -> tuple[Forecast, int, Array, Mask]:
    """The forecast from one origin; the naive season; both methods' scaled errors; and which intervals held."""
    ahead, before, order = origin + np.arange(horizon), history.before(origin), history.steps.argsort(kind="stable")
    fitted = clone(forecaster).fit(before, drivers and drivers.take(np.flatnonzero(history.steps < origin)))
    # A step with no row of its own is not scored, and takes the drivers of the row before it.
    rows = order[history.steps[order].searchsorted(ahead, "right") - 1]
    forecast, truth = fitted.forecast(horizon, level, drivers and drivers.take(rows)), history.values[ahead]
    season, unit = naive_errors(before.values, fitted.seasons_)
    known, rounding = ~np.isnan(truth), ROUNDING * fitted.scale_.size
    errors = np.abs(truth - [forecast.values, _naive(before.values, season, horizon)]) / max(unit, rounding)
    inside = (forecast.lower - rounding <= truth) & (truth <= forecast.upper + rounding)
    return forecast, season, errors[:, known], inside[known]


def _origins(values: Vector, horizon: int, count: Any) -> Indices:
    if not isinstance(count, Integral) or count < 1:
        raise ValueError(f"n_origins={count!r}, but it must be a whole number, at least 1.")
    known, count = np.flatnonzero(~np.isnan(values)), int(count)
    last = int(known[-1]) + 1 - horizon
    stride = np.clip((last - int(known[int(FIRST_SHARE * len(known))])) // max(count - 1, 1), 1, horizon)
    if last - (count - 1) * int(stride) <= known[MIN_VALUES - 1]:
        raise ValueError(
            f"The series has {len(known)} values, too few for {count} origins and a horizon of {horizon}, "
            f"with {MIN_VALUES} to fit on. Lower {parameter('n_origins')} or {parameter('horizon')}."
        )
    return last - stride * np.arange(count)[::-1]


def _naive(values: Vector, season: int, horizon: int) -> Array:
    """The latest known value at each place in the season, or the very latest where there is none."""
    known = np.flatnonzero(~np.isnan(values))
    latest = np.full(season, -1)
    np.maximum.at(latest, known % season, known)
    return values[np.where(latest < 0, known[-1], latest)[(len(values) + np.arange(horizon)) % season]]
