"""Bootstrap samples in which only one class has any weight."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.ensemble import BaggingClassifier

import margrave as mg

X, Y = load_iris(return_X_y=True)
CLASSIFIERS = [
    mg.SVC(),
    mg.SVC(kernel="linear", probability=True),
    mg.SVC(multi_class="ovr", n_landmarks=20, class_weight="balanced"),
    mg.NuSVC(nu=0.02, probability=True),
    mg.LinearSVC(probability=True),
    mg.LinearSVC(loss="hinge", intercept_scaling=1),
    mg.LinearSVC(penalty="l1"),
    mg.LinearSVC(multi_class="crammer_singer"),
    mg.StreamingSVC(),
]


@pytest.mark.parametrize("model", CLASSIFIERS, ids=repr)
@pytest.mark.parametrize("label", [0, 2])
def test_the_only_class_with_weight_is_predicted(model, label, tmp_path):
    mg.save(clone(model).fit(X, Y, sample_weight=label == Y), tmp_path / "model")
    model, rows = mg.load(tmp_path / "model"), X[label == Y]
    assert (model.predict(X) == label).all()
    if hasattr(model, "predict_proba"):
        assert (model.predict_proba(rows)[:, model.classes_ == label] > 0.9).all()


@pytest.mark.parametrize("model", CLASSIFIERS[:2] + CLASSIFIERS[3:5], ids=repr)
def test_bagging_a_rare_class(model):
    bag = BaggingClassifier(model, 8, random_state=0).fit(X[:51], Y[:51])
    assert any(not np.isin(50, sample) for sample in bag.estimators_samples_)
    assert bag.score(X[:50], Y[:50]) == 1
    assert np.isfinite(bag.decision_function(X)).all()


@pytest.mark.parametrize(
    ("model", "rows"),
    [
        (mg.AutoSVC(), X),
        (mg.AutoSVC(kernel="linear", class_weight="balanced"), X),
        (mg.TextClassifier(), [f"flower of {size} cm" for size in X[:, 2]]),
    ],
    ids=["auto", "balanced", "text"],
)
def test_an_auto_model_predicts_the_only_class_with_weight(model, rows):
    assert (model.fit(rows, Y, sample_weight=Y == 1).predict(rows) == 1).all()
