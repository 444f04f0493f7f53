"""Merging identical rows, and sharing their coefficients out again."""

import numpy as np
import pytest

from margrave.problems.merging import Coefficients, Merger
from tests.cases import dense_and_sparse


@dense_and_sparse
def test_rows_merge_only_with_the_same_target_and_some_weight(form):
    X, weights = np.array([[1.0, 0], [1, 0], [0, 1], [1, 0], [1, 0]]), np.array([0.0, 2, 3, 4, 5])
    for targets in (np.array([7.0, 7, 7, 8, 7]), np.array([[1, 0], [1, 0], [1, 0], [1, 1], [1, 0]])):
        assert Merger.of(form(X), targets, weights).merged(weights).tolist() == [0, 7, 3, 4, 0]


def test_distinct_rows_need_no_merging():
    assert Merger.of(np.eye(4), np.zeros(4), np.ones(4)).first is None


@pytest.mark.parametrize("cost", [0.5, np.inf])
def test_copies_share_a_coefficient_within_their_bounds_and_at_most_one_is_free(cost):
    random = np.random.default_rng(0)
    X, weights = random.integers(9, size=(200, 1)).astype(float), 10 ** random.uniform(-3, 3, 200)
    merger = Merger.of(X, np.zeros(200), weights)
    rows = np.unique(merger.first)
    values = 0.5 * merger.merged(weights)[rows] * np.array([1, -1, *random.uniform(-1, 1, 7)])
    shared = merger.shared(Coefficients(np.zeros(9, np.intp), rows, values), weights, np.array([cost]))
    owners, bounds = merger.first[shared.rows], cost * weights[shared.rows]
    np.testing.assert_allclose(np.bincount(owners, shared.values)[rows], values, rtol=1e-11)
    assert (np.abs(shared.values) <= bounds).all()
    assert np.bincount(owners, np.abs(shared.values) < bounds).max() == 1
