"""Drivers, the columns that are known in advance: encoding them, and finding the row for each step of a series."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from margrave.arrays import Array, Indices
from margrave.runtime.messages import listed, parameter
from margrave.workflows.forecast.calendar import Calendar
from margrave.workflows.forecast.history import unreadable_time
from margrave.workflows.forecast.times import Times, column_named, holds_dates, index_times, read_distinct
from margrave.workflows.tables.encoding import Encoding
from margrave.workflows.tables.frames import Table
from margrave.workflows.tables.notes import fitting_notes, later_notes, unknown_cells, warn_of
from margrave.workflows.tables.schema import Schema

# The most columns that drivers may encode to.
MAX_COLUMNS = 300
# Drivers with more than this many distinct times for each step are of a finer frequency than the series.
MAX_TIMES_PER_STEP = 1.5
# A column of dates with one of these names holds the times of the drivers' rows.
TIME_NAMES = ("date", "time", "datetime", "timestamp", "ds", "day", "week", "month", "period")


@dataclass(frozen=True)
class Drivers:
    """The user's table, and the times of its rows if it has them."""

    table: Table
    times: Times | None = None
    # The columns that only say where a row belongs.
    keys: tuple[str, ...] = ()
    # Whether the rows have been matched with their steps already.
    aligned: bool = False

    @staticmethod
    def of(X: Any, time_name: str | None) -> "Drivers":
        """The times are in a column named like the series' own or like `TIME_NAMES`, or in a pandas index.

        A single driver may come as a flat array.
        """
        if isinstance(X, Drivers):
            return X
        flat = isinstance(X, np.ndarray | list | tuple) and len(X) and np.isscalar(X[0])
        table = Table.of(np.reshape(X, (-1, 1)) if flat else X)
        own = column_named(time_name, table)
        usual = (one for name in TIME_NAMES if (one := column_named(name, table)) and holds_dates(one.cells))
        key = own or next(usual, None)
        if (column := key or index_times(X)) is None or not (time_name or holds_dates(column.cells)):
            return Drivers(table)
        distinct, codes = read_distinct(column)
        times = distinct[codes]
        if np.isnan(times.values).any():
            row = int(np.isnan(times.values).argmax())
            raise ValueError(f"The time of row {row + 1} of {parameter('X')} is {unreadable_time(column.cells[row])}")
        return Drivers(table, times, (str(key.name),) if key else ())

    def take(self, rows: Indices) -> "Drivers":
        """These rows, from now on matched by position."""
        return Drivers(self.table.take(rows), None, self.keys, aligned=True)

    def rows_for(self, calendar: Calendar, steps: Indices, count_reason: str) -> Indices:
        """The row for each of `steps`: by its time if the drivers and the series have times, or else by position."""
        if self.times is not None and self.times.dated == calendar.dated:
            return rows_at(calendar, steps, self.times)
        if self.table.shape[0] != len(steps):
            raise ValueError(
                f"{parameter('X')} has {self.table.shape[0]} rows, but {count_reason.format(len(steps))}. "
                "Give one row of drivers for each."
            )
        return np.arange(len(steps))


def rows_at(calendar: Calendar, steps: Indices, times: Times) -> Indices:
    """For each of `steps`, the position of the nearest of `times` that is on it."""
    own, distances = calendar.locate(times)
    within = (own >= steps.min()) & (own <= steps.max()) & np.isfinite(distances)
    if len(np.unique(times.values[within])) > MAX_TIMES_PER_STEP * max(len(steps), int(np.ptp(steps)) + 1):
        raise ValueError(
            f"{parameter('X')} has several times within each step of the series. Sum or average them to its steps."
        )
    rows = np.flatnonzero(distances <= calendar.tolerance)
    rows = rows[np.lexsort((distances[rows], own[rows]))]
    if len(absent := np.setdiff1d(steps, own[rows])):
        raise ValueError(
            f"{parameter('X')} has no row for {listed([*map(str, calendar.times(absent[:3]))])}"
            f"{f' and {len(absent) - 3:,} more times' * (len(absent) > 3)}. Drivers that have times are matched by "
            "them. Add those rows, or leave out the drivers' times to match the rows in order."
        )
    return rows[own[rows].searchsorted(steps)]


def learn_encoding(drivers: Drivers, target: str | None) -> tuple[Schema, Encoding, Array]:
    """The drivers' schema, their encoding and their rows. Nothing is clipped, so that effects extrapolate."""
    table = drivers.table
    schema = Schema.of(table, {}, drivers.keys, target)
    readings, problems = schema.read(table)
    warn_of(fitting_notes(schema, table, problems), stacklevel=4)
    encoding = Encoding.learn(readings, clip=False)
    if sparse.issparse(rows := encoding.apply(readings)) or rows.shape[1] > MAX_COLUMNS:
        raise ValueError(
            f"The drivers come to {rows.shape[1]:,} columns. Leave out any text, and keep to {MAX_COLUMNS} "
            "numbers and categories."
        )
    return schema, encoding, rows


def encode(schema: Schema, encoding: Encoding, table: Table) -> Array:
    readings, problems = schema.read(table, "Forecaster")
    warn_of(later_notes(unknown_cells(schema, encoding, readings, problems), problems.ambiguities), stacklevel=5)
    return encoding.apply(readings)
