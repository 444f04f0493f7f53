"""Reading a whole column of cells as numbers, dates or categories. Each distinct cell is read once."""

from collections import Counter
from dataclasses import dataclass, field
from math import nan
from typing import Any

import numpy as np

from margrave.arrays import Array, Indices, Vector
from margrave.workflows.tables import cells
from margrave.workflows.tables.frames import NUMERIC


@dataclass(frozen=True)
class Factor:
    """A column as its distinct values, and the position of each row's among them."""

    values: list[Any]
    codes: Indices

    @staticmethod
    def of(column: Array) -> "Factor":
        seen: dict[Any, int] = {}
        items = list(column) if column.dtype.kind in "mM" else column.tolist()
        try:
            codes = [seen.setdefault(item, len(seen)) for item in items]
        except TypeError:  # Lists and dicts cannot be keys, so they are read as they print.
            return Factor.of(np.array([str(item) for item in items], object))
        return Factor(list(seen), np.array(codes, np.intp))

    def __getitem__(self, rows: Indices) -> "Factor":
        return Factor(self.values, self.codes[rows])

    def counts(self) -> Counter[Any]:
        """The rows that hold each value."""
        counts: Counter[Any] = Counter()
        for value, count in zip(self.values, np.bincount(self.codes).tolist(), strict=False):
            counts[value] += count
        return +counts


@dataclass(frozen=True)
class Quantities:
    """A column as float64, with NaN for gaps and for the `strays` that could not be read."""

    values: Vector
    strays: Counter[str] = field(default_factory=Counter)
    # The decimal mark or the order of day and month that the cells show, or None if they leave it in doubt.
    spelling: str | None = ""


def categories(column: Array) -> Factor:
    """Values that differ only in spelling get the same text, though not the same code."""
    factor = Factor.of(column)
    return Factor([cells.category(value) for value in factor.values], factor.codes)


def numbers(column: Array, mark: str = "") -> Quantities:
    """`mark` is the decimal mark to assume where the column does not show its own."""
    if column.dtype.kind == "m":
        return Quantities(column / np.timedelta64(1, "s"))
    if column.dtype.kind in NUMERIC and not np.isinf(column).any():
        return Quantities(column.astype(np.float64))
    factor = Factor.of(column)
    shown = cells.decimal_mark(factor.values)
    first, second = ",." if (shown or mark) == "," else ".,"
    read = [cells.number(v, second) if (one := cells.number(v, first)) is None else one for v in factor.values]
    return _spread(read, factor, shown)


def moments(column: Array, order: str = "") -> Quantities:
    """Seconds since 1970. `order` is that of day and month, to assume where the column does not show its own."""
    if column.dtype.kind == "M":
        return Quantities((column - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
    factor = Factor.of(column)
    shown = cells.date_order(factor.values)
    return _spread([cells.moment(value, shown or order) for value in factor.values], factor, shown)


def _spread(read: list[float | None], factor: Factor, spelling: str | None) -> Quantities:
    strays: Counter[str] = Counter()
    if None in read:
        for value, result, count in zip(factor.values, read, np.bincount(factor.codes).tolist(), strict=True):
            if result is None:
                strays[str(value).strip()] += count
        read = [nan if result is None else result for result in read]
    return Quantities(np.array(read)[factor.codes], strays, spelling)


def texts(column: Array) -> list[str]:
    return [cells.tidy(cell) for cell in column.tolist()]
