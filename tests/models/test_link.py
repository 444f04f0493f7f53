"""The link from a squared loss's decision values to probabilities."""

import numpy as np
import pytest
from scipy.special import expit, softmax

from margrave.models.calibration import Calibration, Scores
from margrave.models.link import fit_link


def test_it_recovers_the_probability_that_a_squared_loss_estimates_better_than_a_sigmoid():
    random = np.random.default_rng(0)
    chances = expit(random.normal(-2, 2.5, 20_000))
    codes, values, ones = (random.random(20_000) < chances) * 1, 2 * chances - 1, np.ones(20_000)
    bent, straight = (
        fit_link(values[None], codes, ones),
        Calibration.fit("binary", [Scores(np.arange(20_000), values)], codes, ones),
    )
    errors = [np.abs(np.exp(one.log_probabilities(values))[:, 1] - chances).mean() for one in (bent, straight)]
    assert errors[0] < errors[1] / 3


def test_with_few_rows_for_each_class_it_beats_a_slope_for_each():
    random = np.random.default_rng(0)
    chances = softmax(random.normal(0, 3, (3300, 100)), axis=1)
    codes, values = (chances.cumsum(axis=1) < random.random((3300, 1))).sum(axis=1), 2 * chances - 1
    link = fit_link(values[:300].T, codes[:300], np.ones(300))
    apart = Calibration.fit("ovr", [Scores(np.arange(300), own) for own in values[:300].T], codes[:300], np.ones(300))
    ours, theirs = (-one.log_probabilities(values[300:])[np.arange(3000), codes[300:]].mean() for one in (link, apart))
    assert ours < 0.9 * theirs


@pytest.mark.parametrize("values", [np.zeros(40), np.repeat([-1.0, 1.0], 20), np.repeat([1.0, -1.0], 20)])
def test_constant_perfect_and_reversed_values_give_finite_rising_probabilities(values):
    logs = fit_link(values[None], np.repeat([0, 1], 20), np.ones(40)).log_probabilities(np.linspace(-1, 1, 9))
    assert np.exp(logs).min() > 1e-3
    assert (np.diff(logs[:, 1]) >= 0).all()
