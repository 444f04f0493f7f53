"""Passing by the rows that are far from the margin must leave the certificate true for every row."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics.pairwise import rbf_kernel

import margrave as mg
from margrave.matrices.kernels.kernel import Kernel
from margrave.solvers.kernel import plan, screening, solve
from margrave.solvers.kernel.solution import SCREENING_UNIT

random = np.random.default_rng(0)
X = random.normal(size=(1500, 4))
y = X[:, 0] * X[:, 1] + X[:, 2] + random.normal(size=1500) / 3 > 0
X[-100:], y[-100:] = X[:100], y[:100]


@pytest.fixture(autouse=True)
def solves(monkeypatch):
    """The sizes of the problems that are solved by screening, which here takes small data too."""
    sizes, whole = [], solve.solve
    monkeypatch.setattr(plan, "LEAST_SCREENED_ROWS", 1000)
    monkeypatch.setattr(
        solve, "solve", lambda gram, dual, *rest: sizes.append(len(dual.rows)) or whole(gram, dual, *rest)
    )
    return sizes


def assert_certified(model, X, y, weights=None):
    checked, claimed = mg.verify(model, X, y, weights), model.certificate_
    assert checked.converged
    assert claimed.kkt_violation == pytest.approx(checked.kkt_violation, abs=1e-7)
    assert claimed.duality_gap == pytest.approx(checked.duality_gap, rel=1e-3, abs=1e-8)
    assert claimed.objective == pytest.approx(checked.objective, rel=2e-6)
    outside = np.maximum(np.where(y, 1, -1) * model.decision_function(X) - 1, 0)
    assert (model.fitted_.start.screening_margins * SCREENING_UNIT <= outside + 1e-9).all()


@pytest.mark.parametrize(
    ("model", "form"),
    [
        (mg.SVC(), np.asarray),
        (mg.SVC(C=30, class_weight="balanced"), sparse.csr_array),
        (mg.SVC(tol=1e-8), np.float32),
        (mg.SVC(kernel="poly", gamma=0.3, coef0=1), np.asarray),
        (mg.SVC(kernel="cosine"), np.asarray),
    ],
)
def test_each_of_a_run_of_changes_is_certified_on_all_the_rows(model, form, solves, tmp_path):
    rows, random, weights = np.arange(1440), np.random.default_rng(1), 1.0 + np.arange(1500) % 2
    model = clone(model).fit(form(X[rows]), y[rows], weights[rows])
    for turn in range(3):
        mg.save(model, tmp_path / "model")
        gone = random.choice(len(rows), 20, replace=False)
        model = mg.forget(mg.load(tmp_path / "model"), form(X[rows]), y[rows], gone, weights[rows])
        rows = np.delete(rows, gone)
        assert_certified(model, form(X[rows]), y[rows], weights[rows])
        rows = np.append(rows, 1440 + 20 * turn + np.arange(20))
        model = mg.update(model, form(X[rows]), y[rows], weights[rows])
        assert_certified(model, form(X[rows]), y[rows], weights[rows])
    assert len(solves) >= 6
    assert min(solves) < 1200


def test_distant_rows_that_become_support_vectors_are_found(solves):
    model = mg.SVC(C=10, gamma=0.5).fit(X, y)
    safest = np.argsort(-np.abs(model.decision_function(X)))[:30]
    more, labels = np.vstack([X, X[safest] + 0.01]), np.append(y, ~y[safest])
    assert_certified(mg.update(model, more, labels), more, labels)
    assert len(solves) > 1


def test_other_ways_are_taken_when_the_kernel_or_the_rows_may_have_changed(solves):
    model = mg.SVC(warm_start=True).fit(X, y)
    assert_certified(mg.forget(model.set_params(gamma=2.0), X, y, [0]), X[1:], y[1:])
    assert_certified(model.fit(X[::-1], y), X[::-1], y)
    assert not solves


@pytest.mark.parametrize("change", [-0.2, -0.01, 0.003, 0.1])
def test_the_bound_on_a_change_of_gamma_holds_and_is_nearly_met(change):
    """The worst function is found by brute force, among sums over a fine grid."""
    grid = np.stack(np.meshgrid(*[np.linspace(-4, 4, 21)] * 2), axis=-1).reshape(-1, 2)
    shift = (rbf_kernel(grid, [[0, 0]], 1 + change) - rbf_kernel(grid, [[0, 0]], 1))[:, 0]
    worst = np.sqrt(shift @ np.linalg.solve(rbf_kernel(grid, gamma=1) + 1e-10 * np.eye(len(grid)), shift))
    assert worst <= screening.kernel_shift(Kernel("rbf", 1.0), Kernel("rbf", 1 + change), 2) <= 1.01 * worst
