"""The planes that decoding has found, and the dual weights on them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from margrave.arrays import Array, Indices, Vector
from margrave.compiled.structured import bundles
from margrave.compiled.structured.bundles import AT, PARTS, PLANES
from margrave.compiled.structured.parts import spell_out
from margrave.runtime.threads import LONGEST_TASK, checkpoint
from margrave.structures.columns import offsets
from margrave.structures.examples import Examples, Planes

_LOSSES, _SHARES, _IDLE = range(3)  # The fields of a record that have a number for each plane.
# Seconds in a sweep: for the call, for each visit, for each entry of a part, and for each part of each plane.
_CALL, _VISIT, _ENTRY, _AMOUNT = 2e-5, 2e-7, 3e-9, 1e-9


@dataclass(frozen=True)
class Kept:
    """A bundle as a later fit finds it, with what tells whether each example is still the same."""

    index: Array
    records: Vector
    cost: Vector
    fingerprints: Array


class Bundle:
    """Records as in `compiled.structured.bundles`. Each round writes them anew: `begin`, then `add` for every
    example.
    """

    def __init__(self, examples: Examples, cost: Vector) -> None:
        self.examples, self.features, self.cost = examples, examples.features, cost
        self.index = np.tile(np.array([0, 1, 0]), (len(cost), 1))
        self.records, self._old, self._end = bundles.BLANK.copy(), np.empty(0), len(bundles.BLANK)
        # Each example's largest violation and its part of the duality gap, at its last visit.
        self.found = np.zeros((2, len(cost)))
        self._room = np.empty((4, 64))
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

    def keep(self) -> Kept:
        return Kept(self.index, self.records[: self._end].copy(), self.cost, self._fingerprints)

    def resume(self, kept: Kept) -> bool:
        """Take up the planes of the examples that have not changed, if there are any."""
        count = min(len(kept.fingerprints), len(self._fingerprints))
        if not len(same := np.flatnonzero(kept.fingerprints[:count] == self._fingerprints[:count])):
            return False
        self.index[same] = kept.index[same] + [len(self.records), 0, 0]
        self.records = np.concatenate([self.records, kept.records])
        self._end = len(self.records)
        self._make_room(self.index[:, PLANES:].max())
        # The dual weights stay as they were, as far as the new costs allow.
        shares, truths, ratio = self.records[self._places(_SHARES)], self.starts[:-1], np.ones(len(self.cost))
        ratio[same], shares[truths] = kept.cost[same] / self.cost[same], 0.0
        ratio /= np.maximum(ratio * np.add.reduceat(shares, truths), 1.0)
        shares *= np.repeat(ratio, self.index[:, PLANES])
        shares[truths] = np.maximum(1 - np.add.reduceat(shares, truths), 0.0)
        self.share(shares)
        return True

    def begin(self) -> None:
        self._old, self.records, self._end = self.records, self._old, 0

    def add(self, batch: Indices, planes: Planes, patience: int, again: bool) -> None:
        """Give each example its plane, and drop those that have had no weight for `patience` visits.

        `again` says that these examples have already had one in this round.
        """
        count, breadth = self.index[batch, PLANES] + 1, self.index[batch, PARTS] + np.diff(planes.starts)
        self._make_room(max(count.max(), breadth.max()))
        if (end := self._end + int((breadth + count * (3 + count + breadth)).sum())) > len(self.records):
            larger = np.empty(4 * max(end, len(self._old) // 4))
            larger[: self._end] = self.records[: self._end]
            self.records = larger
        old = self.index, self.records if again else self._old, self._room
        self._end = bundles.add(self.features, old, self.records, self._end, batch, planes, patience, self._work)

    def _make_room(self, length: int) -> None:
        if length > self._room.shape[1]:
            self._room = np.empty((4, 2 * length))

    def sweep(self, batch: Indices, model: tuple[Vector, Vector, float]) -> None:
        checkpoint()
        bundles.sweep(self.features, (self.index, self.records, self._room), batch, self.cost, model, self.found)

    def pull(self, out: Vector) -> None:
        """Set `out` to the sum of the planes by their dual weights."""
        out[:] = 0.0
        for batch in in_turns(np.arange(len(self.cost)), self.seconds):
            checkpoint()
            bundles.pull(self.features, (self.index, self.records, self._room), batch, self.cost, out)

    @property
    def seconds(self) -> float:
        """About how long a sweep takes."""
        planes, parts = self.index[:, PLANES], self.index[:, PARTS]
        return _CALL + _VISIT * len(planes) + _ENTRY * self._entries * parts.sum() + _AMOUNT * (planes @ parts)

    @property
    def contested(self) -> Indices:
        """The examples that have a rival."""
        return np.flatnonzero(self.index[:, PLANES] > 1)

    @property
    def starts(self) -> Indices:
        """Where each example's planes begin among them all."""
        return offsets(self.index[:, PLANES])

    def _places(self, field: int) -> Indices:
        return _runs(self.index[:, AT] + self.index[:, PARTS] + field * self.index[:, PLANES], self.index[:, PLANES])

    def spelt_out(self) -> tuple[Array, Vector]:
        """Every plane as a dense row, and its loss."""
        at, count, breadth = self.index.T
        widths, losses = np.repeat(breadth, count), self.records[self._places(_LOSSES)]
        parts = self.records[_runs(np.repeat(at, count), widths)].astype(np.intp)
        amounts = self.records[_runs(at + breadth + count * (3 + count), count * breadth)]
        return spell_out(self.features, Planes(offsets(widths), parts, amounts, losses), self.examples.size), losses

    def share(self, shares: Vector) -> None:
        """Set each plane's share of its example's cost. That counts as a visit."""
        idle = self._places(_IDLE)
        self.records[self._places(_SHARES)], self.records[idle] = shares, (self.records[idle] + 1) * (shares == 0)


def in_turns(order: Indices, seconds: float, least: int = 1) -> list[Indices]:
    """At least `least` batches, none long enough to delay Ctrl-C."""
    step = max(int(len(order) / max(least, seconds / LONGEST_TASK)), 1)
    return [order[first : first + step] for first in range(0, len(order), step)]


def _runs(firsts: Indices, lengths: Indices) -> Indices:
    """The ranges of these lengths from these firsts, end to end."""
    starts = offsets(lengths)
    return np.arange(starts[-1]) + np.repeat(firsts - starts[:-1], lengths)
