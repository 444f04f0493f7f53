"""`compress`: a model of few vectors that decides as the original does, and says how closely."""

import json

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from scipy import sparse
from sklearn import svm
from sklearn.datasets import make_blobs, make_classification
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import margrave
from margrave import SVC, SVDD, SVR, AutoSVC, AutoSVR, LinearSVC, SVMSearchCV, compress, load, save, verify
from margrave.cli import main
from tests.cases import CASES, DETECTORS, NEW_ROWS, dense, each, gram, larger, values

CASE, ROWS = larger(CASES["SVC-3"], 600)
FRAME = pl.DataFrame({"size": ROWS[:, 0], "age": ROWS[:, 1], "town": np.where(ROWS[:, 2] > 0, "Ely", "Bath")})
RING = np.where(ROWS[:, 0] ** 2 + ROWS[:, 1] ** 2 + 0.3 * ROWS[:, 2] > 1.4, "out", "in")


@pytest.mark.parametrize("given", [True, False])
@each()
def test_every_estimator_keeps_its_values(case, given):
    case, rows = larger(case, 400)
    model = case.fit(rows, gamma=0.2, **{"nu": 0.55} if case.name == "NuSVC" else {})
    before = values(model, NEW_ROWS)
    small = compress(model, 30, rows if given else None)
    assert len(small.support_vectors_) == len(small.support_) == small.n_support_.sum() <= 30 < len(model.support_)
    assert np.abs(values(small, NEW_ROWS) - before).mean() < 0.03 * before.std()
    np.testing.assert_array_equal(values(model, NEW_ROWS), before)
    if case.name in DETECTORS:
        assert small.predict([[50.0, 50.0, 50.0]]) == -1


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, np.float32])
@pytest.mark.parametrize(
    "kernel", ["linear", "poly", "rbf", "sigmoid", "laplacian", "chi2", "cosine", "exponential", "tanimoto"]
)
def test_the_attributes_give_the_decision_values(kernel, form):
    rows, settings = form(np.maximum(ROWS + 1, 0)), {"gamma": 0.05, "coef0": 0.1}
    model = SVC(kernel=kernel, **settings).fit(rows, CASE.y)
    small = compress(model, 25, rows)
    sums = gram(kernel, dense(rows).astype(float), dense(small.support_vectors_).astype(float), **settings)
    np.testing.assert_allclose(values(small, rows), sums @ dense(small.dual_coef_).T + small.intercept_, atol=1e-4)
    assert small.compression_.agreement > 0.94


def test_the_report_is_what_the_models_do():
    model = SVC(gamma=1).fit(ROWS, RING)
    small = compress(model, 4, ROWS)
    errors, report = small.decision_function(ROWS) - model.decision_function(ROWS), small.compression_
    assert report.agreement == np.mean(small.predict(ROWS) == model.predict(ROWS)) < 1
    assert (report.rms_error, report.max_error) == pytest.approx((np.sqrt(np.mean(errors**2)), np.abs(errors).max()))
    assert (report.n_vectors, report.original_vectors, report.rows) == (4, len(model.support_), len(ROWS))
    assert "support vectors" in str(compress(model, 4).compression_)
    assert not hasattr(small.fit(ROWS, RING), "compression_")


def test_moved_vectors_beat_any_support_vector():
    # Two round classes need one vector, at a centre where no support vector lies.
    model = SVC(gamma=0.5).fit(ROWS[:, :2], np.hypot(*ROWS[:, :2].T) < 1.2)
    small = compress(model, 1, ROWS[:, :2])
    assert np.linalg.norm(small.support_vectors_) < 0.2 < np.linalg.norm(model.support_vectors_, axis=1).min()


def test_outlying_new_rows_get_no_wild_values():
    random = np.random.default_rng(0)
    rows = random.lognormal(size=(3000, 6))
    y = np.log(rows[:, 0] * rows[:, 1]) + random.normal(scale=0.3, size=len(rows))
    model = SVR(C=10).fit(rows[:1000], y[:1000])
    small = compress(model, 40, rows[:1000])
    assert np.abs(small.predict(rows[1000:]) - model.predict(rows[1000:])).max() < 2.5 * y.std()


def test_a_model_of_many_classes_keeps_its_decisions():
    rows, y = make_blobs(600, centers=20, random_state=0)
    model = SVC(gamma=0.05).fit(rows, y)
    assert np.mean(compress(model, 25, rows).predict(rows + 0.1) == model.predict(rows + 0.1)) > 0.97


