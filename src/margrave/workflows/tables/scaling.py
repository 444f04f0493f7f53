"""Putting a table's numbers and dates on one scale, on which no value can outweigh the other columns."""

from dataclasses import dataclass
from functools import cached_property
from math import sqrt

import numpy as np
from scipy import sparse

from margrave.arrays import Array, Indices, Rows, Vector
from margrave.workflows.tables import gap_codes
from margrave.workflows.tables.cycles import DATE_WIDTH, worth_encoding
from margrave.workflows.tables.schema import Readings

# A column is heavy-tailed past this kurtosis. A normal one has 3, and an exponential one 9.
HEAVY_KURTOSIS = 10.0
# Numbers are clipped this share of their training range beyond it. More lets a linear trend run on further, and
# lets an extreme value take a row further from all the training rows. Times are clipped at the range itself.
EXTRAPOLATION = 0.25
# A training value is an outlier, and no part of the range, this many times the range of the inner 98% beyond those.
OUTLIER_DISTANCE = 20.0
# Without clipping, standardised values are still held within this, so that they cannot overflow the kernel.
MAX_STANDARDISED = 1e6


@dataclass(frozen=True)
class Scaling:
    """Fills the gaps in numbers with the median, standardises them, clips them, and adds flags for the gaps.

    The `asinh_columns` first become asinh((x − fill) / knee): linear near the median, and logarithmic far from it.
    """

    fills: Vector
    flagged: Indices
    asinh_columns: Indices
    knees: Vector
    centres: Vector
    # Zero for a column that is constant in the training rows.
    factors: Vector
    # The bounds on each standardised column of a dense table.
    lows: Vector
    highs: Vector
    # The columns that took two values.
    binary: Indices
    # The columns that are left out: the cycles of a date that the training rows do not cover.
    omitted: Indices

    @staticmethod
    def learn(readings: Readings, asinh: bool, clip: bool = True) -> "Scaling":
        """`asinh` transforms the heavy-tailed columns. `clip` bounds every column near its training range."""
        numbers, none = readings.numbers, np.empty(0, np.intp)
        if sparse.issparse(numbers):  # Centring would fill the matrix, and small values are likely scaled already.
            largest, zeros, empty = np.ones(numbers.shape[1]), np.zeros(numbers.shape[1]), np.empty(0)
            np.maximum.at(largest, numbers.indices, np.abs(numbers.data))
            return Scaling(zeros, none, none, empty, zeros, 1 / largest, empty, empty, none, none)
        is_time, is_cycle, omitted = _time_columns(readings)
        offsets, fills, gaps = _sorted_offsets(numbers)
        low, high = offsets.min(axis=1), offsets.max(axis=1)
        varies = high - low > 1e-13 * np.abs(fills)
        binary = varies & ((offsets == low[:, None]) | (offsets == high[:, None]) | gaps).all(axis=1)
        heavy = np.flatnonzero(varies & ~binary & ~is_cycle)
        heavy = heavy[is_time[heavy] | (_kurtosis(offsets[heavy]) > HEAVY_KURTOSIS)]
        transformed = heavy[~is_time[heavy]] if asinh else none
        knees = np.array([np.median(np.abs(column[column != 0])) for column in offsets[transformed]])
        offsets[transformed] = np.arcsinh(offsets[transformed] / knees[:, None])
        for at in heavy if clip else ():
            low[at], high[at] = range_without_outliers(offsets[at])
        margin = np.where(is_time | is_cycle, 0.0, EXTRAPOLATION) * (high - low)
        if clip:
            offsets[heavy] = offsets[heavy].clip((low - margin)[heavy, None], (high + margin)[heavy, None])
        centres, deviations = _moments(offsets)
        # Standardising would blow up a rare flag. Two values are put as far apart as two categories are.
        factors = 1 / np.where(varies, np.where(binary, (high - low) / sqrt(2), deviations), np.inf)
        widest = np.full(len(fills), MAX_STANDARDISED)
        lows, highs = (np.array([low - margin, high + margin]) - centres) * factors if clip else (-widest, widest)
        flagged = np.flatnonzero(gaps[:, -1] & ~is_cycle)
        return Scaling(fills, flagged, transformed, knees, centres, factors, lows, highs, binary.nonzero()[0], omitted)

    @property
    def width(self) -> int:
        """The number of columns that `apply` returns."""
        return len(self.fills) - len(self.omitted) + len(self.flagged)

    @cached_property
    def training_range(self) -> tuple[Vector, Vector]:
        """Each number column's least and greatest training value, outliers aside. Without clipping, it has no end."""
        margin = (self.highs - self.lows) * EXTRAPOLATION / (1 + 2 * EXTRAPOLATION)
        bounds = np.array([self.lows + margin, self.highs - margin])
        offsets = bounds / np.where(self.factors > 0, self.factors, np.inf) + self.centres
        with np.errstate(over="ignore"):
            offsets[:, self.asinh_columns] = np.sinh(offsets[:, self.asinh_columns]) * self.knees
        bounded = self.highs < MAX_STANDARDISED
        return np.where(bounded, offsets[0] + self.fills, -np.inf), np.where(bounded, offsets[1] + self.fills, np.inf)

    @cached_property
    def code_bounds(self) -> tuple[Vector, Vector]:
        """For each column, the values beyond which one of `gap_codes.UNSEEN_CODES` stands for a gap."""
        low, high = self.training_range
        extent = high - low
        never_negative = low > -1e-9 * extent
        below = np.where(never_negative, 0.0, low - gap_codes.MIN_DISTANCE * extent)
        return below, high + gap_codes.FAR_DISTANCE * extent

    def apply(self, numbers: Rows) -> Rows:
        if sparse.issparse(numbers):
            entries = numbers.data * self.factors[numbers.indices], numbers.indices, numbers.indptr
            return sparse.csr_array(entries, shape=numbers.shape)
        offsets, gaps = numbers - self.fills, np.isnan(numbers)
        offsets[gaps] = 0.0
        if len(self.asinh_columns):
            offsets[:, self.asinh_columns] = np.arcsinh(offsets[:, self.asinh_columns] / self.knees)
        offsets -= self.centres
        offsets *= self.factors
        scaled = np.minimum(np.maximum(offsets, self.lows, out=offsets), self.highs, out=offsets)
        if len(self.omitted):
            scaled = np.ascontiguousarray(np.delete(scaled, self.omitted, axis=1))
        return np.hstack([scaled, gaps[:, self.flagged]]) if len(self.flagged) else scaled


