import copy
import tracemalloc

import grimp
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import minimize
from sklearn import svm
from sklearn.base import is_classifier
from sklearn.datasets import load_breast_cancer
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from margrave import SVC, SVDD, AutoSVC, AutoSVR, SVMSearchCV, verify
from margrave.workflows.parts import Parts
from tests.cases import (
    CASES,
    IN_LIBSVM,
    TARGETS,
    THREE_CLASSES,
    TWO_CLASSES,
    WEIGHTS,
    X,
    dense,
    dense_and_sparse,
    each,
    gram,
)

SUPERVISED = tuple(key for key in IN_LIBSVM if CASES[key].y is not None)


def libsvm_fit(case, rows=X, sample_weight=None, **params):
    """Trained far inside the default tolerance, which LIBSVM's float32 cache would otherwise graze."""
    return case.of(svm).fit(rows, sample_weight, tol=1e-5, max_iter=10**6, **params).set_params(tol=1e-3)


def verifies(*arguments):
    try:
        return verify(*arguments).converged
    except ValueError:
        return False


@each(IN_LIBSVM)
@dense_and_sparse
@pytest.mark.parametrize("kernel", ["linear", "poly", "rbf", "sigmoid"])
@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
def test_scikit_learn_models_verify(case, form, kernel, weights):
    rows = form(X + 1)
    model = libsvm_fit(case, rows, weights, kernel=kernel, gamma=0.03 if kernel == "sigmoid" else 0.3)
    certificate = verify(model, rows, case.y, weights)
    assert certificate.converged
    assert 0 <= certificate.duality_gap < 1e-3 * max(1, abs(certificate.objective))
    assert certificate.convex == (kernel != "sigmoid")


def test_poly_with_a_negative_constant_is_not_convex():
    model = libsvm_fit(CASES["SVC-2"], kernel="poly", coef0=-1)
    assert not verify(model, X, TWO_CLASSES).convex


@each(IN_LIBSVM)
def test_precomputed_and_callable_kernels_give_the_named_kernel_s_certificate(case):
    def kernel(rows, columns):
        return gram("rbf", rows, columns, gamma=0.3)

    named = verify(libsvm_fit(case, gamma=0.3), X, case.y)
    for rows, setting in [(kernel(X, X), "precomputed"), (X, kernel)]:
        certificate = verify(libsvm_fit(case, rows, kernel=setting), rows, case.y)
        assert certificate.converged
        assert certificate.objective == pytest.approx(named.objective, rel=1e-5)


def test_a_callable_kernel_on_strings_verifies():
    def shared_letters(rows, columns):
        return np.array([[len(set(row) & set(column)) for column in columns] for row in rows], dtype=float)

    words, y = ["apple", "maple", "ample", "stone", "notes", "plant"], ["a", "a", "a", "b", "b", "b"]
    assert verify(svm.SVC(kernel=shared_letters).fit(words, y), words, y).converged


def test_two_points_have_their_known_certificate():
    # The widest margin between −1 and 1 has w = 1 and α = ½, so the objective is ½ − 1.
    rows, y = [[-1.0], [1.0]], [0, 1]
    model = svm.SVC(kernel="linear", C=10).fit(rows, y)
    certificate = verify(model, rows, y)
    assert (certificate.objective, certificate.duality_gap, certificate.kkt_violation) == (-0.5, 0, 0)
    # With α = ¼: w = ½, each row has a slack of ½, and the primal value is ⅛ + 10.
    model.dual_coef_ = model.dual_coef_ / 2
    certificate = verify(model, rows, y)
    assert (certificate.objective, certificate.duality_gap, certificate.kkt_violation) == (-0.375, 9.75, 1)


@pytest.mark.parametrize("name", ["SVC", "SVR", "OneClassSVM"])
def test_the_gap_of_an_unfinished_fit_is_primal_less_dual(name):
    y = {"SVC": np.where(TWO_CLASSES, 1, -1), "SVR": TARGETS, "OneClassSVM": None}[name]
    with pytest.warns(ConvergenceWarning):
        model = getattr(svm, name)(gamma=0.3, max_iter=5).fit(X, y)
    beta, vectors = model.dual_coef_[0], model.support_vectors_
    outputs = gram("rbf", X, vectors, gamma=0.3) @ beta + model.intercept_
    loss = {
        "SVC": lambda: np.maximum(1 - y * outputs, 0).sum(),
        "SVR": lambda: np.maximum(np.abs(y - outputs) - model.epsilon, 0).sum(),
        "OneClassSVM": lambda: np.maximum(-outputs, 0).sum() + model.intercept_[0] * beta.sum(),
    }[name]()
    primal = beta @ gram("rbf", vectors, vectors, gamma=0.3) @ beta / 2 + loss
    certificate = verify(model, X, y)
    assert not certificate.converged
    assert certificate.duality_gap == pytest.approx(primal + certificate.objective)


