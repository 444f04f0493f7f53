"""`estimate`, what the Auto models make of it, and the refusal of fits that have no room."""

import json

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GroupKFold, KFold, PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from margrave import SVC, SVR, AutoSVC, AutoSVR, LinearSVC, OneClassSVM, StreamingSVC, SVMSearchCV, estimate, load
from margrave.estimators.validation import memory as room
from margrave.workflows.auto import projection
from margrave.workflows.parts import Parts
from tests.cli.running import run
from tests.memory import with_peak_memory

_random = np.random.default_rng(0)
X, NOISE = _random.normal(size=(12_000, 4)), 0.3 * _random.normal(size=12_000)
CURVED, STRAIGHT = X[:, 0] * X[:, 1] + NOISE, X[:, 0] + NOISE


@pytest.fixture
def all_fits_are_long(monkeypatch):
    for name, value in {"EXACT_WORK": 0, "SAVING": 0, "LANDMARKS": 40, "LARGE": 1500}.items():
        monkeypatch.setattr(projection, name, value)


@pytest.mark.parametrize(
    ("model", "y"), [(SVC(), CURVED > 0), (SVR(epsilon=0.5), CURVED), (OneClassSVM(nu=0.1), None)], ids=str
)
def test_support_and_memory_are_near_the_true_ones(model, y):
    found = estimate(model, X, y)
    assert not hasattr(model, "support_")
    model, peak = with_peak_memory(lambda: model.fit(X, y))
    assert 0.6 < found.n_support / len(model.support_) < 1.6
    assert 1 / 3 < found.memory / peak < 3
    assert (found.recommendation, found.n_landmarks) == ("exact", None)


def test_a_search_s_memory_counts_its_folds():
    rows, y = np.tile(X[:6000], 10), CURVED[:6000] > 0
    search = SVMSearchCV(make_pipeline(StandardScaler(), LinearSVC()), {"linearsvc__C": [1, 2]}, cv=10, n_jobs=2)
    found = estimate(search, rows, y)
    assert 1 / 2 < found.memory / with_peak_memory(lambda: search.fit(rows, y))[1] < 2


@pytest.mark.parametrize(("power", "share"), [(2, 0.3), (1.5, None)])
def test_time_follows_rows_times_support_vectors(power, share):
    def pilot(count):
        support = int(share * count) if share else int(10 * count**0.5)
        model = SVC().fit(X[:20], CURVED[:20] > 0)
        model.support_ = np.arange(support)
        return projection.Pilot(np.arange(count), model, 1e-7 * count**power)

    found = projection.projected(pilot(10_000), pilot(40_000), 10**6)
    assert found.seconds == pytest.approx(1e-7 * 1e6**power)
    assert found.n_support == (300_000 if share else 10_000)


@pytest.mark.usefixtures("all_fits_are_long")
@pytest.mark.parametrize(("y", "method"), [(CURVED, "landmarks"), (STRAIGHT, "linear")], ids=["curved", "straight"])
def test_a_long_fit_is_advised_by_what_a_linear_model_can_do(y, method):
    for model, target in (make_pipeline(StandardScaler(), SVC(class_weight="balanced")), y > 0), (SVR(), y):
        found = estimate(model, X, target, np.ones(len(X)))
        assert (found.recommendation, found.n_landmarks) == (method, 40 if method == "landmarks" else None)
        assert f"recommended: {method}" in str(found)


@pytest.mark.parametrize(
    ("model", "rows", "method"),
    [
        (LinearSVC(), sparse.coo_array(X[:3000]), "linear"),
        (StreamingSVC(), X[:3000], "linear"),
        (SVC(n_landmarks=20), X[:3000], "landmarks"),
        (SVC(kernel="precomputed"), rbf_kernel(X[:1200]), "exact"),
        (SVC(), X[:9].tolist(), "exact"),
        (SVMSearchCV(SVC(), {"C": [1, 2]}, cv=2), X[:3000], "exact"),
        (AutoSVC(kernel="rbf", C=1, gamma=0.3, cv=2), pl.DataFrame(X[:2500]), "exact"),
    ],
    ids=["linear", "streaming", "landmarks", "precomputed", "tiny", "search", "auto"],
)
def test_other_models_and_rows(model, rows, method):
    y = np.where(CURVED > 0, "in", "out")[: np.shape(rows)[0]]
    found = estimate(model, rows, y)
    assert found.recommendation == method
    assert found.seconds > 0 < found.memory
    if support := len(getattr(Parts.of(model.fit(rows, y), "test").svm, "support_", ())):
        assert 0.6 < found.n_support / support < 1.6


