"""Inputs on which other linear SVMs go wrong in silence, never end, or refuse."""

import _thread
import threading
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import svm
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import threadpool_info

from margrave import LinearOneClassSVM, LinearSVC, LinearSVR, StreamingSVR, verify
from tests.cases import COUNTS, NEW_ROWS, TARGETS, THREE_CLASSES, TWO_CLASSES, X, dense_and_sparse
from tests.linear_cases import EXACT, SHAPES, STREAMING, SUPERVISED, documents, each_of, outputs, sized

EVERY = {**EXACT, **STREAMING}
ROWS = X + 2  # To one side of the origin, as the one-class model needs.


@each_of({**SUPERVISED, **STREAMING})
@dense_and_sparse
@pytest.mark.parametrize("offset", [1e4, 1e8])
def test_moving_every_row_moves_only_the_intercept(case, form, offset):
    moved = outputs(case.fit(form(X + offset)), form(NEW_ROWS + offset))
    assert_allclose(moved, outputs(case.fit(), NEW_ROWS), atol=1e-5)


@each_of(SUPERVISED)
def test_float32_rows_far_from_zero_keep_their_digits(case):
    rows = (X + 1e4).astype(np.float32)
    assert_allclose(case.fit(rows).coef_, case.fit(rows.astype(float) - 1e4).coef_, atol=1e-7)


@dense_and_sparse
@pytest.mark.parametrize("kind", [LinearSVR, StreamingSVR])
@pytest.mark.parametrize("loss", ["epsilon_insensitive", "squared_epsilon_insensitive"])
def test_a_large_intercept_is_found(kind, loss, form):
    assert kind(loss=loss).fit(form(X), TARGETS + 1000).intercept_ == pytest.approx(1000, abs=0.1)


@dense_and_sparse
def test_the_hinge_on_unscaled_columns_reaches_its_optimum(form):
    model = LinearSVC(loss="hinge").fit(form(X * [1, 100, 0.1]), TWO_CLASSES)
    assert model.certificate_.objective == pytest.approx(20.7, abs=0.1)


@each_of(EXACT)
@dense_and_sparse
@pytest.mark.parametrize("scale", [1e4, 1e-4, np.array([1, 100, 0.1]), np.array([1e4, 1e-3, 1])], ids=str)
def test_unscaled_columns_converge(case, form, scale):
    rows = form(ROWS * scale)
    assert verify(case.fit(rows), rows, case.y).converged


@each_of(EXACT)
def test_a_tolerance_beyond_float64_ends_at_the_optimum(case):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        model = case.fit(ROWS, tol=1e-18)
    assert model.certificate_.kkt_violation < 1e-9
    assert ["float64" in str(warning.message) for warning in caught] == [True] * (not model.certificate_.converged)


@each_of(EXACT)
@dense_and_sparse
def test_whole_weights_repeat_rows_and_zero_leaves_them_out(case, form):
    counts = COUNTS - 1
    rows = np.where(counts[:, None], ROWS, 1e12)
    params = {"class_weight": "balanced"} if case.name == "LinearSVC" else {}
    weighted, repeats = case.fit(form(rows), counts, **params), np.arange(len(X)).repeat(counts)
    repeated = case.on(repeats).fit(form(rows[repeats]), **params)
    assert_allclose(outputs(weighted, NEW_ROWS), outputs(repeated, NEW_ROWS), atol=1e-7)
    assert not weighted.dual_coef_[:, counts == 0].nnz


@each_of({key: case for key, case in EXACT.items() if key.endswith("-3")})
def test_a_class_of_no_weight_is_left_out(case):
    kept = THREE_CLASSES != 0
    model = case.fit(X, 1.0 * kept)
    assert model.classes_.tolist() == [1, 2]
    assert_allclose(model.coef_, case.on(kept).fit(X[kept]).coef_)
    assert verify(model, X, case.y, 1.0 * kept).converged


@each_of(EVERY)
@pytest.mark.parametrize("bad", [np.nan, np.inf, -1.0])
def test_a_bad_weight_is_an_error(case, bad):
    with pytest.raises(ValueError, match=r"sample_weight\[59\]"):
        case.fit(ROWS, np.append(np.ones(59), bad))


