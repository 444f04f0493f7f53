"""The single passes over rows against the same in NumPy."""

from math import fsum

import numpy as np
import pytest
from scipy import sparse

from margrave.arrays import read_only
from margrave.compiled.support import rows as loops
from margrave.matrices.rows import flat
from tests.cases import dense_and_sparse

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(37, 11)) * (RANDOM.random((37, 11)) < 0.4)
X[5] = 0
SOME, WEIGHTS, POINT = np.array([30, 5, 2, 2, 36]), RANDOM.uniform(size=37), RANDOM.normal(size=11)


@dense_and_sparse
def test_moments_are_weighted_sums_over_the_stored_entries(form):
    moments, stored = np.ones((3, 11)), (X != 0) | (form is np.asarray)
    loops.add_moments(*flat(form(X)), read_only(WEIGHTS), POINT, moments)
    np.testing.assert_allclose(moments, [1 + WEIGHTS @ (stored * (X - POINT) ** power) for power in range(3)])


@dense_and_sparse
@pytest.mark.parametrize("power", [1, 2])
def test_norms_are_sums_of_squares_or_of_sizes(form, power):
    (values, _, starts), norms = flat(form(X)), np.empty(37)
    loops.fill_norms(values, starts, power == 2, norms)
    np.testing.assert_allclose(norms, (np.abs(X) ** power).sum(axis=1))


def test_shifted_rows_are_rounded_only_once():
    out = np.empty(X.size, np.float32)
    loops.fill_shifted(read_only(X + 1e6), read_only(POINT + 1e6), 0.3, out)
    np.testing.assert_array_equal(out, (((X + 1e6) - (POINT + 1e6)) * 0.3).astype(np.float32).ravel())


def test_compressing_keeps_what_differs_from_the_offset():
    expected = sparse.csr_array((X + POINT) - POINT)
    values, indices, starts = np.empty(expected.nnz + 1), np.empty(expected.nnz + 1, np.int32), np.full(38, 100)
    assert loops.fill_sparse(read_only(X + POINT), read_only(POINT), values, indices, starts) == expected.nnz
    np.testing.assert_array_equal(values[:-1], expected.data)
    np.testing.assert_array_equal(indices[:-1], expected.indices)
    np.testing.assert_array_equal(starts, 100 + expected.indptr)


@dense_and_sparse
def test_first_copies_match_on_entries_and_tag(form):
    random = np.random.default_rng(1)
    rows = random.integers(-1, 2, (250, 4)) * random.choice([-1.0, 1.0], (250, 4))  # Zeros of both signs.
    tags, first = random.integers(2, size=250).astype(float), np.empty(250, np.intp)
    loops.fill_first_copies(*flat(form(rows)), read_only(tags), np.full(256, -1), first)
    same = (rows[:, None] == rows).all(axis=2) & (tags[:, None] == tags)
    np.testing.assert_array_equal(first, same.argmax(axis=1))


@dense_and_sparse
def test_a_sum_of_rows_keeps_what_rounding_takes(form):
    total, coefficients = np.zeros((2, 11)), np.array([1.0, 3.0, 2.0**60, -(2.0**60), -2.0])
    loops.add_rows(*flat(form(X)), SOME, coefficients, total)
    np.testing.assert_allclose(total.sum(axis=0), [fsum(column) for column in X[SOME].T * coefficients], rtol=1e-15)


@dense_and_sparse
def test_products_are_added_for_the_chosen_rows(form):
    out = np.ones(len(SOME))
    loops.add_products(*flat(form(X)), SOME, POINT, out)
    np.testing.assert_allclose(out, 1 + X[SOME] @ POINT)
