"""Finding the header among the first rows of a sheet or a text file."""

import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise, zip_longest

from margrave.io.tables.options import ReadOptions
from margrave.runtime.messages import listed
from margrave.workflows.tables import cells

# The rows that are examined to find the separator and the header.
FIRST_ROWS = 100
# The cells of a column that show whether it holds numbers, dates or words.
KIND_SAMPLE = 10
# A run of LONG_SERIES numbers in order, such as wavelengths, is taken for the names of columns.
LONG_SERIES = 8

Row = Sequence[str]


@dataclass(frozen=True)
class Header:
    """The columns' names, and how many rows come before the data."""

    names: list[str]
    skipped: int
    # Whether the names cannot be data, so that a later row which repeats them comes from joining two files.
    certain: bool = False

    @staticmethod
    def find(rows: Sequence[Row], source: str, options: ReadOptions) -> "Header":
        rows = [[cell.replace("\ufeff", "").strip() for cell in row] for row in rows]
        if not any(map(any, rows)):
            raise ValueError(f"{source} is empty. It needs a row of column names, and then the data.")
        expected = set(map(cells.tidy, options.expected))
        start = _start_of_table(rows, expected, options.header is False)
        if title := [" ".join(filter(None, row)) for row in rows[:start] if any(row)]:
            warnings.warn(f"{source}: what stands above the table is skipped: {listed(title, 2)}.", stacklevel=2)
        first, *below = (row for row in rows[start:] if any(row))
        row_names = options.header is not False and _has_row_names(first, below)
        votes = _Votes.of(["", *first] if row_names else first, below, expected)
        if not (row_names or (votes.decision(source, options) if options.header is None else options.header)):
            return Header(_names_without_header(len(first), source, options), start)
        if row_names:
            first = ["", *first]
            if below[0][0] not in ("0", "1"):
                warnings.warn(
                    f"{source} has one name too few, so its first column is taken for row names, as R writes them.",
                    stacklevel=2,
                )
        width = max(_extent(row) for row in (first, *below) if len(row) == len(first))
        names = [name or f"Unnamed: {place}" for place, name in enumerate(first[:width])]  # As pandas has it.
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise ValueError(
                f"{source} has more than one column called {listed(repeated)}. Give each its own name, "
                "or pass --no-header if the first row is data."
            )
        return Header(names, start + 1, votes.certain and len(votes.values) < sum(map(bool, first)))


@dataclass(frozen=True)
class _Votes:
    """How the cells of one row compare with the columns below them."""

    # Cells that are expected names, and cells of another kind than their column of numbers or dates.
    expected: int
    unlike: int
    # Numbers and dates above more of their kind, and words that occur again in their column.
    values: list[str]
    recurring: int
    row: Row
    # Whether the `values` could be names, as 0, 1, 2 and years can.
    serial: bool

    @staticmethod
    def of(row: Row, below: Iterable[Row], expected: Collection[str]) -> "_Votes":
        """Joined files repeat their header, so a copy of the row is evidence only if another follows it."""
        own = [cell.casefold() for cell in row]
        rows = [[cell.casefold().strip('"') for cell in other] for other in below]
        others = [other for other, following in pairwise([*rows, []]) if other != own or following == own]
        named, unlike, recurring, values, second = 0, 0, 0, [], ""
        for cell, *column in zip_longest(own, *others, fillvalue=""):
            if not (kind := _kind(cell)):
                continue
            usual = _usual_kind(column)
            named += cell not in column and cells.tidy(cell) in expected
            if kind != "word" and usual in (kind, ""):
                values.append(cell)
                second = next(filter(None, column), "")
            elif cell in column:
                recurring += 1
            else:
                unlike += usual in ("number", "date")
        return _Votes(named, unlike, values, recurring, row, _could_be_names(values, row, second))

    @property
    def certain(self) -> bool:
        """Whether the row is surely a header."""
        counts_columns = self.serial and len(self.values) >= LONG_SERIES and self.values[0] == "0"
        heads_values = self.unlike and (self.serial or self.unlike >= len(self.values))
        return bool(self.expected or counts_columns or heads_values)

    @property
    def likely(self) -> bool:
        """Whether the row is more likely a header than data."""
        if self.certain or self.unlike or self.serial:
            return True
        return not self.values and 2 * self.recurring < sum(map(bool, self.row))

    def decision(self, source: str, options: ReadOptions) -> bool:
        """Whether to take the row for the header. A warning reports a choice that may be wrong."""
        if self.certain:
            return True
        generated = are_generated(options.expected)
        if self.likely and not generated:
            warnings.warn(
                f"{source}: the first row ({listed(self.row, 3)}) is taken for the columns' names. "
                "Pass --no-header if it is data, or --header to confirm.",
                stacklevel=2,
            )
            return True
        if self.likely or not generated:
            names = listed(options.names, 3) or "x0, x1 and so on"
            warnings.warn(
                f"{source} seems to have no header, so its columns are taken for {names}. "
                "Pass --header if the first row names them, or --no-header to confirm.",
                stacklevel=2,
            )
        return False


