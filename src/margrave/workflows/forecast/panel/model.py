"""The model of a whole panel: one for each group of series that share a calendar."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from margrave.arrays import Array, Indices
from margrave.runtime.messages import parameter
from margrave.workflows.forecast.drivers import Drivers
from margrave.workflows.forecast.panel.fitting import GroupFitter
from margrave.workflows.forecast.panel.frame import DriverRows, Panel, failure_report, position_of
from margrave.workflows.forecast.panel.group import GroupModel
from margrave.workflows.forecast.results import Forecast
from margrave.workflows.forecast.times import column_named
from margrave.workflows.tables.notes import warn_of

# About this many steps of all series together are forecast at a time.
BATCH_STEPS = 1 << 15
# The most steps, over all series, that may be forecast.
MAX_STEPS = 200_000_000


@dataclass(frozen=True)
class PanelModel:
    id_name: str
    # The ids of the series that are forecast, in order of appearance. The groups' `positions` index them.
    ids: Array
    groups: list[GroupModel]
    # By id, why each other series was left out.
    failures: dict[Any, str]
    notes: list[str]

    @staticmethod
    def fit(panel: Panel, drivers: Array, season: Any, holidays: str | None, n_jobs: int | None) -> "PanelModel":
        groups = [GroupFitter(group, drivers, season, holidays, n_jobs).fit() for group in panel.groups]
        kept = np.sort(np.concatenate([group.positions for group in groups]))
        groups = [replace(group, positions=kept.searchsorted(group.positions)) for group in groups]
        gaps = sum(int(np.isnan(one.values).sum()) for group in panel.groups for one in group.series)
        note = f"Steps with no value, of which there are {gaps:,}, are filled in and not taken as zero."
        return PanelModel(panel.id_name, panel.ids[kept], groups, panel.failures, [*panel.notes, *[note] * bool(gaps)])

    @property
    def seasons(self) -> tuple[float, ...]:
        return tuple(sorted({season for group in self.groups for season in group.seasons}))

    def future_times(self, horizon: int) -> Array:
        """The times of the next `horizon` steps of each series in turn."""
        if len(self.ids) * horizon > MAX_STEPS:
            raise ValueError(
                f"{len(self.ids):,} series and {parameter('horizon', horizon)} come to over {MAX_STEPS:,} rows. "
                "Lower the horizon, or fit fewer series at a time."
            )
        parts = []
        for group in self.groups:
            ends, end_of = np.unique(group.ends, return_inverse=True)
            times = group.calendar.times((ends[:, None] + np.arange(horizon)).ravel())
            parts.append(times.reshape(-1, horizon)[end_of])
        return np.concatenate(parts)[np.concatenate([group.positions for group in self.groups]).argsort()].ravel()

    def driver_rows(self, drivers: Drivers, horizon: int) -> Indices:
        """The row of `drivers` for each step ahead of each series in turn, or −1 for a series that lacks any."""
        count, has_ids = len(self.ids) * horizon, column_named(self.id_name, drivers.table) is not None
        if drivers.aligned or (drivers.times is None and not has_ids and drivers.table.shape[0] == count):
            return np.arange(count)
        finder = DriverRows(drivers, self.id_name)
        rows, ids, failures = np.full((len(self.ids), horizon), -1), self.ids.tolist(), {}
        for group in self.groups:
            for position, end in zip(group.positions.tolist(), group.ends.tolist(), strict=True):
                try:
                    rows[position] = finder.find(ids[position], group.calendar, end + np.arange(horizon))
                except ValueError as error:
                    failures[ids[position]] = str(error)
        if len(failures) == len(ids):
            raise ValueError(f"No series has its drivers. {failure_report(failures, 1)}")
        if failures:
            warn_of([f"{len(failures):,} series lack drivers, and are forecast as NaN. {failure_report(failures)}"], 4)
        return rows.ravel()

    def forecast(self, horizon: int, level: float, drivers: Array) -> Forecast:
        """`drivers` has a row for each step ahead of each series in turn."""
        times, results = self.future_times(horizon), np.empty((3, len(self.ids), horizon))
        drivers = drivers.reshape(len(self.ids), horizon, drivers.shape[1])
        for group in self.groups:
            for rows in group.batches(max(BATCH_STEPS // horizon, 1)):
                positions = group.positions[rows]
                results[:, positions] = group.forecast(rows, horizon, level, drivers[positions])
        values, lower, upper = results.reshape(3, -1)
        return Forecast(times, values, lower, upper, level, self.ids.repeat(horizon), self.id_name)

    def latest(self, series_id: Any) -> tuple[int, Array, Array]:
        """A series' position among `ids`, and its latest times and values. None is the first series."""
        position = 0 if series_id is None else position_of(series_id, self.ids)
        group = next(group for group in self.groups if position in group.positions)
        row = int(np.flatnonzero(group.positions == position)[0])
        values = group.latest[row, np.argmax(~np.isnan(group.latest[row])) :]
        return position, group.calendar.times(group.ends[row] - len(values) + np.arange(len(values))), values
