"""The forms that examples may take, and the errors for those that they may not."""

import pickle
import subprocess
import sys
from collections import Counter, OrderedDict
from types import MappingProxyType

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.feature_extraction import DictVectorizer

from margrave import StructuredSVM, load, save
from margrave.structures import Chain, Graph, Grid, MultiLabel, Tree
from margrave.structures.vocabulary import Vocabulary
from tests.structured_cases import chains, label_sets, trees

VALUES = st.sampled_from(["", "x", "é", "0", np.str_("x"), 0, 1, -1, -2, 0.5, True, False, np.float32(2), np.True_])
ROWS = st.lists(st.dictionaries(st.sampled_from(["a", "b", "x", "0"]), VALUES), max_size=6)


def as_dicts(rows):
    return [dict(zip("abc", row, strict=True)) for row in np.reshape(rows, (-1, 3)).tolist()]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(ROWS, ROWS)
def test_dicts_become_the_columns_of_scikit_learn_s_vectoriser(training, later):
    training, vocabulary = [{"a": "x"}, *training], Vocabulary()
    vocabulary.rows(training, learn=True)
    vocabulary = Vocabulary(vocabulary.names, vocabulary.texts)
    rows = [*later, *training]
    plain = [{name: value if isinstance(value, str) else float(value) for name, value in row.items()} for row in rows]
    peer = DictVectorizer(sparse=False).fit(plain[len(later) :])
    names = [
        name if text is None else f"{name}={text}"
        for name, text in zip(vocabulary.names, vocabulary.texts, strict=True)
    ]
    counts, columns, values = vocabulary.rows(rows, learn=False)
    ours = sparse.csr_array((values, columns, np.r_[0, counts.cumsum()]), (len(rows), len(names))).toarray()
    assert sorted(names) == peer.feature_names_
    np.testing.assert_array_equal(ours[:, np.argsort(names)], peer.transform(plain))


def test_a_pickled_vocabulary_serves_a_process_with_other_hashes():
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).rows([{'b': 3, 'a': 'y'}], False)[1])"
    sent = pickle.dumps(Vocabulary(["a", "a", "b"], ["x", "y", None]))
    assert subprocess.run([sys.executable, "-c", code], input=sent, capture_output=True).stdout.strip() == b"[2 1]"


@pytest.mark.parametrize("mapping", [dict, Counter, OrderedDict, MappingProxyType])
def test_different_texts_are_different_features(mapping, tmp_path):
    words = ["no", "潮", "", "\ud800", "a\0", "a"]  # Python gives the first two the same hash.
    X = [[mapping(row)] for word in words for row in ({"word": word}, {word: 1})]
    Y = np.arange(len(X))[:, None]
    save(StructuredSVM(Chain()).fit(X, Y), tmp_path / "model")
    assert load(tmp_path / "model").score(X, Y) == 1


def test_dicts_are_read_as_they_were_and_no_reference_is_left():
    class Meddler:
        def __float__(self):
            row.clear()
            return 2.0

    row = {"a": Meddler(), "b": (text := "x" * len(sys.path))}
    before, vocabulary = sys.getrefcount(text), Vocabulary()
    assert vocabulary.rows([row], learn=True)[2].tolist() == [2, 1]
    assert vocabulary.texts == [None, text]
    assert sys.getrefcount(text) == before  # The vocabulary's has replaced the row's.


@pytest.mark.parametrize("kind", [Chain, MultiLabel])
def test_a_frame_s_columns_must_be_those_of_training(kind):
    def given(frame):
        return [frame] if kind is Chain else frame

    frame = pd.DataFrame({"size": [1.5, -1.0], "new": [False, True]})
    Y = [["a", "b"]] if kind is Chain else [[0, 1], [1, 0]]
    model = StructuredSVM(kind()).fit(given(frame), Y)
    assert model.score(given(frame), Y) == 1
    with pytest.raises(ValueError, match="same order"):
        model.predict(given(frame[["new", "size"]]))


def test_weights_of_the_wrong_size_are_refused():
    X, Y = chains(0)
    model = StructuredSVM(Chain()).fit(X, Y)
    model.coef_ = model.coef_[:2]
    with pytest.raises(ValueError, match="this structure has 24"):
        model.predict(X)


def doubled_entries(x):
    rows = sparse.csr_array(np.reshape(x, (-1, 3)))
    return sparse.csr_array((np.repeat(rows.data / 2, 2), np.repeat(rows.indices, 2), 2 * rows.indptr), rows.shape)


@pytest.mark.parametrize(("kind", "problem"), [(Chain, chains), (Tree, trees)])
@pytest.mark.parametrize(
    "form", [as_dicts, np.ndarray.tolist, doubled_entries, lambda x: sparse.coo_matrix(x.reshape(-1, 3))]
)
def test_every_form_of_rows_gives_the_same_model(kind, problem, form):
    X, Y = problem(0)
    others = list(map(form, X))
    dense, other = (StructuredSVM(kind(), tol=1e-7).fit(one, Y) for one in (X, others))
    np.testing.assert_allclose(other.coef_, dense.coef_, atol=1e-4)
    fresh, _ = problem(1)  # At the optimum, a training example can tie between two labels.
    np.testing.assert_equal(other.predict(list(map(form, fresh))), dense.predict(fresh))


