"""From decision values to classes.

A rule takes values with a row for each binary problem and a column for each sample, and perhaps a bound on
their errors. It returns its choice for each sample, and whether no error within the bound could change it.
"""

from collections.abc import Callable
from functools import cache
from math import isqrt
from typing import Any

import numpy as np

from margrave.arrays import Array, Indices, Vector, read_only
from margrave.compiled.kernel.votes import count_votes
from margrave.compiled.support.lanes import lane_count, padded

# The error in a value is at most its sample's entry in the first times its problem's entry in the second.
Errors = tuple[Vector, Vector]
Rule = Callable[[Array, Errors | None], tuple[Array, Array | None]]


@cache
def pairs_of(classes: int) -> Indices:
    """The first and the second class of each one-vs-one problem, as two rows."""
    return read_only(np.array(np.triu_indices(classes, 1)))


def sides_of(classes: int) -> Array:
    """A row for each one-vs-one problem, with 1 under its first class and −1 under its second."""
    first, second = np.eye(classes)[pairs_of(classes)]
    return first - second


def class_count(pairs: int) -> int:
    """The number of classes that have this number of pairs."""
    return isqrt(2 * pairs) + 1


def by_sign(values: Array, errors: Errors | None) -> tuple[Array, Array | None]:
    """1 where a value is not negative, else 0, with a column for each problem."""
    certain: Any = None if errors is None else (np.abs(values) > errors[0] * errors[1][:, None]).all(axis=0)
    return (values >= 0).T.astype(np.intp), certain


def by_highest(values: Array, errors: Errors | None) -> tuple[Array, Array | None]:
    """One-vs-rest: the class with the highest value."""
    if errors is None:
        return values.argmax(axis=0), None
    slack = errors[0] * errors[1][:, None]
    return values.argmax(axis=0), _winner_is_certain(values - slack, values + slack)


def by_votes(values: Array, errors: Errors | None) -> tuple[Array, Array | None]:
    """One-vs-one: the class with the most wins, and the first of those that tie."""
    wins, certain, possible, _ = _tallies(values, errors)
    return wins.argmax(axis=0), None if errors is None else _winner_is_certain(certain, possible)


def by_scores(values: Array, errors: Errors | None) -> tuple[Array, Array | None]:
    """One-vs-one: the class with the most wins, and the highest score of those that tie."""
    return (class_scores(values).argmax(axis=0), None) if errors is None else by_votes(values, errors)


def class_scores(values: Array) -> Array:
    """Each class's wins, plus its summed decision values squeezed into ±1/3, as scikit-learn has them."""
    wins, _, _, confidence = _tallies(values, None)
    return wins + confidence / (3 * (np.abs(confidence) + 1))


def _tallies(values: Array, errors: Errors | None) -> Array:
    pairs, samples = values.shape
    size = padded(samples, lane_count(np.float64, 1))
    tallies, row_error = np.zeros((4, class_count(pairs), size)), np.zeros(size)
    if size > samples or not values.flags.c_contiguous:
        values, given = np.zeros((pairs, size)), values
        values[:, :samples] = given
    if errors is not None:
        row_error[:samples] = errors[0]
    count_votes(values, row_error, np.zeros(pairs) if errors is None else errors[1], tallies)
    return tallies[:, :, :samples]


def _winner_is_certain(least: Array, most: Array) -> Array:
    """Whether one class at its least beats every other at its most."""
    return (~(most < least.max(axis=0))).sum(axis=0) == 1
