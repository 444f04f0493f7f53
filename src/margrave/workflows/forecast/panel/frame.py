"""A long frame of ids, times and values, split into series, which are grouped by the calendar that they are on."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from margrave.arrays import Array, Indices, Vector
from margrave.runtime.messages import listed, parameter
from margrave.workflows.forecast import history
from margrave.workflows.forecast.calendar import TOLERANCE, Calendar
from margrave.workflows.forecast.drivers import Drivers, rows_at
from margrave.workflows.forecast.times import Times, column_cells, column_named, read_distinct
from margrave.workflows.tables import columns
from margrave.workflows.tables.columns import Factor
from margrave.workflows.tables.frames import plain_name

# A series that fills this share of a known calendar's steps is put on it without looking for one of its own.
DENSE = 0.9
# The number of known calendars that are tried for each series.
MAX_TRIED = 16


@dataclass(frozen=True)
class Series:
    """The values of the id at `position`, from the step `start` on, with NaN for gaps."""

    position: int
    start: int
    values: Vector
    # For each step, how many steps the local clock is ahead. None if that never changes in the panel.
    shifts: Indices | None
    # For each step, its row of the panel's drivers. None if there are no drivers.
    rows: Indices | None

    @property
    def end(self) -> int:
        return self.start + len(self.values)

    def before(self, step: int) -> "Series":
        kept = slice(max(step - self.start, 0))
        shifts, rows = (None if one is None else one[kept] for one in (self.shifts, self.rows))
        return Series(self.position, self.start, self.values[kept], shifts, rows)


@dataclass(frozen=True)
class Group:
    calendar: Calendar
    series: list[Series] = field(default_factory=list)


@dataclass(frozen=True)
class Panel:
    """Every id in order of appearance, the series that could be read, and by id why each other one could not."""

    id_name: str
    name: str | None
    time_name: str | None
    ids: Array
    groups: list[Group]
    drivers: Drivers | None
    failures: dict[Any, str]
    notes: tuple[str, ...]

    @staticmethod
    def of(frame: Any, id_column: str, X: Any) -> "Panel":
        if isinstance(frame, Panel):
            return frame
        return _Reader(frame, id_column, X).read()

    def find(self, series_id: Any) -> tuple[Calendar, Series]:
        position = position_of(series_id, self.ids)
        for group in self.groups:
            for series in group.series:
                if series.position == position:
                    return group.calendar, series
        raise ValueError(f"The series {series_id!r} was left out. {self.failures[self.ids[position]]}")

    def cut(self, end_of: Callable[[Group, Series], int]) -> "Panel":
        """Each series before the step that `end_of` gives, if that leaves enough, with only its rows of the drivers."""
        parts = [(group.calendar, [one.before(end_of(group, one)) for one in group.series]) for group in self.groups]
        parts = [(calendar, [one for one in own if history.has_enough(one.values)]) for calendar, own in parts]
        rows = [one.rows for _, own in parts for one in own if one.rows is not None]
        drivers = self.drivers
        if drivers is not None and rows:
            drivers, ends = drivers.take(np.concatenate(rows)), iter(np.cumsum([*map(len, rows)]).tolist())
            for _, own in parts:
                own[:] = [replace(one, rows=np.arange(-len(one.values), 0) + next(ends)) for one in own]
        return replace(self, groups=[Group(calendar, own) for calendar, own in parts if own], drivers=drivers)


def position_of(series_id: Any, ids: Array) -> int:
    if str(series_id) not in (names := [*map(str, ids.tolist())]):
        raise ValueError(f"No series has the id {series_id!r}. The ids are {listed(ids.tolist())}.")
    return names.index(str(series_id))


def rows_by_value(column: Any) -> tuple[list[Any], list[Indices]]:
    """A column's distinct values in order of appearance, and the rows that hold each."""
    factor = Factor.of(column)
    return factor.values, np.split(factor.codes.argsort(kind="stable"), np.bincount(factor.codes).cumsum()[:-1])


