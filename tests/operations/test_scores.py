import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.dummy import DummyClassifier, DummyRegressor

from margrave.operations.scores import Ranking, class_scores, regression_scores

random = np.random.default_rng(0)
CHANCES, NOISE = random.beta(1, 8, 500), random.normal(size=500)
TRUTH = (random.random(500) < CHANCES).astype(np.intp)


def by_scikit_learn(truth, predicted, chances):
    return {
        "mean_cost": np.mean((truth != predicted) * np.where(truth, 20, 1)),
        "roc_auc": metrics.roc_auc_score(truth, chances),
        "average_precision": metrics.average_precision_score(truth, chances),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, predicted),
        "log_loss": metrics.log_loss(truth, chances),
        "accuracy": metrics.accuracy_score(truth, predicted),
    }


def test_a_classifier_s_scores_and_a_constant_s_are_scikit_learn_s():
    probabilities, predicted = np.column_stack([1 - CHANCES, CHANCES]), (CHANCES > 0.2).astype(np.intp)
    scores = class_scores(TRUTH, predicted, probabilities, Ranking.of(TRUTH, probabilities, None), np.array([1.0, 20]))
    expected, dummy = by_scikit_learn(TRUTH, predicted, CHANCES), DummyClassifier().fit(NOISE, TRUTH)
    constant = by_scikit_learn(TRUTH, dummy.predict(NOISE), dummy.predict_proba(NOISE)[:, 1])
    assert [score.key for score in scores] == list(expected)
    assert {score.key: score.value for score in scores} == pytest.approx(expected)
    assert {score.key: score.constant for score in scores} == pytest.approx(constant | {"mean_cost": 1 - TRUTH.mean()})


def test_even_classes_lead_with_accuracy_and_a_quantile_with_its_own_loss():
    assert class_scores(even := np.arange(30) % 3, even, None, None, None)[0].key == "accuracy"
    lead = regression_scores(NOISE, NOISE / 2, 0.9)[0]
    constant = DummyRegressor(strategy="quantile", quantile=0.9).fit(NOISE, NOISE).predict(NOISE)
    expected = [metrics.mean_pinball_loss(NOISE, one, alpha=0.9) for one in (NOISE / 2, constant)]
    assert [lead.value, lead.constant] == pytest.approx(expected)


@given(st.lists(st.floats(-1e6, 1e6), min_size=4, max_size=40))
def test_the_last_threshold_catches_every_positive_row(scores):
    thresholds = Ranking.of(np.arange(len(scores)) % 2, None, np.array(scores)).thresholds()
    assert thresholds[-1].missed == 0
    assert (np.diff([one.caught + one.false_alarms for one in thresholds]) >= 0).all()
