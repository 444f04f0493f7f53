"""Moves a stream's columns in and out of its archive. `solvers.linear.sgd.archive` explains it."""

from typing import Any

import numpy as np

from margrave.arrays import Array, Indices
from margrave.compiled.jit import compiled, inner
from margrave.compiled.linear.pegasos import POWER
from margrave.compiled.support.lanes import intrinsic
from margrave.compiled.support.row_access import prefetch

_AHEAD = 24  # Columns on their way from memory at once.


@intrinsic
def _ones(typing: Any, word: Any) -> Any:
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
        count += _ones(words[word])
    for entry, j in enumerate(indices):
        place = before[j >> high] + _ones(words[j >> high] & ((one << (j & low)) - one))
        places[entry], columns[place] = place, j
    return int(count)


@inner
def _fetch(archive: Array, columns: Indices, k: int) -> None:
    prefetch(archive, columns[min(k + _AHEAD, len(columns) - 1)] * archive.shape[1])


@compiled
def put(archive: Array, columns: Indices, values: Array, lane: int) -> None:
    """`archive[columns] = values[:, :, lane].T`."""
    for k, column in enumerate(columns):
        _fetch(archive, columns, k)
        for part in range(len(values)):
            archive[column, part] = values[part, k, lane]


@compiled
def recall_notes(notes: Array, columns: Indices, now: tuple[int, int, float], out: Array) -> None:
    """What has become of these columns, which have held only zeros since their notes were taken.

    The rows of `out` are the mean, the variance, the share of the average that dates from before, λt then,
    and λt at the middle of the visits since, as the average weighs them.
    """
    count, visits, penalty = now
    for k, j in enumerate(columns):
        _fetch(notes, columns, k)
        mean, variance, then = notes[j, 0], notes[j, 1], notes[j, 4]
        rows, age = notes[j, 2] / count, notes[j, 3] / visits
        out[0, k], out[1, k] = rows * mean, rows * (variance + (1 - rows) * mean * mean)
        middle = age / 2 + (1 - age) * POWER / (POWER + 1)
        out[2, k], out[3, k], out[4, k] = age**POWER, then, then + middle * (penalty - then)


@compiled
def recall_planes(archive: Array, columns: Indices, since: Array, damping: float, penalty: float, out: Array) -> None:
    """The latest and the averaged weights of these columns, given `recall_notes`. Only the penalty has moved them."""
    for k, j in enumerate(columns):
        _fetch(archive, columns, k)
        out[0, k], out[1, k] = archive[j, 0], archive[j, 1]
    for k in range(len(columns)):  # Apart from the gathering, this fills the registers.
        own = damping * (since[0, k] ** 2 + since[1, k])
        middle = out[0, k] * ((since[3, k] + own) / (since[4, k] + own))
        out[0, k] *= (since[3, k] + own) / (penalty + own)
        out[1, k] += (1 - since[2, k]) * (middle - out[1, k])