@pytest.mark.parametrize(("bad", "message"), [(np.nan, "NaN"), (-np.inf, "infinity")])
@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, np.float32])
@pytest.mark.parametrize("weight", [1e-300, 0.0])
def test_one_gap_in_a_large_table_is_an_error_however_little_its_column_counts(weight, form, bad, message):
    model, rows = LinearSVC().fit(X, THREE_CLASSES), np.tile(X, (1000, 1))
    model.coef_[:, 1], rows[-7, 1] = weight, bad
    with pytest.raises(ValueError, match=message):
        model.predict(form(rows))


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("part", [np.s_[:50_000, :3], np.s_[::2, 1:4], np.s_[::-1, :3], np.s_[:9, ::2]])
def test_a_slice_is_predicted_and_checked_as_its_copy_is(order, part):
    model = LinearSVC().fit(X, THREE_CLASSES)
    rows = np.asarray(np.random.default_rng(0).normal(size=(100_000, 6)), order=order)[part]
    np.testing.assert_allclose(model.decision_function(rows), rows.copy() @ model.coef_.T + model.intercept_)
    rows[-1, 1] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        model.predict(rows)


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1, 1e4), (1e-30, 0), (1e30, 0)])
def test_float32_rows_get_the_classes_that_float64_gives(scale, offset):
    random, model = np.random.default_rng(0), LinearSVC().fit(X, THREE_CLASSES)
    model.coef_ = np.array([[1.0, 0.3, 0.1], [1.0, 0.3 + 1e-8, 0.1 - 1e-8], [-1.0, 2.0, 0.4]]) / scale
    model.intercept_ = -offset * model.coef_.sum(axis=1)
    rows = (scale * random.normal(size=(2000, 3)) + offset).astype(np.float32)
    assert_array_equal(model.predict(rows), model.predict(rows.astype(float)))
    assert len(set(model.predict(rows))) == 3


@each_of(EVERY)
def test_unsorted_and_repeated_sparse_entries_add_up_and_stay_untouched(case):
    halves = np.hstack([ROWS[:, ::-1], ROWS]).ravel() / 2
    messy = sparse.csr_matrix((halves, np.tile([2, 1, 0, 0, 1, 2], 60), np.arange(0, 361, 6)), X.shape)
    assert_array_equal(case.fit(messy).coef_, case.fit(sparse.csr_matrix(ROWS)).coef_)
    assert messy.nnz == 360


@each_of({key: EVERY[key] for key in ("squared-3", "hinge-2", "stream-2")})
def test_64_bit_indices_give_the_same_model(case):
    rows = SHAPES["text"]
    long, case = rows.copy(), sized(case, rows)
    long.indices, long.indptr = long.indices.astype(np.int64), long.indptr.astype(np.int64)
    assert_allclose(outputs(case.fit(long), long), outputs(case.fit(rows), rows), atol=1e-9)


