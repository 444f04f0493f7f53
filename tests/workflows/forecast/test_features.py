"""The compiled filters and the stand-in for a linear SVR, beside plain statements of the same."""

import numpy as np

from margrave import LinearSVR
from margrave.compiled.features.lags import feed_back
from margrave.workflows.forecast.autoregression import Ridge
from margrave.workflows.forecast.features import Filters, fourier_terms

FILTERS = Filters.of(900, (7.0, 30.4))


def test_filters_are_weighted_sums_of_earlier_values():
    values, max_lag = np.random.default_rng(0).normal(size=(FILTERS.max_lag + 100, 3)), FILTERS.max_lag
    steps = np.array([0, 1, 31, 32, 99])
    expected = values[max_lag + steps[:, None] - FILTERS.lags, 0] @ FILTERS.weights
    np.testing.assert_allclose(FILTERS.at(values[:, 0], steps), expected, atol=1e-12)
    expected = values[max_lag + 5 - FILTERS.lags].T @ FILTERS.weights
    np.testing.assert_allclose(FILTERS.across(values, max_lag + 5), expected, atol=1e-12)


def test_predictions_are_fed_back_within_their_limit():
    values, predicted = np.array([[1.0], [1], [0], [0], [0], [0]]), np.zeros((4, 1))
    feed_back(values, np.array([1, 2]), np.ones(2), predicted, 4.0)
    assert predicted.ravel().tolist() == [2, 3, 5, 7]


def test_fourier_terms_are_the_sines_and_then_the_cosines_of_each_harmonic():
    steps = np.array([0, 3, 1_000_000])
    angles = 2 * np.pi * steps[:, None] * np.r_[np.arange(1, 4) / 7, np.arange(1, 7) / 365.25]
    np.testing.assert_allclose(fourier_terms(steps, (7.0, 365.25)), np.c_[np.sin(angles), np.cos(angles)], atol=1e-8)


def test_ridge_regression_is_the_linear_svr_without_a_tube():
    X, y = np.split(np.random.default_rng(1).normal(size=(50, 6)), [5], axis=1)
    svms = [LinearSVR(C=C, loss="squared_epsilon_insensitive", fit_intercept=False) for C in (0.01, 3)]
    expected = [svm.fit(X, y[:, 0]).coef_ for svm in svms]
    np.testing.assert_allclose(Ridge.of(X, y[:, 0], np.array([0.01, 3])).coef_, expected, atol=1e-6)
