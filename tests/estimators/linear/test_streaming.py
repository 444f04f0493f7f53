"""The streaming models against the exact ones, and the forms in which chunks arrive."""

import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

from margrave import LinearSVC, LinearSVR, StreamingSVC, StreamingSVR, verify
from tests.linear_cases import SHAPES, STREAMING, each_of, sized

ROWS = SHAPES["tall"] * [1, 100, 0.1, 1, 1, 30, 1, 1]
LABELS = sized(STREAMING["stream-3"], SHAPES["tall"]).y
TARGETS = 50 + 3 * sized(STREAMING["stream-tube"], SHAPES["tall"]).y
WEIGHTS = np.random.default_rng(0).uniform(0, 2, len(ROWS))


def chunks(*arrays, size=500):
    return [tuple(array[start : start + size] for array in arrays) for start in range(0, len(ROWS), size)]


def excess(model, exact, rows, y, weights=None):
    """How far the model's objective is above the least, as a share of it."""
    exact = clone(exact).fit(rows, y, weights)
    return verify(model, rows, y, weights).objective / exact.certificate_.objective - 1


@pytest.mark.parametrize("C", [1e-4, 1e-2, 10])
@pytest.mark.parametrize(
    ("kinds", "params", "y"),
    [
        ((StreamingSVC, LinearSVC), {"loss": "hinge"}, LABELS == 0),
        ((StreamingSVC, LinearSVC), {"loss": "hinge", "class_weight": "balanced"}, LABELS),
        ((StreamingSVC, LinearSVC), {"loss": "squared_hinge"}, np.column_stack([LABELS == 0, LABELS > 0])),
        ((StreamingSVR, LinearSVR), {"epsilon": 0.5}, TARGETS),
        ((StreamingSVR, LinearSVR), {"loss": "squared_epsilon_insensitive"}, np.column_stack([TARGETS, -TARGETS])),
    ],
    ids=["hinge", "balanced", "label-sets", "tube", "targets"],
)
def test_five_passes_come_near_the_exact_objective_at_the_same_c(kinds, params, y, C):
    streaming, exact = (kind(C=C, **params) for kind in kinds)
    assert 0 <= excess(streaming.fit(ROWS, y, WEIGHTS), exact, ROWS, y, WEIGHTS) < 0.01


@pytest.mark.parametrize("intercept", [{}, {"fit_intercept": False}, {"intercept_scaling": 0.1}], ids=str)
def test_sparse_rows_and_each_kind_of_intercept_converge_too(intercept):
    rows = SHAPES["text"]
    y = sized(STREAMING["stream-3"], rows).y == 0
    model = StreamingSVC(max_iter=50, **intercept).fit(rows, y)
    assert 0 <= excess(model, LinearSVC(loss="hinge", **intercept), rows, y) < 0.02


@pytest.mark.parametrize("intercept", [{}, {"fit_intercept": False}], ids=str)
@pytest.mark.parametrize("scale", [1, [1, 1, 1e6, 1e6, 1, 1, 1e3, 1]], ids=["even", "uneven"])
def test_an_answer_that_lies_between_correlated_columns_is_found(scale, intercept):
    rows = (SHAPES["tall"] @ (1 + 0.05 * np.eye(8)) + 3) * scale
    for streaming, exact, y in [
        (StreamingSVC(**intercept), LinearSVC(loss="hinge", **intercept), LABELS),
        (StreamingSVR(**intercept), LinearSVR(**intercept), TARGETS),
    ]:
        assert excess(streaming.fit(rows, y), exact, rows, y) < 0.02
        assert excess(streaming.fit(chunks(rows, y)), exact, rows, y) < 0.02


def test_rows_sorted_by_class_do_no_harm():
    order = LABELS.argsort()
    assert excess(StreamingSVC().fit(ROWS[order], LABELS[order]), LinearSVC(loss="hinge"), ROWS, LABELS) < 0.01


