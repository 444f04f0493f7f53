"""The whole matrix of a user's kernel function, kept for all the fits of a search."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import numpy as np

from margrave.arrays import Array, Indices, Rows


@dataclass(frozen=True, eq=False)
class Memo:
    """The `matrix` of `function` among the rows `X`. It is itself a kernel function, of positions in `X`."""

    function: Callable[[Any, Any], Any]
    X: Rows
    matrix: Array

    def __call__(self, left: Indices, right: Indices) -> Array:
        return self.matrix[np.ix_(left, right)]

    def __deepcopy__(self, copies: dict[int, Any]) -> "Memo":
        """Cloning an estimator copies its parameters, but this one is large and never changes."""
        return self


_remembered: ContextVar[Memo | None] = ContextVar("remembered", default=None)


@contextmanager
def remembering(memo: Memo | None) -> Iterator[None]:
    """Within this, a fit with the memo's very function and rows takes its matrix."""
    token = _remembered.set(memo)
    try:
        yield
    finally:
        _remembered.reset(token)


def remembered(function: Callable[[Any, Any], Any], X: Rows) -> Array | None:
    memo = _remembered.get()
    return memo.matrix if memo is not None and memo.function is function and memo.X is X else None
