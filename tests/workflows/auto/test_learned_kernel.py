"""An Auto model on a learned metric is still one certified SVM, with which everything else works."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone, is_classifier
from sklearn.ensemble import HistGradientBoostingRegressor

import margrave as mg
from margrave.workflows.auto import projection

random = np.random.default_rng(0)
FRAME = pd.DataFrame(random.normal(size=(1000, 8)), columns=list("abcdefgh")).assign(
    town=random.choice(list("uvwxy"), 1000)
)
VALUE = (np.sin(2 * FRAME.a) * FRAME.b + FRAME.town.isin(["u", "x"]) + random.normal(0, 0.1, 1000)).to_numpy()
OLD, NEW = slice(600), slice(600, None)
TARGETS = {"quantity": VALUE, "two classes": VALUE > 0.4, "three classes": np.digitize(VALUE, [0, 1])}


@pytest.fixture(scope="module", params=TARGETS)
def fitted(request):
    y = TARGETS[request.param]
    return (mg.AutoSVR if y is VALUE else mg.AutoSVC)(cv=3).fit(FRAME[OLD], y[OLD]), y


def answers(model):
    return (model.predict_proba if is_classifier(model) else model.predict)(FRAME[NEW])


def test_it_is_chosen_certified_and_names_the_columns_that_matter(fitted):
    model, y = fitted
    assert model.best_params_["kernel"] == "exponential"
    assert model.score(FRAME[NEW], y[NEW]) > 0.85
    assert mg.verify(model, FRAME[OLD], y[OLD]).converged
    assert set(list(model.summary().importances)[:3]) == {"a", "b", "town"}


def test_it_beats_gradient_boosting_among_useless_columns():
    frame = FRAME.astype({"town": "category"})
    ours, theirs = (one.fit(frame[OLD], VALUE[OLD]) for one in (mg.AutoSVR(cv=2), HistGradientBoostingRegressor()))
    assert 1 - ours.score(frame[NEW], VALUE[NEW]) < (1 - theirs.score(frame[NEW], VALUE[NEW])) / 2


def test_forgetting_learns_the_metric_again_as_a_fresh_fit_would(fitted, tmp_path):
    model, y = fitted
    mg.save(model, tmp_path / "model")
    left = mg.forget(mg.load(tmp_path / "model"), FRAME[OLD], y[OLD], [FRAME.a[OLD].argmax()])
    kept = np.delete(np.arange(600), FRAME.a[OLD].argmax())
    fresh = clone(model).set_params(**model.best_params_).fit(FRAME.iloc[kept], y[kept])
    assert_allclose(left.encode(FRAME), fresh.encode(FRAME))
    assert_allclose(answers(left), answers(fresh), atol=0.01)


def test_it_is_exported(fitted, tmp_path):
    mg.export(fitted[0], tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    inputs = {
        one.name: np.array(FRAME[one.name][NEW].tolist()).reshape(-1, *one.shape[1:]) for one in session.get_inputs()
    }
    assert_allclose(session.run(None, inputs)[-1], answers(fitted[0]), atol=1e-6)


def test_it_is_updated_compressed_and_watched(fitted):
    model, y = fitted
    assert mg.update(model, FRAME, y).summary().rows == 1000
    assert mg.compress(model, 100, FRAME[OLD]).score(FRAME[NEW], y[NEW]) > 0.8
    assert not mg.drift(model, FRAME[NEW]).drifted
    assert mg.drift(model, FRAME[NEW].assign(b=FRAME.b[NEW] + 2)).drifted


@pytest.mark.parametrize("kind", [mg.AutoSVC, mg.AutoSVR])
def test_a_fit_that_would_take_too_long_gets_landmarks(kind, monkeypatch):
    for name in "METRIC_EXACT_WORK", "LANDMARK_PASSES", "LANDMARK_CUBES":
        monkeypatch.setattr(projection, name, 0)
    y = VALUE if kind is mg.AutoSVR else VALUE > 0.4
    model = kind(cv=2).fit(FRAME[OLD], y[OLD])
    assert model.estimator_.certificate_.landmarks == int(4 * 600**0.5)
    assert model.score(FRAME[NEW], y[NEW]) > 0.8


def test_a_quantile_is_fitted_on_the_metric():
    noisy = VALUE + np.random.default_rng(1).normal(0, 0.3, 1000)
    model = mg.AutoSVR(quantile=0.8, cv=2).fit(FRAME[OLD], noisy[OLD])
    assert model.best_params_["kernel"] == "exponential"
    assert np.mean(model.predict(FRAME[NEW]) > noisy[NEW]) == pytest.approx(0.8, abs=0.05)
