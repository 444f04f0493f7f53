"""Seasons, transforms and gaps, on series that were built to have them."""

import numpy as np
import pytest

from margrave.workflows.forecast.preprocessing import BoxCox, fill_gaps
from margrave.workflows.forecast.seasons import seasons_in

STEPS = np.arange(840)
NOISE = np.random.default_rng(0).normal(size=840)


@pytest.mark.parametrize(
    ("values", "seasons"),
    [
        (NOISE, []),
        (NOISE.cumsum(), []),
        (np.abs(STEPS - 600) + NOISE, []),
        (STEPS % 2 + NOISE / 5, [2]),
        (STEPS / 9 + 5 * (STEPS % 7 > 4) + NOISE, [7]),
        (9 * (STEPS % 24 > 11) * (1 + (STEPS % 168 > 119)) + NOISE / 3, [24, 168]),
    ],
)
def test_seasons_are_found_only_where_they_are(values, seasons):
    assert seasons_in(values) == seasons


@pytest.mark.parametrize("power", [0, 0.5, 1])
def test_the_power_is_the_one_that_evens_out_the_noise(power):
    level = 100 * 1.005**STEPS
    scale = BoxCox.learn(values := level + level ** (1 - power) * NOISE * 10.0 ** (power - 1), 12)
    assert scale.power == pytest.approx(power, abs=0.25)
    np.testing.assert_allclose(scale.undo(scale.apply(values)), values)


def test_a_long_gap_keeps_the_season():
    values = STEPS / 10 + 5.0 * (STEPS % 7 > 4)
    np.testing.assert_allclose(fill_gaps(np.where((STEPS > 400) & (STEPS < 420), np.nan, values), 7), values, atol=0.05)
