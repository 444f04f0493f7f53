import numpy as np
import pytest

from margrave.matrices.design.base import Design
from margrave.matrices.design.hyperplanes import weights_of
from margrave.problems.linear import LinearProblem
from margrave.solvers.certificate import Certificate, Status
from margrave.solvers.linear.intercept import with_unique_intercept
from margrave.solvers.linear.solution import LinearSolution


@pytest.mark.parametrize("dust", [0.0, 1e-14])
def test_an_outlier_a_rounding_short_of_its_bound_stays_outside(dust):
    # The row at 1 is the outlier and the row at 2 is on the boundary, so w = 1 + 2 / 2 and the intercept is −2w.
    design = Design.of(np.array([[1.0], [2.0], [3.0]]), None, centred=False)
    problem = LinearProblem(np.zeros(3), np.zeros(3), np.ones(3), total=1.5)
    weights, beta = np.array([2.0, -4.0]), np.array([1 - dust, 0.5 + dust, 0.0])
    weights = weights_of(design, weights[None, :1], weights[1:])[0]
    solution = LinearSolution(weights, beta, Certificate(0.0, 0.0, -2.0, True), Status.CONVERGED, 1)
    settled = with_unique_intercept(design, problem, solution, 1e-4)
    assert settled.weights == pytest.approx(weights)
    assert settled.certificate.converged
