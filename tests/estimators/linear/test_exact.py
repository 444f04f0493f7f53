"""The exact linear models against independent answers, on every shape that picks another method."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.optimize import minimize
from sklearn import svm
from sklearn.exceptions import ConvergenceWarning

from margrave import LinearOneClassSVM, LinearSVC, LinearSVR, l1_min_c, verify
from tests.cases import NEW_ROWS, THREE_CLASSES, TWO_CLASSES, WEIGHTS, X, dense_and_sparse
from tests.linear_cases import EXACT, NOISY_TARGETS, SHAPES, SUPERVISED, each_of, each_shape, outputs, sized

INTERCEPTS = [{}, {"fit_intercept": False}, {"intercept_scaling": 2.0}]
LABEL_SETS = np.column_stack([TWO_CLASSES, THREE_CLASSES == 1, X[:, 1] > 0.5]).astype(int)


def assert_certified(model, rows, y, weights=None):
    own, checked = model.certificate_, verify(model, rows, y, weights)
    assert own.converged
    assert checked.converged
    assert checked.objective == pytest.approx(own.objective, rel=1e-8, abs=1e-9)
    assert checked.duality_gap == pytest.approx(own.duality_gap, abs=1e-8 * abs(own.objective) + 1e-9)


@each_of(EXACT)
@each_shape
def test_the_default_fit_is_optimal(case, rows):
    case = sized(case, rows)
    assert_certified(case.fit(rows), rows, case.y)


@each_of({key: SUPERVISED[key] for key in ("squared-2", "hinge-2", "l1-2", "crammer-singer-3", "tube")})
@pytest.mark.parametrize("intercept", INTERCEPTS[1:], ids=str)
@pytest.mark.parametrize("shape", ["wide", "text"])
def test_wide_fits_are_optimal_without_a_free_intercept(case, intercept, shape):
    rows = SHAPES[shape]
    case, weights = sized(case, rows), np.resize(WEIGHTS, rows.shape[0])
    assert_certified(case.fit(rows, weights, **intercept), rows, case.y, weights)


def test_an_l1_model_of_thousands_of_columns_is_optimal():
    rows = SHAPES["counts"]
    case = sized(SUPERVISED["l1-2"], rows)
    model = case.fit(rows)
    assert np.count_nonzero(model.coef_) > 1000
    assert_certified(model, rows, case.y)


def test_l1_towards_a_hard_margin_is_optimal():
    rows = np.random.default_rng(0).normal(size=(100, 150))
    case, weights = sized(SUPERVISED["l1-2"], rows), np.geomspace(1e-3, 1e3, 100)
    assert_certified(case.fit(rows, weights, C=100), rows, case.y, weights)


@dense_and_sparse
@pytest.mark.parametrize("intercept", INTERCEPTS, ids=str)
def test_l1_at_a_huge_c_is_certified_on_separable_rows(intercept, form):
    rows = form(np.random.default_rng(0).normal(size=(40, 60)))
    case = sized(SUPERVISED["l1-2"], rows)
    assert_certified(case.fit(rows, C=1e10, **intercept), rows, case.y)


def test_the_hinge_at_a_tiny_c_needs_few_passes_for_a_rare_class():
    rows = SHAPES["text"]
    y = np.arange(rows.shape[0]) % 20 == 0
    model = LinearSVC(loss="hinge", C=1e-4).fit(rows, y)
    assert_certified(model, rows, y)
    assert model.n_iter_ < 40


@each_of(EXACT)
def test_empty_columns_get_no_weight_and_change_no_other(case):
    rows = SHAPES["text"]
    spread = sparse.csr_array((rows.data, 50 * rows.indices, rows.indptr), (rows.shape[0], 50 * rows.shape[1]))
    case = sized(case, rows)
    model = case.fit(spread, warm_start=True)
    assert_certified(model, spread, case.y)
    assert np.count_nonzero(model.coef_) == np.count_nonzero(model.coef_[..., ::50])
    assert model.certificate_.objective == pytest.approx(case.fit(rows).certificate_.objective, rel=2e-6)
    assert model.n_iter_ > model.fit(spread, case.y).n_iter_


@pytest.mark.parametrize("seed", range(8))
def test_a_tiny_c_with_very_uneven_weights_is_optimal(seed):
    random = np.random.default_rng(seed)
    y, weights = np.arange(60) < 2 + seed, 10 ** random.uniform(-3, 3, 60)
    assert_certified(LinearSVC(loss="hinge", C=1e-8).fit(X, y, weights), X, y, weights)


def test_crammer_and_singer_s_problem_on_correlated_columns_is_optimal():
    random = np.random.default_rng(0)
    rows = random.normal(size=(200, 5)) @ random.normal(size=(5, 150)) + 0.3 * random.normal(size=(200, 150))
    y = random.integers(6, size=200)
    assert_certified(LinearSVC(multi_class="crammer_singer").fit(rows, y), rows, y)


@pytest.mark.parametrize("seed", range(4))
def test_newton_s_method_recovers_from_sweeps_that_ended_in_rounding(seed):
    rows = 100 * np.random.default_rng(seed).normal(size=(75, 200))[np.arange(150) % 75]
    y = np.arange(150) % 3
    assert_certified(LinearSVC(multi_class="crammer_singer").fit(rows, y), rows, y)


def test_crammer_and_singer_s_problem_on_many_small_classes_is_optimal():
    random, y = np.random.default_rng(0), np.arange(200) % 40
    rows = random.normal(size=(200, 10)) + random.normal(size=(40, 10))[y]
    assert_certified(LinearSVC(multi_class="crammer_singer").fit(rows, y), rows, y)


@pytest.mark.parametrize("rows", [X, SHAPES["wide"][:, :150]], ids=["overlapping", "separable"])
def test_crammer_and_singer_s_problem_is_solved_at_a_huge_c(rows):
    case = sized(SUPERVISED["crammer-singer-3"], rows)
    assert_certified(case.fit(rows, C=1e10), rows, case.y)


@settings(max_examples=120, deadline=None, derandomize=True, database=None)
@given(
    key=st.sampled_from(list(SUPERVISED)),
    count=st.integers(6, 50),
    width=st.integers(1, 12),
    log_c=st.integers(-6, 3),
    intercept=st.sampled_from(INTERCEPTS),
    ties=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_any_small_problem_is_solved(key, count, width, log_c, intercept, ties, seed):
    random = np.random.default_rng(seed)
    rows = random.normal(size=(count, width))
    rows = (rows.round() if ties else rows) * 10 ** random.uniform(-2, 2, width)
    case, weights = sized(SUPERVISED[key], rows, seed), 10 ** random.uniform(-1, 1, count)
    assert_certified(case.fit(rows, weights, C=10.0**log_c, **intercept), rows, case.y, weights)


@each_of(SUPERVISED)
@pytest.mark.parametrize("intercept", INTERCEPTS[1:], ids=str)
def test_without_a_free_intercept_the_model_is_liblinear_s(case, intercept):
    peer = case.of(svm).fit(tol=1e-8, max_iter=10**6, random_state=0, **intercept)
    model = case.fit(**intercept)
    assert_allclose(outputs(model, NEW_ROWS), outputs(peer, NEW_ROWS), atol=2e-4)
    assert model.coef_.shape == peer.coef_.shape
    assert model.certificate_.objective == pytest.approx(verify(peer, X, case.y).objective, rel=1e-5)


@pytest.mark.parametrize(
    ("model", "peer", "y"),
    [
        (LinearSVC(loss="hinge", class_weight={0: 2}), svm.SVC(class_weight={0: 2}), TWO_CLASSES.astype(int)),
        (LinearSVR(epsilon=0.1), svm.SVR(), NOISY_TARGETS),
        (LinearOneClassSVM(nu=0.3), svm.OneClassSVM(nu=0.3), None),
    ],
    ids=["SVC", "SVR", "one-class"],
)
def test_with_a_free_intercept_the_model_is_libsvm_s(model, peer, y):
    peer.set_params(kernel="linear", tol=1e-7).fit(X + 2, y, WEIGHTS)
    model.fit(X + 2, y, WEIGHTS)
    assert_allclose(outputs(model, NEW_ROWS), outputs(peer, NEW_ROWS), rtol=1e-4, atol=1e-3)


def test_the_squared_hinge_agrees_with_a_general_optimiser():
    signs = 2.0 * TWO_CLASSES - 1

    def objective(v):
        return v[:3] @ v[:3] / 2 + 3 * WEIGHTS @ np.maximum(1 - signs * (X @ v[:3] + v[3]), 0) ** 2

    best, model = minimize(objective, np.zeros(4)), LinearSVC(C=3).fit(X, TWO_CLASSES, WEIGHTS)
    assert_allclose([*model.coef_[0], *model.intercept_], best.x, atol=1e-5)
    assert model.certificate_.objective == pytest.approx(best.fun, rel=1e-9)


def test_an_intercept_that_is_not_unique_is_the_middle_of_its_range():
    rows, y = np.array([[0.0], [1.0], [2.0], [5.0]]), [0, 0, 1, 1]
    peer = svm.SVC(kernel="linear", C=0.01).fit(rows, y)
    assert LinearSVC(loss="hinge", C=0.01).fit(rows, y).intercept_ == pytest.approx(peer.intercept_)


@pytest.mark.parametrize("params", [{"loss": "hinge"}, {}, {"multi_class": "crammer_singer"}], ids=str)
def test_a_huge_c_gives_the_hard_margin(params):
    model = LinearSVC(C=1e10, **params).fit([[0, 0], [0, 1], [4, 0], [5, 1]], [0, 0, 1, 1])
    assert model.margin_width_ == pytest.approx(4)
    assert_allclose(model.distance([[2, 7], [5, 0]]), [0, 3], atol=1e-6)


@each_of(EXACT)
@pytest.mark.parametrize("shape", ["tall", "text"])
def test_a_fit_cut_short_warns_and_its_gap_is_still_true(case, shape):
    rows = SHAPES[shape]
    case = sized(case, rows)
    with pytest.warns(ConvergenceWarning, match="max_iter=1"):
        model = case.fit(rows, max_iter=1, tol=1e-9)
    early, best = model.certificate_, case.fit(rows).certificate_
    assert model.n_iter_ == 1
    assert early.objective - early.duality_gap <= best.objective
    assert verify(model, rows, case.y).duality_gap == pytest.approx(early.duality_gap, rel=1e-3)


@each_of(EXACT)
@pytest.mark.parametrize("shape", ["tall", "text"])
def test_a_warm_start_reaches_the_same_optimum_and_saves_work(case, shape):
    rows = SHAPES[shape]
    case = sized(case, rows)
    change = {"nu": 0.35} if case.y is None else {"C": 1.5}
    model = case.on(slice(-100)).fit(rows[:-100], warm_start=True).set_params(**change).fit(rows, case.y)
    assert_certified(model, rows, case.y)
    cold = case.fit(rows, **change)
    assert model.certificate_.objective == pytest.approx(cold.certificate_.objective, rel=3e-6)
    assert model.fit(rows, case.y).n_iter_ < cold.n_iter_


def test_a_warm_start_on_other_columns_or_classes_starts_afresh():
    model = LinearSVC(warm_start=True).fit(X, TWO_CLASSES)
    for rows, y in [(X, THREE_CLASSES), (X[:, :2], THREE_CLASSES)]:
        assert_array_equal(model.fit(rows, y).coef_, LinearSVC().fit(rows, y).coef_)


@pytest.mark.parametrize("params", [{}, {"loss": "hinge", "class_weight": "balanced"}, {"penalty": "l1"}], ids=str)
def test_each_label_of_an_indicator_matrix_is_its_own_problem(params):
    model = LinearSVC(**params).fit(X, LABEL_SETS, WEIGHTS)
    apart = [LinearSVC(**params).fit(X, column, WEIGHTS) for column in LABEL_SETS.T]
    assert_allclose(model.coef_, np.vstack([one.coef_ for one in apart]), atol=1e-9)
    assert_array_equal(model.predict(NEW_ROWS), np.column_stack([one.predict(NEW_ROWS) for one in apart]))
    assert_certified(model, X, LABEL_SETS, WEIGHTS)


def test_a_label_that_never_occurs_is_never_predicted():
    y = np.column_stack([TWO_CLASSES, np.zeros(len(X), int)])
    assert not LinearSVC().fit(X, y).predict(100 * NEW_ROWS)[:, 1].any()


def test_each_column_of_a_target_is_its_own_problem():
    y = np.column_stack([NOISY_TARGETS, 5 - 2 * X[:, 0] ** 2, np.full(len(X), 7.0)])
    model = LinearSVR().fit(X, y)
    assert_allclose(model.predict(NEW_ROWS), np.column_stack([LinearSVR().fit(X, t).predict(NEW_ROWS) for t in y.T]))
    assert_certified(model, X, y)


@dense_and_sparse
@pytest.mark.parametrize("key", ["l1-2", "l1-3", "tube"])
def test_sparsify_changes_no_answer(key, form):
    model = EXACT[key].fit(C=0.03)
    values, width = outputs(model, form(NEW_ROWS)), model.margin_width_
    assert sparse.issparse(model.sparsify().coef_)
    assert_allclose(outputs(model, form(NEW_ROWS)), values)
    assert_allclose(model.margin_width_, width)
    assert verify(model, X, EXACT[key].y).converged


@dense_and_sparse
@pytest.mark.parametrize("y", [TWO_CLASSES, THREE_CLASSES, LABEL_SETS], ids=["two", "three", "sets"])
@pytest.mark.parametrize("intercept", INTERCEPTS, ids=str)
def test_l1_min_c_is_where_the_first_weight_appears(y, intercept, form):
    rows, options = form(X + 1), {**intercept, "class_weight": {0: 2, 1: 1}}
    least = l1_min_c(rows, y, sample_weight=WEIGHTS, **options)
    below, above = (LinearSVC("l1", C=f * least, **options).fit(rows, y, WEIGHTS) for f in (0.999, 1.001))
    assert not below.coef_.any()
    assert above.coef_.any() or ("intercept_scaling" in intercept and above.intercept_.any())


@pytest.mark.parametrize("loss", ["squared_hinge", "log"])
def test_l1_min_c_with_a_penalised_intercept_is_scikit_learn_s(loss):
    options = {"loss": loss, "intercept_scaling": 10.0}
    assert l1_min_c(X, THREE_CLASSES, **options) == pytest.approx(svm.l1_min_c(X, THREE_CLASSES, **options))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: LinearSVC("l1", "hinge").fit(X, TWO_CLASSES), "Use loss='squared_hinge'"),
        (lambda: LinearSVC(multi_class="crammer_singer").fit(X, LABEL_SETS), "multi_class='ovr'"),
        (lambda: LinearSVC(C=np.inf).fit(X, TWO_CLASSES), "'C' parameter"),
        (lambda: LinearSVR(epsilon=-1).fit(X, NOISY_TARGETS), "'epsilon' parameter"),
        (lambda: l1_min_c(np.ones((4, 2)), [0, 1, 0, 1]), "no column is correlated"),
        (lambda: l1_min_c(X, TWO_CLASSES, loss="hinge"), "loss must be"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@each_of(EXACT)
def test_data_that_overflows_is_an_error_that_leaves_the_last_model(case):
    model = case.fit(X + 2)
    coef = model.coef_
    with pytest.raises(ValueError, match="overflows float64"):
        model.fit(1e200 * X, case.y)
    assert model.coef_ is coef


def test_one_class_warns_when_the_rows_surround_the_origin():
    with pytest.warns(UserWarning, match="surround the origin"):
        LinearOneClassSVM().fit(X)


def test_verbose_shows_a_bar(capsys):
    LinearSVC(verbose=True).fit(X, THREE_CLASSES)
    assert "100%" in capsys.readouterr().err
