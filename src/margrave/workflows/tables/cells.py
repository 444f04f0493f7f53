"""What one cell means, however it is spelled. Each reader gives NaN for a gap, and None for what it cannot read."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from functools import cache
from math import isfinite, nan
from numbers import Real
from typing import Any

import numpy as np
from dateutil import parser

from margrave.workflows.tables.zones import split_zone

# Dates and durations are read in seconds.
HOUR = 3600.0
DAY = 24 * HOUR
WEEK = 7 * DAY
YEAR = 365.2425 * DAY
GAP = ""
GAPS = frozenset(
    {GAP, "?", "-", "--", ".", "na", "n/a", "#n/a", "n.a.", "null", "\\n", "missing", "unknown"}
    | {"none", "nan", "nat", "<na>"}  # What None, NaN, NaT and pandas' NA print as.
)
BOOLEANS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
# If a column's first `MARK_SAMPLE` cells with a mark all show the same decimal mark, the rest are not examined.
MARK_SAMPLE = 10
# Two-digit years go in the latest century that puts their middle at most this many years from now.
MAX_YEARS_AHEAD = 10
# With no column to go by, a two-digit year is one of the hundred from this, as in POSIX.
FIRST_YEAR = 1969

SYMBOLS = re.compile(r"[$€£¥₹%]")
# Thousands are set off by the other mark or by spaces, never by both: 1 234,500 has one reading.
_GROUPED = r"[1-9]\d{0,2}(?:#\d{2,3})*#\d{3}"
_SPACED = _GROUPED.replace("#", "[ '’]")
NUMBERS = {
    mark: re.compile(rf"[+-]?(\d*|{_GROUPED.replace('#', group)}|{_SPACED})([{mark}]\d*)?(e[+-]?\d+)?")
    for mark, group in ((".", ","), (",", r"\."))
}
_BARE = {mark: re.compile(rf"-?[0-9]{{1,30}}(?:[{mark}][0-9]+)?") for mark in ".,"}
_CLOCK = re.compile(r"(?:(-?\d+) days?,? \+?)?(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?(?: ?([ap])\.?m\.?)?")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
_YEAR_LAST = re.compile(r"(\d{1,2})([-/.])(\d{1,2})\2(?:\d{4}|\d{2})\b")
# The parser alone would take "may", "sat" or "12" for a date.
_DATE = re.compile(
    rf"\d{{4}}([-/.])\d{{1,2}}\1\d|\d{{4}}[-/]\d\d$|\d{{1,2}}[-/.]\d{{1,2}}[-/.]\d\d|{_MONTH}[- ]\d{{4}}$"
    r"|(?:19|20)\d\d(?:0[1-9]|1[0-2])[0-3]\d(?:$|t\d\d)|99991231$"
    rf"|\d{{4}}[-/ ]{_MONTH}[-/ ]\d"
    rf"|(?:[a-z]{{3,9}},? )?(?:{_DAY}\.?[-/ ]?{_MONTH}|{_MONTH}[-/ ]{_DAY}),?[-/ ]?\d\d"
)
_SHORT_YEAR = re.compile(
    rf"(?:[a-z]{{3,9}},? )?(?:\d\d?[-/.]\d\d?[-/.]|{_DAY}\.?[-/ ]?{_MONTH},?[-/ ]?|{_MONTH}[-/ ]{_DAY},?[-/ ])"
    r"(\d\d)(?![\d:])"
)
_EAST_ASIAN = re.compile(r"^(\d{4}) ?[年년] ?(\d\d?) ?[月월] ?(\d\d?) ?[日일]")
# A web server's log has a colon between the year and the hour.
_LOG_COLON = re.compile(r"(?<=/\d{4}):")
_END_OF_DAY = re.compile(r"(?<=[ t])24(?=:00(?::00(?:\.0+)?)?(?![\d:.]))")
_EPOCH = datetime(1970, 1, 1)


def prose(cell: Any) -> str:
    """The cell as text in one letter case, with no padding; `GAP` if it is a gap."""
    text = cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("\ufeff", "").replace("\u200b", "").replace("−", "-")
    text = text.casefold().rstrip("\0").strip()  # Fixed-width exports pad with NUL.
    return GAP if text in GAPS else text


def tidy(cell: Any) -> str:
    """The same, with one space between words."""
    return " ".join(prose(cell).split())


def category(cell: Any) -> str:
    """One spelling for a category, so that " Red" is "red", and 7, 7.0 and "007" are all "7"."""
    text = tidy(cell)
    if text in BOOLEANS:
        return "1" if BOOLEANS[text] else "0"
    whole, _, fraction = text.partition(".")
    return (whole.lstrip("0") or "0") if whole.isdecimal() and not fraction.strip("0") else text


def number(cell: Any, mark: str = ".") -> float | None:
    """A number, a truth value, or a duration in seconds. `mark` is the decimal mark in text."""
    if type(cell) is str and _BARE[mark].fullmatch(cell):  # The common case, at a tenth of the cost.
        return float(cell.replace(",", "."))
    if isinstance(cell, np.timedelta64):
        return float(cell / np.timedelta64(1, "s"))
    if isinstance(cell, float | int | Real | Decimal):
        return float(cell) if isfinite(cell) or cell != cell else None
    if isinstance(cell, timedelta):
        return cell.total_seconds()
    text = tidy(cell.replace(tzinfo=None) if isinstance(cell, time) else cell)
    if text == GAP or text in BOOLEANS:
        return BOOLEANS.get(text, nan)
    if clock := _CLOCK.fullmatch(text):
        days, hours, minutes, seconds = (float(part or 0) for part in clock.groups()[:4])
        hours = hours % 12 + 12 * (clock[5] == "p") if clock[5] else hours
        return DAY * days + HOUR * hours + 60 * minutes + seconds
    text = SYMBOLS.sub("", text).strip()
    if text.startswith("(") and text.endswith(")"):  # An accountant's minus sign.
        text = "-" + text[1:-1].strip()
    elif text.endswith("-") and mark in text:  # A ledger's. With no mark it may be a grade, such as 2-.
        text = "-" + text[:-1]
    if NUMBERS[mark].fullmatch(text):
        with suppress(ValueError):  # A sign or a mark with no digit.
            value = float(re.sub(rf"[^\de+\-{mark}]", "", text).replace(",", "."))
            return value if isfinite(value) else None
    return None


def decimal_mark(cells: Iterable[Any]) -> str | None:
    """The decimal mark that reads more of the cells: "" if none depends on it, and None if they do not tell."""
    marked = [cell for cell in cells if isinstance(cell, str) and ("," in cell or "." in cell)]
    for some in marked[:MARK_SAMPLE], marked:
        lead = sum((number(cell, ".") is not None) - (number(cell, ",") is not None) for cell in some)
        if lead and (some is marked or abs(lead) == MARK_SAMPLE):
            return "." if lead > 0 else ","
    return None if any("," in cell and number(cell, ".") is not None for cell in marked) else ""


def moment(cell: Any, order: str = "mdy", first_year: int = FIRST_YEAR) -> float | None:
    """Seconds since 1970, in UTC where a zone is given.

    `order` is "dmy" or "mdy", for dates like 03/04/2020. A two-digit year is one of the hundred from `first_year`.
    """
    if isinstance(cell, np.datetime64):
        return float((cell - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
    if not isinstance(cell, date) or cell != cell:
        text = tidy(cell)
        if text == GAP:
            return nan
        if (cell := parse_date(text, order, first_year)) is None:
            return None
    if not isinstance(cell, datetime):
        cell = datetime.combine(cell, time())
    return (cell - (_EPOCH if cell.tzinfo is None else _EPOCH.replace(tzinfo=UTC))).total_seconds()


def parse_date(text: str, order: str = "mdy", first_year: int = FIRST_YEAR) -> datetime | None:
    """The date or time that the text spells, with its zone if it names one. The options are those of `moment`."""
    text = tidy(text).removesuffix(".0")  # 20210314 may have become a float.
    if not _DATE.match(text := text if text.isascii() else _EAST_ASIAN.sub(r"\1-\2-\3 ", text).strip()):
        return None
    with suppress(ValueError):  # The common cases, 2021-03 among them, at a hundredth of the cost.
        return datetime.fromisoformat(f"{text}-01" if text[4:-2] == "-" else text.upper())
    text, zone = split_zone(_LOG_COLON.sub(" ", text)) if ":" in text else (text, None)
    text, next_day = _END_OF_DAY.subn("00", text)
    parts = _YEAR_LAST.match(text)
    day_first = parts is not None and (order == "dmy" or parts[2] == ".")
    with suppress(ValueError, OverflowError):
        parsed = _parser(first_year).parse(text.upper(), default=_EPOCH, dayfirst=day_first, tzinfos=_known_offset)
        parsed.utcoffset()  # This refuses an offset of a day or more.
        return parsed.replace(tzinfo=zone or parsed.tzinfo) + timedelta(days=next_day)
    return None


def _known_offset(name: str | None, offset: int | None) -> int | None:
    if name is not None and offset is None:
        raise ValueError(f"{name} is no known time zone.")
    return offset


@cache
def _parser(first_year: int) -> parser.parser:
    class Century(parser.parserinfo):
        def convertyear(self, year: int, century_specified: bool = False) -> int:
            return year if century_specified or year >= 100 else first_year + (year - first_year) % 100

    return parser.parser(Century())


def century_start(cells: Iterable[Any]) -> int:
    """The `first_year` that keeps the cells' two-digit years together, and not far in the future."""
    matches = (_SHORT_YEAR.match(cell.strip().casefold()) for cell in cells if isinstance(cell, str))
    years = np.array(sorted({int(found[1]) for found in matches if found}) or [0])
    gaps = np.diff(years, prepend=years[-1] - 100)
    middle = int(years[gaps.argmax()] + (100 - gaps.max()) // 2)
    latest = date.today().year + MAX_YEARS_AHEAD
    return latest - (latest - middle) % 100 - 50


def date_order(cells: Iterable[Any]) -> str | None:
    """The order of day and month that the cells show: "" if none depends on it, and None if they do not tell."""
    found = [parts for cell in cells if isinstance(cell, str) and (parts := _YEAR_LAST.match(cell.strip()))]
    pairs = [(int(parts[1]), int(parts[3])) for parts in found if parts[2] != "."]
    if lead := sum((first > 12) - (second > 12) for first, second in pairs):
        return "dmy" if lead > 0 else "mdy"
    return None if any(first != second for first, second in pairs) else ""


# For each kind of column, what finds out how its ambiguous cells are meant.
SPELLING = {"number": decimal_mark, "date": date_order}
