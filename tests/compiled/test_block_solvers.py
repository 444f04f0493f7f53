"""SMO and the active-set method on one block, judged by the optimality conditions in NumPy."""

import numpy as np
import pytest

from margrave.compiled.smo.active_set import active_set
from margrave.compiled.smo.state import BETA, GRADIENT, GROUP, LOWER, UPPER
from margrave.compiled.smo.steps import smo
from margrave.compiled.support.lanes import PADDING
from tests.compiled.states import random_state, sides, violation


def kernel_of(size, scales):
    rows = np.random.default_rng(1).normal(size=(size, len(scales))) * scales
    return rows @ rows.T


def by_smo(kernel, block, groups, stop, budget):
    scratch = np.full(7 * len(kernel) + PADDING, np.nan, kernel.dtype)
    return smo(kernel, block, np.zeros(groups), stop, budget, float(np.finfo(kernel.dtype).eps), scratch)


def by_pivots(kernel, block, groups, stop, budget):
    size = len(kernel)
    workspace = np.full((size, size), np.nan), np.full((4, size), np.nan), np.full(size + 2, -1), np.zeros(size, bool)
    return active_set(kernel, block, groups, stop, budget, *workspace)


def assert_optimal(kernel, before, after, groups, stop):
    moved = after[BETA] - before[BETA]
    assert ((after[LOWER] <= after[BETA]) & (after[BETA] <= after[UPPER])).all()
    np.testing.assert_allclose(np.bincount(after[GROUP].astype(int), moved), 0, atol=1e-10)
    after[GRADIENT] = before[GRADIENT] + kernel @ moved
    assert violation(after, groups) < 1.1 * stop


@pytest.mark.parametrize("groups", [1, 2])
@pytest.mark.parametrize("count", [12, 63, 150])
@pytest.mark.parametrize(
    ("method", "dtype", "stop"), [(by_smo, np.float32, 1e-2), (by_smo, np.float64, 1e-9), (by_pivots, np.float64, 1e-9)]
)
def test_a_block_reaches_its_optimum(method, dtype, stop, count, groups):
    before = random_state(count, groups)
    after, kernel = before.copy(), kernel_of(before.shape[1], np.full(40, 0.2)).astype(dtype)
    steps, solved = method(kernel, after, groups, stop, 10**6)
    assert solved
    assert steps > 0
    assert_optimal(kernel, before, after, groups, stop)


@pytest.mark.parametrize("groups", [1, 2])
@pytest.mark.parametrize("scales", [[1e3, 1, 1e-2], [1.0], [0.0]], ids=["ill-conditioned", "rank-one", "zero"])
def test_pivots_finish_a_singular_block_in_a_few_for_each_variable(scales, groups):
    before = random_state(100, groups)
    after, kernel = before.copy(), kernel_of(before.shape[1], scales)
    assert by_pivots(kernel, after, groups, 1e-5, 2000)[1]
    assert_optimal(kernel, before, after, groups, 1e-5)


@pytest.mark.parametrize("method", [by_smo, by_pivots])
def test_the_budget_is_obeyed_and_the_gradient_follows_the_steps(method):
    before = random_state(63, 1)
    after, kernel = before.copy(), kernel_of(64, np.ones(40))
    assert method(kernel, after, 1, 1e-9, 7) == (7, False)
    expected = before[GRADIENT] + kernel @ (after[BETA] - before[BETA])
    np.testing.assert_allclose(after[GRADIENT, :63], expected[:63], atol=1e-10)


@pytest.mark.parametrize("seed", range(5))
def test_a_step_follows_the_second_order_rule(seed):
    state, kernel = random_state(127, 1, seed), kernel_of(128, np.ones(5))
    rising, falling = sides(state, 0)
    i = rising.argmin()
    gaps, curvatures = (falling - rising[i]).clip(0), (kernel[i, i] + kernel.diagonal() - 2 * kernel[i]).clip(1e-12)
    j, expected = (gaps**2 / curvatures).argmax(), state[BETA].copy()
    move = min(gaps[j] / curvatures[j], state[UPPER, i] - expected[i], expected[j] - state[LOWER, j])
    expected[[i, j]] += move, -move
    by_smo(kernel, state, 1, 1e-6, 1)
    np.testing.assert_allclose(state[BETA], expected, atol=1e-12)
