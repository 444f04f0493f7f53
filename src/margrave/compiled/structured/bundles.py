"""Dual ascent on a structured SVM, one example at a time, over the planes that decoding has found for it.

An example's planes are a record in a flat `store`, and `index[i]` holds where it begins, its number of planes and its
number of distinct parts. The record lists the parts; for each plane its loss, its share of the example's cost, and the
visits for which that has been zero; the planes' inner products; and the amount of each part in each plane.

`model` is `(weights, lifts, gain)`. A unit of dual weight on a plane moves the weights by `gain` times it. The last
weights may not be negative, and `lifts` holds what has been added to keep them so.
"""

from typing import Any, NamedTuple

import numpy as np

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.jit import compiled_sums, inner
from margrave.compiled.structured.parts import add_part, dot_part, unpack
from margrave.compiled.support.lanes import pointer

AT, PLANES, PARTS = range(3)
# The record of an example that has only its true output.
BLANK = np.array([0.0, 1.0, 0.0, 0.0])
# A visit ends when the best step is this share of the first, or after so many steps for each plane.
_ENOUGH, _STEPS = 0.05, 3


class _Record(NamedTuple):
    """A record's numbers of planes and of parts, and where each of its fields begins."""

    planes: int
    breadth: int
    parts: int
    losses: int
    shares: int
    idle: int
    products: int
    amounts: int


@inner
def _record(index: Array, i: int) -> _Record:
    at, count, breadth = index[i, AT], index[i, PLANES], index[i, PARTS]
    losses = at + breadth
    products = losses + 3 * count
    return _Record(count, breadth, at, losses, losses + count, losses + 2 * count, products, products + count**2)


@inner
def _claim(store: Any, record: _Record, scores: Any, claims: Any) -> tuple[float, float]:
    """Fill in each plane's violation, given the parts' scores. Returns the largest, and their mean by share."""
    count, breadth, _, losses, shares, _, _, amounts = record
    top, mean = -np.inf, 0.0
    for plane in range(count):
        claim = store[losses + plane]
        for part in range(breadth):
            claim -= store[amounts + plane * breadth + part] * scores[part]
        claims[plane], top, mean = claim, max(top, claim), mean + store[shares + plane] * claim
    return top, mean


@inner
def _trade(store: Any, record: _Record, reach: float, claims: Any, moves: Any) -> None:
    """Pairwise Frank-Wolfe steps: move shares to the most violated plane, from the one where that gains most."""
    count, _, _, _, shares, idle, products, _ = record
    for plane in range(count):
        moves[plane] = 0.0
    least = 0.0
    for _ in range(_STEPS * count):
        to, origin, best, size = 0, -1, least, 0.0
        for plane in range(1, count):
            if claims[plane] > claims[to]:
                to = plane
        row = products + to * count
        for plane in range(count):
            slope = claims[to] - claims[plane]
            if store[shares + plane] > 0 and slope > 0:
                curve = reach * (store[row + to] - 2 * store[row + plane] + store[products + plane * (count + 1)])
                step = min(slope / max(curve, 1e-300), store[shares + plane])
                gain = step * (slope - step * curve / 2)
                if gain > best:
                    origin, best, size = plane, gain, step
        if origin < 0:
            break
        least = max(least, _ENOUGH**2 * best)
        for plane, change in ((to, size), (origin, -size)):
            store[shares + plane] += change
            moves[plane] += change
        for plane in range(count):
            claims[plane] -= reach * size * (store[row + plane] - store[products + origin * count + plane])
    for plane in range(count):
        store[idle + plane] = 0.0 if store[shares + plane] > 0 else store[idle + plane] + 1


@inner
def _push(view: Any, store: Any, record: _Record, moves: Any, scale: float, totals: Any) -> None:
    """Add the planes to the weights, each `scale × moves` times."""
    count, breadth, parts, _, _, _, _, amounts = record
    for part in range(breadth):
        totals[part] = 0.0
    for plane in range(count):
        if moves[plane] != 0:
            for part in range(breadth):
                totals[part] += moves[plane] * store[amounts + plane * breadth + part]
    for part in range(breadth):
        if totals[part] != 0:
            add_part(view, int(store[parts + part]), scale * totals[part])


