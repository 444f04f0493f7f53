"""Every Gram, layout and precision against scikit-learn's pairwise kernels."""

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from margrave.compiled.support.lanes import PADDING, padded
from margrave.matrices.gram.build import gram_of
from margrave.matrices.gram.cached import CachedGram
from margrave.matrices.gram.computed import computed_gram
from margrave.matrices.gram.supplied import CallableGram, StoredGram
from margrave.matrices.kernels.kernel import Kernel
from margrave.matrices.kernels.table import KERNELS
from margrave.matrices.rows import WIDEST
from margrave.runtime.device import Device
from tests.cases import dense, dense_and_sparse, gram

MEMORY = 1 << 26
COMPUTED = list(KERNELS)
IN_FLOAT32 = [name for name, row in KERNELS.items() if row.float32]


def table(count, width, share=1.0, seed=0):
    """Rows that are not negative, with about this share of entries filled."""
    random = np.random.default_rng(seed)
    return random.uniform(0.1, 2, (count, width)) * (random.random((count, width)) < share)


LAYOUTS = {
    "narrow": table(211, 3),
    "wide": table(211, 45),
    "mostly-zero": table(211, 45, 0.1),
    "sparse": sparse.csr_array(table(211, 45, 0.05)),  # Some of its rows are empty.
}


def kernel_and_matrix(name, X, gamma=0.2):
    params = {"gamma": gamma, "degree": 3, "coef0": -0.4}
    rows = np.array(dense(X), np.float64)
    return Kernel(name, **params), gram(name, rows, rows, **params)


def block_of(source, rows, columns):
    out = np.full((len(columns), len(rows)), np.nan, source.dtype)
    source.block(rows, columns, out)
    return out.T


def sums_of(source, rows, columns, coefficients):
    out = np.zeros(len(rows))
    source.apply(rows, columns, coefficients, out)
    return out


def assert_is(source, matrix, tolerance=1e-12):
    """All of a Gram's methods, on shapes that are tall, flat and ragged."""
    random, error = np.random.default_rng(1), tolerance * np.abs(matrix).max()
    np.testing.assert_allclose(source.diagonal(), matrix.diagonal(), rtol=0, atol=error)
    for height, breadth in [(PADDING, 1), (PADDING, 203), (9 * PADDING, 7), (9 * PADDING, 61), (9 * PADDING, 128)]:
        rows, columns = random.integers(len(matrix), size=height), random.integers(len(matrix), size=breadth)
        part, coefficients = matrix[np.ix_(rows, columns)], random.normal(size=breadth)
        np.testing.assert_allclose(block_of(source, rows, columns), part, rtol=0, atol=error)
        out = np.ones(height)
        source.apply(rows, columns, coefficients, out)
        np.testing.assert_allclose(out, 1 + part @ coefficients, rtol=0, atol=error * breadth)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", COMPUTED)
def test_a_built_in_kernel_equals_scikit_learn_s_in_both_precisions(name, layout):
    kernel, matrix = kernel_and_matrix(name, LAYOUTS[layout])
    exact = gram_of(kernel, LAYOUTS[layout], 2, MEMORY)
    assert exact.layout.sparse == (layout in ("mostly-zero", "sparse"))
    assert_is(exact, matrix)
    if name in IN_FLOAT32:
        assert exact.float32.dtype is np.float32
        assert_is(exact.float32, matrix, 1e-5)


@dense_and_sparse
@pytest.mark.parametrize("name", ["rbf", "linear"])
def test_float32_rows_give_float64_values(name, form):
    X = form(table(150, 45, 0.5).astype(np.float32))
    kernel, matrix = kernel_and_matrix(name, X)
    assert_is(gram_of(kernel, X, 1, MEMORY), matrix)


@pytest.mark.parametrize("name", ["rbf", "laplacian", "exponential"])
def test_standardised_categories_are_held_sparse(name):
    X = (table(300, 20, 0.1) > 0) * 3.0 - 0.3
    kernel, matrix = kernel_and_matrix(name, X)
    exact = gram_of(kernel, X, 1, MEMORY)
    assert len(exact.points.values) == np.count_nonzero(X > 0)
    assert_is(exact, matrix)


@dense_and_sparse
@pytest.mark.parametrize("name", ["rbf", "laplacian", "exponential"])
def test_distances_keep_their_digits_far_from_the_origin(name, form):
    X = np.round(table(100, 5) * 1024) / 1024
    kernel, matrix = kernel_and_matrix(name, X)
    exact = gram_of(kernel, form(X + 2.0**30), 1, MEMORY)
    assert_is(exact, matrix)
    assert_is(exact.float32, matrix, 1e-5)


