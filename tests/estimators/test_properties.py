"""What holds for every fit, on generated problems with ties, repeated rows and extreme settings."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

import margrave
from margrave import NuSVC, verify
from tests.cases import CLASSIFIERS, DETECTORS, REGRESSORS, Case, dense, each, keys, values

quick = settings(
    max_examples=20, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
CONVEX_KERNELS = ["rbf", "linear", "poly", "laplacian", "chi2", "cosine", "exponential", "tanimoto"]


@dataclass(frozen=True)
class Problem:
    case: Case
    rows: np.ndarray
    weights: np.ndarray
    params: dict

    def fit(self, form=np.asarray, **params):
        return self.case.fit(form(self.rows), self.weights, **{**self.params, **params})

    def verify(self, model):
        return verify(model, self.rows, self.case.y, self.weights)

    def on(self, chosen):
        return replace(self, case=self.case.on(chosen), rows=self.rows[chosen], weights=self.weights[chosen])


@st.composite
def problems(draw, case):
    random = np.random.default_rng(draw(st.integers(0, 2**16)))
    count, width = 6 * draw(st.integers(1, 12)), draw(st.integers(2, 6))
    rows, weights = random.normal(size=(count, width)), random.uniform(0.8, 1.25, size=count)
    if case.name == "NuSVC":
        # Random labels leave ν-SVC a margin only where the kernel separates any rows, all distinct.
        kernel, gamma = draw(st.sampled_from(["rbf", "laplacian"])), draw(st.sampled_from([1.0, 10.0]))
    else:
        kernel, gamma = draw(st.sampled_from(CONVEX_KERNELS)), draw(st.sampled_from([0.01, 0.2, 1.0]))
        rows = rows.round() if draw(st.booleans()) else rows  # Ties, zeros and repeated rows.
        weights[3:] *= random.integers(draw(st.sampled_from([0, 1])), 4, size=count - 3)
    params = {"kernel": kernel, "gamma": gamma, "coef0": 1, "degree": draw(st.integers(1, 3))}
    if case.name in ("SVC", *REGRESSORS):
        params["C"] = draw(st.sampled_from([1e-3, 1, 100]))
    if case.name not in ("SVC", "SVR"):
        params["nu"] = draw(st.sampled_from([0.02, 0.2, 0.45] + [0.9, 1] * (case.name != "NuSVC")))
    if case.name in CLASSIFIERS:
        case = replace(case, y=np.arange(count) % len(np.unique(case.y)))
    elif case.name in REGRESSORS:
        case = replace(case, y=rows[:, 0] + random.normal(size=count).round())
    return Problem(case, np.abs(rows) if kernel == "chi2" else rows, weights, params)


def assert_same_optimum(first, second):
    """Each objective is within its own gap of the one optimum. ν-SVC's also moves with its ρ."""
    one, other = first.certificate_, second.certificate_
    slack = one.duality_gap + other.duality_gap + 1e-9
    assert one.objective == pytest.approx(other.objective, abs=slack, rel=1e-4 if isinstance(first, NuSVC) else 1e-8)


@each()
@quick
@given(data=st.data(), form=st.sampled_from([np.asarray, sparse.csr_array]), shrinking=st.booleans())
def test_every_fit_converges_and_its_certificate_is_true(case, data, form, shrinking):
    problem = data.draw(problems(case))
    model = problem.fit(form, shrinking=shrinking)
    found = problem.verify(model)
    assert model.certificate_.converged
    assert found.converged
    assert model.certificate_.objective == pytest.approx(found.objective, rel=1e-7, abs=1e-8)
    assert np.all(problem.weights[model.support_] > 0)
    assert np.all(np.any(dense(model.dual_coef_) != 0, axis=0))


@each(keys("SVC", *REGRESSORS, *DETECTORS))
@quick
@given(data=st.data(), max_iter=st.integers(1, 30))
def test_an_unfinished_fit_warns_and_its_gap_bounds_what_is_left(case, data, max_iter):
    problem = data.draw(problems(case))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", ConvergenceWarning)
        model = problem.fit(max_iter=max_iter)
    early, optimum = model.certificate_, problem.fit(tol=1e-6).certificate_
    assert np.all(model.n_iter_ <= max_iter)
    assert bool(caught) != early.converged
    assert early.objective == pytest.approx(problem.verify(model).objective, rel=1e-7, abs=1e-8)
    assert problem.verify(model).converged or not early.converged
    assert early.objective - optimum.objective <= early.duality_gap + 1e-8 * (1 + abs(optimum.objective))


@each()
@quick
@given(data=st.data())
def test_the_order_and_form_of_the_rows_do_not_change_the_optimum(case, data):
    problem = data.draw(problems(case))
    order = np.random.default_rng(0).permutation(len(problem.rows))
    assert_same_optimum(problem.fit(tol=1e-6), problem.on(order).fit(sparse.csr_array, tol=1e-6))


@each(keys("SVC", *REGRESSORS))
@quick
@given(data=st.data())
def test_only_the_product_of_c_and_the_weights_matters(case, data):
    problem = data.draw(problems(case))
    heavier = replace(problem, weights=problem.weights * 7)
    assert_same_optimum(problem.fit(), heavier.fit(C=problem.params["C"] / 7))


@each(keys(*DETECTORS))
@quick
@given(data=st.data())
def test_nu_bounds_the_flagged_weight_from_above_and_the_support_from_below(case, data):
    problem = data.draw(problems(case))
    model, shares, nu = problem.fit(), problem.weights / problem.weights.sum(), problem.params["nu"]
    assert shares[model.predict(problem.rows) == -1].sum() <= nu + 1e-9
    assert shares[model.support_].sum() >= nu - 1e-9


@each()
@quick
@given(data=st.data())
def test_a_row_s_values_do_not_depend_on_its_batch(case, data):
    problem = data.draw(problems(case))
    model, rows = problem.fit(), problem.rows[:6]
    alone = np.concatenate([values(model, row[None]) for row in rows])
    assert_allclose(alone, values(model, problem.rows)[:6], rtol=1e-9, atol=1e-8)


@each(keys(*CLASSIFIERS))
@quick
@given(data=st.data())
def test_the_predicted_class_has_the_highest_decision_value(case, data):
    problem = data.draw(problems(case))
    model = problem.fit()
    scores, predicted = model.decision_function(problem.rows), model.predict(problem.rows)
    scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
    assert_allclose(scores[np.arange(len(scores)), predicted], scores.max(axis=1), atol=1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_rows_that_come_in_after_the_float32_run_are_certified_in_float64(seed):
    random = np.random.default_rng(seed)
    rows = random.normal(size=(1500, 3)) * (random.random((1500, 3)) < 0.25)
    labels = np.digitize(rows[:, 0] + random.normal(size=len(rows)), [-0.5, 0.5])
    model = margrave.SVC(kernel="poly", C=30).fit(rows, labels)
    checked = margrave.verify(model, rows, labels)
    assert checked.converged
    assert model.certificate_.objective == pytest.approx(checked.objective, rel=1e-11)
