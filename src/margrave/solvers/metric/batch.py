"""The gradient of a least-squares SVM's validation loss with respect to the points that it is fitted and scored on."""

import numpy as np
from scipy.linalg.lapack import spotrf, spotrs

from margrave.arrays import Array, Vector
from margrave.solvers.metric.losses import Loss

# This share of the points' mean squared length is added to every squared distance. It rounds off the kernel's peak,
# where the square root would magnify float32's rounding and has no gradient.
SMOOTHING = 2e-5


def gradients(
    points: Array, targets: Array, weights: Vector, training: int, ridge: float, loss: Loss
) -> tuple[Array, float] | None:
    """With respect to `points`, and to the logarithm of `ridge`. None if float32 cannot factor the kernel matrix.

    The model is fitted on the first `training` points, with the kernel exp(−‖x − z‖), and scored on the others.
    The points are centred, and in float32.
    """
    fitted, scored = slice(training), slice(training, None)
    distances = _distances(points, training)
    kernel = np.exp(-distances)
    ridges = ridge / weights[fitted]
    system = kernel[fitted].copy()
    system.flat[:: training + 1] += ridges
    factor, failed = spotrf(system.T, overwrite_a=True, clean=False)
    if failed:
        return None
    means = np.average(targets[fitted], axis=0, weights=weights[fitted])
    beta = spotrs(factor, (targets[fitted] - means).astype(np.float32))[0]
    by_prediction = loss.gradient(kernel[scored] @ beta + means, targets[scored], means, weights[scored])
    by_prediction = (by_prediction * (weights[scored] / len(by_prediction))[:, None]).astype(np.float32)
    # The adjoint carries the gradient back through the solve.
    adjoint = spotrs(factor, kernel[scored].T @ by_prediction)[0]
    pairs = np.vstack([-adjoint, by_prediction]) @ beta.T
    pairs *= kernel
    pairs /= distances
    np.fill_diagonal(pairs, 0)
    by_points = pairs @ points[fitted] - pairs.sum(axis=1)[:, None] * points
    by_points[fitted] += pairs.T @ points - pairs.sum(axis=0)[:, None] * points[fitted]
    return by_points, -float(ridges @ (adjoint * beta).sum(axis=1))


def _distances(points: Array, training: int) -> Array:
    """From every point to each of the first `training`."""
    squares = np.einsum("ij,ij->i", points, points)
    floor, ones = SMOOTHING * squares.mean() + 1e-12, np.ones_like(squares)
    left, right = np.column_stack([points, squares + floor, ones]), np.column_stack([-2 * points, ones, squares])
    distances = left @ right[:training].T
    return np.sqrt(np.maximum(distances, floor, out=distances), out=distances)
