"""The kernel estimators' squared losses, against linear algebra, the linear models, and a hard margin on K + ridge."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.base import clone
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV

import margrave as mg

random = np.random.default_rng(0)
X = random.normal(size=(2600, 4))
X[90:100] = X[:10]
SIGNAL = X[:, 0] + np.sin(2 * X[:, 1]) + 0.3 * np.cos(40 * X[:, 2])
WEIGHTS = random.integers(0, 4, len(X)).astype(float)
MODELS = {
    "squared-hinge": (mg.SVC(loss="squared_hinge", C=2), SIGNAL > 0),
    "squared-hinge-3": (mg.SVC(loss="squared_hinge", class_weight="balanced"), np.digitize(SIGNAL, [-0.5, 0.5])),
    "least-squares-3": (mg.SVC(loss="least_squares"), np.digitize(SIGNAL, [-0.5, 0.5])),
    "squared-tube": (mg.SVR(loss="squared_epsilon_insensitive", epsilon=0.2), SIGNAL),
    "thin-tube": (mg.SVR(loss="squared_epsilon_insensitive", epsilon=1e-5), SIGNAL),
    "no-tube": (mg.SVR(loss="squared_epsilon_insensitive", epsilon=0), SIGNAL),
    "least-squares": (mg.SVR(loss="least_squares", kernel="exponential"), SIGNAL),
}
each_model = pytest.mark.parametrize(("model", "y"), MODELS.values(), ids=MODELS)


def assert_certified(model, X, y, weights=None):
    checked, claimed = mg.verify(model, X, y, weights), model.certificate_
    assert checked.converged
    assert claimed.converged
    assert claimed.objective == pytest.approx(checked.objective, rel=1e-6)
    assert claimed.duality_gap == pytest.approx(checked.duality_gap, rel=1e-2, abs=1e-9)


@pytest.mark.parametrize(("kind", "y"), [(mg.SVR, SIGNAL[:300]), (mg.SVC, np.sign(SIGNAL[:300]))])
def test_least_squares_solves_its_linear_system(kind, y):
    matrix, weights, ones = rbf_kernel(X[:300], gamma=0.5), 1 + WEIGHTS[:300], np.ones((1, 300))
    system = np.block([[matrix + np.diag(1 / (2 * 3 * weights)), ones.T], [ones, 0]])
    *beta, intercept = np.linalg.solve(system, np.append(y, 0))
    model = kind(loss="least_squares", C=3, gamma=0.5).fit(X[:300], y, weights)
    np.testing.assert_allclose(model.dual_coef_[0], np.array(beta)[model.support_], atol=1e-6)
    assert model.intercept_[0] == pytest.approx(intercept, abs=1e-6)


def test_the_squared_hinge_is_libsvm_s_hard_margin_on_a_ridged_kernel():
    rows, y = X[:500], SIGNAL[:500] > 0
    peer = svm.SVC(kernel="precomputed", C=1e9, tol=1e-7).fit(rbf_kernel(rows, gamma=0.5) + np.eye(500) / (2 * 4), y)
    model = mg.SVC(loss="squared_hinge", C=4, gamma=0.5, tol=1e-6).fit(rows, y)
    expected = peer.decision_function(rbf_kernel(X[500:600], rows, gamma=0.5))
    np.testing.assert_allclose(model.decision_function(X[500:600]), expected, atol=1e-4)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("kernel", "linear", "y"),
    [
        (mg.SVC(loss="squared_hinge"), mg.LinearSVC(), SIGNAL > 0),
        (
            mg.SVR(loss="squared_epsilon_insensitive"),
            mg.LinearSVR(loss="squared_epsilon_insensitive", epsilon=0.1),
            SIGNAL,
        ),
        (mg.SVR(loss="least_squares"), mg.LinearSVR(loss="squared_epsilon_insensitive"), SIGNAL),
    ],
)
def test_c_has_the_linear_models_scale(kernel, linear, y, form):
    rows = form(X[:1200])
    kernel, linear = (
        kernel.set_params(kernel="linear", C=0.01).fit(rows, y[:1200]),
        linear.set_params(C=0.01).fit(rows, y[:1200]),
    )
    assert -kernel.certificate_.objective == pytest.approx(linear.certificate_.objective, rel=1e-5)


@pytest.mark.parametrize(("count", "landmarks"), [(120, None), (1500, None), (300, 30), (2600, 30)])
@each_model
def test_a_weighted_fit_with_copies_is_certified(model, y, count, landmarks):
    weights = WEIGHTS[:count] + (count > 2000)
    model = clone(model).set_params(n_landmarks=landmarks).fit(X[:count], y[:count], weights)
    assert_certified(model, X[:count], y[:count], weights)


@each_model
def test_the_gap_bounds_the_distance_from_the_optimum(model, y):
    loose, tight = (clone(model).set_params(tol=tol).fit(X[:500], y[:500]).certificate_ for tol in (0.1, 1e-8))
    assert -1e-9 < loose.objective - tight.objective <= loose.duality_gap + 1e-9


@each_model
def test_a_saved_model_forgets_updates_and_warm_starts_to_the_optimum(model, y, tmp_path):
    mg.save(clone(model).fit(X[:500], y[:500]), tmp_path / "model")
    model = mg.forget(mg.load(tmp_path / "model"), X[:500], y[:500], [0, 1])
    assert_certified(model, X[2:500], y[2:500])
    model = mg.update(model, X[2:520], y[2:520])
    assert_certified(model, X[2:520], y[2:520])
    assert_certified(model.set_params(warm_start=True, C=9).fit(X[2:520], y[2:520]), X[2:520], y[2:520])
    assert mg.compress(model, 60, X[2:520]).score(X[600:], y[600:]) > model.score(X[600:], y[600:]) - 0.05


@pytest.mark.parametrize("count", [150, 900])
@pytest.mark.parametrize("name", ["squared-hinge-3", "least-squares-3", "squared-tube", "least-squares"])
def test_a_search_scores_as_separate_fits_do(name, count):
    model, y = MODELS[name]
    grid = {"C": [0.1, 1, 30]} | ({"epsilon": [0.2, 0]} if name == "squared-tube" else {})
    ours, theirs = (kind(model, grid, cv=2).fit(X[:count], y[:count]) for kind in (mg.SVMSearchCV, GridSearchCV))
    np.testing.assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"], atol=2e-3)


@pytest.mark.parametrize("count", [200, 1200])
@pytest.mark.parametrize("loss", ["squared_hinge", "least_squares"])
def test_probabilities_are_as_good_as_the_hinge_s(loss, count):
    y = SIGNAL + np.random.default_rng(1).normal(size=len(X)) / 2 > 0
    chances = (
        mg.SVC(loss=one, probability=True).fit(X[:count], y[:count]).predict_proba(X[1200:]) for one in (loss, "hinge")
    )
    ours, usual = (-np.log(own[np.arange(1400), y[1200:].astype(int)]).mean() for own in chances)
    assert ours < 1.05 * usual


@pytest.mark.parametrize("name", ["squared-hinge", "squared-tube"])
def test_a_device_keeps_the_ridge_s_part_of_the_gradient(name):
    (model, y), strict = MODELS[name], pytest.importorskip("array_api_strict")
    model = clone(model).fit(strict.asarray(X[:1900]), strict.asarray(y[:1900]))
    assert_certified(model, X[:1900], y[:1900])


@pytest.mark.parametrize("name", ["squared-hinge", "squared-tube", "no-tube"])
def test_an_ill_conditioned_fit_is_certified(name):
    model, y = MODELS[name]
    assert_certified(clone(model).set_params(C=1e6, gamma=0.05).fit(X[:600], y[:600]), X[:600], y[:600])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (mg.SVR(loss="least_squares", quantile=0.9), "expectile"),
        (mg.SVR(loss="least_squares", C=np.inf), "finite C"),
        (mg.SVR(loss="least_squares", kernel="sigmoid", gamma=1, C=100), "not positive semi-definite"),
        (mg.SVR(loss="hinge"), "'loss' parameter"),
    ],
)
def test_a_loss_that_cannot_be_fitted_is_refused(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X[:20], SIGNAL[:20])
