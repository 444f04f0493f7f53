"""The same answers, layouts and signs as LIBSVM, through scikit-learn and in its authors' figures."""

import os
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import svm
from sklearn.datasets import load_digits
from sklearn.model_selection import RepeatedStratifiedKFold, cross_val_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import MinMaxScaler

from benchmarks.datasets import Data, clusters, documents, friedman, libsvm
from margrave import SVC, SVDD, OneClassSVM, verify
from tests.cases import (
    ALL,
    CASES,
    CLASSIFIERS,
    IN_LIBSVM,
    NEW_ROWS,
    WEIGHTS,
    Case,
    X,
    dense,
    dense_and_sparse,
    each,
    gram,
    keys,
    values,
)

DATA = Path(os.environ.get("MARGRAVE_DATA") or Path(__file__).parents[3] / "shared" / "data")
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="set MARGRAVE_DATA to the folder of data sets")

# LIBSVM keeps kernel values in float32, so it can be asked for no more than this.
TIGHT = {"tol": 1e-5}
KERNELS = {
    "linear": {},
    "poly": {"gamma": 0.2, "coef0": 1, "degree": 3},
    "rbf": {"gamma": 0.3},
    "sigmoid": {"gamma": 0.02, "coef0": -0.5},  # So nearly definite that the stationary point is unique.
    "laplacian": {"gamma": 0.3},
    "chi2": {"gamma": 0.5},
    "cosine": {},
}


def rows_for(kernel, rows):
    """Away from the origin, which a one-class model needs, and not negative for chi2."""
    return np.exp(rows / 2) if kernel == "chi2" else rows + np.array([0, 4, 0]) * (kernel != "poly")


def assert_certificates_agree(model, rows, y, weights=None):
    claimed, found = model.certificate_, verify(model, rows, y, weights)
    assert claimed.converged
    assert found.converged
    assert claimed.convex == found.convex
    assert claimed.objective == pytest.approx(found.objective, rel=1e-7, abs=1e-9)
    assert claimed.kkt_violation == pytest.approx(found.kkt_violation, abs=0.05 * model.tol)
    assert claimed.duality_gap == pytest.approx(found.duality_gap, rel=0.5, abs=1e-7 * abs(found.objective) + 1e-9)


@each(IN_LIBSVM)
@dense_and_sparse
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
def test_objectives_and_decision_values_equal_libsvm_s(case, form, kernel, weights):
    rows, new_rows, params = rows_for(kernel, X), rows_for(kernel, NEW_ROWS), KERNELS[kernel]
    model = case.fit(form(rows), weights, kernel=kernel, **params, **TIGHT)
    matrix, new_matrix = gram(kernel, rows, rows, **params), gram(kernel, new_rows, rows, **params)
    reference = case.of(svm).fit(matrix, weights, kernel="precomputed", max_iter=10**7, **TIGHT)
    objective = verify(reference, matrix, case.y, weights).objective
    assert model.certificate_.objective == pytest.approx(objective, rel=1e-3 if case.name == "NuSVC" else 1e-5)
    assert_allclose(values(model, form(new_rows)), values(reference, new_matrix), rtol=2e-3, atol=2e-3)
    assert_certificates_agree(model, form(rows), case.y, weights)


def larger_problem(name):
    """Enough rows for several working sets."""
    if name == "text":
        return documents(1_500)
    if name == "digits":
        return Data.unsplit(*load_digits(return_X_y=True))
    return friedman(1_500) if name == "regression" else clusters(2_500, 12, 2)


