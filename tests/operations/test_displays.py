import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import sparse
from sklearn.calibration import calibration_curve
from sklearn.inspection import permutation_importance
from sklearn.metrics import confusion_matrix
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import margrave
from margrave import SVC, SVR, AutoSVC, LinearSVC, NuSVR, OneClassSVM
from margrave.operations import evaluation, importance

random = np.random.default_rng(0)
X = random.normal(size=(400, 2))
TARGET = X[:, 0] + 0.4 * X[:, 1] + 0.4 * random.normal(size=len(X))
y, y4 = TARGET > 0, np.digitize(TARGET, [-1, 0, 1])


def shown(name, model, X, y=None):
    ax = Figure().subplots()
    display = getattr(margrave, f"{name}Display").from_estimator(model, X, y, ax=ax)
    assert (display.ax_, display.figure_) == (ax, ax.figure)
    assert ax.has_data()
    return display


@pytest.mark.parametrize(
    ("model", "labels"),
    [(SVC(), y), (SVC(), y4), (SVC(multi_class="ovr"), y4), (LinearSVC(multi_class="crammer_singer", tol=1e-8), y4)],
)
def test_training_rows_on_or_inside_the_margin_are_the_support_vectors(model, labels):
    model.fit(X, labels)
    counts = shown("Margin", model, X, labels).counts
    support = len(model.support_) if hasattr(model, "support_") else len(np.unique(model.dual_coef_.indices))
    assert len(X) - counts["outside the margin"] == pytest.approx(support, abs=2)
    assert sum(counts.values()) == len(X)
    assert counts["on the margin"] > 0


@pytest.mark.parametrize("model", [SVR(epsilon=0.3), NuSVR()])
def test_training_rows_inside_the_tube_are_no_support_vectors(model):
    display = shown("Tube", model.fit(X, TARGET), X, TARGET)
    np.testing.assert_allclose(display.residuals[:, 0], TARGET - model.predict(X))
    inside = np.flatnonzero(np.abs(display.residuals[:, 0]) < display.epsilon - 1e-3)
    assert len(inside) + len(model.support_) == pytest.approx(len(X), abs=2)
    assert not np.isin(inside, model.support_).any()


def test_the_confusion_matrix_is_of_the_models_own_predictions(monkeypatch):
    monkeypatch.setattr(evaluation, "CHUNK", 500)
    labels = np.array(list("dcba"))[y4]
    for model in SVC(), AutoSVC(C=1, gamma=0.5, cv=2, class_weight={"a": 5}):
        display = shown("Confusion", model.fit(X, labels), X, labels)
        np.testing.assert_array_equal(display.confusion_matrix, confusion_matrix(labels, model.predict(X)))


def test_a_sample_of_many_rows_keeps_their_positions(monkeypatch):
    monkeypatch.setattr(evaluation, "MIN_ROWS", 100)
    monkeypatch.setattr(evaluation, "MAX_VALUES", 100)
    model = SVC().fit(X, y)
    found = evaluation.Evaluation.of(model, X, y, "report")
    assert (len(found.positions), found.given, found.seen) == (100, 400, True)
    np.testing.assert_allclose(found.margins, (model.decision_function(X) * (2 * y - 1))[found.positions])


def test_the_reliability_curve_is_scikit_learns():
    model = SVC(probability=True).fit(X, y)
    display = shown("Reliability", model, X, y)
    expected = calibration_curve(y, model.predict_proba(X)[:, 1], n_bins=10, strategy="uniform")
    np.testing.assert_allclose([display.prob_true, display.prob_pred], expected)


@pytest.mark.parametrize(("model", "target"), [(SVC(), y), (SVR(), TARGET)])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_permutation_importance_is_scikit_learns(model, target, form):
    display = shown("Importance", model.fit(form(X), target), form(X), target)
    expected = permutation_importance(model, X, target, random_state=0).importances_mean
    assert display.names == ["x0", "x1"]
    np.testing.assert_allclose(display.values, expected, rtol=0.15, atol=0.02)


def test_among_many_columns_those_that_count_are_tried(monkeypatch):
    monkeypatch.setattr(importance, "MAX_COLUMNS", 20)
    wide = np.random.default_rng(1).normal(size=(600, 60)) * np.where(np.isin(np.arange(60), (7, 55)), 1, 0.1)
    labels = wide[:, 7] + wide[:, 55] ** 2 > 1
    display = shown("Importance", SVC().fit(wide, labels), wide, labels)
    assert (len(display.names), set(display.names[:2])) == (20, {"x7", "x55"})


def test_a_linear_model_shows_its_weights():
    model = LinearSVC().fit(-X[:, ::-1], y)
    display = shown("Importance", model, -X[:, ::-1], y)
    assert (display.names, display.values.tolist()) == (["x1", "x0"], model.coef_[0, ::-1].tolist())
    weights = importance.class_weights(SVC(kernel="linear").fit(X, y4))[:, 0]
    assert weights[0] < 0 < weights[3]


@pytest.mark.parametrize("svm", [SVC(), LinearSVC(), OneClassSVM(nu=0.2)])
def test_the_boundary_is_drawn_in_the_rows_own_units(svm):
    raw = X * [100, 1] + 50
    model = make_pipeline(StandardScaler(), svm).fit(raw, y4)
    display = shown("Boundary", model, raw, y4)
    predicted = model.predict(np.column_stack([display.xx0.ravel(), display.xx1.ravel()]))
    classes = getattr(svm, "classes_", np.array([1, -1]))
    assert np.mean(classes[display.leads.argmax(axis=0).ravel()] == predicted) > 0.99
    assert set(display.support) == set(svm.support_ if hasattr(svm, "support_") else svm.dual_coef_.indices)


@pytest.mark.parametrize(
    ("name", "model", "rows", "words"),
    [
        ("Boundary", SVC(), np.hstack([X, X]), "two columns, not 4"),
        ("Boundary", SVR(), X, "one class for each row"),
        ("Tube", SVC(), X, "a regressor"),
        ("Margin", SVR(), X, "a classifier"),
        ("Reliability", SVC(), X, "probability=True"),
    ],
)
def test_a_display_refuses_a_model_that_it_cannot_draw(name, model, rows, words):
    with pytest.raises(ValueError, match=words):
        shown(name, model.fit(rows, y), rows, y)
