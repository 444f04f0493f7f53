"""Judging a time series as it arrives, a few rows at a time."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from margrave.arrays import Array, Vector

if TYPE_CHECKING:
    from margrave.workflows.novelty.detector import NoveltyDetector


@dataclass(frozen=True)
class Alerts:
    """For each row: what `predict`, `decision_function` and `p_values` give, and for an alert, what `explain` does."""

    predictions: Array
    scores: Vector
    p_values: Vector
    columns: list[dict[str, float]]


class Stream:
    """Remembers the drift and the latest rows between calls, so that rows get the answers that they would together."""

    def __init__(self, detector: "NoveltyDetector") -> None:
        self._detector, self._baseline = detector, detector.baseline_
        self._state = None if self._baseline is None else self._baseline.start()
        self._earlier = np.empty((0, len(detector.schema_.used["number"])))

    def update(self, X: Any) -> Alerts:
        """Judge the next rows."""
        detector, readings = self._detector, self._detector.read(X, self._state)
        kept, count = len(self._earlier), len(readings)
        # Windows take only the numbers of earlier rows, so any row may stand in for their other cells.
        numbers = np.vstack([self._earlier, readings.numbers])
        readings = replace(readings[np.r_[np.zeros(kept, np.intp), :count]], numbers=numbers)
        self._earlier = numbers[max(len(numbers) + 1 - (detector.window or 1), 0) :].copy()
        scores = detector.score_samples(readings)[kept:]
        alerts = np.flatnonzero(scores < detector.offset_)
        explained = dict(zip(alerts.tolist(), detector.explain(readings, rows=kept + alerts), strict=True))
        columns = [explained.get(row, {}) for row in range(count)]
        p_values = p_values_of(scores, detector.held_out_scores_)
        return Alerts(np.where(scores < detector.offset_, -1, 1), scores - detector.offset_, p_values, columns)

    @property
    def drift(self) -> dict[str, float]:
        """By column, the slow drift beyond the training range that is now taken as normal, in the column's units."""
        if self._baseline is None or self._state is None:
            return {}
        names = [self._detector.schema_.used["number"][at].name for at in self._baseline.positions]
        return dict(zip(names, self._baseline.drift(self._state).tolist(), strict=True))


def p_values_of(scores: Vector, held_out: Vector) -> Vector:
    """Conformal p-values, from the sorted scores of normal rows."""
    return (held_out.searchsorted(scores, "right") + 1) / (len(held_out) + 1)