@pytest.mark.parametrize(
    ("name", "problem", "params"),
    [
        ("SVC", "clusters", {"C": 10}),
        ("SVC", "clusters", {"C": 10, "shrinking": False}),
        ("SVC", "clusters", {"kernel": "linear", "C": 0.1}),
        ("SVC", "clusters", {"kernel": "poly", "class_weight": {0: 2}}),
        ("SVC", "digits", {"C": 10}),
        ("SVC", "text", {"C": 10}),
        ("NuSVC", "clusters", {"nu": 0.3}),
        ("NuSVC", "digits", {"nu": 0.2}),
        ("SVR", "regression", {"C": 3}),
        ("NuSVR", "regression", {"nu": 0.3}),
        ("OneClassSVM", "clusters", {"nu": 0.4}),
        ("OneClassSVM", "text", {"nu": 0.2}),
    ],
    ids=str,
)
def test_default_fits_of_larger_problems_equal_libsvm_s(name, problem, params):
    data = larger_problem(problem)
    case, new_rows = Case(name, data.y), data.X[:200]
    model, reference = case.fit(data.X, **params), case.of(svm).fit(data.X, **params, **TIGHT)
    objective = verify(reference, data.X, data.y).objective
    assert model.certificate_.objective == pytest.approx(objective, rel=2e-3 if name == "NuSVC" else 1e-5)
    assert_allclose(values(model, new_rows), values(reference, new_rows), atol=0.02)
    assert_certificates_agree(model, data.X, data.y)


@each(IN_LIBSVM)
@dense_and_sparse
def test_fitted_attributes_have_scikit_learn_s_layouts_and_signs(case, form):
    model, reference = case.fit(form(X), **TIGHT), case.of(svm).fit(form(X), **TIGHT)
    exact = ["support_", "n_support_", "support_vectors_", "shape_fit_", "n_features_in_", "fit_status_"]
    exact += ["classes_", "class_weight_"] * (case.name in CLASSIFIERS)
    close = ["dual_coef_", "intercept_"] + ["offset_"] * (case.name == "OneClassSVM")
    for name in exact + close:
        ours, theirs = getattr(model, name), getattr(reference, name)
        assert sparse.issparse(ours) == sparse.issparse(theirs), name
        assert (np.shape(ours), dense(ours).dtype.kind) == (np.shape(theirs), dense(theirs).dtype.kind), name
        assert_allclose(dense(ours), dense(theirs), atol=5e-3 if name in close else 0, err_msg=name)
    assert np.shape(model.n_iter_) == np.shape(reference.n_iter_)
    assert not hasattr(model, "coef_")


@each(IN_LIBSVM)
@dense_and_sparse
def test_linear_weights_have_scikit_learn_s_layout_and_sign(case, form):
    rows = form(rows_for("linear", X))
    model, reference = (side.fit(rows, kernel="linear", **TIGHT) for side in (case, case.of(svm)))
    assert sparse.issparse(model.coef_) == sparse.issparse(reference.coef_)
    assert_allclose(dense(model.coef_), dense(reference.coef_), atol=2e-3, strict=True)


@each(IN_LIBSVM)
def test_every_prediction_method_agrees_with_scikit_learn(case):
    params = {"break_ties": True} if case.name in CLASSIFIERS else {}
    model, reference = (side.fit(**params, **TIGHT) for side in (case, case.of(svm)))
    for method in ("predict", "decision_function", "score_samples"):
        assert hasattr(model, method) == hasattr(reference, method)
        if hasattr(reference, method):
            ours, theirs = getattr(model, method)(NEW_ROWS), getattr(reference, method)(NEW_ROWS)
            assert_allclose(ours, theirs, atol=1e-3, strict=True, err_msg=method)


@each(["SVC-ovr", "NuSVC-ovr"])
@dense_and_sparse
def test_one_against_the_rest_equals_a_libsvm_model_for_each_class(case, form):
    model = case.fit(form(X), **TIGHT)
    shared = {name: value for name, value in case.params if name != "multi_class"}
    reference = OneVsRestClassifier(getattr(svm, case.name)(**shared, **TIGHT)).fit(X, case.y)
    assert_allclose(model.decision_function(form(NEW_ROWS)), reference.decision_function(NEW_ROWS), atol=1e-3)
    assert_array_equal(model.predict(form(NEW_ROWS)), reference.predict(NEW_ROWS))
    assert model.dual_coef_.shape == (3, len(model.support_))
    assert_certificates_agree(model, form(X), case.y)


