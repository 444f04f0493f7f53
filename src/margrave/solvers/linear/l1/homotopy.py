"""The squared hinge with the L1 penalty on few rows, by following its optimum down from a price that no column meets.

The work goes with the kinks on the way, one or two for each row, and not with C or with how the columns correlate.
"""

import numpy as np

from margrave.arrays import Indices, Vector
from margrave.compiled.linear.homotopy import Point, follow
from margrave.matrices.design.base import DENSE_ENTRY, Design
from margrave.problems.linear import LinearProblem
from margrave.runtime.threads import checkpoint

_COPY_TIME = 8.0  # Nanoseconds to put an entry in fresh memory, by columns.
# Between looks at all the columns, so many kinks are passed, with so many candidates besides the support.
_STRETCH, _CANDIDATES = 32, 128
_KINKS = 10  # For each row, after which ties are taken to have trapped the path.
# Columns that were passed over and breach their price by this much send the path back, up to so many times.
_BREACH, _RETURNS = 1e-8, 8


def path_time(design: Design) -> float:
    """About how many nanoseconds `path_end` takes, if the support grows as far as it can."""
    size, column_time = min(design.count, design.width), design.count * design.row_time / design.width
    columns = min(size + _CANDIDATES, design.width) + design.width / _STRETCH
    return _COPY_TIME * design.X.size + 1.5 * design.count * (DENSE_ENTRY * size**2 / 2 + columns * column_time)


def path_end(design: Design, problem: LinearProblem) -> Vector:
    """The optimal weights, or the last that were reached on the way."""
    prices, costs, narrow = design.penalised, problem.upper - problem.lower, design.width <= 3 * _CANDIDATES
    (at, size), stretch = _constant_model(design, problem.targets, costs), _KINKS * design.count if narrow else _STRETCH
    data = design.rows, design.transposed.rows, problem.targets, costs, prices
    # Unequal surcharges keep columns that repeat one another from reaching their prices together.
    uneven = 1 + 1e-6 * np.modf(0.6180339887498949 * np.arange(design.width))[0]
    level, ends = 0.0, 0
    for _ in range(1 if narrow else _KINKS * design.count // _STRETCH + _RETURNS):
        checkpoint()
        at.force[:] = design.pull_all(at.curvature * at.residuals)
        breach, ends = np.where(at.signs, 0.0, np.abs(at.force) - prices), ends + (not level)
        level = level or float(breach.max())
        if not level > _BREACH or ends > _RETURNS:
            break
        at.surcharge[:] = np.maximum(level, 1.01 * breach) * uneven
        size, left = follow(*data, at, size, np.arange(design.width) if narrow else _candidates(at, size), stretch)
        level *= left
    return at.weights


def _constant_model(design: Design, targets: Vector, costs: Vector) -> tuple[Point, int]:
    """Where the path starts, and the size of the support there."""
    most = min(design.count + 2, design.width)
    weights, force, surcharge, signs = np.zeros((4, design.width))
    support, factor = np.empty(most, np.intp), np.empty((most, most))
    if design.free:
        support[0], factor[0, 0] = design.width - 1, np.sqrt(2 * costs.sum())
        weights[-1], signs[-1] = costs @ targets / costs.sum(), 1.0
    return Point(weights, force, surcharge, support, signs, targets - weights[-1], 2 * costs, factor), int(design.free)


def _candidates(at: Point, size: int) -> Indices:
    """The support, and the columns that are pulled hardest."""
    count = min(size + _CANDIDATES, len(at.force))
    return np.sort(np.argpartition(np.where(at.signs, -np.inf, -np.abs(at.force)), count - 1)[:count])
