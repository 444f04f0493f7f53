"""The linear kernel on huge columns, against the same table with those columns at a size that is merely unpenalised."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from margrave import SVC, SVDD, SVR, NuSVC, NuSVR, OneClassSVM, SVMSearchCV, load, save, verify
from margrave.arrays import dense

random = np.random.default_rng(0)
PLAIN = random.normal(size=(120, 4))
SCORE = PLAIN[:, 0] + 0.5 * PLAIN[:, 1] + 0.7 * random.normal(size=len(PLAIN))
LABELS, HUGE, MODERATE = SCORE > 0, PLAIN * [1, 1e9, 1, 1], PLAIN * [1, 1e3, 1, 1]
START = 1.7e9 + 1e8 * PLAIN[:, 2]
TABLES = {
    "1e7": (PLAIN * [1, 1e7, 1, 1], MODERATE),
    "1e9": (HUGE, MODERATE),
    "sparse": (sparse.csr_array(HUGE), MODERATE),
    "float32": (HUGE.astype(np.float32), MODERATE),
    "nanoseconds": (PLAIN * [1e9, 1e18, 1, 1] + [0, 5e18, 0, 0], PLAIN * [1e3, 1e3, 1, 1]),
    "all": (PLAIN * 1e9, PLAIN * 1e3),
    "start and end": (np.c_[PLAIN[:, 0], START + 1e3 * PLAIN[:, 1], START, PLAIN[:, 3]], PLAIN * [1, 1e3, 1e3, 1]),
    "twice": (np.c_[HUGE, HUGE[:, 1]] * [1, 1e3, 1, 1, 1e3], MODERATE),
}
TASKS = {
    "two": (SVC, LABELS),
    "three": (SVC, np.digitize(SCORE, [-0.5, 0.5])),
    "svr": (SVR, SCORE),
    "nu-svr": (NuSVR, SCORE),
}


def optimal(model, X, y):
    checked = verify(model, X, y)
    assert model.certificate_.objective == pytest.approx(checked.objective, rel=1e-6, abs=1e-6)
    return model.certificate_.converged and checked.converged


@pytest.mark.parametrize("table", TABLES)
@pytest.mark.parametrize("task", TASKS)
def test_the_optimum_is_reached(task, table):
    (kind, y), (X, moderate) = TASKS[task], TABLES[table]
    model, reference = kind(kernel="linear").fit(X, y), kind(kernel="linear").fit(moderate, y)
    assert optimal(model, X, y)
    assert model.certificate_.objective == pytest.approx(reference.certificate_.objective, rel=1e-5)
    np.testing.assert_allclose(model.predict(X).astype(float), reference.predict(moderate), atol=2e-3)


@pytest.mark.parametrize(("model", "y"), [(NuSVC(nu=0.7), LABELS), (OneClassSVM(), None), (SVR(), 1e5 * SCORE)])
@pytest.mark.parametrize("column", [1, 2])
def test_margins_and_targets_of_any_size_converge(model, y, column):
    X = PLAIN * np.where(np.arange(4) == column, 1e9, 1)
    assert optimal(model.set_params(kernel="linear").fit(X, y), X, y)


@pytest.mark.parametrize("C", [1e4, np.inf])
@pytest.mark.parametrize("table", ["1e9", "all"])
def test_separable_classes_get_the_widest_margin(table, C):
    (X, moderate), y = TABLES[table], PLAIN[:, 0] + PLAIN[:, 1] > 0
    model, reference = (SVC(kernel="linear", C=C).fit(rows, y) for rows in (X, moderate))
    assert optimal(model, X, y)
    np.testing.assert_allclose(model.decision_function(X), reference.decision_function(moderate), rtol=1e-3, atol=1e-3)


@pytest.mark.parametrize(("model", "y"), [*((kind(), y) for kind, y in TASKS.values()), (SVR(), 1e5 * SCORE)])
@pytest.mark.parametrize("rows", [slice(None, None, 50), slice(3, 4)], ids=["several", "one"])
def test_a_huge_code_for_a_missing_value_converges(model, y, rows):
    X = PLAIN.copy()
    X[rows, 1] = 999_999_999
    assert optimal(model.set_params(kernel="linear").fit(X, y), X, y)


def test_a_huge_column_whose_rows_lie_beyond_the_margin_converges():
    X = np.c_[PLAIN, np.where(LABELS & (PLAIN[:, 3] > -0.5), 1e12 * np.exp(PLAIN[:, 2]), 0)]
    assert optimal(SVC(kernel="linear").fit(X, LABELS), X, LABELS)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("code", [999_999_999, 1e11])
def test_a_huge_code_in_most_rows_leaves_the_others_their_weight(code, form):
    beyond = np.random.default_rng(1).normal(size=(200, 4))
    beyond[:, 1] = code
    X, y = form(np.r_[PLAIN, beyond]), np.r_[LABELS, np.ones(len(beyond), bool)]
    model = SVC(kernel="linear").fit(X, y)
    assert optimal(model, X, y)
    np.testing.assert_allclose(dense(model.coef_), SVC(kernel="linear").fit(PLAIN, LABELS).coef_, atol=1e-3)


def test_the_margin_is_as_wide_as_the_weights_say():
    model, reference = (SVC(kernel="linear").fit(X, LABELS) for X in TABLES["all"])
    assert model.margin_width_ == pytest.approx(1e6 * reference.margin_width_, rel=1e-4)


def test_many_huge_columns_on_classes_that_overlap_converge():
    X, y = 1e8 * np.random.default_rng(1).normal(size=(400, 70)), np.arange(400) % 2
    assert optimal(SVC(kernel="linear").fit(X, y), X, y)


def test_a_huge_column_beside_wide_sparse_ones_converges():
    words = sparse.random(len(HUGE), 3000, 0.003, random_state=0)
    X, moderate = (sparse.hstack([words, numbers], format="csr") for numbers in (HUGE, MODERATE))
    model = SVC(kernel="linear").fit(X, LABELS)
    assert optimal(model, X, LABELS)
    assert model.certificate_.objective == pytest.approx(
        SVC(kernel="linear").fit(moderate, LABELS).certificate_.objective
    )


def test_probabilities_searches_and_saved_models_use_the_weights(tmp_path):
    model, reference = (SVC(kernel="linear", probability=True, random_state=0).fit(X, LABELS) for X in (HUGE, MODERATE))
    save(model, tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert optimal(loaded, HUGE, LABELS)
    np.testing.assert_allclose(loaded.predict_proba(HUGE), reference.predict_proba(MODERATE), atol=0.01)
    searches = (SVMSearchCV(SVC(kernel="linear"), {"C": [0.1, 1]}, cv=3).fit(X, LABELS) for X in (HUGE, MODERATE))
    np.testing.assert_allclose(*(search.cv_results_["mean_test_score"] for search in searches))


def test_verify_does_not_take_weights_that_the_coefficients_deny():
    model = SVC(kernel="linear").fit(HUGE, LABELS)
    model.dual_coef_[0, [0, -1]] -= 1e-5 * np.sign(model.dual_coef_[0, [0, -1]])
    assert verify(model, HUGE, LABELS).kkt_violation > 1e6


def test_verify_does_not_let_a_far_row_excuse_a_wrong_weight():
    X, damping = PLAIN.copy(), np.array([1, 0.3, 1, 1])
    X[SCORE.argmax(), 1] = 1e11
    model = SVC(kernel="linear", C=0.05).fit(X * damping, LABELS)
    model = model.with_decision(replace(model.fitted_.decision, weights=model.coef_ * damping))
    model.support_vectors_ = X[model.support_]
    assert verify(model, X, LABELS).kkt_violation > 1


@pytest.mark.parametrize("X", [PLAIN, HUGE], ids=["plain", "huge"])
def test_verify_judges_the_weights_that_predict(X):
    model = SVC(kernel="linear").fit(X, LABELS)
    model = model.with_decision(replace(model.fitted_.decision, weights=1.01 * model.coef_))
    assert verify(model, X, LABELS).kkt_violation > 0.01


@pytest.mark.parametrize("kind", [OneClassSVM, SVDD])
@pytest.mark.parametrize("nu", [0.31, 0.53])
def test_a_threshold_whose_last_digit_is_past_tol_is_not_certified(kind, nu):
    with pytest.warns(ConvergenceWarning, match="float64"):
        assert not kind(kernel="linear", nu=nu).fit(PLAIN * [1, 1e9, 1, 1] + [0, 1e11, 0, 0]).certificate_.converged


def test_max_iter_counts_the_steps_of_every_round():
    with pytest.warns(ConvergenceWarning, match="max_iter=30"):
        assert SVC(kernel="linear", max_iter=30).fit(HUGE, LABELS).n_iter_ == 30
