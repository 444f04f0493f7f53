"""The table in a spreadsheet's workbook, as text."""

import re
import warnings
import zlib
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import reduce
from itertools import zip_longest
from pathlib import Path
from typing import IO
from zipfile import BadZipFile, ZipFile

import fastexcel
import polars as pl

from margrave.io.tables.header import FIRST_ROWS, Header
from margrave.io.tables.memory import check_room
from margrave.io.tables.options import ReadOptions
from margrave.io.tables.rows import trimmed
from margrave.runtime.messages import listed

MOST_CELLS = 100_000_000
# The memory that reading a sheet takes for each cell.
CELL_BYTES = 100
# A time or a duration is stored as days since the workbook's epoch, and arrives as a date in the EPOCH_YEARS after it.
EPOCH_YEARS = 3

# A cell that holds something, as opposed to one that only has a format.
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]+)(\d+)"[^>]*><(?:\w+:)?(?:v|is|f)\b')


def read_sheet(path: str, source: str, options: ReadOptions) -> tuple[pl.DataFrame, Header]:
    check_room(CELL_BYTES * _largest_sheet(path, source), source)
    try:
        book = fastexcel.read_excel(Path(path).read_bytes())
        sheet = _chosen_sheet(book, source, options)
        frame = _in_full(sheet.to_polars(), book.load_sheet(sheet.name, header_row=None, dtypes="float").to_polars())
    except fastexcel.FastExcelError as error:
        raise ValueError(f"{source} is damaged, or is a zip archive of several files. Save or unpack it.") from error
    frame = pl.DataFrame([_with_times(column) for column in frame])
    header = Header.find(frame.head(FIRST_ROWS).fill_null("").rows(), source, options)
    columns = enumerate(zip_longest(trimmed(frame.slice(header.skipped)), header.names))
    named = [column.alias(name or f"Unnamed: {at}") for at, (column, name) in columns if name or column.count()]
    return pl.DataFrame(named), header


def has_percent_formats(path: str) -> bool:
    """Whether any cell of an xlsx file is shown as a percentage. Formats 9 and 10 are built in."""
    with suppress(BadZipFile, KeyError, zlib.error), ZipFile(path) as archive:
        styles = archive.read("xl/styles.xml")
        in_use = styles.partition(b"<cellXfs")[2].partition(b"</cellXfs")[0]
        return bool(re.search(rb'numFmtId="(9|10)"', in_use) or re.search(rb'formatCode="[^"]*0 ?%', styles))
    return False


def _chosen_sheet(book: fastexcel.ExcelReader, source: str, options: ReadOptions) -> fastexcel.ExcelSheet:
    """By default, the first visible sheet that has an expected column; or else several columns; or else any cells."""
    wanted = options.sheet
    names = [name for name in book.sheet_names if wanted is None or name.casefold() == wanted.casefold()]
    if not names:
        raise ValueError(f"{source} has no sheet {wanted!r}. Its sheets are {listed(book.sheet_names, 20)}.")
    sheets = (book.load_sheet(name, header_row=None, dtypes="string") for name in names)
    filled = (one for one in sheets if one.height and (wanted or one.visible == "visible"))
    sheet = None
    for one in filled:
        if len(names) == 1 or (_has_expected_column(one, options) if options.expected else one.width > 1):
            sheet = one
            break
        sheet = one if sheet is None or sheet.width == 1 < one.width else sheet
    if sheet is None:
        raise ValueError(f"{source} has no cells in {listed(names)}.")
    if len(names) > 1:
        warnings.warn(
            f"{source} has the sheets {listed(names)}, and only {sheet.name!r} is read. Choose one with --sheet.",
            stacklevel=2,
        )
    return sheet


def _has_expected_column(sheet: fastexcel.ExcelSheet, options: ReadOptions) -> bool:
    with warnings.catch_warnings(action="ignore"), suppress(ValueError):
        header = Header.find(sheet.to_polars().head(FIRST_ROWS).fill_null("").rows(), "", replace(options, names=()))
        return not set(map(str.casefold, header.names)).isdisjoint(map(str.casefold, options.expected))
    return False


def _largest_sheet(path: str, source: str) -> int:
    """Its number of cells. A sheet is read as one rectangle, so one stray cell far away could take all the memory."""
    largest = 0
    with suppress(BadZipFile, zlib.error), ZipFile(path) as archive:
        for name in (one for one in archive.namelist() if one.startswith("xl/worksheets/")):
            with archive.open(name) as sheet:
                letters, rows = _last_cell(sheet)
            largest = max(largest, rows * reduce(lambda place, letter: 26 * place + letter - 64, letters, 0))
            if largest > MOST_CELLS:
                raise ValueError(
                    f"{source} has a sheet that reaches {letters.decode()}{rows}, past the limit of "
                    f"{MOST_CELLS:,} cells. Clear the cells outside the table, or save it as CSV."
                )
    return largest


def _last_cell(sheet: IO[bytes]) -> tuple[bytes, int]:
    """The last column and row that hold anything. The dimension that a sheet declares counts formatted blanks too."""
    letters, rows, tail = b"", 0, b""
    while part := sheet.read(1 << 22):
        if found := _FILLED_CELL.findall(text := tail + part):
            letters = max({letters, *(column for column, _ in found)}, key=lambda column: (len(column), column))
            rows = max(rows, int(found[-1][1]))
        tail = text[-256:]
    return letters, rows


def _in_full(texts: pl.DataFrame, numbers: pl.DataFrame) -> pl.DataFrame:
    """A number that is asked for as text comes rounded to nine decimals, so its digits are put back."""
    return pl.DataFrame(
        [
            exact.cast(pl.String).zip_with((text.cast(pl.Float64, strict=False) != exact).fill_null(False), text)
            for text, exact in zip(texts, numbers, strict=True)
        ]
    )


def _with_times(column: pl.Series) -> pl.Series:
    """Dates, times and durations all arrive as a date with a time. Write each as a CSV file would have it."""
    if not column.str.contains(r"^\d{4}-\d\d-\d\d \d\d:").any():
        return column
    stamps = column.str.to_datetime("%Y-%m-%d %H:%M:%S%.f", time_unit="ms", strict=False)
    known = stamps.drop_nulls()
    for epoch in datetime(1899, 12, 31), datetime(1904, 1, 1):
        near = len(known) and ((known >= epoch) & (known.dt.year() <= epoch.year + EPOCH_YEARS)).all()
        if near and ((known.dt.truncate("1d") != known) | (known == epoch)).any():  # Not just days of those years.
            # Spreadsheets count a 29 February 1900, which never was.
            leap_day = (stamps >= datetime(1900, 3, 1)) & (epoch.year < 1900)
            elapsed = (stamps - epoch).dt.total_milliseconds() + 86_400_000 * leap_day.cast(pl.Int64)
            minutes = elapsed.cast(pl.Datetime("ms")).dt.to_string(":%M:%S%.f")
            return ((elapsed // 3_600_000).cast(pl.String).str.zfill(2) + minutes).fill_null(column)
    return column.str.replace(r"^(\d{4}-\d\d-\d\d) 00:00:00$", "${1}")
