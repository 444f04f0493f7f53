"""The linear solvers as a start for the kernel solver."""

import numpy as np
import pytest
from sklearn import svm

from margrave.solvers.linear.choice import zero_sum_optimum
from tests.linear_cases import SUPERVISED, each_shape, sized


@each_shape
@pytest.mark.parametrize("key", ["hinge-2", "tube"])
def test_the_zero_sum_optimum_is_feasible_and_meets_libsvm_s_stopping_rule(rows, key):
    y = sized(SUPERVISED[key], rows).y.astype(float)
    targets, lower, upper, epsilon = (2 * y - 1, y - 1, y, 0.0) if key == "hinge-2" else (y, 0 * y - 1, 0 * y + 1, 0.1)
    beta = zero_sum_optimum(rows, targets, lower, upper, epsilon, threads=2)
    assert np.all((lower <= beta) & (beta <= upper))
    assert abs(beta.sum()) <= 1e-12 * np.abs(beta).sum()
    residuals = targets - rows @ (beta @ rows)
    rising = (residuals - np.where(beta >= 0, epsilon, -epsilon))[beta < upper]
    falling = (residuals - np.where(beta > 0, epsilon, -epsilon))[beta > lower]
    assert rising.max() - falling.min() < 1e-3


def test_the_zero_sum_optimum_has_libsvm_s_support():
    rows = np.random.default_rng(0).normal(size=(200, 4))
    y = sized(SUPERVISED["hinge-2"], rows).y.astype(float)
    beta = zero_sum_optimum(rows, 2 * y - 1, y - 1, y, 0.0, threads=1)
    peer = svm.SVC(kernel="linear", tol=1e-6).fit(rows, y)
    assert np.flatnonzero(beta).tolist() == sorted(peer.support_)
    assert beta[peer.support_] == pytest.approx(peer.dual_coef_[0], abs=1e-3)
