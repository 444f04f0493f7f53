"""Batches of pairs that compute only the rows of their matrices that SMO asks for, against scikit-learn."""

import numpy as np
import pytest
from sklearn import svm

import margrave as mg
from margrave.compiled.smo.steps import PLAIN_STEPS
from margrave.solvers.kernel import small_pairs
from margrave.solvers.kernel.route import Route
from tests.cases import dense_and_sparse


def classes(spread):
    """Six classes of different sizes."""
    random = np.random.default_rng(0)
    y = np.arange(6).repeat([330, 301, 257, 90, 64, 5])
    return spread * random.normal(size=(6, 4))[y] + random.normal(size=(len(y), 4)), y


@pytest.fixture
def on_demand(monkeypatch):
    """For each compiled call, whether it computed rows on demand."""
    calls, solve_paths = [], small_pairs.solve_paths

    def watched(source, demand, *others):
        calls.append(demand.stride > 0)
        return solve_paths(source, demand, *others)

    monkeypatch.setattr(small_pairs, "solve_paths", watched)
    return calls


def assert_same_as_scikit_learn(X, y, **settings):
    weights = np.random.default_rng(1).uniform(0.5, 2, len(y))
    settings |= {"tol": 1e-5, "decision_function_shape": "ovo"}
    ours, theirs = mg.SVC(**settings).fit(X, y, weights), svm.SVC(**settings).fit(X, y, weights)
    assert list(ours.fitted_.route) == [Route.BATCH]
    assert mg.verify(ours, X, y, sample_weight=weights).converged
    np.testing.assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=2e-3)
    return ours


@dense_and_sparse
@pytest.mark.parametrize("kernel", ["rbf", "poly"])
def test_rows_on_demand_give_the_optimum(kernel, form, on_demand):
    X, y = classes(3.0)
    assert_same_as_scikit_learn(form(X), y, kernel=kernel, gamma=0.02)
    assert set(on_demand) == {True}


def test_a_hard_pair_goes_on_with_its_whole_matrix(on_demand):
    model = assert_same_as_scikit_learn(*classes(0.3), C=30, gamma=0.3)
    assert set(on_demand) == {True}
    assert model.n_iter_.max() > PLAIN_STEPS * 640
