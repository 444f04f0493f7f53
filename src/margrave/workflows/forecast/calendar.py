"""The regular steps that a series' times fall on: of a number, of the clock or of months, with any closed hours."""

from dataclasses import dataclass, replace
from datetime import UTC

import numpy as np

from margrave.arrays import Array, Indices, Vector
from margrave.workflows.forecast.times import Times, Zone, time_zone, utc_offsets
from margrave.workflows.tables.cells import DAY, HOUR, WEEK, YEAR

# A time is on its step if it is within this share of a step from it.
TOLERANCE = 0.05
# A step length, or a rule for the days of a month, is adopted if it explains this share of the times.
MAJORITY = 0.8
EVERY_DAY = "1111111"
WEEKDAYS = "1111100"
ROLLS = ("modifiedfollowing", "modifiedpreceding")
# The ways for a day of the month to move, as `numpy.busday_offset` takes them, each with the days that it may start
# from. It stays; it moves off weekends; or it moves to one weekday, so that 15 is the third such day and 31 the last.
DAY_RULES = (
    (EVERY_DAY, ROLLS[0], range(1, 32)),
    *((WEEKDAYS, roll, range(1, 32)) for roll in ROLLS),
    *((f"{1 << weekday:07b}", ROLLS[0], (1, 8, 15, 22, 31)) for weekday in range(7)),
)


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
    # A month counts as one unit for each of its `days`, where 31 is the last. These move by one of `DAY_RULES`.
    days: tuple[int, ...] = (1,)
    weekmask: str = EVERY_DAY
    roll: str = ROLLS[0]
    # The time of day of those days, in seconds.
    clock: float = 0.0
    zone: Zone = None
    # Whether ticks are even on the zone's clock, through daylight saving, rather than in UTC.
    local: bool = True
    # How far from its step a time may be, as a share of a step. It is wider if the series' own times are uneven.
    tolerance: float = TOLERANCE

    @property
    def dated(self) -> bool:
        return self.unit != "number"

    def times(self, steps: Indices) -> Array:
        """Numbers, or `datetime64`, or where there is a zone, `datetime` objects."""
        times = self._instants(steps)
        if not self.dated:
            return times.astype(np.int64) if self.origin % 1 == self.step % 1 == 0 else times
        moments = np.round(times * 1e6).astype(np.int64).astype("M8[us]")
        if self.zone is None:
            whole_days = self.clock == 0 if self.unit == "month" else self.origin % DAY == self.step % DAY == 0
            return moments.astype("M8[D]") if whole_days else moments
        zone = time_zone(self.zone)
        return np.array([one.replace(tzinfo=zone if self.local else UTC).astimezone(zone) for one in moments.tolist()])

    def _instants(self, steps: Indices) -> Vector:
        """Each step's number, or its seconds since 1970 on the clock that the ticks follow."""
        cycles, places = np.divmod(steps, len(self.open))
        units = self.origin + self.step * (cycles * self.cycle + np.array(self.open)[places])
        if self.unit != "month":
            return units
        months, slots = np.divmod(units.astype(np.int64), len(self.days))
        days = _day_in(months.astype("M8[M]"), np.array(self.days)[slots], self.weekmask, self.roll)
        return days.astype(np.int64) * DAY + self.clock

    def local_seconds(self, steps: Indices) -> Vector:
        """Each step's time on the local clock, in seconds since 1970."""
        instants = self._instants(steps)
        return instants if self.local else instants + utc_offsets(instants, self.zone)

    def locate(self, times: Times) -> tuple[Indices, Vector]:
        """The nearest step to each time, and its distance in steps, which is infinite for a closed hour.

        Where each month has one step, any day of the month is on it.
        """
        if self.local:
            named = isinstance(self.zone, str) and times.zone is not None
            values = times.values + (utc_offsets(times.values, self.zone) if named else times.offsets)
        else:
            values = times.values - (utc_offsets(times.values, self.zone) if times.zone is None else 0.0)
        if self.unit == "month":
            days = ((values + HOUR) // DAY).astype(np.int64).astype("M8[D]")
            months = days.astype("M8[M]")
            slots = _day_in(months[:, None], np.array(self.days), self.weekmask, self.roll)
            values = months.astype(np.int64) * len(self.days) + np.abs(slots - days[:, None]).argmin(axis=1)
        exact = (values - self.origin) / self.step
        cycles, ticks = np.divmod(np.round(exact).astype(np.intp), self.cycle)
        steps = cycles * len(self.open) + np.searchsorted(self.open, ticks)
        return steps, np.where(np.isin(ticks, self.open), np.abs(exact - np.round(exact)), np.inf)

    def clock_shifts(self, offsets: Vector) -> Indices:
        """How many steps the local clock is ahead of the first of these UTC offsets, if the ticks do not follow it."""
        shifts = (offsets - offsets[0]) / self.step
        return np.zeros(len(offsets), np.intp) if self.local or (shifts % 1).any() else shifts.astype(np.intp)

    def steps_ahead(self, steps: Indices, follows_clock: bool) -> tuple[Indices, Indices]:
        """For consecutive future steps: the place of each, from 0, among the steps of the local clock; and for each
        of those places, the position in `steps` that fills it. They differ where the clocks change.
        """
        ahead = np.arange(len(steps))
        if follows_clock and not self.local:
            offsets = utc_offsets(self._instants(np.r_[steps[0] - 1, steps]), self.zone)
            ahead = np.maximum(ahead + self.clock_shifts(offsets)[1:], 0)
        return ahead, np.maximum.accumulate(ahead).searchsorted(np.arange(ahead.max() + 1))

    def seasons(self) -> list[float]:
        """The steps in a day, a week, a month and a year, where those are whole cycles of at least two."""
        if self.unit == "month":
            return [period for period in (len(self.days) / self.step, 12 * len(self.days) / self.step) if period >= 2]
        if not self.dated:
            return []
        week = WEEK / self.step * len(self.open) / self.cycle
        days = len({(self.origin + tick * self.step) // DAY % 7 for tick in self.open})
        day = week / (days if self.cycle * self.step == WEEK else 7)
        return [round(period, 4) for period in (day, week, week * YEAR / WEEK) if period >= 2]


def infer_calendar(times: Times) -> tuple[Calendar, Indices, int]:
    """For sorted times: the calendar, each one's step on it, and how many are not on their step."""
    calendar, steps, uneven = _of_dates(times) if times.dated else _of_numbers(times.values, "number")
    return replace(calendar, zone=times.zone, tolerance=0.5 if uneven else TOLERANCE), steps, uneven


def _of_numbers(times: Vector, unit: str = "second") -> tuple[Calendar, Indices, int]:
    gaps = np.diff(times)
    lengths, counts = np.unique(np.round(gaps[gaps > 0], 5 if unit == "second" else 12), return_counts=True)
    step = float(lengths[counts.argmax()])
    if (np.abs(lengths / lengths[0] - np.round(lengths / lengths[0])) < 1e-6).all() and counts[0] >= counts.max() / 2:
        step = float(lengths[0])
    elif counts.max() < MAJORITY * counts.sum():  # Take the mean length, allowing for steps that were skipped.
        usual = float(np.median(gaps[gaps > 0]))
        step = float(np.ptp(times) / np.round(gaps / usual).sum())
        rounder = (max(round(step / whole), 1) * whole for whole in (DAY, HOUR, 60.0, 1.0))
        step = next((one for one in rounder if abs(one - step) * len(times) < step / 2), step)
    exact = (times - times[0]) / step
    # The first time may itself be off its step.
    exact -= np.median((exact + 0.5) % 1 - 0.5)
    ticks = np.round(exact).astype(np.intp)
    origin = float(np.quantile(times - step * ticks, 0.5, method="lower"))
    return Calendar(unit, origin, step), ticks, int(np.count_nonzero(np.abs(exact - ticks) > TOLERANCE))


def _of_dates(times: Times) -> tuple[Calendar, Indices, int]:
    gaps, wall = np.diff(times.values), times.values + times.offsets
    if np.median(gaps[gaps > 0]) >= DAY - HOUR:
        return _of_days(wall)
    calendar, steps, uneven = _with_closed_ticks(*_of_numbers(np.maximum.accumulate(wall)))
    changing = isinstance(times.zone, str) or np.ptp(times.offsets) > 0
    if changing and calendar.cycle == 1 and len(np.unique(gaps)) <= len(np.unique(np.diff(wall))):
        calendar, steps, uneven = _of_numbers(times.values)
        calendar = replace(calendar, local=False)
    return calendar, steps, uneven


def _of_days(wall: Vector) -> tuple[Calendar, Indices, int]:
    """For steps of a day or more, where a time of day, or an hour of daylight saving, does not count."""
    clock = float(wall[-1] % DAY)
    days = np.round((wall - clock) / DAY)
    if (np.abs(wall - clock - days * DAY) > HOUR).any():
        days = wall // DAY
    gaps = np.diff(np.unique(days))
    in_weeks, fixed = not (gaps % 7).any(), not (gaps % gaps.min()).any()
    per_month = max(round(YEAR / DAY / 12 / np.median(gaps)), 1)
    if per_month <= 3 and not (fixed and in_weeks and per_month > 1):
        dates = days.astype(np.int64).astype("M8[D]")
        rule, explained = _day_rule(np.unique(dates), per_month)
        # Monthly readings may be taken on any day. A fixed step, such as 30 days, gives way only to a perfect rule.
        monthly = np.median(gaps) >= 28 and not in_weeks
        if explained >= (1.0 if fixed and (gaps.min() > 1 or not monthly) else 0.0 if monthly else MAJORITY):
            slots, _ = rule.locate(Times(days * DAY, True, None, np.zeros(len(days))))
            found, _, uneven = _of_numbers(slots.astype(np.float64), "month")
            step = max(round(found.step), 1)
            steps = np.round((slots - slots[0]) / step).astype(np.intp)
            return replace(rule, origin=found.origin, step=step, clock=clock), steps, uneven
    return _with_closed_ticks(*_of_numbers(days * DAY + clock))


def _day_rule(dates: Array, per_month: int) -> tuple[Calendar, float]:
    """The rule that puts `per_month` steps in each month on most of these dates, and the share that it explains."""
    months, first, counts = np.unique(dates.astype("M8[M]"), return_index=True, return_counts=True)
    full = counts == per_month
    months, slots = months[full, None], dates[first[full, None] + np.arange(per_month)]
    rules = []
    for weekmask, roll, starts in DAY_RULES:
        candidates = np.array(starts)[::-1]  # Of equal rules the latest is taken, so that 30 April is a month's end.
        errors = (slots[:, :, None] - _day_in(months, candidates, weekmask, roll)[:, None]).astype(np.int64)
        chosen = np.abs(errors).sum(axis=0).argmin(axis=1)
        hits = np.count_nonzero(errors[:, np.arange(per_month), chosen] == 0)
        rule = Calendar("month", days=tuple(candidates[chosen].tolist()), weekmask=weekmask, roll=roll)
        # The first and the last month may be cut short, but otherwise most dates must be in full months.
        rules.append((rule, hits / max(slots.size, MAJORITY * len(dates) - 2 * (per_month - 1), 1)))
    best = max(rules, key=lambda pair: pair[1])
    return best if best[1] >= MAJORITY else rules[0]


def _day_in(months: Array, days: Array, weekmask: str, roll: str) -> Array:
    last = months + np.timedelta64(1, "M") - np.timedelta64(1, "D")
    dates = np.minimum(months + (days - 1).astype("m8[D]"), last)
    return dates if weekmask == EVERY_DAY else np.busday_offset(dates, 0, roll, weekmask)  # type: ignore[call-overload]


def _with_closed_ticks(calendar: Calendar, ticks: Indices, uneven: int) -> tuple[Calendar, Indices, int]:
    """Close the ticks of the week, or else the day, that the series always skips, if they are a seventh or more."""
    for length in WEEK, DAY:
        cycle = length / calendar.step
        if cycle % 1 == 0 and cycle > 1 and ticks[-1] >= 1.5 * cycle:
            used, places = np.unique(ticks % int(cycle), return_inverse=True)
            steps = ticks // int(cycle) * len(used) + places
            if 7 * len(used) <= 6 * cycle and len(ticks) > 0.75 * steps[-1]:
                return replace(calendar, cycle=int(cycle), open=tuple(used.tolist())), steps, uneven
    return calendar, ticks, uneven
