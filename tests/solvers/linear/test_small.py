"""Small problems, which are solved in one compiled call."""

import numpy as np
import pytest
from scipy import sparse

from margrave import LinearSVC, LinearSVR, verify
from margrave.solvers.linear import plan, solve

MODELS = [
    (LinearSVC, {}),
    (LinearSVC, {"loss": "hinge"}),
    (LinearSVR, {"epsilon": 0.1}),
    (LinearSVR, {"loss": "squared_epsilon_insensitive"}),
]


@pytest.mark.parametrize(("kind", "settings"), MODELS)
@pytest.mark.parametrize("shape", [(120, 4), (25, 300)])
@pytest.mark.parametrize("intercept", [{}, {"intercept_scaling": 2.0}, {"fit_intercept": False}])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_they_reach_the_general_method_s_optimum_without_it(monkeypatch, kind, settings, shape, intercept, form):
    random = np.random.default_rng(0)
    X, weights = random.normal(size=shape), random.uniform(0.5, 2, shape[0])
    X[1] = X[0]
    y = X[:, 0] + random.normal(size=len(X))
    X, y = form(X), np.digitize(y, [-0.5, 0.5]) if kind is LinearSVC else y
    with monkeypatch.context() as patch:
        patch.delattr(solve, "newton")
        small = kind(**settings, **intercept).fit(X, y, weights)
    monkeypatch.setattr(plan, "_fits_one_call", lambda *_: False)
    general = kind(**settings, **intercept).fit(X, y, weights)
    assert verify(small, X, y, weights).converged
    np.testing.assert_allclose(small.coef_, general.coef_, atol=1e-6)