def near_copies():
    """Rows, and copies of them that are moved by ever less, down to nothing: in an entry they have, or in a new one."""
    X = table(120, 45, 0.1)
    X[:, 0] = 1.5
    moves = np.append(10.0 ** -np.arange(19), 0.0)
    return np.vstack([X, X[:40] + np.kron(np.eye(2, 45), moves[:, None])])


@dense_and_sparse
@pytest.mark.parametrize("on_device", [False, True])
def test_the_exponential_kernel_keeps_its_digits_between_nearly_equal_rows(form, on_device):
    X, strict = near_copies(), pytest.importorskip("array_api_strict")
    kernel, matrix = kernel_and_matrix("exponential", X, gamma=1.0)
    exact = gram_of(kernel, form(X), 1, MEMORY, Device.of(strict.zeros(1)) if on_device else None)
    assert_is(exact, matrix, 1e-14)
    assert_is(exact.float32, matrix, 5e-6)
    for source in exact, exact.float32:
        assert (source.entries(np.arange(160), np.arange(160)).diagonal() == 1).all()


def test_tanimoto_on_bits_is_one_less_jaccard_s_distance():
    X, rows = table(70, 90, 0.03) > 0, np.arange(70)
    assert not X.any(axis=1).all()
    found = gram_of(Kernel("tanimoto"), X.astype(float), 1, MEMORY).entries(rows, rows)
    np.testing.assert_allclose(found, 1 - cdist(X, X, "jaccard"), atol=1e-15)


def test_an_unknown_kernel_is_refused():
    with pytest.raises(ValueError, match="no kernel named 'gaussian'"):
        Kernel("gaussian")


@pytest.mark.parametrize("name", COMPUTED)
def test_very_wide_sparse_rows_act_as_the_columns_in_use(name):
    narrow = LAYOUTS["sparse"]
    X = sparse.csr_array((narrow.data, narrow.indices.astype(np.int64) << 34, narrow.indptr), (211, 1 << 40))
    assert X.shape[1] > WIDEST
    kernel, matrix = kernel_and_matrix(name, narrow)
    assert_is(gram_of(kernel, X, 1, MEMORY), matrix)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_stored_matrix_is_read_as_it_is(dtype):
    matrix = kernel_and_matrix("rbf", LAYOUTS["narrow"])[1].astype(dtype)
    assert_is(gram_of(Kernel("precomputed"), matrix, 2, MEMORY), matrix.astype(np.float64))


@pytest.mark.parametrize(("memory", "kind"), [(MEMORY, StoredGram), (100_000, CallableGram)])
def test_a_function_is_called_on_tiles_that_fit_the_memory(memory, kind):
    X, sizes = LAYOUTS["narrow"], []

    def function(left, right):
        sizes.append(8 * len(left) * len(right))
        return left @ right.T

    source = gram_of(Kernel(function), X, 2, memory)
    assert isinstance(source, kind)
    assert_is(source, X @ X.T)
    assert max(sizes) <= memory


@pytest.mark.parametrize("count", [100, 2500])
@pytest.mark.parametrize("name", ["rbf", "linear"])
def test_a_symmetric_product_equals_the_plain_one_on_any_threads(name, count):
    X, rows = table(count, 6), np.resize(np.arange(count), padded(count))
    kernel, matrix = kernel_and_matrix(name, X)
    coefficients = np.random.default_rng(2).normal(size=len(rows)) * (np.arange(len(rows)) < count)
    alone, shared = np.zeros((2, len(rows)))
    gram_of(kernel, X, 1, MEMORY).apply_within(rows, coefficients, alone)
    gram_of(kernel, X, 3, MEMORY).apply_within(rows, coefficients, shared)
    np.testing.assert_allclose(alone[:count], matrix @ coefficients[:count], atol=1e-10)
    np.testing.assert_array_equal(shared, alone)


def _uneven_lengths():
    X = table(256, 3000, 0.002)
    X[:8] = table(8, 3000)
    return sparse.csr_array(X)


