"""Margrave inside other libraries. Each test is skipped unless its library is installed; none is a dependency."""

import subprocess
import sys
from importlib.util import find_spec
from textwrap import dedent

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_iris
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import margrave as mg
from margrave.estimators.estimator import Estimator
from tests.io.saved.sameness import assert_same
from tests.io.saved.samples import FILES, all_samples

pytestmark = pytest.mark.filterwarnings("ignore")  # The libraries have deprecations of their own.
X, Y = load_iris(return_X_y=True)


@pytest.fixture(autouse=True)
def _offline_in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "runs").as_uri())


def test_skops_has_one_type_to_trust():
    skops = pytest.importorskip("skops.io")
    for name, sample in all_samples().items():
        model = None if sample.kernel else mg.load(min(FILES.rglob(f"{name}.margrave")))
        if isinstance(model, Estimator):
            trusted = skops.get_untrusted_types(data=(content := skops.dumps(model)))
            assert trusted == [f"margrave.{type(model).__name__}"], name
            assert_same(model, skops.loads(content, trusted=trusted), name)


def test_mlflow_saves_and_serves():
    mlflow = pytest.importorskip("mlflow")
    model = make_pipeline(StandardScaler(), mg.SVC(probability=True)).fit(X, Y)
    mlflow.sklearn.save_model(model, "model", skops_trusted_types=["margrave.SVC"], pip_requirements=["margrave"])
    assert_array_equal(mlflow.sklearn.load_model("model").predict_proba(X), model.predict_proba(X))
    assert_array_equal(mlflow.pyfunc.load_model("model").predict(X), model.predict(X))


def test_converters_take_what_to_sklearn_gives():
    skl2onnx, m2cgen, eli5 = map(pytest.importorskip, ("skl2onnx", "m2cgen", "eli5"))
    from onnxruntime import InferenceSession

    for ours in mg.SVC(), mg.SVR(), mg.LinearSVC():
        theirs, rows = mg.to_sklearn(ours.fit(X, Y)), X.astype(np.float32)
        session = InferenceSession(skl2onnx.to_onnx(theirs, rows).SerializeToString())
        assert_allclose(session.run(None, {"X": rows})[0].ravel(), ours.predict(X), atol=1e-4)
    exec(m2cgen.export_to_python(mg.to_sklearn(regressor := mg.SVR().fit(X, Y))), code := {})
    assert_allclose([code["score"](row) for row in X], regressor.predict(X), atol=1e-9)
    weights = eli5.explain_weights(theirs).targets[0].feature_weights
    assert max(one.weight for one in weights.pos if one.feature != "<BIAS>") == ours.coef_[0].max()


# Each script checks that the library fitted one of Margrave's models, and that the result is sound.
SCRIPTS = {
    "mlflow": """
        import mlflow
        mlflow.sklearn.autolog(log_models=False, log_datasets=False)
        margrave.SVC(C=3).fit(X, y)
        run = mlflow.last_active_run().data
        assert run.params["C"] == "3" and run.metrics["training_score"] > 0.95
    """,
    "pyod": """
        from pyod.models.ocsvm import OCSVM
        model = OCSVM().fit(X)
        assert model.detector_.certificate_.converged and model.predict(X + 9).all()
    """,
    "tslearn": """
        from tslearn.svm import TimeSeriesSVC
        model = TimeSeriesSVC(kernel="gak", gamma=5.0).fit(X[::3], y[::3])
        assert model.svm_estimator_.certificate_.converged and model.score(X[1::3], y[1::3]) > 0.85
    """,
    "pyriemann": """
        import pickle
        from pyriemann.classification import SVC
        matrices = X[:, :, None] * np.eye(4)
        model = pickle.loads(pickle.dumps(SVC(probability=True).fit(matrices, y)))
        assert model.certificate_.converged and model.score(matrices, y) > 0.9
    """,
    "nilearn": """
        from nibabel import Nifti1Image
        from nilearn.decoding import Decoder
        images = Nifti1Image(X[50:].T.reshape(2, 2, 1, -1), np.eye(4))
        mask = Nifti1Image(np.ones((2, 2, 1), np.int8), np.eye(4))
        for svm in "svc_l1", margrave.LinearSVC():
            model = Decoder(svm, mask=mask, cv=2, screening_percentile=100, n_jobs=2).fit(images, y[50:])
            assert "C" in model.cv_params_[1] and model.score(images, y[50:]) > 0.9
    """,
    "mokapot": """
        import mokapot
        search = mokapot.PercolatorModel().estimator.fit(X, np.sign(y))
        assert type(search.estimator) is margrave.LinearSVC and search.best_score_ == 1
    """,
    "qiskit_machine_learning": """
        from qiskit.circuit.library import z_feature_map
        from qiskit_machine_learning.algorithms import QSVC
        from qiskit_machine_learning.kernels import FidelityStatevectorKernel
        kernel = FidelityStatevectorKernel(feature_map=z_feature_map(2, reps=1))
        model = QSVC(quantum_kernel=kernel).fit(X[:100:4, 2:] / 4, y[:100:4])
        assert model.certificate_.converged and model.score(X[1:100:4, 2:] / 4, y[1:100:4]) > 0.9
    """,
}
START = "import numpy as np, margrave, sklearn.datasets\nX, y = sklearn.datasets.load_iris(return_X_y=True)\n"


@pytest.mark.parametrize("library", SCRIPTS)
def test_a_library_works_under_the_patch(library, tmp_path):
    if find_spec(library) is None:
        pytest.skip(f"{library} is not installed")
    (tmp_path / "script.py").write_text(START + dedent(SCRIPTS[library]))
    done = subprocess.run([sys.executable, "-m", "margrave.patch", "script.py"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
