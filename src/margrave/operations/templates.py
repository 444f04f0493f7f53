"""The estimators that a search holds only to clone them: its `estimator`, and any among its candidates.

One that was fitted before the search was built still holds its support vectors, which `forget` must not leave behind.
"""

from copy import copy
from typing import Any

from sklearn.base import BaseEstimator, clone
from sklearn.metrics import check_scoring

from margrave.estimators.kernel.base import KernelSVM
from margrave.io.saved.models import is_fitted
from margrave.workflows.parts import mapped


def with_unfitted_templates(search: BaseEstimator) -> BaseEstimator:
    """A copy of a fitted search, in which only `best_estimator_` is fitted."""
    new = copy(search)
    vars(new).update(
        mapped(lambda one: clone(one) if isinstance(one, BaseEstimator) else one, _all_but_the_best(search))
    )
    if new.scoring is None:  # The default scorer keeps the estimator.
        new.scorer_ = check_scoring(new.estimator)
    return new


def holds_fitted_template(search: BaseEstimator) -> bool:
    """Whether any template is, or contains, a fitted kernel model."""
    found = _estimators_in(_all_but_the_best(search))
    for template in found:  # The list grows as the loop goes deeper.
        found += _estimators_in(vars(template))
    return any(isinstance(one, KernelSVM) and is_fitted(one) for one in found)


def _all_but_the_best(search: BaseEstimator) -> dict[str, Any]:
    return {name: value for name, value in vars(search).items() if name != "best_estimator_"}


def _estimators_in(value: Any) -> list[BaseEstimator]:
    found: list[Any] = []
    mapped(found.append, value)
    return [one for one in found if isinstance(one, BaseEstimator)]
