"""The loops of Crammer and Singer's problem."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from margrave.compiled.linear.simplex import extrapolate
from margrave.matrices.design.base import Design


def test_momentum_repeats_a_fraction_of_the_move_within_the_simplex_and_keeps_the_weights_in_step():
    random = np.random.default_rng(0)
    X, cost = random.normal(size=(30, 4)), random.uniform(1, 2, 30)

    def state(alpha):
        beta = -cost[:, None] * alpha
        return alpha.copy(), beta.T @ np.column_stack([X, np.ones(30)]), beta.sum(axis=0)

    old, now = random.dirichlet(np.ones(3), size=(2, 30))
    found, previous = state(now), state(old)
    extrapolate(
        Design.of(X, 1.0).rows, cost, np.arange(30), (np.arange(0, 91, 3), np.arange(90) % 3), found, previous, 0.5
    )
    wanted = np.maximum(now + 0.5 * (now - old), 0)
    assert (wanted == 0).any()
    for actual, expected in zip(found, state(wanted / wanted.sum(axis=1, keepdims=True)), strict=True):
        assert_allclose(actual, expected, atol=1e-12)
    assert_array_equal(previous[0], now)
