"""Finding the table among the rows of a sheet or a text file: its header, and the rows that are data."""

import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import polars as pl

from margrave.workflows.tables import cells
from margrave.workflows.tables.frames import listed

# The rows that are looked at to find the separator and the header.
FIRST_ROWS = 100
# So many numbers in order are the names of columns, such as wavelengths, and no row of data.
LONG_SERIES = 8
_TOTALS = frozenset({"total", "totals", "grand total", "sum"})

Row = Sequence[str]


@dataclass(frozen=True)
class Header:
    """The columns' names, and how many rows come before the data."""

    names: list[str]
    skipped: int

    @staticmethod
    def find(rows: Sequence[Row], source: str) -> "Header":
        rows = [[cell.replace("\ufeff", "").strip() for cell in row] for row in rows]
        if not any(map(any, rows)):
            raise ValueError(f"{source} is empty. It needs a row of column names, and then the data.")
        at = _first_of_the_table(rows)
        if title := [" ".join(filter(None, row)) for row in rows[:at] if any(row)]:
            warnings.warn(f"{source}: what stands above the table is skipped: {listed(title, 2)}.", stacklevel=2)
        width = max(_extent(row) for row in rows[at:] if len(row) == len(rows[at]))
        if _is_data(rows[at]):
            warnings.warn(f"{source} has no header, so its columns are called x0, x1 and so on.", stacklevel=2)
            return Header([f"x{place}" for place in range(len(rows[at]))], at)
        if len(_numbers(rows[at])) == width and (width < LONG_SERIES or rows[at][0] != "0"):
            warnings.warn(f"{source}: the numbers in the first row are taken for the columns' names.", stacklevel=2)
        names = [name or f"Unnamed: {place}" for place, name in enumerate(rows[at][:width])]  # As pandas has it.
        if repeated := [name for name, count in Counter(names).items() if count > 1]:
            raise ValueError(f"{source} has more than one column called {listed(repeated)}. Give each its own name.")
        return Header(names, at + 1)


def usual_width(rows: Iterable[Row]) -> tuple[int, float]:
    """The length of row that holds the most cells, and the share of the rows that have it."""
    counts = Counter(len(row) for row in rows if any(row))
    width = max(counts, key=lambda length: length * counts[length], default=0)
    return width, counts[width] / max(counts.total(), 1)


def _extent(row: Row) -> int:
    return max((place for place, cell in enumerate(row, 1) if cell), default=0)


def _filled(row: Row) -> int:
    """The first column counts in any case, since an index often has no name."""
    return 1 + sum(map(bool, row[1:])) if any(row) else 0


def _first_of_the_table(rows: Sequence[Row]) -> int:
    """The first row that is as full as any; or, if that has numbers, an earlier one that names most columns."""
    width = usual_width(rows)[0]
    most = max(_filled(row) for row in rows if len(row) == width)
    full = next(at for at, row in enumerate(rows) if _filled(row) >= most)
    if not _numbers(rows[full]):
        return full
    return next(at for at, row in enumerate(rows) if 2 * _filled(row) > most and (at == full or not _is_data(row)))


def _numbers(row: Row) -> list[float]:
    digits = (cell for cell in row if any(map(str.isdigit, cell)))
    read = (cells.number(cell, "," if "," in cell else ".") for cell in digits)
    return [value for value in read if value is not None]


def _is_data(row: Row) -> bool:
    """Whether a third of the cells are numbers, and unlike those that name columns, such as 0, 1, 2 or years."""
    numbers = _numbers(row)
    steps = {second - first for first, second in pairwise(numbers)}
    marked = _numbers([cell for cell in row if "." in cell or "," in cell])
    whole = not marked and all(value.is_integer() for value in numbers)
    if len(numbers) == 1:
        return not whole or (len(row) == 1 and row[0] != "0")
    if 3 * len(numbers) <= len(row):
        return False
    rising = whole and min(steps) > 0
    years = rising and numbers[0] >= 1900 and numbers[-1] <= 2100
    even = rising and len(steps) == 1 and (len(numbers) > 2 or (numbers[0] in (0, 1) and steps == {1}))
    return not (years or even or (len(numbers) >= LONG_SERIES and (min(steps) > 0 or max(steps) < 0)))


def trimmed(frame: pl.DataFrame) -> pl.DataFrame:
    """The cells without their padding, and null if nothing else is in them."""
    return frame.select(pl.all().str.strip_chars()).select(pl.when(pl.all() != "").then(pl.all()))


def data_rows(frames: Iterable[pl.DataFrame], source: str) -> Iterator[pl.DataFrame]:
    """The frames, less any rows that are empty or repeat the header."""
    last, skipped, trailing = None, 0, 0
    for frame in frames:
        filler = _filler(frame)
        if len(kept := (~filler).arg_true()):
            skipped += trailing + kept[-1] + 1 - len(kept)
            trailing = len(frame) - kept[-1] - 1
            frame = frame.filter(~filler)
            if last is None and _starts_with_units(frame):
                raise ValueError(f"The row under the header of {source} holds units or notes, not data. Delete it.")
            yield (last := frame)
        else:
            trailing += len(frame)
    if last is None:
        raise ValueError(f"{source} has column names but no rows of data.")
    if _ends_in_totals(last):
        raise ValueError(f"The last row of {source} holds totals, which are not data. Delete it.")
    if skipped:
        warnings.warn(f"{source}: rows that are empty or repeat the header are skipped ({skipped:,}).", stacklevel=2)


def _filler(frame: pl.DataFrame) -> pl.Series:
    """In a table of one column, an empty cell is a row with a gap. A row that looks like the names 0, 1 is data."""
    filler, names = pl.repeat(False, len(frame), eager=True), [name.lower() for name in frame.columns]
    suspects = frame.select(pl.first().is_null() | _names_its_column(0, names[0])).to_series().arg_true()
    if frame.width == 1 or not len(suspects):
        return filler
    found = pl.all_horizontal(pl.all().is_null())
    if len(_numbers(names)) + names[0].startswith("unnamed") < len(names):
        found |= pl.all_horizontal(_names_its_column(at, name) for at, name in enumerate(names))
    return filler.scatter(suspects, frame[suspects].select(found).to_series())


def _names_its_column(at: int, name: str) -> pl.Expr:
    """A file that was joined on may have kept its byte-order mark, and behind that its quotes."""
    cell = pl.nth(at).str.strip_chars('\ufeff"').str.to_lowercase().fill_null("")
    return cell == ("" if name == f"unnamed: {at}" else name.strip('"'))


def _starts_with_units(frame: pl.DataFrame) -> bool:
    """Whether all that the first row has is words, each above a column of numbers."""
    filled = [at for at, cell in enumerate(frame.row(0)) if cells.tidy(cell) != cells.GAP]

    def heads_numbers(at: int) -> bool:
        first, *below = (cell for cell in frame.to_series(at).head(FIRST_ROWS) if cells.tidy(cell) != cells.GAP)
        return not first[0].isdigit() and not _numbers([first]) and 1 < len(_numbers(below)) == len(below)

    return frame.width > 1 and bool(filled) and all(map(heads_numbers, filled))


def _ends_in_totals(frame: pl.DataFrame) -> bool:
    (name, first), *rest = [item for item in frame.row(-1, named=True).items() if item[1]] or [("", "")]
    if cells.tidy(first).rstrip(":") not in _TOTALS or (frame[name] == first).sum() > 1:
        return False
    return len(_numbers([cell for _, cell in rest])) == len(rest) > 0
