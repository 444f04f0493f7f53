"""Long columns of text, a column at a time. `cells` defines what they mean; this takes the common forms faster."""

from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from margrave.arrays import Indices, Vector
from margrave.workflows.tables import cells
from margrave.workflows.tables.polars_safety import restore_ctrl_c

restore_ctrl_c()

# Cells that have two readings: a number's mark may be decimal or not, and a date's day may be first or second.
AMBIGUOUS = {
    "number": r"^(\D*[\d--0]\d{0,2})([.,])(\d{3})((?:[eE][+-]?\d+)?\D*)$",
    "date": r"^\s*(0?[1-9]|1[0-2])[-/](0?[1-9]|1[0-2])[-/](\d{4}|\d{2})\b",
}
_TELLING = {"number": r"\d[.,]|[.,]\d", "date": r"^\s*\d{1,2}[-/]\d{1,2}[-/]\d\d"}
_ISO = r"^(?:1[89]|2[01])\d\d-\d\d?-\d\d?(?:[ T]\d\d?:\d\d(?::[0-5]\d(?:\.\d{1,6})?)?Z?)?$"
_CLOCKS = ("", " %H:%M", " %H:%M:%S%.f")
# The number of a column's cells that are sampled to decide its spelling.
SPELLING_SAMPLE = 30


def series_of(texts: list[str | None]) -> pl.Series | None:
    """None if a cell is not valid Unicode."""
    with suppress(UnicodeError):
        return pl.Series(texts, dtype=pl.String)
    return None


def distinct(texts: pl.Series) -> tuple[list[str | None], Indices]:
    """The distinct cells in order of appearance, and each row's position among them."""
    values = texts.unique(maintain_order=True)
    codes = texts.replace_strict(values, pl.int_range(len(values), eager=True), return_dtype=pl.Int64)
    return values.to_list(), codes.to_numpy().astype(np.intp)


def bare_numbers(texts: Any, mark: str) -> Any:
    """A Series or an expression in float64: null for any cell with more than a sign, digits, `mark` and an exponent."""
    if mark == ",":
        texts = texts.str.replace(".", "?", literal=True).str.replace(",", ".", literal=True)
    return texts.cast(pl.Float64, strict=False)


def numbers(texts: pl.Series, mark: str) -> Vector:
    """`cells.number`, or NaN for a cell that is left to it."""
    mark, other = ",." if mark == "," else ".,"
    values = _floats(bare_numbers(texts, mark))
    if len(rest := np.flatnonzero(np.isnan(values))):
        written = texts[rest].str.replace_all(cells.SYMBOLS.pattern, "").str.replace_all("[\xa0\u202f]", " ")
        written = written.str.strip_chars(" ")
        whole = written.str.contains(f"^(?:{cells.NUMBERS[mark].pattern})$").fill_null(False).to_numpy()
        bare = written.filter(whole).str.replace_many([other, " ", "'", "’", mark], ["", "", "", "", "."])
        values[rest[whole]] = _floats(bare)
    return values


def _floats(texts: pl.Series) -> Vector:
    values = texts.cast(pl.Float64, strict=False).to_numpy()
    return np.where(np.isfinite(values), values, np.nan)


def moments(texts: pl.Series, order: str) -> Vector:
    """`cells.moment`, or NaN for a cell that is left to it."""
    unique = iso = texts.unique()
    for mark in "./-":
        form = "${3}-${2}-${1}" if mark == "." or order == "dmy" else "${3}-${1}-${2}"
        iso = iso.str.replace(rf"^(\d\d?)[{mark}](\d\d?)[{mark}](\d{{4}})\b", form)
    iso = iso.set(~iso.str.contains(_ISO).fill_null(False), None).str.replace("T", " ").str.strip_suffix("Z")
    times = (iso.str.to_datetime(f"%Y-%m-%d{clock}", time_unit="us", strict=False, cache=False) for clock in _CLOCKS)
    ticks = pl.select(pl.coalesce(times)).to_series().cast(pl.Int64)
    return texts.replace_strict(unique, ticks, return_dtype=pl.Int64).to_numpy() / 1e6


def ambiguous(texts: pl.Series, kind: str) -> pl.Series:
    marked = texts.str.contains("[.,]" if kind == "number" else "[/-]")  # Far quicker, and often enough.
    return texts.str.contains(AMBIGUOUS[kind]) if marked.any() else marked


def spelling(texts: pl.Series, kind: str) -> str | None:
    """`cells.decimal_mark` or `cells.date_order`, of the first cells that can tell and a few that cannot."""
    if shown := cells.SPELLING[kind](texts.head(SPELLING_SAMPLE).to_list()):
        return shown
    for part in texts.head(10 * SPELLING_SAMPLE), texts:
        marked = part.filter(part.str.contains(_TELLING[kind])).unique(maintain_order=True)
        unsure = ambiguous(marked, kind)
        sample = [*marked.filter(~unsure).head(SPELLING_SAMPLE), *marked.filter(unsure).head(SPELLING_SAMPLE)]
        if shown := cells.SPELLING[kind](sample):
            break
    return shown


def respelled(texts: pl.Series, kind: str, spelling: str) -> pl.Series:
    """The cells, with the ambiguous ones in a form that has only the reading that `spelling` gives them."""
    if kind == "date":  # With dots, the day is always first.
        return texts.str.replace(AMBIGUOUS[kind], "${1}.${2}.${3}" if spelling == "dmy" else "${2}.${1}.${3}")
    rows = ambiguous(texts, kind).arg_true()
    some = texts[rows]
    decimal, whole = (some.str.replace(AMBIGUOUS[kind], form) for form in ("${1}${2}${3}0${4}", "${1}${3}${4}"))
    return texts.clone().scatter(rows, decimal.zip_with(some.str.contains(rf"\d[{spelling}]\d"), whole))
