"""`Forecaster`: a series in, and its next values out, with intervals."""

import warnings
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.utils.validation import check_is_fitted

from margrave.arrays import Array, Indices, Vector
from margrave.estimators.estimator import Estimator
from margrave.estimators.validation.parameters import check_parameters
from margrave.runtime.blas import single_threaded_blas
from margrave.runtime.messages import listed, parameter
from margrave.workflows.forecast import shape
from margrave.workflows.forecast.contest import Contest
from margrave.workflows.forecast.history import History, by_date
from margrave.workflows.forecast.intervals import Misses
from margrave.workflows.forecast.member import Past
from margrave.workflows.forecast.results import Forecast, plot_forecasts, shown_steps
from margrave.workflows.forecast.shape import Scale
from margrave.workflows.tables.encoding import Encoding
from margrave.workflows.tables.frames import Table
from margrave.workflows.tables.notes import (
    fitting_notes,
    later_notes,
    unknown_cells,
    warn_of,
)
from margrave.workflows.tables.schema import Schema

# A long series is fitted on its latest steps: enough to have so many, so many turns of each season, and so many values.
LATEST, LATEST_TURNS, LATEST_VALUES = 20_000, 5, 100
# The most steps that may be forecast, and the most columns that drivers may encode to.
LONGEST_HORIZON, WIDEST_DRIVERS = 100_000, 300


class Forecaster(Estimator):
    """Forecasts a series with SVRs on its lags, rolling means, seasons and any outside drivers.

    Parameters
    ----------
    season : number or list of numbers, optional
        The steps in a season, or in each of several, such as 12 or `[7, 365.25]`; 1 for none. By default they are
        the day, week and year of the dates, or without dates, what the autocorrelation shows.
    n_jobs : int, optional
        The number of threads. By default, all the cores.

    Attributes
    ----------
    seasons_ : tuple of floats
        The seasons in use.
    members_, weights_
        The models whose weighted mean is the forecast, each with a `form` and a fitted `svm`; and their
        weights by step ahead. The last weights hold for any later steps.
    values_ : ndarray
        The series on even steps, with NaN for gaps. Of a very long one, only the latest part.
    calendar_, scale_, misses_
        The steps' times, the Box-Cox transform, and the errors from which intervals come.
    notes_ : list of str
        What was done about gaps and uneven times.

    Examples
    --------
    >>> from margrave import Forecaster
    >>> sales = [10 + quarter + 5 * (quarter % 4 == 3) for quarter in range(24)]
    >>> Forecaster(season=4).fit(sales).predict(4).round(1)
    array([34., 35., 36., 42.])
    """

    def __init__(self, season: Any = None, *, n_jobs: int | None = None) -> None:
        self.season, self.n_jobs = season, n_jobs

    def fit(self, series: Any, X: Any = None) -> Self:
        """Learn from a series.

        Parameters
        ----------
        series : array, list, Series or DataFrame
            The values in order; or a pandas Series with dates for its index; or a frame of times, then values.
        X : DataFrame, array or list of dicts, optional
            Drivers that will also be known in advance, such as prices or holidays: a row for each of the series'.
        """
        with self._all_or_nothing(), single_threaded_blas():
            check_parameters(self)
            history, table = history_with_drivers(series, X)
            known = np.flatnonzero(~np.isnan(history.values))
            self.seasons_ = self._seasons(history, history.values[known[0] : known[-1] + 1])
            self.target_name_, self.calendar_ = history.name, history.calendar
            self.start_ = start = _first_step(known, max(self.seasons_, default=0))
            self.values_, self.drivers_ = history.values[start:].copy(), self._learn_drivers(history, table)[start:]
            block = round(self.seasons_[0]) if self.seasons_ else 0
            self.scale_ = Scale.learn(self.values_[~np.isnan(self.values_)], max(block, 8))
            contest = Contest.of(self._past(self.drivers_), self.seasons_, self.n_jobs)
            self.members_, self.weights_, errors = contest.run()
            wandering = self.weights_[:, -1] @ [bool(member.form.differences) for member in self.members_]
            self.misses_ = Misses.of(errors, int(contest.cuts[-1] - contest.cuts[0]), float(wandering))
            gaps = np.count_nonzero(np.isnan(self.values_))
            note = f"{gaps:,} of {len(self.values_):,} steps have no value. They are filled in for use as lags only."
            self.notes_ = [*history.notes, *[note] * bool(gaps)]
        return self

    def _seasons(self, history: History, values: Vector) -> tuple[float, ...]:
        if self.season is None and history.calendar.unit == "number":
            return tuple(shape.seasons_in(shape.filled(values, 1)))
        given = history.calendar.seasons() if self.season is None else np.ravel(self.season).tolist()
        if not all(map(_is_season, given)):
            raise ValueError(
                f"{parameter('season', self.season)}, but it must be the steps in a season, "
                "such as 12 or [7, 365.25], "
                "each at least 2; or 1 for no season."
            )
        seasons = sorted({float(one) for one in given} - {1.0})
        usable = tuple(one for one in seasons if shape.FEWEST_TURNS * one <= len(values))
        if self.season is not None and len(usable) < len(seasons):
            warnings.warn(
                f"The series has {len(values)} steps, under {shape.FEWEST_TURNS} turns of the season "
                f"{listed(seasons[len(usable) :])}, which is left out. It needs a longer series.",
                stacklevel=3,
            )
        return usable

    def _learn_drivers(self, history: History, table: Table | None) -> Array:
        self.schema_: Schema | None = None
        self.encoding_: Encoding | None = None
        if table is None:
            return np.empty((len(history.values), 0))
        self.schema_ = Schema.of(table, {}, None, history.name)
        readings, trouble = self.schema_.read(table)
        warn_of(fitting_notes(self.schema_, table, trouble), stacklevel=3)
        self.encoding_ = Encoding.learn(readings)
        if sparse.issparse(rows := self.encoding_.apply(readings)) or rows.shape[1] > WIDEST_DRIVERS:
            raise ValueError(
                f"The drivers come to {rows.shape[1]:,} columns. Leave out any text, and keep to {WIDEST_DRIVERS} "
                "numbers and categories."
            )
        return history.spread(rows)

    def _future_drivers(self, horizon: int, X: Any) -> Array:
        if self.schema_ is None or self.encoding_ is None:
            if X is not None:
                raise ValueError("This forecaster was fitted without drivers. Leave out X, or pass it to fit too.")
            return np.empty((horizon, 0))
        if (table := _drivers_of(by_date(X, np.arange(horizon)), horizon, "the horizon is {} steps")) is None:
            names = listed(self.schema_.kept_names)
            raise ValueError(f"This forecaster has the drivers {names}. Pass their next {horizon} rows as X.")
        readings, trouble = self.schema_.read(table, "Forecaster")
        unknown = unknown_cells(self.schema_, self.encoding_, readings, trouble)
        warn_of(later_notes(unknown, trouble.doubts), stacklevel=4)
        return self.encoding_.apply(readings)

    def _past(self, drivers: Array) -> Past:
        """The series up to its last value."""
        known = ~np.isnan(self.values_)
        end = len(known) - int(known[::-1].argmax())
        season = max((one for one in self.seasons_ if 3 * one <= end and one % 1 == 0), default=0)
        season = season or min(self.seasons_, default=1)
        return Past(shape.filled(self.scale_.apply(self.values_[:end]), round(season)), known[:end], drivers)

    def forecast(self, horizon: int, level: float = 0.9, X: Any = None) -> Forecast:
        """The times, values and intervals of the next `horizon` steps, together. The result prints and plots."""
        check_is_fitted(self, "members_")
        check_horizon(horizon)
        if not isinstance(level, Real) or not 0 < level < 1:
            raise ValueError(
                f"{parameter('level', level)}, but it must be between 0 and 1, such as 0.9 for a 90% interval."
            )
        past = self._past(np.vstack([self.drivers_, self._future_drivers(horizon, X)]))
        # Gaps at the end of the series are forecast across.
        origin, steps = np.array([len(past.values)]), len(self.values_) - len(past.values) + horizon
        with single_threaded_blas():
            paths = [member.paths(past, origin, steps)[0] for member in self.members_]
        middle = (self.weights_.take(np.arange(steps), axis=1, mode="clip") * paths).sum(axis=0)
        widths = self.misses_.half_widths(steps, float(level))
        values, lower, upper = self.scale_.undo(middle + np.array([[0], [-1], [1]]) * widths)[:, -horizon:]
        return Forecast(self.future_times(horizon), values, lower, upper, float(level))

    def predict(self, horizon: int, X: Any = None) -> Vector:
        """The next `horizon` values. If there are drivers, `X` has a row of them for each."""
        return self.forecast(horizon, X=X).values

    def predict_interval(self, horizon: int, level: float = 0.9, X: Any = None) -> tuple[Vector, Vector]:
        """The lower and the upper bounds, between which each of the next values falls with the chance `level`."""
        forecast = self.forecast(horizon, level, X)
        return forecast.lower, forecast.upper

    def future_times(self, horizon: int) -> Array:
        """The times of the next `horizon` steps; for a series without times, their positions."""
        check_is_fitted(self, "members_")
        return self.calendar_.times(self.start_ + len(self.values_) + np.arange(check_horizon(horizon)))

    def plot(self, horizon: int, level: float = 0.9, X: Any = None, *, ax: Any = None) -> Any:
        """Draw the latest values, the forecast and its interval. Returns the axes."""
        forecast = self.forecast(horizon, level, X)
        shown = shown_steps(len(self.values_), horizon, self.seasons_)
        times = self.calendar_.times(self.start_ + shown)
        return plot_forecasts(times, self.values_[shown], [forecast], self.target_name_, ax)


