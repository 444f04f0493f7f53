"""Deciding what a column holds. The decision reads no label, and learns no statistic that a model uses."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from margrave.arrays import Array, Indices, Vector
from margrave.workflows.tables import cells, columns, gap_codes, periods, units
from margrave.workflows.tables.frames import NUMERIC, Column, cells_of
from margrave.workflows.text.terms import words

KINDS = ("number", "date", "category", "text")
# A column holds numbers or dates despite stray words if they are in at least this share of its filled cells.
READABLE = 0.8
# With no more distinct numbers than this, as in "1", "2", "3+", stray words show that a column holds categories.
FEW_VALUES = 10
# The number of cells that are sampled to rule out numbers and dates, or to count words.
SAMPLE_CELLS = 300
# With fewer rows than this, distinct values are no sign of an identifier.
MIN_IDENTIFIER_ROWS = 30
# Text or codes identify their rows when this share of them is distinct.
UNIQUE = 0.9
# Row names, such as "Mazda RX4 Wag", have at most this many words on average.
MAX_NAME_WORDS = 4
# Whole numbers count rows only if random draws from their range would repeat at least this many times.
MIN_EXPECTED_REPEATS = 15

_IDENTIFIER = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid)|^(index|idx|key|row|row[._]?names?|unnamed: \d+|__index_level_\d+__|))$"
    r"|[a-z](Id|ID)$"
)
# These four are matched against a name's words, in lower case with spaces between.
_QUANTITY = re.compile(
    r"\b(t|time|year|month|week|day|hour|step|age|price|salary|wage|pay|income|cost|amount|balance|revenue|sale|rent"
    r"|date|season|quarter|period|value|total|fee|size|area|weight|distance|mileage|population|score)s?\b"
)
_TIMESTAMP = re.compile(r"\b(t|ts|dt|at|when|time|date|datetime|epoch|unix|utc|created|updated|modified)\b|stamp\b")
_YEAR = re.compile(r"\b(year|yr|fy|season|vintage|jahr|année|annee|año|ano|anno)\b")
_CODE = re.compile(r"\b(zip|zip ?code|post ?code|postal code|plz|fips|phone|telephone)( number)?$")
_PADDED_CODE = re.compile(r"0\d+")


@dataclass(frozen=True)
class Field:
    """What a column of the training table holds: one of `KINDS`, or else "dropped" for the reason given."""

    name: str
    kind: str
    # For numbers held as text, the decimal mark; for dates, "dmy" or "mdy". Empty if the table did not show it.
    spelling: str = ""
    reason: str = ""
    # Whether its numbers had a percent sign.
    percent: bool = False
    # For numbers, the unit that was written beside them; for dates, any of `UNIX_UNITS` or `periods.UNITS`.
    unit: str = ""
    # The values that stand for a gap. Dates are in seconds since 1970.
    gap_codes: tuple[float, ...] = ()
    # Whether its numbers are calendar years.
    year: bool = False
    # For dates, the first of the hundred years that a two-digit year can mean.
    first_year: int | None = None
    # The customary codes for a gap that were real numbers in training, and so stay real in new rows.
    real_codes: tuple[float, ...] = ()

    def read(self, column: Column) -> columns.Quantities:
        """A column of this field's numbers or dates. The `gap_codes` are still in it."""
        if self.kind == "number":
            return columns.numbers(column, self.spelling, self.unit)
        if self.unit in periods.UNITS:
            return columns.period_starts(column, self.unit, self.first_year)
        if self.unit:
            return columns.timestamps(column, self.unit)
        return columns.dates(column, self.spelling, self.first_year)


@dataclass(frozen=True)
class NumberedFields(Sequence[Field]):
    """The fields of a sparse matrix's columns at `positions`. There may be billions, so each is made when asked for."""

    positions: range | Indices
    # By position, why a column is dropped.
    reasons: dict[int, str]

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, at: Any) -> Any:
        reason = self.reasons.get(position := int(self.positions[at]), "")
        return Field(f"x{position}", "dropped" if reason else "number", reason=reason)


