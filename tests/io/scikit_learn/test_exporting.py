"""`to_sklearn`, whose results LIBSVM and LIBLINEAR's wrappers must predict with."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.feature_selection import SelectFromModel
from sklearn.metrics.pairwise import laplacian_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

import margrave as mg
from margrave.estimators.svm import amended

random = np.random.default_rng(0)
X, NEW = random.normal(size=(150, 4)), random.normal(size=(400, 4))
TARGET = X[:, 0] + X[:, 1] ** 2 + random.normal(size=150)
TWO, FOUR = TARGET > 1, np.array(list("dacb"))[np.digitize(TARGET, [0, 1, 2])]

CASES = [
    (mg.SVC(probability=True), TWO),
    (mg.SVC(probability=True, class_weight="balanced"), FOUR),
    (mg.SVC(kernel="poly", degree=2, coef0=1, break_ties=False, decision_function_shape="ovo"), FOUR),
    (mg.SVC(kernel="linear", decision_function_shape="ovo"), TWO),
    (mg.SVC(n_landmarks=20), FOUR),
    (mg.SVC(kernel=laplacian_kernel), FOUR),
    (mg.NuSVC(kernel="sigmoid", gamma=0.05, nu=0.7), TWO),
    (mg.SVR(quantile=0.8), TARGET),
    (mg.NuSVR(), TARGET),
    (mg.OneClassSVM(nu=0.2), None),
    (mg.LinearSVC(), FOUR),
    (mg.LinearSVC(penalty="l1"), TWO),
    (mg.LinearSVR(), TARGET),
    (mg.StreamingSVC(), TWO),
    (mg.StreamingSVR(), TARGET),
]


def assert_same_answers(ours, rows):
    content = pickle.dumps(mg.to_sklearn(ours))
    assert b"margrave" not in content
    theirs = pickle.loads(content)
    if ours.predict(rows).dtype.kind == "f":
        assert_allclose(theirs.predict(rows), ours.predict(rows), atol=1e-9)
    else:
        assert_array_equal(theirs.predict(rows), ours.predict(rows))
    # LIBSVM stops its coupling of the pairs a few thousandths short.
    for name, tolerance in ("decision_function", 1e-9), ("score_samples", 1e-9), ("predict_proba", 0.006):
        assert hasattr(theirs, name) == hasattr(ours, name)
        if hasattr(ours, name):
            assert_allclose(getattr(theirs, name)(rows), getattr(ours, name)(rows), atol=tolerance)
    return theirs


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, np.float32])
@pytest.mark.parametrize(("model", "y"), CASES, ids=lambda one: type(one).__name__ if hasattr(one, "fit") else "")
def test_scikit_learn_predicts_the_same(model, y, form):
    if form is np.float32 and callable(getattr(model, "kernel", None)):
        form = np.asarray  # The function itself would round differently on other batches.
    theirs = assert_same_answers(
        clone(model).fit(form(X), y), form(np.vstack([X, NEW]).astype(np.float32).astype(float))
    )
    if not hasattr(theirs, "predict_proba"):  # scikit-learn warns that probability=True is deprecated.
        theirs.set_params(max_iter=10**6).fit(X, y)


def test_other_models_that_it_can_hold(tmp_path):
    assert_same_answers(mg.SVC(kernel="precomputed").fit(X @ X.T, FOUR), NEW @ X.T)
    assert_same_answers(mg.LinearOneClassSVM().fit(X + 3), NEW + 3)
    assert_same_answers(mg.compress(make_pipeline(mg.SVC()).fit(X, FOUR), 9), NEW)
    assert_same_answers(mg.OneClassSVM().fit(X), X)
    frame = pd.DataFrame(X, columns=list("abcd"))
    assert assert_same_answers(mg.SVC().fit(frame, TWO), frame).feature_names_in_.tolist() == list("abcd")
    linear = mg.SVC(kernel="linear").fit(X, FOUR)
    assert_allclose(mg.to_sklearn(linear).coef_, linear.coef_, atol=1e-9)
    assert_array_equal(mg.from_sklearn(mg.to_sklearn(linear)).support_, linear.support_)


@pytest.mark.parametrize(
    "model",
    [
        make_pipeline(StandardScaler(), SelectFromModel(mg.LinearSVC()), mg.SVC()),
        mg.SVMSearchCV(make_pipeline(StandardScaler(), mg.SVC()), cv=2),
        GridSearchCV(Pipeline([("svm", mg.SVC())]), {"svm": [mg.SVC(), mg.LinearSVC()]}, cv=2),
        OneVsRestClassifier(mg.SVC()),
        CalibratedClassifierCV(mg.LinearSVC(), cv=2),
    ],
    ids=lambda model: type(model).__name__,
)
def test_it_reaches_into_other_estimators_and_leaves_them_as_they_were(model):
    before = pickle.dumps(model.fit(X, FOUR))
    theirs = assert_same_answers(model, NEW)
    assert theirs.score(X, FOUR) == model.score(X, FOUR)
    assert b"margrave" in before
    assert b"margrave" in pickle.dumps(model)
    clone(theirs).fit(X, FOUR)


@pytest.mark.parametrize(
    ("model", "y", "named"),
    [
        (mg.SVC(kernel="laplacian"), TWO, "laplacian kernel"),
        (mg.SVC(multi_class="ovr"), FOUR, "multi_class='ovr'"),
        (mg.SVC(decision_function_shape="ovo"), FOUR, "break_ties"),
        (mg.LinearSVC(), X > 0, "multilabel"),
        (mg.SVR(), X, "several targets"),
        (mg.LinearSVC(probability=True), TWO, "probability=True"),
        (mg.SVDD(), None, "SVDD"),
        (mg.NoveltyDetector(), None, "NoveltyDetector"),
    ],
    ids=lambda one: one if isinstance(one, str) else "",
)
def test_what_it_cannot_hold_is_named(model, y, named):
    with pytest.raises(NotFittedError):
        mg.to_sklearn(model)
    with pytest.raises((TypeError, ValueError), match=named):
        mg.to_sklearn(make_pipeline(model).fit(X, y))


def test_probabilities_that_are_no_plain_sigmoid_are_refused():
    svm = mg.SVC(probability=True).fit(X, TWO)
    bent = amended(svm, calibration=replace(svm.calibration_, bends=np.ones(2)))
    with pytest.raises(ValueError, match="probability=False"):
        mg.to_sklearn(bent)
    assert_same_answers(bent.set_params(probability=False), NEW)