@each([key for key in ALL if key not in ("SVC-3", "NuSVC-3", "SVDD")])
@dense_and_sparse
@pytest.mark.parametrize("kernel", ["poly", "rbf", "sigmoid", "laplacian", "chi2"])
def test_decision_values_are_accurate_to_float64(case, form, kernel):
    rows, new_rows, params = rows_for(kernel, X), rows_for(kernel, NEW_ROWS), KERNELS[kernel]
    if kernel == "sigmoid" and case is CASES["NuSVC-ovr"]:
        pytest.skip("so nearly linear a kernel cannot part the middle class from the other two")
    model = case.fit(form(rows), kernel=kernel, **params)
    beta = dense(model.dual_coef_)
    expected = gram(kernel, new_rows, rows[model.support_], **params) @ beta.T + model.intercept_
    assert_allclose(values(model, form(new_rows)), expected.squeeze(), atol=1e-12 * np.abs(beta).sum(), rtol=1e-12)


@each([key for key in keys(*CLASSIFIERS, "OneClassSVM") if key != "NuSVC-ovr" and key != "SVC-ovr"])
def test_distances_and_margins_are_euclidean_for_a_linear_kernel(case):
    rows = rows_for("linear", X)
    model = case.fit(rows, kernel="linear")
    norms = np.linalg.norm(model.coef_, axis=1)
    assert_allclose(model.distance(rows), ((rows @ model.coef_.T + model.intercept_) / norms).squeeze(), atol=1e-9)
    assert_allclose(model.margin_width_, (-model.intercept_ if case.name == "OneClassSVM" else 2) / norms)


def test_a_tube_s_margin_is_its_width_over_the_weights_norm():
    model = CASES["SVR"].fit(kernel="linear", epsilon=0.3)
    assert model.margin_width_ == pytest.approx(0.6 / np.linalg.norm(model.coef_))


# SVDD is not in LIBSVM, so it is held to its geometry.


@dense_and_sparse
def test_svdd_with_a_constant_diagonal_is_the_one_class_svm(form):
    sphere, reference = SVDD(nu=0.31, **TIGHT).fit(form(X)), svm.OneClassSVM(nu=0.31, **TIGHT).fit(X)
    assert_allclose(dense(sphere.dual_coef_), reference.dual_coef_, atol=1e-3)
    scaled = 2 * reference.decision_function(NEW_ROWS) / (0.31 * len(X))
    assert_allclose(sphere.decision_function(form(NEW_ROWS)), scaled, atol=1e-4)


def test_svdd_finds_the_smallest_circle():
    corners = np.array([[1.0, 1], [7, 1], [1, 9], [2, 2], [4, 4]])  # A right triangle, and two rows inside.
    model = SVDD(kernel="linear", nu=0.01, tol=1e-9).fit(corners)
    assert model.radius_ == pytest.approx(5)
    assert_allclose(model.distance(corners), 5 - cdist(corners, [[4, 5]])[:, 0], atol=1e-6)
    assert_array_equal(model.predict([[4, 0.1], [4, -0.1]]), [1, -1])
    assert_array_equal(OneClassSVM(kernel="linear", nu=0.01).fit(corners).predict([[40, 40]]), [1])


@dense_and_sparse
@pytest.mark.parametrize("kernel", [name for name in KERNELS if name != "sigmoid"])
def test_svdd_scores_are_squared_distances_from_the_centre(form, kernel):
    rows, new_rows, params = rows_for(kernel, X), rows_for(kernel, NEW_ROWS), KERNELS[kernel]
    model = SVDD(nu=0.31, kernel=kernel, **params).fit(form(rows), sample_weight=WEIGHTS)
    vectors, shares = rows[model.support_], dense(model.dual_coef_)[0] / (0.31 * WEIGHTS.sum())
    diagonal = np.diag(gram(kernel, new_rows, new_rows, **params))
    squared = diagonal - 2 * gram(kernel, new_rows, vectors, **params) @ shares
    squared += shares @ gram(kernel, vectors, vectors, **params) @ shares
    assert_allclose(model.score_samples(form(new_rows)), -squared, atol=1e-9)
    assert_allclose(model.decision_function(form(new_rows)), model.radius_**2 - squared, atol=1e-9)
    assert_allclose(model.distance(form(new_rows)), model.radius_ - np.sqrt(squared), atol=1e-9)
    assert_allclose(model.offset_, -(model.radius_**2))
    assert_certificates_agree(model, form(rows), None, WEIGHTS)


