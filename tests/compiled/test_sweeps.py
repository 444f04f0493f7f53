"""The sweeps of coordinate descent."""

import numpy as np
import pytest
from scipy import sparse

from margrave import LinearSVC, verify
from margrave.compiled.linear.sweeps import lagging_rows


def test_lagging_rows_are_repeated_only_if_they_hold_much_of_the_violations():
    order, violations, out = np.arange(100, 151), np.ones(51), np.empty(51, np.intp)
    assert lagging_rows(order, violations, out) == 0
    violations[[3, 7]] = 100
    assert out[: lagging_rows(order, violations, out)].tolist() == [103, 107] * 25


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_pauses_for_ctrl_c_change_nothing(monkeypatch, loss):
    X = sparse.random_array((300, 2500), density=0.005, format="csr", rng=0)
    X, y = sparse.vstack([X, 1.01 * X[:5]], format="csr"), np.arange(305) % 2
    whole = LinearSVC(loss=loss, C=10).fit(X, y)
    monkeypatch.setattr("margrave.solvers.linear.l2.coordinate.rows_between_checks", lambda _: 37)
    assert verify(whole, X, y).converged
    np.testing.assert_allclose(LinearSVC(loss=loss, C=10).fit(X, y).coef_, whole.coef_, atol=1e-12)
