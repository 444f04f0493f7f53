"""Each `Dual`, solved, against its primal problem: the two optima are equal and opposite."""

import numpy as np
import pytest

from margrave.matrices.gram.supplied import StoredGram
from margrave.problems import formulations
from margrave.solvers.kernel.settings import Settings
from margrave.solvers.kernel.solve import solve
from tests.cases import TARGETS, TWO_CLASSES, WEIGHTS, X, gram

K, ROWS, SIGNS = gram("poly", X, X, degree=2, gamma=0.5), np.arange(len(X)), np.where(TWO_CLASSES, 1.0, -1.0)
NU = 0.6
TOTAL = NU * WEIGHTS.sum()


def loss(shortfalls):
    return WEIGHTS @ shortfalls.clip(0)


# Each dual, and its primal objective less ½‖w‖², given the values w·φ(x) and the multipliers.
PROBLEMS = {
    "soft margin": (formulations.soft_margin(ROWS, SIGNS, WEIGHTS), lambda f, m: loss(1 - SIGNS * (f - m[0]))),
    "nu margin": (
        formulations.nu_margin(ROWS, SIGNS, WEIGHTS, NU),
        lambda f, m: loss((m[0] - m[1]) / 2 - SIGNS * (f - m.mean())) - TOTAL * (m[0] - m[1]) / 2,
    ),
    "epsilon tube": (
        formulations.epsilon_tube(ROWS, TARGETS, WEIGHTS, 0.2),
        lambda f, m: loss(np.abs(f - m[0] - TARGETS) - 0.2),
    ),
    "nu tube": (
        formulations.nu_tube(ROWS, TARGETS, WEIGHTS, NU),
        lambda f, m: loss(np.abs(f - m.mean() - TARGETS) - (m[1] - m[0]) / 2) + TOTAL * (m[1] - m[0]) / 2,
    ),
    "one class": (formulations.one_class(ROWS, WEIGHTS, NU), lambda f, m: loss(m[0] - f) - TOTAL * m[0]),
    "sphere": (
        formulations.enclosing_sphere(ROWS, WEIGHTS, NU, K.diagonal()),
        lambda f, m: loss(m[0] - f + TOTAL / 2 * K.diagonal()) - TOTAL * m[0],
    ),
}


@pytest.mark.parametrize("name", PROBLEMS)
def test_the_dual_s_optimum_is_the_primal_s(name):
    dual, primal = PROBLEMS[name]
    solution = solve(StoredGram(K, 1), dual, Settings(1e-9, None, True, 1 << 26))
    values = K[:, solution.support] @ solution.coefficients
    objective = values[solution.support] @ solution.coefficients / 2 + primal(values, solution.multipliers)
    assert objective == pytest.approx(-solution.certificate.objective, rel=1e-7)
