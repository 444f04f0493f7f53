"""The same problems down every route, each checked in NumPy and against the others."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy import sparse

import margrave as mg
from margrave.matrices.gram.build import gram_of
from margrave.matrices.gram.exponents import TableCache
from margrave.matrices.kernels.kernel import Kernel
from margrave.matrices.nystrom.pivots import landmark_gram
from margrave.problems import formulations as f
from margrave.solvers.kernel import fallback
from margrave.solvers.kernel.plan import plan_for
from margrave.solvers.kernel.route import Route
from margrave.solvers.kernel.screening import EarlierFit
from margrave.solvers.kernel.settings import Settings
from margrave.solvers.kernel.small_pairs import Members, SmallPairs
from margrave.solvers.kernel.solve import Solver, solve
from margrave.solvers.kernel.unscaled import Unscaled
from tests.cases import gram as matrix_of

random = np.random.default_rng(0)
X = random.normal(size=(260, 3))
TARGETS = X[:, 0] + X[:, 1] * X[:, 2] / 2 + random.normal(size=len(X)) / 2
ROWS, SIGNS, COSTS = np.arange(len(X)), np.sign(TARGETS), random.uniform(0.5, 2, len(X))
SETTINGS = Settings(1e-4, None, True, 1 << 26)
CLASSIFIERS = {
    "C-SVC": f.soft_margin,
    "squared hinge": lambda *terms: f.with_squared_loss(f.soft_margin(*terms)),
    "least squares": f.least_squares,
}
DUALS = {name: state(ROWS, SIGNS, COSTS) for name, state in CLASSIFIERS.items()} | {
    "SVR": f.epsilon_tube(ROWS, TARGETS, COSTS, 0.1),
    "squared SVR": f.with_squared_loss(f.epsilon_tube(ROWS, TARGETS, COSTS, 0.1)),
    "nu-SVC": f.nu_margin(ROWS, SIGNS, COSTS, 0.6),
    "nu-SVR": f.nu_tube(ROWS, TARGETS, COSTS, 0.5),
    "one-class": f.one_class(ROWS, COSTS, 0.3),
}
ENGINES = Route.TABLE_ROUNDS, Route.FLOAT32_ROUNDS, Route.FLOAT64_ROUNDS, Route.FLOAT32_BLOCKS, Route.FLOAT64_BLOCKS
# The routes that need a kernel of low rank, and those that take only some of the problems.
LINEAR = Route.LINEAR_START, Route.LANDMARK_START, Route.PROXIMAL
TAKES = {
    Route.SAMPLE: [name for name in DUALS if name != "least squares"],
    Route.COARSE_START: [name for name in DUALS if name not in ("least squares", "SVR", "squared SVR")],
    Route.BATCH: CLASSIFIERS,
    Route.SCREENING: ["C-SVC", "squared hinge"],
    Route.LINEAR_START: list(DUALS)[:5],
}
TAKES[Route.CONJUGATE_GRADIENTS] = ["least squares"]


def gram_for(kernel):
    return gram_of(Kernel(kernel, 0.5), X, 1, SETTINGS.memory)


@cache
def reference(kernel, name):
    return solve(gram_for(kernel), DUALS[name], replace(SETTINGS, tol=1e-9)).certificate.objective


def by_batch(gram, name):
    members = Members.of((SIGNS > 0).astype(int), np.ones(len(X), bool), 2)
    batch = SmallPairs(gram, CLASSIFIERS[name], None, np.array([[1, 0]]), members, SETTINGS, 1)
    (found,) = batch.path(COSTS, np.ones(1), lambda task, distance: None)
    return *found.coefficients.of(0), found.certificate


def by_plan(gram, dual, route):
    """The plan that would be made, with `route` put in its place."""
    plan, settings, guess, table, earlier = plan_for(gram, dual, SETTINGS), SETTINGS, None, None, None
    if route in ENGINES:
        plan = replace(plan, engines=tuple(dict.fromkeys([route, Route.FLOAT64_BLOCKS])))
        with TableCache(False).table(0, gram, ROWS, SETTINGS.memory) as table:
            pass
    elif route is Route.SAMPLE:
        settings = replace(SETTINGS, max_iter=3 * solve(gram, dual, SETTINGS).steps // 4)
        plan = plan_for(gram, dual, settings)
    elif route is Route.STORED:
        gram.whole = gram.stored()
    elif route is Route.PROXIMAL:
        sizes = dual.magnitudes[:: dual.copies]
        plan = replace(plan, reduction=route, unscaled=Unscaled(gram, dual, SETTINGS.tol, X, ROWS[:1], sizes, 1.0))
    elif route is Route.SCREENING:
        plan, settings = replace(plan, reduction=route), replace(SETTINGS, screening=True)
        old = solve(gram, dual.part(ROWS < 250), settings)
        model = old.support, old.coefficients, X[:0], np.empty(0), -old.multipliers[0], np.sqrt(old.quadratic)
        earlier = EarlierFit(gram.kernel, *model, old.screening_margins[:250])
    elif route is Route.INTERIOR_POINT:
        plan = replace(plan, start=Route.COLD_START)
    else:
        plan, guess = replace(plan, start=route), SIGNS[dual.rows] / 2 if route is Route.WARM_START else None
        gram = landmark_gram(gram, COSTS, 3, SETTINGS.memory) if route is Route.LANDMARK_START else gram
    solution, _ = Solver(gram, settings, table).follow(plan, dual, guess, earlier)
    assert route in solution.route
    return solution.support, solution.coefficients, solution.certificate


@pytest.mark.parametrize(("route", "name"), [(route, name) for route in Route for name in TAKES.get(route, DUALS)])
def test_every_route_reaches_the_same_optimum(route, name, monkeypatch):
    if route is Route.INTERIOR_POINT:
        monkeypatch.setattr(fallback.InteriorPointFallback, "_step_seconds", lambda self, seconds: 1.0)
        monkeypatch.setattr(fallback, "EFFORT", 0)
    kernel, dual = "linear" if route in LINEAR else "rbf", DUALS[name]
    gram = gram_for(kernel)
    support, beta, certificate = by_batch(gram, name) if route is Route.BATCH else by_plan(gram, dual, route)
    by_row = np.bincount(support, beta, len(X))
    variables = by_row[dual.rows].clip(dual.lower, dual.upper)
    objective = by_row @ matrix_of(kernel, X, X, gamma=0.5) @ by_row / 2 + dual.linear @ variables
    objective += 0 if dual.ridge is None else dual.ridge @ variables**2 / 2
    assert by_row.sum() == pytest.approx(sum(dual.sums), abs=1e-9)
    assert certificate.converged
    assert certificate.objective == pytest.approx(objective, rel=1e-7, abs=1e-9)
    assert -1e-9 <= objective - reference(kernel, name) <= certificate.duality_gap + 1e-9


MANY = np.random.default_rng(1).normal(size=(2500, 3))


@pytest.mark.parametrize(
    ("model", "rows", "classes", "route"),
    [
        (mg.SVC(), MANY[:100], 2, [Route.COLD_START, Route.FLOAT64_BLOCKS]),
        (mg.SVC(), MANY, 2, [Route.COLD_START, Route.FLOAT32_BLOCKS]),
        (mg.SVC(), MANY[:300], 12, [Route.BATCH]),
        (mg.SVC(kernel="linear"), sparse.csr_array(MANY), 2, [Route.LINEAR_START, Route.FLOAT64_BLOCKS]),
        (mg.SVC(n_landmarks=20), MANY, 2, [Route.LANDMARK_START, Route.FLOAT64_BLOCKS]),
    ],
)
def test_a_fit_records_its_route(model, rows, classes, route):
    labels = (np.argsort(np.argsort(MANY[: rows.shape[0], 0])) * classes) // rows.shape[0]
    assert list(model.fit(rows, labels).fitted_.route) == route
