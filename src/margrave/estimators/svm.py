"""What the other layers may use of a fitted SVM, whether it is a kernel or a linear one."""

from abc import ABC, abstractmethod
from copy import copy
from dataclasses import replace
from typing import Any, Self

from margrave.arrays import Array
from margrave.estimators.estimator import Estimator
from margrave.models.fitted import FittedModel


class SVM(Estimator, ABC):
    """An estimator whose fit is a `FittedModel`."""

    n_jobs: int | None

    @property
    @abstractmethod
    def fitted_(self) -> FittedModel:
        """The record of the fit. It is for Margrave's own use, and may change between releases."""

    @abstractmethod
    def install(self, fitted: FittedModel) -> Self:
        """Make `fitted` this estimator's model. It is for Margrave's own use, and may change between releases."""

    @abstractmethod
    def decision_values(self, X: Any) -> Array:
        """Each binary problem's or target's own values: a vector for a single one, or else a column for each."""


def amended(svm: SVM, **changes: Any) -> Any:
    """A copy of `svm` with these fields of its record changed."""
    return copy(svm).install(replace(svm.fitted_, **changes))
