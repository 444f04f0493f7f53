"""Counting votes against the same in NumPy."""

import numpy as np
import pytest

from margrave.compiled.kernel.votes import count_votes


@pytest.mark.parametrize("classes", [2, 3, 7])
def test_tallies_are_sums_over_each_class_s_pairs(classes):
    random, (first, second) = np.random.default_rng(0), np.triu_indices(classes, 1)
    values = random.normal(size=(len(first), 64)).round(1)  # Some are zero, which the second class wins.
    row_error, pair_error = random.uniform(size=64), random.uniform(size=len(first))
    tallies, doubt = np.zeros((4, classes, 64)), pair_error[:, None] * row_error
    count_votes(values, row_error, pair_error, tallies)
    as_first = np.array([values > 0, values > doubt, values >= -doubt, values])
    as_second = np.array([values <= 0, values < -doubt, values <= doubt, -values])
    np.testing.assert_allclose(
        tallies, np.eye(classes)[:, first] @ as_first + np.eye(classes)[:, second] @ as_second, atol=1e-12
    )
