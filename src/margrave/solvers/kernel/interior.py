"""An interior-point method for the dual, by Mehrotra's predictor and corrector.

It takes some twenty steps however ill-conditioned the problem is, but each factors a matrix.
"""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from margrave.arrays import Array, Vector
from margrave.matrices.gram.held import HeldKernel
from margrave.problems.dual import Dual
from margrave.runtime.threads import checkpoint

MOST_STEPS = 60
# A step goes this share of the way to the nearest bound.
STEP_FRACTION = 0.995
# The steps end when slack × price is about this share of a typical coefficient times the tolerance.
CLOSE = 1e-5
# A variable is taken to be at a bound when its slack, in typical coefficients, is under its price in units of
# DECISIVE tolerances.
DECISIVE = 1e3
# The most Newton steps that make up for putting variables on their bounds.
REPAIRS = 8
# They end at this share of the tolerance.
SETTLED = 0.1
# The curvature that holds a variable still, as a multiple of the largest.
HELD = 1e30

# How a change in β changes the slack down to the lower bound, and up to the upper one.
_SIDES = np.array([[1.0], [-1.0]])


def interior_point(kernel: HeldKernel, dual: Dual, tol: float) -> Vector | None:
    """A point at or near the optimum of a problem that is not `hard`. None if rounding or the kernel defeats it."""
    with np.errstate(all="ignore"), suppress(np.linalg.LinAlgError):
        at = _Iterate(kernel, dual.boxed(), tol)
        for _ in range(MOST_STEPS):
            at.step()
            if not at.mean_product > CLOSE * at.typical * at.tolerance:
                beta = at.on_bounds()
                return beta if np.isfinite(beta).all() else None
    return None


class _Iterate:
    """Each variable's `slack` to its two bounds, those bounds' dual `prices`, and the groups' multipliers."""

    def __init__(self, kernel: HeldKernel, dual: Dual, tol: float) -> None:
        self.kernel, self.dual, self.tol = kernel, dual, tol
        self.ridge = 0.0 if dual.ridge is None else dual.ridge
        groups = np.zeros(len(dual.rows), np.intp) if dual.groups is None else dual.groups.astype(np.intp)
        self.groups = np.eye(len(dual.sums))[:, groups]
        # The sums are kept over all variables and over the second group. A tube with no width lets the groups trade
        # freely, which would swamp the equations of each group apart.
        self.totals = np.triu(np.ones((len(dual.sums), len(dual.sums))))
        self.members = self.totals @ self.groups
        self.slack = np.tile((dual.upper - dual.lower) / 2, (2, 1))
        self.multipliers = np.zeros(len(dual.sums))
        # Prices at the size of the final gradient take fewer steps than prices that balance the first.
        size = np.abs(dual.linear).mean() or np.abs(self._reduced(self.beta)).mean()
        self.prices = np.full_like(self.slack, size + tol)

    @property
    def beta(self) -> Vector:
        """Measured from the nearer bound, which keeps its digits."""
        down, up = self.slack
        return np.where(down < up, self.dual.lower + down, self.dual.upper - up)

    @property
    def mean_product(self) -> float:
        return float(np.vdot(self.slack, self.prices)) / self.slack.size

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
        beta, slack, prices = self.beta, self.slack, self.prices
        ratio, reduced = prices / slack, self._reduced(beta)
        newton = self._newton(ratio[0] + ratio[1])

        def toward(aim: Array) -> tuple[Array, Array, Vector, float]:
            """The changes that make slack × price equal slack × `aim`, and the share of them that meets a bound."""
            change, shift = newton(aim[0] - aim[1] - reduced, beta)
            slack_change = _SIDES * change
            price_change = aim - prices - ratio * slack_change
            return (
                slack_change,
                price_change,
                shift,
                -1 / min((slack_change / slack).min(), (price_change / prices).min(), -STEP_FRACTION),
            )

        slack_change, price_change, _, share = toward(np.zeros((2, 1)))
        share, product = min(share, 1.0), self.mean_product
        reached = float(np.vdot(slack + share * slack_change, prices + share * price_change)) / slack.size
        slack_change, price_change, shift, share = toward(
            (product * (reached / product) ** 3 - share * slack_change * price_change) / slack
        )
        share *= STEP_FRACTION
        self.slack, self.prices = slack + share * slack_change, prices + share * price_change
        self.multipliers += share * shift

    def on_bounds(self) -> Vector:
        """The coefficients with those that belong on a bound put there, and the others moved to make up for it."""
        lower, upper, ratio = self.dual.lower, self.dual.upper, self.prices / self.slack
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
        """From each variable's residual to the changes in β and the multipliers that answer it and restore the sums."""
        checkpoint()
        respond = self._response(curvature + self.ridge)
        responses = np.array([respond(member) for member in self.members])
        coupling = np.linalg.inv(responses @ self.members.T)

        def solve(right_side: Vector, beta: Vector) -> tuple[Vector, Vector]:
            change = respond(right_side)
            shift = coupling @ (self.totals @ self.dual.sums - self.members @ beta - self.members @ change)
            return change + shift @ responses, shift

        return solve

    def _response(self, curvature: Vector) -> Callable[[Vector], Vector]:
        """The inverse of K + diag(curvature). A row's two variables act on K as one."""
        if self.dual.copies == 1:
            return self.kernel.inverse(curvature)
        first, second = curvature[::2], curvature[1::2]
        both = first + second
        inverse = self.kernel.inverse(first * second / both)

        def respond(right_side: Vector) -> Vector:
            together = inverse((second * right_side[::2] + first * right_side[1::2]) / both)
            apart, change = right_side[::2] - right_side[1::2], np.empty(len(right_side))
            change[::2], change[1::2] = (second * together + apart) / both, (first * together - apart) / both
            return change

        return respond