@inner
def _lift(weights: Vector, lifts: Vector) -> None:
    for last in range(len(lifts)):
        j = len(weights) - len(lifts) + last
        bare = weights[j] - lifts[last]
        weights[j], lifts[last] = max(bare, 0.0), max(-bare, 0.0)


@compiled_sums
def sweep(rows: Any, bundle: Any, batch: Indices, cost: Vector, model: Any, found: Array) -> None:
    """Improve each example's shares, and note in `found` its largest violation and its part of the gap before that.

    With a gain of zero nothing moves.
    """
    (index, records, room), (weights, lifts, gain) = bundle, model
    view, store = unpack(rows, weights), pointer(records)
    scores, claims, moves = pointer(room[0]), pointer(room[1]), pointer(room[2])
    for i in batch:
        record = _record(index, i)
        for part in range(record.breadth):
            scores[part] = dot_part(view, int(store[record.parts + part]))
        top, mean = _claim(store, record, scores, claims)
        found[0, i], found[1, i] = top, cost[i] * (top - mean)
        if gain > 0 and record.planes > 1:
            _trade(store, record, gain * cost[i], claims, moves)
            _push(view, store, record, moves, gain * cost[i], scores)
            _lift(weights, lifts)


@compiled_sums
def recentre(model: Any, centre: Vector, gain: float) -> tuple[float, float]:
    """Move the centre to the weights, and the weights on to their place under a new gain.

    The weights are `centre + gain × (pull − centre)`, where the pull is the planes' sum by their dual weights. Returns
    the squares of the weights as they were, and of their distance from the pull.
    """
    weights, lifts, old = model
    square = mismatch = 0.0
    for j in range(len(weights)):
        weight = weights[j]
        away = (weight - centre[j]) * (1 / old - 1)
        weights[j], centre[j] = weight + gain * away, weight
        square, mismatch = square + weight**2, mismatch + away**2
    for last in range(len(lifts)):
        lifts[last] *= gain / old
    _lift(weights, lifts)
    return square, mismatch


@compiled_sums
def pull(rows: Any, bundle: Any, batch: Indices, cost: Vector, out: Vector) -> None:
    """Add the examples' planes to `out`, by their dual weights."""
    index, records, room = bundle
    view, store, shares = unpack(rows, out), pointer(records), pointer(room[0])
    for i in batch:
        record = _record(index, i)
        for plane in range(record.planes):
            shares[plane] = store[record.shares + plane]
        _push(view, store, record, shares, cost[i], pointer(room[1]))


@inner
def _overlaps(rows: Any, parts: Any, amounts: Any, breadth: int, slots: Any, sums: Any, out: Any) -> None:
    """Each part's inner product with the plane that has these amounts of them.

    The plane is laid out in `sums`, with a slot for each column that it touches. Both are zero before and after.
    """
    starts, columns, values, stride = pointer(rows[0]), pointer(rows[1]), pointer(rows[2]), rows[3]
    valued, used = len(rows[2]) > 0, 0
    for stage in range(3):
        for part in range(breadth):
            if parts[part] < 0:
                out[part] = amounts[part]
            elif amounts[part] != 0 or stage == 1:
                (row, k), total = divmod(int(parts[part]), stride), 0.0
                for at in range(starts[row], starts[row + 1]):
                    column, value = columns[at], values[at] if valued else 1.0
                    if stage == 0:
                        if slots[column] == 0:
                            used = slots[column] = used + 1
                        sums[slots[column] * stride + k] += amounts[part] * value
                    elif stage == 1:
                        total += sums[slots[column] * stride + k] * value
                    else:
                        slots[column] = 0
                if stage == 1:
                    out[part] = total
    for at in range((used + 1) * stride):
        sums[at] = 0.0


