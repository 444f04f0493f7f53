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
from margrave.workflows.auto.features import Training
from margrave.workflows.auto.held_out import HeldOut
from tests.table_cases import customers

TRAIN, PROBES, REST = np.arange(120), np.arange(120, 130), np.arange(130, 200)


def tables():
    frame, score = customers()
    random = np.random.default_rng(1)
    frame["debt"] = random.lognormal(0, 2, 200)
    frame["note"] = [" ".join(random.choice(list("abcdefgh"), 5)) for _ in range(200)]
    frame.loc[PROBES, ["age", "home town", "note"]] = [np.nan, "Rome", "a b new words"]
    changed, changed_score = frame.copy(), score.copy()
    changed.loc[REST, ["home town", "joined"]] = ["Rome", pd.Timestamp("1950-06-01")]
    changed.loc[REST, "age"] = 400.0 + REST
    changed.loc[REST, "income"] = np.where(REST % 2, np.nan, 1e9 + 1e6 * REST)
    changed.loc[REST, "debt"] *= 1000
    changed.loc[REST, "note"] = [f"new words a b {row}" for row in REST]
    changed_score[REST] = 1000.0 + REST
    return (frame, score), (changed, changed_score)


def predictions(kind, frame, score, **settings):
    """What each model of the search predicts for the probes."""
    seen = []

    def scorer(model, X, y):
        if hasattr(model, "steps"):  # The others are calibrated on the validation rows, as they are meant to be.
            seen.append((model.decision_function if is_classifier(model) else model.predict)(X[: len(PROBES)]))
        return 0.0

    splits = [(TRAIN, np.append(PROBES, REST))]
    kind(cv=splits, scoring=scorer, n_jobs=1, **settings).fit(frame, score > 0 if kind is AutoSVC else score)
    return np.array(seen)


@pytest.mark.parametrize(("kind", "settings"), [(AutoSVC, {"class_weight": "balanced"}), (AutoSVR, {})])
def test_changing_the_validation_rows_changes_no_model(kind, settings):
    before, after = (predictions(kind, *table, **settings) for table in tables())
    assert len(np.unique(before, axis=0)) > 20
    assert np.array_equal(before, after)


def answers(kind, frame, score, monkeypatch):
    """What the fold's model on a learned metric answers for the probes."""
    seen, collect = [], HeldOut.of
    monkeypatch.setattr(
        HeldOut, "of", lambda splits, values, *rest: seen.extend(values) or collect(splits, values, *rest)
    )
    model = kind(kernel="exponential", cv=[(TRAIN, np.append(PROBES, REST))], drop=["note"])
    model.fit(frame, score > 0 if kind is AutoSVC else score)
    return seen[0][0, : len(PROBES)]


@pytest.mark.parametrize("kind", [AutoSVC, AutoSVR])
def test_the_metric_is_learned_inside_the_fold(kind, monkeypatch):
    before, after = (answers(kind, *table, monkeypatch) for table in tables())
    assert np.ptp(before) > 0.1
    assert np.array_equal(before, after)


def test_a_planted_leak_is_caught(monkeypatch):
    monkeypatch.setattr(Training, "of_fold", lambda self, choice, rows: self.features(choice, np.arange(200)))
    before, after = (predictions(AutoSVR, *table, kernel="linear", C=1) for table in tables())
    assert not np.allclose(before, after, atol=0.01)
    assert not np.allclose(*(answers(AutoSVR, *table, monkeypatch) for table in tables()), atol=0.01)


@pytest.mark.parametrize(("kind", "chance"), [(AutoSVC, 0.5), (AutoSVR, 0.0)])
def test_copies_of_a_row_do_not_vouch_for_each_other(kind, chance):
    random = np.random.default_rng(0)
    noise = pd.DataFrame(random.normal(size=(150, 4)), columns=list("abcd")).assign(e=random.choice(["x", "y"], 150))
    noise.loc[::3, "a"] = np.nan
    target = random.integers(2, size=150) if kind is AutoSVC else random.normal(size=150)
    assert kind().fit(pd.concat([noise] * 3), np.tile(target, 3)).best_score_ < chance + 0.15