def test_vectors_do_not_learn_wide_rows_by_heart():
    rows, y = make_classification(1200, 500, n_informative=250, class_sep=1.5, random_state=0)
    rows = StandardScaler().fit_transform(rows)
    model = SVC().fit(rows[::2], y[::2])
    assert compress(model, 29, rows[::2]).score(rows[1::2], y[1::2]) > 0.79  # Moved to the end, they score 0.75.


def test_sparse_vectors_stay_as_sparse():
    rows = sparse.random_array((400, 60), density=0.1, format="csr", rng=0)
    model = SVC().fit(rows, rows @ np.cos(np.arange(60)) > 0)
    small = compress(model, 20, rows)
    assert small.support_vectors_.nnz <= rows[small.support_].nnz


def test_a_model_that_is_small_already_stays_as_it_is():
    model = CASE.fit(ROWS)
    same = compress(model, 10_000)
    assert (same.compression_.agreement, same.compression_.max_error) == (1, 0)
    assert verify(same, ROWS, CASE.y).converged


@pytest.mark.parametrize(
    "fit",
    [
        lambda: SVC(kernel=lambda a, b: gram("rbf", a, b, gamma=0.2)).fit(ROWS, CASE.y),
        lambda: SVC(n_landmarks=80).fit(ROWS, CASE.y),
        lambda: SVC().fit(ROWS, ROWS[:, :2] > 0),
        lambda: SVC(kernel="linear").fit(ROWS, np.digitize(ROWS[:, 0], np.linspace(-1.5, 1.5, 9))),
        lambda: SVDD(kernel="linear").fit(ROWS),
        lambda: margrave.from_sklearn(svm.SVC().fit(ROWS, CASE.y)),
    ],
    ids=["callable", "landmarks", "multilabel", "many-hyperplanes", "linear-sphere", "imported"],
)
def test_other_kinds_of_model(fit):
    model = fit()
    small = compress(model, 30, ROWS)
    assert len(small.support_vectors_) <= 30
    assert np.mean(small.predict(ROWS) == model.predict(ROWS)) > 0.97


@pytest.mark.parametrize(
    ("model", "X", "y"),
    [
        (make_pipeline(StandardScaler(), SVC(probability=True)), 100 * ROWS, CASE.y),
        (SVMSearchCV(SVC(probability=True), {"C": [1, 3]}, cv=2), ROWS, CASE.y),
        (AutoSVC(kernel="rbf", C=1, gamma=0.3, cv=2), FRAME, RING),
        (AutoSVR(kernel="rbf", C=1, gamma=0.3, cv=2), FRAME, np.sin(ROWS[:, 0])),
    ],
)
def test_a_wrapped_model_keeps_its_calibration_and_saves(model, X, y, tmp_path):
    small = compress(model.fit(X, y), 30, X)
    save(small, tmp_path / "small")
    loaded, method = load(tmp_path / "small"), "predict_proba" if hasattr(model, "predict_proba") else "predict"
    assert np.abs(getattr(small, method)(X) - getattr(model, method)(X)).mean() < 0.01
    np.testing.assert_array_equal(getattr(loaded, method)(X), getattr(small, method)(X))
    assert (type(small), loaded.compression_) == (type(model), small.compression_)


def test_what_cannot_be_done_is_refused():
    model = CASE.fit(ROWS)
    with pytest.raises(TypeError, match="needs a kernel model"):
        compress(LinearSVC().fit(ROWS, CASE.y), 5)
    with pytest.raises(ValueError, match="precomputed"):
        compress(SVC(kernel="precomputed").fit(ROWS @ ROWS.T, CASE.y), 5)
    with pytest.raises(ValueError, match="whole number"):
        compress(model, 0.05)
    with pytest.raises(ValueError, match="has 2 features"):
        compress(model, 5, ROWS[:, :2])
    with pytest.raises(ValueError, match="Verify the original"):
        verify(compress(model, 5), ROWS, CASE.y)


def test_the_command_takes_rows_with_or_without_their_target(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    FRAME.write_csv("plain.csv")
    FRAME.with_columns(ring=RING).write_csv("train.csv")
    run = CliRunner().invoke
    assert run(main, "fit train.csv --target ring -C 1 --gamma 0.3 -o big").exit_code == 0
    for data in ("train.csv", "plain.csv", ""):
        report = json.loads(run(main, f"compress big {data} --vectors 20 -o small --json").stdout)
        assert (report["n_vectors"], report["measured_on"]) == (20, "X" if data else "support vectors")
        assert np.mean(load("small").predict(FRAME) == load("big").predict(FRAME)) > 0.98
    assert "20 vectors in place of" in run(main, "inspect small").stdout
