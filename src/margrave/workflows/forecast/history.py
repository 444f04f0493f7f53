"""A series as people have it, put on the steps of a calendar."""

from dataclasses import dataclass, replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from margrave.arrays import Array, Indices, Vector
from margrave.runtime.messages import listed, parameter
from margrave.workflows.forecast.calendar import Calendar, infer_calendar
from margrave.workflows.forecast.times import Column, Times, column_cells, holds_dates, index_times, read_times
from margrave.workflows.tables import columns, gap_codes
from margrave.workflows.tables.cells import GAP, tidy
from margrave.workflows.tables.kinds import sample_of, unit_in

MIN_VALUES = 6
# Past this share of rows that repeat a time with another value, the rows are taken to be of several series.
MAX_REPEATS = 0.1
# A series may have at most this many steps for each of its rows.
MAX_STEPS_PER_ROW = 10

THOUSANDS_NOTE = "Numbers like 1,234 are read as thousands. Convert them first if not."


@dataclass(frozen=True)
class History:
    """A value for each step of a calendar, with NaN for a gap; and for each of the user's rows, its step."""

    name: str | None
    time_name: str | None
    calendar: Calendar
    values: Vector
    steps: Indices
    # For each step, how many steps the local clock has gained since the first, through daylight saving.
    shifts: Indices
    # What was done about rows that did not fit the steps.
    notes: tuple[str, ...] = ()

    @staticmethod
    def of(series: Any) -> "History":
        if isinstance(series, History):
            return series
        name, cells, column = _split(series)
        read = read_values(cells)
        if read.unreadable:
            raise ValueError(unreadable_values(list(read.unreadable)))
        require_enough(read.values)
        values, notes = without_gap_codes(read.values)
        require_enough(values)
        notes += (THOUSANDS_NOTE,) * (read.spelling is None)
        if column is None:
            return History(name, None, Calendar(), values, np.arange(len(cells)), np.zeros(len(cells), int), notes)
        times = read_times(column)
        calendar, steps, uneven = steps_of(times, column.cells)
        values, merging_notes = merge_rows(calendar, steps, values, uneven)
        require_enough(values)
        notes += ambiguity_notes(times, calendar, steps) + merging_notes
        order = steps.argsort(kind="stable")
        shifts = calendar.clock_shifts(times.offsets[order[steps[order].searchsorted(np.arange(len(values)))]])
        return History(name, column.name, calendar, values, steps, shifts, notes)

    def before(self, step: int) -> "History":
        require_enough(values := self.values[:step])
        return replace(self, values=values, steps=self.steps[self.steps < step], shifts=self.shifts[:step], notes=())


def read_values(cells: Array) -> columns.Quantities:
    """The cells as numbers, which may be written with a unit."""
    read = columns.numbers(cells)
    return columns.numbers(cells, unit=unit_in(sample_of(cells))) if read.unreadable else read


def without_gap_codes(values: Vector) -> tuple[Vector, tuple[str, ...]]:
    """The values with NaN for a code such as −9999, and a note on each code."""
    found = gap_codes.customary_among(*np.unique_counts(values[~np.isnan(values)]))
    codes = [code for code in found if code in gap_codes.UNSEEN_CODES]
    notes = tuple(f"{code:.10g} lies far from the other values, and is taken as a code for a gap." for code in codes)
    return np.where(np.isin(values, codes), np.nan, values) if codes else values, notes


def interpolate_rows(rows: Array, steps: Indices, count: int) -> Array:
    """A row for each of `count` steps, from `rows` at these `steps`. Steps with none are interpolated."""
    steps, first = np.unique(steps, return_index=True)
    if len(steps) == count:
        return rows[first]
    places = np.interp(np.arange(count), steps, np.arange(len(steps)))
    below, share = places.astype(np.intp), (places % 1)[:, None]
    return rows[first[below]] * (1 - share) + rows[first[np.minimum(below + 1, len(steps) - 1)]] * share


def unreadable_values(cells: list[str]) -> str:
    return f"The series has cells that are not finite numbers: {listed(cells)}. Correct them, or leave them empty."


def unreadable_time(cell: Any) -> str:
    if tidy(cell) == GAP:
        return "missing. Fill it in, or remove the row."
    return f"{str(cell)!r}, which is not a date or a number like the rest. Write it like 2021-03-14, or remove the row."


def has_enough(values: Vector) -> bool:
    return int(np.count_nonzero(~np.isnan(values))) >= MIN_VALUES


def require_enough(values: Vector) -> None:
    if not has_enough(values):
        count = np.count_nonzero(~np.isnan(values))
        noun = "value" if count == 1 else "values"
        raise ValueError(f"The series has {count} {noun}, but a forecast needs at least {MIN_VALUES}.")


