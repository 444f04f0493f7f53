"""The primal of a landmark problem with a smoothed hinge, and Newton steps on it.

A point is w followed by each group's multiplier. A variable's residual is its multiplier less its gradient,
linear + φ·w. Its β goes from zero to its bound as the residual crosses the smoothed zone, which is `width` wide.
At the minimum w = Σ βφ and the groups have their sums, so β is within `width` of the dual's optimality conditions.
A squared loss is smooth already: β is the residual over the ridge, which is a zone with a `width` of ½ and no end.
"""

from collections.abc import Callable
from functools import partial
from math import inf
from weakref import proxy

import numpy as np

from margrave.arrays import Array, Indices, Mask, Vector
from margrave.compiled.linear import losses
from margrave.matrices.nystrom.landmarks import LandmarkGram
from margrave.problems.dual import Dual
from margrave.runtime import costs
from margrave.runtime.threads import add_all, checkpoint
from margrave.solvers.linear.l2.newton import line_search
from margrave.solvers.linear.l2.systems import RunningGram, solve_definite

# The Hessian comes from a sample of the variables in the zone: this many for each landmark, or as many as take the
# time of a pass over the rows.
HESSIAN_ROWS = 6
# Under a squared loss most rows are in the zone for good, so one larger sample serves every step and saves many.
SQUARED_HESSIAN_ROWS = 25
# That sample may take the time of this many passes. With no bounds it never changes, and all the rows give the answer
# in one step.
SQUARED_HESSIAN_PASSES = 4
UNCONSTRAINED_HESSIAN_PASSES = 20
# It is summed this many rows at a time, or one for each landmark.
TILE = 1024
# A pass over this many rows for each landmark costs less than the rest of a step, so no fewer take part.
ACTIVE_ROWS = 12
# A group with no variable in the zone gets this share of one's curvature. The line search cuts the long step.
LEAST_CURVATURE = 1e-4
# Conjugate gradients stop once this many steps in a row have failed to halve the gradient.
PATIENCE = 10


