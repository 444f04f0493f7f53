"""What a model can do after `save` and `load`."""

import errno
import gc
import subprocess
import sys
from datetime import date
from decimal import Decimal
from enum import Enum

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from scipy import sparse
from sklearn import svm as peer
from sklearn.base import clone
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.metrics import f1_score, make_scorer
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel
from sklearn.model_selection import RepeatedStratifiedKFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import margrave as mg
from margrave.io.saved import container
from tests.io.saved.sameness import assert_same
from tests.io.saved.samples import FILES, on
from tests.io.saved.samples.estimators import FRAME, NEW, TARGET, THREE, TWO, WORDS, X, shared_letters

quickly = settings(max_examples=25, deadline=None, derandomize=True, suppress_health_check=list(HealthCheck))


@pytest.fixture
def again(tmp_path):
    def round_trip(model, **options):
        mg.save(model, tmp_path / "model")
        return mg.load(tmp_path / "model", **options)

    return round_trip


@quickly
@given(
    st.sampled_from([mg.SVC, mg.NuSVC, mg.SVR, mg.NuSVR, mg.OneClassSVM, mg.SVDD]),
    st.sampled_from(["rbf", "linear", "poly", "laplacian", "cosine", "exponential", "tanimoto"]),
    st.sampled_from([np.asarray, np.float32, sparse.csr_array, sparse.csr_matrix, pd.DataFrame]),
    st.integers(2, 4),
    st.integers(1, 6),
    st.integers(0, 99),
)
@pytest.mark.filterwarnings("ignore")
def test_any_kernel_model_gives_the_same_bits(again, kind, kernel, form, classes, width, seed):
    random, y = np.random.default_rng(seed), np.arange(24) % classes
    rows = random.normal(size=(24, width + 1)) * (random.random((24, width + 1)) < 0.8)
    rows[np.arange(24), y % (width + 1)] += 4.0 * np.where(y < 2, 1, -1)
    model = kind(kernel=kernel, **({"nu": 0.9} if kind is mg.NuSVC else {})).fit(form(rows), y, 1 + np.arange(24) // 12)
    assert_same(again(model), model)
    assert_same(on(form(rows / 2))(again(model)), on(form(rows / 2))(model))


_scalars = st.none() | st.booleans() | st.integers() | st.text() | st.binary() | st.dates() | st.datetimes()
_scalars |= st.timedeltas() | st.times() | st.decimals(allow_nan=False) | st.floats(allow_nan=False)
_dtypes = arrays.boolean_dtypes() | arrays.integer_dtypes(endianness="=") | arrays.floating_dtypes(endianness="=")
_dtypes |= arrays.unicode_string_dtypes(endianness="=") | arrays.datetime64_dtypes(endianness="=")
_values = st.recursive(
    _scalars
    | st.floats()
    | arrays.arrays(_dtypes, arrays.array_shapes(min_side=0, max_side=3))
    | st.frozensets(_scalars),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(_scalars | st.just("$array"), inner),
    max_leaves=8,
)


@settings(quickly, max_examples=100)
@given(_values)
def test_any_plain_value_of_a_parameter_comes_back(again, value):
    model = mg.load(FILES / "linear-svr.margrave").set_params(random_state=value)
    assert_same(again(model).random_state, value)


@pytest.mark.parametrize(
    "kind", [mg.SVC, mg.LinearSVC, mg.StreamingSVC, lambda: mg.AutoSVC(kernel="linear", C=1, cv=2)]
)
@pytest.mark.parametrize(
    "labels",
    [
        np.array([False, True]),
        np.array([3, 2**64 - 1], np.uint64),
        np.array([-1, 1], np.int8),
        np.array([1, 2], np.float32),
        np.array(["007", "日本\n\"'"]),
        np.array(["007", "7.5"], object),
    ],
    ids=lambda labels: labels.dtype.str,
)
def test_labels_keep_their_type(again, kind, labels):
    model = kind().fit(X, labels[TWO.astype(int)])
    assert_same(again(model).predict(NEW), model.predict(NEW))


@pytest.mark.parametrize(
    "labels",
    [
        np.array([date(2020, 1, 1), date(2021, 1, 1)]),
        np.array(["2020", "2021"], "M8[ns]"),
        np.array([Decimal("1.10"), Decimal(2)]),
        np.array([b"a", b"b"]),
        np.array([1, "b"], object),
        np.array(["a", "b"], "T"),
    ],
    ids=lambda labels: type(labels[0]).__name__,
)
def test_rarer_labels_keep_their_type(again, labels):
    model = mg.load(FILES / "auto-svc.margrave")
    model.classes_ = labels
    assert_same(again(model).classes_, labels)


def test_column_names_are_still_checked(again):
    with pytest.raises(ValueError, match="größe"):
        again(mg.SVC().fit(FRAME, TWO)).predict(FRAME.rename(columns={"größe": "size"}))


@pytest.mark.parametrize("model", [mg.SVC(), mg.NuSVR(), mg.LinearSVC(loss="hinge"), mg.LinearSVR()])
def test_a_loaded_model_verifies_and_starts_warm_as_the_original_does(again, model):
    y = THREE if hasattr(model, "class_weight") else TARGET
    loaded = again(model.fit(X, y))
    assert mg.verify(loaded, X, y) == mg.verify(model, X, y)
    assert_same(*(one.set_params(warm_start=True, C=2).fit(X, y) for one in (loaded, model)))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_stream_goes_on_as_it_would_have(again, form):
    random = np.random.default_rng(0)
    kept = mg.StreamingSVC(class_weight="balanced", random_state=np.random.RandomState(3), n_jobs=1)
    saved = clone(kept)
    for classes in 2, 2, 5, 7:
        rows, y = form(random.normal(size=(60, 4))), np.arange(60) % classes
        saved = again(saved.partial_fit(rows, y))
        assert_same(saved, kept.partial_fit(rows, y).set_params(random_state=saved.random_state))
    assert_same(again(kept).fit(rows, y).coef_, kept.fit(rows, y).coef_)


@pytest.mark.parametrize(
    ("kernel", "rows"),
    [
        (laplacian_kernel, FRAME[:8]),
        (laplacian_kernel, pl.DataFrame(X[:8])),
        (laplacian_kernel, sparse.csr_array(X[:8])),
        (shared_letters, pd.Series(WORDS)),
        (shared_letters, [set(word) for word in WORDS]),
    ],
)
def test_a_callable_kernel_is_passed_again(again, kernel, rows):
    model = mg.SVC(kernel=kernel).fit(rows, np.arange(8) > 3)
    assert_same(again(model, kernel=kernel).decision_function(rows), model.decision_function(rows))
    with pytest.raises(ValueError, match=r"Pass it again: load\(path, kernel="):
        again(model)
    with pytest.raises(ValueError, match="Pass the one that fit had"):
        again(model, kernel=rbf_kernel)


def test_a_kernel_that_is_not_needed_is_refused():
    with pytest.raises(ValueError, match="no callable kernel"):
        mg.load(FILES / "svc.margrave", kernel=rbf_kernel)


def test_a_search_keeps_its_grid_and_splitter_and_names_the_code_that_it_lost(again):
    grid = [{"scale": [MinMaxScaler(), "passthrough"]}, {"svm__degree": range(2, 4), "svm__kernel": ["poly"]}]
    search = mg.SVMSearchCV(
        Pipeline([("scale", StandardScaler()), ("svm", mg.SVC())]),
        grid,
        cv=RepeatedStratifiedKFold(n_splits=2, n_repeats=1, random_state=0),
        scoring={"accuracy": "accuracy", "mine": make_scorer(f1_score)},
        refit="accuracy",
    ).fit(X, TWO)
    loaded = again(search)
    assert_same(
        (loaded.cv_results_, loaded.cv, loaded.predict(NEW)), (search.cv_results_, search.cv, search.predict(NEW))
    )
    assert loaded.score(X, TWO) == search.score(X, TWO)
    with pytest.raises(ValueError, match="is code"):
        loaded.scorer_["mine"](loaded, X, TWO)
    assert loaded.set_params(scoring=search.scoring).fit(X, TWO).best_score_ == search.best_score_


def test_only_support_vectors_are_stored(tmp_path):
    model = mg.SVC(C=100, probability=True).fit(rows := np.random.default_rng(0).normal(size=(200, 2)), rows[:, 0] > 0)
    mg.save(model, tmp_path / "model")
    content = (tmp_path / "model").read_bytes()
    assert [at for at, row in enumerate(rows) if row.tobytes() in content] == sorted(model.support_)


class Own(mg.SVC):
    pass


def test_what_cannot_be_saved_is_named_and_the_old_file_stays(tmp_path):
    (path := tmp_path / "model").write_text("old")
    altered, coloured = mg.SVC().fit(X, TWO), mg.LinearSVC().fit(X, TWO)
    altered.n_features_in_ += 1
    coloured.classes_ = np.array(list(Enum("Colour", "RED BLUE")))
    for model, error, cause in [
        (mg.SVC(), NotFittedError, "not fitted"),
        (peer.SVC().fit(X, TWO), TypeError, "from_sklearn"),
        (Own().fit(X, TWO), TypeError, "Own cannot be saved"),
        (make_pipeline(PCA(), mg.SVC()).fit(X, TWO), TypeError, "PCA cannot be saved"),
        (altered, ValueError, "support_vectors"),
        (coloured, TypeError, "Colour"),
        (path, TypeError, "model comes first"),
    ]:
        with pytest.raises(error, match=cause):
            mg.save(model, path)
    assert path.read_text() == "old"


def test_a_full_disk_leaves_the_old_file(tmp_path, monkeypatch):
    def fail(*arguments, **named):
        raise OSError(errno.ENOSPC, "No space left on device")

    (path := tmp_path / "model").write_text("old")
    monkeypatch.setattr(container.npy, "write_array", fail)
    with pytest.raises(OSError, match="No space"):
        mg.save(mg.SVC().fit(X, TWO), path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")  # The abandoned archive's last words.
def test_ctrl_c_with_a_member_half_open_is_a_keyboard_interrupt(tmp_path, monkeypatch):
    def interrupted(member):
        monkeypatch.undo()
        raise KeyboardInterrupt

    monkeypatch.setattr("zipfile._ZipWriteFile.close", interrupted)
    with pytest.raises(KeyboardInterrupt):
        mg.save(mg.load(FILES / "svc.margrave"), tmp_path / "model")
    gc.collect()
    assert not list(tmp_path.iterdir())


def test_loading_an_estimator_imports_no_workflow():
    code = "import sys, margrave; margrave.load(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, FILES / "svc.margrave"], text=True).split()
    assert "margrave.estimators.kernel.classifiers" in modules
    assert not [name for name in modules if name.startswith(("margrave.workflows", "margrave.tuning", "polars"))]
