"""Stores a stream's unused columns and brings them up to date. `solvers.linear.sgd.lazy` explains it."""

from typing import Any

import numpy as np

from margrave.arrays import Array, Indices
from margrave.compiled.jit import compiled, inner
from margrave.compiled.linear.pegasos import POWER
from margrave.compiled.support.lanes import intrinsic
from margrave.compiled.support.row_access import prefetch

_AHEAD = 24  # How many columns ahead to prefetch.


@intrinsic
def _popcount(typing: Any, word: Any) -> Any:
    """The number of bits that are set."""
    return word(word), lambda context, builder, signature, values: builder.ctpop(values[0])


@compiled
def renumber(indices: Array, words: Array, before: Array, places: Array, columns: Indices) -> int:
    """`np.unique(indices, return_inverse=True)` into `columns` and `places`, with no sort. Returns their count.

    `words` has a clear bit for each column. `before` is as long.
    """
    one, low, high, count = np.uint64(1), np.uint64(63), np.uint64(6), np.uint64(0)
    for j in indices:
        words[j >> high] |= one << (j & low)
    for word in range(len(words)):
        before[word] = count
        count += _popcount(words[word])
    for entry, j in enumerate(indices):
        place = before[j >> high] + _popcount(words[j >> high] & ((one << (j & low)) - one))
        places[entry], columns[place] = place, j
    return int(count)


@inner
def _fetch(table: Array, columns: Indices, k: int) -> None:
    prefetch(table, columns[min(k + _AHEAD, len(columns) - 1)] * table.shape[1])


@compiled
def put(table: Array, columns: Indices, values: Array, lane: int) -> None:
    """`table[columns] = values[:, :, lane].T`."""
    for k, column in enumerate(columns):
        _fetch(table, columns, k)
        for part in range(len(values)):
            table[column, part] = values[part, k, lane]


@compiled
def catch_up_moments(column_table: Array, columns: Indices, now: tuple[int, int, float], out: Array) -> None:
    """The present state of these columns, which have held only zeros since they were stored.

    The rows of `out` are the mean, the variance, the fraction of the average that dates from before, λt at that time,
    and λt at the middle of the visits since, as the average weighs them.
    """
    count, visits, penalty = now
    for k, j in enumerate(columns):
        _fetch(column_table, columns, k)
        mean, variance, then = column_table[j, 0], column_table[j, 1], column_table[j, 4]
        rows, age = column_table[j, 2] / count, column_table[j, 3] / visits
        out[0, k], out[1, k] = rows * mean, rows * (variance + (1 - rows) * mean * mean)
        middle = age / 2 + (1 - age) * POWER / (POWER + 1)
        out[2, k], out[3, k], out[4, k] = age**POWER, then, then + middle * (penalty - then)


@compiled
def catch_up_planes(table: Array, columns: Indices, since: Array, damping: float, penalty: float, out: Array) -> None:
    """The latest and the averaged weights of these columns, which only the penalty has moved `since`."""
    for k, j in enumerate(columns):
        _fetch(table, columns, k)
        out[0, k], out[1, k] = table[j, 0], table[j, 1]
    for k in range(len(columns)):  # This loop vectorises, as it is apart from the gathering.
        own = damping * (since[0, k] ** 2 + since[1, k])
        middle = out[0, k] * ((since[3, k] + own) / (since[4, k] + own))
        out[0, k] *= (since[3, k] + own) / (penalty + own)
        out[1, k] += (1 - since[2, k]) * (middle - out[1, k])