class Primal:
    """A point, and all that follows from it. The residuals of rows that are not active stay as they are."""

    width: float
    # The variables that are in the smoothed zone.
    smoothed: Indices

    def __init__(self, gram: LandmarkGram, dual: Dual, point: Vector, width: float) -> None:
        self.dual, self.point, self.count, self.rank = dual, point.copy(), len(dual.rows), gram.rank
        self._rows = np.ascontiguousarray(dual.rows[:: dual.copies])
        self._source = gram.holding(self._rows)
        self._active: Indices | slice = slice(None)
        self._groups = np.zeros(self.count, np.int8) if dual.groups is None else dual.groups.astype(np.int8)
        self._penalised = np.append(np.ones(self.rank), np.zeros(len(dual.sums)))
        self._lower, self._upper = dual.costs
        self._cap, self._unconstrained = 1.0 if dual.ridge is None else inf, dual.unconstrained
        self._cost = float(self._upper.sum() - self._lower.sum()) / self.count
        self._draws = np.random.default_rng(0).random(self.count, np.float32)
        self._curvature = RunningGram(proxy(self))  # A cycle would keep all these arrays until the next collection.
        self.beta, self._sums = np.zeros(self.count), np.append(np.zeros(self.rank), dual.sums)
        self._hessian_weights, self._scratch, self._differences = np.empty((3, self.count))
        self._changed = np.empty(self.count, np.intp)
        self._residuals = -dual.linear - self._matvec(point)
        self._update_beta(width)

    def step(self) -> float:
        """Take a Newton step. Returns about how far it aimed to move a residual in the zone, in widths."""
        steepest = self._negative_gradient()
        direction = self._direction(steepest)
        decrement = float(steepest @ direction)
        if not decrement > 0:
            return 0.0
        change = self._matvec(direction)
        slope = float(self.beta @ change) - decrement  # This counts the rows that are not active too.
        self._move(direction, change, self._line_search(direction, change, slope, decrement))
        return (decrement / self.width / max(self._hessian_weights.sum(), self._cost)) ** 0.5

    def converge(self, goal: float) -> None:
        """Bring the gradient's norm under `goal`, or as near as rounding allows. Only for a squared loss.

        Every row is then in the Hessian, so its sample only preconditions Polak and Ribière's conjugate gradients.
        """
        norms: list[float] = []
        direction, last, last_decrement = np.zeros(len(self.point)), np.zeros(len(self.point)), inf
        while True:
            norms.append(float(np.linalg.norm(steepest := self._negative_gradient())))
            if not norms[-1] > goal or min(norms[-PATIENCE:]) > min(norms[:-PATIENCE], default=inf) / 2:
                return
            newton = self._direction(steepest)
            direction = newton + max(float(newton @ (steepest - last)) / last_decrement, 0.0) * direction
            last, last_decrement = steepest, float(steepest @ newton)
            if not (decrement := float(steepest @ direction)) > 0:
                return
            change = self._matvec(direction)
            self._move(
                direction, change, self._line_search(direction, change, self._penalty_slope(direction), decrement)
            )

    def narrow(self, width: float) -> None:
        """Follow the minimum to a narrower zone, as if the same variables stayed in it."""
        steepest = self._negative_gradient() + self._rmatvec(
            self.smoothed, self.beta[self.smoothed] * (self.width / width - 1)
        )
        self.width = width
        direction = self._direction(steepest)
        self._move(direction, self._matvec(direction))

    def on_nearby_rows(self, distance: float, work: Callable[[], None]) -> int:
        """Do `work` on the rows within `distance` of the zone, if they are few. Then go as far that way as suits all.

        Returns how many of the other variables have changed.
        """
        near = self._near(distance)
        if not 0 < np.count_nonzero(near) < 0.6 * len(near):
            work()
            return 0
        point, residuals = self.point.copy(), self._residuals.copy()
        self._active = np.flatnonzero(near)
        work()
        self._active, direction = slice(None), self.point - point
        self.point, self._residuals = point, residuals
        change, slope = self._matvec(direction), self._penalty_slope(direction)
        decrement = -slope - self._line_derivatives(change, 0.0)[0]
        share = self._line_search(direction, change, slope, decrement) if decrement > 0 else 1.0
        changed = self._move(direction, change, share)
        return int(np.count_nonzero(~near[changed // self.dual.copies]))

    def gram(self, chosen: Indices, scales: Vector) -> Array:
        """Σ scale·xxᵀ over these variables, where x is the features followed by −1 for the group."""

        def square(top: int) -> list[Array]:
            own = chosen[top : top + step]
            indicators = -np.eye(len(self.dual.sums))[self._groups[own]]
            tile = np.hstack([self._source.features(self.dual.rows[own]), indicators])
            tile *= np.sqrt(scales[top : top + step, None])
            return [tile.T @ tile]

        if not len(chosen):
            return np.zeros((len(self.point), len(self.point)))
        step = -(-len(chosen) // -(-len(chosen) // max(TILE, self.rank)))
        return add_all(square, range(0, len(chosen), step), self._source.threads)[0]

    def _near(self, distance: float) -> Mask:
        """The rows within `distance` of the zone, or the nearest few."""
        distances = np.abs(self._residuals).reshape(-1, self.dual.copies).min(axis=1)
        least = min(ACTIVE_ROWS * self.rank, len(distances) - 1)
        return distances <= max(distance + self.width, np.partition(distances, least)[least])

    def _matvec(self, point: Vector) -> Vector:
        """What `point` takes off the residuals of the active rows."""
        groups = self._groups.reshape(-1, self.dual.copies)
        active = (-point[self.rank :])[groups[self._active]]
        active += self._source.matvec(self._rows[self._active], point[: self.rank])[:, None]
        if len(active) == len(groups):
            return active.ravel()
        scores = np.zeros(groups.shape)
        scores[self._active] = active
        return scores.ravel()

    def _rmatvec(self, chosen: Indices, scales: Vector) -> Vector:
        sums = np.bincount(self._groups[chosen], scales, len(self.dual.sums))
        return np.append(self._source.rmatvec(self.dual.rows[chosen], scales), -sums)

    def _negative_gradient(self) -> Vector:
        return self._sums - self._penalised * self.point

    def _direction(self, steepest: Vector) -> Vector:
        checkpoint()
        pass_rows = self.count * self._source.source.seconds_per_entry / (costs.FLOP * self.rank)
        each = HESSIAN_ROWS if self.dual.ridge is None else SQUARED_HESSIAN_ROWS
        if self.dual.ridge is not None:
            pass_rows *= UNCONSTRAINED_HESSIAN_PASSES if self._unconstrained else SQUARED_HESSIAN_PASSES
        share = min(max(each * self.rank, pass_rows) / max(len(self.smoothed), 1), 1.0)
        sampled = self.smoothed[self._draws[self.smoothed] < share]
        self._scratch[:] = 0.0
        self._scratch[sampled] = self._hessian_weights[sampled]
        hessian = self._curvature.at(self._scratch, sampled) / (self.width * share)
        np.einsum("ii->i", hessian)[:] += np.where(self._penalised, 1.0, LEAST_CURVATURE * self._cost / self.width)
        return solve_definite(hessian, steepest)

    def _line_derivatives(self, change: Vector, step: float) -> tuple[float, float]:
        return losses.line_derivatives(
            self._residuals, change, step, self._lower, self._upper, (0.0, 1 / self.width, self._cap)
        )

    def _penalty_slope(self, direction: Vector) -> float:
        return float(self.point[: self.rank] @ direction[: self.rank] - direction[self.rank :] @ self.dual.sums)

    def _line_search(self, direction: Vector, change: Vector, slope: float, decrement: float) -> float:
        return line_search(
            partial(self._line_derivatives, change), slope, float(self._penalised @ direction**2), decrement
        )

    def _move(self, direction: Vector, change: Vector, share: float = 1.0) -> Indices:
        """Go this share of the way, using up `change`. Returns the variables whose β has changed."""
        self.point += share * direction
        self._residuals -= np.multiply(change, share, out=change)
        return self._update_beta(self.width)

    def _update_beta(self, width: float) -> Indices:
        """Bring β up to date, and Σ βφ from the variables that have changed, which are returned."""
        self.width, curve = width, (0.0, 1 / width, self._cap)
        losses.derivatives(self._residuals, self._lower, self._upper, curve, self._scratch, self._hessian_weights)
        count = losses.record_changes(self.beta, self._scratch, self._changed, self._differences)
        self._sums += self._rmatvec(self._changed[:count], self._differences[:count])
        self.smoothed = np.flatnonzero(self._hessian_weights)
        return self._changed[:count]
