"""The order of a stream's visits, and what it learns of its targets."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from margrave.compiled.linear.pegasos import fill_order, target_moments
from margrave.problems.linear import regression


@pytest.mark.parametrize("count", [1, 2, 12, 210, 1000])
def test_each_pass_visits_every_row_once_wherever_the_visits_are_cut(count):
    whole, pieces = np.empty((2, 3 * count), np.intp)
    fill_order(count, (7, 0), 0, whole)
    for start in range(0, len(pieces), 17):
        fill_order(count, (7, 0), start, pieces[start : start + 17])
    assert_array_equal(pieces, whole)
    assert (np.sort(whole.reshape(3, count)) == np.arange(count)).all()


@pytest.mark.parametrize("seed", range(5))
def test_a_few_visits_reach_every_part_of_sorted_rows(seed):
    rows = np.empty(40, np.intp)
    fill_order(100_000, (seed, 0), 0, rows)
    assert len(set(rows // 10_000)) == 10


def test_targets_with_no_cost_do_not_count():
    targets, costs = np.array([1.0, 1e9, 3.0, 8.0]), np.array([1.0, 0.0, 2.0, 1.0])
    found = target_moments(regression(targets, costs, 0.0, False).terms, 1, 8.0, True)
    assert found == pytest.approx((2.0, 4, 5.0, 3.0))
