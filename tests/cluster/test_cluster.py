"""Fits, predictions and searches on a Dask cluster, against the same on one machine."""

import os
import signal
import time
import warnings
from contextlib import suppress
from uuid import uuid4

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from margrave import (
    SVC,
    SVDD,
    SVR,
    LinearOneClassSVM,
    LinearSVC,
    LinearSVR,
    NuSVC,
    NuSVR,
    OneClassSVM,
    SVMSearchCV,
    verify,
)  # fmt: skip
from margrave.runtime.cluster import ShardedRows, Shards

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(2500, 6))
T = X[:, 0] * X[:, 1] + X[:, 2] + 0.2 * RANDOM.normal(size=len(X))
TARGETS = {"two": np.where(T > 0, "yes", "no"), "three": np.digitize(T, [-0.5, 0.5]), "real": T, "none": None}
WEIGHTS = RANDOM.integers(3, size=len(X)) * (np.arange(len(X)) > 50)


def spread(rows, chunks=(700, 4)):
    if sparse.issparse(rows):
        return da.from_array(rows.toarray(), (700, -1)).map_blocks(sparse.csr_array)
    return da.from_array(rows, chunks)


def assert_same_optimum(model, rows, y, weights=None):
    here = clone(model).fit(rows, y, weights)
    there = clone(model).fit(spread(rows), None if y is None else da.from_array(y, 900), weights)
    gaps = here.certificate_.duality_gap + there.certificate_.duality_gap
    assert there.certificate_.objective == pytest.approx(here.certificate_.objective, abs=gaps, rel=1e-9)
    assert verify(there, rows, y, weights).converged
    return here, there


@pytest.mark.parametrize(
    ("model", "target"),
    [
        (SVC(), "two"),
        (SVC(kernel="poly", class_weight="balanced"), "three"),
        (NuSVC(kernel="laplacian"), "two"),
        (SVC(kernel="exponential", loss="squared_hinge"), "two"),
        (SVR(), "real"),
        (NuSVR(nu=0.2), "real"),
        (OneClassSVM(nu=0.1), "none"),
        (SVDD(nu=0.1, kernel="poly", degree=2), "none"),
        (SVC(n_landmarks=40), "three"),
        (SVR(n_landmarks=40), "real"),
        (LinearSVC(), "three"),
        (LinearSVC(loss="hinge", intercept_scaling=1), "two"),
        (LinearSVC(penalty="l1", C=0.01), "two"),
        (LinearSVC(multi_class="crammer_singer", C=0.01), "three"),
        (LinearSVR(epsilon=0.1), "real"),
    ],
    ids=repr,
)
def test_a_fit_on_the_workers_reaches_the_optimum_of_one_machine(client, model, target):
    assert_same_optimum(model, X, TARGETS[target], WEIGHTS)


@pytest.mark.parametrize("model", [SVC(), LinearSVC()], ids=repr)
@pytest.mark.parametrize(
    "rows",
    [sparse.csr_array(np.maximum(X, 0)), (X + 100).astype(np.float32), (3 * X).astype(int), X + 1e8],
    ids=["sparse", "float32", "whole", "distant"],
)
def test_rows_of_any_kind_are_taken(client, model, rows):
    assert_same_optimum(model, rows, TARGETS["two"])


def test_a_linear_kernel_and_a_linear_boundary_work_far_from_the_origin(client):
    assert_same_optimum(SVC(kernel="linear", C=0.01), X + 1e4, TARGETS["two"])
    assert_same_optimum(LinearOneClassSVM(nu=0.1), X + 10, None)