@each_of({key: EVERY[key] for key in ("squared-2", "hinge-2", "stream-2")})
def test_float32_is_not_widened_as_a_whole(case):
    rows = np.random.default_rng(0).standard_normal((40_000, 120), np.float32)
    case = sized(case, rows)
    case.on(slice(5000)).fit(rows[:5000])  # Compiles.
    tracemalloc.start()
    case.fit(rows, n_jobs=1).predict(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows.nbytes / 2


@dense_and_sparse
@pytest.mark.parametrize("nu", [1e-6, 0.05, 0.5, 1.0])
def test_one_class_flags_at_most_nu_and_a_distant_row(nu, form):
    model = LinearOneClassSVM(nu=nu).fit(form(X + 4))
    assert nu - 4 / 60 <= np.mean(model.predict(form(X + 4)) == -1) <= nu
    assert model.predict(form(np.full((1, 3), -9.0))) == -1


def test_targets_inside_the_tube_give_a_model():
    model = LinearSVR(epsilon=100).fit(X, TARGETS)
    assert (model.certificate_.objective, model.dual_coef_.nnz, model.coef_.any()) == (0, 0, False)


@each_of({key: EVERY[key] for key in ("squared-3", "hinge-2", "l1-3", "crammer-singer-3", "stream-3")})
@pytest.mark.parametrize("rows", [np.random.default_rng(0).normal(size=(20_000, 40)), documents(2000, 3000)])
def test_fits_have_the_same_bits_on_any_threads_and_side_by_side(case, rows):
    case, blas = sized(case, rows), threadpool_info()
    with ThreadPoolExecutor(3) as pool:
        models = list(pool.map(lambda n_jobs: case.fit(rows, n_jobs=n_jobs, C=0.1), [1, 2, 5]))
    for model in models[1:]:
        assert_array_equal(model.coef_, models[0].coef_)
        assert_array_equal(model.intercept_, models[0].intercept_)
    assert threadpool_info() == blas


@pytest.mark.parametrize(
    "params",
    [{"loss": "hinge"}, {"penalty": "l1"}, {"multi_class": "crammer_singer"}],
    ids=["hinge", "l1", "crammer-singer"],
)
def test_ctrl_c_stops_a_long_fit_and_leaves_no_model(params):
    random = np.random.default_rng(0)
    rows, y = random.normal(size=(6000, 400)), random.integers(300, size=6000)
    model, timer = LinearSVC(C=100, **params), threading.Timer(0.3, _thread.interrupt_main)
    LinearSVC(**params).fit(X, THREE_CLASSES)  # Compiles.
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(rows, y)
    assert not hasattr(model, "classes_")


def words_and(column):
    """Sparse text with one more column, and labels that depend on both."""
    random = np.random.default_rng(0)
    words = sparse.random_array((len(column), 3000), density=0.004, rng=random, format="csr")
    scores = words @ random.normal(size=3000) + (column - column.mean()) / column.std()
    return sparse.hstack([words, column[:, None]], format="csr"), scores


@pytest.mark.parametrize("scale", [1e2, 1e6, 1e9, 1e18])
@pytest.mark.parametrize("offset", [0, 50])
@pytest.mark.parametrize(
    "model", [LinearSVC(), LinearSVC(loss="hinge"), LinearSVC(loss="hinge", intercept_scaling=1), LinearSVR()]
)
def test_an_unscaled_column_beside_words_is_certified_in_few_passes(model, offset, scale):
    rows, scores = words_and(scale * (offset + np.random.default_rng(1).normal(size=120)))
    y = scores if isinstance(model, LinearSVR) else scores > 0
    assert verify(model.fit(rows, y), rows, y).converged
    assert model.n_iter_ < 400


def test_the_size_of_a_huge_column_leaves_the_decisions_as_they_are():
    column = np.random.default_rng(1).lognormal(size=120)
    (large, scores), (huge, _) = words_and(1e4 * column), words_and(1e15 * column)
    first, second = (LinearSVC().fit(rows, scores > 0).decision_function(rows) for rows in (large, huge))
    assert_allclose(first, second, atol=2e-3)


def test_verify_rejects_dual_coefficients_that_do_not_balance_a_huge_column():
    rows, scores = words_and(1e9 * np.random.default_rng(1).normal(size=120))
    model = LinearSVC(intercept_scaling=1).fit(rows, scores > 0)
    model.dual_coef_.data[0] *= 1 + 1e-8
    assert not verify(model, rows, scores > 0).converged


@pytest.mark.parametrize("seed", range(8))
def test_one_class_is_certified_beside_an_unscaled_column(seed):
    random = np.random.default_rng(seed)
    rows, _ = words_and(100 * random.lognormal(size=400) * (random.random(400) < 0.7))
    model = LinearOneClassSVM().fit(rows)
    assert verify(model, rows).converged
    assert (model.predict(rows) < 0).mean() <= 0.5


def test_a_certificate_at_a_huge_cost_does_not_rest_on_lucky_rounding():
    for seed in range(60):
        rows = np.random.default_rng(seed).normal(size=(30, 4)).astype(np.float32)
        y = np.arange(30) == rows[:, 0].argmax()
        assert verify(LinearSVC(loss="hinge", C=1e12).fit(rows, y), rows, y).converged


def test_crammer_singer_on_distant_rows_with_a_penalised_intercept_takes_few_steps():
    random = np.random.default_rng(0)
    rows = random.normal(size=(300, 100)) * (random.random((300, 100)) < 0.1)
    y = (rows @ random.normal(size=100)).argsort().argsort() // 50
    model = LinearSVC(C=100, intercept_scaling=1, multi_class="crammer_singer", max_iter=200).fit(rows + 50, y)
    assert verify(model, rows + 50, y).converged


@dense_and_sparse
@pytest.mark.parametrize("first", [True, False])
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_huge_entries_beyond_the_margin_excuse_no_wrong_weight(loss, first, form):
    random = np.random.default_rng(0)
    plain = random.normal(size=(120, 4))
    y = plain[:, 0] + plain[:, 1] + random.normal(size=120) > 0
    rows, labels = np.r_[plain, plain[:5] + 1e15 * np.eye(4)[1]], np.r_[y, [True] * 5]
    rows, labels = (rows[::-1], labels[::-1]) if first else (rows, labels)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = LinearSVC(loss=loss).fit(form(rows), labels)
    if model.certificate_.converged or verify(model, form(rows), labels).converged:
        assert_allclose(model.coef_, LinearSVC(loss=loss).fit(plain, y).coef_, atol=0.01)


@pytest.mark.parametrize("code", [1e12, 1e30, 1e37])
def test_verify_rejects_a_model_that_ignores_a_column_for_a_huge_code_in_it(code):
    random = np.random.default_rng(0)
    plain = random.normal(size=(120, 3))
    y = plain[:, 0] + 2 * plain[:, 1] + random.normal(size=120) > 0
    model = LinearSVC().fit(plain * [1, 0, 1], y)
    model.coef_[0, 1] = 20 / code
    model.dual_coef_ = sparse.hstack([model.dual_coef_, np.full((1, 5), 1 / code)], format="csr")
    assert not verify(model, np.r_[plain, plain[:5] + code * np.eye(3)[1]], np.r_[y, [True] * 5]).converged


def with_time(name):
    """A table with a huge column, the same with that column at a size that is merely unpenalised, and a score."""
    random = np.random.default_rng(0)
    plain, (time, other) = random.normal(size=(150, 3)), random.random((2, 150)).round(6)
    start, gaps = 1.6e18 + 3e16 * time, other > 0.3
    huge, moderate = {
        "nanoseconds": (start, time),
        "spread": (1e15 * (time - 0.5), time),
        "start and end": (np.c_[start, start + 1e14 * other], np.c_[time, other]),
        "gaps": (start * gaps, start * gaps / 1e18),
    }[name]
    return np.c_[huge, plain], np.c_[1e7 * moderate, plain], plain[:, 0] + 2 * time + random.normal(size=150)


def targets_for(case, score):
    return score if case.y.dtype.kind == "f" else score.argsort().argsort() * len(set(case.y)) // len(score)


@each_of({key: SUPERVISED[key] for key in ("squared-2", "hinge-2", "l1-2", "crammer-singer-3", "tube")})
@dense_and_sparse
@pytest.mark.parametrize("name", ["nanoseconds", "spread", "start and end", "gaps"])
def test_every_model_reaches_its_optimum_beside_a_timestamp(case, form, name):
    rows, moderate, score = with_time(name)
    y, model = targets_for(case, score), case.fit()
    reference = model.fit(moderate, y).certificate_.objective
    assert verify(model.fit(form(rows), y), form(rows), y).converged
    assert model.certificate_.objective == pytest.approx(reference, rel=3e-6)
    assert verify(model.set_params(intercept_scaling=1).fit(form(rows), y), form(rows), y).converged


@each_of({key: SUPERVISED[key] for key in ("squared-2", "hinge-2", "l1-2", "crammer-singer-3")})
def test_a_huge_code_in_a_few_rows_of_one_class_leaves_the_column_its_weight(case):
    random = np.random.default_rng(0)
    rows = random.normal(size=(200, 4))
    y = targets_for(case, rows[:, 0] + rows[:, 1] + random.normal(size=200))
    coded = (y == y.max()) & (random.random(200) < 0.1)
    rows[coded, 0] = 999_999_999
    model = case.fit().fit(rows, y)
    assert verify(model, rows, y).converged
    assert_allclose(model.coef_, case.fit().fit(rows[~coded], y[~coded]).coef_, atol=0.01)


def test_crammer_singer_reaches_its_optimum_on_words_beside_a_timestamp():
    rows, score = words_and(1.6e18 + 3e16 * np.random.default_rng(1).random(120))
    y = score.argsort().argsort() // 40
    assert verify(LinearSVC(multi_class="crammer_singer").fit(rows, y), rows, y).converged


@dense_and_sparse
def test_one_class_beside_a_timestamp_flags_the_earliest_rows(form):
    rows = with_time("nanoseconds")[0]
    model = LinearOneClassSVM(nu=0.21).fit(form(rows))
    assert verify(model, form(rows)).converged
    assert_array_equal(model.predict(form(rows)) < 0, rows[:, 0].argsort().argsort() < 31)


@dense_and_sparse
def test_one_class_takes_rows_with_a_huge_code_for_normal_ones(form):
    huge, moderate = (
        np.where((np.arange(60) % 20 == 0)[:, None] & [True, False, False], code, ROWS) for code in (1e9, 99)
    )
    model = LinearOneClassSVM().fit(form(huge))
    assert verify(model, form(huge)).converged
    assert_allclose(model.coef_, LinearOneClassSVM().fit(moderate).coef_, rtol=1e-3)


def test_one_class_learns_from_the_other_columns_if_a_huge_one_surrounds_the_origin():
    column = np.random.default_rng(0).normal(size=60)
    huge, moderate = (LinearOneClassSVM().fit(np.c_[size * column, ROWS]) for size in (1e15, 1e3))
    assert_allclose(huge.coef_[0, 1:], moderate.coef_[0, 1:], rtol=1e-3)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("params", [{}, {"loss": "hinge"}, {"multi_class": "crammer_singer"}], ids=str)
def test_a_fit_cut_short_predicts_as_well_as_liblinear_s(params):
    rows, y = load_digits(return_X_y=True)
    ours, theirs = (
        kind(max_iter=5, random_state=0, **params).fit(rows[:600:2], y[:600:2]) for kind in (LinearSVC, svm.LinearSVC)
    )
    assert ours.score(rows[1:600:2], y[1:600:2]) > theirs.score(rows[1:600:2], y[1:600:2]) - 0.02