def named_columns(frame: Any) -> list[Column] | None:
    """The columns of a frame, a Series or a dict. None for anything else."""
    wrapped = nw.from_native(frame, pass_through=True, allow_series=True)
    if isinstance(wrapped, dict):
        return [Column(str(name), np.asarray(column)) for name, column in wrapped.items()]
    if not isinstance(wrapped, nw.Series | nw.DataFrame | nw.LazyFrame):
        return None
    wrapped = wrapped.collect() if isinstance(wrapped, nw.LazyFrame) else wrapped
    parts = [wrapped] if isinstance(wrapped, nw.Series) else wrapped.iter_columns()
    return [Column(None if one.name is None else str(one.name), one) for one in parts]


def values_and_times(named: list[Column], frame: Any) -> tuple[Column, Column | None]:
    """Which of one or two columns holds the values, and which the times. Those may be the frame's index, or absent."""
    if len(named) not in (1, 2):
        raise ValueError(
            f"The series has the columns {listed([name for name, _ in named])}. Keep two, the times and then the "
            f"values. Pass any drivers as X, and name a column that tells series apart in {parameter('id_column')}."
        )
    if len(named) == 1:
        return named[0], index_times(frame)
    return (named[0], named[1]) if holds_dates(named[1].cells) else (named[1], named[0])


def _split(series: Any) -> tuple[str | None, Array, Column | None]:
    """The series' name, its cells, and its column of times if it has one."""
    if (named := named_columns(series)) is not None:
        values, times = values_and_times(named, series)
        return values.name, column_cells(values.cells), times
    if isinstance(series, str) or np.shape(series)[1:] not in ((), (1,)) or not np.ndim(series):
        raise ValueError("A series is one column of values, or a frame of times and values. Pass drivers as X.")
    return None, np.ma.filled(series, np.nan) if np.ma.isMA(series) else np.ravel(series), None


def steps_of(times: Times, cells: Any) -> tuple[Calendar, Indices, int]:
    """The calendar, each row's step, and how many rows are off their step. Errors quote the `cells` of the times."""
    if np.isnan(times.values).any():
        row = int(np.isnan(times.values).argmax())
        raise ValueError(f"The time of row {row + 1} is {unreadable_time(cells[row])}")
    if np.ptp(times.values) == 0:
        raise ValueError(f"Every row has the time {str(cells[0])!r}. Choose the column that tells the rows apart.")
    order, steps = times.values.argsort(kind="stable"), np.empty(len(times.values), np.intp)
    calendar, steps[order], uneven = infer_calendar(times[order])
    if steps.max() > MAX_STEPS_PER_ROW * len(steps):
        before, after = order[np.diff(times.values[order]).argmax() + np.arange(2)].tolist()
        raise ValueError(
            f"The times are too uneven: {len(steps):,} rows lie on {steps.max() + 1:,} steps, with the longest gap "
            f"from {cells[before]} to {cells[after]}. Correct those, or resample to a longer step."
        )
    return calendar, steps, uneven


def ambiguity_notes(times: Times, calendar: Calendar, steps: Indices) -> tuple[str, ...]:
    if not times.ambiguous:
        return ()
    first, last = calendar.times(np.array([steps.min(), steps.max()]))
    return (
        f"The dates can be read in two ways, and are taken to run from {first} to {last}. "
        "If they do not, write them like 2021-03-14.",
    )


def merge_rows(calendar: Calendar, steps: Indices, values: Vector, uneven: int) -> tuple[Vector, tuple[str, ...]]:
    """The mean of each step's values from the first step on, and notes on any rows that were moved or averaged."""
    first, filled = int(steps.min()), ~np.isnan(values)
    places, size = steps - first, int(steps.max()) - first + 1
    counts, means = np.bincount(places[filled], minlength=size), np.full(size, np.nan)
    np.divide(np.bincount(places[filled], values[filled], size), counts, out=means, where=counts > 0)
    if uneven:
        return means, (
            f"The times are uneven: {uneven:,} of {len(steps):,} were moved to the nearest of {size:,} even steps, "
            "and rows on one step were averaged. To choose the steps yourself, resample the series.",
        )
    if counts.max() < 2 or not len(clashes := steps[filled & ~np.isclose(values, means[places], rtol=1e-12, atol=0)]):
        return means, ()
    repeats = len(clashes) - len(np.unique(clashes))
    cause = f"{repeats:,} rows repeat a time with another value, first {calendar.times(clashes.min(keepdims=True))[0]}"
    if repeats > max(MAX_REPEATS * len(steps), 1):
        raise ValueError(
            f"{cause}. If they are several series, name the column that tells them apart in "
            f"{parameter('id_column')}; if not, sum or average them."
        )
    return means, (f"{cause}. They were averaged.",)
