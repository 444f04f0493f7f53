"""Fields that the forecasters of one series and of many share."""

from typing import Any

import numpy as np

from margrave.io.saved.record import Record, fields_of
from margrave.workflows.forecast.calendar import DAY_RULES, ROLLS, Calendar
from margrave.workflows.forecast.holidays import Holidays
from margrave.workflows.forecast.intervals import LEVELS, ForecastErrors


def write_calendar(calendar: Calendar) -> dict[str, Any]:
    fields = fields_of(calendar, "unit origin step cycle weekmask roll clock zone local tolerance")
    return fields | {"open": np.array(calendar.open), "days": np.array(calendar.days)}


def write_holidays(holidays: Holidays | None) -> dict[str, Any] | None:
    return None if holidays is None else {"code": holidays.code, "names": list(holidays.names)}


def write_errors(errors: ForecastErrors) -> dict[str, Any]:
    return fields_of(errors, "sizes growth tails count optimism")


def read_errors(record: Record) -> ForecastErrors:
    record.check(len(sizes := record.floats("sizes", None)), "sizes", "filled")
    tails = record.floats("tails", len(LEVELS))
    return ForecastErrors(sizes, record.number("growth"), tails, record.count("count"), record.number("optimism"))


def read_holidays(record: Record) -> Holidays | None:
    if "holidays" not in record:
        return None
    holidays = record.record("holidays")
    return Holidays(holidays.text("code"), tuple(holidays.texts("names")))


def read_seasons(record: Record) -> tuple[float, ...]:
    record.check(((seasons := record.floats("seasons", None)) >= 2).all(), "seasons", "each at least 2")
    return tuple(seasons.tolist())


def read_calendar(record: Record) -> Calendar:
    cycle = record.count("cycle", 1)
    record.check(len(ticks := record.indices("open", None, below=cycle)), "open", "filled")
    record.check(len(days := record.indices("days", None, below=32)), "days", "filled")
    return Calendar(
        unit=record.text("unit", "number", "second", "month"),
        origin=record.number("origin"),
        step=record.number("step"),
        cycle=cycle,
        open=tuple(ticks.tolist()),
        days=tuple(days.tolist()),
        weekmask=record.text("weekmask", *(rule[0] for rule in DAY_RULES)),
        roll=record.text("roll", *ROLLS),
        clock=record.number("clock"),
        zone=record.value("zone", str, float, type(None)),
        local=record.flag("local"),
        tolerance=record.number("tolerance"),
    )
