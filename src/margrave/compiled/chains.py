"""Viterbi's algorithm. The weights end with a square table, of each label followed by each other.

As in the other decoders, example `i` has the positions from `starts[i]` to `starts[i + 1]`, a label that differs
from `truth` earns a point unless `truth` is empty, and a negative label has no features.
"""

from typing import Any

import numpy as np

from margrave.arrays import Indices, Vector
from margrave.compiled.jit import compiled, inner
from margrave.compiled.lanes import PADDING, load, maximum, pointer, store, width, zeros
from margrave.compiled.parts import blank_planes, fetch_row, put, score_row, unpack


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
    pitch = (classes + 7) // 8 * 8
    best, table = np.zeros(longest * pitch + PADDING), np.zeros(classes * classes + PADDING)
    for pair in range(classes * classes):
        table[pair] = weights[len(weights) - classes * classes + pair]
    for i in batch:
        first, length = starts[i], starts[i + 1] - starts[i]
        for t in range(length):
            if t + 1 < length:
                fetch_row(view, first + t + 1)
            score_row(view, first + t, pointer(best), t * pitch)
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


@compiled
def planes(classes: int, starts: Indices, batch: Indices, truth: Indices, rival: Indices) -> Any:
    ends, parts, amounts, losses = found = blank_planes(starts, batch, 4, 0)
    at = 0
    for plane, i in enumerate(batch):
        for t in range(starts[i], starts[i + 1]):
            wrong = truth[t] != rival[t]
            losses[plane] += wrong
            for labels, sign in ((truth, 1.0), (rival, -1.0)):
                if wrong and labels[t] >= 0:
                    at = put(parts, amounts, at, t * classes + labels[t], sign)
                if t > starts[i] and (wrong or truth[t - 1] != rival[t - 1]) and labels[t] >= 0:
                    at = put(parts, amounts, at, (labels[t - 1] - classes) * classes + labels[t], sign)
        ends[plane + 1] = at
    return found
