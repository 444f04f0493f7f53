"""Estimators whose decision values on one side of a fold are already known."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from margrave.arrays import Array, Rows
from margrave.estimators.kernel.base import KernelSVM
from margrave.models.model import Model
from margrave.tuning.folds import Side


@dataclass(frozen=True)
class Known(Model):
    """The decision values of one side of a fold, for a scorer that asks about no other rows."""

    known: Array

    def values(self, X: Rows, n_jobs: int | None) -> Array:
        return self.known


def rows_of(svm: KernelSVM, side: Side) -> Rows:
    """The side's rows, checked as `predict` checks them."""
    return knowing(svm, np.empty(0)).check_rows(side.transformed)


def knowing(svm: KernelSVM, values: Array) -> Any:
    """A copy of `svm` that answers with these decision values, whatever rows it is asked about."""
    return svm.with_decision(Known(values))