@pytest.mark.parametrize("form", [as_dicts, list, sparse.csc_matrix, lambda X: list(sparse.csr_matrix(X))])
def test_every_form_of_a_multilabel_table_gives_the_same_model(form):
    X, Y = label_sets(0)
    dense, other = StructuredSVM(MultiLabel()).fit(X, Y), StructuredSVM(MultiLabel()).fit(form(X), sparse.csr_array(Y))
    np.testing.assert_allclose(other.coef_, dense.coef_)
    assert other.score(form(X), Y.tolist()) == (dense.predict(X) == Y).all(axis=1).mean()


def test_the_label_tree_joins_labels_that_go_together():
    first, second = np.random.default_rng(0).integers(2, size=(2, 200))
    model = StructuredSVM(MultiLabel()).fit(np.ones((200, 1)), np.c_[first, second, 1 - first, second, 0 * first])
    assert {frozenset(pair) for pair in model.structure_.pairs_.tolist()} >= {frozenset({0, 2}), frozenset({1, 3})}


def test_empty_examples_and_unknown_features_are_no_error():
    model = StructuredSVM(Chain()).fit([[], [{"w": "a"}, {}], [{"w": "b"}]], [[], ["A", "B"], ["B"]])
    assert [len(y) for y in model.predict([[{"new": "x"}], []])] == [1, 0]
    assert model.predict([]) == []


ONES = np.ones((2, 3))


@pytest.mark.parametrize(
    ("kind", "X", "Y", "message"),
    [
        (Chain, [ONES], [[0, 1], [1]], "X has 1 examples and Y has 2"),
        (Chain, [ONES], [[0, 1, 1]], r"Example 0 needs labels of shape \(2,\)"),
        (Chain, [ONES], [[0, 0]], "two different labels"),
        (Chain, [ONES], [[0.5, 1]], "continuous"),
        (Chain, [ONES, ONES[:, :2]], [[0, 1]] * 2, "has 2 features, but the model's have 3"),
        (Chain, [sparse.csr_array((2, 2**32))], [[0, 1]], "the limit is"),
        (Chain, [ONES * np.nan], [[0, 1]], "NaN"),
        (Chain, ONES, [0, 1], "X is a list of examples"),
        (Chain, [["a", "b"]], [[0, 1]], "token_features"),
        (Chain, [{"w": "a"}, {"w": "b"}], [0, 1], "even if there is only one"),
        (Chain, [[{"w": None}, {}]], [[0, 1]], "'w' is None"),
        (Chain, [[{"w": np.inf}, {}]], [[0, 1]], "'w' is inf"),
        (Chain, [[{"a": 1}, {"b": "c", "w": 10**400}]], [[0, 1]], "'w' is 1000"),
        (Chain, [[{"w": ["a"]}, {}]], [[0, 1]], r"'w' is \['a'\]"),
        (Chain, [[{None: "a"}, {}]], [[0, 1]], "named None"),
        (Chain, [ONES], [["a", None]], "the label None"),
        (Chain, [[{-1: "a"}, {}]], [[0, 1]], "named -1"),
        (Chain, [[{}, {}], ONES], [[0, 1]] * 2, "ndarray for a row"),
        (Chain, [ONES, [{}, {}]], [[0, 1]] * 2, "all in one form"),
        (Tree, [np.ones((2, 2, 1))], [[0, 1]], r"\(n, n \+ 1, features\)"),
        (Tree, [np.ones((4, 1))], [[0, 1]], "has 4 arcs"),
        (Tree, [np.ones((2, 3, 1))], [[0, 0]], "2 roots"),
        (Tree, [np.ones((2, 3, 1))], [[0, 3]], "not one of its words"),
        (Tree, [np.ones((3, 4, 1))], [[0, 3, 2]], "a cycle"),
        (Graph, [ONES], [[0, 1]], r"must be \(features, edges\)"),
        (Graph, [(ONES, [(0, 2)])], [[0, 1]], "edge to node 2"),
        (Graph, [(ONES, [(0, 1)], [-1])], [[0, 1]], "negative"),
        (Graph, [(ONES, sparse.eye(2))], [[0, 1]], "Give pairs"),
        (Graph, [(ONES, [(0, 1)], [[]])], [[0, 1]], "edge features of shape"),
        (Grid, [ONES], [np.eye(3, 2)], r"shape \(2, 3\)"),
        (Grid, ONES, np.eye(2, 3), "list of images"),
        (MultiLabel, ONES, [[0], [1, 2]], "MultiLabelBinarizer"),
    ],
)
def test_bad_examples_get_a_clear_error(kind, X, Y, message):
    with pytest.raises((ValueError, TypeError), match=message):
        StructuredSVM(kind()).fit(X, Y)
