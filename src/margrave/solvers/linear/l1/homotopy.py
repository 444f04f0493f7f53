"""The squared hinge with the L1 penalty on few rows, by following the regularisation path from the constant model.

The work grows with the breakpoints on the way, one or two for each row, and not with C or with the columns'
correlation.
"""

import numpy as np

from margrave.arrays import Indices, Vector
from margrave.compiled.linear.homotopy import Point, follow
from margrave.matrices.design.base import Design
from margrave.matrices.design.products import transposed
from margrave.problems.linear import LinearProblem
from margrave.runtime import costs
from margrave.runtime.threads import checkpoint

_BREAKPOINTS = 32  # The breakpoints that are passed between two checks of all the columns.
_CANDIDATES = 128  # The columns, besides the support, that may enter it meanwhile.
_MAX_BREAKPOINTS = 10  # For each row. After this number, ties are taken to have trapped the path.
_VIOLATION = 1e-8  # A column that was passed over and violates its condition by this much restarts the path.
_MAX_RESTARTS = 8


def path_time(design: Design) -> float:
    """About how many seconds `path_end` takes, if the support grows as far as it can."""
    size, column_time = min(design.count, design.width), design.count * design.row_time / design.width
    columns = min(size + _CANDIDATES, design.width) + design.width / _BREAKPOINTS
    return costs.DESIGN_TRANSPOSE * design.X.size + 1.5 * design.count * (
        costs.DESIGN_DENSE_ENTRY * size**2 / 2 + columns * column_time
    )


def path_end(design: Design, problem: LinearProblem) -> Vector:
    """The optimal weights, or the last that were reached on the way."""
    penalties, cost, narrow = design.penalised, problem.upper - problem.lower, design.width <= 3 * _CANDIDATES
    (at, size), budget = (
        _constant_model(design, problem.targets, cost),
        _MAX_BREAKPOINTS * design.count if narrow else _BREAKPOINTS,
    )
    data = design.rows, design.derived(transposed).rows, problem.targets, cost, penalties
    # Unequal extra penalties keep duplicate columns from entering the support at the same point.
    uneven = 1 + 1e-6 * np.modf(0.6180339887498949 * np.arange(design.width))[0]
    level, ends = 0.0, 0
    for _ in range(1 if narrow else _MAX_BREAKPOINTS * design.count // _BREAKPOINTS + _MAX_RESTARTS):
        checkpoint()
        at.correlation[:] = design.rmatvec(at.curvature * at.residuals)
        violation, ends = np.where(at.signs, 0.0, np.abs(at.correlation) - penalties), ends + (not level)
        level = level or float(violation.max())
        if not level > _VIOLATION or ends > _MAX_RESTARTS:
            break
        at.extra_penalty[:] = np.maximum(level, 1.01 * violation) * uneven
        size, left = follow(*data, at, size, np.arange(design.width) if narrow else _candidates(at, size), budget)
        level *= left
    return at.weights


def _constant_model(design: Design, targets: Vector, cost: Vector) -> tuple[Point, int]:
    """Where the path starts, and the size of the support there."""
    most = min(design.count + 2, design.width)
    weights, correlation, extra_penalty, signs = np.zeros((4, design.width))
    support, factor = np.empty(most, np.intp), np.empty((most, most))
    if design.free:
        support[0], factor[0, 0] = design.width - 1, np.sqrt(2 * cost.sum())
        weights[-1], signs[-1] = cost @ targets / cost.sum(), 1.0
    return Point(weights, correlation, extra_penalty, support, signs, targets - weights[-1], 2 * cost, factor), int(
        design.free
    )


def _candidates(at: Point, size: int) -> Indices:
    """The support, and the columns with the largest correlations."""
    count = min(size + _CANDIDATES, len(at.correlation))
    return np.sort(np.argpartition(np.where(at.signs, -np.inf, -np.abs(at.correlation)), count - 1)[:count])
