"""Summaries of columns of numbers. Each column is a row of `ordered`, sorted, with its gaps last as NaN."""

from math import inf, isnan, log, nan, sqrt

import numpy as np

from margrave.arrays import Array, Vector
from margrave.compiled.jit import compiled, compiled_sums, inner

# Values that differ by under this share of their size are the same.
SAME = 1e-6
# A value is on a grid if it is within this share of a grain from it.
ON_GRID = 1e-3


@compiled_sums
def fill_moments(ordered: Array, counts: Vector, means: Vector, spreads: Vector) -> None:
    """The number, mean and standard deviation of each column's values."""
    for at in range(len(ordered)):
        values, count, total, squares = ordered[at], ordered.shape[1], 0.0, 0.0
        while count and isnan(values[count - 1]):
            count -= 1
        # Squares of the raw values could overflow.
        size = max(-values[0], values[count - 1], 1e-300) if count else 1.0
        for place in range(count):
            total += values[place] / size
        mean = total / max(count, 1)
        for place in range(count):
            squares += (values[place] / size - mean) ** 2
        counts[at], means[at], spreads[at] = count, size * mean, size * sqrt(squares / max(count - 1, 1))


@compiled
def fill_quantiles(ordered: Array, counts: Vector, levels: Vector, out: Array, usual: Vector, commons: Vector) -> None:
    """The quantiles at `levels`, whose middle one is the median; their `usual` distance from it; and the median
    again in `commons` if most of the values, and more than four, are equal to it.
    """
    for at in range(len(ordered)):
        values, count, equal = ordered[at], int(counts[at]), 0
        for level in range(len(levels)):
            out[at, level] = values[int(np.rint(levels[level] * (count - 1)))] if count else 0.0
        for place in range(count):
            equal += values[place] == out[at, len(levels) // 2]
        usual[at] = _usual_distance(out[at])
        commons[at] = out[at, len(levels) // 2] if equal > max(count / 2, 4) else nan


@inner
def _usual_distance(quantiles: Vector) -> float:
    """The median distance of the quantiles that differ from the median. Unlike the spread, outliers leave it be."""
    median, usual = quantiles[len(quantiles) // 2], inf
    for candidate in quantiles:
        balance = 0
        for other in quantiles:
            if abs(other - median) > SAME * abs(other):
                balance += 1 if abs(other - median) <= abs(candidate - median) else -1
        if balance > 0:
            usual = min(usual, abs(candidate - median))
    return usual


@compiled
def fill_below(ordered: Array, counts: Vector, edges: Array, out: Array) -> None:
    """The share of each column's values that are less than each of its rising `edges`."""
    for at in range(len(ordered)):
        place = 0
        for edge in range(edges.shape[1]):
            while place < counts[at] and ordered[at, place] < edges[at, edge]:
                place += 1
            out[at, edge] = place / max(counts[at], 1.0)


@compiled
def fill_others(ordered: Array, commons: Vector, steps: Vector, others: Array, grains: Vector) -> None:
    """Of the distances from each common value that are not zero: their share of the rows, the mean and the standard
    deviation of their logarithm, and their greatest common divisor, or NaN if they have none.
    """
    for at in range(len(ordered)):
        count, total, squares, grain, last, logarithm = 0, 0.0, 0.0, nan, 0.0, 0.0
        least = SAME * (steps[at] + abs(commons[at]))
        for place in range(0 if isnan(commons[at]) else ordered.shape[1]):
            distance = abs(ordered[at, place] - commons[at])
            if distance > least:
                if distance != last:
                    last, logarithm = distance, log(distance)
                    grain = _divisor(grain if count else distance, distance)
                count, total, squares = count + 1, total + logarithm, squares + logarithm**2
        mean = total / max(count, 1)
        others[at, 0], others[at, 1], grains[at] = count / ordered.shape[1], mean, grain
        others[at, 2] = sqrt(max(squares / max(count, 1) - mean**2, 0.0))


@inner
def _divisor(grain: float, distance: float) -> float:
    """Euclid's algorithm. The answer is measured again on the larger number, as each step magnifies rounding."""
    largest, large, small = max(grain, distance), distance, grain
    while small > SAME * largest:
        rest = abs(large - small * np.rint(large / small))
        if rest < ON_GRID * min(small, large):
            return largest / np.rint(largest / small)
        large, small = small, rest
    return nan
