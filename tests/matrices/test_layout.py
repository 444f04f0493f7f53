"""Sparse rows that lie far apart, whose distances are lost in the differences of their norms."""

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning

from margrave import SVC, verify
from margrave.matrices.gram import layout


def with_a_code_for_gaps(share):
    random = np.random.default_rng(0)
    X = random.normal(size=(200, 4))
    y = X[:, 0] + 0.7 * random.normal(size=len(X)) > 0
    X[random.random(len(X)) < share, 1] = 999_999_999
    return X, y


@pytest.mark.parametrize("share", [0.1, 0.7])
def test_a_huge_code_in_sparse_rows_leaves_their_distances_exact(share):
    X, y = with_a_code_for_gaps(share)
    rows, matrix = sparse.csr_array(X), np.exp(-0.3 * cdist(X, X, "sqeuclidean"))
    model, expected = SVC(gamma=0.3).fit(rows, y), SVC(kernel="precomputed").fit(matrix, y).decision_function(matrix)
    assert verify(model, rows, y).converged
    np.testing.assert_allclose(model.decision_function(rows), expected, atol=1e-6)


def test_rows_too_many_to_make_dense_are_not_certified(monkeypatch):
    monkeypatch.setattr(layout, "MOST_CELLS", 100)
    X, y = with_a_code_for_gaps(0.1)
    with pytest.warns(ConvergenceWarning, match="scale the columns"):
        assert not SVC(gamma=0.3).fit(sparse.csr_array(X), y).certificate_.converged
