"""Pipelines with steps other than scalers, run by ONNX Runtime. Most need skl2onnx, which is no dependency."""

import sys

import numpy as np
import pandas as pd
import pytest
from sklearn import preprocessing as pre
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.compose import ColumnTransformer, make_column_selector, make_column_transformer
from sklearn.decomposition import PCA, TruncatedSVD
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import make_pipeline, make_union

import margrave as m
from tests.io.test_onnx import assert_runs_alike, opened

random = np.random.default_rng(0)
X = random.normal(size=(80, 4))
Y = np.digitize(X[:, 0] + X[:, 1] ** 2, [0.3, 1.5])
GAPS = np.where(random.random(X.shape) < 0.1, np.nan, X)
FRAME = pd.DataFrame(GAPS, columns=["age", "label", "fare", "unused"]).assign(
    port=random.choice(np.array(["Cobh", "Southampton", np.nan], object), 80),
    deck=random.choice(list("ABC"), 80),
    grade=random.integers(1, 4, 80),
)


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def fitted(*steps, rows):
    return clone(make_pipeline(*steps, m.SVC(gamma=0.1, probability=True))).fit(rows, Y)


@pytest.mark.filterwarnings("ignore:Skipping features without any observed")
def test_imputers_and_branches_need_no_other_library(monkeypatch):
    monkeypatch.setitem(sys.modules, "skl2onnx.common", None)
    assert_runs_alike(fitted(SimpleImputer(add_indicator=True), rows=(empty := GAPS * [1, 1, np.nan, 1])), empty)
    assert_runs_alike(fitted(SimpleImputer(missing_values=0), rows=X.round()), X.round())
    union = make_union(pre.MinMaxScaler(), "passthrough")
    branches = [("a", make_pipeline(SimpleImputer(), union), ["label", "age"]), ("b", "passthrough", [6])]
    session = assert_runs_alike(fitted(ColumnTransformer(branches, transformer_weights={"b": 0.3}), rows=FRAME), FRAME)
    assert [one.name for one in session.get_inputs()] == ["age", "label_", "grade"]
    by_position = make_column_transformer((pre.StandardScaler(), slice(1, 3)), ("drop", [0]), remainder="passthrough")
    assert_runs_alike(fitted(by_position, rows=X), X)
    with pytest.raises(ValueError, match=r"step PCA .* pip install skl2onnx"):
        m.export(fitted(PCA(), rows=X), "model.onnx")


@pytest.fixture
def _skl2onnx():
    pytest.importorskip("skl2onnx")


@pytest.mark.usefixtures("_skl2onnx")
@pytest.mark.parametrize(
    ("steps", "rows", "tolerance"),
    [
        ([SimpleImputer(), pre.StandardScaler(), PCA(3, whiten=True)], GAPS, 1e-10),
        ([make_union(TruncatedSVD(2), SelectKBest(k=1), KMeans(3, random_state=0))], X, 1e-10),
        ([pre.PolynomialFeatures(), pre.StandardScaler()], X, 1e-4),
        ([KNNImputer()], GAPS, 1e-4),
    ],
    ids=["PCA", "union", "float32 only", "KNNImputer"],
)
def test_steps_on_a_matrix(steps, rows, tolerance):
    assert_runs_alike(fitted(*steps, rows=rows), rows, tolerance, empty=False)


@pytest.mark.usefixtures("_skl2onnx")
def test_a_table_of_numbers_and_text():
    one_hot = pre.OneHotEncoder(handle_unknown="ignore")
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), pre.StandardScaler()), make_column_selector("age|fare")),
        (make_pipeline(SimpleImputer(strategy="most_frequent", add_indicator=True), one_hot), ["port", "grade"]),
        (one_hot, ["grade", "port"]),
        (pre.OrdinalEncoder(), ["deck"]),
    )
    assert_runs_alike(fitted(columns, rows=FRAME), FRAME.replace("Cobh", "Cherbourg"), empty=False)


@pytest.mark.usefixtures("_skl2onnx")
def test_texts():
    texts = np.array([" ".join(random.choice(["red", "Green", "blue", "sky"], 5)) for _ in Y], object)
    m.export(model := fitted(TfidfVectorizer(), rows=texts), "model.onnx")
    np.testing.assert_allclose(opened().run(["scores"], {"X": texts})[0], model.decision_function(texts), atol=1e-4)


@pytest.mark.usefixtures("_skl2onnx")
@pytest.mark.parametrize(
    "step", [Nystroem(n_components=5), LinearDiscriminantAnalysis(), pre.FunctionTransformer(np.sin)]
)
def test_a_step_that_it_cannot_convert_is_named(step):
    with pytest.raises(ValueError, match=f"step {type(step).__name__} cannot"):
        m.export(fitted(step, rows=X), "model.onnx")
