"""Several problems swept at once end where each would alone."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import ConvergenceWarning

from margrave import LinearSVC, verify
from margrave.matrices.design.base import Design
from margrave.problems.linear import classification
from margrave.solvers.linear.certificates import certify, residuals_of
from margrave.solvers.linear.l2.class_blocks import ClassBlock, blocks_of
from margrave.solvers.linear.plan import class_block_goal
from margrave.solvers.linear.solution import Goal
from tests.linear_cases import documents

ROWS = documents(300, 2000)
LABELS = (ROWS @ np.random.default_rng(1).normal(size=(2000, 20))).argmax(axis=1)
WEIGHTS = np.random.default_rng(2).uniform(0.2, 3, 300)


def test_blocks_are_few_and_even():
    assert blocks_of(16) == [range(16)]
    assert blocks_of(35) == [range(11), range(11, 23), range(23, 35)]


@pytest.mark.parametrize("scaling", [None, 0.0, 2.0])
def test_the_sweeps_alone_bring_each_problem_near_its_optimum(scaling):
    design = Design.of(ROWS, scaling)
    problems = [classification(np.equal(LABELS, label), WEIGHTS, True) for label in range(12)]
    goal = class_block_goal(design, problems[0], 12, Goal(1e-4, 1e-4))
    block = ClassBlock(design, 12, np.arange(300))
    for lane, problem in enumerate(problems):
        block.state_problem(lane, problem, None)
    block.approach(goal)
    for lane, problem in enumerate(problems):
        start = block.start(lane)
        residuals = residuals_of(design, problem, start.weights)
        assert certify(design, problem, start.weights, start.beta, residuals, 1e-4)[1].converged


@pytest.mark.parametrize("params", [{}, {"C": 1e-3}, {"C": 100}, {"intercept_scaling": 2}, {"tol": 1e-10}])
def test_each_class_gets_the_model_that_it_would_alone(params):
    model = LinearSVC(**params).fit(ROWS, LABELS, WEIGHTS)
    assert verify(model, ROWS, LABELS, WEIGHTS).converged
    alone = LinearSVC(**params).fit(ROWS, LABELS == 17, WEIGHTS)
    assert_allclose(model.decision_function(ROWS)[:, 17], alone.decision_function(ROWS), atol=2e-3)


def test_threads_change_nothing():
    rows = documents(3000, 5000)
    one, two = (LinearSVC(n_jobs=threads).fit(rows, np.arange(3000) % 40) for threads in (1, 2))
    assert_array_equal(one.coef_, two.coef_)
    assert_allclose(two.decision_function(rows[np.arange(9000) % 3000])[-3000:], rows @ two.coef_.T + two.intercept_)


def test_a_warm_start_goes_on_from_the_last_fit():
    model = LinearSVC(warm_start=True).fit(ROWS, LABELS)
    first = model.n_iter_
    assert model.fit(ROWS, LABELS).n_iter_ < first / 2


def test_the_sweeps_count_towards_max_iter():
    with pytest.warns(ConvergenceWarning):
        assert LinearSVC(max_iter=2).fit(ROWS, LABELS).n_iter_ == 2


def test_a_row_beyond_float32_does_no_harm():
    rows = ROWS.copy()
    rows.data[rows.indptr[1]] = 1e25  # The sample that gives the typical length misses this row.
    model = LinearSVC().fit(rows, LABELS)
    assert verify(model, rows, LABELS).converged