# Rounding errors add up, rather than cancel, where the terms are alike.
AWKWARD = {
    **LAYOUTS,
    "one-column": table(256, 1),
    "very-wide": table(256, 2000),
    "two-levels": 0.3 + 0.4 * (table(256, 2000, 0.5) > 0),
    "sparse-ones": sparse.csr_array(1.0 * (table(256, 2000, 0.25) > 0)),
    "uneven-lengths": _uneven_lengths(),
    "two-clusters": table(256, 40) + 9 * (np.arange(256) % 2)[:, None],
    "near-copies": near_copies(),
    "sparse-near-copies": sparse.csr_array(near_copies()),
    "heavy-tails": np.abs(np.random.default_rng(3).standard_t(2, (256, 40))),
}


@pytest.mark.parametrize("layout", AWKWARD)
@pytest.mark.parametrize("name", IN_FLOAT32)
def test_rounding_times_the_norms_bounds_the_float32_error_of_sums(name, layout):
    X, random, shares = AWKWARD[layout], np.random.default_rng(4), []
    rows = np.resize(np.arange(X.shape[0]), padded(X.shape[0]))
    for gamma in (1e-4, 0.03, 1.0, 5.0):
        exact = computed_gram(Kernel(name, gamma / X.shape[1], 3, 0.5), X, 1)
        if (single := exact.float32) is None:
            continue
        for count in (1, 5, 96, 200):
            columns = np.resize(random.permutation(X.shape[0]), count)
            for coefficients in (np.full(count, 0.7), random.normal(size=count)):
                error = sums_of(single, rows, columns, coefficients) - sums_of(exact, rows, columns, coefficients)
                bound = single.worst_rounding_of(single.points.norms)[rows] * (
                    single.norm_bounds[columns] @ np.abs(coefficients)
                )
                shares.append(np.abs(error / bound).max())
    assert 0 < max(shares) <= 1


@pytest.mark.parametrize(("name", "scale"), [("poly", 1e9), ("poly", 1e-9), ("rbf", 1e25), ("tanimoto", 1e-60)])
def test_float32_is_not_offered_beyond_its_range(name, scale):
    assert gram_of(Kernel(name), LAYOUTS["wide"] * scale, 1, MEMORY).float32 is None


class Counting(StoredGram):
    """A stored matrix that lists the columns it is asked for."""

    def __init__(self, matrix):
        super().__init__(matrix, 1)
        self.asked = []

    def block(self, rows, columns, out):
        self.asked += columns.tolist()
        super().block(rows, columns, out)

    def apply(self, rows, columns, coefficients, out):
        self.asked += columns.tolist()
        super().apply(rows, columns, coefficients, out)


@pytest.mark.parametrize("capacity", [0, 7, 30, 128])
@pytest.mark.parametrize("lanes", [1, 16])
def test_the_column_cache_changes_no_value(capacity, lanes):
    matrix, random = kernel_and_matrix("rbf", LAYOUTS["narrow"])[1], np.random.default_rng(5)
    source, rows = Counting(matrix), random.permutation(211)[:128]
    source.lanes = lanes
    cached = CachedGram(source, rows, np.full((capacity, len(rows)), np.nan))
    for _ in range(6):
        some = random.permutation(rows)[:PADDING]
        columns, coefficients = some[:20], random.normal(size=20)
        np.testing.assert_array_equal(block_of(cached, some, some), matrix.T[np.ix_(some, some)])
        for among in (rows, some):
            expected = matrix[np.ix_(among, columns)] @ coefficients
            np.testing.assert_allclose(sums_of(cached, among, columns, coefficients), expected, atol=1e-13)


def test_the_column_cache_computes_again_only_what_did_not_fit():
    source, rows = Counting(kernel_and_matrix("rbf", LAYOUTS["narrow"])[1]), np.arange(128)
    cached = CachedGram(source, rows, np.empty((15, len(rows))))
    sums_of(cached, rows, rows[:20], np.ones(20))
    source.asked.clear()
    sums_of(cached, rows, rows[:20], np.ones(20))
    assert source.asked == list(range(15, 20))


@pytest.mark.parametrize(("count", "copies"), [(40, 1), (32, 2), (90, 2)])
def test_a_block_of_long_rows_that_repeat_has_each_value(count, copies):
    X = np.random.default_rng(0).normal(size=(count, 2000))
    gram, rows = (
        gram_of(Kernel("rbf", 1e-3), X, 1, 1 << 26),
        np.resize(np.arange(count).repeat(copies), 64 * (1 + count // 45)),
    )
    gram.block(rows, rows, out := np.empty((len(rows), len(rows))))
    np.testing.assert_allclose(out, np.exp(-1e-3 * cdist(X, X, "sqeuclidean"))[np.ix_(rows, rows)])
