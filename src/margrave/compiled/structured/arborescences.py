"""The best dependency tree with one root, by Chu, Liu and Edmonds's contractions in quadratic time.

A sentence of n words has n(n + 1) rows from `arcs[i]` on: for each word, its arcs from the root and from each word.
"""

from typing import Any

import numpy as np

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.jit import compiled, inner
from margrave.compiled.structured.parts import blank_planes, dot_part, put, unpack
from margrave.compiled.support.interrupts import returns_arrays


@inner
def _contract(scores: Array, targets: Array, heads: Indices, outer: Indices, n: int) -> int:
    """Follow the best arcs backwards, merging each cycle into a new group, until one group holds every word.

    Only that group may take an arc from the root, so just one word does (Gabow and Tarjan, 1984). `scores[g, h]` is
    the best arc from `h` into group `g`, and it ends on the word `targets[g, h]`. Returns the last group.
    """
    group, path = np.arange(-1, n), np.zeros(n + 1, np.intp)
    depth, last = 0, n - 1
    while True:
        current, head = path[depth], 0
        for h in range(1, n + 1):
            if group[h] != current and (head == 0 or scores[current, h] > scores[current, head]):
                head = h
        heads[current] = head
        if head == 0:
            return current
        if heads[group[head]] < 0:
            depth += 1
            path[depth] = group[head]
            continue
        last, member = last + 1, -1
        while member != group[head]:
            member, depth = path[depth], depth - 1
            outer[member] = last
            for h in range(n + 1):
                gain = scores[member, h] - scores[member, heads[member]]
                if member == current or gain > scores[last, h]:
                    scores[last, h], targets[last, h] = gain, targets[member, h]
        for h in range(1, n + 1):
            if outer[group[h]] == last:
                group[h] = last
        depth += 1
        path[depth] = last


@compiled
def decode(
    rows: Any, starts: Indices, arcs: Indices, batch: Indices, weights: Vector, truth: Indices, out: Indices
) -> None:
    view = unpack(rows, weights)
    for i in batch:
        first, n = starts[i], starts[i + 1] - starts[i]
        if n == 0:
            continue
        scores, targets = np.empty((2 * n, n + 1)), np.empty((2 * n, n + 1), np.intp)
        for word in range(n):
            for h in range(n + 1):
                scores[word, h], targets[word, h] = dot_part(view, arcs[i] + word * (n + 1) + h), word
            if len(truth):
                scores[word, truth[first + word]] -= 1.0
        heads, outer = np.full(2 * n, -1), np.full(2 * n, -1)
        # From the outside in, a group keeps its arc unless that of a group around it enters it.
        for group in range(_contract(scores, targets, heads, outer, n), -1, -1):
            if heads[group] >= 0:
                entered = targets[group, heads[group]]
                out[first + entered] = heads[group]
                while entered != group:
                    heads[entered], entered = -1, outer[entered]


@returns_arrays
@compiled
def planes(starts: Indices, arcs: Indices, batch: Indices, truth: Indices, decoded: Indices) -> Any:
    ends, parts, amounts, losses = found = blank_planes(starts, batch, 2, 0)
    at = 0
    for plane, i in enumerate(batch):
        for t in range(starts[i], starts[i + 1]):
            if truth[t] != decoded[t]:
                losses[plane] += 1
                row = arcs[i] + (t - starts[i]) * (starts[i + 1] - starts[i] + 1)
                at = put(parts, amounts, at, row + truth[t], 1.0)
                if decoded[t] >= 0:
                    at = put(parts, amounts, at, row + decoded[t], -1.0)
        ends[plane + 1] = at
    return found
