"""The interior-point method against the optimality conditions, and the fits that fall back on it."""

import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel

from margrave import SVC, SVR, NuSVR, verify
from margrave.matrices.gram.build import gram_of
from margrave.matrices.gram.held import Factored, Full, held_kernel
from margrave.matrices.gram.supplied import StoredGram
from margrave.matrices.kernels.kernel import Kernel
from margrave.problems.formulations import epsilon_tube, nu_margin, nu_tube, one_class, soft_margin
from margrave.runtime.blas import single_threaded_blas
from margrave.solvers.kernel import fallback
from margrave.solvers.kernel.interior import interior_point
from tests.solvers.kernel.test_solve import is_feasible, membership, random_dual

random = np.random.default_rng(0)
X = random.normal(size=(900, 3))
TARGETS = X[:, 0] + np.sin(2 * X[:, 1]) + 0.5 * random.normal(size=len(X))
ROWS, SIGNS, ONES = np.arange(150), np.sign(TARGETS[:150]), np.ones(150)
FEATURES = np.c_[X[:150], X[:150] ** 2 * 10]
DUALS = {
    "soft": soft_margin(ROWS, SIGNS, 1e4 * ONES),
    "nu": nu_margin(ROWS, SIGNS, ONES, 0.71),
    "tube": epsilon_tube(ROWS, TARGETS[:150], 1e4 * ONES, 0.1),
    "nu-tube": nu_tube(ROWS, TARGETS[:150], 1e4 * ONES, 0.5),
    "one": one_class(ROWS, ONES, 0.3),
    "any": random_dual(150, 2, 0),
}


@pytest.mark.parametrize("name", DUALS)
@pytest.mark.parametrize("held", [Factored(FEATURES), Full(StoredGram(FEATURES @ FEATURES.T, 1), ROWS)], ids=type)
@single_threaded_blas()
def test_the_answer_meets_the_optimality_conditions(held, name):
    dual = DUALS[name]
    beta = interior_point(held, dual, 1e-3)
    assert is_feasible(dual, beta)
    gradient = FEATURES[dual.rows] @ (beta @ FEATURES[dual.rows]) + dual.linear
    for own in membership(dual):
        assert gradient[own & (beta > dual.lower)].max() - gradient[own & (beta < dual.upper)].min() < 1e-3


def test_a_tube_with_no_width_is_solved():
    matrix, dual = rbf_kernel(X[:150], gamma=3), nu_tube(ROWS, TARGETS[:150], 1e6 * ONES, 0.5)
    beta = interior_point(Full(StoredGram(matrix, 1), ROWS), dual, 1e-3)
    assert is_feasible(dual, beta)
    np.testing.assert_allclose(np.ptp(matrix @ (beta[::2] + beta[1::2]) - TARGETS[:150]), 0, atol=1e-3)


def test_an_indefinite_matrix_gives_no_answer():
    assert interior_point(Full(StoredGram(-1e3 * np.eye(150), 1), ROWS), DUALS["soft"], 1e-3) is None


@pytest.mark.parametrize(
    ("kernel", "seconds", "memory", "kind"),
    [
        (Kernel("linear"), 1e-4, 1 << 20, Factored),
        (Kernel("poly", coef0=1), 1e-3, 1 << 20, Factored),
        (Kernel("rbf", 5.0), 1.0, 1 << 26, Full),
        (Kernel("rbf", 5.0), 1e-3, 1 << 26, None),
        (Kernel("rbf", 5.0), 1.0, 1 << 20, None),
    ],
)
@single_threaded_blas()
def test_a_matrix_is_held_in_the_form_that_time_and_memory_allow(kernel, seconds, memory, kind):
    gram, rows, vector = gram_of(kernel, X, 1, memory), np.arange(64, 832), TARGETS[:768]
    held, matrix = held_kernel(gram, rows, seconds, memory), np.empty((768, 768))
    assert isinstance(held, kind or type(None))
    if held:
        gram.block(rows, rows, matrix)
        np.testing.assert_allclose(held.times(vector), matrix @ vector, atol=1e-6)
        np.testing.assert_allclose(held.inverse(np.ones(768))(matrix @ vector + vector), vector, atol=1e-6)


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (SVR(kernel="linear", C=1e3), TARGETS),
        (NuSVR(kernel="poly", C=1e5, coef0=1), TARGETS),
        (SVC(kernel="poly", C=1e6, coef0=1), TARGETS > 0),
    ],
)
def test_an_ill_conditioned_fit_falls_back_and_has_the_same_optimum(model, y, monkeypatch):
    steps, certificate = model.fit(X, y).n_iter_, model.certificate_
    assert verify(model, X, y).converged
    monkeypatch.setattr(fallback, "EFFORT", np.inf)
    assert model.fit(X, y).n_iter_ > steps
    assert abs(model.certificate_.objective - certificate.objective) <= (
        model.certificate_.duality_gap + certificate.duality_gap
    )


def test_a_cache_too_small_for_the_free_rows_does_not_stall_a_fit():
    rows = np.random.default_rng(1).normal(size=(90, 70))
    model = SVR(kernel="linear", C=1e5, cache_size=0.01).fit(rows, TARGETS[:90])
    assert verify(model, rows, TARGETS[:90]).converged
