"""The model of one series: a weighted ensemble of autoregressive SVRs, and the errors behind its intervals."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from margrave.arrays import Array, Indices, Vector
from margrave.runtime.messages import listed
from margrave.workflows.forecast.autoregression import Autoregression, Observations
from margrave.workflows.forecast.calendar import Calendar
from margrave.workflows.forecast.drivers import Drivers
from margrave.workflows.forecast.history import History, interpolate_rows
from margrave.workflows.forecast.holidays import Holidays
from margrave.workflows.forecast.intervals import ForecastErrors, error_floor, extended
from margrave.workflows.forecast.preprocessing import (
    BoxCox,
    Outlier,
    clock_order,
    ends_in_burst,
    fill_gaps,
    level_uncertainty,
    remove_outliers,
)
from margrave.workflows.forecast.results import Forecast
from margrave.workflows.forecast.seasons import MIN_CYCLES, candidate_seasons, usable_seasons
from margrave.workflows.forecast.selection import RollingValidation

# A long series is fitted on its latest steps: enough to have `LATEST_STEPS`, `LATEST_CYCLES` of each season, and
# `LATEST_VALUES` that are not gaps.
LATEST_STEPS = 20_000
LATEST_CYCLES = 5
LATEST_VALUES = 100
# How the noise grows with the level is measured on blocks of a season, but of at least this many steps.
MIN_BLOCK = 8

OUTLIER_NOTES = {
    "spike": "The value at {} is far from its neighbours, and is taken for a one-off outlier.",
    "shift": "The level changes at {} as never before, and is taken to stay changed.",
}


@dataclass(frozen=True)
class SeriesModel:
    calendar: Calendar
    seasons: tuple[float, ...]
    # The user's values from the step `start` on, with NaN for gaps.
    start: int
    values: Vector
    # The same as the SVRs see them: without outliers and, if `follows_clock`, on the steps of the local clock.
    cleaned: Vector
    follows_clock: bool
    # A row for each of `cleaned`: the encoded drivers, and then the columns of any `holidays`.
    drivers: Array
    holidays: Holidays | None
    scale: BoxCox
    members: list[Autoregression]
    weights: Array
    errors: ForecastErrors
    # How far intervals are extended, up or down, for an outlier at the series' end.
    level_uncertainty: float
    # Whether the series ends in a burst, which nothing earlier says how to extrapolate, so forecasts stay in its range.
    bounded: bool
    notes: list[str]

    @staticmethod
    def fit(history: History, drivers: Array, season: Any, holidays: str | None, n_jobs: int | None) -> "SeriesModel":
        """`drivers` has a row for each of the history's rows."""
        calendar, known = history.calendar, np.flatnonzero(~np.isnan(history.values))
        seasons = _seasons(season, calendar, history.values[known[0] : known[-1] + 1])
        start = first_step(known, seasons)
        values, steps = history.values[start:].copy(), np.arange(start, len(history.values))
        drivers = interpolate_rows(drivers, history.steps, len(history.values))[start:]
        if observed_holidays := holidays and Holidays.learn(holidays, calendar, steps):
            drivers = np.hstack([drivers, observed_holidays.columns(calendar, steps)])
        cleaned, outliers = remove_outliers(values, seasons, drivers)
        notes = [*history.notes, *_notes(values, outliers, calendar, start)]
        if (order := clock_order(cleaned, history.shifts[start:], calendar.step)) is not None:
            cleaned, drivers = cleaned[order], drivers[order]
        scale = BoxCox.learn(cleaned[~np.isnan(cleaned)], max(round(min(seasons, default=0)), MIN_BLOCK))
        observed = _observations(scale.apply(cleaned), seasons, drivers)
        validation = RollingValidation.of(observed, seasons, n_jobs)
        members, weights, errors = validation.run()
        integrated = float(weights[:, -1] @ [bool(member.form.differences) for member in members])
        count, floor = int(np.ptp(validation.cuts)), error_floor(observed.values, seasons)
        return SeriesModel(
            calendar=calendar,
            seasons=seasons,
            start=start,
            values=values,
            cleaned=cleaned,
            follows_clock=order is not None,
            drivers=drivers,
            holidays=observed_holidays or None,
            scale=scale,
            members=members,
            weights=weights,
            errors=ForecastErrors.of(errors, count, integrated, floor),
            level_uncertainty=level_uncertainty(outliers, values),
            bounded=not drivers.size and ends_in_burst(cleaned),
            notes=notes,
        )

    def future_steps(self, horizon: int) -> Indices:
        return self.start + len(self.values) + np.arange(horizon)

    def future_times(self, horizon: int) -> Array:
        return self.calendar.times(self.future_steps(horizon))

    def driver_rows(self, drivers: Drivers, horizon: int) -> Indices:
        """The row of `drivers` for each step ahead. If the series has no times, theirs still give their order."""
        if drivers.times is None or drivers.times.dated == self.calendar.dated:
            return drivers.rows_for(self.calendar, self.future_steps(horizon), "the horizon is {} steps")
        return drivers.times.values.argsort(kind="stable")[self.driver_rows(Drivers(drivers.table), horizon)]

    def forecast(self, horizon: int, level: float, drivers: Array) -> Forecast:
        """`drivers` has a row for each step ahead."""
        steps = self.future_steps(horizon)
        if self.holidays:
            drivers = np.hstack([drivers, self.holidays.columns(self.calendar, steps)])
        ahead, rows = self.calendar.steps_ahead(steps, self.follows_clock)
        drivers = np.vstack([self.drivers, drivers[rows]])
        observed = _observations(self.scale.apply(self.cleaned), self.seasons, drivers)
        # Gaps at the end of the series are forecast across.
        origin, gap = len(observed.values), len(self.cleaned) - len(observed.values)
        count, wanted = gap + len(rows), gap + ahead
        paths = [member.paths(observed, np.array([origin]), count)[0] for member in self.members]
        centres = (self.weights.take(np.arange(count), axis=1, mode="clip") * paths).sum(axis=0)[wanted]
        values = self.scale.mean(centres, self.errors.noise)
        lower, upper = self.scale.undo(centres + np.array([[-1], [1]]) * self.errors.half_widths(count, level)[wanted])
        if self.bounded:
            least, most = np.nanmin(self.values), np.nanmax(self.values)
            values = values.clip(least, most)
            lower, upper = np.clip([lower, upper], 2 * least - most, 2 * most - least)
        lower, upper = extended(lower, values, upper, self.level_uncertainty, bool(np.nanmin(self.values) >= 0))
        return Forecast(self.calendar.times(steps), values, lower, upper, level)


