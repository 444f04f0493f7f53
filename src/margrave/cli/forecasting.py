"""The work of `margrave forecast`."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
import numpy as np
import polars as pl

import margrave
from margrave.cli.columns import column, column_names
from margrave.cli.data import read_for, training_data
from margrave.cli.output import Printout, on_terminal, show, write_table
from margrave.cli.tasks import task_of
from margrave.io.atomic import writing
from margrave.runtime.extras import needs
from margrave.workflows.forecast.drivers import Drivers
from margrave.workflows.forecast.history import History
from margrave.workflows.forecast.results import Forecast

PICTURES = ("png", "svg", "pdf")


@dataclass(frozen=True)
class Job:
    """The command's arguments."""

    data: str
    time: str | None
    target: str
    horizon: int
    season: tuple[float, ...]
    drivers: tuple[str, ...]
    holidays: str | None
    level: float
    n_origins: int | None
    output: str | None
    plot: str | None
    save: str | None
    model: str | None
    as_json: bool

    def run(self) -> None:
        draw = self._drawing()
        if self.model is not None:
            self._forecast(*self._loaded(self.model), draw)
            return
        series, drivers, future = self._read()
        model = margrave.Forecaster(list(self.season) or None, holidays=self.holidays)
        if self.n_origins:
            self._report(
                margrave.backtest(model, series, self.horizon, self.n_origins, drivers, level=self.level), draw
            )
        elif future is not None and len(future) < self.horizon:
            raise ValueError(
                f"The drivers are known for {len(future)} steps after the last target, but the horizon is "
                f"{self.horizon}. Add rows with the drivers and an empty target, or lower --horizon."
            )
        else:
            self._forecast(
                model.fit(series, drivers),
                None if future is None else future[: self.horizon],
                draw,
                len(History.of(series).notes),
            )

    def _forecast(self, model: Any, future: Any, draw: Callable[[Any], None], warned: int = 0) -> None:
        """The model's first `warned` notes have already come as warnings."""
        forecast = model.forecast(self.horizon, self.level, future)
        if self.save:
            margrave.save(model, self.save)
        draw(lambda ax: model.plot(self.horizon, self.level, future, ax=ax))
        if on_terminal():
            click.echo(task_of(model).describe(model), err=True)
        else:
            for note in model.notes_[warned:]:
                click.echo(f"Note: {note}", err=True)
        write_table([_table(forecast)], self.output, self.as_json)

    def _loaded(self, path: str) -> tuple[Any, Any]:
        if not isinstance(model := margrave.load(path), margrave.Forecaster):
            raise ValueError(f"{path} holds a {type(model).__name__}, not a Forecaster. Use `margrave predict`.")
        if (model.schema_ is None) != (self.data is None):
            remedy = (
                "has no drivers, so leave out DATA" if self.data else "has drivers, so give their next rows as DATA"
            )
            raise ValueError(f"The saved model {remedy}.")
        if not self.data:
            return model, None
        data = read_for(model, self.data, None, labelled=False)
        keys = Drivers.of(data.frame, model.time_name_).keys
        return model, data.X.with_columns(data.frame.select(keys)) if keys else data.X[: self.horizon]

    def _read(self) -> tuple[pl.DataFrame, Any, Any]:
        """The series up to its last value, its drivers, and the drivers of the steps that follow."""
        data = training_data(self.data, None, [self.time] if self.time else [], labelled=False, expected=[self.target])
        if not isinstance(data.X, pl.DataFrame):
            raise ValueError(f"{self.data} is LIBSVM text, but a forecast needs a table with a header.")
        columns = [column(data.X, name, self.data) for name in (self.time, self.target) if name]
        names = column_names(data.X, self.drivers, self.data)
        if len({*names, *(one.name for one in columns)}) < len(names) + len(columns):
            raise ValueError("A column is named twice among --time, --target and --driver. Give each its own.")
        history = History.of(series := pl.DataFrame(columns))
        if history.name != columns[-1].name:
            raise ValueError(f"The target {self.target!r} holds dates. Give that column to --time.")
        ahead = history.steps - np.flatnonzero(~np.isnan(history.values))[-1]
        if not names:
            return series.filter(ahead <= 0), None, None
        steps, rows = np.unique(ahead, return_index=True)
        following = rows[steps > 0][steps[steps > 0] == np.arange(1, np.count_nonzero(steps > 0) + 1)]
        drivers = pl.DataFrame([data.X[name] for name in names])
        return series.filter(ahead <= 0), drivers.filter(ahead <= 0), drivers[following]

    def _report(self, result: Any, draw: Callable[[Any], None]) -> None:
        draw(lambda ax: result.plot(ax=ax))
        if self.output:
            actual = pl.Series(result.history.values, nan_to_null=True)
            pairs = zip(result.origins.tolist(), result.forecasts, strict=True)
            tables = (_table(one).with_columns(actual=actual.slice(at, self.horizon)) for at, one in pairs)
            write_table(tables, self.output, self.as_json)
        facts = {name: getattr(result, name) for name in ("mase", "baseline_mase", "coverage", "level", "season")}
        if self.output != "-":
            show(Printout(str(result), facts), self.as_json)

    def _drawing(self) -> Callable[[Any], None]:
        """What draws and saves the picture, if one is wanted. Whatever could stop it does so now, before the fit."""
        if (path := self.plot) is None:
            return lambda plot: None
        if (kind := Path(path).suffix[1:].lower()) not in PICTURES:
            raise click.UsageError(f"--plot {path} must end in .png, .svg or .pdf.")
        with needs("plot", "--plot"):
            from matplotlib.figure import Figure

        def draw(plot: Any) -> None:
            plot((figure := Figure((9, 4), layout="constrained")).add_subplot())
            with writing(path) as file:
                figure.savefig(file, format=kind, dpi=150)

        return draw


def _table(forecast: Forecast) -> pl.DataFrame:
    times = [*map(str, forecast.times.tolist())] if forecast.times.dtype.kind in "MO" else forecast.times
    return pl.DataFrame({"time": times, "forecast": forecast.values, "lower": forecast.lower, "upper": forecast.upper})
