import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.preprocessing import normalize

from margrave import LinearSVC
from margrave.solvers.linear.l2.float32_path import GAP, float32_path


@pytest.mark.parametrize("classes", [2, 3, 20])
@pytest.mark.parametrize(("gap", "error"), [(1e-8, 0.001), (GAP, 0.06)])
def test_the_path_nears_the_exact_weighted_fits(classes, gap, error):
    random = np.random.default_rng(0)
    codes, weights, costs = random.integers(classes, size=400), random.integers(3, size=400).astype(float), [0.3, 3.0]
    X = sparse.random_array((400, 600), density=0.03, rng=random) + sparse.csr_array(np.eye(600)[codes])
    X = normalize(X.tocsr()).astype(np.float32)
    path = float32_path(X[:300], codes[:300], classes, weights[:300], costs, X[300:], gap)
    for cost, values in zip(costs, path, strict=True):
        exact = LinearSVC(C=cost).fit(X[:300], codes[:300], weights[:300]).decision_function(X[300:])
        assert_allclose(np.abs(values.T - exact.reshape(100, -1)).mean(), 0, atol=error)