def sample_of(column: Column) -> Array:
    """Cells from all over the column."""
    some = column[:: len(column) // SAMPLE_CELLS + 1]
    return some if isinstance(some, np.ndarray) else cells_of(some)


def has_percent_signs(column: Column) -> bool:
    numeric = isinstance(column, np.ndarray) and column.dtype.kind in NUMERIC
    return not numeric and any(isinstance(cell, str) and "%" in cell for cell in column[:SAMPLE_CELLS])


def field_of(name: str, column: Column, kind: str | None, categorical: bool, alone: bool) -> Field:
    """The column's field. `kind` is the user's choice, if any; `alone` says that the table has no other column."""
    field = _guessed(name, column, kind, categorical, alone)
    return replace(field, percent=True) if field.kind == "number" and has_percent_signs(column) else field


def _guessed(name: str, column: Column, kind: str | None, categorical: bool, alone: bool) -> Field:
    if kind in ("category", "text"):
        return Field(name, kind)
    sample = sample_of(column)
    if kind == "number":
        unit = unit_in(sample)
        read = columns.numbers(column, unit=unit)
        real = gap_codes.kept_as_values(np.sort(read.values))
        return Field(name, kind, read.spelling or "", unit=unit, real_codes=real)
    period = periods.unit_of(name, sample)
    if kind == "date":
        return replace(_of_dates(name, column, period or _unix_unit(columns.numbers(sample).values)), gap_codes=())
    if period and len(columns.Factor.of(sample).values) > 1:
        return _of_dates(name, column, period)
    unit = unit_in(sample)
    for candidate, reader in (("number", partial(columns.numbers, unit=unit)), ("date", columns.moments)):
        if sample.dtype.kind not in NUMERIC and _share_read(reader(sample)) < READABLE / 2:
            continue
        read = reader(column)
        filled = read.values[~np.isnan(read.values)]
        values, counts = np.unique_counts(filled)
        if not _is_readable(read, len(values)):
            continue
        if len(values) == 0 or (len(values) == 1 and len(filled) == len(column)):
            return Field(name, "dropped", reason="constant" if len(values) else "empty")
        if candidate == "date":
            return _date_field(Field(name, "date", read.spelling or ""), values)
        if not unit and (other := _not_a_quantity(name, column, filled, values, categorical, alone)):
            return other
        codes = gap_codes.among_numbers(values, counts)
        year = not unit and _are_years(name, np.setdiff1d(values, codes) if codes else values)
        real = gap_codes.kept_as_values(values, codes)
        return Field(name, "number", read.spelling or "", unit=unit, gap_codes=codes, year=year, real_codes=real)
    return _of_words(name, column, alone)


def _is_readable(read: columns.Quantities, distinct: int) -> bool:
    """Whether a column is one of numbers or dates, of which it has `distinct` values, despite its unreadable cells."""
    if read.unreadable.keys() <= {"inf", "-inf"}:
        return True
    # A single stray word, such as "on request" among prices, loses nothing by becoming a gap.
    return distinct > FEW_VALUES and (_share_read(read) >= READABLE or len(read.unreadable) == 1)


def unit_in(sample: Array) -> str:
    """The unit that is written beside a column's numbers, if any."""
    if sample.dtype.kind not in "OU" or not (unit := units.commonest_unit(sample)):
        return ""
    plain, measured = columns.numbers(sample), columns.numbers(sample, unit=unit)
    gained = plain.unreadable.total() - measured.unreadable.total()
    distinct = len(np.unique(measured.values[np.isnan(plain.values) & ~np.isnan(measured.values)]))
    return unit if distinct > 2 and gained >= READABLE * plain.unreadable.total() / 2 else ""


def _not_a_quantity(
    name: str, column: Column, filled: Vector, values: Vector, categorical: bool, alone: bool
) -> Field | None:
    """The field of a column whose numbers are dates, identifiers or codes. `values` are the distinct `filled` ones."""
    named_id = _IDENTIFIER.search(name.strip())
    if len(values) > FEW_VALUES and not named_id and (unit := _unix_unit(values)):
        steps = np.diff(filled)
        if _TIMESTAMP.search(_words_of(name)) or (steps >= 0).all() or (steps <= 0).all():
            return _of_dates(name, column, unit)
    if len(values) > FEW_VALUES and _are_serials(name, values):
        return _of_dates(name, column, "")
    if (values != np.round(values)).any():
        return None
    if len(values) > FEW_VALUES and _are_dates(values):
        return _of_dates(name, column, "")
    coded = categorical or bool(_CODE.search(_words_of(name))) or _zero_padded(sample_of(column))
    if not alone and _identifies_rows(name, filled, len(values), coded):
        return Field(name, "dropped", reason="identifier")
    return Field(name, "category") if coded or named_id else None


def _of_dates(name: str, column: Column, unit: str) -> Field:
    read = Field(name, "date", unit=unit).read(column)
    field = Field(name, "date", read.spelling or "", unit=unit)
    return _date_field(field, np.unique(read.values[~np.isnan(read.values)]))


def _date_field(field: Field, seconds: Vector) -> Field:
    """Completes the field of a column with these sorted distinct times."""
    if not len(seconds):
        return field
    codes = gap_codes.among_dates(seconds)
    real = np.setdiff1d(seconds, codes)
    middle = 1970 + (real[0] + real[-1]) / 2 / cells.YEAR
    return replace(field, gap_codes=codes, first_year=int(np.clip(middle, 1900, 2050)) - 50)


def _unix_unit(values: Vector) -> str:
    """The unit in which the positive values are Unix timestamps from 1990 to 2100, if there is one."""
    if not len(values := values[values > 0]):
        return ""
    first, last = values.min() / cells.YEAR, values.max() / cells.YEAR
    return next((unit for unit, ticks in columns.UNIX_UNITS.items() if 20 * ticks <= first <= last <= 130 * ticks), "")


def _are_years(name: str, values: Vector) -> bool:
    if not 1500 <= values[0] <= values[-1] <= 2100:
        return False
    recent = 1950 <= values[0] <= values[-1] <= 2050 and (values == np.round(values)).all()
    return bool(recent or _YEAR.search(_words_of(name)))


def _words_of(name: str) -> str:
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", name).casefold()


def _share_read(read: columns.Quantities) -> float:
    filled, unreadable = np.count_nonzero(~np.isnan(read.values)), read.unreadable.total()
    return float(filled / (filled + unreadable)) if unreadable else 1.0


def _are_dates(values: Vector) -> bool:
    """Whether sorted whole numbers are all like 20210314, apart from a placeholder such as 99991231."""
    return 18991230 <= values[0] <= values[-2] <= 20991231 and not columns.moments(sample_of(values)).unreadable


def _are_serials(name: str, values: Vector) -> bool:
    """Whether sorted numbers are a spreadsheet's days from 1982 to 2064, in a column that is named as a date."""
    return 30_000 <= values[0] <= values[-1] <= 60_000 and "date" in _words_of(name).split()


def _zero_padded(column: Array) -> bool:
    return column.dtype.kind not in NUMERIC and any(_PADDED_CODE.fullmatch(cells.tidy(cell)) for cell in column)


def _identifies_rows(name: str, values: Vector, distinct: int, coded: bool) -> bool:
    """Whether whole numbers are codes that are nearly all distinct, or count the rows even after a random split.

    Measurements such as salaries are nearly all distinct too, but they repeat as often as chance makes them.
    """
    count = len(values)
    if _IDENTIFIER.search(name.strip()):
        return distinct > count / 2
    if count < MIN_IDENTIFIER_ROWS or _QUANTITY.search(_words_of(name)):
        return False
    if coded:
        return distinct >= UNIQUE * count
    expected = count**2 / (2 * float(np.ptp(values)) + 2)
    return expected >= min(MIN_EXPECTED_REPEATS, count / 4) and count - distinct <= min(expected / 10, count / 50)


def _of_words(name: str, column: Column, alone: bool) -> Field:
    counts = columns.categories(column).counts()
    if len(counts) == 1:
        return Field(name, "dropped", reason="constant")
    counts.pop(cells.GAP, None)
    filled, some = counts.total(), list(counts)[:: len(counts) // SAMPLE_CELLS + 1]
    # Only what has spaces, or a script that needs none, is prose: "a3-f9-07" is not.
    length = np.mean([len(text.split()) if text.isascii() else len(words(text)) for text in some])
    varied = len(counts) > filled / 2
    if len(counts) == filled and length <= MAX_NAME_WORDS and not alone and _IDENTIFIER.search(name.strip()):
        return Field(name, "dropped", reason="identifier")
    if (length >= 2 and varied) or (length >= 4 and len(counts) > 5 * FEW_VALUES):
        return Field(name, "text")
    if len(counts) == filled > 3 or (filled >= MIN_IDENTIFIER_ROWS and len(counts) >= UNIQUE * filled):
        return Field(name, "dropped", reason="identifier")
    return Field(name, "category")
