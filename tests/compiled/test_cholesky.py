"""Changes to a factor, against NumPy's factor of the changed matrix."""

import numpy as np
import pytest

from margrave.compiled.support.cholesky import drop, extend, modify

ROWS = np.random.default_rng(0).normal(size=(20, 9))
MATRIX = ROWS.T @ ROWS


def assert_is_factor_of(factor, matrix):
    size = len(matrix)
    np.testing.assert_allclose(np.tril(factor[:size, :size]), np.linalg.cholesky(matrix), atol=1e-12)


def test_extending_row_by_row_factors_the_matrix_with_its_ridge():
    factor = MATRIX.copy()
    for size in range(9):
        extend(factor, size, 0.5)
    assert_is_factor_of(factor, MATRIX + 0.5 * np.eye(9))


@pytest.mark.parametrize("gone", [0, 4, 8])
def test_dropping_takes_out_a_row_and_its_column(gone):
    factor, members = np.linalg.cholesky(MATRIX), np.arange(9)
    drop(factor, members, 9, gone, np.empty(9), np.empty(9))
    np.testing.assert_array_equal(members[:8], np.delete(np.arange(9), gone))
    assert_is_factor_of(factor, np.delete(np.delete(MATRIX, gone, 0), gone, 1))


@pytest.mark.parametrize("scale", [3.0, -1.0])
def test_modifying_adds_an_outer_product(scale):
    factor = np.linalg.cholesky(MATRIX)
    modify(factor, 9, scale, ROWS[0], np.empty((3, 9)))
    assert_is_factor_of(factor, MATRIX + scale * np.outer(ROWS[0], ROWS[0]))


def test_a_matrix_that_becomes_singular_keeps_a_pivot():
    factor = np.linalg.cholesky(ROWS[:9].T @ ROWS[:9])
    modify(factor, 9, -1.0, ROWS[0], np.empty((3, 9)))
    assert factor.diagonal().min() > 0
    np.testing.assert_allclose(factor @ factor.T, ROWS[1:9].T @ ROWS[1:9], atol=1e-9)
