"""A stream's moments, against NumPy on all its rows at once."""

from functools import reduce

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from margrave.solvers.linear.sgd.preconditioner import ColumnMoments


@pytest.mark.parametrize("gaps", [0, 1])
def test_sparse_rows_are_centred_where_they_are_far_from_zero(gaps):
    X = np.random.default_rng(0).normal(size=(300, 3)) + np.array([0, 1e3, 0])
    X[:gaps] = 0
    rows = sparse.csr_array(X)
    design = ColumnMoments.of_width(3).with_rows(rows).precondition(rows, None).design
    assert_allclose(design.X.toarray(), X - [0, X[:, 1].mean(), 0], atol=1e-9)
    assert (rows.toarray() == X).all()


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_moments_are_those_of_all_the_chunks_even_far_from_zero(form):
    random = np.random.default_rng(0)
    X = random.normal(size=(300, 5)) * (random.random((300, 5)) < 0.4) + [0, 1e8, 0, 0, 0]
    columns = reduce(ColumnMoments.with_rows, map(form, np.split(X, [1, 40, 41])), ColumnMoments.of_width(5))
    assert columns.count == 300
    assert_allclose(columns.mean, [*X.mean(axis=0), 0], rtol=1e-12)
    assert_allclose(columns.variance, [*X.var(axis=0), 0], rtol=1e-7)
    if form is np.asarray:
        assert_allclose(columns.covariance, np.cov(X.T, bias=True), atol=1e-7)
