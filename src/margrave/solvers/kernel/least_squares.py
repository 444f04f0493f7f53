"""Conjugate gradients on a least-squares dual, as a start for the kernel solver, which then certifies it.

With no bounds, the optimum solves (K + diag(ridge))β + linear = constant, with Σβ = 0. Every row is a support vector,
so SMO would need many passes over the whole matrix, where a few dozen products with it will do.
"""

from collections.abc import Callable

import numpy as np

from margrave.arrays import Vector
from margrave.matrices.gram.base import Gram, with_padding
from margrave.problems.dual import Dual
from margrave.runtime.blas import single_threaded_blas
from margrave.runtime.threads import checkpoint
from margrave.solvers.kernel.preconditioner import Preconditioner

# It aims at this share of the tolerance, which leaves the descent nothing to do.
HEADROOM = 0.7
# A run in float32 aims no lower than this share of its first residual. Another starts from a float64 residual.
FLOAT32_GAIN = 1e-5
MAX_RUNS = 4
MAX_ITERATIONS = 300


@single_threaded_blas()
def least_squares_guess(
    gram: Gram, dual: Dual, tol: float, guess: Vector | None, memory: int, report: Callable[[float], None]
) -> Vector | None:
    """A point near the optimum; or `guess`, if the kernel is indefinite. `report` hears the violation over `tol`."""
    assert dual.ridge is not None
    rows, ridge, goal = with_padding(dual.rows), dual.ridge, HEADROOM * tol
    try:
        inverse = Preconditioner(gram, dual.rows, ridge, memory)
    except np.linalg.LinAlgError:
        return guess
    fast, ones = gram if inverse.exact else gram.float32 or gram, inverse(np.ones(len(ridge)))

    def times(source: Gram, vector: Vector) -> Vector:
        coefficients, out = np.zeros((2, len(rows)))
        coefficients[: len(vector)] = vector
        source.apply_within(rows, coefficients, out)
        return out[: len(vector)] + ridge * vector

    def correction(residual: Vector) -> Vector:
        """Each direction sums to zero, as the residual's constant part is the intercept's to remove."""
        step, direction, last = np.zeros(len(ridge)), np.zeros(len(ridge)), 1.0
        enough = max(goal, FLOAT32_GAIN * np.ptp(residual))
        for _ in range(MAX_ITERATIONS):
            checkpoint()
            residual -= ones @ residual / ones.sum()
            solved = inverse(residual)
            direction = solved + (product := float(residual @ solved)) / last * direction
            if not (curvature := direction @ (moved := times(fast, direction))) > 0:
                break
            step += product / curvature * direction
            residual -= product / curvature * moved
            report((violation := float(np.ptp(residual))) / tol)
            if violation <= enough:
                break
            last = product
        return step

    beta = np.zeros(len(ridge)) if guess is None else guess - guess.mean()
    with np.errstate(all="ignore"):
        for _ in range(MAX_RUNS):
            residual = -dual.linear - (times(gram, beta) if beta.any() else 0.0)
            if not np.ptp(residual) > goal:
                break
            beta += (step := correction(residual))
            rounding = fast.worst_rounding * np.linalg.norm(step * fast.norm_bounds[dual.rows])
            if np.ptp(residual) <= goal and rounding < tol - goal:
                break
    return beta if np.isfinite(beta).all() else guess
