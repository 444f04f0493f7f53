"""Public holidays as drivers, from the `holidays` package."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from margrave.arrays import Array, Indices
from margrave.runtime.messages import parameter
from margrave.workflows.forecast.calendar import Calendar
from margrave.workflows.tables.cells import DAY


@dataclass(frozen=True)
class Holidays:
    """A country's holidays, or with a code such as "US-CA" a region's, and the `names` that fell within a series."""

    code: str
    names: tuple[str, ...]

    @staticmethod
    def learn(code: str, calendar: Calendar, steps: Indices) -> "Holidays":
        if not calendar.dated:
            raise ValueError(f"{parameter('holidays', code)} needs a series with dates. Add them, or leave it out.")
        first, last = _days(calendar, np.array([steps.min(), steps.max() + 1]))
        found = _between(code, first, last)
        return Holidays(code, tuple(sorted({name for day, name in found if first <= day <= last})))

    def columns(self, calendar: Calendar, steps: Indices) -> Array:
        """For each step, the days of each named holiday in it; then those of any holiday in it, just before and after.

        A step that is shorter than a day counts the day that it is in.
        """
        starts, ends = _days(calendar, steps), _days(calendar, steps + 1)
        if calendar.days == (31,):  # A step that is dated at a month's end covers the days before.
            starts, ends = _days(calendar, steps - 1) + 1, starts + 1
        elif calendar.unit == "second" and calendar.step <= DAY:
            ends = starts + 1
        lengths = ends - starts
        found = _between(self.code, (starts - lengths).min(), (ends + lengths).max())

        def count(name: str | None, shift: int = 0) -> Indices:
            days = np.unique([day for day, own in found if name in (None, own)])
            return days.searchsorted(ends + shift * lengths) - days.searchsorted(starts + shift * lengths)

        return np.column_stack([*map(count, self.names), *(count(None, shift) for shift in (0, -1, 1))]).astype(float)


def _days(calendar: Calendar, steps: Indices) -> Indices:
    return (calendar.local_seconds(steps) // DAY).astype(np.intp)


def _between(code: str, first: int, last: int) -> list[tuple[int, str]]:
    """The holidays of the years that hold these days, each as its day since 1970 and its name."""
    years = np.array([first, last], "M8[D]").astype("M8[Y]").astype(int) + 1970
    return [holiday for year in range(years[0], min(years[1], 9998) + 1) for holiday in _of_year(code, year)]


@lru_cache(maxsize=1024)
def _of_year(code: str, year: int) -> list[tuple[int, str]]:
    import holidays

    country, _, region = code.partition("-")
    try:
        # Without a language the names would follow the user's locale, and a saved model would not find them again.
        found = holidays.country_holidays(country.upper(), region or None, years=year, language="en_US")
    except NotImplementedError as error:
        raise ValueError(
            f"{parameter('holidays', code)}, but that is not known: {error}. Give a code such as 'US' or 'DE-BY'."
        ) from None
    return [(int(np.datetime64(day, "D").astype(int)), name) for day in found for name in found.get_list(day)]
