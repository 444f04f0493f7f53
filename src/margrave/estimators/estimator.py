"""What every estimator does with its parameters, with a fit that fails, and when it is copied or pickled."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import cache
from typing import Any, ClassVar, Self

from sklearn.base import BaseEstimator

import margrave
from margrave.estimators.validation.parameters import CONSTRAINTS

# The key that marks a pickled state as the fields of a model file. Its value is their format version.
PLAIN_STATE = "margrave_format"


class PublicPath:
    """Gives a public class the module `margrave`, so that pickles find it wherever its file moves."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__module__.startswith("margrave.") and cls.__name__ in dir(margrave):
            cls.__module__ = "margrave"


class Estimator(PublicPath, BaseEstimator):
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

    def __getstate__(self) -> dict[str, Any]:
        from margrave.io.saved.pickles import plain_state

        return plain_state(self) or dict(vars(self))

    def __setstate__(self, state: dict[str, Any]) -> None:
        if PLAIN_STATE not in state:
            self.__dict__.update(state)
            return
        from margrave.io.saved.pickles import restore_state

        restore_state(self, state)

    def __copy__(self) -> Self:
        """Copies do without the checks that a pickled state goes through."""
        twin = object.__new__(type(self))
        twin.__dict__.update(vars(self))
        return twin

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        memo[id(self)] = twin = object.__new__(type(self))
        twin.__dict__.update(deepcopy(vars(self), memo))
        return twin


def without_threshold(model: BaseEstimator) -> Any:
    """The classifier inside one of scikit-learn's threshold wrappers, or any other model as it is.

    The wrappers are known by name, since importing them would slow the start of every prediction.
    """
    if type(model).__name__ not in ("FixedThresholdClassifier", "TunedThresholdClassifierCV"):
        return model
    inner = getattr(model, "estimator_", model.estimator)
    return inner.estimator if type(inner).__name__ == "FrozenEstimator" else inner
