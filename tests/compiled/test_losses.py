"""The loops over losses, against their NumPy statements."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from margrave.compiled.linear import coordinates, losses, simplex

RANDOM = np.random.default_rng(0)
RESIDUALS, CHANGE = RANDOM.normal(size=(2, 101))
LOWER, UPPER = -RANDOM.integers(3, size=101).astype(float), RANDOM.integers(3, size=101).astype(float)


@pytest.mark.parametrize("smoothing", [(0.1, 2.0, np.inf), (0.0, 3.0, 1.0)])
def test_the_dual_coefficients_and_the_derivatives_along_a_line(smoothing):
    epsilon, sigma, cap = smoothing

    def dual_of(residuals):
        shares = [np.clip(sigma * (side * residuals - epsilon), 0, cap) for side in (1, -1)]
        return UPPER * shares[0] + LOWER * shares[1]

    beta, hessian_weights = np.empty((2, 101))
    losses.derivatives(RESIDUALS, LOWER, UPPER, smoothing, beta, hessian_weights)
    assert_allclose(beta, dual_of(RESIDUALS))
    assert_allclose(sigma * hessian_weights, (dual_of(RESIDUALS + 1e-7) - beta) / 1e-7, atol=1e-5)
    slope, later = (-dual_of(RESIDUALS - step * CHANGE) @ CHANGE for step in (0.5, 0.5 + 1e-7))
    assert_allclose(
        losses.line_derivatives(RESIDUALS, CHANGE, 0.5, LOWER, UPPER, smoothing), [slope, (later - slope) / 1e-7], 1e-5
    )


def test_recording_changes_lists_the_differences():
    seen, chosen, differences = np.where(CHANGE > 0, RESIDUALS, 0.0), np.empty(101, np.intp), np.empty(101)
    count = losses.record_changes(seen, RESIDUALS, chosen, differences)
    assert_array_equal(chosen[:count], np.flatnonzero(CHANGE <= 0))
    assert_array_equal(differences[:count], RESIDUALS[CHANGE <= 0])
    assert_array_equal(seen, RESIDUALS)


def test_the_multiclass_duals_are_the_projection_on_the_simplex():
    scores, alpha = RANDOM.normal(size=(50, 6)), np.empty((50, 6))
    simplex.line_derivatives(scores, scores, 0.0, 1.0, np.ones(50), np.zeros(50, np.intp), alpha)
    levels = ((-np.sort(-scores)).cumsum(axis=1) - 1) / np.arange(1, 7)
    assert_allclose(alpha, np.maximum(scores - levels.max(axis=1, keepdims=True), 0), atol=1e-14)


def test_shuffling_permutes_evenly():
    counts = np.zeros((4, 4))
    for seed in range(2000):
        order = np.arange(4)
        coordinates.shuffle(order, seed)
        counts[np.arange(4), order] += 1
    assert_array_equal(counts.sum(axis=0), 2000)
    assert_allclose(counts, 500, rtol=0.15)
