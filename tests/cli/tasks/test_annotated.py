"""`predict` with reasons, intervals and costs."""

import numpy as np
import pandas as pd
import pytest

import margrave
from tests.cli.running import failure, rows, run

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
