"""Many small pairs of classes, which are solved together."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import svm

from margrave import SVC, NuSVC, verify
from margrave.estimators.kernel import base, multiclass
from margrave.estimators.kernel.pairs import Pairs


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


def clusters(classes, count):
    random = np.random.default_rng(1)
    y = np.arange(count) % classes
    X = 2 * random.normal(size=(classes, 5))[y] + random.normal(size=(count, 5))
    X[classes : 2 * classes] = X[:classes]
    return X, y, random.uniform(1, 1.5, count) * (np.arange(count) != 2 * classes)


@pytest.mark.parametrize("count", [90, 600])
def test_nu_svc_s_pairs_are_certified_and_match_the_general_solver_s(monkeypatch, count):
    X, y, weights = clusters(9, count)
    with monkeypatch.context() as patch:
        patch.delattr(base, "solve_all")
        together = NuSVC(nu=0.4, decision_function_shape="ovo").fit(X, y, weights)
    monkeypatch.setattr(Pairs, "of", lambda *_: None)
    apart = NuSVC(nu=0.4, decision_function_shape="ovo").fit(X, y, weights)
    checked = verify(together, X, y, weights)
    assert checked.converged
    assert together.certificate_.objective == pytest.approx(checked.objective)
    np.testing.assert_allclose(together.decision_function(X), apart.decision_function(X), atol=0.01)
    np.testing.assert_allclose(together.margin_width_, apart.margin_width_, rtol=0.01)


def test_a_pair_with_no_margin_gets_the_general_solver_s_error():
    X, y, _ = clusters(6, 60)
    X[y == 1] = X[y == 0]
    with pytest.raises(ValueError, match="too small for the overlap of the classes 0 and 1"):
        NuSVC(nu=0.3).fit(X, y)


@pytest.mark.parametrize("kind", [SVC, NuSVC])
@pytest.mark.parametrize("classes", [2, 7])
def test_the_folds_calibrate_as_the_general_solver_s_do(monkeypatch, kind, classes):
    X, y, weights = clusters(classes, 100)
    with monkeypatch.context() as patch:
        patch.delattr(multiclass, "kernel_scores")
        together = kind(probability=True).fit(X, y, weights)
    monkeypatch.setattr(Pairs, "of", lambda *_: None)
    apart = kind(probability=True).fit(X, y, weights)
    np.testing.assert_allclose(together.predict_proba(X), apart.predict_proba(X), atol=2e-3)
