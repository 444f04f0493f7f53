"""Dual ascent on a structured SVM, one example at a time, over the cutting planes that decoding has found for it.

An example's planes are a record in a flat `store`, and `index[i]` holds where it begins, its number of planes and its
number of distinct parts. The record lists the parts; for each plane its loss, its dual variable α (a fraction of the
example's cost), and the number of visits for which α has been zero; the planes' inner products; and the amount of each
part in each plane.

`model` is `(weights, multipliers, prox_step)`. A unit of dual weight on a plane moves the weights by `prox_step` times
the plane. The last weights may not be negative, and `multipliers` holds what has been added to keep them so.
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
_LEAST_STEP = 0.05  # A visit ends when the best step is this fraction of the first.
_STEPS = 3  # It also ends after this number of steps for each plane.


class _Record(NamedTuple):
    """A record's numbers of planes and of parts, and where each of its fields begins."""

    planes: int
    part_count: int
    parts: int
    losses: int
    alphas: int
    idle: int
    products: int
    amounts: int


@inner
def _record(index: Array, i: int) -> _Record:
    at, count, part_count = index[i, AT], index[i, PLANES], index[i, PARTS]
    losses = at + part_count
    products = losses + 3 * count
    return _Record(count, part_count, at, losses, losses + count, losses + 2 * count, products, products + count**2)


@inner
def _violations(store: Any, record: _Record, scores: Any, violations: Any) -> tuple[float, float]:
    """Fill in each plane's violation, given the parts' scores. Returns the largest, and their mean weighted by α."""
    count, part_count, _, losses, alphas, _, _, amounts = record
    top, mean = -np.inf, 0.0
    for plane in range(count):
        violation = store[losses + plane]
        for part in range(part_count):
            violation -= store[amounts + plane * part_count + part] * scores[part]
        violations[plane], top, mean = violation, max(top, violation), mean + store[alphas + plane] * violation
    return top, mean


@inner
def _pairwise_steps(store: Any, record: _Record, scale: float, violations: Any, moves: Any) -> None:
    """Pairwise Frank-Wolfe steps: move α to the most violated plane, from the one that gains most."""
    count, _, _, _, alphas, idle, products, _ = record
    for plane in range(count):
        moves[plane] = 0.0
    least = 0.0
    for _ in range(_STEPS * count):
        to, origin, best, size = 0, -1, least, 0.0
        for plane in range(1, count):
            if violations[plane] > violations[to]:
                to = plane
        row = products + to * count
        for plane in range(count):
            slope = violations[to] - violations[plane]
            if store[alphas + plane] > 0 and slope > 0:
                curvature = scale * (store[row + to] - 2 * store[row + plane] + store[products + plane * (count + 1)])
                step = min(slope / max(curvature, 1e-300), store[alphas + plane])
                increase = step * (slope - step * curvature / 2)
                if increase > best:
                    origin, best, size = plane, increase, step
        if origin < 0:
            break
        least = max(least, _LEAST_STEP**2 * best)
        for plane, change in ((to, size), (origin, -size)):
            store[alphas + plane] += change
            moves[plane] += change
        for plane in range(count):
            violations[plane] -= scale * size * (store[row + plane] - store[products + origin * count + plane])
    for plane in range(count):
        store[idle + plane] = 0.0 if store[alphas + plane] > 0 else store[idle + plane] + 1


@inner
def _add_to_weights(view: Any, store: Any, record: _Record, moves: Any, scale: float, totals: Any) -> None:
    """Add the planes to the weights, each `scale × moves` times."""
    count, part_count, parts, _, _, _, _, amounts = record
    for part in range(part_count):
        totals[part] = 0.0
    for plane in range(count):
        if moves[plane] != 0:
            for part in range(part_count):
                totals[part] += moves[plane] * store[amounts + plane * part_count + part]
    for part in range(part_count):
        if totals[part] != 0:
            add_part(view, int(store[parts + part]), scale * totals[part])


@inner
def _project_nonnegative(weights: Vector, multipliers: Vector) -> None:
    for last in range(len(multipliers)):
        j = len(weights) - len(multipliers) + last
        unprojected = weights[j] - multipliers[last]
        weights[j], multipliers[last] = max(unprojected, 0.0), max(-unprojected, 0.0)


@compiled_sums
def sweep(rows: Any, bundle: Any, batch: Indices, cost: Vector, model: Any, found: Array) -> None:
    """Improve each example's α, and write to `found` its largest violation and its part of the gap before that.

    With a `prox_step` of zero nothing moves.
    """
    (index, records, buffers), (weights, multipliers, prox_step) = bundle, model
    view, store = unpack(rows, weights), pointer(records)
    scores, violations, moves = pointer(buffers[0]), pointer(buffers[1]), pointer(buffers[2])
    for i in batch:
        record = _record(index, i)
        for part in range(record.part_count):
            scores[part] = dot_part(view, int(store[record.parts + part]))
        top, mean = _violations(store, record, scores, violations)
        found[0, i], found[1, i] = top, cost[i] * (top - mean)
        if prox_step > 0 and record.planes > 1:
            _pairwise_steps(store, record, prox_step * cost[i], violations, moves)
            _add_to_weights(view, store, record, moves, prox_step * cost[i], scores)
            _project_nonnegative(weights, multipliers)