def test_c_multiplies_the_rows_seen_unless_their_number_is_given():
    known, unknown = StreamingSVC(C=1e-4, n_samples=len(ROWS)), StreamingSVC(C=1e-4)
    for chunk in 8 * chunks(ROWS, LABELS == 0):
        known.partial_fit(*chunk)
        unknown.partial_fit(*chunk)
    for model, C in [(known, 1e-4), (unknown, 8e-4)]:
        assert excess(model.set_params(C=C), LinearSVC(loss="hinge", C=C), ROWS, LABELS == 0) < 0.01
    assert excess(unknown.set_params(C=1e-4), LinearSVC(loss="hinge", C=1e-4), ROWS, LABELS == 0) > 0.05


def test_a_list_or_a_function_of_chunks_gets_every_pass_and_counts_its_rows_once():
    listed = StreamingSVC(C=1e-3).fit(chunks(ROWS, LABELS, WEIGHTS))
    assert (listed.n_iter_, listed.n_samples_seen_) == (5, len(ROWS))
    assert excess(listed, LinearSVC(loss="hinge", C=1e-3), ROWS, LABELS, WEIGHTS) < 0.01
    assert_array_equal(StreamingSVC(C=1e-3).fit(lambda: iter(chunks(ROWS, LABELS, WEIGHTS))).coef_, listed.coef_)


@each_of(STREAMING)
def test_an_iterator_is_one_pass_of_partial_fits_which_survive_pickling(case):
    parts, model = chunks(ROWS, sized(case, ROWS).y), case.model()
    for part in parts:
        model = pickle.loads(pickle.dumps(model.partial_fit(*part)))
    once = case.model().fit(iter(parts))
    assert once.n_iter_ == 1
    assert_array_equal(once.coef_, model.coef_)


def test_one_row_at_a_time_learns():
    model, y = StreamingSVC(), LABELS == 0
    for part in chunks(ROWS, y, size=1)[:1500]:
        model.partial_fit(*part, classes=[False, True])
    assert model.score(ROWS, y) > LinearSVC().fit(ROWS, y).score(ROWS, y) - 0.02


def test_a_class_that_turns_up_late_joins_the_model():
    names, model = np.array(["b", "c", "a"])[LABELS], StreamingSVC()
    early = LABELS < 2
    model.partial_fit(ROWS[early][:200], names[early][:200]).partial_fit(ROWS, names).partial_fit(ROWS, names)
    assert model.classes_.tolist() == ["a", "b", "c"]
    assert model.score(ROWS, names) > LinearSVC(loss="hinge").fit(ROWS, names).score(ROWS, names) - 0.03


@pytest.mark.parametrize("kind", [StreamingSVC, StreamingSVR])
def test_chunks_with_no_rows_or_no_weight_change_nothing(kind):
    parts, blanks = chunks(ROWS, LABELS), [(ROWS[:0], LABELS[:0]), (ROWS, LABELS, 0 * WEIGHTS)]
    expected, model = kind().fit(parts), kind().fit(blanks + parts[:1] + blanks + parts[1:])
    model.partial_fit(ROWS[:0], LABELS[:0]).partial_fit(ROWS, LABELS, sample_weight=0 * WEIGHTS)
    assert_array_equal(model.coef_, expected.coef_)
    assert model.n_samples_seen_ == len(ROWS)


SPARSE = SHAPES["text"]
TOPICS = np.random.default_rng(1).integers(7, size=SPARSE.shape[0])


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_classes_that_share_a_reading_of_sparse_rows_learn_what_each_would_alone(loss):
    model = StreamingSVC(loss=loss, n_jobs=2).fit(SPARSE, TOPICS)
    for topic in range(7):
        alone = StreamingSVC(loss=loss).fit(SPARSE, topic == TOPICS)
        assert_allclose(model.coef_[topic], alone.coef_[0], atol=1e-9)
        assert_allclose(model.intercept_[topic], alone.intercept_[0], atol=1e-9)


@pytest.mark.parametrize("width", [1, 2, 4, 5, 7])
def test_full_sparse_rows_of_any_length_learn_what_dense_ones_do(width):
    rows, model = SHAPES["tall"][:, :width], StreamingSVC(fit_intercept=False)
    assert_allclose(model.fit(sparse.csr_array(rows), LABELS).coef_, model.fit(rows, LABELS).coef_, atol=1e-9)


