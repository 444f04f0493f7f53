"""The two methods for the L1 penalty, each by itself, against `verify` and LIBLINEAR."""

import numpy as np
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.datasets import load_wine
from sklearn.exceptions import ConvergenceWarning

from margrave import LinearSVC, verify
from margrave.compiled.linear.lasso_pivots import pivot
from margrave.solvers.linear import plan, solve
from margrave.solvers.linear.l1 import newton

TABLES = {
    "narrow": lambda random: random.normal(size=(120, 6)),
    "wide": lambda random: random.normal(size=(60, 900)),
    "indicators": lambda random: 1.0 * (random.random((90, 500)) < 0.05),
    "repeats": lambda random: np.tile(random.normal(size=(30, 12)), (2, 3)),
}


@pytest.fixture(params=["path", "newton"])
def one_method(request, monkeypatch):
    if request.param == "path":
        monkeypatch.setattr(plan, "_QUICK_PATH", np.inf)
        monkeypatch.setattr(plan, "_EXACT", np.inf)  # Only Newton's method gives the last digits.
        monkeypatch.delattr(newton, "_improve")
    else:
        monkeypatch.setattr(plan, "_PATH_ENTRIES", 0)


def table(name):
    random = np.random.default_rng(0)
    X = TABLES[name](random)
    return X, X[:, 0] + random.normal(size=len(X)) > 0, random.uniform(0.5, 2, len(X))


@pytest.mark.usefixtures("one_method")
@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("C", [1e-4, 0.3, 300])
@pytest.mark.parametrize("intercept", [{}, {"intercept_scaling": 2.0}, {"fit_intercept": False}])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_it_reaches_the_optimum(name, C, intercept, form):
    X, y, weights = table(name)
    model = LinearSVC("l1", C=C, **intercept).fit(form(X), y, weights)
    assert verify(model, X, y, weights).converged


@pytest.mark.usefixtures("one_method")
@pytest.mark.parametrize("name", ["narrow", "wide"])
def test_it_gives_liblinear_s_weights(name):
    X, y, _ = table(name)
    settings = {"C": 0.1, "intercept_scaling": 1.0, "tol": 1e-7}
    peer = svm.LinearSVC("l1", max_iter=100_000, random_state=0, **settings).fit(X, y)
    np.testing.assert_allclose(LinearSVC("l1", **settings).fit(X, y).coef_, peer.coef_, atol=1e-5)


def test_a_path_that_goes_astray_leaves_the_fit_to_newton_s_method(monkeypatch):
    X, y, _ = table("narrow")
    monkeypatch.setattr(solve, "path_end", lambda design, _: np.full(design.width, np.nan))
    assert verify(LinearSVC("l1").fit(X, y), X, y).converged


def test_newton_s_method_gives_way_only_where_it_struggles(monkeypatch):
    paths, path_end, random = [], solve.path_end, np.random.default_rng(0)
    monkeypatch.setattr(solve, "path_end", lambda *given: paths.append(given) or path_end(*given))
    X, y = random.normal(size=(1200, 700)), random.random(1200) > 0.5
    LinearSVC("l1", C=3).fit(X[:, :300], y)
    assert not paths
    separated = LinearSVC("l1", C=100, warm_start=True).fit(X, y)
    assert len(paths) == 1
    assert verify(separated.fit(X, y), X, y).converged
    assert len(paths) == 1


@pytest.mark.parametrize("max_iter", [1, 10])
def test_a_tolerance_out_of_reach_costs_the_path_nothing(max_iter):
    X, y, _ = table("wide")
    with pytest.warns(ConvergenceWarning):
        model = LinearSVC("l1", C=3, tol=1e-18, max_iter=max_iter).fit(X, y)
    assert model.certificate_.kkt_violation < 1e-6


def test_a_small_table_is_solved_to_rounding_error():
    assert LinearSVC("l1").fit(*load_wine(return_X_y=True)).certificate_.kkt_violation < 1e-9


@pytest.mark.parametrize("seed", range(10))
def test_pivots_end_where_no_correlation_exceeds_its_penalty(seed):
    random = np.random.default_rng(seed)
    rows = random.normal(size=(15, 3)) @ random.normal(size=(3, 25)) + 0.05 * random.normal(size=(15, 25))
    hessian, linear, penalties = rows.T @ rows, rows.T @ random.normal(size=15), np.full(25, 0.02)
    (weights, signs), work = np.zeros((2, 25)), (np.empty((25, 25)), np.empty(25, np.intp))
    assert pivot(hessian, penalties, weights, linear.copy(), *work, signs, 0, 1e-24, 1e-13, 500)[0] == -1
    correlations, used = linear - hessian @ weights, weights != 0
    np.testing.assert_allclose(correlations[used], 0.02 * np.sign(weights[used]), atol=1e-9)
    assert np.abs(correlations).max() < 0.02 + 1e-9
