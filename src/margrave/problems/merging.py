"""Identical training rows become one row with their total weight, and share its coefficient afterwards."""

from dataclasses import dataclass

import numpy as np

from margrave.arrays import Array, Indices, Rows, Vector
from margrave.matrices.rows import first_copies
from margrave.problems.formulations import quantile_bounds


@dataclass(frozen=True)
class Coefficients:
    """The nonzero coefficients of several binary problems: each with its problem and its training row."""

    problems: Indices
    rows: Indices
    values: Vector

    def of(self, problem: int) -> tuple[Indices, Vector]:
        """One problem's rows and values, where the problems are in order."""
        own = slice(*self.problems.searchsorted([problem, problem + 1]))
        return self.rows[own], self.values[own]


@dataclass(frozen=True)
class Merger:
    """For each row, the first row that is identical to it; None if there are no copies."""

    first: Indices | None

    @staticmethod
    def of(X: Rows, targets: Array, weights: Vector) -> "Merger":
        """Rows are identical when their entries and targets are. Rows with no weight stay apart from the rest."""
        tags = targets if targets.ndim == 1 else np.unique(targets, axis=0, return_inverse=True)[1].ravel()
        first = first_copies(X, np.where(weights > 0, tags, np.inf))
        return Merger(first if (first != np.arange(len(first))).any() else None)

    def merged(self, weights: Array) -> Vector:
        """Weights with each set of copies' total on its first row, and zero on the others."""
        return weights if self.first is None else np.bincount(self.first, weights, len(weights)).astype(np.float64)

    def shared_in_proportion(self, merged: Coefficients, weights: Array) -> Coefficients:
        """Split each coefficient among its row's copies by their weights, as a squared loss does."""
        if self.first is None:
            return merged
        source, _, rows = self._copies(merged)
        own = weights[rows] if weights.ndim == 1 else weights[rows, merged.problems[source]]
        values = merged.values[source] * (own / np.bincount(source, own)[source])
        return Coefficients(merged.problems[source][own > 0], rows[own > 0], values[own > 0])

    def _copies(self, merged: Coefficients) -> tuple[Indices, Indices, Indices]:
        """For each copy of each coefficient's row: that coefficient's position, the copy's turn, and its row."""
        assert self.first is not None
        copies = np.bincount(self.first, minlength=len(self.first))
        counts = copies[merged.rows]
        source = np.arange(len(counts)).repeat(counts)
        turn = np.arange(len(source)) - (counts.cumsum() - counts)[source]
        return source, turn, self.first.argsort(kind="stable")[(copies.cumsum() - copies)[merged.rows][source] + turn]

    def shared(
        self, merged: Coefficients, weights: Array, costs: Vector, quantile: float | None = None
    ) -> Coefficients:
        """Hand each coefficient out to its row's copies in turn, filling each to its bound.

        A bound is the row's weight times the problem's cost, tilted by any `quantile`. `weights` may have a column
        for each problem.
        """
        if self.first is None:
            return merged
        source, turn, rows = self._copies(merged)
        if not turn.any():
            return merged
        problems, whole = merged.problems[source], merged.values[source]
        bounds = costs[problems] * (weights[rows] if weights.ndim == 1 else weights[rows, problems])
        down, up = quantile_bounds(bounds, quantile)
        bounds = np.minimum(np.where(whole > 0, up, -down), np.abs(whole))

        # Sums of the bounds before each turn, by doubling: one running sum would lose the small ones' digits.
        taken, span = np.where(turn > 0, bounds[np.arange(len(bounds)) - 1], 0.0), 1
        while len(later := (turn > span).nonzero()[0]):
            taken[later] += taken[later - span]
            span *= 2
        left, rounding = np.abs(whole) - taken, 1e-12 * np.abs(whole)
        values = np.where(left >= bounds - rounding, bounds, left)
        kept = left > rounding
        return Coefficients(problems[kept], rows[kept], np.copysign(values, whole)[kept])
