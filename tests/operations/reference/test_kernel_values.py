from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist

from margrave.operations.reference.kernel_values import named_kernel
from tests.cases import gram

both_forms = pytest.mark.parametrize("form", [np.asarray, sparse.csr_array], ids=["dense", "sparse"])


def mixed_rows(count):
    """A few full columns, many rare ones, and an empty row."""
    random = np.random.default_rng(0)
    rows = random.random((count, 80)) * (random.random((count, 80)) < np.where(np.arange(80) % 20, 0.02, 0.9))
    rows[3] = 0
    return rows


def kernel_of(name, rows):
    return named_kernel(SimpleNamespace(kernel=name, _gamma=0.4, coef0=0.5, degree=3), rows)


@both_forms
@pytest.mark.parametrize(
    "name", ["linear", "poly", "sigmoid", "cosine", "rbf", "laplacian", "chi2", "exponential", "tanimoto"]
)
def test_products_over_several_tiles_equal_the_whole_matrix_s(form, name):
    rows = mixed_rows(700)
    chosen, beta = np.arange(100, 700), np.random.default_rng(1).normal(size=600)
    expected = gram(name, rows[chosen], rows[chosen], gamma=0.4, coef0=0.5, degree=3) @ beta
    assert_allclose(kernel_of(name, form(rows)).apply(chosen, beta, beta.sum()), expected, atol=1e-10)


@both_forms
@pytest.mark.parametrize("name", ["poly", "sigmoid", "cosine", "rbf", "laplacian", "chi2", "exponential", "tanimoto"])
def test_the_diagonal_is_the_whole_matrix_s(form, name):
    rows = mixed_rows(100)
    expected = np.diag(gram(name, rows, rows, gamma=0.4, coef0=0.5, degree=3))
    assert_allclose(kernel_of(name, form(rows)).diagonal(np.arange(100)), expected, atol=1e-12)


@both_forms
def test_clusters_too_far_apart_to_centre_keep_their_distances(form):
    rows = mixed_rows(200)
    rows[::2, 0] += 1e9
    rows[:3, 1] += 1e9  # In a rare column too.
    beta = np.random.default_rng(1).normal(size=200)
    expected = np.exp(-0.4 * cdist(rows, rows, "sqeuclidean")) @ beta
    assert_allclose(kernel_of("rbf", form(rows)).apply(np.arange(200), beta, 0), expected, atol=1e-11)