def test_svdd_on_a_precomputed_kernel_takes_the_new_rows_diagonal():
    params = KERNELS["poly"]
    model = SVDD(kernel="precomputed", **TIGHT).fit(gram("poly", X, X, **params), sample_weight=WEIGHTS)
    named = SVDD(kernel="poly", **params, **TIGHT).fit(X, sample_weight=WEIGHTS)
    matrix, diagonal = (
        gram("poly", NEW_ROWS, X, **params),
        np.diag(gram("poly", NEW_ROWS, NEW_ROWS, **params)),
    )
    assert_allclose(model.decision_function(matrix, diagonal=diagonal), named.decision_function(NEW_ROWS), atol=1e-3)
    with pytest.raises(ValueError, match="diagonal"):
        model.predict(matrix)


# Hsu, Chang and Lin, "A Practical Guide to Support Vector Classification".


def guide(train, test, scaled):
    data = libsvm(DATA, train, test)
    if not scaled:
        return data
    data = data.with_rows(dense)
    scaler, varies = MinMaxScaler((-1, 1)).fit(data.X), np.ptp(data.X, axis=0) > 0
    return data.with_rows(lambda rows: scaler.transform(rows) * varies)  # svm-scale drops a constant column.


@needs_data
@pytest.mark.parametrize(
    ("train", "test", "scaled", "params", "percent"),
    [
        ("svmguide1", "svmguide1.t.xz", False, {}, 66.925),
        ("svmguide1", "svmguide1.t.xz", True, {}, 96.15),
        ("svmguide1", "svmguide1.t.xz", True, {"C": 2, "gamma": 2}, 96.875),
        ("svmguide3.xz", "svmguide3.t", False, {}, 2.439),
        ("svmguide3.xz", "svmguide3.t", True, {}, 12.1951),
        ("svmguide3.xz", "svmguide3.t", True, {"C": 128, "gamma": 0.125}, 87.8049),
    ],
)
def test_the_guide_s_test_accuracies(train, test, scaled, params, percent):
    data = guide(train, test, scaled)
    model = SVC(**{"gamma": "auto", **params}).fit(data.X, data.y)
    # A row within `tol` of the boundary falls either way, by where a solver stops. svmguide1 has one.
    undecided = 100 * np.mean(np.abs(model.decision_function(data.X_test)) < model.tol)
    assert undecided < 0.1
    assert 100 * model.score(data.X_test, data.y_test) == pytest.approx(percent, abs=undecided + 1e-3)


@needs_data
@pytest.mark.parametrize(
    ("scaled", "params", "percent"),
    [(False, {}, 56.5217), (True, {}, 78.5166), (True, {"C": 2, "gamma": 0.5}, 85.2)],
)
def test_the_guide_s_cross_validation_accuracies(scaled, params, percent):
    data, params = guide("svmguide2", None, scaled), {"gamma": "auto", "break_ties": False, **params}
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=5, random_state=0)
    ours, theirs = (cross_val_score(kind(**params), data.X, data.y, cv=folds).mean() for kind in (SVC, svm.SVC))
    assert ours == pytest.approx(theirs, abs=2e-3)
    assert 100 * ours == pytest.approx(percent, abs=2)  # The guide's folds are not known.


@needs_data
@pytest.mark.parametrize(
    ("scaled", "objective", "rho", "vectors"),
    [(False, -1061.528918, -0.495266, 3053), (True, -507.307046, 2.627039, 630)],
)
def test_libsvm_s_reported_solutions_of_svmguide1(scaled, objective, rho, vectors):
    data = guide("svmguide1", None, scaled)
    model = SVC(gamma="auto").fit(data.X, data.y)
    assert model.certificate_.objective == pytest.approx(objective, rel=1e-6)
    assert model.intercept_[0] == pytest.approx(-rho, abs=0.01 if scaled else 1e-3)
    # Identical rows may share their coefficient in any way, so the count of support vectors has a range.
    _, kinds, copies = np.unique(dense(data.X), axis=0, return_inverse=True, return_counts=True)
    supporting = np.unique(kinds[model.support_])
    assert len(supporting) <= vectors <= copies[supporting].sum()
