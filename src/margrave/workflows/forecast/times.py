"""Reads a column of times: dates, periods such as 2021Q3 and 2021-W27, Unix times, or plain numbers."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import narwhals.stable.v2 as nw
import numpy as np

from margrave.arrays import Array, Indices, Mask, Vector
from margrave.workflows.tables import columns, periods
from margrave.workflows.tables.cells import DAY, YEAR, parse_date
from margrave.workflows.tables.frames import Table, cells_of, plain_name

# A time zone's name, or a fixed offset from UTC in seconds.
Zone = str | float | None

# A column is in a format if at least this share of its cells are. The others are then unreadable.
MAJORITY = 0.8
# The number of cells that are looked at to rule out a format.
SAMPLE = 10
# A reading of day and month is ruled out if its steps vary by this much more than the other's, relative to their mean.
CLEARLY_UNEVEN = 0.25
# The range of a spreadsheet's day numbers that are taken for dates, from 1954 to 2064.
SERIAL_DAYS = (20_000, 60_000)
# The range of Unix seconds that are taken for dates, from 1973 to 2103.
UNIX_SECONDS = (1e8, 4.2e9)

_DATE_NAME = re.compile(r"(?i)date|day|week|month|quarter|period")
_TIME_NAME = re.compile(rf"{_DATE_NAME.pattern}|time|hour|epoch|^ts$")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class Column(NamedTuple):
    """A column as the user gave it: an array or a Narwhals Series."""

    name: str | None
    cells: Any


@dataclass(frozen=True)
class Times:
    """Numbers, or if `dated`, seconds since 1970, which are in UTC where there is a `zone`. NaN is unreadable."""

    values: Vector
    dated: bool
    zone: Zone
    # For each time, the seconds by which its local clock is ahead of `values`.
    offsets: Vector
    # "mdy" or "dmy", if the cells have day and month in such an order; and whether they could be swapped.
    order: str = ""
    ambiguous: bool = False

    def __getitem__(self, rows: Indices | Mask) -> "Times":
        return replace(self, values=self.values[rows], offsets=self.offsets[rows])


def read_times(column: Column, order: str = "") -> Times:
    """The column's name may say what its numbers mean. `order` is that of day and month, if it is known."""
    cells = _as_dates(column_cells(column.cells), column.name or "")
    if not _are_dates(cells):
        return Times(columns.numbers(cells).values, False, None, np.zeros(len(cells)))
    read, ambiguous = columns.moments(cells, order), False
    if read.spelling is None and not order:
        # As in 01/02/2020 and 01/03/2020. The reading with the more even steps is meant.
        readings = (replace(columns.moments(cells, one), spelling=one) for one in ("mdy", "dmy"))
        read, other = sorted(readings, key=lambda one: _unevenness(one.values))
        ambiguous = _unevenness(other.values) < _unevenness(read.values) + CLEARLY_UNEVEN
    zone = _zone_of(column.cells[int(np.nan_to_num(read.values, nan=-np.inf).argmax())])
    if isinstance(zone, float) and cells.dtype.kind != "M":  # Each cell states an offset of its own.
        offsets = np.array([zone if (own := _offset_of(cell)) is None else own for cell in cells])
    else:
        offsets = utc_offsets(read.values, zone)
    return Times(read.values, True, zone, offsets, read.spelling or order, ambiguous)


def read_distinct(column: Column) -> tuple[Times, Indices]:
    """The distinct times of a column that repeats them, and each row's position among those."""
    factor = columns.Factor.of(column.cells)
    rows = np.empty(len(factor.values), np.intp)
    rows[factor.codes] = np.arange(len(factor.codes))
    return read_times(Column(column.name, column.cells[rows])), factor.codes


def column_named(name: str | None, table: Table) -> Column | None:
    """From the table's frame, if that has the same rows, since the table's own copy has lost any time zone."""
    for at, own in enumerate(table.names or () if name else ()):
        if plain_name(own) == plain_name(str(name)):
            frame = table.frame
            whole = frame is not None and len(frame) == table.shape[0] and own in frame.columns
            return Column(own, frame[own] if frame is not None and whole else table.column(at))
    return None


def column_cells(column: Any) -> Array:
    """The cells of an array or a Narwhals Series. A pandas period becomes its start."""
    if isinstance(column, np.ndarray):
        return column
    native = column.to_native()
    periods = str(getattr(native, "dtype", "")).startswith("period")
    return native.dt.start_time.to_numpy() if periods else cells_of(column)


def holds_dates(column: Any) -> bool:
    """Whether the column is of dates that could not be mistaken for quantities."""
    cells = column_cells(column[:SAMPLE])
    if cells.dtype.kind not in "MOU":
        return False
    return _are_dates(cells) or (
        bool(np.isnan(columns.numbers(cells).values).all()) and _are_dates(_as_dates(cells, ""))
    )


