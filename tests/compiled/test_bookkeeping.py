"""Moving blocks in and out of a state, and summing it up, against the same in NumPy."""

import numpy as np
import pytest

from margrave.compiled.smo.bookkeeping import average_free, commit, gather, measure
from margrave.compiled.smo.state import BETA, FIELDS, GRADIENT, GROUP, LOWER, UPPER
from tests.compiled.states import random_state

CHOSEN = np.array([40, 3, 17, 8])


def test_a_gathered_block_is_padded_with_the_filler():
    state, rows = random_state(50, 2), 2 * np.arange(64)
    part, part_rows, taken = np.empty((FIELDS, 6)), np.empty(6, np.intp), [*CHOSEN, 50, 50]
    gather(state, rows, CHOSEN, 50, part, part_rows)
    np.testing.assert_array_equal(part, state[:, taken])
    np.testing.assert_array_equal(part_rows, rows[taken])


def test_a_commit_lists_the_variables_that_moved():
    state, step, rows, norm_bounds = random_state(50, 1), np.array([0, 0.25, 0, -0.5]), CHOSEN // 2, np.arange(25.0)
    expected, moved, change = state.copy(), np.empty(4, np.intp), np.empty(4)
    expected[BETA, CHOSEN] += step
    tally = commit(state, CHOSEN, expected.take(CHOSEN, axis=1), rows, norm_bounds, moved, change)
    np.testing.assert_array_equal(state, expected)
    np.testing.assert_allclose([moved[:2], change[:2]], [[1, 3], [0.25, -0.5]])
    np.testing.assert_allclose(tally, [2, norm_bounds[rows] @ np.abs(step), ((norm_bounds[rows] * step) ** 2).sum()])


def test_a_multiplier_is_its_free_variables_mean_gradient_or_is_left_alone():
    state, multipliers = random_state(50, 2), np.array([7.0, 9.0])
    state[BETA] = np.where(state[GROUP] == 1, state[UPPER], state[BETA])
    average_free(state, multipliers)
    free = (state[LOWER] < state[BETA]) & (state[BETA] < state[UPPER])
    np.testing.assert_allclose(multipliers, [state[GRADIENT, free].mean(), 9])


@pytest.mark.parametrize("limit", [np.inf, 1.0])
def test_the_objective_s_terms_and_the_gap(limit):
    state, linear, multipliers = random_state(50, 2), np.linspace(-1, 1, 50), np.array([0.3, -0.2])
    gradient, beta, lower, upper, group = state[[GRADIENT, BETA, LOWER, UPPER, GROUP], :50]
    reduced = gradient - multipliers[group.astype(int)]
    gap = reduced.clip(0) @ (beta - lower.clip(-limit)) + (-reduced).clip(0) @ (upper.clip(None, limit) - beta)
    expected = beta @ (gradient - linear), beta @ linear, gap
    np.testing.assert_allclose(measure(state, linear, multipliers, limit), expected)