def _seasons(season: Any, calendar: Calendar, values: Vector) -> tuple[float, ...]:
    candidates = candidate_seasons(season, calendar, values)
    usable = usable_seasons(candidates, len(values))
    if season is not None and len(usable) < len(candidates):
        warnings.warn(
            f"The series has {len(values)} steps, under {MIN_CYCLES} cycles of the season "
            f"{listed(candidates[len(usable) :])}, which is left out. It needs a longer series.",
            stacklevel=4,
        )
    return usable


def first_step(known: Indices, seasons: tuple[float, ...]) -> int:
    """Which of the `known` steps a fit begins with."""
    first = known.searchsorted(known[-1] - max(LATEST_STEPS, LATEST_CYCLES * max(seasons, default=0)))
    return int(known[min(first, max(len(known) - LATEST_VALUES, 0))])


def _observations(scaled: Vector, seasons: tuple[float, ...], drivers: Array) -> Observations:
    """The series up to its last value."""
    known = ~np.isnan(scaled)
    end = len(known) - int(known[::-1].argmax())
    season = max((one for one in seasons if 3 * one <= end and one % 1 == 0), default=0) or min(seasons, default=1)
    return Observations(fill_gaps(scaled[:end], round(season)), known[:end], drivers)


def _notes(values: Vector, outliers: list[Outlier], calendar: Calendar, start: int) -> list[str]:
    times = calendar.times(start + np.array([one.step for one in outliers], int))
    notes = [OUTLIER_NOTES[one.kind].format(time) for one, time in zip(outliers, times, strict=True)]
    if gaps := np.count_nonzero(np.isnan(values)):
        notes.append(f"{gaps:,} of {len(values):,} steps have no value. They are filled in for use as lags only.")
    return notes
