"""Fits on wide rows that compute their whole kernel matrix first."""

import numpy as np
import pytest
from scipy import sparse

from margrave import SVC, SVR, OneClassSVM, verify
from margrave.matrices.gram.computed import ComputedGram
from margrave.matrices.kernels.kernel import Kernel
from tests.cases import gram

random = np.random.default_rng(0)
X = random.normal(size=(900, 700))
NOISY = X[:, 0] + random.normal(size=len(X))


@pytest.fixture
def stored(monkeypatch):
    """The matrices that have been stored."""
    made, store = [], ComputedGram.stored
    monkeypatch.setattr(ComputedGram, "stored", lambda gram: made.append(store(gram)) or made[-1])
    return made


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("count", [5, 64, 150])
@pytest.mark.parametrize("name", ["rbf", "poly"])
def test_the_stored_matrix_is_the_kernel_s(name, count, form):
    rows = X[:count, :9]
    matrix = ComputedGram.of(Kernel(name, 0.1), form(rows), 2).stored().matrix
    np.testing.assert_allclose(matrix, gram(name, rows, rows, gamma=0.1, coef0=0), atol=1e-12)


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (SVC(probability=True), NOISY > 0),
        (SVC(kernel="linear"), np.digitize(NOISY, [-0.5, 0.5])),
        (SVR(), NOISY),
        (OneClassSVM(nu=0.8), None),
    ],
)
def test_it_is_made_once_within_the_cache_size_and_gives_the_same_optimum(model, y, stored):
    small = model.set_params(cache_size=20).fit(X, y).certificate_
    assert not stored
    model.set_params(cache_size=30).fit(X, y)
    assert len(stored) == 1
    assert verify(model, X, y).converged
    assert model.certificate_.objective == pytest.approx(small.objective, rel=1e-5)


def test_a_problem_with_few_support_vectors_computes_only_their_values(stored):
    rows = X[:, :3] @ X[:3]
    assert len(SVC(C=10).fit(rows, X[:, 0] > 0).support_) < len(X) / 5
    assert not stored