def usual_width(rows: Iterable[Row]) -> tuple[int, float]:
    """The length of row that holds the most cells, and the share of the rows that have it."""
    counts = Counter(len(row) for row in rows if any(row))
    width = max(counts, key=lambda length: length * counts[length], default=0)
    return width, counts[width] / max(counts.total(), 1)


def are_generated(names: Collection[str]) -> bool:
    """Whether these are names that the columns of a file with no header get."""
    return (len(names) == 1 or "x0" in names) and all(re.fullmatch(r"x\d+", name) for name in names)


def numbers_among(row: Row) -> list[float]:
    digits = (cell for cell in row if any(map(str.isdigit, cell)))
    read = (cells.number(cell, _decimal_mark(cell)) for cell in digits)
    return [value for value in read if value is not None]


def _names_without_header(width: int, source: str, options: ReadOptions) -> list[str]:
    if options.names and len(options.names) != width:
        raise ValueError(
            f"{source} has no header and {width} columns, but the model has {len(options.names)}: "
            f"{listed(options.names, 8)}. Give it just those in that order, or add a row of names."
        )
    return list(options.names) or [f"x{place}" for place in range(width)]


def _decimal_mark(cell: str) -> str:
    return "," if cell.rfind(",") > cell.rfind(".") and cell.count(",") == 1 else "."


def _kind(cell: str) -> str:
    """One of "number", "date" and "word"; or "" for a gap."""
    if numbers_among([cell]):
        return "number"
    return "" if cells.tidy(cell) == cells.GAP else "word" if cells.moment(cell) is None else "date"


def _usual_kind(column: Row) -> str:
    kinds = Counter(islice(filter(None, map(_kind, column)), KIND_SAMPLE))
    return max(kinds, key=kinds.__getitem__, default="")


def _could_be_names(values: Row, row: Row, below: str) -> bool:
    """Whether a row's numbers are evenly spaced, years, or a long series. `below` is the cell under the last."""
    numbers = numbers_among(values)
    if not numbers or len(numbers) < len(values):
        return False
    steps = {second - first for first, second in pairwise(numbers)}
    rising = all(map(str.isdecimal, values)) and min(steps, default=1) > 0
    if rising and _are_years(numbers) and not _are_years(numbers_among([below])):
        return True
    if len(numbers) == 1:
        return [*filter(None, row)] == ["0"]
    even = rising and len(steps) == 1 and (len(numbers) > 2 or (numbers[0] in (0, 1) and steps == {1}))
    return even or (len(numbers) >= LONG_SERIES and (min(steps) > 0 or max(steps) < 0))


def _are_years(numbers: Sequence[float]) -> bool:
    return bool(numbers) and 1900 <= min(numbers) <= max(numbers) <= 2100


def _extent(row: Row) -> int:
    return max((place for place, cell in enumerate(row, 1) if cell), default=0)


def _filled(row: Row) -> int:
    """The first column counts in any case, since an index often has no name."""
    return 1 + sum(map(bool, row[1:])) if any(row) else 0


def _has_row_names(first: Row, below: Sequence[Row]) -> bool:
    """R's `write.table` gives its column of row names no cell in the header. Those names are all different."""
    rows = [row for row in below if len(row) == len(first) + 1]
    if 2 * len(rows) <= len(below) or not all(first) or not any(row[-1] for row in rows):
        return False
    names = {row[0] for row in rows}
    fractions = all(re.fullmatch(r"-?\d*\.\d+|-?\d+", name) for name in names) and "." in "".join(names)
    return len(names) == len(rows) and not fractions and _Votes.of(["", *first], rows, ()).likely


def _start_of_table(rows: Sequence[Row], expected: Collection[str], headless: bool) -> int:
    """The place of the header, or else of the first row of data. Only titles and notes stand above it."""
    width = usual_width(rows)[0]
    if headless:
        return next(at for at, row in enumerate(rows) if (any(row) and len(row) == width) or numbers_among(row))
    most = max(_filled(row) for row in rows if len(row) == width)
    start = next(at for at, row in enumerate(rows) if _filled(row) >= most and _extent(row) <= width)

    def votes(at: int) -> _Votes:
        return _Votes.of(rows[at], rows[at + 1 :], expected)

    # Notes such as "Exported by, Ann" can be as full as the header, and a header can leave columns without names.
    for at, row in enumerate(rows):
        if len(row) == width and 2 * _filled(row) > most and any(cell.casefold() in expected for cell in row):
            own = votes(at)
            if own.expected and (at <= start or (own.unlike and not own.values and not own.recurring)):
                return at
    # The first rows of data may have gaps, so the table extends upwards over whatever is no title.
    while above := [at for at in range(start) if any(rows[at])]:
        row, own, upper = rows[above[-1]], votes(start), votes(above[-1])
        if own.certain or len(row) < width - 1:
            break
        if _has_row_names(row, [*filter(any, rows[start:])]):
            return above[-1]
        if own.likely:
            belongs = _filled(row) > 1 and (upper.expected or (own.values and 2 * _filled(row) > most))
        else:
            belongs = not upper.likely or (_filled(row) > 1 and (upper.expected or _extent(row) <= width))
        if not belongs:
            break
        start = above[-1]
    return start
