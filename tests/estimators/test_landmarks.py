"""`n_landmarks`: the fit is the exact SVM of an approximate kernel, and works wherever an exact one does."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV

from margrave import SVC, SVR, NuSVC, OneClassSVM, SVMSearchCV, verify
from tests.cases import CASES, IN_LIBSVM, NEW_ROWS, X, dense, each, gram, larger, values
from tests.memory import with_peak_memory

CASE, ROWS = larger(CASES["SVC-2"], 4000, 5)


def assert_certified(model, rows, y, weights=None):
    checked = verify(model, rows, y, weights)
    assert model.certificate_.converged
    assert checked.converged
    assert checked.objective == pytest.approx(model.certificate_.objective, rel=1e-6)
    assert checked.landmarks == model.certificate_.landmarks == len(model.support_) <= model.n_landmarks


@each(IN_LIBSVM)
def test_the_model_is_libsvm_s_on_the_nystrom_kernel(case):
    case, rows = larger(case, 2100)
    model = case.fit(rows, gamma=0.3, n_landmarks=25, tol=1e-6)
    landmarks = model.support_vectors_

    def approximate(left):
        inner = gram("rbf", landmarks, landmarks, gamma=0.3)
        return gram("rbf", left, landmarks, gamma=0.3) @ np.linalg.solve(inner, gram("rbf", landmarks, rows, gamma=0.3))

    peer = case.of(svm).fit(approximate(rows), kernel="precomputed", tol=1e-6)
    np.testing.assert_allclose(values(model, NEW_ROWS), values(peer, approximate(NEW_ROWS)), atol=5e-3)


@each()
def test_many_weighted_rows_are_certified(case):
    case, rows = larger(case, 7000)
    rows[-500:] = rows[0]
    weights = np.random.default_rng(0).integers(0, 4, len(rows))
    model = case.fit(rows, weights, n_landmarks=30, **{"nu": 0.55} if case.name == "NuSVC" else {})
    assert_certified(model, rows, case.y, weights)
    assert weights[model.support_].all()
    np.testing.assert_array_equal(model.support_vectors_, rows[model.support_])


@each()
def test_as_many_landmarks_as_rows_give_the_exact_model(case):
    model, exact = case.fit(n_landmarks=1000), case.fit()
    np.testing.assert_allclose(values(model, NEW_ROWS), values(exact, NEW_ROWS), atol=1e-4)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, np.float32])
@pytest.mark.parametrize(
    "kernel", ["linear", "poly", "rbf", "sigmoid", "laplacian", "chi2", "cosine", "exponential", "tanimoto"]
)
def test_every_kernel_on_every_form_of_rows(kernel, form):
    rows, y = form(np.maximum(ROWS[:1200] + 0.5, 0)), CASE.y[:1200]
    model = SVC(kernel=kernel, n_landmarks=30, gamma=0.1, coef0=0.1).fit(rows, y)
    assert_certified(model, rows, y)
    assert model.score(rows, y) > 0.8
    sums = gram(kernel, dense(rows).astype(float), dense(model.support_vectors_).astype(float), gamma=0.1, coef0=0.1)
    np.testing.assert_allclose(
        model.decision_function(rows), sums @ dense(model.dual_coef_)[0] + model.intercept_, atol=1e-6
    )


def test_a_kernel_of_the_user_s_own_gives_the_same_model():
    rows, y = ROWS[:700], CASE.y[:700]
    expected = SVC(gamma=0.2, n_landmarks=20).fit(rows, y).decision_function(rows)
    matrix = gram("rbf", rows, rows, gamma=0.2)
    stored = SVC(kernel="precomputed", n_landmarks=20).fit(matrix, y)
    called = SVC(kernel=lambda a, b: gram("rbf", a, b, gamma=0.2), n_landmarks=20).fit(rows, y)
    np.testing.assert_allclose(stored.decision_function(matrix), expected, atol=1e-2)
    np.testing.assert_allclose(called.decision_function(rows), expected, atol=1e-2)


def test_the_certificate_says_that_the_problem_is_approximate():
    model = CASE.fit(ROWS, n_landmarks=20)
    assert str(model.certificate_).startswith("optimal for the approximate problem on 20 landmarks")
    model.set_params(n_landmarks=None).fit(X, CASES["SVC-2"].y)
    assert "approximate" not in str(model.certificate_)
    assert verify(model, X, CASES["SVC-2"].y).converged


@pytest.mark.parametrize("name", ["dual_coef_", "row_coef_", "intercept_"])
def test_verify_notices_a_changed_model(name):
    model = CASE.fit(ROWS, n_landmarks=20)
    setattr(model, name, getattr(model, name) * 0.9 + (0.1 if name == "intercept_" else 0))
    assert not verify(model, ROWS, CASE.y).converged


def test_fits_repeat_on_any_number_of_threads():
    first, second = (CASE.fit(ROWS, n_landmarks=60, n_jobs=threads) for threads in (1, 3))
    np.testing.assert_array_equal(first.dual_coef_, second.dual_coef_)


@pytest.mark.parametrize("kind", [SVC, SVR, OneClassSVM])
def test_mapped_rows_are_not_copied_and_their_features_are_not_held(kind, tmp_path):
    np.save(tmp_path / "rows.npy", np.random.default_rng(0).standard_normal((30_000, 400), np.float32))
    rows = np.load(tmp_path / "rows.npy", mmap_mode="r")
    y = rows[:, :100].sum(axis=1) > 0
    kind(n_landmarks=20).fit(rows[:3000], y[:3000])
    model, peak = with_peak_memory(lambda: kind(n_landmarks=200, cache_size=16).fit(rows, y))
    assert model.certificate_.converged
    assert peak < 4 * rows.size  # The rows in float32, or their features in float64


def test_a_regression_takes_few_bytes_a_row():
    rows = np.random.default_rng(0).normal(size=(40_000, 3))
    y = np.sin(rows[:, 0]) + rows[:, 2] / 2
    SVR(n_landmarks=5).fit(rows[:3000, :2], y[:3000])
    peak = with_peak_memory(lambda: SVR(n_landmarks=5, cache_size=1).fit(rows[:, :2], y))[1]
    assert peak < 480 * len(y)


def test_several_labels_and_several_targets():
    labels, targets = ROWS[:1500, :3] > 0.5, ROWS[:1500, :2] ** 2
    assert_certified(SVC(n_landmarks=20, class_weight="balanced").fit(ROWS[:1500], labels), ROWS[:1500], labels)
    assert_certified(SVR(n_landmarks=20, quantile=0.8).fit(ROWS[:1500], targets), ROWS[:1500], targets)


@pytest.mark.parametrize("kind", [SVC, NuSVC])
def test_probabilities_are_as_good_as_the_exact_model_s(kind):
    models = (kind(probability=True, n_landmarks=count).fit(ROWS[:2000], CASE.y[:2000]) for count in (80, None))
    ours, exact = (log_loss(CASE.y[2000:], model.predict_proba(ROWS[2000:])) for model in models)
    assert ours == pytest.approx(exact, abs=0.015)


@pytest.mark.parametrize("count", [300, 7000])
def test_a_search_scores_as_separate_fits_do(count):
    case, rows = larger(CASES["SVC-3"], count)
    grid = {"C": [0.1, 1, 10], "n_landmarks": [10, 30]}
    ours, peer = (kind(SVC(), grid, cv=2).fit(rows, case.y) for kind in (SVMSearchCV, GridSearchCV))
    np.testing.assert_allclose(ours.cv_results_["mean_test_score"], peer.cv_results_["mean_test_score"], atol=4e-3)


def test_labels_lead_landmarks_to_where_they_are_needed():
    rows = np.random.default_rng(0).uniform(-10, 10, (8000, 2))
    y = np.hypot(*(rows - 5).T) < 1.5  # Landmarks spread by chance would be too far apart to find this spot.
    assert SVC(gamma=1, C=10, n_landmarks=8).fit(rows, y).predict(rows[y]).mean() > 0.8


def test_rows_that_chose_the_landmarks_do_not_vouch_for_them():
    random = np.random.default_rng(0)
    rows, y = random.normal(size=(4000, 30)), random.integers(2, size=4000)
    model = SVC(n_landmarks=100, probability=True).fit(rows, y)
    assert model.predict_proba(rows)[:, 1].std() < 0.025


def test_at_most_nu_of_the_rows_are_outliers():
    flagged = np.mean(OneClassSVM(nu=0.05, n_landmarks=50).fit(ROWS).predict(ROWS) == -1)
    assert 0.04 < flagged <= 0.05


def test_a_nu_that_leaves_no_margin_is_refused():
    with pytest.raises(ValueError, match="too small for the overlap"):
        NuSVC(nu=0.01, n_landmarks=10).fit(ROWS[:1000], CASE.y[:1000])


def test_rows_with_no_length_are_refused():
    with pytest.raises(ValueError, match="rows of zeros"):
        SVC(kernel="linear", n_landmarks=5).fit(np.zeros((4, 2)), [0, 1, 0, 1])
