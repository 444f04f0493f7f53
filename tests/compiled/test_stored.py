"""Sums and copies of stored kernel values, against NumPy's indexing."""

import numpy as np
import pytest

from margrave.arrays import read_only
from margrave.compiled.kernel.stored import add_stored, fill_stored

X = np.random.default_rng(0).normal(size=(37, 11))


@pytest.mark.parametrize("count", [0, 1, 4, 7])
@pytest.mark.parametrize("rows", [[3, 4, 5, 6], [3, 4, 9, 10, 0], [7]])
def test_stored_values_are_summed_whether_or_not_rows_are_neighbours(rows, count):
    out, columns, weights = np.ones(len(rows)), 5 * np.arange(count), X[:count, 0].copy()
    add_stored(read_only(X), np.array(rows), columns, weights, out)
    np.testing.assert_allclose(out, 1 + weights @ X[columns][:, rows])


def test_stored_values_are_copied_but_for_negative_columns():
    out, rows = np.full((3, 2), 9.0), np.array([10, 1])
    fill_stored(read_only(X), rows, np.array([4, -1, 36]), out)
    np.testing.assert_array_equal(out, [X[4, rows], [9, 9], X[36, rows]])
