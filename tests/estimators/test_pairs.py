"""Many small pairs of classes, which are solved together."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import svm

from margrave import SVC, verify
from margrave.estimators import base


@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("count", [200, 900])
def test_they_reach_libsvm_s_solution_without_the_general_solver(monkeypatch, kernel, form, count):
    random = np.random.default_rng(0)
    y = random.permutation(np.append(np.arange(24), random.integers(24, size=count - 24)))
    X = (random.normal(size=(24, 3))[y] + random.normal(size=(count, 3))).round()  # Some rows are copies.
    weights = random.uniform(0.5, 2, count)
    monkeypatch.delattr(base, "solve_all")
    settings = {"kernel": kernel, "gamma": 0.1, "decision_function_shape": "ovo", "tol": 1e-4}
    ours, theirs = SVC(**settings).fit(form(X), y, weights), svm.SVC(**settings).fit(X, y, weights)
    checked = verify(ours, form(X), y, weights)
    assert checked.converged
    assert (ours.certificate_.objective, ours.certificate_.duality_gap) == pytest.approx(
        (checked.objective, checked.duality_gap), rel=1e-6, abs=1e-6
    )
    # An intercept is not unique where no coefficient is between its bounds.
    found, expected = (model.decision_function(X) - model.intercept_ for model in (ours, theirs))
    np.testing.assert_allclose(found, expected, atol=0.02)