@compiled_sums
def recentre(model: Any, centre: Vector, prox_step: float) -> tuple[float, float]:
    """Move the proximal centre to the weights, and the weights to where a new `prox_step` puts them.

    The weights are `centre + prox_step × (dual weights − centre)`, where the dual weights are the planes' sum weighted
    by cost × α. Returns the squared norm of the old weights, and their squared distance from the dual weights.
    """
    weights, multipliers, old = model
    square = mismatch = 0.0
    for j in range(len(weights)):
        weight = weights[j]
        difference = (weight - centre[j]) * (1 / old - 1)
        weights[j], centre[j] = weight + prox_step * difference, weight
        square, mismatch = square + weight**2, mismatch + difference**2
    for last in range(len(multipliers)):
        multipliers[last] *= prox_step / old
    _project_nonnegative(weights, multipliers)
    return square, mismatch


@compiled_sums
def dual_weights(rows: Any, bundle: Any, batch: Indices, cost: Vector, out: Vector) -> None:
    """Add the examples' planes to `out`, weighted by cost × α."""
    index, records, buffers = bundle
    view, store, alphas = unpack(rows, out), pointer(records), pointer(buffers[0])
    for i in batch:
        record = _record(index, i)
        for plane in range(record.planes):
            alphas[plane] = store[record.alphas + plane]
        _add_to_weights(view, store, record, alphas, cost[i], pointer(buffers[1]))


@inner
def _overlaps(rows: Any, parts: Any, amounts: Any, part_count: int, slots: Any, sums: Any, out: Any) -> None:
    """Each part's inner product with the plane that has these amounts of them.

    The plane is laid out in `sums`, with a slot for each column that it touches. Both are zero before and after.
    """
    starts, columns, values, stride = pointer(rows[0]), pointer(rows[1]), pointer(rows[2]), rows[3]
    valued, used = len(rows[2]) > 0, 0
    for stage in range(3):
        for part in range(part_count):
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
    _, part_count, listed, _, _, _, _, amounts = record
    size = 0
    for part in range(part_count):
        for plane in range(count):
            if old[amounts + int(kept[plane]) * part_count + part] != 0:
                parts[size], origins[size] = old[listed + part], part
                size = places[int(old[listed + part])] = size + 1
                break
    return size


@inner
def _copy(old: Any, before: _Record, new: Any, after: _Record, kept: Any, count: int, origins: Any, known: int) -> None:
    """Copy the kept planes to a record that may have more parts, and one more plane."""
    for plane in range(count):
        source = int(kept[plane])
        for to, origin in ((after.losses, before.losses), (after.alphas, before.alphas), (after.idle, before.idle)):
            new[to + plane] = old[origin + source]
        for other in range(count):
            new[after.products + plane * after.planes + other] = old[
                before.products + source * before.planes + int(kept[other])
            ]
        for part in range(after.part_count):
            amount = old[before.amounts + source * before.part_count + int(origins[part])] if part < known else 0.0
            new[after.amounts + plane * after.part_count + part] = amount


@inner
def _contains(store: Any, record: _Record, count: int, amounts: Any, loss: float) -> bool:
    """Whether this plane, or the same with a greater loss, is among the first of a record."""
    for plane in range(count):
        part = 0
        while part < record.part_count and store[record.amounts + plane * record.part_count + part] == amounts[part]:
            part += 1
        if part == record.part_count and store[record.losses + plane] >= loss:
            return True
    return False


@compiled_sums
def add(
    rows: Any, bundle: Any, records: Vector, end: int, batch: Indices, planes: Any, patience: int, work: Any
) -> int:
    """Write each example's record anew from `records[end]` on, with its new plane and without those long idle.

    Returns the new end. `work` is zeros: one for each part, one for each column, and one for each weight and more.
    """
    (index, old_records, buffers), (starts, terms, term_amounts, losses), (places, slots, sums) = bundle, planes, work
    old, new = pointer(old_records), pointer(records)
    parts, amounts, kept, origins = pointer(buffers[0]), pointer(buffers[1]), pointer(buffers[2]), pointer(buffers[3])
    for number, i in enumerate(batch):
        before, count = _record(index, i), 0
        for plane in range(before.planes):
            if plane == 0 or old[before.idle + plane] < patience:  # The first is the true output, which stays.
                kept[count], count = plane, count + 1
        part_count = known = _gather(old, before, kept, count, places, parts, origins)
        for part in range(known + starts[number + 1] - starts[number]):
            amounts[part] = 0.0
        for at in range(starts[number], starts[number + 1]):
            if places[terms[at]] == 0:
                parts[part_count] = terms[at]
                part_count = places[terms[at]] = part_count + 1
            amounts[places[terms[at]] - 1] += term_amounts[at]
        for part in range(part_count):
            new[end + part], places[int(parts[part])] = parts[part], 0
        index[i, AT], index[i, PLANES], index[i, PARTS] = end, count, part_count
        after = _record(index, i)
        _copy(old, before, new, after, kept, count, origins, known)
        if not _contains(new, after, count, amounts, losses[number]):
            index[i, PLANES] += 1
            after = _record(index, i)
            _copy(old, before, new, after, kept, count, origins, known)
            _overlaps(rows, parts, amounts, part_count, pointer(slots), pointer(sums), origins)
            _append(new, after, amounts, losses[number], origins)
        end = after.amounts + after.planes * part_count
    return end


@inner
def _append(store: Any, record: _Record, amounts: Any, loss: float, overlaps: Any) -> None:
    """Fill in a record's last plane."""
    count, part_count, _, losses, alphas, idle, products, table = record
    last = count - 1
    store[losses + last], store[alphas + last], store[idle + last] = loss, 0.0, 0.0
    for part in range(part_count):
        store[table + last * part_count + part] = amounts[part]
    for plane in range(count):
        product = 0.0
        for part in range(part_count):
            product += store[table + plane * part_count + part] * overlaps[part]
        store[products + last * count + plane] = store[products + plane * count + last] = product
