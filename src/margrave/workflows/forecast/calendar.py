"""The even steps that a series' times fall on: of a number, of the clock, or of months, with any closed hours."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

import numpy as np

from margrave.arrays import Array, Indices, Vector
from margrave.workflows.tables.cells import DAY, HOUR, WEEK, YEAR

# A time is on its step when within this share of a step.
NEAR = 0.05
# The commonest distance between times is the step if it is this share of them all.
USUAL = 0.8


@dataclass(frozen=True)
class Calendar:
    """Tick k is at `origin` + k × `step` of a `unit`: "number", or since 1970 "second" or "month".

    Of every `cycle` ticks only those in `open` are steps of the series, as five of seven are for business days.
    """

    unit: str = "number"
    origin: float = 0.0
    step: float = 1.0
    cycle: int = 1
    open: tuple[int, ...] = (0,)
    # For months: the day, where 31 is the last; its time in seconds; and whether it moves off weekends.
    day: int = 1
    clock: float = 0.0
    business: bool = False
    # A zone's name, or its offset in seconds; and whether ticks follow its clock, through daylight saving, or UTC.
    zone: str | float | None = None
    local: bool = True

    def times(self, steps: Indices) -> Array:
        """Numbers, or `datetime64`, or where there is a zone, `datetime` objects."""
        turns, places = np.divmod(steps, len(self.open))
        times = self.origin + self.step * (turns * self.cycle + np.array(self.open)[places])
        if self.unit == "number":
            return times.astype(np.int64) if self.origin % 1 == self.step % 1 == 0 else times
        if self.unit == "month":
            times = self.days_in(times.astype(np.int64).astype("M8[M]")).astype(np.int64) * DAY + self.clock
        moments = np.round(times * 1e6).astype(np.int64).astype("M8[us]")
        if self.zone is None:
            whole_days = self.clock == 0 if self.unit == "month" else self.origin % DAY == self.step % DAY == 0
            return moments.astype("M8[D]") if whole_days else moments
        zone = _zone(self.zone)
        return np.array([one.replace(tzinfo=zone if self.local else UTC).astimezone(zone) for one in moments.tolist()])

    def days_in(self, months: Array) -> Array:
        last = months + np.timedelta64(1, "M") - np.timedelta64(1, "D")
        days = np.minimum(months + np.timedelta64(self.day - 1, "D"), last)
        return np.busday_offset(days, 0, "modifiedfollowing") if self.business else days

    def seasons(self) -> list[float]:
        """The steps in a day, a week and a year, where those are at least two."""
        if self.unit != "second":
            return [12 / self.step] if self.unit == "month" and self.step <= 6 else []
        week = WEEK / self.step * len(self.open) / self.cycle
        days = len({(self.origin + tick * self.step) // DAY % 7 for tick in self.open})
        day = week / (days if self.cycle * self.step == WEEK else 7)
        return [round(period, 4) for period in (day, week, week * YEAR / WEEK) if period >= 2]


def of_numbers(times: Vector, unit: str = "number") -> tuple[Calendar, Indices, int]:
    """For sorted times: the calendar, each one's step on it, and how many are not on their step."""
    gaps = np.diff(times)
    lengths, counts = np.unique(np.round(gaps[gaps > 0], 5 if unit == "second" else 12), return_counts=True)
    step = float(lengths[counts.argmax()])
    if (np.abs(lengths / lengths[0] - np.round(lengths / lengths[0])) < 1e-6).all() and counts[0] >= counts.max() / 2:
        step = float(lengths[0])
    elif counts.max() < USUAL * counts.sum():  # Take the mean length, allowing for steps that were skipped.
        usual = float(np.median(gaps[gaps > 0]))
        step = float(np.ptp(times) / np.round(gaps / usual).sum())
        rounder = (max(round(step / whole), 1) * whole for whole in (DAY, HOUR, 60.0, 1.0))
        step = next((one for one in rounder if abs(one - step) * len(times) < step / 2), step)
    exact = (times - times[0]) / step
    # The first time may itself be off its step.
    exact -= np.median((exact + 0.5) % 1 - 0.5)
    ticks = np.round(exact).astype(np.intp)
    origin = float(np.quantile(times - step * ticks, 0.5, method="lower"))
    return Calendar(unit, origin, step), ticks, int(np.count_nonzero(np.abs(exact - ticks) > NEAR))


