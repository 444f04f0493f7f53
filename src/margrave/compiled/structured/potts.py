"""Labelling a graph under the Potts model, by expansion moves (Boykov, Veksler and Zabih).

`graph` is `(starts, ends, features)`: example `i` has the edges from `starts[i]` to `starts[i + 1]`, which join nodes
numbered within it. The weights end with one for each edge feature. Neither is negative, so every move is a cut.
"""

from typing import Any

import numpy as np

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.jit import compiled
from margrave.compiled.structured.max_flow import SINK, minimum_cut
from margrave.compiled.structured.parts import blank_planes, put, score_row, unpack
from margrave.compiled.support.interrupts import returns_arrays
from margrave.compiled.support.lanes import PADDING, pointer


@compiled
def node_scores(rows: Any, first: int, last: int, weights: Vector, truth: Indices) -> Array:
    view, classes = unpack(rows, weights), rows[3]
    scores = np.empty((last - first) * classes + PADDING)
    for node in range(last - first):
        score_row(view, first + node, pointer(scores), node * classes)
        if len(truth):
            scores[node * classes + truth[first + node]] -= 1.0
    return scores[: (last - first) * classes].reshape(last - first, classes)


@compiled
def expand(scores: Array, ends: Array, edge_costs: Vector, label: int, labels: Indices) -> bool:
    """Give `label` to the set of nodes that gains most by it. Returns whether there was one."""
    first, following = np.full(len(labels), -1), np.empty(2 * len(ends), np.intp)
    target, capacity, supply = np.empty(2 * len(ends), np.intp), np.empty(2 * len(ends)), np.empty(len(labels))
    for node in range(len(labels)):
        supply[node] = scores[node, labels[node]] - scores[node, label]
    for edge in range(len(ends)):
        for way in range(2):
            arc, node, other = 2 * edge + way, ends[edge, way], ends[edge, 1 - way]
            # Half the edge's cost if neither end moves, if this end does, and if the other does.
            half = edge_costs[edge] / 2 if node != other else 0.0
            neither = half * (labels[node] != labels[other])
            this, that = half * (labels[other] != label), half * (labels[node] != label)
            supply[node] += this - that - neither
            target[arc], capacity[arc] = other, this + that - neither
            following[arc], first[node] = first[node], arc
    sides, moved = minimum_cut((first, following, target, capacity), supply), False
    for node in range(len(labels)):
        if sides[node] == SINK and labels[node] != label:
            labels[node], moved = label, True
    return moved


@returns_arrays
@compiled
def planes(classes: int, starts: Indices, graph: Any, batch: Indices, truth: Indices, decoded: Indices) -> Any:
    edges, joined, features = graph
    kinds, at = features.shape[1], 0
    ends, parts, amounts, losses = found = blank_planes(starts, batch, 2, kinds)
    for plane, i in enumerate(batch):
        for t in range(starts[i], starts[i + 1]):
            if truth[t] != decoded[t]:
                losses[plane] += 1
                at = put(parts, amounts, at, t * classes + truth[t], 1.0)
                if decoded[t] >= 0:
                    at = put(parts, amounts, at, t * classes + decoded[t], -1.0)
        for kind in range(kinds):
            at = put(parts, amounts, at, kind - kinds, 0.0)
        for edge in range(edges[i], edges[i + 1]):
            one, other = starts[i] + joined[edge, 0], starts[i] + joined[edge, 1]
            change = int(decoded[one] != decoded[other]) - int(truth[one] != truth[other])
            if change:
                for kind in range(kinds):
                    amounts[at - kinds + kind] += change * features[edge, kind]
        ends[plane + 1] = at
    return found
