"""Reading a whole column of cells as numbers, dates or categories. Each distinct cell is read once."""

from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from math import nan
from types import NoneType
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from margrave.arrays import Indices, Vector
from margrave.workflows.tables import cells, periods, units
from margrave.workflows.tables.frames import NUMERIC, Column, cells_of
from margrave.workflows.tables.polars_safety import polars_is_safe

# A column of text with at least `LONG` cells is read faster in bulk.
LONG = 1000
# What spreadsheets number 1 January 1970.
SERIAL_1970 = 25_569
# The units of Unix timestamps, each with the number of them in a second.
UNIX_UNITS = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}


@dataclass(frozen=True)
class Factor:
    """A column as its distinct values, and the position of each row's among them."""

    values: list[Any]
    codes: Indices

    @staticmethod
    def of(column: Column) -> "Factor":
        if not isinstance(column, np.ndarray):
            return _factor_of_series(nw.from_native(column, series_only=True))
        seen: dict[Any, int] = {}
        items = list(column) if column.dtype.kind in "mM" else column.tolist()
        try:
            codes = [seen.setdefault(item, len(seen)) for item in items]
        except TypeError:  # Lists and dicts cannot be keys, so they are read as they print.
            return Factor.of(np.array([str(item) for item in items], object))
        return Factor(list(seen), np.array(codes, np.intp))

    def __getitem__(self, rows: Indices | slice) -> "Factor":
        return Factor(self.values, self.codes[rows])

    def looked_up(self, places: Mapping[Any, int]) -> Indices:
        """Each row's place by its value, or −1."""
        if len(self.codes) < len(self.values):
            return np.array([places.get(self.values[code], -1) for code in self.codes.tolist()], np.intp)
        return np.array([places.get(value, -1) for value in self.values])[self.codes]

    def counts(self) -> Counter[Any]:
        """The rows that hold each value."""
        counts: Counter[Any] = Counter()
        for value, count in zip(self.values, np.bincount(self.codes).tolist(), strict=False):
            counts[value] += count
        return +counts


def _factor_of_series(series: nw.Series[Any]) -> Factor:
    if series.implementation.is_polars():
        from margrave.workflows.tables import bulk

        return Factor(*bulk.distinct(series.to_native()))
    with suppress(TypeError, UnicodeError):  # pandas cannot hash lists, nor text that is not valid Unicode.
        codes, values = series.to_native().factorize(use_na_sentinel=False)
        return Factor(values.tolist(), codes)
    return Factor.of(cells_of(series))


@dataclass(frozen=True)
class Quantities:
    """A column as float64, with NaN for gaps and for the cells that are `unreadable`."""

    values: Vector
    unreadable: Counter[str] = field(default_factory=Counter)
    # The decimal mark or the order of day and month that the cells show, or None if they leave it in doubt.
    spelling: str | None = ""


def categories(column: Column) -> Factor:
    """Values that differ only in spelling get the same text, though not the same code."""
    factor = Factor.of(column)
    return Factor([cells.category(value) for value in factor.values], factor.codes)


def numbers(column: Column, mark: str = "", unit: str = "") -> Quantities:
    """`mark` is the decimal mark to assume where the column does not show its own. Cells may carry the `unit`."""
    kind = column.dtype.kind if isinstance(column, np.ndarray) else "O"
    if kind == "m":
        return Quantities(column / np.timedelta64(1, "s"))
    if kind in NUMERIC and not np.isinf(column).any():
        return Quantities(column.astype(np.float64))
    return _measures(Factor.of(column), mark, unit) if unit else _read(column, "number", mark)


def _measures(factor: Factor, mark: str, unit: str) -> Quantities:
    """A cell in a unit that does not convert into `unit` is unreadable."""
    bare, scales = np.fromiter(factor.values, object), np.ones(len(factor.values))
    for at, (text, own) in enumerate(map(units.split_unit, factor.values)):
        if scale := units.conversion(own, unit):
            bare[at], scales[at] = text, scale
    read = _read(bare[factor.codes], "number", mark)
    return replace(read, values=read.values * scales[factor.codes])