def index_times(frame: Any) -> Column | None:
    """A pandas index, if it holds times. Other labels may be left from before a sort, and say nothing."""
    index: Any = getattr(frame, "index", None)
    if getattr(index, "nlevels", 0) != 1 or not len(frame):
        return None
    cells, name = nw.from_native(index.to_series(), series_only=True), None if index.name is None else str(index.name)
    years = str(name).casefold() == "year" and index.is_unique
    named = _TIME_NAME.search(name or "") and read_times(Column(name, cells[:SAMPLE])).dated
    return Column(name, cells) if years or named or holds_dates(cells) else None


def time_zone(zone: str | float) -> tzinfo:
    return ZoneInfo(zone) if isinstance(zone, str) else timezone(timedelta(seconds=zone))


def utc_offsets(seconds: Vector, zone: Zone) -> Vector:
    """The zone's offset at each of these UTC times. Only on days when the clocks change is each one looked up."""
    if not isinstance(zone, str):
        return np.full(len(seconds), zone or 0.0)
    named = ZoneInfo(zone)

    def look_up(moments: Vector) -> Vector:
        return np.array([_offset_of((_EPOCH + timedelta(seconds=one)).astimezone(named)) for one in moments.tolist()])

    days, day_of = np.unique(np.nan_to_num(seconds) // DAY * DAY, return_inverse=True)
    offsets = look_up(days)[day_of]
    changing = offsets != look_up(days + DAY)[day_of]
    offsets[changing] = look_up(seconds[changing])
    return offsets


def _offset_of(cell: Any) -> float | None:
    if isinstance(cell, str):
        cell = parse_date(cell)
    offset = cell.utcoffset() if isinstance(cell, datetime) and cell == cell else None
    return None if offset is None else offset.total_seconds()


def _zone_of(cell: Any) -> Zone:
    zone = getattr(cell, "tzinfo", None)
    return getattr(zone, "key", None) or getattr(zone, "zone", None) or _offset_of(cell)


def _are_dates(cells: Array) -> bool:
    kind = cells.dtype.kind
    return kind == "M" or (kind in "OUS" and not np.isnan(columns.moments(cells[:SAMPLE]).values).all())


def _unevenness(times: Vector) -> float:
    gaps = np.diff(np.unique(times[~np.isnan(times)]))
    return float(gaps.std() / gaps.mean()) if len(gaps) else 0.0


def _as_dates(cells: Array, name: str) -> Array:
    """Rewrite periods, packed digits and counts as ordinary dates, and leave any others alone."""
    if cells.dtype.kind in "Mm":
        return cells
    for patterns, convert in _FORMATS:
        for pattern in patterns:
            if (matches := _matches(pattern, cells)) and (dates := convert([*filter(None, matches)], name)):
                rewritten = cells.astype(object)
                rewritten[np.flatnonzero(matches)] = dates
                return rewritten
    return cells if _are_dates(cells) else _counts_as_dates(cells, name)


def _matches(pattern: re.Pattern[str], cells: Array) -> list[Any]:
    """For each cell its match or None; or nothing, unless most cells match."""
    for some in cells[:SAMPLE], cells:
        matches = [periods.match(pattern, cell) for cell in some.tolist()]
        if sum(map(bool, matches)) < MAJORITY * len(some):
            return []
    return matches


def _periods(matches: list[re.Match[str]], name: str) -> list[date]:
    """The first days of quarters, months or weeks that are written as a year and a number."""
    return periods.first_days(matches, periods.numbered_unit(matches, name))


def _packed(matches: list[re.Match[str]], name: str) -> list[str]:
    """Dates and times without separators, such as 20210701 and 2021070113."""
    return [*map(periods.unpacked, matches)]


def _named_months(matches: list[re.Match[str]], name: str) -> list[str]:
    """Months such as Jul-21 and 2021 Jul. If the names change but neighbours are a year apart, Jul-21 is a day."""
    texts = [*map(periods.first_of_month, matches)]
    gaps = np.abs(np.diff(columns.moments(np.array(texts, object)).values))
    days = len({one["month"] for one in matches}) > 1 and np.median(gaps) > 0.9 * YEAR
    return [] if days or np.isnan(gaps).all() else texts


_FORMATS: list[tuple[tuple[re.Pattern[str], ...], Callable[[list[re.Match[str]], str], list[Any]]]] = [
    (periods.NUMBERED, _periods),
    ((periods.PACKED,), _packed),
    ((periods.NAMED_MONTH,), _named_months),
]


def _counts_as_dates(cells: Array, name: str) -> Array:
    """Unix times in seconds or any finer unit; or under a name such as "date", a spreadsheet's day numbers."""
    numbers = columns.numbers(cells).values
    if np.isnan(numbers).all():
        return cells
    middle = np.nanmedian(numbers)
    # Under a name such as "time", whole numbers are more likely to be a count.
    named = _DATE_NAME.search(name) or (_TIME_NAME.search(name) and (numbers % 1 > 0).any())
    if named and SERIAL_DAYS[0] <= middle <= SERIAL_DAYS[1]:
        return np.round((numbers - columns.SERIAL_1970) * DAY).astype("M8[s]")
    for per_second in columns.UNIX_UNITS.values():
        if UNIX_SECONDS[0] <= middle / per_second <= UNIX_SECONDS[1]:
            return np.round(numbers * (1e6 / per_second)).astype("M8[us]")
    return cells
