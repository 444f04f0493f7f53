"""`backtest`: how a forecaster would have done, had it been fitted at earlier times."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from margrave.arrays import Array, Indices, Mask, Vector
from margrave.estimators.validation.parameters import check_parameters
from margrave.runtime.messages import parameter
from margrave.runtime.threads import run_all
from margrave.workflows.forecast.drivers import Drivers
from margrave.workflows.forecast.forecaster import Forecaster, check_horizon, read_series
from margrave.workflows.forecast.history import MIN_VALUES, History
from margrave.workflows.forecast.panel.frame import Group, Panel, Series
from margrave.workflows.forecast.preprocessing import ROUNDING
from margrave.workflows.forecast.results import Forecast, plot_forecasts, shown_steps
from margrave.workflows.forecast.seasons import naive_errors, usable_seasons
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
    # The first step that was forecast from each origin. For many series, it is counted back from their end.
    origins: Indices
    # From each origin: the forecast, and the values that followed, with NaN for gaps.
    forecasts: list[Forecast]
    actuals: list[Vector]
    # The series on its even steps, or all of them; and for many series, each one's MASE by its id.
    history: History | Panel
    by_series: dict[Any, float]
    horizon: int

    def __repr__(self) -> str:
        baseline = f"seasonal naive (season {self.season})" if self.season > 1 else "the last value"
        return (
            f"MASE {self.mase:.3f}, against {self.baseline_mase:.3f} for {baseline}\n"
            f"{100 * self.level:g}% intervals covered {self.coverage:.1%}, "
            f"over {len(self.origins)} origins of {self.horizon} steps"
            + f" in {len(self.by_series):,} series"
            * bool(self.by_series)
        )

    def plot(self, *, series_id: Any = None, ax: Any = None) -> Any:
        """Draw each origin's forecast and interval over what happened: of many series, the first or `series_id`."""
        name: str | None
        if isinstance(self.history, Panel):
            series_id = next(iter(self.by_series), None) if series_id is None else series_id
            (calendar, series), name = self.history.find(series_id), f"{self.history.name}, {series_id}"
            start, values = series.start, series.values
            forecasts = [one[np.flatnonzero(one.ids == self.history.ids[series.position])] for one in self.forecasts]
        else:
            calendar, name, forecasts = self.history.calendar, self.history.name, self.forecasts
            start, values = 0, self.history.values
        first = max(len(values) - int(np.ptp(self.origins)) - self.horizon, 1)
        shown = np.arange(shown_steps(first, self.horizon, [self.season])[0], len(values))
        ax = plot_forecasts(calendar.times(start + shown), values[shown], forecasts, name, ax)
        ax.set_title(f"MASE {self.mase:.2f}; naive {self.baseline_mase:.2f}", loc="right", fontsize="medium")
        return ax


def backtest(
    forecaster: Forecaster, series: Any, horizon: int, n_origins: int = 5, X: Any = None, *, level: float = 0.9
) -> Backtest:
    """Fit a copy of `forecaster` on the values before each of several origins, and score its forecasts.

    All choosing, scaling and tuning is done anew at each origin. The last forecast ends with the series, and each
    earlier one starts a horizon sooner, or less if the first fit would otherwise have under half of the series.
    Many series are all cut at the same date, so that none learns another's future. Without dates, each is cut as far
    from its own end.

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
    horizon, (history, drivers) = check_horizon(horizon), read_series(series, X, forecaster.id_column)
    if isinstance(history, Panel):
        by_length = sorted((one.values for group in history.groups for one in group.series), key=len)
        typical = np.zeros(max(len(by_length[len(by_length) // 2]), len(by_length[-1]) // 2))
        origins = _origins(typical, horizon, n_origins) - len(typical)
        replays = [_replay_panel(forecaster, history, horizon, level, origin) for origin in origins.tolist()]
    else:
        origins = _origins(history.values, horizon, n_origins)
        replay = partial(_replay, forecaster, history, drivers, horizon, level)
        replays = run_all(replay, origins.tolist(), threads_for(origins[0], forecaster.n_jobs))
    forecasts, actuals, scores = (list(part) for part in zip(*replays, strict=True))
    every = [score for own in scores for score in own]
    mase, baseline = map(_mean, np.hstack([one.errors for one in every]))
    coverage = _mean(np.hstack([one.covered for one in every]))
    by_series = _by_series(forecasts, scores, horizon)
    return Backtest(
        mase, baseline, coverage, level, every[-1].season, origins, forecasts, actuals, history, by_series, horizon
    )


class Score(NamedTuple):
    """After one origin of one series: the forecast's scaled errors, the baseline's, and the intervals' hits."""

    season: int
    errors: Array
    covered: Mask

    @staticmethod
    def of(past: Vector, actual: Vector, forecast: Forecast, seasons: tuple[float, ...], alone: bool) -> "Score":
        """A past that never varied has no unit for errors. Unless it is `alone`, it then has no part in the MASE."""
        season, unit = naive_errors(past, usable_seasons(seasons, len(past)))
        known, rounding = ~np.isnan(actual), ROUNDING * (np.nanmax(np.abs(past)) or 1.0)
        errors = np.abs(actual - [forecast.values, _naive(past, season, len(actual))]) / max(unit, rounding)
        covered = (forecast.lower - rounding <= actual) & (actual <= forecast.upper + rounding)
        return Score(season, errors[:, known & (alone or rounding < unit < np.inf)], covered[known])


