"""Sparse rows through an inverted index, against SciPy's sparse products."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.preprocessing import normalize

import margrave as mg
from margrave.compiled.support.lanes import padded
from margrave.matrices.gram import inverted
from margrave.matrices.gram.build import gram_of
from margrave.matrices.gram.inverted import PART, InvertedGram
from margrave.matrices.kernels.kernel import Kernel
from tests.matrices.test_grams import MEMORY, block_of, sums_of

WORDS = 20_000


def documents(count, seed=0):
    """A few words are in most rows, and most words in few. The first row is empty."""
    random = np.random.default_rng(seed)
    shares = 1 / np.arange(10, WORDS + 10)
    words = random.choice(WORDS, (count, 100), p=shares / shares.sum())
    values = random.uniform(0.2, 2, words.shape) * (np.arange(count) > 0)[:, None]
    X = sparse.csr_array((values.ravel(), (np.arange(count).repeat(100), words.ravel())), (count, WORDS))
    X.eliminate_zeros()
    return normalize(X)


X = documents(PART + 300)
SETTINGS = {"gamma": 0.8, "degree": 3, "coef0": 0.4}


def matrix_of(name, rows=X):
    """From the products, since whole rows of this width would take seconds."""
    products, sizes = (rows @ X.T).toarray(), np.add.outer(*((A * A).sum(axis=1) for A in (rows, X)))
    if name == "poly":
        return (SETTINGS["gamma"] * products + SETTINGS["coef0"]) ** SETTINGS["degree"]
    return np.exp(-SETTINGS["gamma"] * (sizes - 2 * products))


def source_of(name, dtype, threads=2):
    exact = gram_of(Kernel(name, **SETTINGS), X, threads, MEMORY)
    source = exact if dtype is np.float64 else exact.float32
    assert isinstance(source, InvertedGram)
    return source


precisions = pytest.mark.parametrize(("dtype", "error"), [(np.float64, 1e-13), (np.float32, 1e-5)])


@precisions
@pytest.mark.parametrize("name", ["rbf", "poly"])
def test_blocks_and_sums_of_every_shape_have_the_kernel_s_values(name, dtype, error):
    source, matrix, random = source_of(name, dtype), matrix_of(name), np.random.default_rng(1)
    for height, breadth in (64, 5), (192, 301), (padded(PART + 1), 1), (padded(2 * PART + 70), 130):
        rows, columns = random.integers(len(matrix), size=height), random.integers(len(matrix), size=breadth)
        part, coefficients = matrix[np.ix_(rows, columns)], random.normal(size=breadth)
        np.testing.assert_allclose(block_of(source, rows, columns), part, rtol=0, atol=error)
        found = sums_of(source, rows, columns, coefficients)
        np.testing.assert_allclose(found, part @ coefficients, rtol=0, atol=error * breadth)


@pytest.mark.parametrize("kept_bytes", [0, inverted.KEPT_BYTES])
def test_an_index_that_is_kept_serves_only_its_own_rows(kept_bytes, monkeypatch):
    monkeypatch.setattr(inverted, "KEPT_BYTES", kept_bytes)
    source, matrix = source_of("rbf", np.float64), matrix_of("rbf")
    rows, columns = np.arange(padded(PART + 1)), np.arange(3, 12)
    for shift in 0, 0, 100, 0:
        rows += shift  # In place, as shrinking changes its rows.
        expected = matrix[np.ix_(rows, columns)].sum(axis=1)
        np.testing.assert_allclose(sums_of(source, rows, columns, np.ones(9)), expected)


@precisions
def test_a_symmetric_product_is_the_same_on_any_threads(dtype, error):
    count = X.shape[0]
    rows, (alone, shared) = np.resize(np.arange(count), padded(count)), np.zeros((2, padded(count)))
    coefficients = np.random.default_rng(2).normal(size=len(rows)) * (np.arange(len(rows)) < count)
    source_of("rbf", dtype, 1).apply_within(rows, coefficients, alone)
    source_of("rbf", dtype, 3).apply_within(rows, coefficients, shared)
    np.testing.assert_allclose(alone[:count], matrix_of("rbf") @ coefficients[:count], rtol=0, atol=100 * error)
    np.testing.assert_array_equal(shared, alone)


def test_rows_that_share_most_of_their_features_are_not_indexed():
    common = sparse.random(500, 200, 0.25, "csr", random_state=0)
    assert not isinstance(gram_of(Kernel("rbf"), common, 1, MEMORY), InvertedGram)


def test_a_model_of_documents_is_optimal_and_predicts_for_few_rows_and_many():
    y = X @ np.random.default_rng(3).normal(size=WORDS) > 0
    model, new = mg.SVC(C=10, gamma=SETTINGS["gamma"]).fit(X, y), documents(PART + 10, seed=1)
    assert mg.verify(model, X, y).converged
    values = matrix_of("rbf", new)[:, model.support_] @ model.dual_coef_.toarray()[0] + model.intercept_
    for count in 1, 200, new.shape[0]:
        np.testing.assert_allclose(model.decision_function(new[:count]), values[:count], atol=1e-9)
        np.testing.assert_array_equal(model.predict(new[:count]), values[:count] > 0)


def test_small_pairs_of_documents_are_solved_in_a_batch():
    rows, y = sparse.random(300, 5000, 0.01, "csr", random_state=0), np.arange(300) % 2
    assert isinstance(gram_of(Kernel("rbf"), rows, 1, MEMORY), InvertedGram)
    search = mg.SVMSearchCV(mg.SVC(), {"C": [1, 10]}, cv=2).fit(rows, y)
    assert mg.verify(search, rows, y).converged