@each(IN_LIBSVM)
def test_an_unfinished_fit_does_not_verify(case):
    with pytest.warns(ConvergenceWarning):
        model = case.of(svm).fit(max_iter=2)
    certificate = verify(model, X, case.y)
    assert not certificate.converged
    assert 1e-3 < certificate.duality_gap < np.inf


def test_the_objective_is_a_general_optimiser_s_minimum():
    signs = np.where(TWO_CLASSES, 1.0, -1.0)
    Q = gram("rbf", X, X, gamma=0.3) * np.outer(signs, signs)
    optimum = minimize(
        lambda alpha: (alpha @ Q @ alpha / 2 - alpha.sum(), Q @ alpha - 1),
        np.zeros(len(X)),
        jac=True,
        bounds=[(0, weight) for weight in WEIGHTS],
        constraints={"type": "eq", "fun": lambda alpha: alpha @ signs},
        options={"maxiter": 500, "ftol": 1e-10},
    )
    model = libsvm_fit(CASES["SVC-2"], X, WEIGHTS, gamma=0.3)
    assert verify(model, X, TWO_CLASSES, WEIGHTS).objective == pytest.approx(optimum.fun, rel=1e-6)


def test_many_classes_give_the_sum_of_their_pairs():
    case = CASES["SVC-3"]
    pairs = [left_out != THREE_CLASSES for left_out in range(3)]
    parts = [verify(libsvm_fit(case.on(rows), X[rows], gamma=0.3), X[rows], case.y[rows]) for rows in pairs]
    whole = verify(libsvm_fit(case, gamma=0.3), X, case.y)
    assert whole.objective == pytest.approx(sum(part.objective for part in parts))


@each(["SVC-2", "SVC-3", "NuSVC-2"])
@pytest.mark.parametrize("class_weight", ["balanced", {0: 3}])
def test_class_weights_count_as_scikit_learn_counts_them(case, class_weight):
    assert verify(libsvm_fit(case, class_weight=class_weight), X, case.y).converged


@each(IN_LIBSVM)
def test_scikit_learn_s_numbering_after_zero_weights_is_understood(case):
    weights = np.where(np.arange(len(X)) % 5, WEIGHTS, 0)
    assert verify(libsvm_fit(case, X, weights), X, case.y, weights).converged


def test_a_nu_tube_of_no_width_verifies():
    model = svm.NuSVR(nu=0.9, C=100, gamma=2).fit(X, TARGETS)
    assert np.abs(model.dual_coef_).sum() < 0.1 * 0.9 * 100 * len(X)
    assert verify(model, X, TARGETS).kkt_violation < 2e-3


def test_a_hard_margin_has_a_finite_gap():
    y = X[:, 0] > 0
    model = svm.SVC(C=np.inf, gamma=0.3, tol=0.1).fit(X, y)
    optimum = verify(svm.SVC(C=np.inf, gamma=0.3, tol=1e-8).fit(X, y), X, y).objective
    certificate = verify(model, X, y)
    assert 0 < certificate.objective - optimum <= certificate.duality_gap < 0.5 * abs(optimum)


@each()
@pytest.mark.parametrize(
    "tamper",
    [
        lambda model: setattr(model, "intercept_", model.intercept_ + 0.05),
        lambda model: setattr(model, "intercept_", model.intercept_ * np.nan),
        lambda model: setattr(model, "dual_coef_", model.dual_coef_ * 1.05),
        lambda model: setattr(model, "dual_coef_", model.dual_coef_ * 0.95),
        lambda model: setattr(model, "dual_coef_", model.dual_coef_ * 0),
        lambda model: setattr(model, "dual_coef_", -model.dual_coef_),
        lambda model: setattr(model, "dual_coef_", np.roll(model.dual_coef_, 1)),
        lambda model: setattr(model, "support_vectors_", model.support_vectors_ + 1e-3),
    ],
    ids=["intercept", "nan", "larger", "smaller", "zero", "negated", "rolled", "vectors"],
)
def test_a_tampered_model_does_not_verify(case, tamper):
    model = case.fit()
    assert verifies(model, X, case.y)
    tamper(model)
    assert not verifies(model, X, case.y)


