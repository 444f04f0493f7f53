"""The cutting planes that decoding has found, and their dual variables."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.structured import bundles
from margrave.compiled.structured.bundles import AT, PARTS, PLANES
from margrave.compiled.structured.layout import Planes
from margrave.compiled.structured.parts import dense_planes
from margrave.runtime import costs
from margrave.runtime.threads import LONGEST_TASK, checkpoint
from margrave.structures.columns import offsets
from margrave.structures.examples import Examples

# The fields of a record that have a number for each plane.
_LOSSES = 0
_ALPHAS = 1
_IDLE = 2


@dataclass(frozen=True)
class SavedBundle:
    """A bundle as a later fit finds it, with what tells whether each example is still the same."""

    index: Array
    records: Vector
    cost: Vector
    fingerprints: Array


class Bundle:
    """Records as in `compiled.structured.bundles`. A round calls `begin`, and then `add` for every example."""

    def __init__(self, examples: Examples, cost: Vector) -> None:
        self.examples, self.features, self.cost = examples, examples.features, cost
        self.index = np.tile(np.array([0, 1, 0]), (len(cost), 1))
        self.records, self._old, self._end = bundles.BLANK.copy(), np.empty(0), len(bundles.BLANK)
        # Each example's largest violation and its part of the duality gap, at its last visit.
        self.found = np.zeros((2, len(cost)))
        self._buffers = np.empty((4, 64))
        size, stride, rows = examples.size, self.features.stride, len(self.features.starts) - 1
        self._entries = 1 + len(self.features.columns) / max(rows, 1)
        # Only the pages that are used take memory.
        self._work = (
            np.zeros(rows * stride + size, np.int32),
            np.zeros(size // stride, np.int32),
            np.zeros(size + stride),
        )

    @cached_property
    def _fingerprints(self) -> Array:
        return np.array(self.examples.fingerprints(), np.int64)

    def saved(self) -> SavedBundle:
        return SavedBundle(self.index, self.records[: self._end].copy(), self.cost, self._fingerprints)

    def resume(self, saved: SavedBundle) -> bool:
        """Take up the planes of the examples that have not changed, if there are any."""
        count = min(len(saved.fingerprints), len(self._fingerprints))
        if not len(same := np.flatnonzero(saved.fingerprints[:count] == self._fingerprints[:count])):
            return False
        self.index[same] = saved.index[same] + [len(self.records), 0, 0]
        self.records = np.concatenate([self.records, saved.records])
        self._end = len(self.records)
        self._grow_buffers(self.index[:, PLANES:].max())
        # The dual weights stay as they were, as far as the new costs allow.
        alphas, truths, ratio = self.records[self._places(_ALPHAS)], self.starts[:-1], np.ones(len(self.cost))
        ratio[same], alphas[truths] = saved.cost[same] / self.cost[same], 0.0
        ratio /= np.maximum(ratio * np.add.reduceat(alphas, truths), 1.0)
        alphas *= np.repeat(ratio, self.index[:, PLANES])
        alphas[truths] = np.maximum(1 - np.add.reduceat(alphas, truths), 0.0)
        self.set_alphas(alphas)
        return True

    def begin(self) -> None:
        self._old, self.records, self._end = self.records, self._old, 0

    def add(self, batch: Indices, planes: Planes, patience: int, again: bool) -> None:
        """Give each example its plane, and drop those that have had no weight for `patience` visits.

        `again` says that these examples have already had one in this round.
        """
        count, part_count = self.index[batch, PLANES] + 1, self.index[batch, PARTS] + np.diff(planes.starts)
        self._grow_buffers(max(count.max(), part_count.max()))
        if (end := self._end + int((part_count + count * (3 + count + part_count)).sum())) > len(self.records):
            larger = np.empty(4 * max(end, len(self._old) // 4))
            larger[: self._end] = self.records[: self._end]
            self.records = larger
        old = self.index, self.records if again else self._old, self._buffers
        self._end = bundles.add(self.features, old, self.records, self._end, batch, planes, patience, self._work)

    def _grow_buffers(self, length: int) -> None:
        if length > self._buffers.shape[1]:
            self._buffers = np.empty((4, 2 * length))

    def sweep(self, batch: Indices, model: tuple[Vector, Vector, float]) -> None:
        checkpoint()
        bundles.sweep(self.features, (self.index, self.records, self._buffers), batch, self.cost, model, self.found)

    def dual_weights(self, out: Vector) -> None:
        """Set `out` to the sum of the planes by their dual weights."""
        out[:] = 0.0
        for batch in in_batches(np.arange(len(self.cost)), self.seconds):
            checkpoint()
            bundles.dual_weights(self.features, (self.index, self.records, self._buffers), batch, self.cost, out)

    @property
    def seconds(self) -> float:
        """About how long a sweep takes."""
        planes, parts = self.index[:, PLANES], self.index[:, PARTS]
        return (
            costs.BUNDLE_CALL
            + costs.BUNDLE_EXAMPLE * len(planes)
            + costs.BUNDLE_ENTRY * self._entries * parts.sum()
            + costs.BUNDLE_PART * (planes @ parts)
        )

    @property
    def with_competitors(self) -> Indices:
        """The examples that have a plane besides the true output's."""
        return np.flatnonzero(self.index[:, PLANES] > 1)

    @property
    def starts(self) -> Indices:
        """Where each example's planes begin among them all."""
        return offsets(self.index[:, PLANES])

    def _places(self, field: int) -> Indices:
        return _runs(self.index[:, AT] + self.index[:, PARTS] + field * self.index[:, PLANES], self.index[:, PLANES])

    def as_dense(self) -> tuple[Array, Vector]:
        """Every plane as a dense row, and its loss."""
        at, count, part_count = self.index.T
        widths, losses = np.repeat(part_count, count), self.records[self._places(_LOSSES)]
        parts = self.records[_runs(np.repeat(at, count), widths)].astype(np.intp)
        amounts = self.records[_runs(at + part_count + count * (3 + count), count * part_count)]
        return dense_planes(self.features, Planes(offsets(widths), parts, amounts, losses), self.examples.size), losses

    def set_alphas(self, alphas: Vector) -> None:
        """Set each plane's α, its fraction of its example's cost. That counts as a visit."""
        idle = self._places(_IDLE)
        self.records[self._places(_ALPHAS)], self.records[idle] = alphas, (self.records[idle] + 1) * (alphas == 0)


def in_batches(order: Indices, seconds: float, least: int = 1) -> list[Indices]:
    """At least `least` batches, none long enough to delay Ctrl-C."""
    step = max(int(len(order) / max(least, seconds / LONGEST_TASK)), 1)
    return [order[first : first + step] for first in range(0, len(order), step)]


def _runs(firsts: Indices, lengths: Indices) -> Indices:
    """The ranges of these lengths from these firsts, end to end."""
    starts = offsets(lengths)
    return np.arange(starts[-1]) + np.repeat(firsts - starts[:-1], lengths)
