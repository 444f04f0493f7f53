"""The rules that turn decision values into classes."""

import numpy as np
import pytest

from margrave.models import voting


@pytest.mark.parametrize("rule", [voting.by_sign, voting.by_highest, voting.by_votes, voting.by_scores])
def test_no_error_within_the_bound_changes_a_sure_choice(rule):
    random = np.random.default_rng(0)
    values, errors = random.normal(size=(6, 501)), (random.uniform(0, 0.5, 501), random.uniform(0.5, 1, 6))
    choices, sure = rule(values, errors)
    assert 100 < sure.sum() < 490
    for _ in range(100):
        shaken = values + random.choice([-1, 1], values.shape) * errors[0] * errors[1][:, None]
        np.testing.assert_array_equal(rule(shaken, None)[0][sure], choices[sure])


@pytest.mark.parametrize("rule", [voting.by_sign, voting.by_highest, voting.by_votes, voting.by_scores])
def test_values_that_are_not_numbers_are_never_sure(rule):
    assert not rule(np.full((3, 5), np.nan), (np.ones(5), np.ones(3)))[1].any()


def test_a_circle_of_wins_goes_to_the_first_class_or_to_the_highest_score():
    circle = np.array([[0.1], [-2.0], [0.1]])  # 0 beats 1, 2 beats 0 by far, and 1 beats 2.
    assert voting.by_votes(circle, None)[0].tolist() == [0]
    assert voting.by_scores(circle, None)[0].tolist() == [2]
