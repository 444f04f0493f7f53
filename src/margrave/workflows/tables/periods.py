"""Times that only a whole column shows to be times: periods such as 202103, 2021Q3 and Jul-21, and packed digits."""

import re
from contextlib import suppress
from datetime import date, timedelta
from typing import Any

from margrave.arrays import Array
from margrave.workflows.tables import cells

UNITS = ("quarter", "month", "week", "fiscal year", "packed")
# Without a letter such as Q, a column must have this many different months or weeks to be one of periods.
MIN_PARTS = 3
# With this many different numbers up to 31 after a month's name, as in Jul-21, those are days and not years.
MIN_DAYS = 25

_YEAR = r"(?P<year>(?:1[6-9]|2[0-2])\d\d)"
_MARKER = r"(?P<marker>q|m|w|wk|week|kw|cw)[ -]?"
NUMBERED = (
    re.compile(rf"{_YEAR}(?:[-_/ ]?{_MARKER}|[-_/ ]|(?=\d\d))(?P<part>\d\d?)"),
    re.compile(rf"(?:{_MARKER})?(?P<part>\d\d?)(?:[-/ ,]+|\.|(?<=q\d)){_YEAR}"),
)
PACKED = re.compile(rf"{_YEAR}(0[1-9]|1[0-2])([0-3]\d)(?:([01]\d|2[0-4])([0-5]\d)?([0-5]\d)?)?")
NAMED_MONTH = re.compile(r"(?P<month>[a-z]{3,9})[- ']+(?P<short>\d\d)|(?P<year>\d{4})[- ](?P<last>[a-z]{3,9})")
_WEEK_NAME = re.compile(r"(?i)week|wk")


def match(pattern: re.Pattern[str], cell: Any) -> re.Match[str] | None:
    return pattern.fullmatch(str(cell).strip().casefold().removesuffix(".0"))


def numbered_unit(matches: list[re.Match[str]], name: str) -> str:
    """What the periods are that a column of this name writes as a year and a number."""
    pairs, marker = [(int(one["year"]), int(one["part"])) for one in matches], matches[0]["marker"]
    parts = {part for _, part in pairs}
    if marker:
        return {"q": "quarter", "m": "month"}.get(marker, "week")
    if len(parts) >= MIN_PARTS and all(part == (year + 1) % 100 for year, part in pairs):
        return "fiscal year"
    return "week" if max(parts) > 12 or _WEEK_NAME.search(name) else "month"


def first_days(matches: list[re.Match[str]], unit: str) -> list[date]:
    """The days on which numbered periods start, or none if any is not a period of this unit."""
    pairs = [(int(one["year"]), int(one["part"])) for one in matches]
    parts = {part for _, part in pairs}
    if unit == "fiscal year":
        return [date(year, 1, 1) for year, _ in pairs]
    with suppress(ValueError):
        if unit != "week":
            return [date(year, 3 * part - 2 if unit == "quarter" else part, 1) for year, part in pairs]
        with suppress(ValueError):
            return [date.fromisocalendar(year, part, 1) for year, part in pairs]
        # These are not ISO weeks. Week 1 has the year's first Monday if there is a week 0, and otherwise 1 January.
        anchors = [date(year, 1, 7 if 0 in parts else 1) + timedelta(weeks=part - 1) for year, part in pairs]
        return [anchor - timedelta(days=anchor.weekday()) for anchor in anchors] if max(parts) <= 54 else []
    return []


def unpacked(found: re.Match[str]) -> str:
    return "{}-{}-{} {}:{}:{}".format(*found.groups("00"))


def first_of_month(found: re.Match[str]) -> str:
    return f"1 {found['month'] or found['last']} {found['short'] or found['year']}"


def as_date(cell: Any, unit: str) -> Any:
    """A cell of a column in one of `UNITS`, in a form that `cells.moment` reads. Any other cell stays as it is."""
    if unit == "packed":
        return unpacked(found) if (found := match(PACKED, cell)) else cell
    if found := match(NUMBERED[0], cell) or match(NUMBERED[1], cell):
        return next(iter(first_days([found], unit)), cell)
    return first_of_month(found) if (found := match(NAMED_MONTH, cell)) else cell


def unit_of(name: str, sample: Array) -> str:
    """The one of `UNITS` in which all the filled cells of a table's column are times, or ""."""
    for pattern in NUMBERED:
        if matches := _every_match(pattern, sample):
            unit = numbered_unit(matches, name)
            # Half of all whole numbers near 200,000 end as a week does.
            varied = len({one["part"] for one in matches}) >= MIN_PARTS and (unit != "week" or _WEEK_NAME.search(name))
            return unit if (matches[0]["marker"] or varied) and first_days(matches, unit) else ""
    if matches := _every_match(PACKED, sample):
        return "packed" if all(one[4] for one in matches) and len({one[0] for one in matches}) >= MIN_PARTS else ""
    if (matches := _every_match(NAMED_MONTH, sample)) and all(cells.parse_date(first_of_month(one)) for one in matches):
        numbers = {int(one["short"] or one["year"]) for one in matches}
        return "" if len(numbers) >= MIN_DAYS and max(numbers) <= 31 else "month"
    return ""


def _every_match(pattern: re.Pattern[str], sample: Array) -> list[re.Match[str]]:
    matches = []
    for cell in sample:
        if found := match(pattern, cell):
            matches.append(found)
        elif cells.tidy(cell) != cells.GAP:
            return []
    return matches
