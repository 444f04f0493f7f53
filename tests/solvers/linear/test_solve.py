"""Every route gives the same optimum, and the linear solvers give the kernel solver its start."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import svm

from margrave import LinearSVC
from margrave.matrices.design.base import Design
from margrave.problems.linear import CrammerSingerProblem, classification, one_class, regression
from margrave.solvers.linear.plan import Stage
from margrave.solvers.linear.solution import Goal, Route
from margrave.solvers.linear.solve import solve, zero_sum_optimum
from tests.linear_cases import SUPERVISED, each_shape, sized


@each_shape
@pytest.mark.parametrize("key", ["hinge-2", "tube"])
def test_the_zero_sum_optimum_is_feasible_and_meets_libsvm_s_stopping_rule(rows, key):
    y = sized(SUPERVISED[key], rows).y.astype(float)
    targets, lower, upper, epsilon = (2 * y - 1, y - 1, y, 0.0) if key == "hinge-2" else (y, 0 * y - 1, 0 * y + 1, 0.1)
    beta = zero_sum_optimum(rows, targets, lower, upper, epsilon, threads=2)
    assert np.all((lower <= beta) & (beta <= upper))
    assert abs(beta.sum()) <= 1e-12 * np.abs(beta).sum()
    residuals = targets - rows @ (beta @ rows)
    rising = (residuals - np.where(beta >= 0, epsilon, -epsilon))[beta < upper]
    falling = (residuals - np.where(beta > 0, epsilon, -epsilon))[beta > lower]
    assert rising.max() - falling.min() < 1e-3


def test_the_zero_sum_optimum_has_libsvm_s_support():
    rows = np.random.default_rng(0).normal(size=(200, 4))
    y = sized(SUPERVISED["hinge-2"], rows).y.astype(float)
    beta = zero_sum_optimum(rows, 2 * y - 1, y - 1, y, 0.0, threads=1)
    peer = svm.SVC(kernel="linear", tol=1e-6).fit(rows, y)
    assert np.flatnonzero(beta).tolist() == sorted(peer.support_)
    assert beta[peer.support_] == pytest.approx(peer.dual_coef_[0], abs=1e-3)


RANDOM = np.random.default_rng(3)
ROWS = RANDOM.normal(size=(90, 12)) * np.append(np.ones(11), 12) + 1
SCORES, COST = ROWS[:, 0] + 0.1 * ROWS[:, -1] + RANDOM.normal(size=90), RANDOM.uniform(0.05, 0.2, 90)
L2_ROUTES = [Route.COORDINATE_DESCENT, Route.SMALL_NEWTON, Route.NEWTON, Route.PROXIMAL_POINT]
MULTICLASS_ROUTES = [Route.COORDINATE_DESCENT, Route.NEWTON, Route.PROXIMAL_POINT]
PROBLEMS = {
    "hinge": (classification(SCORES > 1, COST, False), L2_ROUTES),
    "squared": (classification(SCORES > 1, COST, True), L2_ROUTES),
    "tube": (regression(SCORES, COST, 0.1, False), L2_ROUTES),
    "multiclass": (CrammerSingerProblem(np.digitize(SCORES, [0.5, 1.5]), COST / 100, 3), MULTICLASS_ROUTES),
    "l1": (classification(SCORES > 1, COST, True), [Route.HOMOTOPY, Route.PROXIMAL_NEWTON]),
    "one class": (one_class(COST, 0.3), MULTICLASS_ROUTES),
}


@pytest.mark.parametrize("name", PROBLEMS)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_every_route_reaches_the_same_optimum_and_is_recorded(name, form):
    problem, routes = PROBLEMS[name]
    design, goal = Design.of(form(ROWS), None, centred=name != "one class"), Goal(1e-4, 1e-4)
    chosen = solve(design, problem, goal, l1=name == "l1")
    assert set(chosen.route) <= set(routes)
    for route in routes:
        found = solve(design, problem, goal, l1=name == "l1", plan=[Stage(route, 1e-5, iterations=4000)])
        assert (found.route, found.certificate.converged) == ((route,), True)
        assert found.certificate.objective == pytest.approx(chosen.certificate.objective, rel=2e-6)


def test_a_fitted_model_records_its_route():
    assert LinearSVC().fit(ROWS, SCORES > 1).fitted_.route == (Route.SMALL_NEWTON,)
