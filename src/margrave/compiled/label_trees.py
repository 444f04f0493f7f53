"""The best set of labels, by max-product messages on a tree of label pairs.

Each example is one row, and has a position for each label. `pairs` lists (parent, child), with every parent before
its children. The weights end with four for each pair: neither, the child alone, the parent alone, and both.
"""

from typing import Any

import numpy as np

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.jit import compiled
from margrave.compiled.lanes import PADDING, pointer
from margrave.compiled.parts import blank_planes, put, score_row, unpack


@compiled
def decode(rows: Any, pairs: Array, batch: Indices, weights: Vector, truth: Indices, out: Indices) -> None:
    view, labels, tables = unpack(rows, weights), rows[3], len(weights) - 4 * len(pairs)
    gains = np.zeros(labels + PADDING)  # What a label and those below it gain from its being present.
    for i in batch:
        first = i * labels
        score_row(view, i, pointer(gains), 0)
        for k in range(labels if len(truth) else 0):
            gains[k] += 1 - 2 * truth[first + k]
        for pair in range(len(pairs) - 1, -1, -1):
            at, below = tables + 4 * pair, gains[pairs[pair, 1]]
            present = max(weights[at + 2], weights[at + 3] + below)
            gains[pairs[pair, 0]] += present - max(weights[at], weights[at + 1] + below)
        out[first] = gains[0] > 0
        for pair in range(len(pairs)):
            at, child = tables + 4 * pair + 2 * out[first + pairs[pair, 0]], pairs[pair, 1]
            out[first + child] = weights[at + 1] + gains[child] > weights[at]


@compiled
def planes(pairs: Array, starts: Indices, batch: Indices, truth: Indices, rival: Indices) -> Any:
    ends, parts, amounts, losses = found = blank_planes(starts, batch, 3, 0)
    at = 0
    for plane, i in enumerate(batch):
        for t in range(starts[i], starts[i + 1]):
            change = truth[t] - max(rival[t], 0)
            if change:
                losses[plane] += 1
                at = put(parts, amounts, at, t, change)
        for pair in range(len(pairs)):
            parent, child, table = starts[i] + pairs[pair, 0], starts[i] + pairs[pair, 1], 4 * (pair - len(pairs))
            own, other = 2 * truth[parent] + truth[child], 2 * rival[parent] + rival[child]
            if own != other:
                at = put(parts, amounts, at, table + own, 1.0)
                if other >= 0:
                    at = put(parts, amounts, at, table + other, -1.0)
        ends[plane + 1] = at
    return found
