import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.stats import loguniform
from sklearn import svm
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import margrave
from margrave import from_sklearn, load, save

random = np.random.default_rng(0)
X, NEW = (random.normal(size=(rows, 4)) * (random.random((rows, 4)) < 0.8) for rows in (80, 600))
# With labels that are all noise, many votes tie.
TARGETS = {"two": np.where(X[:, 0] > 0, "b", "a"), "five": random.integers(5, size=80) * 3, "real": X @ [1, -2, 0, 1]}
METHODS = ("predict", "decision_function", "predict_proba", "score_samples")


def quadratic(left, right):
    return (left @ right.T + 1) ** 2


def fitted(model, rows, y):
    with warnings.catch_warnings(action="ignore"):  # scikit-learn is retiring probability=True.
        return clone(model).fit(rows, y)


def assert_same(ours, theirs, rows):
    for method in filter(lambda name: hasattr(theirs, name), METHODS):
        found, expected = getattr(ours, method)(rows), getattr(theirs, method)(rows)
        if expected.dtype.kind == "f":
            assert_allclose(found, expected, atol=1e-9)
        else:
            assert_array_equal(found, expected, strict=True)


CASES = [
    *[(svm.SVC(kernel=name, probability=True, coef0=0.5), "five") for name in ("rbf", "poly", "sigmoid", "linear")],
    (svm.SVC(probability=True, class_weight="balanced"), "two"),
    (svm.SVC(break_ties=True), "five"),
    (svm.NuSVC(nu=0.3, decision_function_shape="ovo"), "five"),
    (svm.SVR(), "real"),
    (svm.NuSVR(kernel="linear"), "real"),
    (svm.OneClassSVM(), "real"),
    (svm.LinearSVC(), "two"),
    (svm.LinearSVC(fit_intercept=False), "five"),
    (svm.LinearSVC(multi_class="crammer_singer"), "five"),
    (svm.LinearSVR(), "real"),
]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize(("model", "target"), CASES, ids=str)
def test_a_converted_model_predicts_as_its_source_also_after_saving(tmp_path, model, target, form):
    theirs = fitted(model, form(X), TARGETS[target])
    ours = from_sklearn(theirs)
    assert type(ours) is getattr(margrave, type(theirs).__name__)
    save(ours, tmp_path / "model")
    for copy in (ours, load(tmp_path / "model"), pickle.loads(pickle.dumps(ours))):
        assert_same(copy, theirs, form(NEW))
    for name in {"support_", "n_support_", "intercept_"} & set(dir(theirs)):
        assert_allclose(getattr(ours, name), getattr(theirs, name))


def test_the_five_classes_do_tie():
    theirs = svm.SVC().fit(X, TARGETS["five"])
    assert (theirs.predict(NEW) != theirs.set_params(break_ties=True).predict(NEW)).any()


def test_supplied_kernels_and_a_model_with_no_support_vector_convert():
    y = TARGETS["five"]
    theirs = svm.SVC(kernel="precomputed").fit(quadratic(X, X), y)
    assert_same(from_sklearn(theirs), theirs, quadratic(NEW, X))
    for theirs in (svm.SVC(kernel=quadratic).fit(X, y), svm.SVR(epsilon=99).fit(X, y)):
        assert_same(from_sklearn(theirs), theirs, NEW)


def test_a_pipeline_or_search_is_copied_with_its_column_names():
    frame, y = pd.DataFrame(X, columns=list("abcd")), TARGETS["two"]
    for theirs in (make_pipeline(StandardScaler(), svm.SVC()), GridSearchCV(svm.SVC(), {"C": [1, 9]}), svm.LinearSVC()):
        before = pickle.dumps(theirs.fit(frame, y))
        ours = from_sklearn(theirs)
        assert_same(ours, theirs, frame)
        assert pickle.dumps(theirs) == before
        with pytest.raises(ValueError, match="feature names"):
            ours.predict(frame.iloc[:, ::-1])


def test_a_converted_search_is_saved_whole_and_searches_with_ours(tmp_path):
    y, scaled = TARGETS["two"], make_pipeline(StandardScaler(), svm.SVC())
    for theirs in (
        GridSearchCV(scaled, {"svc__C": [1, 9]}, cv=2),
        make_pipeline(StandardScaler(), RandomizedSearchCV(svm.SVC(), {"C": loguniform(1, 9)}, n_iter=2, cv=2)),
    ):
        save(from_sklearn(theirs.fit(X, y)), tmp_path / "model")
        assert_same(load(tmp_path / "model"), theirs, NEW)
    save(from_sklearn(theirs := GridSearchCV(scaled, {"svc__C": [1, 9]}, cv=2).fit(X, y)), tmp_path / "model")
    assert (loaded := load(tmp_path / "model")).score(X, y) == theirs.score(X, y)
    assert type(loaded.fit(X, y).best_estimator_[-1]) is margrave.SVC


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_converted_model_verifies_and_measures_as_a_fitted_one_until_it_is_refitted(kernel):
    y = TARGETS["five"]
    ours = from_sklearn(svm.SVC(kernel=kernel, tol=1e-6).fit(X, y))
    assert "not certified" in str(ours.certificate_)
    assert margrave.verify(ours, X, y).kkt_violation < 1e-4
    assert_allclose(ours.margin_width_, clone(ours).fit(X, y).margin_width_, rtol=1e-2)
    assert ours.fit(X, TARGETS["two"]).certificate_.converged
    assert_array_equal(ours.predict(NEW), clone(ours).fit(X, TARGETS["two"]).predict(NEW))


def test_a_model_that_lost_a_class_to_zero_weights_is_refused():
    y = np.arange(len(X)) % 3
    with pytest.raises(ValueError, match="A class had no weight"):
        from_sklearn(svm.SVC().fit(X, y, sample_weight=y > 0))


def test_anything_else_is_refused_by_name():
    with pytest.raises(TypeError, match="Ridge is not one of"):
        from_sklearn(Ridge().fit(X, TARGETS["real"]))
    with pytest.raises(NotFittedError):
        from_sklearn(svm.SVC())
