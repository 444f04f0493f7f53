import json
import sys
import unicodedata
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import preprocessing as pre
from sklearn import svm
from sklearn.pipeline import make_pipeline

import margrave as m
from margrave.io.onnx import classes, decisions, graph
from tests.libsvm_cases import NEW, X, attempt, ours, targets_of

Y = targets_of(X) | {
    "words": np.where(X[:, 0] > 0, "née", "b"),
    "truths": X[:, 0] > 0,
    "labels": X[:, :3] > 0,
    "many": X[:, :2],
}
METHODS = {"label": "predict", "prediction": "predict", "probabilities": "predict_proba", "scores": "decision_function"}


@pytest.fixture(autouse=True)
def _in_an_empty_folder_with_small_chunks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(decisions, "CHUNK", 1500)
    monkeypatch.setattr(classes, "CHUNK", 1500)


def opened(path="model.onnx"):
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options)


def run(session, rows):
    if isinstance(rows, pd.DataFrame):
        epoch = pd.Timestamp(0)
        rows = rows.apply(lambda column: (column - epoch).dt.total_seconds() if column.dtype.kind == "M" else column)
        kinds = {one.name: str if "string" in one.type else float for one in session.get_inputs()}
        feed = {
            name: np.array([kind(cell) for cell in rows[name.rstrip("_")]], object if kind is str else float)
            for name, kind in kinds.items()
        }
    else:
        feed = {"X": rows}
    return dict(zip([one.name for one in session.get_outputs()], session.run(None, feed), strict=True))


def assert_runs_alike(model, rows, tolerance=1e-10, empty=True):
    m.export(model, "model.onnx")
    session = opened()
    for some in (rows, rows[:1]):
        outputs = run(session, some)
        assert ("probabilities" in outputs) == hasattr(model, "predict_proba")
        for name, found in outputs.items():
            expected = getattr(model, METHODS[name])(some)
            assert found.shape == expected.shape
            if name == "label":
                assert found.tolist() == expected.tolist()
            else:
                assert_allclose(found, expected, tolerance, tolerance)
    assert not empty or not any(map(len, run(session, rows[:0]).values()))
    return session


@pytest.mark.parametrize(
    "kernel", ["linear", "rbf", "poly", "sigmoid", "laplacian", "chi2", "cosine", "exponential", "tanimoto"]
)
@pytest.mark.parametrize("kind", [m.SVC(probability=True), m.SVDD()], ids=str)
def test_every_kernel(kernel, kind):
    change = np.abs if kernel == "chi2" else np.asarray
    model = kind.set_params(kernel=kernel, gamma=0.13, coef0=0.3).fit(change(X), Y["four"])
    assert_runs_alike(model, change(np.r_[NEW, 0 * NEW[:1]]))


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (m.SVC(probability=True), "words"),
        (m.SVC(break_ties=False, decision_function_shape="ovo"), "four"),
        (m.SVC(multi_class="ovr", probability=True), "four"),
        (m.SVC(probability=True), "labels"),
        (m.SVC(n_landmarks=20, probability=True), "four"),
        (m.NuSVC(), "truths"),
        (m.SVR(), "many"),
        (m.SVR(epsilon=99), "real"),
        (m.NuSVR(), "real"),
        (m.OneClassSVM(), "real"),
        (m.LinearSVC(probability=True), "two"),
        (m.LinearSVC(probability=True), "four"),
        (m.LinearSVC(), "labels"),
        (m.LinearSVR(), "real"),
        (m.StreamingSVC(), "four"),
        (m.StreamingSVR(), "many"),
        (m.SVMSearchCV(make_pipeline(pre.StandardScaler(), m.SVC()), {"svc__C": [1, 9]}, cv=2), "four"),
    ],
    ids=str,
)
def test_every_estimator(model, target):
    assert_runs_alike(model.fit(X, Y[target]), NEW)


@pytest.mark.parametrize("target", ["two", "four"])
def test_a_compressed_model(target):
    assert_runs_alike(m.compress(m.SVC(probability=True).fit(X, Y[target]), 15), NEW)


def test_sparse_float32_and_precomputed_fits_and_a_linear_outlier_model():
    assert_runs_alike(m.SVC().fit(sparse.csr_array(X, dtype=np.float32), Y["four"]), NEW)
    assert_runs_alike(m.SVC(kernel="precomputed").fit(X @ X.T, Y["four"]), NEW @ X.T)
    assert_runs_alike(m.LinearOneClassSVM().fit(X + 3), NEW + 3)


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("target", ["two", "four"])
def test_imported_models_keep_their_ties_and_probabilities(target):
    assert_runs_alike(m.from_sklearn(svm.SVC(probability=True).fit(X, Y[target])), NEW)
    m.write_libsvm("train", X, Y[target])
    ours("svm-train -b 1 -c 9 train")
    assert_runs_alike(m.load("train.model"), NEW)


@pytest.mark.parametrize("model", [m.SVC(gamma=0.3, probability=True), m.SVDD(kernel="linear")], ids=str)
def test_a_large_offset_costs_no_digits(model):
    assert_runs_alike(model.fit(X + 1e8, Y["four"]), NEW + 1e8)


def test_clusters_far_apart_cost_no_digits():
    X_far, new_far = (rows + 1e7 * (np.arange(len(rows)) % 3)[:, None] for rows in (X, NEW))
    assert_runs_alike(m.SVR(gamma=0.3).fit(X_far, Y["real"]), new_far)


