"""Viterbi's algorithm. The weights end with a table whose columns are the labels. It has a row for each label that may
come before, then one for the first position and one for the last. A sequence of one position uses none of it.

As in the other decoders, example `i` has the positions from `starts[i]` to `starts[i + 1]`, a label that differs
from `truth` gains 1 unless `truth` is empty, and a negative label has no features.
"""

from typing import Any

import numpy as np

from margrave.arrays import Indices, Vector
from margrave.compiled.jit import compiled, inner
from margrave.compiled.structured.parts import blank_planes, fetch_row, put, score_row, unpack
from margrave.compiled.support.interrupts import returns_arrays
from margrave.compiled.support.lanes import PADDING, load, maximum, pointer, store, width, zeros

# The value of the table's features. At 1, its few weights would be held back as much as those of a row's many features.
LINK = 3.0


@inner
def _extend(best: Any, here: int, before: int, table: Any, classes: int) -> None:
    """Add to each label's score that of the best path that leads to it."""
    blank = zeros(best, (0,))
    for k in range(0, classes, width(blank)):
        top = load(table, k, blank) + best[before]
        for last in range(1, classes):
            top = maximum(top, load(table, last * classes + k, blank) + best[before + last])
        store(best, here + k, load(best, here + k, blank) + top)


@compiled
def decode(rows: Any, starts: Indices, batch: Indices, weights: Vector, truth: Indices, out: Indices) -> None:
    view, classes, longest = unpack(rows, weights), rows[3], 0
    for i in batch:
        longest = max(longest, starts[i + 1] - starts[i])
    pitch, links = (classes + 7) // 8 * 8, (classes + 2) * classes
    best, table = np.zeros(longest * pitch + PADDING), np.zeros(links + PADDING)
    for link in range(links):
        table[link] = LINK * weights[len(weights) - links + link]
    for i in batch:
        first, length = starts[i], starts[i + 1] - starts[i]
        for t in range(length):
            if t + 1 < length:
                fetch_row(view, first + t + 1)
            score_row(view, first + t, pointer(best), t * pitch)
        for k in range(classes if length > 1 else 0):
            best[k] += table[classes * classes + k]
            best[(length - 1) * pitch + k] += table[links - classes + k]
        for t in range(length):
            if len(truth):
                best[t * pitch + truth[first + t]] -= 1.0
            if t:
                _extend(pointer(best), t * pitch, (t - 1) * pitch, pointer(table), classes)
        following = -1
        for t in range(length - 1, -1, -1):
            top, choice = -np.inf, 0
            for k in range(classes):
                score = best[t * pitch + k] + (table[k * classes + following] if following >= 0 else 0.0)
                if score > top:
                    top, choice = score, k
            out[first + t] = following = choice


@returns_arrays
@compiled
def planes(classes: int, starts: Indices, batch: Indices, truth: Indices, decoded: Indices) -> Any:
    ends, parts, amounts, losses = found = blank_planes(starts, batch, 4, 2)
    at = 0
    for plane, i in enumerate(batch):
        first, last = starts[i], starts[i + 1] - 1
        for t in range(first, last + 1):
            wrong = truth[t] != decoded[t]
            losses[plane] += wrong
            for labels, sign in ((truth, 1.0), (decoded, -1.0)):
                if labels[t] < 0:
                    continue
                if wrong:
                    at = put(parts, amounts, at, t * classes + labels[t], sign)
                if wrong and first != last:
                    at = put(parts, amounts, at, labels[t] - 2 * classes, LINK * sign) if t == first else at
                    at = put(parts, amounts, at, labels[t] - classes, LINK * sign) if t == last else at
                if t > first and (wrong or truth[t - 1] != decoded[t - 1]):
                    at = put(parts, amounts, at, (labels[t - 1] - classes - 2) * classes + labels[t], LINK * sign)
        ends[plane + 1] = at
    return found