def test_a_breach_of_bounds_smaller_than_tol_does_not_verify():
    model = libsvm_fit(CASES["SVC-2"], C=1e-6)
    model.dual_coef_ = model.dual_coef_ * 1.0001
    certificate = verify(model, X, TWO_CLASSES)
    assert not certificate.converged
    assert certificate.duality_gap == np.inf


@each(IN_LIBSVM)
@dense_and_sparse
@pytest.mark.parametrize("rows", [X + 1e-6, X[::-1], X[:, :2]], ids=["moved", "reordered", "narrower"])
def test_other_rows_are_refused(case, form, rows):
    with pytest.raises(ValueError, match="not the model's training data"):
        verify(libsvm_fit(case, form(X)), form(rows), case.y)


@each(IN_LIBSVM)
def test_fewer_rows_are_refused(case):
    with pytest.raises(ValueError, match="59 rows"):
        verify(libsvm_fit(case), X[:-1], case.on(slice(-1)).y)


@each(SUPERVISED)
def test_one_wrong_label_does_not_verify(case):
    model = libsvm_fit(case)
    for row in (model.support_[0], np.setdiff1d(np.arange(len(X)), model.support_)[0]):
        y = case.y.copy()
        if is_classifier(model):
            y[row] = y[y != y[row]][0]
        else:
            y[row] -= 5 * np.sign(y[row] - model.predict(X)[row])  # To the other side of the tube.
        assert not verifies(model, X, y)


@each()
def test_wrong_weights_do_not_verify(case):
    assert not verifies(case.fit(), X, case.y, WEIGHTS)
    assert not verifies(case.fit(X, WEIGHTS), X, case.y)


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("attribute", ["radius_", "intercept_"])
def test_a_sphere_of_another_size_does_not_verify(kernel, attribute):
    model = SVDD(kernel=kernel, nu=0.31).fit(X + 100)
    assert verifies(model, X + 100)
    setattr(model, attribute, getattr(model, attribute) * 1.1)
    assert not verifies(model, X + 100)


@each(["SVC-2", "NuSVC-2", "SVR", "NuSVR"])
def test_several_outputs_give_the_sum_of_their_problems(case):
    y = np.column_stack([case.y, X[:, 1] > 0.2])
    params = {"class_weight": "balanced"} if is_classifier(case.model()) else {}
    model = case.model(**params).fit(X, y, WEIGHTS)
    parts = [verify(case.model(**params).fit(X, column, WEIGHTS), X, column, WEIGHTS) for column in y.T]
    whole = verify(model, X, y, WEIGHTS)
    assert whole.converged
    assert whole.objective == pytest.approx(sum(part.objective for part in parts))
    assert not verifies(model, X, y[:, ::-1], WEIGHTS)
    with pytest.raises(ValueError, match="2 output"):
        verify(model, X, case.y, WEIGHTS)


def test_verify_imports_none_of_the_fast_path():
    graph = grimp.build_graph("margrave", cache_dir=None)
    used = graph.find_upstream_modules("margrave.operations.reference.certifiers")
    outside = {module for module in used if not module.startswith("margrave.operations.reference.")}
    threads = {f"margrave.runtime.{name}" for name in ("blas", "forks", "pool", "threads")}
    assert outside == {"margrave.arrays", "margrave.sklearn_private", "margrave.solvers.certificate", *threads}


@pytest.mark.parametrize(
    ("y", "weights", "message"),
    [
        (None, None, "y is needed"),
        (THREE_CLASSES[1:], None, r"y has shape \(59,\)"),
        (THREE_CLASSES + 1, None, "label 3"),
        (THREE_CLASSES % 2, None, "label 2"),
        (THREE_CLASSES, WEIGHTS[1:], r"sample_weight has shape \(59,\)"),
        (THREE_CLASSES, -WEIGHTS, "not negative"),
    ],
)
def test_bad_arguments_are_named(y, weights, message):
    with pytest.raises(ValueError, match=message):
        verify(libsvm_fit(CASES["SVC-3"]), X, y, weights)


