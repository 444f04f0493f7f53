"""The loops over losses, against their NumPy statements."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from margrave.compiled.linear import coordinates, losses, simplex

RANDOM = np.random.default_rng(0)
RESIDUALS, CHANGE = RANDOM.normal(size=(2, 101))
LOWER, UPPER = -RANDOM.integers(3, size=101).astype(float), RANDOM.integers(3, size=101).astype(float)


@pytest.mark.parametrize("curve", [(0.1, 2.0, np.inf), (0.0, 3.0, 1.0)])
def test_the_response_and_its_derivatives_along_a_line(curve):
    epsilon, sharpness, cap = curve

    def response(residuals):
        shares = [np.clip(sharpness * (side * residuals - epsilon), 0, cap) for side in (1, -1)]
        return UPPER * shares[0] + LOWER * shares[1]

    beta, stiffness = np.empty((2, 101))
    losses.respond(RESIDUALS, LOWER, UPPER, curve, beta, stiffness)
    assert_allclose(beta, response(RESIDUALS))
    assert_allclose(sharpness * stiffness, (response(RESIDUALS + 1e-7) - beta) / 1e-7, atol=1e-5)
    slope, later = (-response(RESIDUALS - step * CHANGE) @ CHANGE for step in (0.5, 0.5 + 1e-7))
    assert_allclose(losses.along(RESIDUALS, CHANGE, 0.5, LOWER, UPPER, curve), [slope, (later - slope) / 1e-7], 1e-5)


def test_catching_up_lists_the_differences():
    seen, chosen, differences = np.where(CHANGE > 0, RESIDUALS, 0.0), np.empty(101, np.intp), np.empty(101)
    count = losses.catch_up(seen, RESIDUALS, chosen, differences)
    assert_array_equal(chosen[:count], np.flatnonzero(CHANGE <= 0))
    assert_array_equal(differences[:count], RESIDUALS[CHANGE <= 0])
    assert_array_equal(seen, RESIDUALS)


def test_blame_is_the_projection_on_the_simplex():
    claims, blame = RANDOM.normal(size=(50, 6)), np.empty((50, 6))
    simplex.blame_along(claims, claims, 0.0, 1.0, np.ones(50), np.zeros(50, np.intp), blame)
    levels = ((-np.sort(-claims)).cumsum(axis=1) - 1) / np.arange(1, 7)
    assert_allclose(blame, np.maximum(claims - levels.max(axis=1, keepdims=True), 0), atol=1e-14)


def test_shuffling_permutes_evenly():
    counts = np.zeros((4, 4))
    for seed in range(2000):
        order = np.arange(4)
        coordinates.shuffle(order, seed)
        counts[np.arange(4), order] += 1
    assert_array_equal(counts.sum(axis=0), 2000)
    assert_allclose(counts, 500, rtol=0.15)
