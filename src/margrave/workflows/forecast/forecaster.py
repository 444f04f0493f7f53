"""`Forecaster`: one series or many in, and their next values out, with intervals."""

from dataclasses import replace
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from margrave.arrays import Array, Vector
from margrave.estimators.estimator import Estimator
from margrave.estimators.validation.parameters import check_parameters
from margrave.runtime.blas import single_threaded_blas
from margrave.runtime.messages import listed, parameter
from margrave.sklearn_private import constraints_of
from margrave.workflows.forecast.drivers import Drivers, encode, learn_encoding
from margrave.workflows.forecast.history import History
from margrave.workflows.forecast.panel.frame import Panel, failure_report
from margrave.workflows.forecast.panel.model import PanelModel
from margrave.workflows.forecast.results import COLUMNS, LIBRARIES, Forecast, plot_forecasts, shown_steps
from margrave.workflows.forecast.single import SeriesModel
from margrave.workflows.tables.encoding import Encoding
from margrave.workflows.tables.notes import warn_of
from margrave.workflows.tables.schema import Schema

MAX_HORIZON = 100_000


def _from_model(name: str) -> Any:
    return property(lambda forecaster: getattr(forecaster.model_, name))


class Forecaster(Estimator):
    """Forecasts the mean of one series, or of many, from their past, their seasons and any outside drivers.

    One series gets an ensemble of autoregressive SVRs. Many get exponential smoothing each, and a pooled SVR.

    Parameters
    ----------
    season : number or list of numbers, optional
        The steps in a season, or in each of several, such as 12 or `[7, 365.25]`; 1 for none. By default they are
        the day, week and year of the dates, or without dates, what the autocorrelation shows.
    id_column : str, optional
        For many series in one long frame: the column that says which series a row belongs to.
    holidays : str, optional
        A country such as "US", or a region such as "DE-BY", whose public holidays become drivers.
    n_jobs : int, optional
        The number of threads. By default, all the cores.

    Attributes
    ----------
    seasons_ : tuple of floats
        The seasons in use.
    ids_, failures_
        For many series: the ids of those that are forecast, and by id, why each other one was left out.
    members_, weights_
        For one series, like the next two entries. The models whose weighted mean is the forecast, each with a `form`
        and a fitted `svm`; and their weights by step ahead. The last weights hold for any later steps.
    values_ : ndarray
        The series on even steps, with NaN for gaps. Of a very long one, only the latest part.
    calendar_, scale_, misses_
        The steps' times, the Box-Cox transform, and the errors from which intervals come.
    notes_ : list of str
        What was done about gaps, outliers and uneven times.

    Examples
    --------
    >>> from margrave import Forecaster
    >>> sales = [10 + quarter + 5 * (quarter % 4 == 3) for quarter in range(24)]
    >>> Forecaster(season=4).fit(sales).predict(4).round(1)
    array([34., 35., 36., 42.])
    """

    _parameter_constraints: ClassVar = {
        **constraints_of(Estimator),
        "id_column": [str, None],
        "holidays": [str, None],
    }

    model_: SeriesModel | PanelModel
    schema_: Schema | None
    encoding_: Encoding | None
    seasons_ = _from_model("seasons")
    ids_ = _from_model("ids")
    failures_ = _from_model("failures")
    members_ = _from_model("members")
    weights_ = _from_model("weights")
    values_ = _from_model("values")
    calendar_ = _from_model("calendar")
    scale_ = _from_model("scale")
    misses_ = _from_model("errors")
    notes_ = _from_model("notes")

    def __init__(
        self,
        season: Any = None,
        *,
        id_column: str | None = None,
        holidays: str | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.season, self.id_column, self.holidays, self.n_jobs = season, id_column, holidays, n_jobs

    def fit(self, series: Any, X: Any = None) -> Self:
        """Learn from a series.

        Parameters
        ----------
        series : array, list, Series or DataFrame
            The values in order; or a pandas Series with dates for its index; or a frame of times, then values.
            With `id_column`, a frame that has that column too.
        X : DataFrame, array or list of dicts, optional
            Drivers that will also be known in advance, such as prices. If they have times, in a pandas index or
            a column, they are matched by those, and by any id column. Otherwise there is a row for each
            of the series' rows.
        """
        with self._all_or_nothing(), single_threaded_blas():
            check_parameters(self)
            data, drivers = read_series(series, X, self.id_column)
            self.target_name_, self.time_name_, self.library_ = data.name, data.time_name, _library_of(series)
            self.schema_, self.encoding_, rows = (
                None,
                None,
                np.empty((0 if isinstance(data, Panel) else len(data.steps), 0)),
            )
            if drivers is not None:
                self.schema_, self.encoding_, rows = learn_encoding(drivers, data.name)
            settings = rows, self.season, self.holidays, self.n_jobs
            self.model_ = (
                PanelModel.fit(data, *settings) if isinstance(data, Panel) else SeriesModel.fit(data, *settings)
            )
        return self

    def _future_drivers(self, horizon: int, X: Any) -> Array:
        count = horizon * (len(self.model_.ids) if isinstance(self.model_, PanelModel) else 1)
        if self.schema_ is None or self.encoding_ is None:
            if X is not None:
                raise ValueError("This forecaster was fitted without drivers. Leave out X, or pass it to fit too.")
            return np.empty((count, 0))
        if X is None:
            names = listed(self.schema_.kept_names)
            raise ValueError(f"This forecaster has the drivers {names}. Pass their next {count} rows as X.")
        drivers = Drivers.of(X, self.time_name_)
        rows = self.model_.driver_rows(drivers, horizon)
        encoded = encode(self.schema_, self.encoding_, drivers.table.take(np.where(rows < 0, rows.max(), rows)))
        return np.where(rows[:, None] < 0, np.nan, encoded)

    def forecast(self, horizon: int, level: float = 0.9, X: Any = None) -> Forecast:
        """The times, values and intervals of the next `horizon` steps. The result prints, and has `to_frame`."""
        check_is_fitted(self, "model_")
        horizon = check_horizon(horizon)
        if not isinstance(level, Real) or not 0 < level < 1:
            raise ValueError(
                f"{parameter('level', level)}, but it must be between 0 and 1, such as 0.9 for a 90% interval."
            )
        with single_threaded_blas():
            forecast = self.model_.forecast(horizon, float(level), self._future_drivers(horizon, X))
        return replace(forecast, library=self.library_)

    def predict(self, horizon: int, X: Any = None) -> Vector:
        """The next `horizon` values, of each series in turn. If there are drivers, `X` has a row of them for each."""
        return self.forecast(horizon, X=X).values

    def predict_interval(self, horizon: int, level: float = 0.9, X: Any = None) -> tuple[Vector, Vector]:
        """The lower and the upper bounds, between which each of the next values falls with the chance `level`."""
        forecast = self.forecast(horizon, level, X)
        return forecast.lower, forecast.upper

    def future_times(self, horizon: int) -> Array:
        """The times of the next `horizon` steps; for a series without times, their positions."""
        check_is_fitted(self, "model_")
        return self.model_.future_times(check_horizon(horizon))

    def plot(self, horizon: int, level: float = 0.9, X: Any = None, *, series_id: Any = None, ax: Any = None) -> Any:
        """Draw the latest values, the forecast and its interval: of many series, the first or `series_id`."""
        forecast, model = self.forecast(horizon, level, X), self.model_
        if isinstance(model, PanelModel):
            position, times, values = model.latest(series_id)
            own = forecast[position * horizon : (position + 1) * horizon]
            return plot_forecasts(times, values, [own], f"{self.target_name_}, {model.ids[position]}", ax)
        shown = shown_steps(len(model.values), horizon, model.seasons)
        times = model.calendar.times(model.start + shown)
        return plot_forecasts(times, model.values[shown], [forecast], self.target_name_, ax)


def check_horizon(horizon: Any) -> int:
    if not isinstance(horizon, Integral) or not 1 <= int(horizon) <= MAX_HORIZON:
        raise ValueError(
            f"{parameter('horizon', horizon)}, but it must be a whole number of steps from 1 to {MAX_HORIZON:,}."
        )
    return int(horizon)


def read_series(series: Any, X: Any, id_column: str | None) -> tuple[History | Panel, Drivers | None]:
    """The series on their calendars, and the drivers. Those of one series get a row for each of its rows."""
    if id_column is not None:
        panel = Panel.of(series, id_column, X)
        if panel.id_name in COLUMNS:
            raise ValueError(f"The id column is named {panel.id_name!r}, as a forecast's own column is. Rename it.")
        report = f"{len(panel.failures):,} of {len(panel.ids):,} series are left out. {failure_report(panel.failures)}"
        warn_of([*panel.notes, *[report] * bool(panel.failures)], stacklevel=3)
        return panel, panel.drivers
    history = History.of(series)
    warn_of(history.notes, stacklevel=3)
    if X is None:
        return history, None
    drivers = Drivers.of(X, history.time_name)
    return history, drivers.take(drivers.rows_for(history.calendar, history.steps, "the series has {} rows"))


def _library_of(series: Any) -> str | None:
    library = type(series).__module__.partition(".")[0]
    return library if library in LIBRARIES else None
