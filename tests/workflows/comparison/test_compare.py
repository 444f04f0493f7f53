"""`compare`: the same folds for all, and a verdict that follows the scores."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.model_selection import KFold, PredefinedSplit, cross_val_score
from threadpoolctl import threadpool_info

from margrave import AutoSVR, compare
from margrave.workflows.comparison import compare as comparing
from margrave.workflows.comparison.results import Comparison, Entry, corrected_t_test
from tests.table_cases import customers

OTHERS = {"SVM", "random forest", "gradient boosting", "k-NN", "neural network"}


def test_a_regression_s_svm_row_is_the_nested_cross_validation_of_the_auto_model():
    (frame, score), folds = customers(100), KFold(2)
    table = compare(frame, score, cv=folds, scoring="r2", n_jobs=1)
    assert {entry.name for entry in table.entries} == OTHERS | {"ridge regression"}
    assert_allclose(table["SVM"].scores, cross_val_score(AutoSVR(scoring="r2"), frame, score, cv=folds))
    assert table["ridge regression"].score > 0.9
    assert all(entry.fit_time > 0 and entry.predict_time > 0 and entry.name in str(table) for entry in table.entries)


def test_boosting_gets_no_threads_to_wait_for_on_a_sample_of_the_default_size(monkeypatch):
    def threads_as_score(*_):
        return [max(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "openmp"), 0, 0, 0]

    monkeypatch.setattr(comparing, "_measured", threads_as_score)
    assert compare(*customers(6000), n_jobs=2)["gradient boosting"].score == 1


def test_it_says_so_when_the_svm_loses():
    X = np.random.default_rng(0).uniform(size=(500, 12))
    y = np.where((X[:, 0] * 16).astype(int) % 2, "odd", "even")  # Narrow stripes in one column suit trees.
    table = compare(X, y, cv=2, max_rows=300, n_jobs=1)
    assert {entry.name for entry in table.entries} == OTHERS | {"logistic regression"}
    assert f"The SVM loses to {table.entries[0].name}" in str(table)
    assert "In log loss it loses to" in str(table)
    assert table["logistic regression"].log_losses == pytest.approx(np.log(2), abs=0.1)
    assert "a sample of 300 of the 500 rows" in str(table)


def test_a_table_that_runs_in_time_is_compared_on_later_rows(monkeypatch):
    seen = []
    monkeypatch.setattr(comparing, "_measured", lambda model, table, y, split, *_: seen.append(split) or [0.0] * 4)
    frame, score = customers(200)
    assert "later by 'day'" in str(compare(frame.assign(day=pd.date_range("2020", periods=200)), score))
    assert all(train.max() < test.min() for train, test in seen)


def test_the_corrected_t_test_is_student_s_with_a_wider_variance():
    differences = np.random.default_rng(0).normal(0.5, size=10)
    assert corrected_t_test(differences, 0) == pytest.approx(stats.ttest_1samp(differences, 0).pvalue)
    statistic = stats.ttest_1samp(differences, 0).statistic / np.sqrt(1 + 10 / 9)
    assert corrected_t_test(differences, 1 / 9) == pytest.approx(2 * stats.t.sf(abs(statistic), 9))


@pytest.mark.parametrize(
    ("scores", "verdict"),
    [
        ([0.9, 0.8, 0.7], "ties with k-NN"),
        ([0.95, 0.85, 0.76], "wins, ahead of k-NN by 0.053, which is more than the noise"),
        ([0.8, 0.9, 0.67], "loses to k-NN by 0.01, which is within the noise"),
    ],
)
def test_the_verdict_weighs_the_gap_against_the_noise(scores, verdict):
    entries = Entry("SVM", np.array(scores), 1, 1), Entry("k-NN", np.array([0.9, 0.8, 0.7]), 1, 1)
    assert verdict in Comparison(entries, "accuracy", 30, 30).verdict


@pytest.mark.parametrize(
    ("rows", "settings", "message"),
    [(10, {}, "at least 20"), (200, {"task": "ranking"}, "task must be"), (200, {}, "could be classes or a quantity")],
)
def test_what_cannot_be_compared_is_named(rows, settings, message):
    with pytest.raises(ValueError, match=message):
        compare(customers(rows)[0], np.arange(rows) % 26, **settings)


def test_few_groups_and_a_predefined_split_of_a_sample_can_be_compared():
    frame, score = customers(80)
    assert compare(frame, score, groups=np.arange(80) % 2, n_jobs=1)["SVM"].score > 0.8
    assert len(compare(frame, score, max_rows=40, cv=PredefinedSplit(np.arange(80) % 2), n_jobs=1)["SVM"].scores) == 2