def of_dates(seconds: Vector, zone: str | float | None) -> tuple[Calendar, Indices, int]:
    """As `of_numbers`, for seconds since 1970, which are in UTC if there is a `zone`."""
    gaps = np.diff(seconds)
    usual, wall = np.median(gaps[gaps > 0]), seconds
    if isinstance(zone, str) and (usual >= DAY - HOUR or np.ptp(gaps) > 0):
        named = _zone(zone)
        wall = seconds + [datetime.fromtimestamp(one, named).utcoffset() / timedelta(seconds=1) for one in seconds]  # type: ignore[operator]
    elif isinstance(zone, float):
        wall = seconds + zone
    if usual >= DAY - HOUR:
        calendar, steps, uneven = _of_days(wall)
        return replace(calendar, zone=zone), steps, uneven
    calendar, steps, uneven = _closing(*of_numbers(np.maximum.accumulate(wall), "second"))
    if isinstance(zone, str) and calendar.cycle == 1 and len(np.unique(gaps)) <= len(np.unique(np.diff(wall))):
        calendar, steps, uneven = of_numbers(seconds, "second")
        calendar = replace(calendar, local=False)
    return replace(calendar, zone=zone), steps, uneven


def _of_days(wall: Vector) -> tuple[Calendar, Indices, int]:
    """For steps of a day or more, where a time of day, or an hour of daylight saving, does not count."""
    clock = float(wall[-1] % DAY)
    days = np.round((wall - clock) / DAY)
    if (np.abs(wall - clock - days * DAY) > HOUR).any():
        days = wall // DAY
    dates, gaps = days.astype(np.int64).astype("M8[D]"), np.diff(days)
    if np.median(gaps[gaps > 0]) < 28 or not (gaps % 7).any():
        return _closing(*of_numbers(days * DAY + clock, "second"))
    months = dates.astype("M8[M]")
    calendar, _, uneven = of_numbers(months.astype(np.int64).astype(np.float64), "month")
    usual_day = int(np.median((dates - months).astype(np.int64))) + 1
    rules = [
        replace(calendar, step=max(round(calendar.step), 1), day=day, clock=clock, business=business)
        for business in (False, True)
        for day in (31, usual_day)
    ]
    best = max(rules, key=lambda rule: np.count_nonzero(rule.days_in(months) == dates))
    if np.ptp(gaps) == 0 and (best.days_in(months) != dates).any():  # Every 30 days, say.
        return of_numbers(days * DAY + clock, "second")
    return best, np.round((months - months[0]).astype(np.int64) / best.step).astype(np.intp), uneven


def _closing(calendar: Calendar, ticks: Indices, uneven: int) -> tuple[Calendar, Indices, int]:
    """Close the ticks of the week, or else the day, that the series always skips, if they are a seventh or more."""
    for length in WEEK, DAY:
        cycle = length / calendar.step
        if cycle % 1 == 0 and cycle > 1 and ticks[-1] >= 1.5 * cycle:
            used, places = np.unique(ticks % int(cycle), return_inverse=True)
            steps = ticks // int(cycle) * len(used) + places
            if 7 * len(used) <= 6 * cycle and len(ticks) > 0.75 * steps[-1]:
                return replace(calendar, cycle=int(cycle), open=tuple(used.tolist())), steps, uneven
    return calendar, ticks, uneven


def _zone(zone: str | float) -> tzinfo:
    return ZoneInfo(zone) if isinstance(zone, str) else timezone(timedelta(seconds=zone))
