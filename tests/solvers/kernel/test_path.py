"""Each solution on a path is within the tolerance, by a violation computed afresh in NumPy."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import make_friedman1
from sklearn.metrics.pairwise import pairwise_kernels

from margrave.matrices.gram.build import gram_of
from margrave.matrices.gram.exponents import TableCache
from margrave.matrices.kernels.kernel import Kernel
from margrave.problems.formulations import epsilon_tube, nu_margin, nu_tube, one_class, soft_margin
from margrave.solvers.kernel import plan
from margrave.solvers.kernel.path import PathSolver
from margrave.solvers.kernel.route import Route
from margrave.solvers.kernel.settings import Accuracy, Settings
from margrave.solvers.kernel.solve import Solver
from tests import cases

X, y = make_friedman1(500, 6, noise=1.0, random_state=0)
y, rows = (y - y.mean()) / y.std(), np.arange(30, 500)
signs, weights = np.sign(y[rows]), np.random.default_rng(0).uniform(0.5, 2, len(rows))
COSTS, TOL = (0.001, 0.1, 3.0, 100.0, 1000.0, 1e5, 10.0), 1e-3
PATHS = {
    "C-SVC": [soft_margin(rows, signs, cost * weights) for cost in COSTS],
    "nu-SVC": [nu_margin(rows, signs, weights, nu) for nu in (0.7, 0.4, 0.5)],
    "SVR": [epsilon_tube(rows, y[rows], cost * weights, epsilon) for epsilon in (0.3, 0.05) for cost in COSTS[1:4]],
    "nu-SVR": [nu_tube(rows, y[rows], cost * weights, nu) for nu in (0.6, 0.3) for cost in COSTS[1:3]],
    "one-class": [one_class(rows, weights, nu) for nu in (0.5, 0.1)],
}


def violation(matrix, dual, solution):
    by_row = np.zeros(len(matrix))
    by_row[solution.support] = solution.coefficients
    beta = by_row[dual.rows].clip(dual.lower, dual.upper)
    np.testing.assert_allclose(np.bincount(dual.rows, beta, len(matrix)), by_row, atol=1e-9)
    rounding = max(1e-8, 1e-12 * np.abs(beta).max())  # Each step rounds two coefficients: 5e-9 in all at C=1e5.
    assert beta.sum() == pytest.approx(sum(dual.sums), abs=rounding)
    gradient, worst = (matrix @ by_row)[dual.rows] + dual.linear, 0.0
    for group, total in enumerate(dual.sums):
        members = True if dual.groups is None else dual.groups == group
        if len(dual.rows) == len(rows):  # A solution has only the net of a row's two variables.
            assert beta.sum(where=members) == pytest.approx(total, abs=rounding)
        falls, rises = members & (beta > dual.lower), members & (beta < dual.upper)
        worst = max(worst, gradient[falls].max() - gradient[rises].min())
    return worst


def solver_for(kind, gram, certified=False):
    accuracy = Accuracy.CERTIFICATE if certified else Accuracy.SCORES
    with TableCache(False).table(0, gram, np.argsort(y), 1 << 26) as table:
        settings = Settings(TOL, None, True, 1 << 26, accuracy=accuracy, on_path=True)
        return PathSolver(Solver(gram, settings, table if kind == "table" else None))


@pytest.mark.parametrize("gamma", [0.02, 2.0, 30.0])
@pytest.mark.parametrize("kind", ["table", "computed", "blocks"])
@pytest.mark.parametrize("model", PATHS)
def test_every_solution_is_within_the_tolerance(model, kind, gamma, monkeypatch):
    if kind == "blocks":
        monkeypatch.setattr(plan, "MOST_COMPILED_ROWS", 0)
    solver = solver_for(kind, gram_of(Kernel("rbf", gamma), X, 1, 1 << 26))
    matrix = pairwise_kernels(X, metric="rbf", gamma=gamma)
    for dual in PATHS[model]:
        solution = solver.solve(dual)
        assert violation(matrix, dual, solution) <= TOL * min(
            dual.margin(solution.multipliers) if dual.margin else 1, 1
        )


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("name", ["rbf", "laplacian", "chi2", "exponential"])
def test_a_table_serves_each_exponential_kernel(name, form):
    gappy = np.pad(np.where(X > 0.3, X, 0.0), [(0, 0), (0, 200)])
    solver = solver_for("table", gram_of(Kernel(name, 0.7), form(gappy), 1, 1 << 26))
    matrix = cases.gram(name, gappy, gappy, gamma=0.7)
    for dual in PATHS["C-SVC"][:4]:
        assert violation(matrix, dual, solution := solver.solve(dual)) <= TOL
        assert solution.route[1:] == (Route.TABLE_ROUNDS,)


def test_a_solution_that_no_bound_holds_back_serves_every_larger_cost():
    solver = solver_for("table", gram_of(Kernel("rbf", 30.0), X, 1, 1 << 26))
    held, free, same = (solver.solve(soft_margin(rows, signs, cost * weights)) for cost in (0.1, 100, 1000))
    assert held is not free is same


def test_a_certified_objective_is_good_to_float64():
    solver = solver_for("computed", gram_of(Kernel("rbf", 2.0), X, 1, 1 << 26), certified=True)
    for dual in PATHS["C-SVC"]:
        solution = solver.solve(dual)
        beta, own = solution.coefficients, pairwise_kernels(X[solution.support], metric="rbf", gamma=2.0)
        assert solution.certificate.objective == pytest.approx(beta @ own @ beta / 2 - np.abs(beta).sum(), rel=1e-9)
