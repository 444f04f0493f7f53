"""Each kernel SVM as a `Dual`. Coefficients are signed, so labels go no further than this module."""

from dataclasses import replace

import numpy as np

from margrave.arrays import Indices, Vector
from margrave.problems.dual import Dual


def soft_margin(rows: Indices, signs: Vector, cost: Vector) -> Dual:
    """C-SVC. A row's coefficient has its label's sign and is at most its cost in size."""
    limit = signs * cost
    return Dual(rows, -signs, np.minimum(limit, 0), np.maximum(limit, 0))


def nu_margin(rows: Indices, signs: Vector, weights: Vector, nu: float) -> Dual:
    """ν-SVC. Each class's coefficients add up to half of ν times the total weight."""
    limit, half = signs * weights, nu * weights.sum() / 2
    bounds = np.minimum(limit, 0), np.maximum(limit, 0)
    return Dual(rows, np.zeros(len(rows)), *bounds, (half, -half), signs < 0, half_distance)


def half_distance(multipliers: Vector) -> float:
    """The margin ρ of ν-SVC, or less the tube's ε of ν-SVR."""
    return float(multipliers[0] - multipliers[1]) / 2


def quantile_bounds(cost: Vector, quantile: float | None) -> tuple[Vector, Vector]:
    """The bounds on a row's coefficient in a regression. Their ratio sets the quantile; None is the median."""
    return (-cost, cost) if quantile is None else (-2 * (1 - quantile) * cost, 2 * quantile * cost)


def epsilon_tube(rows: Indices, targets: Vector, cost: Vector, epsilon: float, quantile: float | None = None) -> Dual:
    """ε-SVR. Each row has one positive coefficient and one negative."""
    zero, (down, up) = np.zeros(len(rows)), quantile_bounds(cost, quantile)
    linear = _interleaved(epsilon - targets, -epsilon - targets)
    return Dual(rows.repeat(2), linear, _interleaved(zero, down), _interleaved(up, zero))


def with_squared_loss(dual: Dual) -> Dual:
    """A margin or a tube whose errors are squared. Each finite bound, which was a cost, gives way to a ridge."""
    if dual.hard:
        return dual
    cost = dual.upper - dual.lower
    lower, upper = np.where(dual.lower < 0, -np.inf, 0.0), np.where(dual.upper > 0, np.inf, 0.0)
    return replace(dual, lower=lower, upper=upper, ridge=0.5 / np.where(cost > 0, cost, 1.0))


def least_squares(rows: Indices, targets: Vector, cost: Vector) -> Dual:
    """Suykens and Vandewalle's LS-SVM, which is kernel ridge regression with a free intercept. Labels are ±1."""
    if np.isinf(cost).any():
        raise ValueError("loss='least_squares' needs a finite C, since 1 / C is its ridge. Use a large C instead.")
    box = with_squared_loss(Dual(rows, -targets, np.zeros(len(rows)), cost))
    return replace(box, lower=-box.upper)


def nu_tube(rows: Indices, targets: Vector, cost: Vector, nu: float) -> Dual:
    """ν-SVR. The positive and the negative coefficients each add up to half of ν times the total cost, which sets ε."""
    tube, half = epsilon_tube(rows, targets, cost, 0.0), nu * cost.sum() / 2
    return Dual(tube.rows, tube.linear, tube.lower, tube.upper, (half, -half), tube.lower < 0)


def one_class(rows: Indices, weights: Vector, nu: float) -> Dual:
    """The hyperplane that parts all but a share ν of the rows from the origin, at the height ρ."""
    zero = np.zeros(len(rows))
    return Dual(
        rows,
        zero,
        zero,
        weights,
        (nu * weights.sum(),),
        margin=lambda multipliers: multipliers[0],
        encloses=True,
    )


def enclosing_sphere(rows: Indices, weights: Vector, nu: float, diagonal: Vector) -> Dual:
    """SVDD: the smallest sphere around all but a share ν of the rows. Its centre is Σ β φ(x) / Σ β."""
    total = nu * weights.sum()
    linear = -total / 2 * diagonal
    constant = diagonal.min() == diagonal.max()

    def margin(multipliers: Vector) -> float:
        # With a constant diagonal this is the one-class problem, and either ρ or the radius can be small.
        return float(-linear[0] - abs(multipliers[0]) if constant else abs(multipliers[0]))

    return Dual(rows, linear, np.zeros(len(rows)), weights, (total,), margin=margin, encloses=True)


def _interleaved(first: Vector, second: Vector) -> Vector:
    return np.array([first, second]).ravel("F")
