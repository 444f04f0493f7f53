"""Inputs on which other SVM libraries are wrong in silence, never end, or refuse."""

import _thread
import threading
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.exceptions import ConvergenceWarning

from margrave import SVC, NuSVC, verify
from tests.cases import (
    ALL,
    CASES,
    CLASSIFIERS,
    COUNTS,
    DETECTORS,
    NEW_ROWS,
    THREE_CLASSES,
    TWO_CLASSES,
    WEIGHTS,
    X,
    dense,
    dense_and_sparse,
    each,
    gram,
    keys,
    values,
)

TIGHT = 1e-8
HANG_SECONDS = 120
# No plane parts the middle class from the other two, so ν-SVC has no linear model for it.
LINEAR = tuple(key for key in ALL if key != "NuSVC-ovr")
# The linear one-class SVM measures from the origin, so it alone changes when the data moves.
SHIFT_INVARIANT = tuple(key for key in LINEAR if key != "OneClassSVM")
MANY_CLASSES = ("SVC-3", "SVC-ovr", "NuSVC-3", "NuSVC-ovr")


def rbf(rows, columns):
    return gram("rbf", rows, columns, gamma=0.3)


def assert_same_model(model, rows, reference, reference_rows, atol=1e-5):
    assert_allclose(values(model, rows), values(reference, reference_rows), atol=atol)
    assert model.certificate_.objective == pytest.approx(reference.certificate_.objective, rel=atol, abs=atol)


def assert_optimal(model, rows, y, weights=None):
    assert model.certificate_.converged
    assert verify(model, rows, y, weights).converged


@contextmanager
def hang_guard():
    timer = threading.Timer(HANG_SECONDS, _thread.interrupt_main)
    timer.start()
    try:
        yield
    except KeyboardInterrupt:
        pytest.fail(f"still running after {HANG_SECONDS} s")
    finally:
        timer.cancel()


