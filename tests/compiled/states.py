"""States of a dual problem, as the compiled loops hold them, and their violation in plain NumPy."""

import numpy as np

from margrave.compiled.smo.state import BETA, FIELDS, GRADIENT, GROUP, LOWER, UPPER
from margrave.compiled.support.lanes import padded


def random_state(count, groups, seed=0):
    """A third of the variables are at each bound, and the rest between."""
    random, state = np.random.default_rng(seed), np.zeros((FIELDS, padded(count + 1)))
    own = state[:, :count]
    own[GRADIENT], own[GROUP] = random.normal(size=count), np.arange(count) % groups
    own[LOWER], own[UPPER] = -random.uniform(0.5, 2, count), random.uniform(0.5, 2, count)
    own[BETA] = np.choose(random.integers(3, size=count), [own[LOWER], own[UPPER], random.uniform(-0.4, 0.4, count)])
    return state


def sides(state, group):
    """The gradient where a variable of the group can rise, else +∞; and where it can fall, else −∞."""
    member = state[GROUP] == group
    return (
        np.where(member & (state[BETA] < state[UPPER]), state[GRADIENT], np.inf),
        np.where(member & (state[BETA] > state[LOWER]), state[GRADIENT], -np.inf),
    )


def violation(state, groups):
    return max(falling.max() - rising.min() for rising, falling in (sides(state, group) for group in range(groups)))
