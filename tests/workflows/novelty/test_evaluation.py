"""Alerts against labels."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from margrave import NoveltyDetector, evaluate_novelty
from margrave.workflows.novelty.evaluation import anomalies_of, score_alerts
from margrave.workflows.novelty.fitting import Settings


def test_the_figures_are_those_worked_by_hand():
    margins = np.array([3, 2, -1, -4, 5, -2, 1, 4, 6, -3.0])
    anomalous = np.array([0, 1, 1, 1, 0, 0, 1, 0, 0, 1], bool)
    found = score_alerts(margins, anomalous, None, 3)
    assert (found.episodes, found.episodes_caught, found.delays) == (3, 2, [1, 0])
    assert (found.precision, found.recall, found.false_alarm_rate) == (3 / 4, 3 / 5, 1 / 5)
    assert found.precision_at_k == found.f1 == 2 / 3
    assert found.pr_auc == pytest.approx((1 + 1 + 3 / 4 + 4 / 5 + 5 / 6) / 5)
    assert score_alerts(margins, anomalous, np.arange(10) // 3, None).episodes == 4


@pytest.mark.parametrize("labels", [[0, 1], [0.0, 1.0], [False, True], ["no", " Yes"], [1, -1], ["Normal", "anomaly"]])
def test_labels_mark_anomalies_in_any_usual_way(labels):
    assert anomalies_of(labels, 2).tolist() == [False, True]


@pytest.mark.parametrize("labels", [["ok", "leak"], [0, np.nan], [0, -1]])
def test_other_labels_are_refused(labels):
    with pytest.raises(ValueError, match="do not say what is an anomaly"):
        anomalies_of(labels, 2)


class Spy(NoveltyDetector):
    """Its rows hold their own numbers. It alerts on none, and checks that none was in its training."""

    fits = []  # noqa: RUF012
    settings_ = Settings(1.0, False, (), ())

    def fit(self, X):
        self.fits.append((set(X.column(0)), set()))
        return self

    def decision_function(self, X):
        self.fits[-1][1].update(X.column(0))
        return np.ones(X.shape[0])


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.integers(1, 9), min_size=8, max_size=20), st.booleans())
def test_no_episode_is_cut_or_trained_on(lengths, grouped):
    stretch = np.repeat(np.arange(len(lengths)), lengths)
    Spy.fits.clear()
    rows, anomalous = np.arange(len(stretch)), stretch % 2 == 1
    evaluate_novelty(Spy(), rows[:, None], anomalous, stretch // 2 if grouped else None, cv=3)
    assert sorted(row for _, scored in Spy.fits for row in scored) == rows.tolist()
    for trained, scored in Spy.fits:
        assert trained == set(rows[~anomalous]) - scored
        assert all(set(rows[stretch == stretch[row]]) <= scored for row in scored if anomalous[row] or grouped)


def test_plain_episodes_are_caught_at_once():
    X, y = np.random.default_rng(0).normal(size=(900, 3)), np.arange(900) % 300 >= 280
    found = evaluate_novelty(NoveltyDetector(), X + 9 * y[:, None], y)
    assert (found.episodes_caught, found.median_delay, found.pr_auc, found.precision_at_k) == (3, 0, 1, 1)
    assert "3 of 3 caught" in str(found)
