"""The kernel solver on problems stated directly, against brute force and the optimality conditions."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from margrave.matrices.gram.build import gram_of
from margrave.matrices.gram.supplied import StoredGram
from margrave.matrices.kernels.kernel import Kernel
from margrave.problems.dual import Dual
from margrave.problems.formulations import nu_margin, soft_margin
from margrave.solvers.certificate import Status
from margrave.solvers.kernel.settings import Settings
from margrave.solvers.kernel.solve import solve
from margrave.solvers.kernel.start import feasible
from tests.cases import gram

SETTINGS = Settings(tol=1e-3, max_iter=None, shrinking=True, memory=1 << 26)


def random_dual(count, groups, seed):
    """Any box around zero, any linear term, and sums that some point in the box has."""
    random, group = np.random.default_rng(seed), np.arange(count) % groups
    lower, upper = random.uniform(0.1, 2, (2, count)) * [[-1], [1]]
    sums = tuple(np.bincount(group, random.uniform(lower, upper)))
    return Dual(np.arange(count), 2 * random.normal(size=count), lower, upper, sums, group if groups > 1 else None)


def membership(dual):
    groups = np.zeros(len(dual.rows)) if dual.groups is None else dual.groups
    return groups == np.arange(len(dual.sums))[:, None]


def is_feasible(dual, beta, slack=0.0):
    inside = (dual.lower - slack <= beta) & (beta <= dual.upper + slack)
    return inside.all() and np.allclose(membership(dual) @ beta, dual.sums, rtol=0, atol=1e-9 * np.abs(beta).max())


def brute_force(K, dual):
    """The least objective over every way to hold each variable at a bound or leave it free."""
    A, count, best = membership(dual), len(K), np.inf
    conditions = np.block([[K, A.T], [A, np.zeros((len(A), len(A)))]])
    for held in map(np.array, product(range(3), repeat=count)):
        system, fixed = conditions.copy(), np.flatnonzero(held < 2)
        system[fixed] = np.eye(len(system))[fixed]
        right = np.append(np.choose(held, [dual.lower, dual.upper, -dual.linear]), dual.sums)
        beta = np.linalg.lstsq(system, right)[0][:count]
        if is_feasible(dual, beta, 1e-9):
            best = min(best, beta @ K @ beta / 2 + dual.linear @ beta)
    return best


def beta_of(dual, solution):
    return np.bincount(solution.support, solution.coefficients, len(dual.rows))


def violation_of(K, dual, solution):
    beta = beta_of(dual, solution)
    assert is_feasible(dual, beta)
    gradient = K @ beta + dual.linear
    return max(
        gradient[own & (beta > dual.lower)].max() - gradient[own & (beta < dual.upper)].min()
        for own in membership(dual)
    )


def overlapping_classes(count, scales=(1, 1, 1)):
    random = np.random.default_rng(0)
    X = random.normal(size=(count, len(scales)))
    return X * scales, np.arange(count), np.sign(X[:, 0] + 0.7 * random.normal(size=count))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("groups", [1, 2])
@pytest.mark.parametrize("rank", [0, 1, 6])
def test_the_optimum_is_the_one_that_brute_force_finds(rank, groups, seed):
    rows, dual = np.random.default_rng(seed).normal(size=(6, rank)), random_dual(6, groups, seed)
    solution = solve(StoredGram(rows @ rows.T, 1), dual, replace(SETTINGS, tol=1e-9))
    assert solution.status is Status.CONVERGED
    assert solution.certificate.objective == pytest.approx(brute_force(rows @ rows.T, dual), abs=1e-7)


@pytest.mark.parametrize("groups", [1, 2])
@pytest.mark.parametrize(
    "change",
    [{}, {"shrinking": False}, {"memory": 1}, {"tol": 1e-9}, {"polish": True}],
    ids=lambda change: "".join(change),
)
def test_a_problem_of_many_blocks_meets_the_optimality_conditions(change, groups):
    X, dual, settings = overlapping_classes(1200)[0], random_dual(1200, groups, 0), replace(SETTINGS, **change)
    solution = solve(gram_of(Kernel("rbf", 3.0), X, 1, settings.memory), dual, settings)
    violation = violation_of(gram("rbf", X, X, gamma=3.0), dual, solution)
    assert violation <= settings.tol
    assert solution.certificate.kkt_violation == pytest.approx(violation, abs=1e-10)


def test_an_ill_conditioned_problem_takes_far_fewer_steps_than_its_condition_number():
    X, rows, signs = overlapping_classes(700, (1, 1e3, 1e-2, 30))
    dual = soft_margin(rows, signs, np.full(700, 100.0))
    solution = solve(gram_of(Kernel("linear"), X, 1, SETTINGS.memory), dual, SETTINGS)
    assert violation_of(X @ X.T, dual, solution) <= SETTINGS.tol
    assert solution.steps < 1e-4 * np.linalg.cond(X.T @ X)


@pytest.mark.parametrize("scale", [1e-60, 1e-43, 1e43, 1e60])
def test_coefficients_beyond_float32_s_range_are_solved_in_float64(scale):
    X, rows, signs = overlapping_classes(600)
    source, settings = gram_of(Kernel("rbf", 1.0), X, 1, SETTINGS.memory), replace(SETTINGS, tol=1e-3 * max(scale, 1))
    usual = solve(source, nu_margin(rows, signs, np.ones(600), 0.6), SETTINGS)
    dual = nu_margin(rows, signs, np.full(600, scale), 0.6)
    scaled = solve(source, dual, settings)
    assert violation_of(gram("rbf", X, X, gamma=1.0), dual, scaled) / scale < 0.01
    assert scaled.certificate.objective / scale**2 == pytest.approx(usual.certificate.objective, rel=1e-4)


def test_a_margin_that_collapses_ends_at_the_level_of_rounding():
    X, rows, signs = overlapping_classes(700)
    solution = solve(
        gram_of(Kernel("linear"), X, 1, SETTINGS.memory), nu_margin(rows, signs, np.ones(700), 0.05), SETTINGS
    )
    assert solution.status is not Status.STALLED
    assert np.ptp(solution.multipliers) < 1e-8


def test_infinite_bounds_on_overlapping_classes_are_unbounded():
    X, rows, signs = overlapping_classes(700)
    dual = soft_margin(rows, signs, np.full(700, np.inf))
    assert solve(gram_of(Kernel("linear"), X, 1, SETTINGS.memory), dual, SETTINGS).status is Status.UNBOUNDED


def test_an_indefinite_matrix_gives_a_stationary_point():
    half, dual = np.random.default_rng(0).normal(size=(500, 500)), random_dual(500, 2, 0)
    assert violation_of(half + half.T, dual, solve(StoredGram(half + half.T, 1), dual, SETTINGS)) <= SETTINGS.tol


def test_the_solver_s_own_limit_reports_a_stall(monkeypatch):
    monkeypatch.setattr("margrave.solvers.kernel.progress.step_limit", lambda variables: 5)
    solution = solve(StoredGram(np.eye(50), 1), random_dual(50, 1, 0), SETTINGS)
    assert (solution.status, solution.steps, solution.certificate.converged) == (Status.STALLED, 5, False)


@pytest.mark.parametrize("groups", [1, 2])
@pytest.mark.parametrize("spread", [None, 0.1, 100])
def test_any_guess_becomes_a_feasible_start_which_then_stays_as_it_is(spread, groups):
    dual = random_dual(300, groups, 0)
    start = feasible(dual, spread and spread * np.random.default_rng(1).normal(size=300))
    assert is_feasible(dual, start)
    np.testing.assert_allclose(feasible(dual, start), start, rtol=0, atol=1e-12)
