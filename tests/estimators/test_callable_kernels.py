"""A user's kernel function is costly, so no pair of rows is asked for twice."""

from collections import Counter

import numpy as np
import pytest
from sklearn import svm
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV

import margrave as mg

X = np.random.default_rng(0).normal(size=(500, 3))
SIGNAL = X[:, 0] + X[:, 1] * X[:, 2]


@pytest.fixture
def kernel():
    def function(left, right):
        function.asked.update((a, b) for a in left[:, 0].tolist() for b in right[:, 0].tolist())
        return rbf_kernel(left, right)

    function.asked = Counter()
    return function


def assert_asked_once(kernel):
    assert max(kernel.asked.values()) == 1
    assert len(kernel.asked) < 0.7 * len(X) ** 2


@pytest.mark.parametrize("y", [SIGNAL > 0, np.digitize(SIGNAL, [-0.5, 0.5])], ids=["two", "three"])
def test_a_calibrated_fit_asks_once_and_can_forget(kernel, y):
    model = mg.SVC(kernel=kernel, probability=True).fit(X, y)
    assert_asked_once(kernel)
    kernel.asked = set()
    usual = mg.SVC(gamma="auto", probability=True).fit(X, y)
    np.testing.assert_allclose(model.predict_proba(X[:20]), usual.predict_proba(X[:20]), atol=0.01)
    assert mg.forget(model, X, y, [3]).certificate_.converged


@pytest.mark.parametrize("scoring", [None, "neg_log_loss"])
def test_a_search_and_its_refit_ask_once(kernel, scoring):
    grid, y = {"C": [0.1, 1, 10]}, SIGNAL > 0
    search = mg.SVMSearchCV(mg.SVC(kernel=kernel, probability=bool(scoring)), grid, scoring=scoring).fit(X, y)
    assert_asked_once(kernel)
    assert search.best_estimator_.kernel is kernel
    peer = GridSearchCV(
        mg.SVC(gamma="auto", probability=True) if scoring else svm.SVC(gamma="auto"), grid, scoring=scoring
    )
    np.testing.assert_allclose(
        search.cv_results_["mean_test_score"], peer.fit(X, y).cv_results_["mean_test_score"], atol=3e-3
    )
    assert search.score(X[:50], y[:50]) == pytest.approx(peer.score(X[:50], y[:50]), abs=3e-3)