@inner
def _gather(old: Any, record: _Record, kept: Any, count: int, places: Array, parts: Any, origins: Any) -> int:
    """List the parts that the kept planes use, and where each was. `places` counts them from one."""
    _, breadth, listed, _, _, _, _, amounts = record
    size = 0
    for part in range(breadth):
        for plane in range(count):
            if old[amounts + int(kept[plane]) * breadth + part] != 0:
                parts[size], origins[size] = old[listed + part], part
                size = places[int(old[listed + part])] = size + 1
                break
    return size


@inner
def _copy(old: Any, before: _Record, new: Any, after: _Record, kept: Any, count: int, origins: Any, known: int) -> None:
    """Copy the kept planes to a record that may have more parts, and one more plane."""
    for plane in range(count):
        source = int(kept[plane])
        for to, origin in ((after.losses, before.losses), (after.shares, before.shares), (after.idle, before.idle)):
            new[to + plane] = old[origin + source]
        for other in range(count):
            new[after.products + plane * after.planes + other] = old[
                before.products + source * before.planes + int(kept[other])
            ]
        for part in range(after.breadth):
            amount = old[before.amounts + source * before.breadth + int(origins[part])] if part < known else 0.0
            new[after.amounts + plane * after.breadth + part] = amount


@inner
def _holds(store: Any, record: _Record, count: int, amounts: Any, loss: float) -> bool:
    """Whether this plane, or the same with a greater loss, is among the first of a record."""
    for plane in range(count):
        part = 0
        while part < record.breadth and store[record.amounts + plane * record.breadth + part] == amounts[part]:
            part += 1
        if part == record.breadth and store[record.losses + plane] >= loss:
            return True
    return False


@compiled_sums
def add(
    rows: Any, bundle: Any, records: Vector, end: int, batch: Indices, planes: Any, patience: int, work: Any
) -> int:
    """Write each example's record anew from `records[end]` on, with its new plane and without those long idle.

    Returns the new end. `work` is zeros: one for each part, one for each column, and one for each weight and more.
    """
    (index, old_records, room), (starts, terms, term_amounts, losses), (places, slots, sums) = bundle, planes, work
    old, new = pointer(old_records), pointer(records)
    parts, amounts, kept, origins = pointer(room[0]), pointer(room[1]), pointer(room[2]), pointer(room[3])
    for number, i in enumerate(batch):
        before, count = _record(index, i), 0
        for plane in range(before.planes):
            if plane == 0 or old[before.idle + plane] < patience:  # The first is the true output, which stays.
                kept[count], count = plane, count + 1
        breadth = known = _gather(old, before, kept, count, places, parts, origins)
        for part in range(known + starts[number + 1] - starts[number]):
            amounts[part] = 0.0
        for at in range(starts[number], starts[number + 1]):
            if places[terms[at]] == 0:
                parts[breadth] = terms[at]
                breadth = places[terms[at]] = breadth + 1
            amounts[places[terms[at]] - 1] += term_amounts[at]
        for part in range(breadth):
            new[end + part], places[int(parts[part])] = parts[part], 0
        index[i, AT], index[i, PLANES], index[i, PARTS] = end, count, breadth
        after = _record(index, i)
        _copy(old, before, new, after, kept, count, origins, known)
        if not _holds(new, after, count, amounts, losses[number]):
            index[i, PLANES] += 1
            after = _record(index, i)
            _copy(old, before, new, after, kept, count, origins, known)
            _overlaps(rows, parts, amounts, breadth, pointer(slots), pointer(sums), origins)
            _append(new, after, amounts, losses[number], origins)
        end = after.amounts + after.planes * breadth
    return end


@inner
def _append(store: Any, record: _Record, amounts: Any, loss: float, overlaps: Any) -> None:
    """Fill in a record's last plane."""
    count, breadth, _, losses, shares, idle, products, table = record
    last = count - 1
    store[losses + last], store[shares + last], store[idle + last] = loss, 0.0, 0.0
    for part in range(breadth):
        store[table + last * breadth + part] = amounts[part]
    for plane in range(count):
        product = 0.0
        for part in range(breadth):
            product += store[table + plane * breadth + part] * overlaps[part]
        store[products + last * count + plane] = store[products + plane * count + last] = product
