"""Unusual sparse input gives the result of the plain matrix, and malformed input is refused, at every entry point."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy import sparse

import margrave
from margrave import SVC, AutoSVC, LinearSVC, StreamingSVC, StructuredSVM, SVMSearchCV
from margrave.matrices.canonical import canonical
from margrave.structures import Chain

PLAIN = sparse.csr_array(sparse.random(40, 7, 0.6, random_state=0))
Y = np.arange(40) % 2


def edited(form="csr", **changes):
    """A matrix whose arrays were replaced after SciPy had found it canonical."""
    X = PLAIN.asformat(form).copy()
    getattr(X, "has_canonical_format", None)
    for name, change in changes.items():
        setattr(X, name, change(getattr(X, name)))
    return X


def strided(array):
    return np.repeat(array, 2)[::2]


def with_item(position, value):
    return lambda array: np.where(np.arange(len(array)) == position % len(array), value, array).astype(array.dtype)


def swapped(array):
    return np.r_[array[1::-1], array[2:]]


def spare(array):
    return np.r_[array, np.ones(50, array.dtype)]


UNUSUAL = {
    "spare entries": edited(data=spare, indices=spare),
    "spare entries in CSC": edited("csc", data=spare, indices=spare),
    "strided": edited(data=strided, indices=strided, indptr=strided),
    "strided indptr": edited(indptr=strided),
    "unsorted": edited(data=swapped, indices=swapped),
    "mixed index types": edited(indptr=lambda array: array.astype(np.int64)),
    "short indices": edited(indices=lambda array: array.astype(np.uint8)),
    "big-endian": edited(data=lambda array: array.astype(">f8"), indices=lambda array: array.astype(">i4")),
    "duplicates": edited(data=lambda x: x.repeat(2) / 2, indices=lambda x: x.repeat(2), indptr=lambda x: 2 * x),
    **{form: PLAIN.asformat(form) for form in ("coo", "lil", "dok", "bsr", "dia")},
}
MALFORMED = {
    "column too high": edited(indices=with_item(-1, 7)),
    "negative column": edited(indices=with_item(0, -1)),
    "falling indptr": edited(indptr=with_item(3, 10**6)),
    "indptr that falls to zero": edited(indptr=with_item(-1, 0)),
    "indptr past the end": edited(indptr=with_item(-1, 10**6)),
    "indptr from one": edited(indptr=with_item(0, 1)),
    "short indptr": edited(indptr=lambda array: array[:-1]),
    "short data": edited(data=lambda array: array[:-1]),
    "fractional indices": edited(indices=lambda array: array + 0.5),
    "CSC row too high": edited("csc", indices=with_item(0, 10**6)),
    "COO row too high": edited("coo", row=with_item(0, 10**6)),
    "LIL of uneven lists": edited("lil", rows=lambda rows: rows[::-1]),
}


@pytest.mark.parametrize("name", UNUSUAL)
def test_an_unusual_matrix_gives_the_plain_one_s_model_and_is_left_alone(name):
    X = UNUSUAL[name]
    before = pickle.dumps(X)
    for model in SVC(), LinearSVC(penalty="l1"), StreamingSVC(random_state=0):
        expected = model.fit(PLAIN, Y).decision_function(PLAIN)
        assert_array_equal(model.fit(X, Y).decision_function(X), expected)
    assert pickle.dumps(X) == before


@pytest.mark.parametrize("name", MALFORMED)
def test_a_malformed_matrix_is_refused_everywhere(name, tmp_path):
    X, model = MALFORMED[name], SVC().fit(PLAIN, Y)
    for call in (
        lambda: SVC().fit(X, Y),
        lambda: SVC(kernel=lambda a, b: (a @ b.T).toarray()).fit(X, Y),
        lambda: LinearSVC().fit(X, Y),
        lambda: LinearSVC().fit(PLAIN, X),
        lambda: StreamingSVC().partial_fit(X, Y, classes=[0, 1]),
        lambda: AutoSVC().fit(X, Y),
        lambda: SVMSearchCV(SVC(), {"C": [1]}).fit(X, Y),
        lambda: StructuredSVM(Chain()).fit([X], [Y]),
        lambda: model.predict(X),
        lambda: margrave.verify(model, X, Y),
        lambda: margrave.forget(model, X, Y, rows=[0]),
        lambda: margrave.compress(model, 3, X=X),
        lambda: margrave.estimate(model, X, Y),
        lambda: margrave.recalibrate(model, X, Y),
        lambda: margrave.write_libsvm(tmp_path / "rows", X, Y),
    ):
        with pytest.raises(ValueError, match="sparse matrix is malformed"):
            call()


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.lists(st.integers(-1, 3), max_size=5), st.lists(st.integers(-1, 5), min_size=3, max_size=3))
def test_any_arrays_are_read_as_the_format_defines_or_refused(indices, indptr):
    X = sparse.csr_array((2, 3))
    X.data, X.indices, X.indptr = 1.0 + np.arange(len(indices)), np.array(indices, "i4"), np.array(indptr, "i4")
    if not (0 == indptr[0] <= indptr[1] <= indptr[2] <= len(indices) and set(indices[: indptr[2]]) <= {0, 1, 2}):
        with pytest.raises(ValueError, match="malformed"):
            canonical(X)
        return
    expected = np.zeros((2, 3))
    for entry in range(indptr[2]):
        expected[int(entry >= indptr[1]), indices[entry]] += X.data[entry]
    for part in "data", "indices", "indptr":
        assert_array_equal(getattr(canonical(X), part), getattr(sparse.csr_array(expected), part))


def test_a_matrix_that_is_in_order_is_not_copied():
    assert canonical(PLAIN) is PLAIN


@pytest.mark.parametrize("fill", [0.0, 1.0])
def test_a_sparse_frame_is_read_as_its_matrix(fill):
    values = np.where(PLAIN.toarray() == 0, fill, PLAIN.toarray())
    frame, rows = pd.DataFrame(values).astype(pd.SparseDtype(float, fill)), values if fill == 1 else PLAIN
    models = [StreamingSVC(random_state=0).fit([(X, Y), (X, Y)]) for X in (rows, frame)]
    assert_array_equal(models[0].coef_, models[1].coef_)
