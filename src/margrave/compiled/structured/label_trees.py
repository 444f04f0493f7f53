"""The best set of labels, by max-product messages on a tree of label pairs.

Each example is one row, and has a position for each label. `pairs` lists (parent, child), with every parent before
its children. The weights end with four for each pair: neither, the child alone, the parent alone, and both. Then
comes one for the empty set, which pairs alone could not rule out.
"""

from typing import Any

import numpy as np

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.jit import compiled, inner
from margrave.compiled.structured.parts import blank_planes, put, score_row, unpack
from margrave.compiled.support.interrupts import returns_arrays
from margrave.compiled.support.lanes import PADDING, pointer


@inner
def _best(pairs: Array, tables: Array, gains: Vector, out: Indices) -> float:
    """Write the best set, and return its lead over the empty one. A label's gain comes to count those below it."""
    lead = 0.0
    for pair in range(len(pairs) - 1, -1, -1):
        below = gains[pairs[pair, 1]]
        absent = max(tables[pair, 0], tables[pair, 1] + below)
        gains[pairs[pair, 0]] += max(tables[pair, 2], tables[pair, 3] + below) - absent
        lead += absent - tables[pair, 0]
    out[0] = gains[0] > 0
    for pair in range(len(pairs)):
        side, child = 2 * out[pairs[pair, 0]], pairs[pair, 1]
        out[child] = tables[pair, side + 1] + gains[child] > tables[pair, side]
    return lead + max(gains[0], 0.0)


@inner
def _nearest(pairs: Array, tables: Array, gains: Vector) -> int:
    """After `_best`, make each gain that of the best set with the label over the best without. Returns the top one."""
    top = 0
    for pair in range(len(pairs)):
        table, child = tables[pair], pairs[pair, 1]
        sent = max(table[2], table[3] + gains[child]) - max(table[0], table[1] + gains[child])
        rest = gains[pairs[pair, 0]] - sent
        gains[child] += max(table[1], table[3] + rest) - max(table[0], table[2] + rest)
        top = child if gains[child] > gains[top] else top
    return top


@compiled
def decode(rows: Any, pairs: Array, batch: Indices, weights: Vector, truth: Indices, out: Indices) -> None:
    view, labels, empty = unpack(rows, weights), rows[3], weights[-1]
    tables = weights[len(weights) - 1 - 4 * len(pairs) : -1].reshape(len(pairs), 4)
    scores = np.zeros(labels + PADDING)
    for i in batch:
        own = out[i * labels : (i + 1) * labels]
        score_row(view, i, pointer(scores), 0)
        for k in range(labels if len(truth) else 0):
            scores[k] += 1 - 2 * truth[i * labels + k]
        gains = scores.copy()
        if _best(pairs, tables, gains, own) < empty:
            own[:] = 0
        elif not own.any():
            nearest = _nearest(pairs, tables, gains)
            if gains[nearest] > empty:
                scores[nearest] += 1 - 2 * gains[nearest]
                _best(pairs, tables, scores, own)


@returns_arrays
@compiled
def planes(pairs: Array, starts: Indices, batch: Indices, truth: Indices, decoded: Indices) -> Any:
    ends, parts, amounts, losses = found = blank_planes(starts, batch, 3, 1)
    at = 0
    for plane, i in enumerate(batch):
        for t in range(starts[i], starts[i + 1]):
            change = truth[t] - max(decoded[t], 0)
            if change:
                losses[plane] += 1
                at = put(parts, amounts, at, t, change)
        for pair in range(len(pairs)):
            parent, child, table = starts[i] + pairs[pair, 0], starts[i] + pairs[pair, 1], 4 * (pair - len(pairs)) - 1
            own, other = 2 * truth[parent] + truth[child], 2 * decoded[parent] + decoded[child]
            if own != other:
                at = put(parts, amounts, at, table + own, 1.0)
                if other >= 0:
                    at = put(parts, amounts, at, table + other, -1.0)
        span = slice(starts[i], starts[i + 1])
        change = int(decoded[span].any()) - int(truth[span].any())
        if change:
            at = put(parts, amounts, at, -1, change)
        ends[plane + 1] = at
    return found
