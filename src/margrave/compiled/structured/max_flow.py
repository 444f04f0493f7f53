"""A minimum cut, by Boykov and Kolmogorov's method: search trees grow from both terminals, and are mended, not rebuilt.

`network` is `(first, following, target, capacity)`. A node's arcs are a list that starts at `first` and goes on through
`following`, and arc `a ^ 1` is the reverse of arc `a`. A node's `supply` is its capacity from the source if positive,
and to the sink if negative.

The arc `a` from a node to its parent carries flow away from the node in the sink's tree, and its reverse carries flow
to the node in the source's: `a ^ side` is the one that matters.
"""

from typing import Any

import numpy as np

from margrave.arrays import Array, Vector
from margrave.compiled.jit import compiled, inner
from margrave.compiled.support.lanes import pointer

FREE = -1
SINK = 0
SOURCE = 1
# In place of the arc to a parent.
_TERMINAL = -1
_ORPHAN = -2
_FAR = 1 << 40


@inner
def _wake(queue: Any, node: int) -> None:
    """Add a node to the back of the list of those whose tree may grow. The list's last node points to itself."""
    after, back = queue
    if after[node] < 0:
        after[after[back]], after[node], after[back] = node, node, node


@inner
def _augment(network: Any, supply: Any, parent: Any, bridge: int, orphans: Any) -> int:
    """Fill the path through the arc `bridge` between the trees. Returns how many nodes that cuts off."""
    _, _, target, capacity = network
    flow, count = capacity[bridge], 0
    for side in (SINK, SOURCE):
        node = target[bridge ^ side]
        while parent[node] >= 0:
            flow, node = min(flow, capacity[parent[node] ^ side]), target[parent[node]]
        flow = min(flow, abs(supply[node]))
    capacity[bridge] -= flow
    capacity[bridge ^ 1] += flow
    for side in (SINK, SOURCE):
        node = target[bridge ^ side]
        while parent[node] >= 0:
            arc = parent[node]
            capacity[arc ^ side] -= flow
            capacity[arc ^ side ^ 1] += flow
            if capacity[arc ^ side] <= 0:
                parent[node], orphans[count], count = _ORPHAN, node, count + 1
            node = target[arc]
        supply[node] += flow if side == SINK else -flow
        if supply[node] == 0:
            parent[node], orphans[count], count = _ORPHAN, node, count + 1
    return count


@inner
def _depth(target: Any, trees: Any, start: int, now: int) -> int:
    """How far a node is from its terminal, or `_FAR` if it is cut off. Answers hold until `now` changes."""
    _, parent, depth, checked = trees
    node, steps = start, 0
    while checked[node] != now and parent[node] >= 0:
        node, steps = target[parent[node]], steps + 1
    if parent[node] == _ORPHAN:
        return _FAR
    total, node = steps + (depth[node] if checked[node] == now else 1), start
    for step in range(steps):
        depth[node], checked[node], node = total - step, now, target[parent[node]]
    return total


@inner
def _adopt(network: Any, trees: Any, queue: Any, orphans: Any, count: int, now: int) -> None:
    """Give each orphan the nearest parent in its tree that it can have, or free it and orphan its children."""
    first, following, target, capacity = network
    sides, parent, depth, checked = trees
    while count:
        count -= 1
        node = orphans[count]
        side, arc, nearest, choice = sides[node], first[node], _FAR, _ORPHAN
        while arc >= 0:
            if sides[target[arc]] == side and capacity[arc ^ side] > 0:
                distance = _depth(target, trees, target[arc], now)
                if distance < nearest:
                    nearest, choice = distance, arc
            arc = following[arc]
        if choice >= 0:
            parent[node], depth[node], checked[node] = choice, nearest + 1, now
            continue
        sides[node], arc = FREE, first[node]
        while arc >= 0:
            other = target[arc]
            if sides[other] == side:
                if capacity[arc ^ side] > 0:
                    _wake(queue, other)
                if parent[other] >= 0 and target[parent[other]] == node:
                    parent[other], orphans[count], count = _ORPHAN, other, count + 1
            arc = following[arc]


@compiled
def minimum_cut(arrays: Any, supply: Vector) -> Array:
    """Each node's side. `SINK` is for just those that must go with the sink. The capacities are used up."""
    count = len(supply)
    state = np.full((6, count + 2), -1)
    first, following, target, capacity = network = (
        pointer(arrays[0]),
        pointer(arrays[1]),
        pointer(arrays[2]),
        pointer(arrays[3]),
    )
    sides, parent, _, _ = trees = pointer(state[0]), pointer(state[1]), pointer(state[2]), pointer(state[3])
    after, orphans = pointer(state[4]), pointer(state[5])
    queue, node, now = (after, count + 1), count, 0
    after[count] = after[count + 1] = count  # The list starts with a node that is in no tree.
    for other in range(count):
        if supply[other] != 0:
            sides[other] = SOURCE if supply[other] > 0 else SINK
            _wake(queue, other)
    while after[node] != node:
        after[node], node = -1, after[node]
        arc = first[node]
        while arc >= 0 and sides[node] != FREE:
            side, other = sides[node], target[arc]
            outward = arc ^ side ^ 1
            if capacity[outward] > 0 and sides[other] == FREE:
                sides[other], parent[other] = side, arc ^ 1
                _wake(queue, other)
            elif capacity[outward] > 0 and sides[other] != side:
                now += 1
                _adopt(
                    network, trees, queue, orphans, _augment(network, pointer(supply), parent, outward, orphans), now
                )
                arc = first[node]
                continue
            arc = following[arc]
    return state[0, :count]
