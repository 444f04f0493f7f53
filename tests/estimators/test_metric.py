"""`MetricLearner`, before a kernel estimator."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from margrave import SVC, SVR, MetricLearner, forget, verify
from margrave.solvers.metric import start

random = np.random.default_rng(0)
X = random.normal(size=(900, 20))
WAVE = np.sin(2 * X[:, 3]) + X[:, 7] * X[:, 3] / 2
OLD, NEW = slice(600), slice(600, None)


def test_it_finds_the_columns_that_matter_and_helps_any_kernel():
    learner = MetricLearner().fit(X[OLD], WAVE[OLD])
    assert set(np.argsort(-learner.feature_importances_)[:2]) == {3, 7}
    assert learner.feature_importances_.sum() == pytest.approx(1)
    for kernel in "exponential", "rbf":
        plain = make_pipeline(StandardScaler(), SVR(kernel=kernel, C=10)).fit(X[OLD], WAVE[OLD])
        learned = SVR(kernel=kernel, C=10).fit(learner.transform(X[OLD]), WAVE[OLD])
        assert learned.score(learner.transform(X[NEW]), WAVE[NEW]) > 0.9 > 0.5 > plain.score(X[NEW], WAVE[NEW])


def test_the_mixing_finds_an_oblique_direction():
    y = np.sin(1.5 * X[:, :4].sum(axis=1))
    svr = SVR(kernel="exponential", gamma=1, C=50, loss="least_squares")
    scores = [
        make_pipeline(MetricLearner(rank, max_iter=150), svr).fit(X[OLD, :4], y[OLD]).score(X[NEW, :4], y[NEW])
        for rank in (0, 4)
    ]
    assert 1 - scores[1] < (1 - scores[0]) / 2


def test_the_columns_units_do_not_matter():
    units = 2.0 ** random.integers(-200, 200, 20)
    plain, scaled = (MetricLearner(max_iter=10).fit(one, WAVE).transform(one) for one in (X, X * units))
    assert_allclose(scaled, plain, atol=1e-9)


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.integers(2, 40), st.integers(1, 30), st.sampled_from([1e-200, 1.0, 1e200]))
def test_each_warp_rises_and_no_value_goes_beyond_the_training_rows(seed, rows, levels, unit):
    random = np.random.default_rng(seed)
    column = unit * random.integers(-levels, levels, (rows, 1))
    learner = MetricLearner(0, max_iter=5).fit(column, random.normal(size=rows))
    mapped = learner.transform(np.sort(np.r_[column, [[-1e300], [1e300]]], axis=0))[:, 0]
    assert (np.diff(mapped) >= 0).all()
    assert (mapped[0], mapped[-1]) == (mapped[1], mapped[-2])


def test_a_row_is_mapped_alike_alone_and_among_others():
    learner = MetricLearner(max_iter=10).fit(X, WAVE)
    assert_array_equal(learner.transform(X[5:6]), learner.transform(X)[5:6])


def test_the_rare_columns_of_a_sparse_matrix_stay_sparse_and_still_count(monkeypatch):
    monkeypatch.setattr(start, "MAX_DENSE_COLUMNS", 2)
    levels = np.arange(900) % 60
    rows, y = sparse.hstack([X[:, :2], sparse.eye_array(60).tocsr()[levels]], "csr"), X[:, 0] + levels % 7
    model = make_pipeline(MetricLearner(column_groups=[0, 1] + [2] * 60), SVR(kernel="exponential", C=100))
    assert model.fit(rows[OLD], y[OLD]).score(rows[NEW], y[NEW]) > 0.9
    mapped = model[0].transform(rows)
    assert sparse.issparse(mapped)
    assert_allclose(model[0].transform(rows.toarray()).toarray(), mapped.toarray())


def test_with_groups_it_does_not_learn_to_recognise_them():
    groups = np.arange(900) // 15
    y = (effects := np.random.default_rng(1).normal(size=60))[groups] + X[:, 1] / 2
    rows = np.c_[np.random.default_rng(2).normal(size=len(effects))[groups], X[:, 1]]
    apart, together = (MetricLearner().fit(rows, y, groups=own).feature_importances_[0] for own in (groups, None))
    assert apart < 0.6 < 0.9 < together


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        (np.arange(900) % 26, True),
        (np.round(3 * X[:, 0]), False),
        (X[:, 0], False),
        (np.where(WAVE > 0, "a", "b"), True),
    ],
)
def test_it_tells_classes_from_quantities(y, classes):
    asked = MetricLearner(task="classification" if classes else "regression", max_iter=3).fit(X, y)
    assert_array_equal(MetricLearner(max_iter=3).fit(X, y).transform(X), asked.transform(X))


def test_a_pipeline_is_verified_and_forgets_as_a_fresh_fit_would():
    y, svc = WAVE > 0, SVC(kernel="exponential", loss="squared_hinge", tol=1e-8)
    model = make_pipeline(MetricLearner(max_iter=10), svc).fit(X[:200], y[:200])
    assert verify(model, X[:200], y[:200]).converged
    left = forget(model, X[:200], y[:200], np.arange(10)).decision_function(X)
    assert_allclose(left, model.fit(X[10:200], y[10:200]).decision_function(X), atol=1e-6)


@pytest.mark.parametrize(
    ("settings", "extras", "message"),
    [
        ({"column_groups": [0, 1]}, {}, "calls for 20 labels"),
        ({}, {"groups": [1]}, "calls for 900"),
        ({"rank": -1}, {}, "rank"),
    ],
)
def test_bad_input_is_named(settings, extras, message):
    with pytest.raises(ValueError, match=message):
        MetricLearner(**settings).fit(X, WAVE, **extras)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learn_s_checks_pass():
    reason = "the knots and the batches count rows, not weights"
    expected = {f"check_sample_weight_equivalence_on_{form}_data": reason for form in ("dense", "sparse")}
    check_estimator(MetricLearner(max_iter=3), expected_failed_checks=expected)