def test_only_a_fitted_svm_is_taken():
    with pytest.raises(NotFittedError):
        verify(svm.SVC(), X, TWO_CLASSES)
    with pytest.raises(TypeError, match="does not take this StandardScaler"):
        verify(StandardScaler().fit(X), X, TWO_CLASSES)


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (make_pipeline(StandardScaler(), SVC()), THREE_CLASSES),
        (SVMSearchCV(make_pipeline(StandardScaler(), SVC()), {"svc__C": [1, 3]}), TWO_CLASSES),
        (AutoSVC(class_weight="balanced", C=1), THREE_CLASSES),
        (make_pipeline(StandardScaler(), AutoSVR(kernel="rbf", C=1)), 100 * TARGETS),
    ],
)
def test_the_svm_inside_a_model_is_checked_on_the_rows_that_reached_it(model, y):
    objective = Parts.of(model.fit(9 * X + 5, y), "test").svm.certificate_.objective
    found = verify(model, 9 * X + 5, y)
    assert (found.converged, found.objective) == (True, pytest.approx(objective))


def test_an_auto_model_is_checked_without_its_rows_of_no_weight():
    weights = np.arange(len(X)) % 3
    model = AutoSVC(kernel="rbf", C=1, gamma=1).fit(X, TWO_CLASSES, weights)
    found = verify(model, X, TWO_CLASSES, weights)
    assert (found.converged, found.objective) == (True, pytest.approx(model.estimator_.certificate_.objective))


def test_data_frames_string_labels_and_float32_are_taken():
    rows, y = (
        pd.DataFrame(X.astype(np.float32), columns=list("abc")),
        pd.Series(np.array(list("xyz"))[THREE_CLASSES]),
    )
    assert verify(svm.SVC(tol=1e-6).fit(rows, y).set_params(tol=1e-3), rows, y).converged


@dense_and_sparse
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_right_model_far_from_the_origin_verifies(form, kernel):
    rows = (X + 1e8) - 1e8
    near = libsvm_fit(CASES["SVC-2"], rows, kernel=kernel, gamma=0.3)
    far = copy.deepcopy(near)
    far.support_vectors_ = near.support_vectors_ + 1e8
    if kernel == "linear":
        far.intercept_ = near.intercept_ - 1e8 * near.coef_.sum()
    certificate = verify(far, form(rows + 1e8), TWO_CLASSES)
    assert certificate.converged
    assert certificate.objective == pytest.approx(verify(near, rows, TWO_CLASSES).objective, rel=1e-6)


def test_libsvm_s_silent_failures_are_seen():
    cancer = load_breast_cancer(return_X_y=True)
    for rows, y, params in [
        (X + 1e8, TWO_CLASSES, {"gamma": 0.3}),
        (X, TWO_CLASSES, {"gamma": 1e-9, "C": 1e8}),
        (cancer[0][::2], cancer[1][::2], {"kernel": "linear"}),
    ]:
        assert verify(svm.SVC(**params).fit(rows, y), rows, y).kkt_violation > 0.05


def test_memory_is_far_below_the_kernel_matrix_and_the_dense_rows():
    random = np.random.default_rng(0)
    count, width = 3_000, 10**6
    places = np.repeat(np.arange(count), 5), random.integers(width, size=5 * count)
    rows = sparse.csr_matrix((random.random(5 * count), places), shape=(count, width))
    model = svm.OneClassSVM(gamma=1, nu=0.9).fit(rows)
    tracemalloc.start()
    certificate = verify(model, rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert certificate.kkt_violation < 2e-3
    assert peak < 8 * count * len(model.support_) / 4


def test_the_caller_s_sparse_matrix_is_untouched():
    tidy = sparse.csr_matrix(X)
    doubled = sparse.csr_matrix((np.repeat(tidy.data / 2, 2), np.repeat(tidy.indices, 2), 2 * tidy.indptr))
    assert verify(libsvm_fit(CASES["SVC-2"]), doubled, TWO_CLASSES).converged
    assert doubled.nnz == 2 * tidy.nnz
    assert np.array_equal(dense(doubled), X)


def test_a_column_of_timestamps_does_not_discredit_a_sound_intercept():
    random = np.random.default_rng(0)
    rows = random.normal(size=(200, 4))
    labels = rows[:, 0] + rows[:, 3] + 0.5 * random.normal(size=200) > 0
    rows[:, 3] = np.round(1.7e9 + 1e5 * rows[:, 3])
    model = SVC(kernel="linear").fit(rows, labels)
    assert verify(model, rows, labels).kkt_violation == pytest.approx(model.certificate_.kkt_violation, abs=1e-4)
    model.intercept_ = model.intercept_ + 1
    assert not verify(model, rows, labels).converged
