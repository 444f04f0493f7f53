"""Evenly spaced rows, held as 16-bit whole numbers, against scikit-learn's pairwise kernels."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import svm

import margrave as mg
from margrave.matrices.gram.computed import GridGram, computed_gram
from margrave.matrices.kernels.kernel import Kernel
from tests.cases import gram
from tests.matrices.test_grams import assert_is, kernel_and_matrix


def pixels(count, width, levels=256, seed=0):
    return np.random.default_rng(seed).integers(levels, size=(count, width)).astype(float)


GRIDS = {
    "bytes": pixels(211, 64) / 255,
    "odd-width": pixels(211, 41, 17) / 16,
    "float32": (pixels(211, 64) / 255).astype(np.float32),
    "signed": pixels(211, 64, 5) / 2 - 1,
}


@pytest.mark.parametrize("layout", GRIDS)
@pytest.mark.parametrize("name", ["rbf", "poly", "sigmoid"])
def test_whole_numbers_give_the_kernel(name, layout):
    kernel, matrix = kernel_and_matrix(name, GRIDS[layout], gamma=0.05)
    single = computed_gram(kernel, GRIDS[layout], 2).float32
    assert isinstance(single, GridGram)
    assert_is(single, matrix, 1e-5)


@pytest.mark.parametrize("entry", [0.5, 1e-3, 40_000.0, -1e9])
@pytest.mark.parametrize("row", [1, 210])
def test_one_entry_off_the_grid_or_too_large_changes_no_value(entry, row):
    X = pixels(211, 64, 4)
    X[row, 7] = entry
    kernel, matrix = kernel_and_matrix("rbf", X, gamma=0.01)
    exact = computed_gram(kernel, X, 1)
    assert_is(exact.float32 or exact, matrix, 1e-5)


def test_rows_whose_products_would_overflow_are_not_packed():
    X = pixels(211, 64, 3)
    X[1::40] = 6000.0  # Each entry fits in 16 bits, but no sum of squares does in 32.
    kernel, matrix = kernel_and_matrix("poly", X, gamma=1e-9)
    single = computed_gram(kernel, X, 1).float32
    assert not isinstance(single, GridGram)
    assert_is(single, matrix, 1e-5)


@settings(max_examples=40)
@given(st.integers(40, 90), st.integers(2, 300), st.floats(1e-3, 1e3), st.floats(-50, 50), st.floats(0, 1e-5))
def test_the_error_bound_holds_on_and_near_any_grid(width, levels, step, offset, jitter):
    random = np.random.default_rng(width)
    X = (pixels(128, width, levels) + offset + jitter * random.normal(size=(128, width))) * step
    gamma, rows = 3 / (width * X.var()), np.arange(128)
    single = computed_gram(Kernel("rbf", gamma), X, 1).float32
    error = np.abs(single.entries(rows, rows) - gram("rbf", X - X.mean(), X - X.mean(), gamma=gamma))
    assert (error <= np.outer(single.worst_rounding_of(single.points.norms), single.norm_bounds)).all()


def test_a_model_of_pixels_predicts_for_rows_on_and_off_their_grid():
    X, new = pixels(2500, 48) / 255, pixels(400, 48, seed=1) / 255
    y = X[:, 0] + X[:, 1] > 1
    ours, theirs = mg.SVC(tol=1e-6).fit(X, y), svm.SVC(tol=1e-6).fit(X, y)
    assert mg.verify(ours, X, y).converged
    for rows in new, new + 1e-3, np.vstack([new, 500 * new[:1]]):
        np.testing.assert_allclose(ours.decision_function(rows), theirs.decision_function(rows), atol=1e-4)
        np.testing.assert_array_equal(ours.predict(rows), theirs.predict(rows))
