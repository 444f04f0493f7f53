"""Small chunks of wide sparse rows, against the same chunks learned on every column."""

import copy
import pickle
import tracemalloc

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.preprocessing import normalize

from margrave import StreamingSVC, StreamingSVR, load, save
from margrave.solvers.linear.sgd import lazy

RANDOM, COUNT, WIDTH = np.random.default_rng(0), 1200, 5000
WORDS = RANDOM.zipf(1.3, (COUNT, 20)) * 7919 % WIDTH
ROWS = normalize(sparse.csr_array((np.ones(WORDS.size), (np.arange(COUNT).repeat(20), WORDS.ravel())), (COUNT, WIDTH)))
SCORES = ROWS @ RANDOM.normal(size=(WIDTH, 5))
LABELS = (SCORES - SCORES.mean(axis=0)).argmax(axis=1)
TWO = np.flatnonzero(LABELS < 2)[:40]
# Two classes and then five; no entries at all; one row; and a chunk large enough to be taken on every column.
CHUNKS = [(ROWS[part], LABELS[part]) for part in (TWO[:20], TWO[20:], *np.split(np.arange(COUNT), [50, 51, 99, 1100]))]
CHUNKS.insert(3, (sparse.csr_array((2, WIDTH)), LABELS[:2]))


def streamed(chunks, model=None):
    model = model or StreamingSVC(n_samples=COUNT)
    for chunk in chunks:
        model.partial_fit(*chunk)
    return model


@pytest.mark.parametrize("kind", [np.int32, np.int64])
def test_narrowed_rows_are_the_columns_in_use(kind):
    rows = ROWS[:30]
    rows.indices, rows.indptr = rows.indices.astype(kind), rows.indptr.astype(kind)
    narrow, used = lazy.used_columns(rows)
    assert_array_equal(used, [*np.unique(rows.indices), WIDTH])
    assert_array_equal(narrow.toarray(), rows[:, used[:-1]].toarray())


@pytest.mark.parametrize("kind", [StreamingSVC, StreamingSVR])
def test_lazily_updated_columns_end_where_they_would_have(kind, monkeypatch):
    chunks = [(ROWS[start : start + 8], LABELS[start : start + 8]) for start in range(0, COUNT, 8)]
    waiting, shrinking = streamed(chunks, kind()), streamed(chunks, kind(C=0.1, n_samples=COUNT))
    monkeypatch.setattr(lazy, "_WIDE", WIDTH)
    assert_allclose(waiting.coef_, streamed(chunks, kind()).coef_, atol=1e-8)
    expected = streamed(chunks, kind(C=0.1, n_samples=COUNT))
    assert np.linalg.norm(shrinking.coef_ - expected.coef_) < 0.02 * np.linalg.norm(expected.coef_)


def test_classes_may_join_and_chunks_change_in_size(monkeypatch):
    monkeypatch.setattr(
        "margrave.solvers.linear.sgd.pegasos._INTERVAL_ENTRIES", 0
    )  # Intervals then do not depend on the width.
    assert [lazy.uses_few_columns(rows, 5) for rows, _ in CHUNKS[-3:]] == [True, False, True]
    model = streamed(CHUNKS, StreamingSVC())
    monkeypatch.setattr(lazy, "_WIDE", WIDTH)
    assert_allclose(model.coef_, streamed(CHUNKS, StreamingSVC()).coef_, atol=1e-8)


@pytest.mark.parametrize("chunks", range(1, len(CHUNKS) + 1))
def test_looking_at_a_stream_gives_its_weights_and_changes_nothing(chunks, monkeypatch):
    monkeypatch.setattr("margrave.estimators.linear.chunked._LOOK_UP", 0)
    model = streamed(CHUNKS[:chunks])
    values = model.decision_function(ROWS[::20])
    coef, kept = model.coef_, model.coef_.copy()
    assert_allclose(values, (ROWS[::20] @ coef.T + model.intercept_).squeeze(), atol=1e-12)
    assert_array_equal(streamed(CHUNKS[chunks:], model).coef_, streamed(CHUNKS).coef_)
    assert_array_equal(coef, kept)


def test_an_intercept_set_by_hand_outlasts_the_gathering_of_the_weights():
    model = streamed(CHUNKS[:2])
    model.intercept_ = np.array([100.0])
    assert (model.decision_function(ROWS) > 90).all()


@pytest.mark.parametrize("chunks", [1, 2, 5])
def test_every_kind_of_copy_goes_on_by_itself(chunks, tmp_path):
    model = streamed(CHUNKS[:chunks])
    twins = [copy.copy(model), pickle.loads(pickle.dumps(model))]
    joblib.dump(model, tmp_path / "mapped")
    save(model, tmp_path / "saved")
    expected = streamed(CHUNKS[chunks:], model).coef_
    for twin in *twins, joblib.load(tmp_path / "mapped", mmap_mode="r"), load(tmp_path / "saved"):
        assert_array_equal(streamed(CHUNKS[chunks:], twin).coef_, expected)


@pytest.mark.parametrize("step", ["put", "catch_up_planes"])
@pytest.mark.parametrize("calls", [1, 4])
def test_a_chunk_that_is_interrupted_leaves_the_stream_whole(step, calls, monkeypatch):
    model, real, done = streamed(CHUNKS[:5]), getattr(lazy, step), []

    def interrupted(*arguments):
        done.append(real(*arguments))
        if len(done) == calls:
            raise KeyboardInterrupt

    monkeypatch.setattr(lazy, step, interrupted)
    with pytest.raises(KeyboardInterrupt):
        model.partial_fit(*CHUNKS[0])
    monkeypatch.undo()
    with pytest.raises(ValueError, match="overflows"):
        model.partial_fit(1e200 * ROWS[:200], LABELS[:200])
    assert_array_equal(model.coef_, streamed(CHUNKS[:5]).coef_)
    assert_array_equal(streamed(CHUNKS[5:], model).coef_, streamed(CHUNKS).coef_)


def test_a_small_chunk_and_its_prediction_take_no_room_for_the_other_columns():
    rows = sparse.csr_array((ROWS.data, ROWS.indices * 100, ROWS.indptr), (COUNT, 100 * WIDTH))
    model = streamed(3 * [(rows[:30], LABELS[:30])])
    model.predict(rows[:5])  # Compiles.
    tracemalloc.start()
    model.partial_fit(rows[30:35], LABELS[30:35]).predict(rows[35:40])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows.shape[1]
