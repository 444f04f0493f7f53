"""The table in a spreadsheet's workbook, as text."""

import warnings
from itertools import zip_longest
from pathlib import Path

import fastexcel
import polars as pl

from margrave.io.tables.layout import FIRST_ROWS, Header, trimmed


def read_sheet(path: str, source: str) -> pl.DataFrame:
    """The first visible sheet that has several columns, or else any cells."""
    try:
        book = fastexcel.read_excel(Path(path).read_bytes())
        sheets = (book.load_sheet(name, header_row=None, dtypes="string") for name in book.sheet_names)
        filled = (one for one in sheets if one.height and one.visible == "visible")
        sheet = next(filled, None)
        if sheet is None:
            raise ValueError(f"{source} has no sheet with any cells.")
        if sheet.width == 1:
            sheet = next((one for one in filled if one.width > 1), sheet)
        frame = _in_full(sheet.to_polars(), book.load_sheet(sheet.name, header_row=None, dtypes="float").to_polars())
    except fastexcel.FastExcelError as error:
        raise ValueError(f"{source} is a zip archive or a damaged workbook. Unpack it, or save it again.") from error
    if len(book.sheet_names) > 1:
        warnings.warn(f"{source} has {len(book.sheet_names)} sheets, and only {sheet.name!r} is read.", stacklevel=2)
    header = Header.find(frame.head(FIRST_ROWS).fill_null("").rows(), source)
    columns = zip_longest(trimmed(frame.slice(header.skipped)), header.names)
    return pl.DataFrame(
        [column.alias(name or f"Unnamed: {at}") for at, (column, name) in enumerate(columns) if name or column.count()]
    )


def _in_full(texts: pl.DataFrame, numbers: pl.DataFrame) -> pl.DataFrame:
    """A number that is asked for as text comes rounded to nine decimals, so its digits are put back."""
    return pl.DataFrame(
        [
            exact.cast(pl.String).zip_with((text.cast(pl.Float64, strict=False) != exact).fill_null(False), text)
            for text, exact in zip(texts, numbers, strict=True)
        ]
    )
