"""An interior-point method for the dual, by Mehrotra's predictor and corrector.

It takes some twenty steps however ill-conditioned the problem is, but each factors a matrix.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np

from margrave.arrays import Array, Vector
from margrave.matrices.gram.held import HeldKernel
from margrave.problems.dual import Dual
from margrave.runtime.threads import checkpoint

MOST_STEPS = 60
# A step goes this share of the way to the nearest bound.
STRIDE = 0.995
# The steps end when room × price is about this share of a typical coefficient times the tolerance.
CLOSE = 1e-5
# A variable is taken to be at a bound when its room, in typical coefficients, is under its price in so many tolerances.
DECISIVE = 1e3
# Newton steps that make up for putting variables on their bounds, and the share of the tolerance that ends them.
REPAIRS, SETTLED = 8, 0.1
# The curvature that holds a variable still, as a multiple of the largest.
HELD = 1e30

# How a change in β changes the room down to the lower bound, and up to the upper one.
_SIDES = np.array([[1.0], [-1.0]])


def interior_point(kernel: HeldKernel, dual: Dual, tol: float) -> Vector | None:
    """A point at or near the optimum of a problem that is not `hard`. None if rounding or the kernel defeats it."""
    with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
        at = _Iterate(kernel, _boxed(dual), tol)
        for _ in range(MOST_STEPS):
            at.step()
            if not at.mean_product > CLOSE * at.typical * at.tolerance:
                beta = at.on_bounds()
                return beta if np.isfinite(beta).all() else None
    return None


def _boxed(dual: Dual) -> Dual:
    """The problem within finite bounds. At the optimum Σ ridge β² ≤ Σ linear² / ridge, so they do not hold it back."""
    if dual.ridge is None:
        return dual
    limit = 2 * np.sqrt((dual.linear**2 / dual.ridge).sum() / dual.ridge)
    return replace(dual, lower=np.maximum(dual.lower, -limit), upper=np.minimum(dual.upper, limit))


class _Iterate:
    """Each variable's `room` to its two bounds and the `price` of each bound, all positive; and the multipliers."""

    def __init__(self, kernel: HeldKernel, dual: Dual, tol: float) -> None:
        self.kernel, self.dual, self.tol = kernel, dual, tol
        self.ridge = 0.0 if dual.ridge is None else dual.ridge
        groups = np.zeros(len(dual.rows), np.intp) if dual.groups is None else dual.groups.astype(np.intp)
        self.groups = np.eye(len(dual.sums))[:, groups]
        # The sums are kept over all variables and over the second group. A tube with no width lets the groups trade
        # freely, which would swamp the equations of each group apart.
        self.totals = np.triu(np.ones((len(dual.sums), len(dual.sums))))
        self.members = self.totals @ self.groups
        self.room = np.tile((dual.upper - dual.lower) / 2, (2, 1))
        self.multipliers = np.zeros(len(dual.sums))
        # Prices at the size of the final gradient take fewer steps than prices that balance the first.
        size = np.abs(dual.linear).mean() or np.abs(self._reduced(self.beta)).mean()
        self.price = np.full_like(self.room, size + tol)

    @property
    def beta(self) -> Vector:
        """Measured from the nearer bound, which keeps its digits."""
        down, up = self.room
        return np.where(down < up, self.dual.lower + down, self.dual.upper - up)

    @property
    def mean_product(self) -> float:
        return float(np.vdot(self.room, self.price)) / self.room.size

    @property
    def typical(self) -> float:
        """The size of a support vector's coefficient."""
        beta = self.beta
        return float(beta @ beta / np.abs(beta).sum())

    @property
    def tolerance(self) -> float:
        margin = self.dual.margin
        return (
            self.tol if margin is None else self.tol * min(max(margin(self.multipliers @ self.totals), self.tol), 1.0)
        )

    def step(self) -> None:
        beta, room, price = self.beta, self.room, self.price
        ratio, reduced = price / room, self._reduced(beta)
        newton = self._newton(ratio[0] + ratio[1])

        def toward(aim: Array) -> tuple[Array, Array, Vector, float]:
            """The changes that make room × price equal room × `aim`, and the share of them that meets a bound."""
            change, shift = newton(aim[0] - aim[1] - reduced, beta)
            widening = _SIDES * change
            rise = aim - price - ratio * widening
            return widening, rise, shift, -1 / min((widening / room).min(), (rise / price).min(), -STRIDE)

        widening, rise, _, share = toward(np.zeros((2, 1)))
        share, product = min(share, 1.0), self.mean_product
        reached = float(np.vdot(room + share * widening, price + share * rise)) / room.size
        widening, rise, shift, share = toward((product * (reached / product) ** 3 - share * widening * rise) / room)
        share *= STRIDE
        self.room, self.price = room + share * widening, price + share * rise
        self.multipliers += share * shift

    def on_bounds(self) -> Vector:
        """The coefficients with those that belong on a bound put there, and the others moved to make up for it."""
        lower, upper, ratio = self.dual.lower, self.dual.upper, self.price / self.room
        down, up = ratio > DECISIVE * self.tolerance / self.typical
        beta, held, curvature = np.select([down, up], [lower, upper], self.beta), down | up, ratio[0] + ratio[1]
        newton = None
        for _ in range(REPAIRS):
            reduced = self._reduced(beta)
            stuck = not (self.groups @ ~held).all()  # A group with no variable left to move cannot keep its sum.
            if stuck or (newton and np.abs(reduced[~held]).max() < SETTLED * self.tolerance):
                break
            newton = newton or self._newton(np.where(held, HELD * curvature.max(), curvature))
            change, shift = newton(-reduced, beta)
            beta, self.multipliers = np.where(held, beta, beta + change), self.multipliers + shift
            if (outside := (beta < lower) | (beta > upper)).any():
                beta, held, newton = beta.clip(lower, upper), held | outside, None
        return beta

    def _reduced(self, beta: Vector) -> Vector:
        """The gradient, less each variable's multiplier."""
        copies = self.dual.copies
        sums = self.kernel.times(beta if copies == 1 else beta[::2] + beta[1::2])
        return sums.repeat(copies) + self.dual.linear + self.ridge * beta - self.multipliers @ self.members

    def _newton(self, curvature: Vector) -> Callable[[Vector, Vector], tuple[Vector, Vector]]:
        """From a force on each variable to the changes in β and the multipliers that answer it and restore the sums."""
        checkpoint()
        respond = self._response(curvature + self.ridge)
        responses = np.array([respond(member) for member in self.members])
        coupling = np.linalg.inv(responses @ self.members.T)

        def solve(force: Vector, beta: Vector) -> tuple[Vector, Vector]:
            change = respond(force)
            shift = coupling @ (self.totals @ self.dual.sums - self.members @ beta - self.members @ change)
            return change + shift @ responses, shift

        return solve

    def _response(self, curvature: Vector) -> Callable[[Vector], Vector]:
        """The inverse of K + diag(curvature). A row's two variables act on K as one, like springs side by side."""
        if self.dual.copies == 1:
            return self.kernel.inverse(curvature)
        first, second = curvature[::2], curvature[1::2]
        both = first + second
        inverse = self.kernel.inverse(first * second / both)

        def respond(force: Vector) -> Vector:
            together = inverse((second * force[::2] + first * force[1::2]) / both)
            apart, change = force[::2] - force[1::2], np.empty(len(force))
            change[::2], change[1::2] = (second * together + apart) / both, (first * together - apart) / both
            return change

        return respond
