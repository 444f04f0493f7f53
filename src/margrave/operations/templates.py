"""The estimators that a search holds only to clone them: its `estimator`, and any among its candidates.

One that was fitted before the search was built still holds its support vectors, which `forget` must not leave behind.
"""

from collections.abc import Callable
from copy import copy
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.metrics import check_scoring

from margrave.estimators.kernel.base import KernelSVM
from margrave.io.saved.models import is_fitted


def with_unfitted_templates(search: BaseEstimator) -> BaseEstimator:
    """A copy of a fitted search, in which only `best_estimator_` is fitted."""
    new = copy(search)
    vars(new).update(_mapped(clone, _all_but_the_best(search)))
    if new.scoring is None:  # The default scorer keeps the estimator.
        new.scorer_ = check_scoring(new.estimator)
    return new


def holds_fitted_template(search: BaseEstimator) -> bool:
    """Whether any template is, or contains, a fitted kernel model."""
    found: list[BaseEstimator] = []
    _mapped(found.append, _all_but_the_best(search))
    for template in found:
        _mapped(found.append, vars(template))
    return any(isinstance(one, KernelSVM) and is_fitted(one) for one in found)


def _all_but_the_best(search: BaseEstimator) -> dict[str, Any]:
    return {name: value for name, value in vars(search).items() if name != "best_estimator_"}


def _mapped(change: Callable[[BaseEstimator], Any], value: Any) -> Any:
    """`value` with each estimator in it changed. Containers are copied."""
    if isinstance(value, BaseEstimator):
        return change(value)
    if type(value) is dict:
        return {key: _mapped(change, item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_mapped(change, item) for item in value)
    if isinstance(value, np.ndarray) and value.dtype == object:
        value = value.copy()
        cells = np.ma.getdata(value)
        for at in np.ndindex(cells.shape):
            cells[at] = _mapped(change, cells[at])
    return value
