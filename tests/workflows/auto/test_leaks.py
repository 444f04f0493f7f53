"""No statistic of a validation fold reaches the model that is scored on it.

A scorer records the predictions of each fold's models on a few probe rows. Every other validation row is then
changed out of recognition. If any median, scale, tail, category, word or target statistic were taken from those
rows, the predictions would change.
"""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_classifier

from margrave import AutoSVC, AutoSVR
from margrave.workflows.auto import choice
from margrave.workflows.tables.encoding import Encoding
from tests.table_cases import customers

TRAIN, PROBES, REST = np.arange(120), np.arange(120, 130), np.arange(130, 200)


def tables():
    frame, score = customers()
    random = np.random.default_rng(1)
    frame["debt"] = random.lognormal(0, 2, 200)
    frame["note"] = [" ".join(random.choice(list("abcdefgh"), 5)) for _ in range(200)]
    frame.loc[PROBES, ["age", "home town", "note"]] = [np.nan, "Rome", "a b new words"]
    changed, changed_score = frame.copy(), score.copy()
    changed.loc[REST, ["age", "home town", "joined"]] = [500.0, "Rome", pd.Timestamp("1950-06-01")]
    changed.loc[REST, "income"] = np.where(REST % 2, np.nan, 1e9)
    changed.loc[REST, "debt"] *= 1000
    changed.loc[REST, "note"] = [f"new words a b {row}" for row in REST]
    changed_score[REST] = 1000.0
    return (frame, score), (changed, changed_score)


def predictions(kind, frame, score, **settings):
    """What each model of the search predicts for the probes."""
    seen = []

    def scorer(model, X, y):
        method = model.decision_function if is_classifier(model) and hasattr(model, "steps") else model.predict
        seen.append(method(X[: len(PROBES)]).astype(float))
        return 0.0

    splits = [(TRAIN, np.append(PROBES, REST))]
    kind(cv=splits, scoring=scorer, n_jobs=1, **settings).fit(frame, score > 0 if kind is AutoSVC else score)
    return np.array(seen)


@pytest.mark.parametrize(("kind", "settings"), [(AutoSVC, {"class_weight": "balanced"}), (AutoSVR, {})])
def test_changing_the_validation_rows_changes_no_model(kind, settings):
    before, after = (predictions(kind, *table, **settings) for table in tables())
    assert len(np.unique(before, axis=0)) > 20
    assert np.array_equal(before, after)


def test_a_planted_leak_is_caught(monkeypatch):
    def fit_on_every_row(self, X, y=None):
        self.encoding_ = Encoding.learn(self.readings, self.tame)
        return self

    monkeypatch.setattr(choice._FoldEncoder, "fit", fit_on_every_row)
    before, after = (predictions(AutoSVR, *table, kernel="linear", C=1) for table in tables())
    assert not np.allclose(before, after, atol=0.01)


@pytest.mark.parametrize(("kind", "chance"), [(AutoSVC, 0.5), (AutoSVR, 0.0)])
def test_copies_of_a_row_do_not_vouch_for_each_other(kind, chance):
    random = np.random.default_rng(0)
    noise = pd.DataFrame(random.normal(size=(150, 4)), columns=list("abcd")).assign(e=random.choice(["x", "y"], 150))
    noise.loc[::3, "a"] = np.nan
    target = random.integers(2, size=150) if kind is AutoSVC else random.normal(size=150)
    assert kind().fit(pd.concat([noise] * 3), np.tile(target, 3)).best_score_ < chance + 0.15
