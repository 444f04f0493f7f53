"""`recalibrate` after the classes' shares have moved, against probabilities that are known exactly."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.datasets import make_blobs
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import margrave as mg

CENTRES, NAMES = np.array([[0, 0], [1.6, 0], [0, 1.6]]), np.array(["ash", "elm", "oak"])


def drawn(shares, count, seed):
    """Rows of unit Gaussians, their labels, and each class's true probability."""
    random, centres = np.random.default_rng(seed), CENTRES[: len(shares)]
    codes = random.choice(len(shares), count, p=shares)
    X = centres[codes] + random.normal(size=(count, 2))
    return X, NAMES[codes], softmax(np.log(shares) - ((X[:, None] - centres) ** 2).sum(axis=2) / 2, axis=1)


def error(model, shares):
    X, _, truth = drawn(shares, 1000, 9)
    return np.abs(model.predict_proba(X) - truth).mean()


@pytest.mark.parametrize("shares", [([0.5, 0.5], [0.85, 0.15]), ([0.4, 0.3, 0.3], [0.1, 0.2, 0.7])])
@pytest.mark.parametrize(
    "model",
    [
        mg.SVC(probability=True, gamma=0.02, class_weight="balanced"),
        mg.SVC(probability=True, kernel="linear", multi_class="ovr"),
        make_pipeline(StandardScaler(), mg.LinearSVC(probability=True)),
        mg.AutoSVC(kernel="linear", C=1, cv=2),
    ],
)
def test_the_error_returns_to_its_old_level_and_the_boundary_stays(model, shares, tmp_path):
    before, after = shares
    mg.save(model.fit(*drawn(before, 600, 0)[:2]), tmp_path / "model")
    X, y, _ = drawn(after, 3000, 1)
    old = mg.load(tmp_path / "model")
    mg.save(mg.recalibrate(old, X, y), tmp_path / "model")
    new = mg.load(tmp_path / "model")
    assert error(old, after) > 0.1
    assert error(new, after) < error(old, before) + 0.015
    values = (
        one.estimator_.decision_function(X) if hasattr(one, "estimator_") else one.decision_function(X)
        for one in (model, new)
    )
    np.testing.assert_array_equal(*values)


def test_a_model_gains_probabilities_and_weights_count_as_copies():
    (X, y, _), (fresh, labels, _) = (drawn([0.4, 0.3, 0.3], 200, seed) for seed in (0, 1))
    model, weights = mg.NuSVC(nu=0.7).fit(X, y), np.arange(200) % 3
    weighted = mg.recalibrate(model, fresh, pd.Series(np.char.upper(labels)), weights)
    repeated = mg.recalibrate(model, fresh.repeat(weights, axis=0), labels.repeat(weights))
    np.testing.assert_allclose(weighted.predict_proba(X), repeated.predict_proba(X), atol=1e-6)
    assert not hasattr(model, "predict_proba")


def test_each_label_of_a_multilabel_model_gets_its_new_share():
    X = np.random.default_rng(0).normal(size=(600, 2))
    noisy = X + np.random.default_rng(1).normal(size=(600, 2))
    model = mg.recalibrate(mg.LinearSVC().fit(X[:200], noisy[:200] > 0), X[200:], fresh := noisy[200:] > [1, -1])
    np.testing.assert_allclose(model.predict_proba(X[200:]).mean(axis=0), fresh.mean(axis=0), atol=0.01)


def test_what_cannot_be_calibrated_is_refused():
    X, y, _ = drawn([0.4, 0.3, 0.3], 60, 0)
    model = mg.SVC().fit(X, y)
    for labels, cause in (np.where(y == "oak", "yew", y), "'yew'"), (np.where(y == "oak", "ash", y), "no row.*'oak'"):
        with pytest.raises(ValueError, match=cause):
            mg.recalibrate(model, X, labels)
    for other in mg.SVR().fit(X, X[:, 0]), mg.StreamingSVC().fit(X, y):
        with pytest.raises(TypeError, match=type(other).__name__):
            mg.recalibrate(other, X, y)


@pytest.mark.parametrize("lost", [0, 1, 2])
@pytest.mark.parametrize("svm", [mg.SVC(), mg.SVC(multi_class="ovr", probability=True)], ids=repr)
def test_forget_and_update_keep_a_recalibration(svm, lost, tmp_path):
    rows, labels = make_blobs(1600, centers=[[0, 0], [2, 0], [0, 2], [2, 2]], random_state=0)
    weights = np.array([1, 1, 9, 1])[labels[800:]]
    mg.save(mg.recalibrate(svm.fit(rows[:700], labels[:700]), rows[800:], labels[800:], weights), tmp_path / "model")
    model = mg.update(mg.load(tmp_path / "model"), rows[:800], labels[:800])
    model = mg.forget(model, rows[:800], labels[:800], (labels[:800] < lost) | (np.arange(800) < 5))
    kept = labels[800:] >= lost
    expected = np.bincount(labels[800:][kept] - lost, weights[kept]) / weights[kept].sum()
    found = np.average(model.predict_proba(rows[800:][kept]), axis=0, weights=weights[kept])
    np.testing.assert_allclose(found, expected, atol=0.07)


def test_a_new_class_ends_a_recalibration_with_a_warning():
    rows, labels = make_blobs(90, shuffle=False, random_state=0)
    model = mg.recalibrate(mg.SVC().fit(rows[:60], labels[:60]), rows[:60], labels[:60])
    with pytest.warns(UserWarning, match="recalibrate again"):
        assert mg.update(model, rows, labels).predict_proba(rows).shape == (90, 3)
