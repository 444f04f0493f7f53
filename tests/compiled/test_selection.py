"""Measuring a state's KKT violation and choosing its worst violators, against the same in NumPy."""

import numpy as np
import pytest

from margrave.compiled.smo.selection import kkt_violation, select_violators
from margrave.compiled.smo.state import BETA, GRADIENT, LOWER
from tests.compiled.states import random_state, sides, violation


def measured(state, groups):
    low, high, middle = np.empty((3, groups))
    return *kkt_violation(state, low, high, middle), low, high, middle


def chosen_from(state, groups, size, kept=()):
    _, _, low, high, _ = measured(state, groups)
    memory = np.full(size + 8, -1)
    memory[: len(kept)] = kept
    count = select_violators(state, low, high, memory[:size], len(kept), np.empty(state.shape[1], np.float32))
    assert (memory[count:] == -1).all()
    assert len(set(memory[:count])) == count <= size
    return memory[:count]


@pytest.mark.parametrize("groups", [1, 2])
@pytest.mark.parametrize("count", [9, 63, 64, 500])
def test_it_finds_each_group_s_ends_and_counts_the_violators(count, groups):
    state = random_state(count, groups)
    found, live, low, high, middle = measured(state, groups)
    rising, falling = np.transpose([sides(state, group) for group in range(groups)], (1, 0, 2))
    np.testing.assert_array_equal([low, high, middle], [rising.min(axis=1), falling.max(axis=1), (low + high) / 2])
    assert found == max(violation(state, groups), 0)
    assert live == ((rising <= high[:, None]) | (falling >= low[:, None])).sum()


def test_a_group_that_can_only_rise_has_no_violation_and_a_finite_middle():
    state = random_state(20, 1)
    state[BETA] = state[LOWER]
    found, live, *_, middle = measured(state, 1)
    assert (found, live, middle[0]) == (0, 0, state[GRADIENT, :20].min())


@pytest.mark.parametrize("groups", [1, 2])
def test_the_choice_keeps_what_it_is_given_and_adds_the_worst_of_every_side(groups):
    state = random_state(3000, groups)
    chosen = chosen_from(state, groups, 200, kept=[5, 17])
    assert chosen[:2].tolist() == [5, 17]
    assert len(chosen) == 200
    for group in range(groups):
        rising, falling = sides(state, group)
        assert {*rising.argsort()[:20], *falling.argsort()[-20:]} <= set(chosen)


def test_tied_violators_are_sampled_from_all_over():
    state = random_state(3000, 1)
    state[GRADIENT] = np.sign(state[GRADIENT])
    assert np.bincount(chosen_from(state, 1, 200) // 750, minlength=4).min() >= 45


def test_the_worst_pair_is_chosen_from_a_crowd_that_is_nearly_as_bad():
    state = random_state(3000, 1)
    state[GRADIENT] = np.sign(state[GRADIENT]) + 1e-3 * state[GRADIENT]
    rising, falling = sides(state, 0)
    assert {rising.argmin(), falling.argmax()} <= set(chosen_from(state, 1, 64))
