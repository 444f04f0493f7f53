import numpy as np
import pytest
from scipy import sparse

from margrave import SVC, SVR, verify
from margrave.solvers.kernel import plan

random = np.random.default_rng(0)
X = random.normal(size=(7000, 6)) * (random.random((7000, 6)) < 0.7)
SCORE = X @ np.arange(6.0) + 2 * random.normal(size=len(X))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, np.float32, lambda rows: rows + 1e4])
@pytest.mark.parametrize(
    ("kind", "y"), [(SVC, SCORE > 0), (SVC, np.digitize(SCORE, [-3, 3])), (SVR, SCORE)], ids=["two", "three", "svr"]
)
def test_the_linear_solvers_leave_smo_little_to_do(kind, y, form, monkeypatch):
    rows, weights = form(X), np.random.default_rng(1).integers(0, 4, len(y))
    model = kind(kernel="linear").fit(rows, y, weights)
    monkeypatch.setattr(plan, "suits_linear_solver", lambda gram, dual: False)
    cold = kind(kernel="linear").fit(rows, y, weights)
    assert verify(model, rows, y, weights).converged
    assert model.certificate_.objective == pytest.approx(cold.certificate_.objective, rel=1e-5)
    assert np.sum(model.n_iter_) < np.sum(cold.n_iter_) / 10
