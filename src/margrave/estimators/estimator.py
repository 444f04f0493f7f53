"""What every estimator does with its parameters and with a fit that fails."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, ClassVar

from sklearn.base import BaseEstimator

from margrave.estimators.validation.parameters import CONSTRAINTS


class Estimator(BaseEstimator):
    _parameter_constraints: ClassVar = CONSTRAINTS
    # Set on a copy that is fitted only to be scored, and so need not know its rows again.
    _only_scored = False

    @classmethod
    @cache
    def _get_param_names(cls) -> list[str]:
        """scikit-learn reads the signature again at each `clone` and `set_params`, which outweighs a small fit."""
        return super()._get_param_names()

    def _set_parameters(self, parameters: dict[str, Any]) -> None:
        """Keep the arguments of `__init__`, given as its `locals()`."""
        self.__dict__.update((name, value) for name, value in parameters.items() if name != "self")

    @contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        """An error or Ctrl-C leaves the estimator as it was, not half refitted."""
        before = dict(vars(self))
        try:
            yield
        except BaseException:
            self.__dict__.clear()
            self.__dict__.update(before)
            raise
