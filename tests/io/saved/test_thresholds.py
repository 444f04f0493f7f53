import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV

import margrave as mg
from margrave.operations.evaluation import Evaluation
from tests.cli.running import facts, rows, run
from tests.table_cases import customers

TABLE, SCORE = customers()
LABELS = np.where(SCORE + np.random.default_rng(0).normal(size=len(SCORE)) > np.quantile(SCORE, 0.7), "late", "paid")
RECALL_FIRST = make_scorer(fbeta_score, beta=5, pos_label="late")
WRAPPINGS = {
    "unfitted": lambda model: FixedThresholdClassifier(model, threshold=0.1, pos_label="late"),
    "frozen": lambda model: FixedThresholdClassifier(FrozenEstimator(model), threshold=0.9).fit(TABLE, LABELS),
    "own scorer": lambda model: TunedThresholdClassifierCV(model, scoring=RECALL_FIRST, cv="prefit", refit=False).fit(
        TABLE, LABELS
    ),
}


@pytest.fixture(scope="module")
def model():
    return mg.AutoSVC(kernel="linear", C=1, cv=2).fit(TABLE, LABELS)


@pytest.mark.parametrize("wrap", WRAPPINGS.values(), ids=WRAPPINGS)
def test_a_moved_threshold_is_kept_in_python_and_in_the_command(model, wrap, tmp_path):
    mg.save(wrapped := wrap(model), tmp_path / "model")
    expected = wrapped.predict(TABLE)
    assert (expected != model.predict(TABLE)).any()
    assert_array_equal(mg.load(tmp_path / "model").predict(TABLE), expected)
    TABLE.to_csv(tmp_path / "rows.csv", index=False)
    assert [row["prediction"] for row in rows("predict", tmp_path / "model", tmp_path / "rows.csv")] == [*expected]


@pytest.mark.parametrize("wrap", WRAPPINGS.values(), ids=WRAPPINGS)
def test_a_wrapped_model_is_inspected_verified_and_explained_as_the_one_inside(model, wrap, tmp_path):
    mg.save(wrapped := wrap(model), path := tmp_path / "model")
    TABLE.assign(label=LABELS).to_parquet(tmp_path / "rows.parquet")
    assert {"threshold", "certificate"} <= facts("inspect", path).keys()
    run("verify", path, tmp_path / "rows.parquet")
    assert_array_equal(mg.explain(wrapped, TABLE[:2]).values, mg.explain(model, TABLE[:2]).values)
    assert_array_equal(
        model.classes_[Evaluation.of(wrapped, TABLE, LABELS, "report").predicted], wrapped.predict(TABLE)
    )
    with pytest.raises(TypeError, match="threshold would be lost"):
        mg.export(wrapped, tmp_path / "model.onnx")


def test_a_wrapper_around_another_library_s_model_is_refused(tmp_path):
    wrapped = FixedThresholdClassifier(LogisticRegression()).fit(SCORE[:, None], LABELS)
    with pytest.raises(TypeError, match="LogisticRegression cannot be saved"):
        mg.save(wrapped, tmp_path / "model")
