"""Rare classes, costs and intervals."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.special import expit
from sklearn.metrics import log_loss, roc_auc_score

from margrave import AutoSVC, AutoSVR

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