def test_a_sparse_stream_whose_classes_and_threads_change_keeps_each_class_its_own_weights(monkeypatch):
    def streamed(threads):
        model = StreamingSVC()
        for known, n_jobs in zip([(1, 3), (1, 3, 4, 6), (1, 2, 3, 4, 6), range(7), range(7)], threads, strict=True):
            chosen = np.isin(TOPICS, known)
            model.set_params(n_jobs=n_jobs).partial_fit(SPARSE[chosen], TOPICS[chosen])
        return model.coef_

    changing = streamed([1, 1, 2, 2, 1])
    assert_array_equal(changing, streamed([2] * 5))
    monkeypatch.setattr("margrave.solvers.linear.sgd.pegasos._MIN_BLOCK", np.inf)
    assert_allclose(changing, streamed([1] * 5), atol=1e-9)


def test_the_seed_decides_the_order():
    first, again, other = (StreamingSVR(random_state=seed).fit(ROWS, TARGETS).coef_ for seed in (1, 1, 2))
    assert_array_equal(first, again)
    assert (first != other).any()
    assert_allclose(first, other, atol=0.2)


def test_memory_does_not_grow_with_the_stream():
    def peak(length):
        tracemalloc.start()
        StreamingSVC(n_jobs=1).fit((ROWS.copy(), LABELS) for _ in range(length))
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(1)  # Compiles.
    assert peak(60) < 1.5 * peak(6)


SPENT = iter([(ROWS, LABELS)])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: model.fit([]), "no chunks on pass 1"),
        (lambda model: model.fit(lambda: SPENT), "no chunks on pass"),
        (lambda model: model.fit(iter([ROWS])), r"must be \(X, y\)"),
        (lambda model: model.fit(ROWS), "requires y"),
        (lambda model: model.fit([(ROWS, LABELS)], sample_weight=WEIGHTS), "its own weights"),
        (lambda model: model.fit([(ROWS, 0 * LABELS)]), "list them all as `classes`"),
        (lambda model: model.partial_fit(ROWS, LABELS, classes=[0, 1]), r"holds \[2\]"),
        (lambda model: model.partial_fit(ROWS, LABELS.astype(str)), "another type"),
        (lambda model: model.partial_fit(ROWS, np.eye(3)[LABELS]), "earlier chunks"),
        (lambda model: model.partial_fit(ROWS[:, :3], LABELS), "3 features"),
        (lambda model: model.partial_fit(ROWS, TARGETS), "continuous"),
        (lambda model: model.fit(1e200 * ROWS, LABELS), "overflows"),
    ],
)
def test_a_bad_stream_is_named_and_leaves_the_model_as_it_was(call, message):
    model = StreamingSVC().fit(ROWS, LABELS)
    coef = model.coef_
    with pytest.raises(ValueError, match=message):
        call(model)
    assert model.coef_ is coef
    assert model.n_samples_seen_ == len(ROWS)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("entries", [6000, 1 << 23], ids=["sampled", "whole"])
@pytest.mark.parametrize("kind", [StreamingSVC, StreamingSVR])
def test_a_stream_sorted_by_its_target_gives_the_model_of_a_shuffled_one(kind, entries, form, monkeypatch):
    monkeypatch.setattr("margrave.estimators.linear.mixing._SAMPLE_ENTRIES", entries)
    random = np.random.default_rng(0)
    rows = random.normal(size=(8000, 3))
    scores = rows[:, 0] + rows[:, 1] + 0.5 * random.normal(size=8000)
    y, classes = (scores > 0, {"classes": [False, True]}) if kind is StreamingSVC else (scores, {})
    chunks = [(form(rows[part]), y[part]) for part in np.split(scores.argsort(), 16)]
    model = kind().fit(lambda: iter(chunks), **classes)
    assert model.score(rows, y) == pytest.approx(kind().fit(rows, y).score(rows, y), abs=0.005)
    assert model.n_samples_seen_ == 8000
    with pytest.warns(UserWarning, match="sorted by their targets"):
        kind().fit(iter(chunks), **classes)
