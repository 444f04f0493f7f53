"""Conjugate gradients on least-squares duals, against a direct solve."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from margrave import SVR, verify
from margrave.solvers.kernel import preconditioner
from tests.cases import gram

random = np.random.default_rng(0)
X = random.normal(size=(700, 4))
X[:50] = X[50:100] + 1e-7  # Nearly equal rows make the matrix all but singular.
Y, WEIGHTS = np.sin(2 * X[:, 0]) + X[:, 1] + random.normal(size=700) / 5, random.uniform(0.5, 2, 700)


@pytest.mark.parametrize("exact_rows", [100, 1000])
@pytest.mark.parametrize(("kernel", "C", "form"), [("exponential", 500, np.array), ("rbf", 30, sparse.csr_array)])
def test_it_reaches_the_direct_solution_and_leaves_smo_nothing_to_do(kernel, C, form, exact_rows, monkeypatch):
    monkeypatch.setattr(preconditioner, "EXACT_ROWS", exact_rows)
    model = SVR(kernel=kernel, gamma=0.3, C=C, loss="least_squares", tol=1e-4).fit(form(X), Y, WEIGHTS)
    matrix, ones = gram(kernel, X, X, gamma=0.3), np.ones((700, 1))
    direct = np.linalg.solve(np.block([[matrix + np.diag(0.5 / C / WEIGHTS), ones], [ones.T, 0]]), np.r_[Y, 0])
    assert_allclose(model.predict(form(X)), matrix @ direct[:-1] + direct[-1], atol=2e-4)
    assert verify(model, form(X), Y, WEIGHTS).converged
    assert np.max(model.n_iter_) < 700


def test_an_indefinite_matrix_is_left_to_smo():
    model = SVR(kernel="sigmoid", gamma=0.5, coef0=-1, C=0.004, loss="least_squares").fit(X[:200], Y[:200])
    assert model.certificate_.converged
    assert not model.certificate_.convex