@pytest.mark.parametrize("gap", [30.0, 1e25])
def test_shards_may_lie_far_apart(client, gap):
    rows = X.copy()
    rows[len(X) // 2 :, 5] = gap
    assert_same_optimum(SVC(gamma=0.2), rows, TARGETS["two"])


@pytest.mark.parametrize("model", [SVC(probability=True), LinearSVC(probability=True)], ids=repr)
def test_predictions_are_lazy_and_of_the_model_as_it_was(client, model):
    here, there = assert_same_optimum(model, X, TARGETS["three"])
    rows, methods = spread(X, ((1000, 0, 1500), 4)), ("predict", "decision_function", "predict_proba")
    lazy, expected = ([getattr(there, method)(one) for method in methods] for one in (rows, X))
    assert there.score(rows, TARGETS["three"]) == there.score(X, TARGETS["three"])
    np.testing.assert_allclose(expected[2], here.predict_proba(X), atol=0.02)
    there.fit(X[:50], TARGETS["two"][:50])
    for found, wanted in zip(lazy, expected, strict=True):
        assert (type(found), found.shape, found.dtype) == (da.Array, wanted.shape, wanted.dtype)
        np.testing.assert_allclose(found.compute(), wanted, atol=1e-12)


def test_a_dask_frame_keeps_its_column_names(client):
    frame = pd.DataFrame(X, columns=list("abcdef"))
    parts = dd.from_pandas(frame.assign(y=TARGETS["three"]), 3)
    model = LinearSVC().fit(parts[list("abcdef")], parts["y"])
    assert (model.predict(parts[list("abcdef")]).compute() == model.predict(frame)).all()
    with pytest.raises(ValueError, match="same order"):
        model.predict(parts[list("bacdef")])


def test_rows_of_unknown_number_are_counted(client):
    rows = spread(X, (700, -1))
    model = LinearSVC().fit(rows[rows[:, 3] > 0], TARGETS["two"][X[:, 3] > 0])
    assert verify(model, X[X[:, 3] > 0], TARGETS["two"][X[:, 3] > 0]).converged


@pytest.mark.parametrize(
    ("model", "share"), [(SVC(C=10), 0.13), (SVC(n_landmarks=20), 0.13), (LinearSVC(), 0.01)], ids=repr
)
def test_most_rows_never_leave_their_workers(client, monkeypatch, model, share):
    fetched, fetch = [], ShardedRows.__getitem__
    monkeypatch.setattr(ShardedRows, "__getitem__", lambda self, rows: fetched.append(len(rows)) or fetch(self, rows))
    monkeypatch.setattr(da.Array, "__array__", None)
    rows = np.random.default_rng(0).normal(size=(40_000, 3))
    model.fit(da.from_array(rows, (5000, 3)), rows[:, 0] > 0)
    assert 0 < max(fetched) <= share * len(rows)


@pytest.mark.parametrize(
    ("model", "rows", "message"),
    [
        (SVC(), np.where(np.arange(len(X))[:, None] == 2000, np.nan, X), "NaN"),
        (SVC(kernel="chi2"), X, "Negative values"),
        (SVC(device="cuda"), X, "Leave device unset"),
        (LinearSVC(), X[:100], "inconsistent numbers"),
        (LinearSVC(), X[:0], "no rows"),
    ],
)
def test_bad_input_is_named(client, model, rows, message):
    with pytest.raises(ValueError, match=message):
        model.fit(spread(rows), TARGETS["two"])


def kill_a_worker(client):
    os.kill(min(client.run(os.getpid).values()), signal.SIGKILL)


@pytest.mark.parametrize("model", [SVC(), LinearSVC(loss="hinge")], ids=repr)
def test_a_fit_outlives_a_worker(client, monkeypatch, model):
    client.wait_for_workers(2)
    calls, start, before = [], Shards.submit_rows, set(client.nthreads())

    def start_and_kill(*arguments, **named):
        futures = start(*arguments, **named)
        calls.append(None)
        if len(calls) == 8:
            kill_a_worker(client)
        return futures

    monkeypatch.setattr(Shards, "submit_rows", start_and_kill)
    assert_same_optimum(model, X, TARGETS["two"])
    assert before - set(client.nthreads())


GRID = {"svc__C": [0.1, 1, 10], "svc__gamma": [0.01, 0.1, 1]}
PIPELINE = make_pipeline(StandardScaler(), SVC())


@pytest.mark.parametrize("grid", [GRID, None], ids=["grid", "gridless"])
def test_a_search_gives_the_scores_of_one_machine(client, grid):
    here, there = (SVMSearchCV(PIPELINE, grid, n_jobs=jobs).fit(X[:600], TARGETS["two"][:600]) for jobs in (1, None))
    assert there.best_score_ == pytest.approx(here.best_score_, abs=0.01)
    if grid:
        np.testing.assert_allclose(there.cv_results_["mean_test_score"], here.cv_results_["mean_test_score"], atol=2e-3)


def test_every_worker_takes_part_in_a_search(client):
    client.wait_for_workers(2)
    search = SVMSearchCV(PIPELINE, GRID, scoring=lambda *_: os.getpid()).fit(spread(X[:300]), TARGETS["two"][:300])
    scorers = {score for split in range(5) for score in search.cv_results_[f"split{split}_test_score"]}
    assert scorers == set(client.run(os.getpid).values())


def test_a_search_outlives_a_worker(client, tmp_path):
    def score_or_die(model, rows, labels):
        if not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return np.mean(model.predict(rows) == labels)

    there = SVMSearchCV(PIPELINE, GRID, scoring=score_or_die).fit(X[:300], TARGETS["two"][:300])
    here = SVMSearchCV(PIPELINE, GRID, n_jobs=1).fit(X[:300], TARGETS["two"][:300])
    assert (tmp_path / "died").exists()
    np.testing.assert_allclose(there.cv_results_["mean_test_score"], here.cv_results_["mean_test_score"], atol=4e-3)


def test_ctrl_c_stops_a_search_on_the_workers_too(client, tmp_path, request):
    caller, handler = os.getpid(), signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, handler))

    def score_and_interrupt(*_):
        with suppress(FileExistsError):
            (tmp_path / "interrupted").mkdir()
            os.kill(caller, signal.SIGINT)
        (tmp_path / uuid4().hex).touch()
        time.sleep(0.05)
        return 0.0

    client.wait_for_workers(2)
    search = SVMSearchCV(SVC(), {"gamma": np.linspace(0.1, 1, 100)}, scoring=score_and_interrupt)
    with pytest.raises(KeyboardInterrupt) as _kept_as_a_notebook_would:
        search.fit(X[:50], TARGETS["two"][:50])
    client.gather([client.submit(int, workers=[worker], pure=False) for worker in client.nthreads()])
    assert len(list(tmp_path.iterdir())) < 250  # Of 500 fits.


def test_the_workers_warnings_and_errors_reach_the_caller(client):
    with pytest.warns(ConvergenceWarning):
        SVMSearchCV(SVC(max_iter=2), {"C": [1, 2]}, refit=False).fit(X[:300], TARGETS["two"][:300])
    with pytest.raises(ValueError, match="'C' parameter"), warnings.catch_warnings():
        SVMSearchCV(SVC(), {"C": [-1]}, error_score="raise").fit(X[:300], TARGETS["two"][:300])


def test_a_time_limit_holds_on_the_workers(client):
    search = SVMSearchCV(PIPELINE, GRID, time_limit=1e-9).fit(X[:300], TARGETS["two"][:300])
    assert (len(search.cv_results_["params"]), len(search.dropped_params_)) == (1, 8)


def test_a_client_that_is_not_running_is_passed_over(client, monkeypatch):
    monkeypatch.setattr(client, "status", "connecting")
    search = SVMSearchCV(PIPELINE, GRID, scoring=lambda *_: os.getpid()).fit(X[:100], TARGETS["two"][:100])
    assert search.best_score_ == os.getpid()
