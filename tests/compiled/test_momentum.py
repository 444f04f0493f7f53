"""Momentum between sweeps reaches SMO's answer in fewer steps."""

import numpy as np
from sklearn.metrics.pairwise import rbf_kernel

from margrave.compiled.smo.momentum import smo_with_momentum
from margrave.compiled.smo.state import BETA, FIELDS, GRADIENT, LOWER, UPPER
from margrave.compiled.smo.steps import smo
from margrave.compiled.support.lanes import PADDING


def test_an_ill_conditioned_block_is_solved_in_fewer_steps_with_its_bounds_sum_and_gradient_kept():
    random, size = np.random.default_rng(0), 256
    kernel, linear = rbf_kernel(random.normal(size=(size, 3)), gamma=1.0), random.normal(size=size)
    block, scratch = np.zeros((FIELDS, size)), np.empty(7 * size + PADDING)
    block[GRADIENT], block[LOWER], block[UPPER] = linear, -1000, 1000
    settings = np.zeros(1), 1e-3, 10**7, 2.0**-52, scratch
    plain, _ = smo(kernel, block.copy(), *settings)
    steps, solved = smo_with_momentum(kernel, block, *settings, np.empty((2, size)))

    beta = block[BETA]
    gradient = kernel @ beta + linear
    assert solved
    assert steps < plain / 2
    assert np.abs(beta).max() == 1000
    assert abs(beta.sum()) < 1e-8
    np.testing.assert_allclose(block[GRADIENT], gradient, atol=1e-7)
    assert gradient[beta > -1000].max() - gradient[beta < 1000].min() <= 1e-3