def _time_columns(readings: Readings) -> tuple[Array, Array, Indices]:
    """Masks of the times and of the cycles among the numbers, and the positions of the cycles to leave out."""
    is_time, is_cycle, omitted = np.zeros((3, readings.numbers.shape[1]), bool)
    is_time[[*readings.years, *readings.dates]] = True
    for start in readings.dates:
        date = slice(start, start + DATE_WIDTH)
        is_cycle[date], omitted[date] = ~is_time[date], ~worth_encoding(readings.numbers[:, date])
    return is_time, is_cycle, np.flatnonzero(omitted)


def _sorted_offsets(numbers: Array) -> tuple[Array, Vector, Array]:
    """A row for each column, with its sorted offsets from its median and then 0 for each gap; the medians; the gaps."""
    offsets = np.array(numbers.T, order="C")
    offsets.sort()
    gaps, every = np.isnan(offsets), np.arange(len(offsets))
    counts = len(numbers) - np.count_nonzero(gaps, axis=1)
    medians = np.where(counts > 0, (offsets[every, (counts - 1) // 2] + offsets[every, counts // 2]) / 2, 0.0)
    offsets -= medians[:, None]
    offsets[gaps] = 0.0
    return offsets, medians, gaps


def range_without_outliers(offsets: Vector) -> tuple[float, float]:
    """Distinct values are counted rather than rows, so that a column of mostly zeros still has an inner range."""
    values = np.unique(offsets)
    trimmed = len(values) // 100 + 1
    low, high = min(values[trimmed], 0.0), max(values[-1 - trimmed], 0.0)
    if high > low:
        fence = OUTLIER_DISTANCE * (high - low)
        values = values[(values >= low - fence) & (values <= high + fence)]
    return values[0], values[-1]


def _moments(columns: Array) -> tuple[Vector, Vector]:
    """The mean and the standard deviation of each, without overflow."""
    centres = columns.mean(axis=1)
    apart = columns - centres[:, None]
    sizes = np.maximum(np.maximum(apart.max(axis=1), -apart.min(axis=1)), 1e-300)
    apart /= sizes[:, None]
    return centres, sizes * np.sqrt(np.einsum("cn,cn->c", apart, apart) / columns.shape[1])


def _kurtosis(columns: Array) -> Vector:
    centres, deviations = _moments(columns)
    return np.square(np.square((columns - centres[:, None]) / deviations[:, None])).mean(axis=1)