def moments(column: Column, order: str = "", first_year: int | None = None) -> Quantities:
    """Seconds since 1970.

    `order` is that of day and month, to assume where the column does not show its own. Two-digit years are among
    the hundred from `first_year`, which by default is chosen to suit the column.
    """
    if isinstance(column, np.ndarray) and column.dtype.kind == "M":
        return Quantities((column - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
    return _read(column, "date", order, first_year)


def timestamps(column: Column, unit: str) -> Quantities:
    """`moments` of a column of Unix timestamps in `unit`, in which any cell may also be a date."""
    read = numbers(column)
    seconds = read.values / UNIX_UNITS[unit]
    if not read.unreadable:
        return Quantities(seconds)
    rest = np.flatnonzero(np.isnan(seconds))
    written = moments(column[rest])
    seconds[rest] = written.values
    return replace(written, values=seconds)


def period_starts(column: Column, unit: str, first_year: int | None = None) -> Quantities:
    """`moments` of a column in one of `periods.UNITS`, in which any cell may also be a date."""
    factor = Factor.of(column)
    written = Factor([periods.as_date(cell, unit) for cell in factor.values], factor.codes)
    return Quantities(*_one_by_one(written, "date", cells.date_order(factor.values) or "", first_year))


def dates(column: Column, order: str = "", first_year: int | None = None) -> Quantities:
    """`moments` of a column that is known to hold dates, where a number such as 44269 is a spreadsheet's day."""
    read = moments(column, order, first_year)
    serials = [cell for cell in read.unreadable if _is_serial(cells.number(cell, "," if "," in cell else ".") or 0)]
    if not serials:
        return read
    days = numbers(column).values
    values = np.where(np.isnan(read.values) & _is_serial(days), (days - SERIAL_1970) * cells.DAY, read.values)
    return Quantities(
        values, read.unreadable - Counter({cell: read.unreadable[cell] for cell in serials}), read.spelling
    )


def _is_serial(days: Any) -> Any:
    """From 1927 to 2119, which leaves out years and stand-ins such as 0, 9999 and 99999."""
    return (days >= 10_000) & (days < 80_000)


def _read(column: Column, kind: str, assumed: str, first_year: int | None = None) -> Quantities:
    if (texts := _long_text(column)) is None:
        factor = Factor.of(column)
        shown = cells.SPELLING[kind](factor.values)
        return Quantities(*_one_by_one(factor, kind, shown or assumed, first_year), shown)
    from margrave.workflows.tables import bulk

    shown = bulk.spelling(texts, kind)
    values = (bulk.numbers if kind == "number" else bulk.moments)(texts, shown or assumed)
    rest = np.flatnonzero(np.isnan(values))
    values[rest], unreadable = _one_by_one(Factor.of(texts[rest]), kind, shown or assumed, first_year)
    return Quantities(values, unreadable, shown)


def _long_text(column: Column) -> Any:
    """The column as a Polars Series, if it is text and has enough cells to gain from that."""
    if len(column) < LONG or not polars_is_safe():
        return None
    if nw.dependencies.is_polars_series(native := nw.to_native(column, pass_through=True)):
        return native
    if not set(map(type, items := _items(column))) <= {str, NoneType}:
        return None
    from margrave.workflows.tables import bulk

    return bulk.series_of(items)


def _one_by_one(factor: Factor, kind: str, spelling: str, first_year: int | None) -> tuple[Vector, Counter[str]]:
    if kind == "date":
        first_year = first_year or cells.century_start(factor.values)
        read = [cells.moment(value, spelling, first_year) for value in factor.values]
    else:
        first, second = ",." if spelling == "," else ".,"
        read = [cells.number(v, second) if (one := cells.number(v, first)) is None else one for v in factor.values]
    unreadable: Counter[str] = Counter()
    if None in read:
        for value, result, count in zip(factor.values, read, np.bincount(factor.codes).tolist(), strict=True):
            if result is None:
                unreadable[str(value).strip()] += count
        read = [nan if result is None else result for result in read]
    return np.array(read)[factor.codes], unreadable


def texts(column: Column) -> list[str]:
    return [cells.prose(cell) for cell in _items(column)]


def _items(column: Column) -> list[Any]:
    return list(column.tolist() if isinstance(column, np.ndarray) else column.to_list())