class DriverRows:
    """Finds a series' rows among drivers that have an id column, or times, or both."""

    def __init__(self, drivers: Drivers, id_name: str) -> None:
        self._times, self._count = drivers.times, drivers.table.shape[0]
        self.id_column = column_named(id_name, drivers.table)
        self._rows: dict[Any, Indices] | None = None
        if self.id_column is not None:
            ids, rows = rows_by_value(self.id_column.cells)
            self._rows = dict(zip(map(str, ids), rows, strict=True))
        # Rows that share a time but no id could belong to any series.
        elif drivers.times is not None and len(np.unique(drivers.times.values)) < DENSE * self._count:
            self._rows = {}

    def find(self, series_id: Any, calendar: Calendar, steps: Indices) -> Indices:
        """Without an id column all series share the rows. Without times, a series' rows are in order."""
        rows = np.arange(self._count) if self._rows is None else self._rows.get(str(series_id), np.arange(0))
        if self._times is not None and len(rows):
            return rows[rows_at(calendar, steps, self._times[rows])]
        if len(rows) != len(steps):
            raise ValueError(
                f"{parameter('X')} has {len(rows)} rows for its {len(steps)} steps. Give the drivers a row for each, "
                "with the id of its series."
            )
        return rows


class _Reader:
    """Reads each distinct time once, and then one series at a time, so that a bad one is only set aside."""

    def __init__(self, frame: Any, id_column: str, X: Any) -> None:
        if id_column in getattr(getattr(frame, "index", None), "names", ()) and id_column not in frame.columns:
            frame = frame.reset_index(id_column)
        named = history.named_columns(frame) or []
        if not (matches := [one for one in named if plain_name(one.name or "") == plain_name(id_column)]):
            found = f"Its columns are {listed([one.name for one in named], 20)}" if named else "It must be a frame"
            raise ValueError(f"{parameter('id_column', id_column)}, but the series has no such column. {found}.")
        self._id = matches[0]
        self._value, self._time = history.values_and_times([one for one in named if one is not self._id], frame)
        if not len(self._id.cells):
            raise ValueError("The frame has no rows. Give it a row for each id and time.")
        ids, self._rows = rows_by_value(self._id.cells)
        self._ids = [None if str(one).strip() in ("", "None", "nan", "<NA>", "NaT") else one for one in ids]
        self._cells = column_cells(self._value.cells)
        self._numbers = history.read_values(self._cells)
        self._times: Times | None = None
        self._codes: Indices = np.arange(0)
        if self._time is not None:
            self._times, self._codes = read_distinct(self._time)
        self._drivers, self._finder = self._read_drivers(X)
        self._groups: list[Group] = []
        self._notes: list[tuple[Any, str]] = []
        # The last series' times, and what `_place` made of them. In most panels the next has the same.
        self._last: tuple[Indices, tuple[Group, Indices, int]] | None = None

    def _read_drivers(self, X: Any) -> tuple[Drivers | None, DriverRows | None]:
        """There is no finder if the drivers' rows are simply the frame's."""
        if X is None:
            return None, None
        drivers = Drivers.of(X, self._time and self._time.name)
        finder, count = DriverRows(drivers, str(self._id.name)), drivers.table.shape[0]
        drivers = replace(drivers, keys=(*drivers.keys, *[str(one.name) for one in [finder.id_column] if one]))
        if finder.id_column is None and count == len(self._cells) and self._has_same_times(drivers):
            return drivers, None
        if finder.id_column is None and drivers.times is None:
            raise ValueError(
                f"{parameter('X')} has {count:,} rows, but the frame has {len(self._cells):,}. Give one row of drivers "
                "for each, or add the columns of ids and times to the drivers."
            )
        return drivers, finder

    def _has_same_times(self, drivers: Drivers) -> bool:
        if drivers.times is None or self._times is None:
            return True
        return np.array_equal(drivers.times.values, self._times.values[self._codes])

    def read(self) -> Panel:
        failures = {}
        for position in np.argsort([-len(rows) for rows in self._rows], kind="stable").tolist():
            try:
                self._add(position)
            except ValueError as error:
                failures[position] = str(error)
        groups = [
            Group(one.calendar, sorted(one.series, key=lambda s: s.position)) for one in self._groups if one.series
        ]
        reasons = {self._ids[position]: failures[position] for position in sorted(failures)}
        if not groups:
            raise ValueError(f"No series can be forecast. {failure_report(reasons)}")
        ids = np.array(self._ids) if set(map(type, self._ids)) == {int} else np.fromiter(self._ids, object)
        time_name, notes = self._time and self._time.name, self._all_notes(groups[0])
        return Panel(str(self._id.name), self._value.name, time_name, ids, groups, self._drivers, reasons, notes)

    def _all_notes(self, group: Group) -> tuple[str, ...]:
        notes = (history.THOUSANDS_NOTE,) * (self._numbers.spelling is None)
        if self._times is not None:
            span = np.array([group.series[0].start, group.series[0].end - 1])
            notes += history.ambiguity_notes(self._times, group.calendar, span)
        if self._notes:
            notes += (f"In the series {listed([one for one, _ in self._notes])}: {self._notes[0][1]}",)
        return notes

    def _add(self, position: int) -> None:
        series_id, rows = self._ids[position], self._rows[position]
        if series_id is None:
            raise ValueError(f"{len(rows):,} rows have no id. Give each row the id of its series.")
        values = self._numbers.values[rows]
        if self._numbers.unreadable and (unreadable := columns.numbers(self._cells[rows[np.isnan(values)]]).unreadable):
            raise ValueError(history.unreadable_values(list(unreadable)))
        history.require_enough(values)
        group, steps, uneven = self._place(rows)
        values, code_notes = history.without_gap_codes(values)
        values, notes = history.merge_rows(group.calendar, steps, values, uneven)
        notes += code_notes
        history.require_enough(values)
        start, shifts, driver_rows = int(steps.min()), None, None
        if not group.calendar.local or self._drivers is not None:
            order = steps.argsort(kind="stable")
            by_step = order[steps[order].searchsorted(start + np.arange(len(values)), "right") - 1]
            if self._times is not None and not group.calendar.local:
                offsets = np.r_[self._times.offsets[0], self._times.offsets[self._codes[rows[by_step]]]]
                shifts = group.calendar.clock_shifts(offsets)[1:]
            if self._drivers is not None:
                driver_rows = (self._finder.find(series_id, group.calendar, steps) if self._finder else rows)[by_step]
        group.series.append(Series(position, start, values, shifts, driver_rows))
        self._notes += [(series_id, note) for note in notes]

    def _place(self, rows: Indices) -> tuple[Group, Indices, int]:
        """The group of the series with these rows, each row's step, and how many are off their step."""
        if self._times is None or self._time is None:
            self._groups = self._groups or [Group(Calendar())]
            return self._groups[0], np.arange(len(rows)), 0
        codes = self._codes[rows]
        if self._last is None or not np.array_equal(codes, self._last[0]):
            times = self._times[codes]
            if np.isnan(times.values).any():
                row = int(rows[np.isnan(times.values).argmax()])
                raise ValueError(f"The time of row {row + 1} is {history.unreadable_time(self._time.cells[row])}")
            self._last = codes, self._placed(times, _Cells(self._time.cells, rows))
        return self._last[1]

    def _placed(self, times: Times, cells: "_Cells") -> tuple[Group, Indices, int]:
        """A series with many gaps shares a known calendar, unless a coarser one of its own explains the gaps."""
        shared, count = None, len(np.unique(times.values))
        for group in self._groups[:MAX_TRIED]:
            steps, distances = group.calendar.locate(times)
            span = np.ptp(steps) + 1
            if (
                distances.max() <= group.calendar.tolerance
                and DENSE * count <= span <= history.MAX_STEPS_PER_ROW * count
            ):
                found = group, steps, int(np.count_nonzero(distances > TOLERANCE))
                if count >= DENSE * span:
                    return found
                shared = shared or found
        calendar, steps, uneven = history.steps_of(times, cells)
        if shared and (uneven or np.ptp(steps) >= DENSE * np.ptp(shared[1])):
            return shared
        self._groups.append(Group(calendar))
        return self._groups[-1], steps, uneven


@dataclass(frozen=True)
class _Cells:
    """One series' cells of a column, which are looked up only if a message quotes them."""

    column: Any
    rows: Indices

    def __getitem__(self, at: int) -> Any:
        return self.column[int(self.rows[at])]


def failure_report(failures: dict[Any, str], most: int = 3) -> str:
    """The first few series that were left out, each with its reason."""
    reasons = " ".join(f"{series_id!r}: {reason}" for series_id, reason in list(failures.items())[:most])
    return reasons + f" The others are {listed(list(failures)[most:])}." * (len(failures) > most)