@pytest.mark.parametrize(
    "steps",
    [
        [pre.StandardScaler(with_mean=False), "passthrough", pre.RobustScaler()],
        [pre.MinMaxScaler((1, 2), clip=True), pre.PowerTransformer("box-cox", standardize=False)],
        [make_pipeline(pre.MaxAbsScaler(), pre.Normalizer())],
        [pre.PowerTransformer(), pre.Normalizer("l1")],
        [pre.Normalizer("max")],
    ],
    ids=str,
)
def test_pipelines_of_scalers(steps):
    assert_runs_alike(make_pipeline(*steps, m.SVR(gamma=0.5)).fit(X, Y["real"]), np.r_[NEW, 0 * NEW[:1]], 1e-8)


def table(rows, colours):
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "label": rows[:, 0],
            "colour": random.choice(np.array(colours, object), len(rows)),
            "income": np.where(rows[:, 2] > 1, np.nan, np.exp(3 * rows[:, 1])),
            "constant": 1,
            "member": random.choice(["yes", "No", "?", "soon"], len(rows)),
        }
    )


@pytest.mark.filterwarnings("ignore::margrave.TableWarning")
@pytest.mark.parametrize(
    ("model", "target"),
    [
        (m.AutoSVC(C=9, gamma=0.2, class_weight={7: 3}), "four"),
        (m.AutoSVC(kernel="linear", C=1), "words"),
        (m.AutoSVR(C=9, gamma=0.2), "real"),
    ],
    ids=str,
)
def test_auto_models_read_gaps_and_any_spelling_of_a_category(model, target):
    known = ["Dark red", "Straße", "Café", "007", "a.*(b", "m²", None]
    others = [
        " DARK\u00a0 RED",
        "STRASSE",
        unicodedata.normalize("NFD", "CAFÉ"),
        "7.0",
        "M2",
        "N/A",
        "ab(b",
        "new",
        "70",
    ]
    frame, new = table(X, known), table(NEW, known + others)
    new.loc[:3, "label"], new.loc[:3, "member"] = [np.nan, np.inf, 1e300, -5], ["TRUE", "0", "", "1.0"]
    model.fit(frame, Y[target] + 9 * np.log(frame["income"].fillna(1).to_numpy()) if target == "real" else Y[target])
    assert len(model.encoding_.scaling.asinh_columns) or target != "real"
    session = assert_runs_alike(model, new)
    assert [one.name for one in session.get_inputs()] == ["label_", "colour", "income", "member"]


@pytest.mark.filterwarnings("ignore::margrave.TableWarning")
def test_auto_models_take_dates_as_seconds_and_unix_times_as_they_are():
    def frame(count, start):
        seconds = np.random.default_rng(count).integers(start, start + 10**8, count)
        when = pd.Series(pd.to_datetime(seconds - 16 * 10**8, unit="s"))
        return pd.DataFrame(
            {"when": when.mask(seconds % 9 == 0), "size": seconds % 5, "created_at": seconds[::-1] * 1000}
        )

    rows = frame(300, 155 * 10**7)
    model = m.AutoSVR(kernel="rbf", C=9, gamma=0.1).fit(rows, rows["when"].dt.day_of_week.fillna(3) + rows["size"])
    assert [field.name for field in model.schema_.used["date"]] == ["when", "created_at"]
    assert_runs_alike(model, frame(99, 16 * 10**8), 1e-8)
    early = rows.assign(when=pd.date_range("2021", periods=300, freq="h"))  # It covers days, but not years.
    assert len(model.fit(early, early["when"].dt.hour.to_numpy()).encoding_.scaling.omitted)
    assert_runs_alike(model, early, 1e-8)


def test_an_auto_model_on_an_array_takes_the_same_array_through_the_command():
    rows, new = (np.c_[np.ones(len(one)), np.where(one > 2, np.nan, one)] for one in (X, NEW))
    m.save(model := m.AutoSVC(C=1, gamma=0.2).fit(rows, Y["four"]), "saved")
    assert_runs_alike(model, new)
    ours("export saved other.onnx")
    assert_array_equal(run(session := opened("other.onnx"), new)["label"], model.predict(new))
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == [-2, 3, 5, 7]
    assert "End the name in .onnx" in attempt("export saved other.txt").stderr


@pytest.mark.filterwarnings("ignore::margrave.TableWarning")
@pytest.mark.parametrize(
    ("model", "rows", "cause"),
    [
        (m.SVC(kernel=lambda a, b: a @ b.T), X, "callable kernel"),
        (m.AutoSVC(C=1, kinds={"note": "text"}), pd.DataFrame({"note": Y["words"]}), "text column 'note'"),
        (svm.SVC(), X, "from_sklearn"),
    ],
)
def test_what_cannot_be_exported_is_refused_by_name(model, rows, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        m.export(model.fit(rows, Y["two"]), "model.onnx")
    assert not Path("model.onnx").exists()


def test_a_model_too_large_for_the_format_is_refused_before_it_is_made_dense():
    wide = sparse.csr_array((X[:, 0], np.arange(len(X)), np.arange(len(X) + 1)), (len(X), graph.LARGEST // 16))
    with pytest.raises(ValueError, match="more than 2 GB"):
        m.export(m.SVC(gamma=1).fit(wide, Y["two"]), "model.onnx")


def test_without_the_extra_the_error_names_it(monkeypatch):
    for name in [name for name in sys.modules if name.startswith("margrave.io.onnx.")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(ImportError, match=r"margrave\[onnx\]"):
        m.export(m.SVC().fit(X, Y["two"]), "model.onnx")
