"""`predict` with reasons, intervals and costs."""

import numpy as np
import pandas as pd
import pytest

import margrave
from tests.cli.running import facts, failure, rows, run

random = np.random.default_rng(0)
TABLE = pd.DataFrame({"noise": random.normal(size=120), "debt": random.normal(size=120)})
SCORE = TABLE["debt"] + 0.3 * random.normal(size=120)


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def fit(target, *options):
    TABLE.assign(y=target).to_csv("rows.csv", index=False)
    run("fit", "rows.csv", "--target", "y", "-o", "model", "--kernel", "linear", "-C", 1, *options)
    return margrave.load("model")


@pytest.mark.parametrize("target", [SCORE, np.where(SCORE > 0, "late", "paid"), np.digitize(SCORE, [-0.5, 0.5])])
def test_reasons_are_the_strongest_shapley_values_towards_the_prediction(target):
    model, found = fit(target), pd.DataFrame(rows("predict", "model", "rows.csv", "--explain", "--top", 1))
    values, predicted = margrave.explain(model, TABLE).values, model.predict(TABLE)
    if values.ndim == 3:
        values = values[np.arange(120), :, predicted]
    elif hasattr(model, "classes_"):
        values = values * np.where(predicted == "paid", 1, -1)[:, None]
    strongest = np.abs(values).argmax(axis=1)
    assert list(found)[-2:] == ["reason_1", "effect_1"]
    assert found["reason_1"].tolist() == TABLE.columns[strongest].tolist()
    np.testing.assert_allclose(found["effect_1"].astype(float), values[np.arange(120), strongest], rtol=1e-5)


def test_a_text_s_reasons_are_its_words():
    texts = pd.DataFrame({"text": [f"{word} {at}" for at in range(9) for word in ("my refund", "my card")]})
    texts.assign(y=["money", "plastic"] * 9).to_csv("rows.csv", index=False)
    run("fit", "rows.csv", "--text", "text", "--target", "y", "-o", "model", "-C", 1)
    found = rows("predict", "model", "rows.csv", "--explain")
    assert [(row["reason_1"], float(row["effect_1"]) > 0) for row in found[:2]] == [("refund", True), ("card", True)]


def test_a_model_with_no_reasons_is_refused():
    TABLE.to_csv("rows.csv", index=False)
    margrave.save(margrave.NoveltyDetector().fit(TABLE), "model")
    assert "NoveltyDetector has no use for --explain" in failure("predict", "model", "rows.csv", "--explain")


def test_costs_given_to_fit_or_to_predict_move_the_threshold_and_not_the_probabilities():
    fit(late := (SCORE > 1).astype(int))
    plain, later = (pd.DataFrame(rows("predict", "model", "rows.csv", *extra)) for extra in ((), ("--cost", "1=20")))
    assert (later["prediction"] == "1").tolist() == (plain["probability_1"].astype(float) > 1 / 21).tolist()
    assert later["prediction"].tolist() != plain["prediction"].tolist()
    wrong = later["prediction"].astype(int) != late
    assert facts("evaluate", "model", "rows.csv", "--cost", "1=20")["mean_cost"] == pytest.approx(
        np.mean(wrong * (1 + 19 * late))
    )
    assert "--cost names 'late'" in failure("predict", "model", "rows.csv", "--cost", "late=20")
    assert "CLASS=COST" in failure("predict", "model", "rows.csv", "--cost", "20")
    assert "no use for --interval" in failure("predict", "model", "rows.csv", "--interval")
    fit(late, "--cost", "1=20")
    assert pd.DataFrame(rows("predict", "model", "rows.csv")).equals(later)


@pytest.mark.parametrize(("given", "level"), [((), 0.9), (("0.5",), 0.5)])
def test_intervals_are_the_model_s(given, level):
    model, found = fit(SCORE), pd.DataFrame(rows("predict", "model", "rows.csv", "--interval", *given)).astype(float)
    np.testing.assert_allclose(found[["lower", "upper"]].T, model.predict_interval(TABLE, level))
    assert "no use for --cost" in failure("predict", "model", "rows.csv", "--cost", "a=2")


def test_text_and_image_classifiers_take_costs():
    labels = ["a", "b"] * 10
    texts, images = [f"{label}{at % 3} word{at % 7}" for at, label in enumerate(labels)], random.random((20, 16, 16))
    for kind, X in (margrave.TextClassifier, texts), (margrave.ImageClassifier, images):
        margrave.save(kind(C=1, cv=2, costs={"b": 1e12}).fit(X, labels), "model")
        model = margrave.load("model")
        assert set(model.predict(X)) == {"b"}
        assert set(model.set_params(costs={"a": 1e12}).predict(X)) == {"a"}


def test_fit_leaves_the_solver_s_figures_to_inspect():
    TABLE.assign(y=SCORE).to_csv("rows.csv", index=False)
    printed = run("fit", "rows.csv", "--target", "y", "-o", "model", "--kernel", "linear", "-C", 1).stdout
    assert ("converged" in printed, "KKT" in printed, "KKT" in run("inspect", "model").stdout) == (True, False, True)