def test_a_rare_class_is_in_every_sample():
    rare = np.arange(len(X)) == 7
    assert estimate(SVC(), X, rare).n_support > 0
    assert estimate(SVC(), X, rare[:, None]).n_support > 0
    assert estimate(SVC(), X, rare | (NOISE > 0), rare | (NOISE <= 0)).n_support > 0


@pytest.mark.parametrize("cv", [list(KFold(2).split(X)), PredefinedSplit(-1 * (NOISE > 0)), GroupKFold(2)])
def test_a_search_may_have_splits_of_the_user_s_own(cv):
    found = estimate(SVMSearchCV(SVC(), {"C": [1]}, cv=cv), X, CURVED > 0)
    assert found.n_support == estimate(SVC(), X, CURVED > 0).n_support


@pytest.mark.usefixtures("all_fits_are_long")
@pytest.mark.parametrize(("kind", "y"), [(AutoSVC, CURVED[:2500] > 0), (AutoSVR, CURVED[:2500])], ids=["svc", "svr"])
def test_an_auto_model_takes_landmarks_for_a_long_fit_unless_told_not_to(kind, y):
    model = kind(C=1, gamma=0.3, cv=2, search_rows=200).fit(X[:2500], y)
    assert len(model.estimator_.support_) == 40
    assert "through 40 landmarks" in " ".join(model.summary().findings)
    assert model.summary().support_share > 0.2
    assert model.set_params(n_landmarks=None).fit(X[:2500], y).estimator_.certificate_.landmarks is None


def test_an_auto_model_of_ordinary_size_is_exact(monkeypatch):
    monkeypatch.setattr(projection, "LARGE", 1500)
    model = AutoSVC(C=1, gamma=0.3, cv=2, search_rows=200).fit(X[:2500], CURVED[:2500] > 0)
    assert model.estimator_.certificate_.landmarks is None


@pytest.mark.usefixtures("all_fits_are_long")
@pytest.mark.parametrize(("options", "landmarks"), [((), 40), (("--exact",), None), (("--landmarks", "9"), 9)])
def test_the_command_shows_the_estimate(options, landmarks, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pl.DataFrame(X[:1600]).with_columns(y=CURVED[:1600] > 0).write_csv("rows.csv")
    result = run("fit", "rows.csv", "--target", "y", "-C", "1", "--gamma", "0.3", "-o", "model", "--json", *options)
    assert result.stderr.startswith("Estimate   final fit on 1,600 rows: about ")
    assert json.loads(result.stdout)["estimate"]["recommendation"] == "landmarks"
    assert load("model").estimator_.certificate_.landmarks == landmarks


@pytest.mark.parametrize(
    ("model", "rows", "advice"),
    [
        (SVC(), np.broadcast_to(np.uint8(1), (10**6, 10**4)), "float32 or float64"),
        (LinearSVC(), np.broadcast_to(1.0, (10**9, 1)), "fewer rows"),
        (SVC(n_landmarks=10**4), X, "Lower n_landmarks"),
    ],
    ids=["conversion", "rows", "landmarks"],
)
def test_a_fit_with_no_room_is_refused_before_any_row_is_read(model, rows, advice, monkeypatch):
    monkeypatch.setattr(room, "free_bytes", lambda: 10**9)
    with pytest.raises(MemoryError, match=f"1.0 GB is free.*{advice}"):
        model.fit(rows, None)


def test_a_small_fit_never_asks_about_memory(monkeypatch):
    monkeypatch.setattr(room, "free_bytes", lambda: pytest.fail("asked"))
    SVC().fit(X[:50], CURVED[:50] > 0)