Replay = tuple[Forecast, Vector, list[Score]]


def _replay(
    forecaster: Forecaster, history: History, drivers: Drivers | None, horizon: int, level: float, origin: int
) -> Replay:
    ahead, before, order = origin + np.arange(horizon), history.before(origin), history.steps.argsort(kind="stable")
    fitted = clone(forecaster).fit(before, drivers and drivers.take(np.flatnonzero(history.steps < origin)))
    # A step with no row of its own is not scored, and takes the drivers of the row before it.
    rows = order[history.steps[order].searchsorted(ahead, "right") - 1]
    forecast, actual = fitted.forecast(horizon, level, drivers and drivers.take(rows)), history.values[ahead]
    return forecast, actual, [Score.of(before.values, actual, forecast, fitted.seasons_, alone=True)]


def _replay_panel(forecaster: Forecaster, panel: Panel, horizon: int, level: float, origin: int) -> Replay:
    """`origin` is negative. A series that had ended by then, or had too few values, has no part."""
    ends = {group.calendar: max(one.end for one in group.series) for group in panel.groups}

    def end_of(group: Group, series: Series) -> int:
        end = (ends[group.calendar] if group.calendar.dated else series.end) + origin
        return end if end < series.end else series.start

    before = replace(panel, failures={}, notes=()).cut(end_of)
    if not before.groups:
        raise ValueError(
            f"No series has {MIN_VALUES} values before the origin {-origin} steps from the end, and goes on past it. "
            f"Lower {parameter('n_origins')} or {parameter('horizon')}."
        )
    fitted, whole = clone(forecaster).fit(before), {one.position: one for g in panel.groups for one in g.series}
    pasts = sorted((one for group in before.groups for one in group.series), key=lambda one: one.position)
    ahead = [(whole[one.position], len(one.values) + np.arange(horizon)) for one in pasts]
    actuals = [np.append(one.values, np.nan).take(steps, mode="clip") for one, steps in ahead]
    rows = [one.rows.take(steps, mode="clip") for one, steps in ahead if one.rows is not None]
    forecast = fitted.forecast(horizon, level, panel.drivers and panel.drivers.take(np.concatenate(rows)))
    seasons = {at: group.seasons for group in fitted.model_.groups for at in group.positions.tolist()}
    scores = [
        Score.of(past.values, actual, forecast[at * horizon : (at + 1) * horizon], seasons[at], alone=False)
        for at, (past, actual) in enumerate(zip(pasts, actuals, strict=True))
    ]
    return forecast, np.concatenate(actuals), scores


def _by_series(forecasts: list[Forecast], scores: list[list[Score]], horizon: int) -> dict[Any, float]:
    errors: dict[Any, list[float]] = defaultdict(list)
    for forecast, own in zip(forecasts[::-1], scores[::-1], strict=True):
        for series_id, score in zip(
            [] if forecast.ids is None else forecast.ids[::horizon].tolist(), own, strict=False
        ):
            errors[series_id] += score.errors[0].tolist()
    return {series_id: _mean(own) for series_id, own in errors.items()}


def _mean(values: Any) -> float:
    return float(np.mean(values)) if len(values) else np.nan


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