def fit_to_the_limit(case, rows, **params):
    """A fit that may fall short of `tol`, so long as it ends and warns exactly when it does."""
    with hang_guard(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        model = case.fit(rows, **params)
    assert bool(caught) != model.certificate_.converged
    return model


# Offsets and conditioning


@each(SHIFT_INVARIANT)
@dense_and_sparse
def test_an_offset_does_not_change_a_linear_model(case, form):
    near, far = (case.fit(form(rows), kernel="linear", tol=1e-6) for rows in (X, X + 1e4))
    assert_same_model(far, form(NEW_ROWS + 1e4), near, form(NEW_ROWS), atol=1e-3)
    assert_optimal(case.fit(form(X + 1e4), kernel="linear"), form(X + 1e4), case.y)


@dense_and_sparse
def test_an_offset_does_not_change_the_weights(form):
    model = SVC(kernel="linear").fit(form(X + 1e4), TWO_CLASSES)
    assert_allclose(dense(model.coef_), [[1.79, 0.63, 0.48]], atol=0.01)


@each()
@dense_and_sparse
@pytest.mark.parametrize(("offset", "dtype"), [(1e8, np.float64), (1e4, np.float32)])
def test_an_offset_does_not_change_an_rbf_model(case, form, offset, dtype):
    rows = (X + offset).astype(dtype)
    moved_back = rows.astype(float) - offset
    far, near = case.fit(form(rows), gamma=0.3), case.fit(moved_back, gamma=0.3)
    assert_same_model(far, form(rows), near, moved_back, atol=1e-2)
    assert_optimal(far, form(rows), case.y)


@each(keys("SVC", "SVR", "NuSVR"))
@dense_and_sparse
def test_tiny_gamma_with_huge_c_converges(case, form):
    assert_optimal(case.fit(form(X), gamma=1e-9, C=1e8), form(X), case.y)


@each(LINEAR)
@dense_and_sparse
def test_a_linear_kernel_on_unscaled_columns_converges(case, form):
    rows, y = (load_wine if case.y is THREE_CLASSES else load_breast_cancer)(return_X_y=True)
    case = replace(case, y=None if case.y is None else y)
    with hang_guard():
        assert_optimal(case.fit(form(rows), kernel="linear"), form(rows), case.y)


@each(LINEAR)
@dense_and_sparse
def test_a_linear_kernel_on_huge_values_converges(case, form):
    rows = form(X * 1e4)
    with hang_guard():
        model = case.fit(rows, kernel="linear")
    assert_optimal(model, rows, case.y)
    if case is CASES["SVC-2"]:
        assert model.score(rows, case.y) == pytest.approx(0.9, abs=0.02)


@each(keys("SVC", "SVR", "NuSVR", *DETECTORS))
@dense_and_sparse
def test_a_polynomial_kernel_far_from_the_origin_ends(case, form):
    model = fit_to_the_limit(case, form(X + 1000), kernel="poly")
    assert np.isfinite(values(model, form(X + 1000))).all()


@each()
@dense_and_sparse
def test_an_impossible_tolerance_gives_the_best_that_float64_allows(case, form):
    model = fit_to_the_limit(case, form(X), tol=1e-18)
    assert verify(model, form(X), case.y).kkt_violation < 1e-10


@each(["SVC-2", "SVC-3", "NuSVC-2", "SVR", "NuSVR", "SVDD"])
@pytest.mark.parametrize(
    ("change", "params"),
    [
        (lambda rows: rows + 1e4, {"kernel": "linear"}),
        (lambda rows: rows * 1e4, {"kernel": "linear"}),
        (lambda rows: rows + 1e8, {"gamma": 0.3}),
        (lambda rows: sparse.csr_array(rows + 1e8), {"gamma": 0.3}),
        (lambda rows: (rows + 1e4).astype(np.float32), {"gamma": 0.3}),
        (lambda rows: rows + 1e8 * (rows[:, 1:2] > 0), {"gamma": 0.3}),
        (lambda rows: rows, {"tol": 1e-9}),
    ],
    ids=["linear-offset", "linear-scale", "offset", "sparse-offset", "float32-offset", "two-clusters", "tight"],
)
def test_hard_inputs_converge_when_they_fill_several_working_sets(case, change, params):
    random = np.random.default_rng(0)
    chosen = random.integers(len(X), size=2_000)
    case, rows = case.on(chosen), change(X[chosen] + random.normal(scale=0.2, size=(len(chosen), 3)))
    with hang_guard():
        assert_optimal(case.fit(rows, **params), rows, case.y)


# Weights


@each()
@dense_and_sparse
def test_rows_of_no_weight_are_as_if_absent(case, form):
    kept = np.flatnonzero(np.arange(len(X)) % 4)
    weights = np.zeros(len(X))
    weights[kept] = WEIGHTS[kept]
    model = case.fit(form(X), weights, tol=TIGHT)
    without = case.on(kept).fit(form(X[kept]), weights[kept], tol=TIGHT)
    assert_same_model(model, form(NEW_ROWS), without, form(NEW_ROWS))
    assert_array_equal(model.support_, kept[without.support_])
    assert_array_equal(dense(model.support_vectors_), X[model.support_])
    assert_optimal(model, form(X), case.y, weights)


@each()
def test_rows_of_no_weight_keep_their_columns_in_a_precomputed_kernel(case):
    weights = np.arange(len(X)) % 3
    model = case.fit(rbf(X, X), weights, kernel="precomputed", tol=TIGHT)
    assert_same_model(model, rbf(NEW_ROWS, X), case.fit(X, weights, gamma=0.3, tol=TIGHT), NEW_ROWS)


@each(MANY_CLASSES)
@dense_and_sparse
@pytest.mark.parametrize("absent", [0, 1, 2])
def test_a_class_of_no_weight_is_as_if_absent(case, form, absent):
    kept = case.y != absent
    without = case.on(kept).fit(form(X[kept]), gamma=0.3, tol=TIGHT)
    for weights, class_weight in [(kept.astype(float), None), (None, {absent: 0})]:
        model = case.fit(form(X), weights, class_weight=class_weight, gamma=0.3, tol=TIGHT)
        assert_array_equal(model.classes_, without.classes_)
        assert_array_equal(model.predict(form(X)), without.predict(form(X)))
        assert_same_model(model, form(NEW_ROWS), without, form(NEW_ROWS))
        assert_optimal(model, form(X), case.y, weights)


@each()
@dense_and_sparse
def test_whole_weights_equal_repeated_rows(case, form):
    params = {"class_weight": "balanced"} if case.name in CLASSIFIERS else {}
    repeats = np.repeat(np.arange(len(X)), COUNTS)
    weighted, repeated = case.fit(form(X), COUNTS, **params), case.on(repeats).fit(form(X[repeats]), **params)
    assert weighted.gamma_ == pytest.approx(1 / (3 * X[repeats].var()))
    assert_same_model(weighted, form(NEW_ROWS), repeated, form(NEW_ROWS), atol=1e-7)


@each(keys(*CLASSIFIERS))
@dense_and_sparse
def test_a_class_weight_acts_as_a_weight_on_each_of_its_rows(case, form):
    settings = {"gamma": 0.3, "tol": TIGHT}
    model = case.fit(form(X), class_weight={1: 1.5}, **settings)
    assert_same_model(model, NEW_ROWS, case.fit(form(X), np.where(case.y == 1, 1.5, 1), **settings), NEW_ROWS)
    assert np.abs(values(model, NEW_ROWS) - values(case.fit(**settings), NEW_ROWS)).max() > 0.01
    assert_optimal(model, form(X), case.y)


@each()
@dense_and_sparse
@pytest.mark.parametrize("bad", [np.nan, np.inf, -1.0])
def test_a_bad_sample_weight_is_an_error(case, form, bad):
    with pytest.raises(ValueError, match="sample_weight"):
        case.fit(form(X), np.r_[bad, WEIGHTS[1:]])


@each(keys(*CLASSIFIERS))
@pytest.mark.parametrize("bad", [np.nan, np.inf, -1.0])
def test_a_bad_class_weight_is_an_error(case, bad):
    with pytest.raises(ValueError, match="class_weight"):
        case.fit(class_weight={0: bad})


# Forms of input


def untidy(rows):
    """A CSR matrix of the same values, with each entry split in two and the columns in falling order."""
    count, width = rows.shape
    data = np.hstack([rows[:, ::-1] / 2] * 2).ravel()
    indices = np.tile(np.arange(width)[::-1], 2 * count)
    return sparse.csr_matrix((data, indices, 2 * width * np.arange(count + 1)), shape=rows.shape)


@each()
@pytest.mark.parametrize("kernel", ["rbf", "poly", "laplacian", "chi2", "cosine"])
def test_duplicate_and_unsorted_entries_act_as_the_dense_matrix(case, kernel):
    rows, new_rows = np.exp(X / 2), np.exp(NEW_ROWS / 2)
    params = {"kernel": kernel, "coef0": 1, "tol": TIGHT}
    if case.name == "NuSVC":  # These kernels leave the classes more overlap than the usual nu allows.
        params["nu"] = 0.55 if case is CASES["NuSVC-ovr"] else 0.8
    if kernel == "cosine" and case is CASES["NuSVC-ovr"]:
        pytest.skip("no plane parts the middle class from the other two")
    train, test = untidy(rows), untidy(new_rows)
    assert_same_model(case.fit(train, **params), test, case.fit(rows, **params), new_rows, atol=1e-4)
    for given, original in [(train, untidy(rows)), (test, untidy(new_rows))]:
        for part in ("data", "indices", "indptr"):
            assert_array_equal(getattr(given, part), getattr(original, part))


@each()
def test_64_bit_indices_work(case):
    rows = sparse.csr_matrix(X)
    rows.indices, rows.indptr = rows.indices.astype(np.int64), rows.indptr.astype(np.int64)
    assert_same_model(case.fit(rows, tol=TIGHT), rows, case.fit(tol=TIGHT), X)


@each()
@dense_and_sparse
def test_dense_and_sparse_rows_predict_alike_after_either_fit(case, form):
    model = case.fit(form(X))
    assert_allclose(values(model, sparse.csr_matrix(NEW_ROWS)), values(model, NEW_ROWS), atol=1e-10)
    assert_allclose(model.predict(sparse.csr_matrix(NEW_ROWS)), model.predict(NEW_ROWS), atol=1e-10)


@each(["SVC-2", "SVC-3", "SVR", "OneClassSVM"])
def test_float32_input_is_not_widened_as_a_whole(case):
    random = np.random.default_rng(0)
    chosen = random.integers(len(X), size=40_000)
    rows = np.hstack([X[chosen], random.normal(scale=1e-3, size=(len(chosen), 197))]).astype(np.float32)
    case = case.on(chosen)
    params = {"gamma": 1, "cache_size": 4, "n_jobs": 1, "tol": 0.1}
    params |= {"nu": 0.005} if case.name == "OneClassSVM" else {"C": 100}
    case.on(slice(3_000)).fit(rows[:3_000], **params)  # Compiling allocates too.
    tracemalloc.start()
    case.fit(rows, **params)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * rows.nbytes


@each()
def test_a_callable_kernel_keeps_its_own_copy_of_the_support_rows(case):
    evaluated = []

    def kernel(rows, columns):
        evaluated.append(len(rows) * len(columns))
        return rbf(rows, columns)

    rows = X.copy()
    model = case.fit(rows, kernel=kernel, tol=TIGHT)
    rows[:] = 0
    assert_array_equal(model.support_vectors_, X[model.support_])
    evaluated.clear()
    assert_same_model(model, NEW_ROWS, case.fit(gamma=0.3, tol=TIGHT), NEW_ROWS)
    # A distance from SVDD's centre also needs the kernel among the new rows.
    among_new_rows = len(NEW_ROWS) ** 2 if case.name == "SVDD" else 0
    assert sum(evaluated) <= len(NEW_ROWS) * len(model.support_) + among_new_rows
    assert len(model.support_) < len(X)


@each()
@pytest.mark.parametrize(
    ("matrix", "name"),
    [(cdist(X, X), "distance"), (rbf(X, X) + 0.2 * np.triu(np.ones((60, 60)), 1), "symmetric")],
    ids=["distances", "asymmetric"],
)
def test_a_precomputed_matrix_that_is_no_kernel_is_named(case, matrix, name):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        with pytest.raises((ValueError, Warning), match=name):
            case.fit(matrix, kernel="precomputed")


@each()
@dense_and_sparse
@pytest.mark.parametrize("rows", [X * [1, 1, 1000], np.add(X, [0, 0, 1000])], ids=["spread", "offset"])
def test_a_column_that_swamps_gamma_scale_is_named(case, form, rows):
    if case.name == "NuSVC":
        case = replace(case, params=(*case.params, ("nu", 0.55)))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = case.fit(form(rows))
    assert any("olumn 2" in str(warning.message) for warning in caught)
    assert model.gamma_ == pytest.approx(1 / (3 * rows.var()))


def test_the_swamping_column_of_a_data_frame_is_named_by_its_name():
    with pytest.warns(UserWarning, match="income"):
        SVC().fit(pd.DataFrame(X * [1, 1000, 1], columns=["age", "income", "height"]), TWO_CLASSES)


@each()
def test_fits_in_several_threads_are_identical(case):
    alone = case.fit()
    with ThreadPoolExecutor(4) as pool:
        for model in pool.map(lambda _: case.fit(), range(8)):
            assert_array_equal(model.dual_coef_, alone.dual_coef_)
            assert_array_equal(model.intercept_, alone.intercept_)


# Votes


@pytest.mark.parametrize("kind", [SVC, NuSVC])
@dense_and_sparse
@pytest.mark.parametrize("shape", ["ovr", "ovo"])
def test_the_highest_score_breaks_a_tied_vote(kind, form, shape):
    random = np.random.default_rng(0)
    rows, y, new_rows = random.normal(size=(80, 3)), np.arange(80) % 4, form(random.normal(size=(500, 3)))
    model = kind(gamma=1, decision_function_shape=shape).fit(form(rows), y)
    predicted = model.predict(new_rows)
    first_wins = kind(gamma=1, decision_function_shape=shape, break_ties=False).fit(form(rows), y)

    votes, scores = np.zeros((2, 500, 4))
    for column, (first, second) in zip(values(model, new_rows).T, combinations(range(4), 2), strict=True):
        votes[:, first] += column > 0
        votes[:, second] += column <= 0
        scores[:, first] += column
        scores[:, second] -= column
    leading = votes == votes.max(axis=1, keepdims=True)
    assert_array_equal(predicted, np.where(leading, scores, -np.inf).argmax(axis=1))
    assert_array_equal(first_wins.predict(new_rows), votes.argmax(axis=1))
    assert (predicted != votes.argmax(axis=1)).sum() >= 5


# ν and the hard margin


@each(keys(*DETECTORS))
@dense_and_sparse
@pytest.mark.parametrize("nu", [1e-6, 0.01, 0.05, 0.5])
def test_at_most_nu_of_the_training_rows_are_flagged(case, form, nu):
    model = case.fit(form(X), nu=nu)
    assert np.mean(model.predict(form(X)) == -1) <= nu
    assert np.mean([model.predict(form(row[None]))[0] == -1 for row in X]) <= nu
    assert model.predict(form(np.full((1, 3), 10.0))) == -1


@each(keys(*DETECTORS))
@dense_and_sparse
def test_nu_of_one_gives_a_model(case, form):
    model = case.fit(form(X), nu=1)
    assert_allclose(dense(model.dual_coef_), np.ones((1, len(X))))
    assert np.isfinite(model.decision_function(form(X))).all()
    assert model.predict(form(np.full((1, 3), 10.0))) == -1
    assert_optimal(model, form(X), None)


@dense_and_sparse
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_a_tube_that_holds_every_row_gives_a_constant(form, kernel):
    case = CASES["SVR"]
    model = case.fit(form(X), epsilon=100, kernel=kernel)
    assert model.support_.size == 0
    assert_allclose(model.predict(form(NEW_ROWS)), (case.y.min() + case.y.max()) / 2)
    assert_optimal(model, form(X), case.y)


@each(keys("NuSVC"))
@dense_and_sparse
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("nu", [1e-6, 0.01, 0.1])
def test_too_small_a_nu_gives_a_sound_model_or_says_so(case, form, kernel, nu):
    try:
        with hang_guard():
            model = case.fit(form(X), kernel=kernel, nu=nu)
    except ValueError as error:
        complaint = str(error)
    else:
        assert model.score(form(X), case.y) >= 0.8
        assert_optimal(model, form(X), case.y)
        return
    assert "nu" in complaint
    assert kernel == "linear"  # An RBF kernel separates any distinct rows, so a model exists.


@pytest.mark.parametrize("counts", [{"common": 54, "rare": 6}, {"a": 10, "common": 45, "rare": 5}], ids=str)
def test_an_infeasible_nu_is_refused_at_once_with_the_largest_that_works(counts):
    evaluated = []

    def kernel(rows, columns):
        evaluated.append(len(rows) * len(columns))
        return rbf(rows, columns)

    y = np.repeat(list(counts), list(counts.values()))
    with pytest.raises(ValueError, match=r"(?s)(?=.*rare)(?=.*0\.2\b)"):
        NuSVC(nu=0.5, kernel=kernel).fit(X, y)
    assert not evaluated
    assert_optimal(NuSVC(nu=0.2, kernel=kernel).fit(X, y), X, y)


@dense_and_sparse
@pytest.mark.parametrize("y", [TWO_CLASSES, np.arange(60) % 3], ids=["two", "three"])
@pytest.mark.parametrize("multi_class", ["ovo", "ovr"])
def test_a_hard_margin_on_overlapping_classes_is_an_error(form, y, multi_class):
    with hang_guard(), pytest.raises(ValueError, match="separable"):
        SVC(C=np.inf, kernel="linear", multi_class=multi_class).fit(form(X), y)


@dense_and_sparse
def test_a_hard_margin_on_a_row_with_two_labels_is_an_error(form):
    with hang_guard(), pytest.raises(ValueError, match="separable"):
        SVC(C=np.inf).fit(form(np.vstack([X, X[:1]])), np.r_[TWO_CLASSES, ~TWO_CLASSES[:1]])


@dense_and_sparse
@pytest.mark.parametrize(
    ("kernel", "y"),
    [("linear", X[:, 0] > 0), ("linear", THREE_CLASSES), ("rbf", TWO_CLASSES), ("rbf", THREE_CLASSES)],
    ids=["linear-2", "linear-3", "rbf-2", "rbf-3"],
)
def test_a_hard_margin_on_separable_classes_leaves_no_row_inside(form, kernel, y):
    model = SVC(C=np.inf, kernel=kernel).fit(form(X), y)
    assert model.score(form(X), y) == 1
    assert_optimal(model, form(X), y)
    assert model.certificate_.duality_gap <= 0.01 * abs(model.certificate_.objective)
    if len(model.classes_) == 2:
        assert np.abs(model.decision_function(form(X))).min() == pytest.approx(1, abs=1e-3)
        assert np.abs(model.distance(form(X))).min() == pytest.approx(model.margin_width_ / 2, rel=1e-3)


def test_a_margin_lost_in_rounding_is_not_certified():
    rows = [50.62749953, 46.88800142, 49.31655119, 50.40575696, 50.69916966, 50.69719979, 49.78304358, 49.48036226]
    rows = np.array([*rows, 49.40896297, 50.80304937, 49.78529327, 50.64153761])[:, None]
    with pytest.warns(ConvergenceWarning, match="best that float64 allows"):
        model = NuSVC(nu=0.01, kernel="poly", degree=2, coef0=1).fit(rows, [1, 0, 0, 1, 0, 0, 1, 1, 0, 0, 1, 1])
    assert not model.certificate_.converged
