"""The work of `margrave forecast`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click
import narwhals.stable.v2 as nw
import numpy as np
import polars as pl

import margrave
from margrave.arrays import Vector
from margrave.cli.columns import column, column_names
from margrave.cli.data import read_for, training_data
from margrave.cli.output import Printout, on_terminal, show, write_table
from margrave.cli.tasks import task_of
from margrave.io.atomic import writing
from margrave.runtime.extras import needs
from margrave.workflows.forecast.backtest import Backtest
from margrave.workflows.forecast.drivers import Drivers
from margrave.workflows.forecast.forecaster import Forecaster
from margrave.workflows.forecast.history import History
from margrave.workflows.forecast.panel.frame import Panel
from margrave.workflows.forecast.results import Forecast
from margrave.workflows.forecast.times import holds_dates
from margrave.workflows.tables.frames import Table

PICTURES = ("png", "svg", "pdf")


@dataclass(frozen=True)
class Job:
    """The command's arguments."""

    data: str
    time: str | None
    target: str
    id_column: str | None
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
        model = margrave.Forecaster(list(self.season) or None, id_column=self.id_column, holidays=self.holidays)
        if self.n_origins:
            result = margrave.backtest(model, series, self.horizon, self.n_origins, drivers, level=self.level)
            self._report(result, draw)
        else:
            self._forecast(model.fit(series, drivers), future, draw, warned=series.notes)

    def _forecast(
        self, model: Forecaster, future: Any, draw: Callable[[Any], None], warned: Sequence[str] = ()
    ) -> None:
        """The notes `warned` have already come as warnings."""
        forecast = model.forecast(self.horizon, self.level, future)
        if self.save:
            margrave.save(model, self.save)
        draw(lambda ax: model.plot(self.horizon, self.level, future, ax=ax))
        if on_terminal():
            click.echo(task_of(model).describe(model), err=True)
        else:
            for note in model.notes_[len(warned) :]:
                click.echo(f"Note: {note}", err=True)
        write_table([_table(forecast)], self.output, self.as_json)

    def _loaded(self, path: str) -> tuple[Forecaster, Any]:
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
        keys = [*Drivers.of(data.frame, model.time_name_).keys]
        if model.id_column:
            ids = column(data.frame, model.id_column, self.data)
            future = data.X.with_columns(data.frame.select(keys)).with_columns(ids)
            return model, future if keys else future.group_by(ids.name, maintain_order=True).head(self.horizon)
        return model, data.X.with_columns(data.frame.select(keys)) if keys else data.X[: self.horizon]

    def _read(self) -> tuple[History | Panel, Any, Any]:
        """The series up to its last value, its drivers, and the drivers of the steps that follow."""
        keys = [name for name in (self.id_column, self.time) if name]
        data = training_data(self.data, None, keys, labelled=False, expected=[self.target])
        if not isinstance(data.X, pl.DataFrame):
            raise ValueError(f"{self.data} is LIBSVM text, but a forecast needs a table with a header.")
        columns = [column(data.X, name, self.data) for name in (*keys, self.target)]
        names = column_names(data.X, self.drivers, self.data)
        if len({*names, *(one.name for one in columns)}) < len(names) + len(columns):
            raise ValueError("A column is named twice among --id, --time, --target and --driver. Give each its own.")
        if holds_dates(nw.from_native(columns[-1], series_only=True)):
            raise ValueError(f"The target {self.target!r} holds dates. Give that column to --time.")
        drivers = pl.DataFrame([data.X[name] for name in names]) if names else None
        return (
            self._read_panel(pl.DataFrame(columns), drivers)
            if self.id_column
            else self._read_one(pl.DataFrame(columns), drivers)
        )

    def _read_one(self, frame: pl.DataFrame, drivers: pl.DataFrame | None) -> tuple[History, Any, Any]:
        whole = History.of(frame)
        end = _end_of_values(whole.values)
        history = replace(whole.before(end), notes=whole.notes)
        if drivers is None:
            return history, None, None
        steps, rows = np.unique(whole.steps - end, return_index=True)
        following = rows[steps >= 0][steps[steps >= 0] == np.arange(np.count_nonzero(steps >= 0))]
        if len(following) < self.horizon and not self.n_origins:
            raise ValueError(
                f"The drivers are known for {len(following)} steps after the last target, but the horizon is "
                f"{self.horizon}. Add rows with the drivers and an empty target, or lower --horizon."
            )
        future = Drivers(Table.of(drivers)).take(following[: self.horizon])
        return history, Drivers(Table.of(drivers)).take(np.flatnonzero(whole.steps < end)), future

    def _read_panel(self, frame: pl.DataFrame, drivers: pl.DataFrame | None) -> tuple[Panel, None, Any]:
        """The panel holds its own drivers."""
        whole = Panel.of(frame, frame.columns[0], None if drivers is None else Drivers(Table.of(drivers)))
        panel = whole.cut(lambda _, series: series.start + _end_of_values(series.values))
        if drivers is None:
            return panel, None, None
        future = frame[:, :-1].hstack(drivers)
        if not self.time:
            every = (one for group in whole.groups for one in group.series)
            ahead = [one.rows[_end_of_values(one.values) :][: self.horizon] for one in every if one.rows is not None]
            future = future[np.concatenate(ahead)]
        return panel, None, future

    def _report(self, result: Backtest, draw: Callable[[Any], None]) -> None:
        draw(lambda ax: result.plot(ax=ax))
        if self.output:
            pairs = zip(result.forecasts, result.actuals, strict=True)
            tables = (_table(one).with_columns(actual=pl.Series(actual, nan_to_null=True)) for one, actual in pairs)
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


def _end_of_values(values: Vector) -> int:
    return int(np.flatnonzero(~np.isnan(values))[-1]) + 1


def _table(forecast: Forecast) -> pl.DataFrame:
    if forecast.times.dtype.kind in "MO":
        forecast = replace(forecast, times=np.array([*map(str, forecast.times.tolist())], object))
    return forecast.to_frame("polars")
