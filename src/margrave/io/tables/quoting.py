"""Cutting one row of text into cells, where a quote may enclose a cell or may be part of it."""

import csv
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice

from margrave.io.tables.header import numbers_among

# The most characters in a cell. It bounds the memory that a quote which is never closed can take.
LONGEST_CELL = 1 << 26
# Text seldom holds these separators, so many programs write such files with no quoting at all.
UNQUOTED_SEPARATORS = "\t|"
# Prose does not have exactly a row's number of commas in each of SWALLOWED_LINES lines running.
SWALLOWED_LINES = 5

csv.field_size_limit(max(csv.field_size_limit(), LONGEST_CELL))


class StrayQuote(ValueError):
    """A quote opens a cell, and nothing in that row closes it."""


def read_row(
    lines: Callable[[], Iterator[str]], separator: str, width: int, trusted: bool = False
) -> tuple[list[str], int]:
    """The cells of the row with which `lines()` starts, and the number of lines that it takes.

    The standard reading comes first. Another is taken only if it alone gives the table's `width`; or, unless the
    file's quotes are `trusted`, if a quoted cell would swallow lines that are each a row.
    """
    line = next(lines())
    if '"' not in line:
        return _split(line, separator), 1
    standard = _parsed(lines(), separator)
    if standard and fits(standard[0], width):
        if trusted or not (held := _as_rows(islice(lines(), standard[1]), separator, width)):
            return standard
        if separator in UNQUOTED_SEPARATORS:
            return held[0], 1
        if _are_alike(held):
            raise StrayQuote
        return standard
    escaped = _parsed((one.replace('\\"', '""') for one in lines()), separator)
    literal = (_split(line, separator), 1) if separator in UNQUOTED_SEPARATORS or width == 1 else None
    padded = _parsed([line, "\n"], separator, strict=False)
    padded = padded if padded and padded[1] == 1 else None
    fitting = (found for found in (escaped, literal, padded) if found and fits(found[0], width))
    if (found := next(fitting, padded or standard)) is None:
        raise StrayQuote
    return found


def has_standard_quoting(lines: list[str], separator: str, width: int) -> bool:
    """Whether every row reads by the standard, and some cell shows that its writer meant it to."""
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    shown, start = False, 0
    try:
        for cells in reader:
            if cells and not fits(cells, width):
                return False
            own, start = lines[start : reader.line_num], reader.line_num
            if not shown and not _as_rows(own, separator, width):
                doubled = '""' in own[0] and any('"' in cell and '""' not in cell for cell in cells)
                shown = doubled or len(own) > 1
    except csv.Error:
        return shown and reader.line_num == len(lines)  # The last row may go on in the next block.
    return shown


def fits(cells: list[str], width: int) -> bool:
    """Whether a row has `width` cells, not counting any empty ones after them."""
    return len(cells) >= width and not "".join(cells[width:]).strip()


def _parsed(lines: Iterable[str], separator: str, strict: bool = True) -> tuple[list[str], int] | None:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    try:
        return next(reader), reader.line_num
    except csv.Error:
        return None


def _split(line: str, separator: str) -> list[str]:
    cells = line[:-1].split(separator)
    return [re.sub(r'^ *"([^"]*)" *$', r"\1", cell) for cell in cells] if '"' in line else cells


def _as_rows(lines: Iterable[str], separator: str, width: int) -> list[list[str]]:
    """The lines of one quoted row as rows of their own, if there are several and each has the table's width."""
    rows = [_split(line, separator) for line in lines if line.strip()]
    indented = rows and rows[0][0].strip() and not any(row[0].strip() for row in rows[1:])
    return rows if len(rows) > 1 and width > 1 and not indented and all(fits(row, width) for row in rows) else []


def _are_alike(rows: list[list[str]]) -> bool:
    """Whether lines that one quoted cell spans are many, or have numbers in the same places, as rows would."""
    patterns = {tuple(bool(numbers_among([cell])) for cell in row) for row in rows}
    return len(rows) >= SWALLOWED_LINES or (len(patterns) == 1 and any(patterns.pop()))
