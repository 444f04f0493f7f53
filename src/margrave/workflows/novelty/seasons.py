"""What is usual for each column at each hour of each day, so that a row is judged against its own time."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from sklearn.metrics import pairwise_distances_argmin

from margrave.arrays import Array, Indices, Vector
from margrave.workflows.tables.cells import DAY

# The numbers of slots into which a day may be divided, if the rows come that often.
SLOTS = (24, 96)
# The ways to group the days from Monday on: all alike, weekdays and the weekend, and each by itself.
DAY_GROUPS = (np.zeros(7, np.intp), np.arange(7) // 5, np.arange(7))
# A finer profile is adopted if it leaves no more than this share of the squared error on days that it has not seen.
MAX_ERROR_LEFT = 0.9
MIN_DAYS = 3
# A slot's variance is shrunk towards that of all slots with the weight of this many rows.
PRIOR_ROWS = 10
# A time this many seconds before a slot starts is in it, since loggers are seldom exact.
EARLY = 20.0


@dataclass(frozen=True)
class SeasonalProfile:
    """For the number columns at `positions`: their means, and their relative spreads, by weekday, slot and column."""

    positions: Indices
    means: Array
    spreads: Array

    @staticmethod
    def learn(numbers: Array, seconds: Vector) -> tuple["SeasonalProfile | None", Array]:
        """The profile, if any column has one; and `numbers` as the other days' profile would adjust each day's.

        `seconds` are on the local clock, with NaN for a row that has no time.
        """
        timed = np.flatnonzero(~np.isnan(seconds))
        if len(np.unique(seconds[timed] // DAY)) < MIN_DAYS:
            return None, numbers
        per_day = max(round(DAY / np.median(np.diff(np.unique(seconds[timed])))), 1)
        counts = sorted({min(per_day, most) for most in SLOTS})
        days, cells = _cells(seconds[timed], counts[-1])
        weekday, slot = np.divmod(np.arange(7 * counts[-1]), counts[-1])
        values, flat = numbers[timed], np.zeros(len(slot), np.intp)
        # Each candidate groups the cells of the week. Where it has seen no other day, the best so far stands in.
        means, unseen = _group_means(values, flat, cells, days, 0.0, 0.0)
        grouping = np.zeros((len(slot), values.shape[1]), np.intp)
        for groups in (one[weekday] * count + slot * count // counts[-1] for one in DAY_GROUPS for count in counts):
            finer, finer_unseen = _group_means(values, groups, cells, days, means, unseen)
            errors = (np.nansum((values - one) ** 2, axis=0) for one in (finer_unseen, unseen))
            better = next(errors) < MAX_ERROR_LEFT * next(errors) - 1e-18 * np.nansum(values**2, axis=0)
            means[:, better], unseen[:, better] = finer[:, better], finer_unseen[:, better]
            grouping[:, better] = groups[:, None]
        if not len(positions := np.flatnonzero(grouping.any(axis=0))):
            return None, numbers
        residuals = (values - unseen)[:, positions]
        squares = residuals**2 / np.maximum(np.nanmean(residuals**2, axis=0), 1e-300)
        variances = [
            _group_means(own[:, None], grouping[:, at], cells, days, 1.0, 1.0, PRIOR_ROWS)
            for own, at in zip(squares.T, positions, strict=True)
        ]
        spreads, unseen_spreads = (np.sqrt(np.hstack(part)) for part in zip(*variances, strict=True))
        profile = SeasonalProfile(
            positions, *(one.reshape(7, counts[-1], -1) for one in (means[:, positions], spreads))
        )
        held_out = profile.adjust(numbers, seconds)
        held_out[np.ix_(timed, positions)] = profile.means.mean(axis=(0, 1)) + residuals / unseen_spreads
        return profile, held_out

    def adjust(self, numbers: Array, seconds: Vector) -> Array:
        """`numbers` without their season. A row with no time is judged against the time that it is most like."""
        means, spreads = (one.reshape(-1, len(self.positions)) for one in (self.means, self.spreads))
        values, centres = numbers[:, self.positions], means.mean(axis=0)
        cells = _cells(np.nan_to_num(seconds), self.means.shape[1])[1]
        if (untimed := np.isnan(seconds)).any():
            filled, scale = np.where(np.isnan(values), centres, values)[untimed], means.std(axis=0) + 1e-300
            cells[untimed] = pairwise_distances_argmin((filled / scale).clip(-1e100, 1e100), means / scale)
        adjusted = numbers.copy()
        adjusted[:, self.positions] = centres + (values - means[cells]) / spreads[cells]
        return adjusted


def _cells(seconds: Vector, slots: int) -> tuple[Indices, Indices]:
    """Each time's day since 1970, which began on a Thursday, and its slot in the week."""
    days, within = np.divmod(seconds + EARLY, DAY)
    return days.astype(np.intp), ((days + 3) % 7 * slots + within * slots // DAY).astype(np.intp)


def _group_means(
    values: Array,
    groups: Indices,
    cells: Indices,
    days: Indices,
    prior: Array | float,
    unseen_prior: Array | float,
    weight: float = 1e-9,
) -> tuple[Array, Array]:
    """The mean of each cell's group; and for each row, that of its group's rows on other days.

    Each mean also has its prior, with the `weight` of that many rows.
    """
    known = ~np.isnan(values)
    terms, own = np.hstack([np.where(known, values, 0.0), known]), groups[cells]

    def totals(keys: Indices, count: int) -> Array:
        return sparse.csc_array((np.ones(len(keys)), keys, np.arange(len(keys) + 1)), (count, len(keys))) @ terms

    def mean(sums: Array, prior: Array | float) -> Array:
        total, count = np.split(sums, 2, axis=1)
        return (
            (total + weight * prior) / (count + weight)
            if weight >= 1
            else np.where(count > 0, total / np.maximum(count, 1), prior)
        )

    pairs, pair_of = np.unique((days - days.min()) * len(groups) + own, return_inverse=True)
    by_group = totals(own, len(groups))
    return mean(by_group[groups], prior), mean(by_group[own] - totals(pair_of, len(pairs))[pair_of], unseen_prior)
