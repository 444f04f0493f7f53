"""Quantile regression, against a linear program, known quantiles and `verify`."""

from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm
from sklearn.linear_model import QuantileRegressor

from margrave import SVR, LinearSVR, verify

random = np.random.default_rng(0)
X = random.uniform(0, 2, size=(3000, 2))
SPREAD = 0.1 + X[:, 0] / 4
Y = X @ [1, -2] + SPREAD * random.normal(size=3000)
KINDS = {"rbf": SVR, "linear-kernel": partial(SVR, kernel="linear"), "linear": LinearSVR}
every_kind = pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)


@every_kind
@pytest.mark.parametrize("quantile", [0.05, 0.5, 0.9])
def test_the_fit_is_the_true_quantile_and_verifies(kind, quantile):
    model = kind(quantile=quantile, C=3).fit(X, Y)
    assert np.mean(model.predict(X) > Y) == pytest.approx(quantile, abs=0.01)
    assert np.abs(model.predict(X) - X @ [1, -2] - SPREAD * norm.ppf(quantile)).mean() < 0.07
    certificate = verify(model, X, Y)
    assert certificate.converged
    assert certificate.objective == pytest.approx(model.certificate_.objective)
    assert not verify(model.set_params(quantile=0.3), X, Y).converged


@pytest.mark.parametrize("kind", ["linear-kernel", "linear"])
def test_a_large_cost_gives_the_linear_program_s_answer(kind):
    expected = QuantileRegressor(quantile=0.8, alpha=0).fit(X[:201], Y[:201]).predict(X)
    assert_allclose(KINDS[kind](quantile=0.8, C=1e4).fit(X[:201], Y[:201]).predict(X), expected, atol=1e-4)


@every_kind
def test_copies_of_a_row_share_its_coefficient_within_their_own_bounds(kind):
    rows, targets = X[:50].repeat(3, axis=0), Y[:50].repeat(3)
    model = kind(quantile=0.9, C=0.5).fit(rows, targets)
    assert_allclose([model.dual_coef_.min(), model.dual_coef_.max()], [-0.1, 0.9])
    assert verify(model, rows, targets).converged


@pytest.mark.parametrize("C", [10, 1e3, 1e5])
def test_newton_s_method_copes_with_rows_that_change_sides(C):
    rows = np.random.default_rng(0).normal(size=(1000, 15))
    targets = rows.sum(axis=1) + np.random.default_rng(1).normal(size=1000)
    model = LinearSVR(quantile=0.9, C=C).fit(rows, targets)
    assert verify(model, rows, targets).converged
    assert model.n_iter_ < 3 * LinearSVR(C=C).fit(rows, targets).n_iter_


def test_the_tube_defaults_to_none_only_for_a_quantile():
    settings = [{}, {"quantile": 0.5}, {"quantile": 0.5, "epsilon": 0.1}]
    plain, median, tubed = (SVR(**one).fit(X[:99], Y[:99]) for one in settings)
    assert (plain.epsilon_, median.epsilon_) == (0.1, 0)
    assert_array_equal(tubed.predict(X), plain.predict(X))


@every_kind
@pytest.mark.parametrize("quantile", [0, 1, 90])
def test_a_quantile_outside_the_open_interval_is_refused(kind, quantile):
    with pytest.raises(ValueError, match="'quantile' parameter"):
        kind(quantile=quantile).fit(X, Y)


def test_the_squared_loss_is_refused():
    with pytest.raises(ValueError, match="expectile"):
        LinearSVR(quantile=0.9, loss="squared_epsilon_insensitive").fit(X, Y)
