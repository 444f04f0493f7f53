"""Rare classes, costs and intervals."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score

from margrave import AutoSVC, AutoSVR, TableWarning, forget, load, save, verify

random = np.random.default_rng(0)
X = random.normal(size=(12_000, 3))
RISK = expit(1.2 * X[:, 0] - 4.5)
LATE = np.where(random.random(12_000) < RISK, "late", "paid")
OLD, NEW = slice(3000), slice(3000, None)


@pytest.fixture(scope="module")
def lender():
    return AutoSVC().fit(X[OLD], LATE[OLD])


def test_a_rare_class_is_ranked_about_as_well_as_the_truth_ranks_it(lender):
    chances, late = lender.predict_proba(X[NEW])[:, 0], LATE[NEW] == "late"
    assert roc_auc_score(late, chances) > roc_auc_score(late, RISK[NEW]) - 0.02
    assert log_loss(late, chances) < 1.04 * log_loss(late, RISK[NEW])


def test_it_is_judged_by_log_loss_although_its_accuracy_is_a_constant_s(lender):
    summary, chances = lender.summary(), lender.predict_proba(X[NEW])
    assert summary.score == pytest.approx(summary.baseline, abs=1e-3)
    assert str(summary).startswith("Score      log loss")
    assert "no better than a constant" not in str(summary)
    assert summary.other_scores["AUC"] == pytest.approx(roc_auc_score(LATE[NEW], chances[:, 1]), abs=0.07)
    assert summary.other_scores["log loss"] < summary.other_baselines["log loss"]
    assert f"of the {(LATE[OLD] == 'late').sum()} held out were found" in str(summary)


def test_costs_change_decisions_and_leave_probabilities_alone(lender):
    chances, costly = lender.predict_proba(X[NEW]), AutoSVC(costs={" Late": 20}).fit(X[OLD], LATE[OLD])
    assert_array_equal(costly.predict_proba(X[NEW]), chances)
    assert_array_equal(costly.predict(X[NEW]) == "late", chances[:, 0] > 1 / 21)
    assert_array_equal(costly.predict(X[NEW]) == "paid", costly.decision_function(X[NEW]) > 0)
    assert_array_equal(costly.set_params(costs=None).predict(X[NEW]), lender.predict(X[NEW]))


@pytest.mark.parametrize(
    ("costs", "message"), [({"lost": 2}, "names 'lost'"), ({"late": 0}, "positive"), ({"late": "2"}, "positive")]
)
def test_bad_costs_are_named(costs, message):
    with pytest.raises(ValueError, match=message):
        AutoSVC(costs=costs).fit(X, LATE)


def test_intervals_hold_their_level_and_widen_where_the_noise_does():
    spread = np.exp(X[:, 1].clip(-2, 2) / 2)
    y = 1000 * (3 * X[:, 0] + spread * np.random.default_rng(1).normal(size=12_000))
    model = AutoSVR().fit(X[:2000], y[:2000])
    for level in 0.5, 0.9:
        lower, upper = model.predict_interval(X[NEW], level)
        inside = (lower <= y[NEW]) & (y[NEW] <= upper)
        assert inside.mean() == pytest.approx(level, abs=0.03)
    assert min(inside[part].mean() for part in np.array_split(spread[NEW].argsort(), 5)) > 0.83
    assert np.corrcoef(upper - lower, spread[NEW])[0, 1] > 0.85


def test_no_bound_is_negative_where_no_target_is():
    counts = np.random.default_rng(1).poisson(np.exp(X[:400, 0]))
    lower, upper = AutoSVR(kernel="exponential", cv=2).fit(X[:400], counts).predict_interval(X[400:600].clip(-1))
    assert lower.min() == pytest.approx(0, abs=1e-12)
    assert (upper > lower).all()


@pytest.mark.parametrize(
    ("rows", "level", "message"), [(30, 90, "pass 0.9"), (30, 0.999, "needs 1,999"), (2, 0.9, "no held-out")]
)
def test_an_interval_that_cannot_be_given_is_refused(rows, level, message):
    with pytest.raises(ValueError, match=message):
        AutoSVR(kernel="linear").fit(X[:rows], X[:rows].sum(axis=1)).predict_interval(X, level)


def covered(model, X, y):
    lower, upper = model.predict_interval(X)
    return np.mean((lower <= y) & (y <= upper))


def test_forgetting_keeps_the_groups_that_the_intervals_rest_on(tmp_path):
    groups = np.arange(3000) // 15
    rows, y = X[groups] + X[-3000:] / 20, X[groups, 0] + X[groups + 500, 0] + X[:3000, 1] / 10
    save(AutoSVR(kernel="exponential", cv=3).fit(rows[:600], y[:600], groups=groups[:600]), tmp_path / "model")
    assert covered(forget(load(tmp_path / "model"), rows[:600], y[:600], [0]), rows[600:], y[600:]) > 0.75


def test_intervals_are_those_of_the_landmarks_that_were_asked_for():
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2]
    assert covered(AutoSVR(n_landmarks=20, cv=3).fit(X[:600], y[:600]), X[NEW], y[NEW]) > 0.8


def test_rows_of_little_weight_hardly_widen_an_interval():
    y, weights = X[:600, 0] + X[-600:, 0] * np.repeat([10, 0.1], 300), np.repeat([1e-4, 1], 300)
    assert np.diff(AutoSVR(kernel="linear").fit(X[:600], y, weights).predict_interval(X[NEW]), axis=0).mean() < 0.5


def test_one_mistyped_target_is_named_and_does_not_spoil_the_model():
    y = np.sin(2 * X[:, 0]) + X[:, 1]
    typed = np.r_[3000, y[1:600]]
    with pytest.warns(TableWarning, match="holds 3000"):
        model = AutoSVR(cv=2).fit(X[:600], typed)
    assert model.score(X[NEW], y[NEW]) > 0.9
    assert verify(model, X[:600], typed).converged
