"""Newton's method on the primal of a landmark problem, as a start for the kernel solver, which then certifies it.

Decomposition needs a pass over the rows for every few hundred support vectors. The primal has one unknown for each
landmark, so about ten passes solve it however many rows there are. Its rounded corners narrow until few variables
are on them; the others are then at the bounds where they will end. Samples of the rows go first, so that the passes
over all of them begin near the answer.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from margrave.arrays import Vector
from margrave.matrices.gram.base import Gram
from margrave.matrices.nystrom.landmarks import LandmarkGram
from margrave.problems.dual import Dual
from margrave.runtime.blas import single_threaded_blas
from margrave.solvers.kernel.landmark_primal import Primal

# Decomposition alone is faster on up to so many rows for each landmark, or so many in all.
FEW_EACH, FEW = 3, 2000
# Each sample has one in so many rows of the next, and at least so many for each landmark, and in all.
STRIDE, LEAST_SAMPLE, SMALLEST_SAMPLE = 6, 4, 500
# Variables on their corners, for each landmark, at which a sample is done, and at which the whole is.
SAMPLE_CORNER, CORNER = 3.0, 2.5
# The factors by which corners narrow at each stage, and widen for a larger sample.
NARROWING, WIDENING = 4.0, 2.0
# The first corners are wide enough that the problem looks like one whose C·K(x, x) is at most this.
SOFTEST = 5.0
# In widths: the step that ends a stage, the step that ends the last, and how far from a corner rows take part.
LOOSE, CLOSE, REACH = 0.5, 0.05, 3.0
# Limits on the steps between two passes over all the rows, on those passes in the last stage, and on the stages.
STEPS, PASSES, STAGES = 30, 6, 25


def needs_primal(gram: Gram, dual: Dual) -> bool:
    """Whether this is a landmark problem that decomposition would be slow to start."""
    if not isinstance(gram, LandmarkGram) or dual.hard:
        return False
    return len(dual.rows) > dual.copies * max(FEW_EACH * gram.rank, FEW)


@single_threaded_blas()
def landmark_guess(gram: Gram, dual: Dual, tol: float, report: Callable[[float], None]) -> Vector | None:
    """A point near the optimum. `report` hears the corners' width as a multiple of `tol`."""
    assert isinstance(gram, LandmarkGram)
    with np.errstate(all="ignore"):
        if dual.ridge is not None:
            return _smooth_minimum(gram, dual, tol)
        at = _solved(gram, dual, tol, CORNER, report)
        for failures in range(PASSES):
            if not at.near_corners(2 * REACH * 4**failures * at.width, partial(_settle, at, CLOSE)):
                break
    return at.beta if np.isfinite(at.point).all() else None


def _smooth_minimum(gram: LandmarkGram, dual: Dual, tol: float) -> Vector | None:
    """For a squared loss. A primal gradient g leaves the dual's wrong by ‖g‖ times a row's norm, or its square."""
    assert dual.ridge is not None
    at = Primal(gram, dual, np.zeros(gram.rank + 1), 0.5)
    at.converge(tol / (4 * (gram.max_norm + gram.max_norm**2 + dual.ridge.mean())))
    return at.beta if np.isfinite(at.point).all() else None


def _solved(gram: LandmarkGram, dual: Dual, tol: float, corner: float, report: Callable[[float], None]) -> Primal:
    """The rough minimum, with corners narrow enough to hold only so many variables for each landmark."""
    if len(dual.rows) >= dual.copies * STRIDE * max(LEAST_SAMPLE * gram.rank, SMALLEST_SAMPLE):
        at = _solved(gram, dual.thinned(STRIDE), tol, SAMPLE_CORNER, report)
        point, width = at.point, WIDENING * at.width
    else:
        point, width = _cold(gram, dual)
    at = Primal(gram, dual, point, width)
    at.near_corners(2 * REACH * at.width, partial(_settle, at, LOOSE))

    def stage() -> None:
        at.narrow(at.width / NARROWING)
        _settle(at, LOOSE)

    for _ in range(STAGES):
        report(at.width / tol)
        margin = 1.0 if dual.margin is None else min(dual.margin(at.point[gram.rank :]), 1.0)
        if len(at.corner) <= corner * gram.rank or not at.width > tol * margin:
            break
        at.near_corners(REACH * at.width, stage)
    return at


def _settle(at: Primal, size: float) -> None:
    for _ in range(STEPS):
        if not at.step() > size:
            return


def _cold(gram: LandmarkGram, dual: Dual) -> tuple[Vector, float]:
    """The point at which each group's sum is shared out evenly, and corners that most variables are on."""
    groups = np.zeros(len(dual.rows), np.intp) if dual.groups is None else dual.groups.astype(np.intp)
    weights, gradient, costs = np.zeros(gram.rank), dual.linear, dual.upper - dual.lower
    if any(dual.sums):
        weights = gram.rmatvec(dual.rows, costs * (dual.sums / np.bincount(groups, costs))[groups])
        gradient = gradient + gram.matvec(dual.rows, weights)
    multipliers = np.bincount(groups, gradient) / np.bincount(groups)
    spread = float(np.std(gradient - multipliers[groups]))
    stiffness = float(costs.mean() * np.square(gram.norm_bounds[dual.rows]).mean())
    return np.append(weights, multipliers), max(2 * spread, stiffness / SOFTEST)
