"""Numbers that are written with a unit or a currency, such as 39.1 mm and USD 1,200."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Any

from margrave.workflows.tables import cells

# The unit of a column in which letters multiply, as in 950, 1.2K and 3M.
COUNT = "1"
# Units that convert into each other, with their sizes. Plurals are looked up in the singular.
_FAMILIES: tuple[dict[str, float], ...] = (
    {"mm": 1e-3, "cm": 0.01, "m": 1, "km": 1e3, "in": 0.0254, "ft": 0.3048, "mi": 1609.344, "mile": 1609.344}
    | {'"': 0.0254, "inch": 0.0254, "inche": 0.0254, "'": 0.3048, "foot": 0.3048, "feet": 0.3048},
    {"μg": 1e-6, "mg": 1e-3, "g": 1, "kg": 1e3, "t": 1e6, "oz": 28.349523125, "lb": 453.59237, "st": 6350.29318},
    {"ml": 1e-3, "cl": 0.01, "dl": 0.1, "l": 1},
    {"kb": 1, "mb": 2**10, "gb": 2**20, "tb": 2**30},
    {"ms": 1e-3, "s": 1, "sec": 1, "second": 1, "min": 60, "minute": 60}
    | dict.fromkeys(("h", "hr", "hour"), cells.HOUR)
    | {"d": cells.DAY, "day": cells.DAY, "week": cells.WEEK}
    | {"month": cells.YEAR / 12, "year": cells.YEAR, "yr": cells.YEAR},
    {COUNT: 1, "k": 1e3, "m": 1e6, "b": 1e9, "bn": 1e9},
)
_NUMBER = r"[$€£¥₹]?[+-]?[.,]?\d(?:[\d.,'’ ]*\d)?(?:e[+-]?\d+)?"
_CURRENCY = r"usd|eur|gbp|jpy|chf|cad|aud|nzd|cny|rmb|inr|sek|nok|dkk|pln|brl|mxn|zar|rs\.?|kr\.?|[a-z]{1,2}\$"
_MEASURE = re.compile(rf"({_NUMBER}) ?((?:[^\W\d_]|[°\"'/₽₩₺₪฿])[^\d,;:()]{{0,15}}[23]?)|({_CURRENCY}) ?({_NUMBER})")
_TERM = re.compile(r"(\d{1,9}(?:\.\d+)?) ?([a-z]+|['\"]),? ?")
_SUM = re.compile(rf"(?:{_TERM.pattern}){{2,4}}")


def split_unit(cell: Any) -> tuple[Any, str]:
    """The cell without its unit, and the unit in the singular. A cell with no unit comes back as it is, with ""."""
    if not isinstance(cell, str):
        return cell, ""
    if _SUM.fullmatch(text := cells.tidy(cell)) and (total := _added(_TERM.findall(text))):
        return total
    if not (found := _MEASURE.fullmatch(text)):
        return cell, ""
    return found[1] or found[4], _singular((found[2] or found[3]).rstrip("."))


def _singular(unit: str) -> str:
    return unit.removesuffix("s") if len(unit) > 2 and "/" not in unit else unit


def _added(terms: list[tuple[str, str]]) -> tuple[float, str] | None:
    """The sum of terms such as 1h 30m or 5'11", in the first one's unit."""
    names = [_singular(unit) for _, unit in terms]
    for sizes in _FAMILIES:
        own = ["min" if name == "m" and "min" in sizes else name for name in names]
        if all(name in sizes for name in own):
            total = sum(float(amount) * sizes[name] for (amount, _), name in zip(terms, own, strict=True))
            return total / sizes[own[0]], own[0]
    return None


def conversion(unit: str, into: str) -> float | None:
    """The factor from one unit into another, or None if they measure different things. No unit means `into`."""
    if unit in ("", into):
        return 1.0
    if unit == "m" and into in ("h", "min", "s"):  # As in a column of 1h 30m and 45m.
        unit = "min"
    return next((sizes[unit] / sizes[into] for sizes in _FAMILIES if unit in sizes and into in sizes), None)


def shared_unit(written: Iterable[str]) -> str:
    """The unit that every one of these cells has, if it is a well-known one, and otherwise ""."""
    found = {split_unit(cell)[1] for cell in written}
    unit = found.pop() if len(found) == 1 else ""
    return unit if re.fullmatch(_CURRENCY, unit) or any(unit in sizes for sizes in _FAMILIES[:-1]) else ""


def commonest_unit(column: Iterable[Any]) -> str:
    """The unit in which to read a column, or "" if none of its cells has one."""
    units = Counter(split_unit(cell)[1] for cell in column if cells.tidy(cell) != cells.GAP)
    if "k" in units and len(units.keys() & {"", "m"}) > 0:
        return COUNT
    return next((unit for unit, _ in units.most_common() if unit), "")