def _is_season(steps: Any) -> bool:
    return isinstance(steps, Real) and not isinstance(steps, bool) and (steps == 1 or float(steps) >= 2)


def _first_step(known: Indices, season: float) -> int:
    """Which of the `known` steps a fit begins with."""
    first = known.searchsorted(known[-1] - max(LATEST, LATEST_TURNS * season))
    return int(known[min(first, max(len(known) - LATEST_VALUES, 0))])


def check_horizon(horizon: Any) -> int:
    if not isinstance(horizon, Integral) or not 1 <= int(horizon) <= LONGEST_HORIZON:
        raise ValueError(
            f"{parameter('horizon', horizon)}, but it must be a whole number of steps from 1 to {LONGEST_HORIZON:,}."
        )
    return int(horizon)


def history_with_drivers(series: Any, X: Any) -> tuple[History, Table | None]:
    history = History.of(series)
    warn_of(history.notes, stacklevel=3)
    return history, _drivers_of(history.in_row_order(X), len(history.steps), "the series has {} rows")


def _drivers_of(X: Any, count: int, reason: str) -> Table | None:
    """`X` as a table, which must have `count` rows. One column may come flat."""
    if X is None:
        return None
    flat = isinstance(X, np.ndarray | list | tuple) and len(X) and np.isscalar(X[0])
    table = Table.of(np.reshape(X, (-1, 1)) if flat else X)
    if table.shape[0] != count:
        raise ValueError(
            f"{parameter('X')} has {table.shape[0]} rows, but {reason.format(count)}. Give one row of drivers for each."
        )
    return table
